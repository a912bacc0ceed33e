"""Eye corners from MediaPipe's iris network, which sees one eye at a time and so is not misled by a mask."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from gazeline.faces.landmarker import Face
from gazeline.faces.litert import LiteNetwork
from gazeline.faces.picture import Picture, Square
from gazeline.geometry.head_pose import EYE_CORNERS

_OUTER_AND_INNER = [0, 8]
_CROP_PER_GAP = 1.2
# With fewer pixels between the eyes, the mesh knows better.
_MIN_GAP_PX = 20
# Shares of the distance between the eyes.
_SETTLED = 0.06
_NUDGE = 0.08
_EDGE_MARGIN = 0.3


def eyes_are_clear(face: Face) -> bool:
    return not face.is_profile and math.dist(*face.eyes_px) > _MIN_GAP_PX


def eyes_are_whole(picture: Picture, face: Face) -> bool:
    """Whether the picture's edge leaves the network enough to see around both eyes."""
    margin_px = _EDGE_MARGIN * math.dist(*face.eyes_px)
    far_px = (picture.width_px - margin_px, picture.height_px - margin_px)
    return bool(((face.eyes_px > margin_px) & (face.eyes_px < far_px)).all())


def corners_of(face: Face) -> np.ndarray:
    """(2, 2) complex pixels: the outer and inner corner of the person's right eye, then of their left."""
    return face.landmarks_px[EYE_CORNERS, :2] @ (1, 1j)


def shift_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(2,) how far each eye's centre moved, as a share of the distance between the eyes."""
    return np.abs((after - before).sum(1)) / (2 * abs(gap_of(after)))


def with_corners(face: Face, corners: np.ndarray) -> Face:
    """Move the eye corners there. Every other landmark moves as the corners near it do (Shepard 1968)."""
    old = corners_of(face).ravel()
    apart = face.landmarks_px[:, :2] @ (1, 1j) - old[:, None]
    weights = 1 / (apart.real**2 + apart.imag**2 + 1e-9)
    shifts = (corners.ravel() - old) @ weights / weights.sum(0)
    landmarks_px = face.landmarks_px.copy()
    landmarks_px[:, 0] += shifts.real
    landmarks_px[:, 1] += shifts.imag
    return replace(face, landmarks_px=landmarks_px)


def refined(picture: Picture, face: Face, locate: Callable[[Picture, np.ndarray], np.ndarray]) -> Face:
    """The face with its eye corners midway between the mesh's and the locator's, which err differently."""
    if not eyes_are_clear(face):
        return face
    corners = corners_of(face)
    return with_corners(face, (corners + locate(picture, corners)) / 2)


class EyeLocator:
    @cached_property
    def _network(self) -> LiteNetwork:
        return LiteNetwork("iris_landmark", batch=2)

    def __call__(self, picture: Picture, corners: np.ndarray, passes: int = 2) -> np.ndarray:
        """Better corners than those given, both as `corners_of` lays them out.

        It runs again only after a large step: run on and on, it would creep after the iris.
        """
        for _ in range(passes):
            before, corners = corners, self._locate_once(picture, corners)
            if shift_between(before, corners).max() < _SETTLED:
                break
        return corners

    def slip(self, picture: Picture, corners: np.ndarray) -> float:
        """How much of a nudge to the crops the answer follows: about 0.3 on eyes, and 1 where there are none."""
        nudge = _NUDGE * (1 + 1j) * gap_of(corners)
        apart = self._locate_once(picture, corners + nudge) - self._locate_once(picture, corners - nudge)
        return float(np.abs(apart.mean(1)).mean() / abs(2 * nudge))

    def _locate_once(self, picture: Picture, corners: np.ndarray) -> np.ndarray:
        gap, size = gap_of(corners), self._network.size_px
        side_px, angle_rad = _CROP_PER_GAP * abs(gap), math.atan2(gap.imag, gap.real)
        # The network knows right eyes only.
        image_from_crops = np.array(
            [
                Square(centre.real, centre.imag, side_px, angle_rad).image_from_crop(size, mirrored=eye == 1)
                for eye, centre in enumerate((corners.sum(1) / 2).tolist())
            ]
        )
        outlines = self._network(*(picture.cut_rgb(matrix, size) for matrix in image_from_crops))[0]
        points = outlines.reshape(2, -1, 3)[:, _OUTER_AND_INNER, :2] - 0.5
        return (points @ image_from_crops[..., :2].swapaxes(1, 2) + image_from_crops[:, None, :, 2]) @ (1, 1j)


def gap_of(corners: np.ndarray) -> complex:
    """From the right eye's centre to the left's."""
    return complex((corners[1] - corners[0]).sum() / 2)
