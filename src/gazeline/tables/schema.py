"""The table's columns and statuses. There is one row per face per frame, and one for a frame with no face."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast, get_args

from gazeline.errors import UsageError

TableFormat = Literal["csv", "jsonl"]
Row = dict[str, Any]  # by column, in the schema's order; None where a value is missing

STATUSES = ("ok", "eyes_closed", "eyes_hidden", "turned_away", "no_face", "no_participant")


@dataclass(frozen=True)
class Column:
    name: str
    kind: type  # str, int, float or bool
    decimals: int = 0
    required: bool = False  # no row leaves it empty


def _floats(decimals: int, *names: str) -> tuple[Column, ...]:
    return tuple(Column(name, float, decimals) for name in names)


MEASURES = (
    *_floats(3, "pitch_deg", "yaw_deg"),
    *_floats(6, "gaze_x", "gaze_y", "gaze_z"),
    *_floats(3, "lens_angle_deg"),
    *_floats(2, "error_deg"),
    *_floats(3, "left_eye_open", "right_eye_open"),
    *_floats(2, "origin_x_mm", "origin_y_mm", "origin_z_mm"),
    *_floats(2, "head_pitch_deg", "head_yaw_deg", "head_roll_deg"),
    *_floats(1, "box_left_px", "box_top_px", "box_width_px", "box_height_px"),
    *_floats(1, "screen_x_px", "screen_y_px"),
)
SCHEMA = {
    column.name: column
    for column in (
        Column("source", str, required=True),
        Column("frame", int, required=True),
        Column("time_s", float, 6),
        Column("face_id", int),
        Column("status", str, required=True),
        *MEASURES,
        Column("on_screen", bool),
        Column("tile", int),
    )
}
# Only the table of a video call's gallery has `tile`.
TILED_COLUMNS = tuple(SCHEMA)
COLUMNS = TILED_COLUMNS[:-1]


def checked_format(name: str) -> TableFormat:
    if name not in get_args(TableFormat):
        raise UsageError(f"a table's format is {' or '.join(get_args(TableFormat))}, not {name!r}")
    return cast(TableFormat, name)


def format_of(path: str | Path) -> TableFormat:
    """The format that a file's name stands for.

    >>> format_of("gaze.JSONL")
    'jsonl'
    """
    try:
        return checked_format(Path(path).suffix[1:].lower())
    except UsageError:
        raise UsageError(f"{path}: a table ends in .csv or .jsonl") from None
