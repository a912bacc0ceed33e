"""Video files: every frame, upright, with the container's own time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from gazeline.errors import GazelineError
from gazeline.media.frame import MAX_PIXELS, Frame, check_size, turned
from gazeline.parallel import core_count

# A playlist under a video's name must not make FFmpeg reach for the network.
_OPEN_OPTIONS = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
# Old cameras write tags that are not UTF-8. PyAV 18, the last for Python 3.11, must be told to put up with them.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# FFmpeg's numbers for BT.709 and the colour spaces closer to it than to BT.601, which untagged video uses.
_LIKE_BT709 = (1, 7, 9, 10)
# Up to this size one thread decodes faster than faces are estimated, and more only add overhead.
_ONE_THREAD_PIXELS = 1280 * 960


class DamagedVideoError(GazelineError):
    """Raised after the last readable frame of a video that is cut short or has holes."""


@contextmanager
def open_video(path: str | Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        container = av.open(f"file:{path}", "r", options=_OPEN_OPTIONS, **_LENIENT_TAGS)
    except av.FFmpegError as error:
        raise GazelineError(
            f"{path}: {error.strerror if isinstance(error, OSError) else 'not a readable video'}"
        ) from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise GazelineError(f"{path}: it holds no video that can be decoded")
        check_size(stream.width, stream.height, str(path))
        yield container, stream


def count_frames(path: str | Path) -> int:
    """What the header promises, for progress bars; 0 if it does not say or cannot be read."""
    try:
        with open_video(path) as (container, stream):
            return stream.frames or round((container.duration or 0) / av.time_base * (stream.guessed_rate or 0))
    except GazelineError:
        return 0


def read_video(path: str | Path, threads: int | None = None) -> Generator[Frame, None, None]:
    """Decode on `threads` threads: by default one, or up to four for large frames."""
    with open_video(path) as (container, stream):
        if threads is None:
            threads = 1 if stream.width * stream.height <= _ONE_THREAD_PIXELS else min(core_count(), 4)
        stream.thread_type, stream.thread_count = "AUTO", threads
        period_s = 1 / float(stream.guessed_rate or 25)
        unpack, time_s = None, -period_s
        for index, picture in enumerate(_decode(container, stream, str(path), period_s)):
            unpack = unpack or _Unpacker(picture, float(stream.sample_aspect_ratio or 1))
            stored_s = _stored_time_s(picture, container, stream, period_s)
            time_s = time_s + period_s if stored_s is None else stored_s
            try:
                frame = unpack(picture, str(path), index, time_s)
            except av.FFmpegError as error:
                raise GazelineError(f"{path}: its {picture.format.name} pixels cannot be converted") from error
            yield frame


def _stored_time_s(
    picture: av.VideoFrame, container: InputContainer, stream: av.VideoStream, period_s: float
) -> float | None:
    """None where the file does not say, as in a bare stream."""
    # AVI stores decoding times only, and a picture comes out as many frames late as B-frames reorder.
    avi = container.format.name == "avi"
    ticks = picture.dts if avi else picture.best_effort_timestamp
    if ticks is None or not stream.time_base:
        return None
    return float(ticks * stream.time_base) - (stream.codec_context.reorder_depth * period_s if avi else 0)


def _decode(container: InputContainer, stream: av.VideoStream, source: str, period_s: float) -> Iterator[av.VideoFrame]:
    """Every picture that can be had, then an error if any are missing."""
    count, damaged, reached_s = 0, False, 0.0
    read_errors: list[Exception] = []
    for packet in _packets(container, stream, read_errors):
        if packet is None or (packet.is_corrupt and packet.stream is stream):
            damaged = True
        elif packet.pts is not None and packet.time_base:
            reached_s = max(reached_s, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet is None or packet.stream is stream:
            try:
                pictures = stream.decode(packet)
            except av.FFmpegError:
                damaged, pictures = True, []
            count += len(pictures)
            yield from pictures
    cause = read_errors[0] if read_errors else None
    if not count:
        raise GazelineError(f"{source}: no frame of this video can be decoded") from cause
    if stream.duration and stream.time_base:
        promised_s = float(stream.duration * stream.time_base)
    else:
        promised_s = (container.duration or 0) / av.time_base
    short = 0 < reached_s < promised_s - 0.1 - 2 * period_s
    if short or damaged:
        how = f"at {reached_s:.1f} of {promised_s:.1f} s" if short else "or damaged"
        raise DamagedVideoError(f"{source}: cut short {how}; {count} frames read") from cause


def _packets(container: InputContainer, stream: av.VideoStream, errors: list[Exception]) -> Iterator[av.Packet | None]:
    """The packets of every stream that sets the file's length. None marks a failed read, and flushes the decoder."""
    try:
        yield from container.demux([stream, *container.streams.audio, *container.streams.subtitles])
    except (av.FFmpegError, IndexError) as error:
        errors.append(error)
        yield None


class _Unpacker:
    """Turns pictures into upright 8-bit 4:2:0 planes of one size. Ordinary video passes through without a copy."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float) -> None:
        self._reformatter = VideoReformatter()
        self._width, self._height = max(round(first.width * min(pixel_aspect, 4)), 1), first.height
        # The display matrix sends (x, y) to (ax + cy, bx + dy): a quarter turn, a flip, or both.
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._turn = (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)

    def __call__(self, picture: av.VideoFrame, source: str, index: int, time_s: float) -> Frame:
        name = picture.format.name
        if name not in ("yuv420p", "yuvj420p") or (picture.width, picture.height) != (self._width, self._height):
            colorspace = None if name.startswith(("yuv", "nv", "p01")) else Colorspace.ITU601
            picture = self._reformatter.reformat(
                picture,
                self._width,
                self._height,
                "yuv420p",
                dst_colorspace=colorspace,
                dst_color_range=ColorRange.JPEG,
                threads=1,
            )
        full_range = picture.color_range == ColorRange.JPEG or picture.format.name == "yuvj420p"
        y, u, v = (turned(_plane_array(plane), *self._turn) for plane in picture.planes)
        bt709 = picture.colorspace in _LIKE_BT709
        return Frame(y, source, index, time_s, (u, v), full_range, bt709, partial(self._rgb, picture))

    def _rgb(self, picture: av.VideoFrame) -> np.ndarray:
        return turned(picture.to_ndarray(format="rgb24", threads=1), *self._turn)


def _plane_array(plane: VideoPlane) -> np.ndarray:
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
