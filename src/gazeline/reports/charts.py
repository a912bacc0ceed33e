"""What the macros of templates/charts.html draw.

Places are percentages and text is never scaled, so a chart reads as well on a phone as on a desk.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

# Okabe and Ito's colours, which stay apart under colour blindness.
_SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b6b6b", "#b8a900")
_RED, _BLUE, _ORANGE = (202, 0, 32), (5, 113, 176), (217, 95, 14)
_MOST_STEPS = 5
_DEEPEST = 0.75  # of a cell's colour, under which its number still reads


def series_colour(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: tuple[float, ...]

    @classmethod
    def spanning(cls, title: str, values: Iterable[float | None]) -> Self:
        """Round ticks that enclose 0 and the values.

        >>> axis = Axis.spanning("Error (°)", [3.2, 7.9])
        >>> axis.ticks, axis.percent(2)
        ((0, 2, 4, 6, 8), 25.0)
        """
        known = [0, *(value for value in values if value is not None and math.isfinite(value))]
        rough = (max(known) - min(known) or 1) / _MOST_STEPS
        power = 10 ** math.floor(math.log10(rough))
        step = next((factor * power for factor in (1, 2, 5) if factor * power >= rough), 10 * power)
        first = math.floor(min(known) / step)
        last = max(math.ceil(max(known) / step), first + 1)
        return cls(title, tuple(index * step for index in range(first, last + 1)))

    def percent(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class DotChart:
    """One row for each (label, values), with the label in full and a dot for each series. None draws no dot."""

    title: str
    series: Sequence[str]
    rows: Sequence[tuple[str, Sequence[float | None]]]

    @cached_property
    def axis(self) -> Axis:
        return Axis.spanning(self.title, (value for _, values in self.rows for value in values))


class Curve(NamedTuple):
    """`points` are (x, y). A line goes through them, or through `trend` if that is given."""

    name: str
    points: Sequence[tuple[float, float]]
    trend: Sequence[tuple[float, float]] | None = None


@dataclass(frozen=True)
class LineChart:
    x_title: str
    y_title: str
    curves: Sequence[Curve]

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        points = [point for curve in self.curves for point in (*curve.points, *(curve.trend or ()))]
        return Axis.spanning(self.x_title, (x for x, _ in points)), Axis.spanning(self.y_title, (y for _, y in points))


class Cell(NamedTuple):
    """An `unsure` cell keeps its colour, and has its number in brackets."""

    value: float
    hover: str = ""
    unsure: bool = False


@dataclass(frozen=True)
class HeatMap:
    """`cells` are keyed by (row, column): whole numbers of `step`, from a cell's lower edge. Up is up.

    Values of `limit` or more get the full colour; if `signed`, negative ones are blue and positive ones red.
    """

    row_title: str
    column_title: str
    cells: Mapping[tuple[int, int], Cell]
    step: float
    limit: float
    unit: str = ""
    signed: bool = False

    @property
    def rows(self) -> range:
        return range(max(row for row, _ in self.cells), min(row for row, _ in self.cells) - 1, -1)

    @property
    def columns(self) -> range:
        return range(min(column for _, column in self.cells), max(column for _, column in self.cells) + 1)

    @property
    def scale(self) -> list[float]:
        return [self.limit * share for share in ((-1, -0.5, 0, 0.5, 1) if self.signed else (0, 0.25, 0.5, 0.75, 1))]

    def colour(self, value: float) -> str:
        red, green, blue = _ORANGE if not self.signed else _RED if value > 0 else _BLUE
        return f"rgba({red},{green},{blue},{_DEEPEST * min(abs(value) / (self.limit or 1), 1):.2f})"
