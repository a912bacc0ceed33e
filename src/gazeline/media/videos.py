"""Video files: every frame, upright, with the container's own time."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from gazeline.errors import GazelineError
from gazeline.media.frame import MAX_PIXELS, Frame, check_size
from gazeline.media.holes import has_hole
from gazeline.media.planes import Decoded, frames_of
from gazeline.parallel import core_count

# A playlist under a video's name must not make FFmpeg reach for the network.
_OPEN_OPTIONS = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
# Old cameras write tags that are not UTF-8. PyAV 18, the last for Python 3.11, must be told to put up with them.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# One thread decodes this many pixels in about the time that a frame's faces take. More threads only add overhead.
_PIXELS_PER_THREAD = 500_000
_MAX_THREADS = 4
_AVI_CHUNK_HEADER_BYTES = 8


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
        if stream.disposition & Disposition.attached_pic:
            # FFmpeg prefers whatever else there is, unless a cover is the file's default.
            stream = next(
                (one for one in container.streams.video if not one.disposition & Disposition.attached_pic), None
            )
            if stream is None:
                raise GazelineError(f"{path}: it holds sound and a cover picture, but no video")
        check_size(stream.codec_context.width, stream.codec_context.height, str(path))
        yield container, stream


def count_frames(path: str | Path) -> int:
    """What the header promises, for progress bars; 0 if it does not say or cannot be read."""
    try:
        with open_video(path) as (container, stream):
            return stream.frames or round((container.duration or 0) / av.time_base * (stream.guessed_rate or 0))
    except GazelineError:
        return 0


def clock_span_s(path: str | Path) -> tuple[float, float]:
    """The `time_s` that a player shows as 0, and the length that the header promises."""
    with open_video(path) as (container, _):
        return (container.start_time or 0) / av.time_base, (container.duration or 0) / av.time_base


def read_video(path: str | Path, threads: int | None = None) -> Generator[Frame, None, None]:
    """Decode on `threads` threads: by default one for small frames, and up to four for large ones."""
    with open_video(path) as (container, stream):
        codec = stream.codec_context
        if threads is None:
            threads = min(codec.width * codec.height // _PIXELS_PER_THREAD + 1, core_count(), _MAX_THREADS)
        codec.thread_type, codec.thread_count = "AUTO", threads
        faults: list[GazelineError] = []
        yield from frames_of(timed_pictures(container, stream, str(path), faults), str(path))
        if faults:
            raise faults[0]


def timed_pictures(
    container: InputContainer, stream: av.VideoStream, source: str, faults: list[GazelineError]
) -> Iterator[Decoded]:
    """Damage goes into `faults`, so that it is raised only when later stages have given up their last frame."""
    period_s = 1 / float(stream.guessed_rate or 25)
    codec, time_s = stream.codec_context, -period_s
    pixel_aspect = stated_aspect = float(stream.sample_aspect_ratio or 1)
    try:
        for index, picture in enumerate(_decode(container, stream, source, period_s)):
            stored_s = _stored_time_s(picture, container, stream, period_s)
            time_s = time_s + period_s if stored_s is None else stored_s
            # The container's word on the pixels' shape holds until the codec's changes. It may be pictures ahead.
            aspect = codec.sample_aspect_ratio
            if not index:
                first_aspect = aspect
            elif (codec.width, codec.height) == (picture.width, picture.height):
                pixel_aspect = stated_aspect if aspect == first_aspect else float(aspect or 1)
            yield Decoded(picture, time_s, pixel_aspect)
    except GazelineError as error:
        faults.append(error)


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
    count, damaged, reached_s, last_packet_at = 0, False, 0.0, 0
    read_errors: list[Exception] = []
    avi = container.format.name == "avi"
    indexed_to = stream.index_entries[-1].pos if avi and len(stream.index_entries) else 0
    packets = _packets(container, stream, read_errors)
    for packet in _timed_by_index(packets, stream) if avi else packets:
        if packet is not None:
            last_packet_at = max(last_packet_at, packet.pos or 0)
        if packet is None or (packet.is_corrupt and packet.stream is stream):
            damaged = True
        elif packet.pts is not None and packet.time_base:
            reached_s = max(reached_s, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet is None or packet.stream is stream:
            try:
                pictures = stream.decode(packet)
            except av.FFmpegError:
                damaged, pictures = True, []
            # The decoder has painted over what was missing.
            damaged |= count > 0 and any(picture.is_corrupt for picture in pictures)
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
    hole = has_hole(source, container.format.name, last_packet_at)
    if short or damaged or hole:
        how = f"at {reached_s:.1f} of {promised_s:.1f} s" if short and not hole else "or damaged"
        # An AVI's only clock is the count of its frames.
        unindexed = avi and hole and indexed_to < last_packet_at / 2
        late = "; its index is lost too, so times after the hole are too early" if unindexed else ""
        raise DamagedVideoError(f"{source}: cut short {how}; {count} frames read{late}") from cause


def _packets(container: InputContainer, stream: av.VideoStream, errors: list[Exception]) -> Iterator[av.Packet | None]:
    """The packets of every stream that sets the file's length. None marks a failed read, and flushes the decoder."""
    try:
        yield from container.demux([stream, *container.streams.audio, *container.streams.subtitles])
    except (av.FFmpegError, IndexError) as error:
        errors.append(error)
        yield None


def _timed_by_index(packets: Iterator[av.Packet | None], stream: av.VideoStream) -> Iterator[av.Packet | None]:
    """FFmpeg times an AVI's packets by counting them, which goes wrong after a hole. Its index knows better."""
    entries, entry = stream.index_entries, 0
    known = len(entries)
    for packet in packets:
        if packet is not None and packet.stream is stream and packet.pos and packet.dts is not None:
            chunk_at = packet.pos - _AVI_CHUNK_HEADER_BYTES
            while entry < known and entries[entry].pos < chunk_at:
                entry += 1
            if entry < known and entries[entry].pos == chunk_at and (lost := entries[entry].timestamp - packet.dts) > 0:
                packet.dts += lost
                packet.pts = None if packet.pts is None else packet.pts + lost
        yield packet
