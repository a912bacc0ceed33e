"""What the page and other programs send, checked before use. Anything malformed raises `GazelineError`."""

import struct
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np
from msgspec import Meta, Struct

from gazeline.errors import GazelineError
from gazeline.tables.markers import MAX_MARKER_CHARACTERS

Message = dict[str, Any]  # what the server sends

FRAME_HEADER = struct.Struct("<dII")  # Unix time of capture, width, height; RGBA pixels follow
MAX_FRAME_PIXELS = 1920 * 1080
MAX_MESSAGE_BYTES = FRAME_HEADER.size + 4 * MAX_FRAME_PIXELS
MIN_FRAME_SIDE_PX = 64
_MAX_TEXT_CHARACTERS = 16_000
# Further from now, a marker's time is in milliseconds or on another clock.
_MAX_MARKER_AGE_S = 3600

Length = Annotated[float, Meta(ge=1, lt=1e6)]
Place = Annotated[float, Meta(gt=-1e6, lt=1e6)]
UnixTime = Annotated[float, Meta(ge=0, lt=1e11)]
Name = Annotated[str, Meta(max_length=300)]


class ShownTarget(Struct):
    x_px: Place
    y_px: Place
    start_s: UnixTime
    end_s: UnixTime


class _Command(Struct, tag=str.lower, forbid_unknown_fields=True):
    """Its `type` is the class's name in lower case."""


class View(_Command):
    """Where the page is. Outside the full screen it has only guesses at the size; `inches` is what the user typed."""

    webcam: Name = ""
    sizes_px: Annotated[list[tuple[Length, Length]], Meta(max_length=4)] = []
    inches: Length | None = None


class Collect(_Command):
    """Targets are about to be shown."""


class Cancel(_Command):
    """The person has left the targets."""


class Calibrate(_Command):
    """The targets have been shown. With only fresh ones, the chosen calibration is checked on this screen."""

    screen_px: tuple[Length, Length]
    screen_mm: tuple[Length, Length]
    lens_px: tuple[Place, Place]
    targets: Annotated[list[ShownTarget], Meta(max_length=50)]
    fresh_targets: Annotated[list[ShownTarget], Meta(max_length=50)]


class Choose(_Command):
    """Use one of the listed calibrations, or none."""

    name: Name | None


class Record(_Command):
    """Start a recording."""


class Stop(_Command):
    """End the recording."""


Command = View | Collect | Cancel | Calibrate | Choose | Record | Stop


class _Marker(Struct, forbid_unknown_fields=True):
    marker: Annotated[str, Meta(max_length=MAX_MARKER_CHARACTERS)] | int
    time_s: float | None = None


def read_frame(message: bytes) -> tuple[float, np.ndarray]:
    """The time of capture and the RGB image."""
    if len(message) < FRAME_HEADER.size:
        raise GazelineError("the frame has no header")
    time_s, width, height = FRAME_HEADER.unpack_from(message)
    if not 0 <= time_s < 1e11 or len(message) != FRAME_HEADER.size + 4 * width * height:
        raise GazelineError("the frame does not match its header")
    if min(width, height) < MIN_FRAME_SIDE_PX or width * height > MAX_FRAME_PIXELS:
        raise GazelineError(f"a frame must be between 64×64 and 1920×1080 px, not {width}×{height}")
    rgba = np.frombuffer(message, np.uint8, offset=FRAME_HEADER.size).reshape(height, width, 4)
    return time_s, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


def read_command(message: str) -> Command:
    """
    >>> read_command('{"type": "choose", "name": null}')
    Choose(name=None)
    """
    return _decode(message, Command, "command")


def read_marker(message: str | bytes, arrived_s: float) -> tuple[str, float]:
    """The name and Unix time.

    >>> read_marker('{"marker": "cat"}', 1.8e9)
    ('cat', 1800000000.0)
    """
    marker = _decode(message, _Marker, 'marker such as {"marker": "trial 1"}')
    time_s = arrived_s if marker.time_s is None else marker.time_s
    if abs(time_s - arrived_s) > _MAX_MARKER_AGE_S:
        raise GazelineError("time_s must be Unix time in seconds, such as Date.now() / 1000, and within an hour of now")
    if not (name := str(marker.marker).strip()):
        raise GazelineError("a marker needs a name")
    return name, time_s


def _decode(message: str | bytes, schema: Any, kind: str) -> Any:
    if len(message) > _MAX_TEXT_CHARACTERS:
        raise GazelineError(f"a message may have at most {_MAX_TEXT_CHARACTERS} characters")
    try:
        return msgspec.json.decode(message, type=schema)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise GazelineError(f"not a {kind}: {error}") from error
