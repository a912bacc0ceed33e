"""One picture from a photo, a video or a camera."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

import cv2
import numpy as np

from gazeline.errors import GazelineError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 200_000_000


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright picture with square pixels. Its arrays may be the decoder's own: copy before drawing on them.

    `pixels` is uint8: (H, W, 3) RGB, (H, W) grey, or the luma plane of a video, whose colour is converted on demand.
    `time_s` is None for a photo, the container's time for a video, and Unix time for a camera.
    """

    pixels: np.ndarray = field(repr=False)
    source: str = ""
    index: int = 0
    time_s: float | None = None
    chroma: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)  # U and V at half size
    full_range: bool = True  # False where luma spans 16..235
    bt709: bool = False  # False for BT.601
    convert: Callable[[], np.ndarray] | None = field(default=None, repr=False)  # from the planes to RGB

    @classmethod
    def from_array(
        cls, image: "np.ndarray | Image", source: str = "", index: int = 0, time_s: float | None = None
    ) -> Self:
        """Check and wrap a caller's uint8 array (RGB, RGBA whose alpha is dropped, or grey), or any PIL image.

        >>> Frame.from_array(np.zeros((480, 640, 3), np.uint8)).size_wh
        (640, 480)
        """
        if hasattr(image, "getexif"):
            # As an array, a palette's indices would pass for grey, and CMYK for RGBA.
            from gazeline.media.levels import upright_pixels

            image = upright_pixels(cast("Image", image))
        image = np.asarray(image)
        channels = image.shape[2] if image.ndim == 3 else 1
        if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
            raise GazelineError(f"an image is a uint8 array of (height, width, 3) RGB, not {image.dtype} {image.shape}")
        check_size(image.shape[1], image.shape[0], source or "the array")
        if image.ndim == 3:
            image = image[..., 0] if channels == 1 else image[..., :3]
        return cls(np.ascontiguousarray(image), source, index, time_s)

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def planes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """A video's 8-bit 4:2:0 planes: Y, U and V."""
        return (self.pixels, *self.chroma) if self.chroma else None

    @cached_property
    def rgb(self) -> np.ndarray:
        """The whole picture, (H, W, 3)."""
        if self.convert:
            return self.convert()
        return self.pixels if self.pixels.ndim == 3 else cv2.cvtColor(self.pixels, cv2.COLOR_GRAY2RGB)


def turned(pixels: np.ndarray, transpose: bool, flip_x: bool, flip_y: bool) -> np.ndarray:
    """Any of the eight ways to store a picture undone. With nothing to do, there is no copy."""
    if transpose:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, -1 if flip_x and flip_y else int(flip_x)) if flip_x or flip_y else pixels


def check_size(width_px: int, height_px: int, source: str) -> None:
    if width_px * height_px > MAX_PIXELS:
        raise GazelineError(f"{source}: {width_px}×{height_px} is above the limit of 200 megapixels")


@contextmanager
def quiet_opencv() -> Iterator[None]:
    """Keeps OpenCV's own complaints off standard error, where ours is the only line."""
    level = cv2.utils.logging.getLogLevel()
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        yield
    finally:
        cv2.utils.logging.setLogLevel(level)
