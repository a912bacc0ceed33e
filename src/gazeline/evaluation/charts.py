"""The report's charts as inline SVG and HTML: sharp at any zoom, with values on hover and no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from gazeline.evaluation.metrics import (
    BRIGHTNESS_BINS,
    HEAD_BIN_RAD,
    BrightnessBin,
    HeadPoseBin,
    PersonError,
    brightness_line,
)

# Okabe and Ito's colours, which stay apart under colour blindness.
_SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b6b6b", "#b8a900")
_RED, _BLUE, _ORANGE = (202, 0, 32), (5, 113, 176), (217, 95, 14)
_WIDTH, _LEFT, _TOP, _BOTTOM = 960, 56, 14, 46
_BIN_LEVELS = 255 / BRIGHTNESS_BINS
_NAMED_PEOPLE = 60
FEW_SAMPLES = 10


def series_colour(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


@dataclass(frozen=True)
class _Axes:
    """Maps data to pixels; x runs from 0 to `x_max`, y from 0 to a round number above `y_max`."""

    x_max: float
    y_max: float
    height: int = 280

    @property
    def step(self) -> float:
        rough = max(self.y_max, 1e-3) / 5
        power = 10 ** math.floor(math.log10(rough))
        return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)

    @property
    def ticks(self) -> list[float]:
        return [index * self.step for index in range(int(self.y_max / self.step) + 2)]

    def x(self, value: float) -> float:
        return round(_LEFT + value / self.x_max * (_WIDTH - _LEFT - 16), 1)

    def y(self, value: float) -> float:
        return round(self.height - _BOTTOM - value / self.ticks[-1] * (self.height - _BOTTOM - _TOP), 1)

    def bar(self, start: float, end: float, value: float, colour: str, hover: str) -> str:
        box = f'x="{self.x(start)}" y="{self.y(value)}" width="{self.x(end) - self.x(start):.1f}"'
        height = self.y(0) - self.y(value)
        return f'<rect {box} height="{height:.1f}" fill="{colour}"><title>{escape(hover)}</title></rect>'

    def label(self, at: float, text: str) -> str:
        return f'<text x="{self.x(at)}" y="{self.y(0) + 16}" text-anchor="middle">{escape(text)}</text>'

    def svg(self, marks: Sequence[str], x_title: str, y_title: str) -> str:
        grid = "".join(
            f'<line class="grid" x1="{_LEFT}" x2="{self.x(self.x_max)}" y1="{self.y(tick)}" y2="{self.y(tick)}"/>'
            f'<text x="{_LEFT - 6}" y="{self.y(tick) + 4}" text-anchor="end">{tick:g}</text>'
            for tick in self.ticks
        )
        upright = f"translate(11 {self.y(self.ticks[-1] / 2)}) rotate(-90)"
        titles = (
            f'<text x="{self.x(self.x_max / 2)}" y="{self.height - 4}" text-anchor="middle">{x_title}</text>'
            f'<text transform="{upright}" text-anchor="middle">{y_title}</text>'
        )
        opening = f'<svg viewBox="0 0 {_WIDTH} {self.height}" role="img" aria-label="{y_title} by {x_title}">'
        return f"{opening}{grid}{''.join(marks)}{titles}</svg>"


def people_chart(names: Sequence[str], errors: Sequence[Sequence[PersonError]]) -> str:
    """One dot a model and person, the people ordered by their mean error."""
    table = np.array([[person.error_deg for person in people] for people in errors])
    axes = _Axes(table.shape[1], table.max(), height=300)
    marks = []
    for place, column in enumerate(np.argsort(table.mean(0), kind="stable").tolist()):
        subject, x = errors[0][column].subject, axes.x(place + 0.5)
        marks.append(f'<line class="stem" x1="{x}" x2="{x}" y1="{axes.y(0)}" y2="{axes.y(table[:, column].max())}"/>')
        marks += [
            f'<circle cx="{x}" cy="{axes.y(error)}" r="4.5" fill="{series_colour(model)}" fill-opacity=".85">'
            f"<title>{escape(f'{subject}, {names[model]}')}: {error:.2f}°</title></circle>"
            for model, error in enumerate(table[:, column].tolist())
        ]
        if table.shape[1] <= _NAMED_PEOPLE:
            at = f"translate({x + 3} {axes.y(0) + 9}) rotate(-35)"
            marks.append(f'<text class="small" transform="{at}" text-anchor="end">{escape(subject[-8:])}</text>')
    return axes.svg(marks, "Person", "Mean error (°)")


def brightness_chart(names: Sequence[str], bins: Sequence[Sequence[BrightnessBin]]) -> str:
    """Thesis figure 5.11: bars by brightness, and each model's regression line."""
    axes = _Axes(255, max(part.error_deg for model in bins for part in model))
    width = 0.8 * _BIN_LEVELS / len(bins)
    bars, lines = [], []
    for model, parts in enumerate(bins):
        colour = series_colour(model)
        for part in parts:
            start = (part.index + 0.1) * _BIN_LEVELS + model * width
            hover = f"{names[model]}: {part.error_deg:.2f}°, {part.samples} samples"
            bars.append(axes.bar(start, start + width, part.error_deg, f"{colour}88", hover))
        if line := brightness_line(list(parts)):
            levels = (parts[0].mean_level, parts[-1].mean_level)
            points = " ".join(f"{axes.x(level)},{axes.y(line[0] * level + line[1])}" for level in levels)
            lines.append(f'<polyline points="{points}" stroke="{colour}" stroke-width="2.5" fill="none"/>')
    return axes.svg([*bars, *lines, *_level_labels(axes)], "Mean grey level of the face", "Mean error (°)")


