"""MediaPipe's two BlazeFace detectors (Bazarevsky et al. 2019), run on any square of a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from gazeline.faces.litert import LiteNetwork
from gazeline.faces.picture import Picture, Square

Kind = Literal["near", "far"]

# The network, and its anchor grids as (cells along a side, anchors in a cell).
_KINDS = {
    "near": ("face_detection_short_range", ((16, 2), (8, 6))),
    "far": ("face_detection_full_range_sparse", ((48, 1),)),
}
_CANDIDATE_SCORE = 0.3
_SAME_FACE_OVERLAP = 0.3
_FRONTAL_EYE_GAP = 0.35  # of the face's side


@dataclass(frozen=True, eq=False)
class Detection:
    """The face's square, level with its eyes; its (2, 2) eye centres, the person's right first; a score of 0 to 1."""

    square: Square
    eyes_px: np.ndarray
    score: float
    kind: Kind


@dataclass(frozen=True, eq=False)
class Scan:
    """A detector's answer for one square, anchor by anchor, which can be read at any threshold."""

    kind: Kind
    offsets: np.ndarray
    logits: np.ndarray
    anchors_px: np.ndarray
    image_from_crop: np.ndarray
    mirrored: bool
    level_rad: float

    @cached_property
    def candidates(self) -> list[Detection]:
        """What is worth a second opinion."""
        return self.detections(_CANDIDATE_SCORE)

    def detections(self, min_score: float, outside: Sequence[Square] = ()) -> list[Detection]:
        """Surest first, leaving out what is centred in one of those squares."""
        kept = np.flatnonzero(self.logits > math.log(min_score / (1 - min_score)))
        if not kept.size:
            return []
        # Each row: the centre, the right eye, the left eye.
        points = self.offsets[kept].reshape(-1, 8, 2)[:, (0, 3, 2) if self.mirrored else (0, 2, 3)]
        points = (points + self.anchors_px[kept, None]) @ self.image_from_crop[:, :2].T + self.image_from_crop[:, 2]
        for square in outside:
            free = ~square.contains(points[:, 0])
            kept, points = kept[free], points[free]
        if not kept.size:
            return []
        scores = 1 / (1 + np.exp(-self.logits[kept, 0].astype(float)))
        sides = np.maximum(self.offsets[kept, 2:4].mean(1), 1) * math.hypot(*self.image_from_crop[:, 0])
        return _merge(points, sides, scores, self.level_rad, self.kind)


class FaceDetector:
    """`near` finds faces from about a seventh of the searched square; `far`, thrice as slow, from a fifteenth."""

    def __init__(self, kind: Kind = "far") -> None:
        self._kind, (name, grids) = kind, _KINDS[kind]
        self._network = LiteNetwork(name, (-1.0, 1.0))
        self._anchors_px = np.concatenate([_anchors(self._network.size_px, *grid) for grid in grids])

    def __call__(
        self, picture: Picture, square: Square | None = None, min_score: float = 0.5, mirrored: bool = False
    ) -> list[Detection]:
        """The faces in the square, or in the whole picture, surest first."""
        square = square or Square.around(picture.width_px, picture.height_px)
        return self.scan(picture, square, mirrored).detections(min_score)

    def scan(self, picture: Picture, square: Square, mirrored: bool = False) -> Scan:
        size = self._network.size_px
        image_from_crop = square.image_from_crop(size, mirrored)
        offsets, logits = self._network(picture.cut_rgb(image_from_crop, size))
        return Scan(self._kind, offsets, logits, self._anchors_px, image_from_crop, mirrored, square.level_rad)


def _anchors(size_px: int, cells: int, per_cell: int) -> np.ndarray:
    ticks = (np.arange(cells) + 0.5) * size_px / cells - 0.5
    return np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2).repeat(per_cell, 0)


def _merge(
    points_px: np.ndarray, sides_px: np.ndarray, scores: np.ndarray, level_rad: float, kind: Kind
) -> list[Detection]:
    """Average the anchors that saw the same face, which jitters less than keeping the best."""
    low, high = points_px[:, 0] - sides_px[:, None] / 2, points_px[:, 0] + sides_px[:, None] / 2
    remaining, detections = scores.copy(), []
    while remaining[best := remaining.argmax()]:
        shared = np.maximum(np.minimum(high, high[best]) - np.maximum(low, low[best]), 0).prod(1)
        weights = remaining * (shared > _SAME_FACE_OVERLAP * (sides_px**2 + sides_px[best] ** 2 - shared))
        remaining[weights > 0] = 0
        weights /= weights.sum()
        points = (weights @ points_px.reshape(-1, 6)).reshape(3, 2)
        (x, y), (across, down) = points[0].tolist(), (points[2] - points[1]).tolist()
        side = float(weights @ sides_px)
        # Eyes that nearly coincide, as in profile, say little about the tilt.
        trust = min(math.hypot(across, down) / (_FRONTAL_EYE_GAP * side), 1) ** 2
        tilt_rad = math.remainder(math.atan2(down, across) - level_rad, math.tau)
        square = Square(x, y, side, level_rad + trust * tilt_rad)
        detections.append(Detection(square, points[1:], float(scores[best]), kind))
    return detections
