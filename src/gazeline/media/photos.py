"""Photos of any common format and colour mode, turned upright."""

import struct
import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from gazeline.errors import GazelineError
from gazeline.media.frame import MAX_PIXELS, Frame, check_size, turned

# Pillow's other formats include some that it hands to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")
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

# Pillow's own limit is lower than ours, and it can only be set for the whole process.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_photo(path: str | Path) -> Frame:
    """Decode a photo, whatever its name claims it to be. `read_photo(path).rgb` is the (H, W, 3) array."""
    try:
        with warnings.catch_warnings(action="ignore"), _open(path) as image:
            check_size(*image.size, str(path))
            pixels = _eight_bit(image)
            # Read after decoding, which turns TIFF and HEIC upright and clears their tag. Pillow's own helper also
            # rewrites the other tags, and fails on the malformed ones that cameras leave.
            turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation))
            return Frame(turned(pixels, *turn) if turn else pixels, str(path))
    except Image.DecompressionBombError as error:
        raise GazelineError(f"{path}: the image is above the limit of 200 megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise GazelineError(f"{path}: not a readable photo") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        cause = getattr(error, "strerror", None) or f"the photo is damaged ({' '.join(str(error).split())})"
        raise GazelineError(f"{path}: {cause}") from error


def _open(path: str | Path) -> Image.Image:
    try:
        return Image.open(path, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        # Loaded last, since it slows the start.
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(path, formats=("HEIF",))


def _eight_bit(image: Image.Image) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow would clip these. Cameras put 10 or 12 bits into 16, so the brightest pixel tells the depth.
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        peak = float(levels.max())
        white = 1 if image.mode == "F" and peak <= 1 else max(2 ** int(peak).bit_length() - 1, 255)
        return (levels * (255 / white) + 0.5).astype(np.uint8)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