def brightness_histogram(bins: Sequence[BrightnessBin]) -> str:
    """Thesis figure 5.10."""
    axes = _Axes(255, max(5, *(part.samples for part in bins)), height=170)
    bars = [
        axes.bar(
            (part.index + 0.1) * _BIN_LEVELS,
            (part.index + 0.9) * _BIN_LEVELS,
            part.samples,
            "#9aa5b1",
            f"{part.samples} samples",
        )
        for part in bins
    ]
    return axes.svg([*bars, *_level_labels(axes)], "Mean grey level of the face", "Samples")


def _level_labels(axes: _Axes) -> list[str]:
    return [axes.label(edge * _BIN_LEVELS, f"{edge * _BIN_LEVELS:g}") for edge in range(BRIGHTNESS_BINS + 1)]


def head_pose_scale_deg(maps: Sequence[Sequence[HeadPoseBin]]) -> float:
    """The error that gets the full colour. Nearly empty cells are too noisy to set it."""
    cells = [cell for bins in maps for cell in bins]
    trusted = [cell for cell in cells if cell.samples >= FEW_SAMPLES] or cells
    return max(1e-6, *(abs(cell.error_deg) for cell in trusted))


def head_pose_map(bins: Sequence[HeadPoseBin], scale_deg: float, signed: bool = False) -> str:
    """Thesis figure 5.8, or 5.9 if `signed`. Cells are named by their centre; up is up."""
    cells = {
        (round(cell.pitch_from_rad / HEAD_BIN_RAD), round(cell.yaw_from_rad / HEAD_BIN_RAD)): cell for cell in bins
    }
    pitches, yaws = (range(min(axis), max(axis) + 1) for axis in zip(*cells, strict=True))
    rows = [
        f"<tr><th>{_centre(pitch)}</th>"
        + "".join(_cell(cells.get((pitch, yaw)), scale_deg, signed) for yaw in yaws)
        + "</tr>"
        for pitch in reversed(pitches)
    ]
    rows.append(f"<tr><th>pitch / yaw</th>{''.join(f'<th>{_centre(yaw)}</th>' for yaw in yaws)}</tr>")
    return f'<table class="map">{"".join(rows)}</table>'


def _centre(index: int) -> str:
    return f"{(index + 0.5) * HEAD_BIN_RAD:.1f}"


def _cell(cell: HeadPoseBin | None, scale_deg: float, signed: bool) -> str:
    if cell is None:
        return "<td></td>"
    red, green, blue = _ORANGE if not signed else _RED if cell.error_deg > 0 else _BLUE
    strength = 0.75 * min(abs(cell.error_deg) / scale_deg, 1)
    kind = ' class="few"' if cell.samples < FEW_SAMPLES else ""
    style = f"background-color:rgba({red},{green},{blue},{strength:.2f})"
    return (
        f'<td{kind} style="{style}" title="{cell.samples} samples">{cell.error_deg:{"+.1f" if signed else ".1f"}}</td>'
    )
