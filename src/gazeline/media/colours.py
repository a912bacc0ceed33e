"""Between RGB and the YUV of video."""

from functools import cache

import numpy as np

Colour = tuple[int, int, int]


@cache
def rgb_from_yuv(full_range: bool, bt709: bool) -> np.ndarray:
    """The 3×4 affine map, for BT.709 or else BT.601."""
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    green = 1 - red - blue
    from_u, from_v = 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, 0, from_v], [1, -from_u * blue / green, -from_v * red / green], [1, from_u, 0]])
    if not full_range:
        matrix *= (255 / 219, 255 / 224, 255 / 224)
    return np.c_[matrix, -matrix @ (0 if full_range else 16, 128, 128)]


@cache
def yuv_of(colour: Colour, bt709: bool) -> tuple[float, ...]:
    """In the limited range.

    >>> yuv_of((255, 0, 0), bt709=True)
    (63.0, 102.0, 240.0)
    """
    matrix = rgb_from_yuv(False, bt709)
    return tuple(np.linalg.solve(matrix[:, :3], colour - matrix[:, 3]).round().tolist())
