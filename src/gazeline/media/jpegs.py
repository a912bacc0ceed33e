"""Large JPEGs, decoded only as finely as their faces need. The format gives a half, a quarter or an eighth cheaply."""

import io
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFile

from gazeline.media.frame import Frame, turned
from gazeline.media.levels import as_array, exif_turn, explaining_photo_errors

# The shorter side of a preview in which the finest search for faces still has all the pixels that it takes.
_PREVIEW_PX = 650
_SHRINKS = (8, 4, 2)
_END_OF_IMAGE = b"\xff\xd9"


class Reduced(NamedTuple):
    """Upright pixels, each the mean of `shrink` × `shrink` of the photo's, and the 3×3 map to them from the photo's."""

    pixels: np.ndarray
    shrink: int
    reduced_from_image: np.ndarray


class LargeJpeg:
    """The file's bytes, so that what happens to the file later does not matter."""

    def __init__(self, content: bytes, image: Image.Image, source: str) -> None:
        self._content, self._source, self._turn = content, source, exif_turn(image)
        self._mode = image.mode
        self.size_wh = (image.height, image.width) if self._turn[0] else image.size
        self.preview_shrink = next(shrink for shrink in _SHRINKS if min(image.size) >= shrink * _PREVIEW_PX)

    @classmethod
    def of(cls, image: ImageFile.ImageFile, path: str | Path) -> "LargeJpeg | None":
        """None if the image, just opened, is better decoded at once: small, no plain JPEG, or cut short."""
        small = min(image.size) < _SHRINKS[-1] * _PREVIEW_PX
        if small or image.format not in ("JPEG", "MPO") or image.mode not in ("L", "RGB") or image.fp is None:
            return None
        header_bytes, content = image.fp.tell(), Path(path).read_bytes()
        # An end mark in the header would be a thumbnail's.
        return cls(content, image, str(path)) if content.rfind(_END_OF_IMAGE) >= header_bytes else None

    def decode(self, shrink: int = 1, colour: bool = True, mirrored: bool = False) -> Reduced:
        with explaining_photo_errors(self._source), Image.open(io.BytesIO(self._content), formats=("JPEG",)) as image:
            image.draft(self._mode if colour else "L", (image.width // shrink, image.height // shrink))
            pixels = as_array(image)
        transpose, flip_x, flip_y = self._turn
        flips = (flip_x != mirrored, flip_y)
        # A side that is no multiple of the shrink ends in a partial pixel, which a flip brings to the front.
        x, y = ((flip * (-side % shrink) + 0.5) / shrink - 0.5 for flip, side in zip(flips, self.size_wh, strict=True))
        matrix = np.array([[1 / shrink, 0, x], [0, 1 / shrink, y], [0, 0, 1]])
        return Reduced(turned(pixels, transpose, *flips), shrink, matrix)


class JpegFrame(Frame):
    """A photo whose `pixels` are decoded when first asked for."""

    jpeg: LargeJpeg | None = None  # None in a copy, which has pixels of its own

    @classmethod
    def of(cls, jpeg: LargeJpeg, source: str) -> "JpegFrame":
        frame = cls.__new__(cls)
        vars(frame).update(jpeg=jpeg, source=source)
        return frame

    @cached_property
    def pixels(self) -> np.ndarray:
        assert self.jpeg
        return self.jpeg.decode().pixels

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.jpeg.size_wh if self.jpeg else super().size_wh
