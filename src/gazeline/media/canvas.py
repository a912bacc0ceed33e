"""What is drawn on: an RGB image, or a copy of a video frame's planes, which spares two conversions of the whole."""

from typing import NamedTuple, Self

import numpy as np

from gazeline.media.colours import Colour, yuv_of
from gazeline.media.frame import Frame


class Planes(NamedTuple):
    """Limited-range 4:2:0 planes with even sides, in one (height * 3 / 2, width) array, as encoders take them."""

    packed: np.ndarray
    bt709: bool

    @classmethod
    def copied_from(cls, frame: Frame) -> Self | None:
        """None for a frame whose pixels are of another kind."""
        width, height = frame.size_wh
        if not frame.planes or frame.full_range or width % 2 or height % 2:
            return None
        planes = cls(np.empty((height * 3 // 2, width), np.uint8), frame.bt709)
        for own, given in zip(planes.yuv, frame.planes, strict=True):
            own[:] = given
        return planes

    @property
    def yuv(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        height = len(self.packed) * 2 // 3
        u, v = self.packed[height:].reshape(2, height // 2, -1)
        return self.packed[:height], u, v


Canvas = np.ndarray | Planes


class Layer(NamedTuple):
    """An array whose sides are the canvas's, halved so many times, and a colour's value in it."""

    pixels: np.ndarray
    halvings: int
    ink: tuple[float, ...]

    def stroke_px(self, width_px: int) -> int:
        return max(width_px >> self.halvings, 1)


def layers(canvas: Canvas, colour: Colour) -> list[Layer]:
    """The first has the full size."""
    if not isinstance(canvas, Planes):
        return [Layer(canvas, 0, colour)]
    y, u, v = canvas.yuv
    inks = yuv_of(colour, canvas.bt709)
    return [Layer(y, 0, inks[:1]), Layer(u, 1, inks[1:2]), Layer(v, 1, inks[2:])]
