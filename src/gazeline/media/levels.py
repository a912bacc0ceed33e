"""Pixels of any depth and colour mode, as 8-bit grey or RGB."""

import numpy as np
from PIL import ExifTags, Image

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


def upright_pixels(image: Image.Image) -> np.ndarray:
    """(H, W, 3) RGB or (H, W) grey, turned as the image's EXIF orientation says. Transparent parts become grey."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow would clip these, and it inverts white-is-zero TIFFs only up to 8 bits.
        inverted = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO
        pixels = eight_bit(np.asarray(image), inverted)
    elif image.has_transparency_data:
        pixels = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA")))
        pixels = np.ascontiguousarray(pixels[..., :3])
    else:
        pixels = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    # Read after decoding, which turns TIFF and HEIC upright and clears their tag. Pillow's own helper also rewrites the
    # other tags, and fails on the malformed ones that cameras leave.
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation))
    return turned(pixels, *turn) if turn else pixels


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
