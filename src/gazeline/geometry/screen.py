"""A flat screen in the camera frame, and where gaze rays meet it.

Screen pixels start at the top left as the viewer sees it. The camera looks back at the viewer, so screen x runs along
the camera's -x.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

_MIN_LONG_SIDE_MM = 100
_MAX_PIXEL_ASPECT = 1.5
_MM_PER_INCH = 25.4
_DIAGONAL_RANGE_INCHES = 4.5, 500
# A laptop; a screen that is taller than wide is mostly a phone or a tablet.
_USUAL_INCHES, _USUAL_UPRIGHT_INCHES = 15.6, 8.0


@dataclass(frozen=True)
class Screen:
    """A screen whose point `lens_px` (by default the middle of its top edge) is at the lens.

    With no rotation it lies in the camera's plane z = 0. `rotation_rad` is a rotation vector about the lens, and
    `shift_mm` then moves the screen in the camera frame. With `size_estimated`, a calibration may change `size_mm`.

    >>> Screen.from_diagonal((1600, 1200), inches=20).size_mm
    (406.4, 304.8)
    """

    size_px: tuple[float, float]
    size_mm: tuple[float, float]
    lens_px: tuple[float, float] | None = None
    rotation_rad: tuple[float, float, float] = (0.0, 0.0, 0.0)
    shift_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)
    size_estimated: bool = False

    def __post_init__(self) -> None:
        fields = (self.size_px, self.size_mm, self.lens_px or (0, 0), self.rotation_rad, self.shift_mm)
        if [len(field) for field in fields] != [2, 2, 2, 3, 3] or not (np.abs(np.concatenate(fields)) < 1e6).all():
            raise ValueError("a screen's sizes and place must be finite numbers below a million")
        if min(*self.size_px, *self.size_mm) < 1:
            raise ValueError("a screen's width and height must be positive")
        if max(self.size_mm) < _MIN_LONG_SIDE_MM:
            raise ValueError("the screen is under 100 mm long: give its size in millimetres, not centimetres or inches")
        if self.mm_per_px.max() > _MAX_PIXEL_ASPECT * self.mm_per_px.min():
            raise ValueError("the screen's sizes in pixels and millimetres differ in shape: give both as width, height")

    @classmethod
    def from_diagonal(
        cls, size_px: tuple[float, float], inches: float, lens_px: tuple[float, float] | None = None
    ) -> Self:
        """A screen with square pixels."""
        if not _DIAGONAL_RANGE_INCHES[0] <= inches <= _DIAGONAL_RANGE_INCHES[1]:
            raise ValueError("a screen's diagonal is from {} to {} inches".format(*_DIAGONAL_RANGE_INCHES))
        mm_per_px = inches * _MM_PER_INCH / max(math.hypot(*size_px), 1)
        return cls(size_px, (round(size_px[0] * mm_per_px, 1), round(size_px[1] * mm_per_px, 1)), lens_px)

    @classmethod
    def guess(cls, size_px: tuple[float, float], lens_px: tuple[float, float] | None = None) -> Self:
        """A screen of unknown size, for a calibration to estimate."""
        inches = _USUAL_INCHES if size_px[0] >= size_px[1] else _USUAL_UPRIGHT_INCHES
        return replace(cls.from_diagonal(size_px, inches, lens_px), size_estimated=True)

    @property
    def diagonal_inches(self) -> float:
        return math.hypot(*self.size_mm) / _MM_PER_INCH

    def scaled_size_mm(self, factor: float) -> tuple[float, float]:
        """Never smaller than a screen can be."""
        factor = max(factor, min(1.01 * _MIN_LONG_SIDE_MM / max(self.size_mm), 1))
        return self.size_mm[0] * factor, self.size_mm[1] * factor

    @cached_property
    def mm_per_px(self) -> np.ndarray:
        return np.divide(self.size_mm, self.size_px)

    @cached_property
    def _axes_cam(self) -> np.ndarray:
        """Rows: the screen's right, its down, and its normal toward the viewer."""
        return np.diag([-1.0, 1, 1]) @ cv2.Rodrigues(np.array(self.rotation_rad, float))[0].T

    @cached_property
    def _corner_cam_mm(self) -> np.ndarray:
        lens_px = self.lens_px or (self.size_px[0] / 2, 0)
        return self.shift_mm - (lens_px * self.mm_per_px) @ self._axes_cam[:2]

    def to_cam_mm(self, points_px: ArrayLike) -> np.ndarray:
        """(..., 2) screen pixels to (..., 3) points."""
        return self._corner_cam_mm + (np.asarray(points_px) * self.mm_per_px) @ self._axes_cam[:2]

    def intersect(self, origin_cam_mm: ArrayLike, gaze_cam: ArrayLike) -> np.ndarray:
        """(..., 3) rays to (..., 2) pixels of the screen's plane; NaN where a ray does not reach it from the front."""
        start = (np.asarray(origin_cam_mm) - self._corner_cam_mm) @ self._axes_cam.T
        heading = np.asarray(gaze_cam) @ self._axes_cam.T
        height, approach = start[..., 2:], -heading[..., 2:]
        length = height / np.where((height > 0) & (approach > 1e-6), approach, np.nan)
        return (start[..., :2] + length * heading[..., :2]) / self.mm_per_px

    def contains(self, points_px: ArrayLike) -> np.ndarray:
        points = np.asarray(points_px)
        return np.asarray(((points >= 0) & (points <= self.size_px)).all(-1))
