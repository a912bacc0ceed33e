"""What a teacher is shown, and what it answers."""

from typing import NamedTuple, Protocol

import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.geometry.angles import angles_from_vector


class Faces(NamedTuple):
    """N normalised faces."""

    images_rgb: np.ndarray  # (N, S, S, 3) uint8
    eyes_px: np.ndarray  # (N, 2, 2)
    head_deg: np.ndarray  # (N, 2) pitch and yaw, as prepared
    px_per_mm: float

    @classmethod
    def of(cls, data: PreparedData, rows: np.ndarray) -> "Faces":
        images = data.faces(rows)
        images_rgb = np.repeat(images[..., None], 3, -1) if data.grey else images
        head_deg = np.degrees(angles_from_vector(data.head_norm[rows])).T
        return cls(images_rgb, data.eyes_px[rows], head_deg, data.normalization.px_per_mm)

    def mirrored(self) -> "Faces":
        last_px = self.images_rgb.shape[2] - 1
        eyes_px = self.eyes_px[:, ::-1] * (-1, 1) + (last_px, 0)
        images_rgb = np.ascontiguousarray(self.images_rgb[:, :, ::-1])
        return Faces(images_rgb, eyes_px, self.head_deg * (1, -1), self.px_per_mm)


class Opinion(NamedTuple):
    """Each is (N, 2), or None if the teacher does not judge it. It may leave out a gaze as NaN.

    Angles are pitch and yaw in the normalised camera.
    """

    gaze_deg: np.ndarray | None = None
    head_deg: np.ndarray | None = None
    eyes_open: np.ndarray | None = None
    eyes_seen: np.ndarray | None = None
    appearance: np.ndarray | None = None  # (N, F)


class Teacher(Protocol):
    def __call__(self, faces: Faces) -> Opinion: ...


def on_both_sides(teacher: Teacher, faces: Faces) -> Opinion:
    """The mean of the answers for the faces and their mirror images, which cancels a lean to one side."""
    means = {}
    for name, ours, theirs in zip(Opinion._fields, teacher(faces), teacher(faces.mirrored()), strict=True):
        if ours is not None and theirs is not None:
            means[name] = (ours + (theirs * (1, -1) if name.endswith("_deg") else theirs[:, ::-1])) / 2
    return Opinion(**means)
