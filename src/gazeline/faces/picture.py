"""A frame's pixels, converted only where a network looks."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from gazeline.media.colours import rgb_from_yuv

_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_IDENTITY = np.eye(3)
_CROP_FROM_FINE = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])
_WARP_LIMIT_PX = 32_000  # OpenCV 4 warps nothing much longer
_SUPERSAMPLED_STEP_PX = 2.5
_SAME_PLACE = 0.45  # of the larger side, between the centres
_UPSIDE_DOWN_COSINE = -0.5


class Square(NamedTuple):
    """A square of the image; a positive angle turns it clockwise."""

    x_px: float
    y_px: float
    side_px: float
    angle_rad: float = 0.0

    @classmethod
    def around(cls, width_px: int, height_px: int) -> "Square":
        return cls((width_px - 1) / 2, (height_px - 1) / 2, max(width_px, height_px))

    @property
    def level_rad(self) -> float:
        """π if it is about upside down, and otherwise 0."""
        return math.pi if math.cos(self.angle_rad) < _UPSIDE_DOWN_COSINE else 0.0

    def scaled(self, factor: float) -> "Square":
        return Square(self.x_px, self.y_px, self.side_px * factor, self.angle_rad)

    def share_inside(self, width_px: int, height_px: int) -> float:
        """How much of it lies within an image, ignoring its angle."""
        half = self.side_px / 2
        across = min(self.x_px + half, width_px) - max(self.x_px - half, 0)
        down = min(self.y_px + half, height_px) - max(self.y_px - half, 0)
        return max(across, 0) * max(down, 0) / self.side_px**2

    def offsets(self, points_px: np.ndarray) -> np.ndarray:
        """(N, 2) points as seen from its centre: across and down along its own axes, in sides."""
        cos, sin = math.cos(self.angle_rad) / self.side_px, math.sin(self.angle_rad) / self.side_px
        return (points_px - (self.x_px, self.y_px)) @ np.array([[cos, -sin], [sin, cos]])

    def contains(self, points_px: np.ndarray) -> np.ndarray:
        """(N,) for (N, 2) points."""
        return (np.abs(self.offsets(points_px)) < 0.5).all(1)

    def coincides(self, other: "Square") -> bool:
        """Whether the two are too close to hold different faces."""
        return math.hypot(self.x_px - other.x_px, self.y_px - other.y_px) < _SAME_PLACE * max(
            self.side_px, other.side_px
        )

    def image_from_crop(self, size_px: int, mirrored: bool = False) -> np.ndarray:
        """The 2×3 map from the pixels of a crop of this square to those of the image."""
        step, half = self.side_px / size_px, (size_px - 1) / 2
        cos, sin = step * math.cos(self.angle_rad), step * math.sin(self.angle_rad)
        xx, yx = (-cos, -sin) if mirrored else (cos, sin)
        return np.array([[xx, -sin, self.x_px - half * (xx - sin)], [yx, cos, self.y_px - half * (yx + cos)]])


class Picture:
    """An (H, W, 3) RGB or (H, W) grey uint8 image."""

    def __init__(self, image: np.ndarray) -> None:
        self._image = np.ascontiguousarray(image)
        self.height_px, self.width_px = image.shape[:2]

    @cached_property
    def luma(self) -> np.ndarray:
        """(H, W) brightness, in the source's own range: pass what is cut from it through `grey_from_luma`."""
        return self._image if self._image.ndim == 2 else cv2.cvtColor(self._image, cv2.COLOR_RGB2GRAY)

    def luma_at(self, step_px: float) -> tuple[np.ndarray, np.ndarray]:
        """`luma`, perhaps reduced, but fine enough to be sampled this far apart; and the 3×3 map into it."""
        return self.luma, _IDENTITY

    @property
    def preview(self) -> "Picture":
        """The picture as far as it is cheap to decode."""
        return self

    def enough_to_tell(self, square: Square) -> "Picture":
        """The picture as far as it must be decoded to tell whether that is a face."""
        return self

    def grey_from_luma(self, luma: np.ndarray) -> np.ndarray:
        return luma

    def mirrored(self) -> "Picture":
        return Picture(cv2.flip(self._image, 1))

    def cut_rgb(self, image_from_crop: np.ndarray, size_px: int) -> np.ndarray:
        """A (size_px, size_px, 3) crop, black beyond the image."""
        crop = cut(self._image, image_from_crop, size_px)
        return crop if crop.ndim == 3 else cv2.cvtColor(crop, cv2.COLOR_GRAY2RGB)


class YuvPicture(Picture):
    """The 8-bit 4:2:0 planes of a video frame, as the decoder left them."""

    def __init__(
        self, y: np.ndarray, u: np.ndarray, v: np.ndarray, full_range: bool = False, bt709: bool = True
    ) -> None:
        self._image, self._u, self._v = y, u, v
        self.height_px, self.width_px = y.shape
        self._full_range, self._bt709 = full_range, bt709
        self._rgb_from_yuv = rgb_from_yuv(full_range, bt709)

    def grey_from_luma(self, luma: np.ndarray) -> np.ndarray:
        return luma if self._full_range else cv2.addWeighted(luma, 255 / 219, luma, 0, -16 * 255 / 219)

    def mirrored(self) -> Picture:
        y, u, v = (cv2.flip(plane, 1) for plane in (self._image, self._u, self._v))
        return YuvPicture(y, u, v, self._full_range, self._bt709)

    def cut_rgb(self, image_from_crop: np.ndarray, size_px: int) -> np.ndarray:
        chroma_from_crop = image_from_crop / 2
        chroma_from_crop[1, 2] -= 0.25
        chroma = [
            cv2.warpAffine(plane, chroma_from_crop, (size_px, size_px), flags=_WARP, borderValue=128)
            for plane in (self._u, self._v)
        ]
        return cv2.transform(cv2.merge([cut(self._image, image_from_crop, size_px), *chroma]), self._rgb_from_yuv)


def cut(image: np.ndarray, image_from_crop: np.ndarray, size_px: int) -> np.ndarray:
    """Warp to a square. Where bilinear sampling would skip pixels, sample twice as finely and average."""
    if (stride := max(image.shape[:2]) // _WARP_LIMIT_PX + 1) > 1:
        image, image_from_crop = image[::stride, ::stride], image_from_crop / stride
    if (step_px := math.hypot(image_from_crop[0, 0], image_from_crop[1, 0])) < _SUPERSAMPLED_STEP_PX:
        return cv2.warpAffine(image, image_from_crop, (size_px, size_px), flags=_WARP)
    if step_px < 2 * _SUPERSAMPLED_STEP_PX and 1 < min(image.shape[:2]) <= max(image.shape[:2]) < step_px * size_px + 1:
        # For a crop that spans the whole image, averaging first is several times as fast.
        half = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cut(half, image_from_crop / 2 + _CROP_FROM_FINE[:2] * (0, 0, 1), size_px)
    fine = cv2.warpAffine(image, image_from_crop @ _CROP_FROM_FINE, (2 * size_px, 2 * size_px), flags=_WARP)
    return cv2.resize(fine, (size_px, size_px), interpolation=cv2.INTER_AREA)
