"""Head pose from the 468 face landmarks, by fitting a mean face to those that a mask leaves visible."""

import cmath
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import unit
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose, aim_at

# Outer and inner corner of the person's right eye, then of their left.
EYE_CORNERS = np.array([[33, 133], [263, 362]])
# One image cannot tell size from distance, so every face is taken to have the mean adult's.
EYE_GAP_MM = 63.0
_NEAREST_MM = 100.0
# Turned further from the lens than this, a head shows too little of its eyes.
TURNED_AWAY_DEG = 62.0
# The landmarks understate large turns. The second row is what FairFace's faces show, model-labelled by looking.
_READ_AND_TRUE_TURN_DEG = ((0, 30, 42, 52, 62), (0, 32, 49, 68, 85))

# The bridge of the nose gives the scale in profile, where the eye corners fall together.
_ANCHORS = [*EYE_CORNERS.ravel(), 9, 8, 168, 6, 197]
# With the anchors, these give the rotation: forehead, temples, cheekbones and nose.
_UPPER_FACE = np.array([*_ANCHORS, 10, 151, 67, 297, 54, 284, 162, 389, 127, 356, 116, 345, 118, 347, 195, 5, 4])


@cache
def _mean_face_table() -> np.ndarray:
    table = np.loadtxt(Path(__file__).with_name("mean_face.csv"), delimiter=",", encoding="utf-8")
    table.flags.writeable = False
    return table


def mean_face_mm() -> np.ndarray:
    """(468, 3) landmarks of a symmetric mean face, in the head frame."""
    return _mean_face_table()[:, :3]


@cache
def mirror_twins() -> np.ndarray:
    """(468,) for each landmark, the one that takes its place in a mirror image."""
    return _mean_face_table()[:, 3].astype(int)


@cache
def _fitted_points_mm() -> tuple[np.ndarray, np.ndarray]:
    upper, anchors = mean_face_mm()[_UPPER_FACE], mean_face_mm()[_ANCHORS]
    return upper - upper.mean(0), anchors


def fit_head_pose(landmarks_px: np.ndarray, camera: Camera) -> HeadPose:
    """The pose of a face from its (468, 3) landmarks, whose depth is on the scale of the pixels.

    The fit is made as seen along the line to the face, where perspective is weak whatever the lens.
    """
    upper_mm, anchors_mm = _fitted_points_mm()
    points_px = landmarks_px[_UPPER_FACE]
    rays = camera.rays(points_px[:, :2])
    toward = unit(rays[:4].sum(0))
    view_from_cam = aim_at(toward, np.eye(3))
    seen = rays @ view_from_cam.T
    seen /= seen[:, 2:]
    flat, flat_px = seen[:, :2] - seen[0, :2], points_px[:, :2] - points_px[0, :2]
    seen[:, 2] = points_px[:, 2] * np.sqrt((flat * flat).sum() / (flat_px * flat_px).sum())

    left, _, right = np.linalg.svd(seen.T @ upper_mm)  # Kabsch 1976
    left[:, 2] *= np.linalg.det(left @ right)
    view_from_head = left @ right

    # The anchors alone settle roll and distance: as complex numbers, one factor turns and scales them.
    turned_mm, found = anchors_mm @ view_from_head.T, seen[: len(_ANCHORS), :2] @ (1, 1j)
    per_mm = 0.0
    for _ in range(2):  # the second time, with the perspective of the distance that the first found
        expected = turned_mm[:, :2] @ (1, 1j) / (1 + turned_mm[:, 2] * min(per_mm, 1 / _NEAREST_MM))
        expected -= expected.sum() / len(expected)
        per_mm, roll_rad = cmath.polar(np.vdot(expected, found) / np.vdot(expected, expected))
    return HeadPose(view_from_cam.T @ roll_matrix(roll_rad) @ view_from_head, toward / per_mm)


def full_turn_deg(yaw_deg: np.ndarray) -> np.ndarray:
    """How far a head is really turned from the lens, given the yaw of `fit_head_pose`.

    >>> full_turn_deg(np.array([0, -52])).tolist()
    [0.0, -68.0]
    """
    return np.sign(yaw_deg) * np.interp(abs(yaw_deg), *_READ_AND_TRUE_TURN_DEG)


def roll_matrix(roll_rad: ArrayLike) -> np.ndarray:
    """(..., 3, 3) turns about the z axis, clockwise in the image."""
    cos, sin = np.cos(roll_rad), np.sin(roll_rad)
    zero = 0 * cos
    return np.array([(cos, sin, zero), (-sin, cos, zero), (zero, zero, zero + 1)]).T
