"""MediaPipe's 468-point face mesh (Kartynnik et al. 2019)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gazeline.faces.litert import LiteNetwork
from gazeline.faces.picture import Picture, Square

# Outer and inner corner of the person's right eye, then of their left.
EYE_CORNERS = np.array([[33, 133], [263, 362]])
# The network expects the face to fill two thirds of its input.
MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Face:
    """(468, 3) landmarks: image x and y, and depth away from the camera on the same scale. `score` is 0 to 1."""

    landmarks_px: np.ndarray
    score: float

    @cached_property
    def eyes_px(self) -> np.ndarray:
        """(2, 2) points midway between each eye's corners, the person's right first."""
        return self.landmarks_px[EYE_CORNERS, :2].mean(1)

    @cached_property
    def box_px(self) -> np.ndarray:
        """Left, top, width and height."""
        points = self.landmarks_px[:, :2].T.copy()
        low = points.min(1)
        return np.concatenate([low, points.max(1) - low])

    @cached_property
    def square(self) -> Square:
        """Where to look for this face again."""
        across, down = (self.eyes_px[1] - self.eyes_px[0]).tolist()
        angle = math.atan2(down, across)
        cos, sin = math.cos(angle), math.sin(angle)
        level = np.array([[cos, sin], [-sin, cos]]) @ self.landmarks_px[:, :2].T
        (left, top), (right, bottom) = level.min(1).tolist(), level.max(1).tolist()
        x, y = (left + right) / 2, (top + bottom) / 2
        return Square(cos * x - sin * y, sin * x + cos * y, MARGIN * max(right - left, bottom - top), angle)


class Landmarker:
    def __init__(self) -> None:
        self._network = LiteNetwork("face_landmark")

    def __call__(self, picture: Picture, square: Square) -> Face:
        """The face in the square. There is always an answer: a low score says that no face is there."""
        size = self._network.size_px
        image_from_crop = square.image_from_crop(size)
        points, logit = self._network(picture.cut_rgb(image_from_crop, size))
        to_image = np.zeros((3, 3))
        to_image[:2, :2], to_image[2, 2] = image_from_crop[:, :2].T, square.side_px / size
        # The network counts from the crop's corner, the image from its first pixel's centre.
        shift = (*(image_from_crop @ (-0.5, -0.5, 1)), 0)
        return Face(points.reshape(-1, 3) @ to_image + shift, 1 / (1 + math.exp(-max(logit.item(), -50))))
