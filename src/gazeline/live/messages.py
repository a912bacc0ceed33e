"""What the page sends, checked before use. Anything malformed raises `GazelineError`."""

import json
import math
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np

from gazeline.calibration.targets import Target
from gazeline.errors import GazelineError
from gazeline.geometry.screen import Screen

FRAME_HEADER = struct.Struct("<dII")  # Unix time of capture, width, height; RGBA pixels follow
MAX_FRAME_PIXELS = 1920 * 1080
MAX_MESSAGE_BYTES = FRAME_HEADER.size + 4 * MAX_FRAME_PIXELS
MIN_FRAME_SIDE_PX = 64
_MAX_COMMAND_CHARACTERS = 16_000
_MAX_TARGETS = 50


class CalibrationRequest(NamedTuple):
    screen: Screen
    targets: list[Target]
    fresh_targets: list[Target]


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


def read_command(message: str) -> dict[str, Any]:
    if len(message) > _MAX_COMMAND_CHARACTERS:
        raise GazelineError(f"a command may have at most {_MAX_COMMAND_CHARACTERS} characters")
    try:
        command = json.loads(message)
    except (ValueError, RecursionError) as error:
        raise GazelineError("a command must be JSON") from error
    if not isinstance(command, dict) or not isinstance(command.get("type"), str):
        raise GazelineError("a command must be an object with a type")
    return command


def read_calibration_request(command: dict[str, Any]) -> CalibrationRequest:
    try:
        screen = Screen(_pair(command["screen_px"]), _pair(command["screen_mm"]), _pair(command["lens_px"]))
        return CalibrationRequest(screen, _targets(command["targets"]), _targets(command["fresh_targets"]))
    except KeyError as error:
        raise GazelineError(f"the calibration request has no {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise GazelineError(f"the calibration request is malformed: {error}") from error


def _targets(entries: list[dict[str, Any]]) -> list[Target]:
    if len(entries) > _MAX_TARGETS:
        raise ValueError(f"it has over {_MAX_TARGETS} targets")
    return [
        Target(
            f"target {number}", _pair([entry["x_px"], entry["y_px"]]), "", *_pair([entry["start_s"], entry["end_s"]])
        )
        for number, entry in enumerate(entries, 1)
    ]


def _pair(values: Any) -> tuple[float, float]:
    first, second = map(float, values)
    if not math.hypot(first, second) < 1e12:
        raise ValueError("a number is out of range")
    return first, second
