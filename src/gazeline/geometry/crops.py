"""A network's inputs, cut from a normalised face image. Training and prediction both come through here."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import cv2
import numpy as np

from gazeline.geometry.normalization import Normalization


@dataclass(frozen=True)
class CropSpec:
    """What a model is shown. Spans are shares of the face image's width; the defaults are the thesis's (5.1.2)."""

    normalization: Normalization = field(default_factory=Normalization)
    face_px: int | None = 112
    face_grey: bool = False
    eye_size_wh: tuple[int, int] | None = (60, 30)
    eye_span: float = 40 / 112
    equalize_eyes: bool = True

    def __post_init__(self) -> None:
        sizes = [*([] if self.face_px is None else [self.face_px]), *(self.eye_size_wh or ())]
        if not sizes or not all(4 <= size <= 2048 for size in sizes) or not 0 < self.eye_span <= 1:
            raise ValueError("a model needs a face or eye crop of 4 to 2048 px, and an eye span of at most 1")

    @property
    def needs_colour(self) -> bool:
        return self.face_px is not None and not self.face_grey

    @property
    def shapes(self) -> dict[str, tuple[int, int, int]]:
        """Channels, height and width of each input."""
        shapes = {}
        if self.face_px:
            shapes["face"] = (1 if self.face_grey else 3, self.face_px, self.face_px)
        if self.eye_size_wh:
            shapes["eyes"] = (1, 2 * self.eye_size_wh[1], self.eye_size_wh[0])
        return shapes

    def rows_needed(self, eyes_px: np.ndarray) -> range:
        """The rows of the face image that the crops read. The eyes alone take about a quarter of them."""
        size = self.normalization.size_px
        if self.face_px or not self.eye_size_wh:
            return range(size)
        reach_px = self.eye_span * size * self.eye_size_wh[1] / self.eye_size_wh[0] / 2 + 1
        high, low = sorted(eyes_px[:, 1].tolist())
        top = min(max(math.floor(high - reach_px), 0), size - 1)
        return range(top, min(max(math.ceil(low + reach_px), top + 1), size))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        eye_size = content["eye_size_wh"]
        typed: dict[str, Any] = {
            "normalization": Normalization(**content["normalization"]),
            "eye_size_wh": eye_size and tuple(eye_size),
        }
        return cls(**content | typed)


def cut_crops(face_image: np.ndarray, eyes_px: np.ndarray, spec: CropSpec) -> dict[str, np.ndarray]:
    """uint8 inputs shaped as `spec.shapes`, from a grey or RGB face image and its (2, 2) eye centres.

    `eyes` is grey, with the person's right eye above their left.
    """
    colour = face_image.ndim == 3 and face_image.shape[2] == 3
    grey = cv2.cvtColor(face_image, cv2.COLOR_RGB2GRAY) if colour else face_image
    crops = {}
    if spec.face_px:
        source = face_image if spec.needs_colour else grey
        face = cv2.resize(source, (spec.face_px, spec.face_px), interpolation=cv2.INTER_AREA)
        if face.ndim == 3:
            crops["face"] = np.ascontiguousarray(face.transpose(2, 0, 1))
        else:
            crops["face"] = face[None] if spec.face_grey else np.stack([face] * 3)
    if spec.eye_size_wh:
        crops["eyes"] = np.concatenate([_cut_eye(grey, x, y, spec.eye_size_wh, spec) for x, y in eyes_px.tolist()])[
            None
        ]
    return crops


def _cut_eye(grey: np.ndarray, x_px: float, y_px: float, size_wh: tuple[int, int], spec: CropSpec) -> np.ndarray:
    width, height = size_wh
    step = spec.eye_span * grey.shape[1] / width
    face_from_eye = np.array([[step, 0, x_px - step * (width - 1) / 2], [0, step, y_px - step * (height - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    eye = cv2.warpAffine(grey, face_from_eye, size_wh, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.equalizeHist(eye) if spec.equalize_eyes else eye
