"""Fixations on a calibrated screen: stretches in which the point stays near its own mean."""

import math
from typing import NamedTuple

import numpy as np

from gazeline.events.screens import px_per_deg
from gazeline.events.spans import runs
from gazeline.events.tracks import SCREEN, Track

MIN_FIXATION_S = 0.1
MIN_RADIUS_DEG = 1.5
_RADIUS_IN_STEPS = 1.5  # of the usual step from one frame to the next, which is all noise
_LEAST_ROWS = 2


class Fixation(NamedTuple):
    start_s: float
    end_s: float
    x_px: float
    y_px: float


def find_fixations(track: Track, readable: np.ndarray) -> list[Fixation]:
    if not (scale := px_per_deg(track)):
        return []
    raw_px = track.stack(*SCREEN)
    known = readable & np.isfinite(raw_px).all(1)
    if known.sum() < _LEAST_ROWS:
        return []
    step_px = np.median(np.linalg.norm(np.diff(raw_px[known], axis=0), axis=1))
    radius_px = max(MIN_RADIUS_DEG * scale, _RADIUS_IN_STEPS * float(step_px))
    points_px, on_screen = track.steadied(SCREEN, known), track["on_screen"] == 1

    fixations = []
    for first, stop in zip(*runs(known, track.follows_gap), strict=True):
        for low, high in _clusters(points_px[first:stop].tolist(), radius_px) if known[first] else ():
            rows = slice(first + low, first + high)
            start_s, end_s = float(track.start_s[rows][0]), float(track.end_s[rows][-1])
            if high - low >= _LEAST_ROWS and end_s - start_s >= MIN_FIXATION_S - 1e-4 and on_screen[rows].mean() >= 0.5:
                fixations.append(Fixation(start_s, end_s, *points_px[rows].mean(0).tolist()))
    return fixations


def _clusters(points: list[list[float]], radius: float) -> list[tuple[int, int]]:
    firsts, count, mean_x, mean_y = [], 0, math.inf, math.inf
    for row, (x, y) in enumerate(points):
        if math.hypot(x - mean_x, y - mean_y) > radius:
            firsts.append(row)
            count, mean_x, mean_y = 0, x, y
        count += 1
        mean_x, mean_y = mean_x + (x - mean_x) / count, mean_y + (y - mean_y) / count
    return list(zip(firsts, [*firsts[1:], len(points)], strict=True))
