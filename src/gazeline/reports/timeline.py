"""Spans of time as SVG paths, whose size does not grow with a recording's length."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gazeline.events.spans import time_within_s

WIDTH, HEIGHT = 2000, 20  # of the paths' own coordinates
MOST_SPANS = 300  # more cannot be told apart, and are drawn as shares of each slice of time
_SLICES = 100
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_MOST_TICKS = 6


def clock(time_s: float) -> str:
    """
    >>> clock(7), clock(4000)
    ('0:07', '1:06:40')
    """
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def duration(time_s: float) -> str:
    """
    >>> duration(7.24), duration(75), duration(4000)
    ('7.2 s', '1 min 15 s', '1 h 7 min')
    """
    if time_s < 59.95:
        return f"{time_s:.1f} s"
    if time_s < 3599.5:
        return "{} min {} s".format(*divmod(round(time_s), 60))
    return "{} h {} min".format(*divmod(round(time_s / 60), 60))


@dataclass(frozen=True)
class Timeline:
    start_s: float
    end_s: float

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each one's place in percent, and its time from the start."""
        length_s = self.end_s - self.start_s
        hours_s = 3600 * math.ceil(length_s / _MOST_TICKS / 3600)
        step_s = next((step for step in _TICK_STEPS_S if length_s / step <= _MOST_TICKS), hours_s)
        return [(round(100 * time_s / length_s, 2), clock(time_s)) for time_s in range(0, int(length_s) + 1, step_s)]

    def percent(self, time_s: float) -> float:
        return round(min(max(100 * (time_s - self.start_s) / (self.end_s - self.start_s), 0), 100), 2)

    def path(self, spans: np.ndarray, least_width: int = 1) -> str:
        """Bars, or for very many spans their share of the time."""
        if len(spans) > MOST_SPANS:
            return self.paths({"": spans})[""]
        places = np.rint((spans - self.start_s) * WIDTH / (self.end_s - self.start_s)).astype(int).tolist()
        return "".join(f"M{left} 0h{max(right - left, least_width)}v{HEIGHT}H{left}" for left, right in places)

    def paths(self, spans_by_name: Mapping[str, np.ndarray]) -> dict[str, str]:
        """For spans that do not overlap."""
        if sum(map(len, spans_by_name.values())) <= MOST_SPANS:
            return {name: self.path(spans) for name, spans in spans_by_name.items()}
        edges_s = np.linspace(self.start_s, self.end_s, _SLICES + 1)
        paths, filled, step = {}, np.zeros(_SLICES), WIDTH // _SLICES
        for name, spans in spans_by_name.items():
            bottoms = np.rint(HEIGHT * (1 - filled)).astype(int).tolist()
            filled = filled + time_within_s(spans, edges_s[:-1], edges_s[1:]) / np.diff(edges_s)
            slices = zip(
                range(0, WIDTH, step), np.rint(HEIGHT * (1 - filled)).astype(int).tolist(), bottoms, strict=True
            )
            paths[name] = "".join(f"M{x} {top}h{step}V{bottom}H{x}" for x, top, bottom in slices if top < bottom)
        return paths
