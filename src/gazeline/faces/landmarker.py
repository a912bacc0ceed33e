"""MediaPipe's 468-point face mesh (Kartynnik et al. 2019)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gazeline.faces.litert import LiteNetwork
from gazeline.faces.picture import Picture, Square
from gazeline.geometry.head_pose import EYE_CORNERS, mirror_twins

# The network expects the face to fill two thirds of its input.
MARGIN = 1.5
_FOREHEAD, _CHIN = 10, 152


@dataclass(frozen=True, eq=False)
class Face:
    """(468, 3) landmarks: image x and y, and depth away from the camera on the same scale.

    `logit` is the mesh network's belief that this is a face. It is low for profiles and covered faces, for which a
    detector vouches with `detector_score`.
    """

    landmarks_px: np.ndarray
    logit: float
    detector_score: float = 0.0

    @property
    def score(self) -> float:
        """From 0 to 1: how surely this is a face."""
        return max(0.5 + 0.5 * math.tanh(self.logit / 2), self.detector_score)

    @cached_property
    def eyes_px(self) -> np.ndarray:
        """(2, 2) points midway between each eye's corners, the person's right first."""
        corners = self.landmarks_px[EYE_CORNERS, :2]
        return (corners[:, 0] + corners[:, 1]) / 2

    @cached_property
    def box_px(self) -> np.ndarray:
        """Left, top, width and height."""
        points = self.landmarks_px[:, :2].T.copy()
        low = points.min(1)
        return np.concatenate([low, points.max(1) - low])

    @cached_property
    def square(self) -> Square:
        """The upright face's bounds."""
        across, down = (self.eyes_px[1] - self.eyes_px[0]).tolist()
        tall_x, tall_y, _ = (self.landmarks_px[_CHIN] - self.landmarks_px[_FOREHEAD]).tolist()
        # In profile the line between the eyes is too short to trust, and the face's height takes over.
        angle = math.atan2(down - 0.2 * tall_x, across + 0.2 * tall_y)
        cos, sin = math.cos(angle), math.sin(angle)
        level = np.array([[cos, sin], [-sin, cos]]) @ self.landmarks_px[:, :2].T
        (left, top), (right, bottom) = level.min(1).tolist(), level.max(1).tolist()
        x, y = (left + right) / 2, (top + bottom) / 2
        return Square(cos * x - sin * y, sin * x + cos * y, max(right - left, bottom - top), angle)

    @cached_property
    def slopes_rad(self) -> tuple[float, float]:
        """How steeply the face's width and height run into the image: a rough turn and nod."""
        across, down = (
            self.landmarks_px[[EYE_CORNERS[1, 0], _CHIN]] - self.landmarks_px[[EYE_CORNERS[0, 0], _FOREHEAD]]
        ).tolist()
        return math.atan2(across[2], math.hypot(*across[:2])), math.atan2(down[2], math.hypot(*down[:2]))

    @property
    def is_profile(self) -> bool:
        """Whether the head is turned so far that the nose starts to hide an eye."""
        return abs(self.slopes_rad[0]) > math.radians(45)


class Landmarker:
    def __init__(self, network: str | bytes = "face_landmark") -> None:
        self._network = LiteNetwork(network)

    def __call__(self, picture: Picture, square: Square, mirrored: bool = False) -> Face:
        """The face that about fills the square. There is always an answer: a low logit says that no face is there."""
        size = self._network.size_px
        image_from_crop = square.scaled(MARGIN).image_from_crop(size, mirrored)
        points, logit, *_ = self._network(picture.cut_rgb(image_from_crop, size))
        (xx, xy, x), (yx, yy, y) = image_from_crop.tolist()
        landmarks_px = points.reshape(-1, 3) @ np.array([[xx, yx, 0], [xy, yy, 0], [0, 0, math.hypot(xx, yx)]])
        # The network counts from the crop's corner, the image from its first pixel's centre.
        landmarks_px += (x - (xx + xy) / 2, y - (yx + yy) / 2, 0)
        return Face(landmarks_px[mirror_twins()] if mirrored else landmarks_px, logit.item())
