"""Saving pictures as a photo, or as a video that keeps its input's timing and sound."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gazeline.errors import GazelineError
from gazeline.media.canvas import Canvas, Planes
from gazeline.media.inputs import Input
from gazeline.parallel import core_count

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer, OutputContainer

WritePicture = Callable[[Canvas, float | None], None]

_PHOTO_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP", ".bmp": "BMP"}
_PAGED_SUFFIXES = (".tif", ".tiff")
_VIDEO_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
# A fixed quantiser spares the look-ahead, which takes a third of this encoder's time.
_H264 = "libx264", {"preset": "ultrafast", "qp": "27", "x264-params": "deadzone-inter=32"}
_VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"}
# Whole for milliseconds and for every usual frame rate, 23.976 and 29.97 included.
_TICK_S = Fraction(1, 120_000)
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1


def overlay_suffixes(item: Input) -> list[str]:
    """What an input's overlay can be saved as; the first is the default."""
    if item.kind != "photo":
        return list(_VIDEO_FORMATS)
    return [*(_PHOTO_FORMATS if item.count_frames() == 1 else ()), *_PAGED_SUFFIXES]


@contextmanager
def open_overlay(path: Path, suffix: str, item: Input) -> Iterator[WritePicture]:
    """Yield `write(canvas, time_s)`, in the format that `suffix` names. The file appears with the first picture."""
    if item.kind == "photo":
        try:
            with ExitStack() as stack:
                yield _photo_writer(path, suffix.lower(), stack)
        except ValueError as error:
            raise GazelineError(f"{item.source}: its overlay cannot be saved as {suffix} ({error})") from error
        return

    import av

    try:
        with ExitStack() as stack:
            yield _VideoWriter(path, _VIDEO_FORMATS[suffix.lower()], item, stack).write
    except OSError:
        raise
    except av.FFmpegError as error:
        raise GazelineError(f"{item.source}: its overlay cannot be saved as {suffix} ({error.strerror})") from error


def _photo_writer(path: Path, suffix: str, stack: ExitStack) -> WritePicture:
    from PIL import Image
    from PIL.TiffImagePlugin import AppendingTiffWriter

    pages = None

    def add_page(image_rgb: Canvas, _: float | None) -> None:
        nonlocal pages
        assert isinstance(image_rgb, np.ndarray)
        if suffix not in _PAGED_SUFFIXES:
            Image.fromarray(image_rgb).save(path, _PHOTO_FORMATS[suffix], quality=92, compress_level=1)
            return
        if pages is None:
            pages = AppendingTiffWriter(stack.enter_context(path.open("w+b")))
            # Unless it is marked as closed, it goes back to the closed file when collected, and Python 3.13 says so.
            stack.callback(io.BytesIO.close, pages)
        Image.fromarray(image_rgb).save(pages, "TIFF", compression="tiff_adobe_deflate")
        pages.newFrame()

    return add_page


