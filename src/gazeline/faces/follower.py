"""Follows a face from frame to frame by its pixels, at a tenth of the cost of the landmark network.

This is inverse compositional alignment (Baker & Matthews 2004) of a small patch, over shift, scale and roll. Points
are complex numbers, so that such a motion is `turn * point + shift`.
"""

import cmath
from typing import NamedTuple

import cv2
import numpy as np

from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture, Square

_SIZE_PX = 32
_OVERSAMPLING = 2
_PATCH_PER_FACE = 0.8
# Forehead, temples, cheeks and nose: what speech leaves still.
_RIGID_OUTLINE = np.array([10, 67, 54, 162, 234, 205, 4, 425, 454, 389, 284, 297])
# The eyes are left out, or the patch would follow the gaze.
_EYE_RADIUS_PX = 3
_MAX_STEPS = 6
_SETTLED_PX = 0.15
# Beyond these the patch is lost: its contrast against the remembered one, and one step's zoom and roll.
_MIN_CONTRAST, _MAX_TURN = 0.3, 0.5

_TICKS = np.arange(_SIZE_PX, dtype=np.float32) - (_SIZE_PX - 1) / 2
_X, _Y = np.meshgrid(_TICKS, _TICKS)


class Motion(NamedTuple):
    """Moves the pixel x + iy to `turn * (x + iy) + shift`."""

    turn: complex = 1
    shift: complex = 0

    def of_points(self, points_px: np.ndarray) -> np.ndarray:
        turn, shift = self
        return points_px @ np.array([[turn.real, turn.imag], [-turn.imag, turn.real]]) + (shift.real, shift.imag)

    def of_square(self, square: Square) -> Square:
        centre = self.turn * complex(square.x_px, square.y_px) + self.shift
        return Square(
            centre.real, centre.imag, square.side_px * abs(self.turn), square.angle_rad + cmath.phase(self.turn)
        )


class Follower:
    """Remembers how a face looked in one picture."""

    def __init__(self, picture: Picture, face: Face) -> None:
        square = face.square
        # Patch pixels, counted from the patch's centre, go to `step * pixel + centre`.
        step = cmath.rect(_PATCH_PER_FACE * square.side_px / _SIZE_PX, square.angle_rad)
        centre = complex(square.x_px, square.y_px) - 0.1j * _SIZE_PX * step
        self._first = self._now = (step, centre)

        points = np.concatenate([face.landmarks_px[_RIGID_OUTLINE, :2], face.eyes_px])
        patch_from_image = Motion(1 / step, -centre / step + (_SIZE_PX / 2) * (1 + 1j))
        points = patch_from_image.of_points(points).astype(np.int32)
        mask = np.zeros((_SIZE_PX, _SIZE_PX), np.uint8)
        cv2.fillConvexPoly(mask, cv2.convexHull(points), 1)
        for eye in points[-2:].tolist():
            cv2.circle(mask, eye, _EYE_RADIUS_PX, 0, -1)
        self._kept = np.flatnonzero(mask)

        patch = _sample(picture, step, centre)
        down, across = (cv2.Sobel(patch, -1, dx, 1 - dx, scale=1 / 8, borderType=cv2.BORDER_REPLICATE) for dx in (0, 1))
        # How the patch changes with scale, roll and shift, then with contrast and brightness.
        changes = np.array([across * _X + down * _Y, down * _X - across * _Y, across, down, patch, np.ones_like(patch)])
        self._changes = changes.reshape(6, -1).take(self._kept, axis=1).astype(float)
        self._template = self._changes[4]
        self._template -= self._template.sum() / max(len(self._kept), 1)
        self._energy = self._template @ self._template + 1e-9
        self._solver = np.linalg.inv(self._changes @ self._changes.T + 1e-3 * np.eye(6)) @ self._changes

    @property
    def motion(self) -> Motion:
        """From the remembered picture to the latest."""
        turn = self._now[0] / self._first[0]
        return Motion(turn, self._now[1] - turn * self._first[1])

    def follow(self, picture: Picture, expected_shift: complex = 0) -> float:
        """Move to the face in this picture. Returns how unlike itself it looks, from 0 to 1; at 1 nothing has moved."""
        step, centre = self._now[0], self._now[1] + expected_shift
        for _ in range(_MAX_STEPS):
            patch = _sample(picture, step, centre).take(self._kept)
            fit = self._solver @ patch
            scale, roll, across, down, contrast, _ = fit.tolist()
            if contrast < _MIN_CONTRAST:
                break
            turn, shift = complex(scale, roll) / contrast, complex(across, down) / contrast
            if abs(turn) > _MAX_TURN:
                break
            step /= 1 + turn
            centre -= step * shift
            if abs(shift) + abs(turn) * _SIZE_PX / 4 < _SETTLED_PX:
                self._now = (step, centre)
                rest = patch - fit @ self._changes
                return min(float(rest @ rest / self._energy) ** 0.5 / contrast, 1)
        return 1


def _sample(picture: Picture, step: complex, centre: complex) -> np.ndarray:
    size, fine = _SIZE_PX * _OVERSAMPLING, step / _OVERSAMPLING
    corner = centre - fine * (size - 1) / 2 * (1 + 1j)
    image_from_patch = np.array([[fine.real, -fine.imag, corner.real], [fine.imag, fine.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(picture.luma, image_from_patch, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.pyrDown(patch).astype(np.float32)
