"""Pillow's images of any depth and colour mode, as 8-bit grey or RGB."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from gazeline.errors import GazelineError
from gazeline.media.frame import turned

WHITE_IS_ZERO = 0  # TIFF's PhotometricInterpretation
# By EXIF orientation: transpose, then flip x, flip y.
_TURNS: dict[object, tuple[bool, bool, bool]] = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
# Real numbers up to this are on a scale of 0 to 1, with highlights beyond; larger ones are counts.
_BRIGHTEST_HIGHLIGHT = 32
_STRIP_PIXELS = 500_000


def upright_pixels(image: Image.Image) -> np.ndarray:
    """(H, W, 3) RGB or (H, W) grey, turned as the image's EXIF orientation says. Transparent parts become grey."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow would clip these, and it inverts white-is-zero TIFFs only up to 8 bits.
        inverted = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO
        pixels = eight_bit(np.asarray(image), inverted)
    elif image.has_transparency_data:
        pixels = as_array(Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA")))
    else:
        pixels = as_array(image)
    # Read after decoding, which turns TIFF and HEIC upright and clears their tag.
    return turned(pixels, *exif_turn(image))


def as_array(image: Image.Image) -> np.ndarray:
    """Grey or RGB. A large image is copied strip by strip, since Pillow would hold two more copies of the whole."""
    mode = "L" if image.mode == "L" else "RGB"
    image.load()
    if (rows := _STRIP_PIXELS // image.width + 1) >= image.height:
        return np.asarray(image if image.mode == mode else image.convert(mode))
    pixels = np.empty((image.height, image.width, *([] if mode == "L" else [3])), np.uint8)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.asarray(strip if strip.mode == mode else strip.convert(mode))
    return pixels


def exif_turn(image: Image.Image) -> tuple[bool, bool, bool]:
    """For `turned`. Pillow's own helper rewrites the other tags too, and fails on the malformed ones of cameras."""
    return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation), (False, False, False))


def eight_bit(samples: np.ndarray, white_is_zero: bool = False) -> np.ndarray:
    """Deep, signed or real samples as uint8. No file states their range, so it is told from the values."""
    levels = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    if samples.dtype.kind == "f":
        # Filters and glints leave a few pixels far outside the range.
        low, high = np.percentile(levels[:: len(levels) // 512 + 1], (0.5, 99.5)).tolist()
        black, white = min(low, 0), max(high, 1 if high < _BRIGHTEST_HIGHLIGHT else 255)
    else:
        # Cameras put 10 or 12 bits into 16, so the extremes tell the depth.
        low, high = int(samples.min()), int(samples.max())
        bits = max(high, -low - 1).bit_length()
        black, white = (-(2**bits), 2**bits - 1) if low < -high / 8 else (0, 2 ** max(bits, 8) - 1)
    pixels = ((levels - black) * (255 / (white - black)) + 0.5).clip(0, 255).astype(np.uint8)
    return 255 - pixels if white_is_zero else pixels


@contextmanager
def explaining_photo_errors(path: str | Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        raise GazelineError(f"{path}: the image is above the limit of 200 megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise GazelineError(f"{path}: not a readable photo") from error
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError, struct.error, cv2.error) as error:
        cause = getattr(error, "strerror", None) or f"the photo is damaged ({' '.join(str(error).split())})"
        raise GazelineError(f"{path}: {cause}") from error
