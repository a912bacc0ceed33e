"""The result table: one row per face per frame, and one for a frame with no face."""

import json
import re
from typing import Any, Literal, TextIO

import numpy as np

from gazeline.estimation.result import NO_FACE, Gazes
from gazeline.geometry.angles import angles_from_vector
from gazeline.spreadsheets import as_text

TableFormat = Literal["csv", "jsonl"]

# The measured columns in order, with the decimals kept of each.
_DECIMALS = {
    **dict.fromkeys(("pitch_deg", "yaw_deg"), 3),
    **dict.fromkeys(("gaze_x", "gaze_y", "gaze_z"), 6),
    "lens_angle_deg": 3,
    "error_deg": 2,
    **dict.fromkeys(("left_eye_open", "right_eye_open"), 3),
    **dict.fromkeys(("origin_x_mm", "origin_y_mm", "origin_z_mm"), 2),
    **dict.fromkeys(("head_pitch_deg", "head_yaw_deg", "head_roll_deg"), 2),
    **dict.fromkeys(("box_left_px", "box_top_px", "box_width_px", "box_height_px"), 1),
    **dict.fromkeys(("screen_x_px", "screen_y_px"), 1),
}
COLUMNS = ("source", "frame", "time_s", "face_id", "status", *_DECIMALS, "on_screen")

_SCALES = 10.0 ** np.array(list(_DECIMALS.values()))
_CSV_NUMBERS = ",".join(f"%.{decimals}f" for decimals in _DECIMALS.values())
# Spreadsheets in many locales also split at semicolons.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def table_rows(source: str, frame: int, time_s: float | None, gazes: Gazes) -> list[dict[str, Any]]:
    """A frame's rows, ready for JSON or a data frame. A missing value is None."""
    blank = dict.fromkeys(COLUMNS) | {"source": source, "frame": frame}
    blank["time_s"] = None if time_s is None else round(time_s, 6)
    return [
        blank
        | {name: value for name, value in zip(_DECIMALS, numbers, strict=True) if value == value}
        | {"face_id": face_id, "status": status, "on_screen": on_screen}
        for face_id, status, numbers, on_screen in _faces(gazes)
    ] or [blank | {"status": NO_FACE}]


def table_header(table_format: TableFormat) -> str:
    return ",".join(COLUMNS) + "\n" if table_format == "csv" else ""


def table_lines(table_format: TableFormat, source: str, frame: int, time_s: float | None, gazes: Gazes) -> str:
    """A frame's rows as text."""
    # A file name that is not valid Unicode keeps its odd bytes as escapes.
    source = source.encode(errors="backslashreplace").decode()
    if table_format == "jsonl":
        return "".join(
            json.dumps(row, separators=(",", ":")) + "\n" for row in table_rows(source, frame, time_s, gazes)
        )
    source = as_text(source)
    if _NEEDS_QUOTES.search(source):
        source = '"' + source.replace('"', '""') + '"'
    start = f"{source},{frame},{'' if time_s is None else format(time_s, '.6f')}"
    return (
        "".join(
            f"{start},{face_id},{status},{(_CSV_NUMBERS % tuple(numbers)).replace('nan', '')},"
            f"{'' if on_screen is None else int(on_screen)}\n"
            for face_id, status, numbers, on_screen in _faces(gazes)
        )
        or f"{start},,{NO_FACE}{',' * (len(_DECIMALS) + 1)}\n"
    )


class TableWriter:
    """Writes rows as they come, to a text stream opened with `newline=""`."""

    def __init__(self, stream: TextIO, table_format: TableFormat = "csv") -> None:
        self._stream, self._format = stream, table_format
        stream.write(table_header(table_format))

    def write(self, source: str, frame: int, time_s: float | None, gazes: Gazes) -> None:
        self._stream.write(table_lines(self._format, source, frame, time_s, gazes))


def _faces(gazes: Gazes) -> list[tuple[int, str, list[float], bool | None]]:
    if not len(gazes):
        return []
    columns = (
        np.degrees(angles_from_vector(gazes.direction_cam)).T,
        gazes.direction_cam,
        gazes.lens_angle_deg[:, None],
        gazes.error_deg[:, None],
        gazes.eyes_open[:, ::-1],
        gazes.origin_cam_mm,
        gazes.head_deg,
        gazes.box_px,
        gazes.screen_px,
    )
    # Adding zero turns -0.0 into 0.0.
    numbers = np.rint(np.concatenate(columns, 1) * _SCALES) / _SCALES + 0.0
    numbers[np.isinf(numbers)] = np.nan
    faces = zip(gazes.face_id.tolist(), gazes.status.tolist(), numbers.tolist(), gazes.on_screen.tolist(), strict=True)
    return [(face_id, status, row, inside if row[-1] == row[-1] else None) for face_id, status, row, inside in faces]
