"""What one person's raw estimates lack: a few numbers for the whole range, and an adaptation for the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gazeline.geometry.angles import angles_from_vector, vector_from_angles
from gazeline.geometry.normalization import aim_at


class SeenAngles(NamedTuple):
    """(N, 2) pitch and yaw about the line from the face to the lens, with the head level: as the network sees them."""

    gaze_rad: np.ndarray
    head_rad: np.ndarray
    norm_from_cam: np.ndarray

    @classmethod
    def of(cls, origin_cam_mm: np.ndarray, gaze_cam: np.ndarray, cam_from_head: np.ndarray) -> Self:
        norm_from_cam = aim_at(origin_cam_mm, cam_from_head)
        return cls(_angles(norm_from_cam, gaze_cam), _angles(norm_from_cam, -cam_from_head[:, :, 2]), norm_from_cam)

    def angles_of(self, vectors_cam: np.ndarray) -> np.ndarray:
        return _angles(self.norm_from_cam, vectors_cam)

    def to_cam(self, angles_rad: np.ndarray) -> np.ndarray:
        return np.einsum("nij,ni->nj", self.norm_from_cam, vector_from_angles(*angles_rad.T))


@dataclass(frozen=True)
class Correction:
    """Each pair is (pitch, yaw).

    `gain` stretches the gaze away from the lens, and `eye_gain` away from where the head points. `distance_scale`
    makes up for a face of unusual size and a guessed focal length.
    """

    offset_rad: tuple[float, float] = (0.0, 0.0)
    gain: tuple[float, float] = (1.0, 1.0)
    eye_gain: tuple[float, float] = (1.0, 1.0)
    distance_scale: float = 1.0

    def __post_init__(self) -> None:
        if not np.isfinite(np.reshape([self.offset_rad, self.gain, self.eye_gain], (3, 2))).all():
            raise ValueError("the correction must be finite")
        if not 0 < self.distance_scale < np.inf:
            raise ValueError("the distance scale must be positive")

    def angles_rad(self, seen: SeenAngles) -> np.ndarray:
        eye_in_head = seen.gaze_rad - seen.head_rad
        return self.offset_rad + self.gain * seen.gaze_rad + np.subtract(self.eye_gain, 1) * eye_in_head


@dataclass(frozen=True)
class Adaptation:
    """A Gaussian process over the network's last features: a face that looks like an anchor gets its correction.

    The correction fades to nothing for a face unlike any anchor, so it does no harm in poses that were never shown.
    """

    anchors: tuple[tuple[float, ...], ...]
    weights_rad: tuple[tuple[float, float], ...]
    reach: float

    def __post_init__(self) -> None:
        anchors, weights_rad = self._arrays
        if anchors.ndim != 2 or len(anchors) != len(weights_rad) or not 0 < self.reach < np.inf:
            raise ValueError("the adaptation needs a weight for each anchor, and a positive reach")
        if not (np.isfinite(anchors).all() and np.isfinite(weights_rad).all()):
            raise ValueError("the adaptation must be finite")

    def angles_rad(self, features: np.ndarray) -> np.ndarray:
        """What to add to the pitch and yaw of faces with these (N, F) features."""
        anchors, weights_rad = self._arrays
        return likeness(features, anchors, self.reach) @ weights_rad

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.anchors), np.array(self.weights_rad)


def likeness(first: np.ndarray, second: np.ndarray, reach: float) -> np.ndarray:
    """(N, M) the squared-exponential kernel between rows of features."""
    squares = (first * first).sum(1)[:, None] + (second * second).sum(1) - 2 * first @ second.T
    return np.exp(-squares / reach**2)


def _angles(norm_from_cam: np.ndarray, vectors_cam: np.ndarray) -> np.ndarray:
    return np.stack(angles_from_vector(np.einsum("nij,nj->ni", norm_from_cam, vectors_cam)), -1)
