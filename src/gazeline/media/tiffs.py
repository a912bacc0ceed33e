"""The pages of a TIFF. Pillow refuses or misreads most samples other than bytes, so OpenCV decodes those."""

import struct
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL import TiffImagePlugin as tiff

from gazeline.media.frame import check_size, quiet_opencv
from gazeline.media.levels import WHITE_IS_ZERO, eight_bit, upright_pixels

_NEW_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101
_GREY_OR_RGB = (WHITE_IS_ZERO, 1, 2)
_BIG_TIFF = b"+"
_USED_TAGS = (
    *(_NEW_SUBFILE_TYPE, tiff.IMAGEWIDTH, tiff.IMAGELENGTH, tiff.BITSPERSAMPLE, tiff.SAMPLEFORMAT),
    *(tiff.PLANAR_CONFIGURATION, tiff.PHOTOMETRIC_INTERPRETATION),
)

Tags = tiff.ImageFileDirectory_v2


def tiff_pages(path: str | Path) -> list[tuple[int, Tags]]:
    """Each page's place among the file's directories, and its tags. Empty if this is no TIFF."""
    with Path(path).open("rb") as file:
        header = file.read(16)
        if not header.startswith(tuple(tiff.PREFIXES)):
            return []
        header = header if _BIG_TIFF in header[2:4] else header[:8]
        directories: dict[int, Tags] = {}
        offset = Tags(header).next
        while offset and offset not in directories:
            file.seek(offset)
            tags = directories[offset] = Tags(header)
            tags.load(file)
            for tag in _USED_TAGS:
                tags.get(tag)  # Pillow 13 reads a value when first asked for it, and the file must still be open
            offset = tags.next
    numbered = list(enumerate(directories.values()))
    return [page for page in numbered if not page[1].get(_NEW_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK] or numbered[:1]


def decode_pages(path: str | Path, pages: list[tuple[int, Tags]]) -> Iterator[np.ndarray]:
    """Upright 8-bit pixels."""
    image = None
    try:
        for place, tags in pages:
            if tiff.IMAGEWIDTH not in tags or tiff.IMAGELENGTH not in tags:
                raise ValueError("a page has no size")
            check_size(tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH], str(path))
            if _is_deep(tags):
                yield _decode_deep(path, tags)
            else:
                image = image or Image.open(path, formats=("TIFF",))
                image.seek(place)
                yield upright_pixels(image)
    finally:
        if image:
            image.close()


def _is_deep(tags: Tags) -> bool:
    bits = tags.get(tiff.BITSPERSAMPLE, (1,))
    unsigned_bytes = bits[0] <= 8 and tags.get(tiff.SAMPLEFORMAT, (1,))[0] == 1
    # OpenCV scrambles colours that are stored plane by plane.
    interleaved = len(bits) == 1 or tags.get(tiff.PLANAR_CONFIGURATION, 1) == 1
    return not unsigned_bytes and interleaved and tags.get(tiff.PHOTOMETRIC_INTERPRETATION) in _GREY_OR_RGB


def _decode_deep(path: str | Path, tags: Tags) -> np.ndarray:
    # OpenCV would walk through all earlier pages. In this private view of the file, the header points at ours.
    content = np.memmap(path, np.uint8, "c")
    layout, start = ("Q", 8) if _BIG_TIFF in bytes(content[2:4]) else ("I", 4)
    struct.pack_into(("<" if tags.prefix == b"II" else ">") + layout, content.data, start, tags.offset)
    with quiet_opencv():
        samples = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError(f"its {tags[tiff.BITSPERSAMPLE][0]}-bit samples cannot be decoded")
    if samples.ndim == 2:
        return eight_bit(samples, tags[tiff.PHOTOMETRIC_INTERPRETATION] == WHITE_IS_ZERO)
    rgb = eight_bit(samples[..., 2::-1])
    if samples.shape[2] == 4:
        return upright_pixels(Image.fromarray(np.dstack([rgb, eight_bit(samples[..., 3])])))
    return np.ascontiguousarray(rgb)
