"""From the decoder's pictures to frames: progressive, upright, with square pixels, in 8-bit 4:2:0 planes."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from gazeline.errors import GazelineError
from gazeline.media.frame import Frame, check_size, turned

# FFmpeg's numbers for BT.709 and the colour spaces closer to it than to BT.601, which untagged video uses.
_LIKE_BT709 = (1, 7, 9, 10)
_MAX_PIXEL_ASPECT = 4

Turn = tuple[bool, bool, bool]


class Decoded(NamedTuple):
    picture: av.VideoFrame
    time_s: float
    pixel_aspect: float


def frames_of(pictures: Iterable[Decoded], source: str) -> Iterator[Frame]:
    """Each stretch of one size is read as a file of its own would be. Ordinary video passes through without a copy."""
    index, turn = 0, (False, False, False)
    reformatter = VideoReformatter()
    for (width, height, name), stretch in groupby(pictures, _layout):
        check_size(width, height, source)
        first = next(stretch)
        turn = _display_turn(first.picture) or turn
        try:
            for decoded in _deinterlaced(chain([first], stretch)):
                yield _frame(decoded, turn, reformatter, source, index)
                index += 1
        except av.FFmpegError as error:
            raise GazelineError(f"{source}: its {name} pixels cannot be converted") from error


def _layout(decoded: Decoded) -> tuple[int, int, str]:
    return decoded.picture.width, decoded.picture.height, decoded.picture.format.name


def _display_turn(picture: av.VideoFrame) -> Turn | None:
    if not (matrix := picture.side_data.get("DISPLAYMATRIX")):
        return None
    # It sends (x, y) to (ax + cy, bx + dy): a quarter turn, a flip, or both.
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)


def _deinterlaced(pictures: Iterator[Decoded]) -> Iterator[Decoded]:
    """One picture for each. Of a flagged one, the first field is kept and the other filled in for the same moment."""
    for first in pictures:
        if first.picture.interlaced_frame:
            break
        yield first
    else:
        return
    width, height, _ = _layout(first)
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(width=width, height=height, format=first.picture.format, time_base=Fraction(1, 1000)),
        graph.add("bwdif", "mode=send_frame:deint=interlaced"),
        graph.add("buffersink"),
    ).configure()
    # The filter answers one picture late, since it looks at the next.
    waiting: deque[Decoded] = deque()
    for decoded in chain([first], pictures):
        graph.vpush(decoded.picture)
        waiting.append(decoded)
        if len(waiting) > 1:
            yield waiting.popleft()._replace(picture=graph.vpull())
    graph.vpush(None)
    yield waiting.popleft()._replace(picture=graph.vpull())


def _frame(decoded: Decoded, turn: Turn, reformatter: VideoReformatter, source: str, index: int) -> Frame:
    picture, name = decoded.picture, decoded.picture.format.name
    width = max(round(picture.width * min(decoded.pixel_aspect, _MAX_PIXEL_ASPECT)), 1)
    if name not in ("yuv420p", "yuvj420p") or width != picture.width:
        colorspace = None if name.startswith(("yuv", "nv", "p01")) else Colorspace.ITU601
        picture = reformatter.reformat(
            picture,
            width,
            picture.height,
            "yuv420p",
            dst_colorspace=colorspace,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
    full_range = picture.color_range == ColorRange.JPEG or picture.format.name == "yuvj420p"
    y, u, v = (turned(_plane_array(plane), *turn) for plane in picture.planes)
    bt709 = picture.colorspace in _LIKE_BT709
    return Frame(y, source, index, decoded.time_s, (u, v), full_range, bt709, partial(_rgb, picture, turn))


def _rgb(picture: av.VideoFrame, turn: Turn) -> np.ndarray:
    return turned(picture.to_ndarray(format="rgb24", threads=1), *turn)


def _plane_array(plane: VideoPlane) -> np.ndarray:
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
