"""Turns a photographed eye, and moves its lids, by warping the photo's own pixels.

A warp's label is how far it moved the iris, so it stays exact where the lids and iris were measured a little wrong.
Lengths are millimetres on the normalised face image, with y down.
"""

from typing import NamedTuple

import numpy as np

from gazeline.synthesis.eye_marks import EyeMarks

# How far beyond the corners and lids the skin follows.
_REACH_SIDEWAYS_MM, _REACH_UP_MM, _REACH_DOWN_MM = 15.0, 20.0, 16.0
# Sclera that stays between the iris and a corner, and the rim that moves with the iris.
_CORNER_MM, _IRIS_RIM_MM = 1.0, 0.6


class EyeMotion(NamedTuple):
    iris_mm: tuple[float, float]  # how far the iris moves
    iris_scale: tuple[float, float]  # its foreshortening
    upper_mm: float  # how far the middle of each lid moves down
    lower_mm: float
    corners_mm: float
    closed: float = 0.0  # the share of the remaining opening that a blink takes
    lower_share: float = 0.2  # of the blink
    arch: float = 0.8  # the exponent of the lids' arch
    overhang_mm: tuple[float, float] = (2.0, 2.0)  # how far the arch reaches past the left and right corner
    slack_mm: tuple[float, float] = (9.0, 9.0)  # the skin above and below that takes up the motion


def window_mm(marks: EyeMarks) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of all that can move."""
    left, right = marks.corners_x_mm
    top, bottom = marks.lids_y_mm.min() - _REACH_UP_MM, marks.lids_y_mm.max() + _REACH_DOWN_MM
    return left - _REACH_SIDEWAYS_MM, top, right + _REACH_SIDEWAYS_MM, bottom


def moved_lids(marks: EyeMarks, motion: EyeMotion, x_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The y of the upper and lower lid at these x, before and after the motion: two (2, N) arrays."""
    left, right = marks.corners_x_mm
    rest = np.array([np.interp(x_mm, marks.columns_x_mm, lid) for lid in marks.lids_y_mm])
    rest[1] = np.maximum(rest[1], rest[0] + 0.01)
    beyond = np.maximum(left - x_mm, x_mm - right)
    whole = _ease((_REACH_SIDEWAYS_MM - beyond) / (_REACH_SIDEWAYS_MM - 4))
    # The lashes run on past the measured corners, and the lid's arch with them.
    start, end = left - motion.overhang_mm[0], right + motion.overhang_mm[1]
    arch = np.sin(np.pi * ((x_mm - start) / (end - start)).clip(0, 1)).clip(0) ** motion.arch
    middles_mm = np.array([[motion.upper_mm], [motion.lower_mm]])
    upper, lower = rest + whole * motion.corners_mm + arch * (middles_mm - motion.corners_mm)
    # However far down it looks, an eye keeps a slit to see through. Toward the corners, the lower lid gives way.
    overlap = np.maximum(upper + 0.45 * (rest[1] - rest[0]) - lower, 0)
    giving = _ease(1 + beyond / 12)
    upper, lower = upper - (1 - giving) * overlap, lower + giving * overlap
    blink = 0.995 * motion.closed * (lower - upper)
    return rest, np.array([upper + (1 - motion.lower_share) * blink, lower - motion.lower_share * blink])


def eye_flow(marks: EyeMarks, motion: EyeMotion, x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
    """(2, rows, columns): from each point of a grid to where its pixel was in the photo."""
    rest, (upper, lower) = moved_lids(marks, motion, x_mm)
    y = y_mm[:, None]
    above, below = upper - y, y - lower
    # The lash line moves whole, and the skin beyond it stretches or folds.
    upper_shift, lower_shift = upper - rest[0], lower - rest[1]
    slack_up, slack_down = (
        slack + 1.2 * abs(shift) for slack, shift in zip(motion.slack_mm, (upper_shift, lower_shift), strict=True)
    )
    skin = np.where(
        above > 0,
        -upper_shift * (1 - (above - 1.2) / slack_up).clip(0, 1),
        -lower_shift * (1 - (below - 0.8) / slack_down).clip(0, 1),
    )

    # Between the lids the eyeball moves whole, and slides under them.
    sideways = _slide(marks, motion, x_mm) * _ease((1.6 - np.maximum(above, below)) / 1.8)
    iris_y = marks.iris_mm[1]
    rigid_y = iris_y + (y - iris_y - motion.iris_mm[1]) / motion.iris_scale[1]
    source_x = x_mm + sideways
    was_upper, was_lower = (np.interp(source_x, marks.columns_x_mm, lid) for lid in marks.lids_y_mm)
    ball_y = np.clip(rigid_y, was_upper + 0.4, np.maximum(was_lower - 0.7, was_upper + 0.4))
    # Each lid's margin and shadow stay with it.
    to_upper, to_lower = _ease(1 + above / 1.5), _ease(1 + below / 1.0)
    ball_y += to_upper * (np.minimum(was_upper - above, was_lower) - ball_y)
    ball_y += to_lower * (1 - to_upper) * (np.maximum(was_lower + below, was_upper) - ball_y)
    return np.array([sideways, np.where((above < 0) & (below < 0), ball_y - y, skin)])


def _slide(marks: EyeMarks, motion: EyeMotion, x_mm: np.ndarray) -> np.ndarray:
    """The iris moves whole; the sclera stretches behind it, and before it slides under the corner."""
    centre, radius = marks.iris_mm[0], marks.iris_mm[2] + _IRIS_RIM_MM
    sides = np.array([-1, 1])
    rim = centre + sides * radius
    moved_rim = centre + motion.iris_mm[0] + sides * radius * motion.iris_scale[0]
    corners = marks.corners_x_mm
    ends = sides * np.maximum(sides * corners, np.maximum(sides * rim, sides * moved_rim) + _CORNER_MM)
    return np.interp(x_mm, [ends[0], *moved_rim, ends[1]], [0, *(rim - moved_rim), 0])


def _ease(share: np.ndarray) -> np.ndarray:
    share = share.clip(0, 1)
    return share * share * (3 - 2 * share)
