"""Photos of any common format and colour mode, turned upright."""

from collections.abc import Generator
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile

from gazeline.errors import GazelineError
from gazeline.media.frame import MAX_PIXELS, Frame, check_size
from gazeline.media.jpegs import JpegFrame, LargeJpeg
from gazeline.media.levels import explaining_photo_errors, upright_pixels
from gazeline.media.tiffs import decode_pages, tiff_pages

# Pillow's other formats include some that it hands to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "WEBP", "AVIF", "JPEG2000")
# Their further pictures are previews, depth maps or a second lens's view of the first.
_ONE_PICTURE_FORMATS = ("MPO", "HEIF")

# Pillow's own limit is lower than ours, and it can only be set for the whole process.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_photo(path: str | Path) -> Frame:
    """Decode a photo, whatever its name claims it to be. A file with several pages is for `read_frames`.

    A large JPEG is decoded only when its pixels are asked for, and for an estimator only as finely as its faces need.

    >>> read_photo("examples/sample.jpg").rgb.shape[2]
    3
    """
    with closing(read_pages(path)) as pages:
        first = next(pages)
        if next(pages, None):
            raise GazelineError(f"{path}: it has several pages, where one photo is needed; predict_video reads all")
        return first


def read_pages(path: str | Path) -> Generator[Frame, None, None]:
    """The one picture of most photos, each page of a TIFF, or each picture of an animation."""
    with closing(_decode(path)) as pages:
        for index in count():
            with explaining_photo_errors(path):
                pixels = next(pages, None)
            if pixels is None:
                return
            yield JpegFrame.of(pixels, str(path)) if isinstance(pixels, LargeJpeg) else Frame(pixels, str(path), index)


def count_pages(path: str | Path) -> int:
    """How many frames `read_pages` gives; 1 if the file cannot be read."""
    try:
        with explaining_photo_errors(path):
            if pages := tiff_pages(path):
                return len(pages)
            with _open(path) as image:
                return _picture_count(image)
    except GazelineError:
        return 1


def _decode(path: str | Path) -> Generator[np.ndarray | LargeJpeg, None, None]:
    if pages := tiff_pages(path):
        yield from decode_pages(path, pages)
        return
    with _open(path) as image:
        check_size(*image.size, str(path))
        for index in range(_picture_count(image)):
            if index:
                image.seek(index)
            yield LargeJpeg.of(image, path) or upright_pixels(image)


def _picture_count(image: Image.Image) -> int:
    return 1 if image.format in _ONE_PICTURE_FORMATS else getattr(image, "n_frames", 1)


def _open(path: str | Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        # Loaded last, since it slows the start.
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(path, formats=("HEIF",))