class _VideoWriter:
    def __init__(self, path: Path, container_format: str, item: Input, stack: ExitStack) -> None:
        self._path, self._format, self._item, self._stack = path, container_format, item, stack
        self._stream: VideoStream | None = None
        self._copy_sound: Callable[[float], None] = lambda until_s: None
        self._zero_s, self._last_ticks, self._frame_ticks = 0.0, -(2**62), 0

    def write(self, canvas: Canvas, time_s: float | None) -> None:
        assert time_s is not None
        picture = _picture(canvas)
        self._stream = self._stream or self._start(picture, time_s)
        encoder = self._stream.codec_context
        if (picture.width, picture.height, picture.colorspace) != (encoder.width, encoder.height, encoder.colorspace):
            picture = _picture(_fitted(picture.to_ndarray(format="rgb24"), encoder.width, encoder.height))
            picture = picture.reformat(dst_colorspace="ITU709") if encoder.colorspace == _BT709 else picture
        self._last_ticks = max(round((time_s - self._zero_s) / _TICK_S), self._last_ticks + 1)
        picture.pts, picture.time_base, picture.duration = self._last_ticks, _TICK_S, self._frame_ticks
        self._copy_sound(time_s)
        self._output.mux(self._stream.encode(picture))

    def _start(self, first: "VideoFrame", time_s: float) -> "VideoStream":
        import av

        from gazeline.media.videos import open_video

        source, rate = None, Fraction(30)
        if self._item.kind == "video":
            source, video = self._stack.enter_context(open_video(self._item.path))
            rate = Fraction(guess.numerator, guess.denominator) if (guess := video.guessed_rate) else rate
        else:
            self._zero_s = time_s
        self._frame_ticks = round(1 / (rate * _TICK_S))
        # Sound often starts just before zero, and Matroska would delay the pictures to make room for it.
        timing = {"avoid_negative_ts": "disabled"}
        self._output = self._stack.enter_context(av.open(f"file:{self._path}", "w", self._format, timing))
        codec, options = _VP9 if self._format == "webm" else _H264
        stream = self._output.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = first.height, first.width
        stream.time_base = encoder.time_base = _TICK_S
        encoder.pix_fmt, encoder.colorspace, encoder.color_range = "yuv420p", first.colorspace, _LIMITED_RANGE
        # Decoding and tracking keep two cores busy already, and the encoder's own threads cost it a tenth more.
        encoder.thread_type, encoder.thread_count = "AUTO", min(max(core_count() - 1, 1), 4)
        if source and source.streams.audio:
            # A container that cannot hold this kind of sound gets the pictures alone.
            with suppress(ValueError):
                self._copy_sound = _sound_copier(source, self._output)
        self._stack.callback(self._finish, stream)
        return stream

    def _finish(self, stream: "VideoStream") -> None:
        self._output.mux(stream.encode(None))
        self._copy_sound(np.inf)


def _picture(canvas: Canvas) -> "VideoFrame":
    import av

    if not isinstance(canvas, Planes):
        height, width = canvas.shape[:2]
        if height % 2 or width % 2:
            # Players want 4:2:0, which needs even sides.
            canvas = cv2.copyMakeBorder(canvas, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        # OpenCV converts nine times as fast as FFmpeg, but only to BT.601.
        canvas = Planes(cv2.cvtColor(canvas, cv2.COLOR_RGB2YUV_I420), bt709=False)
    picture = av.VideoFrame.from_numpy_buffer(np.asarray(canvas.packed, np.uint8), "yuv420p")
    picture.colorspace, picture.color_range = _BT709 if canvas.bt709 else _BT601, _LIMITED_RANGE
    return picture


def _fitted(image_rgb: np.ndarray, width_px: int, height_px: int) -> np.ndarray:
    """A picture of another size than the video's, between black bars rather than squeezed."""
    height, width = image_rgb.shape[:2]
    scale = min(width_px / width, height_px / height)
    width, height = max(round(width * scale), 1), max(round(height * scale), 1)
    left, top = (width_px - width) // 2, (height_px - height) // 2
    fitted = np.zeros((height_px, width_px, 3), np.uint8)
    fitted[top : top + height, left : left + width] = cv2.resize(
        image_rgb, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    )
    return fitted


def _sound_copier(source: "InputContainer", output: "OutputContainer") -> Callable[[float], None]:
    """Returns `copy(until_s)`, which keeps the sound in step with the pictures so that neither piles up in memory."""
    import av

    sound = source.streams.audio[0]
    copied = output.add_stream_from_template(sound)
    packets = source.demux(sound)
    last_dts = -(2**62)

    def copy(until_s: float) -> None:
        nonlocal last_dts
        while last_dts * float(sound.time_base or 0) < until_s:
            try:
                packet = next(packets)
            except (StopIteration, av.FFmpegError):
                return
            if packet.dts is not None and packet.dts > last_dts:
                last_dts, packet.stream = packet.dts, copied
                output.mux(packet)

    return copy
