"""From a frame's gazes to its rows."""

import numpy as np

from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import angles_from_vector
from gazeline.tables.schema import COLUMNS, MEASURES, Row

_NAMES = [column.name for column in MEASURES]
_SCALES = 10.0 ** np.array([column.decimals for column in MEASURES])


def table_rows(source: str, frame: int, time_s: float | None, gazes: Gazes) -> list[Row]:
    """A frame's rows, ready for a sink, JSON or a data frame. A missing value is None.

    >>> [row] = table_rows("a.mp4", 5, 0.2, Gazes.of(direction_cam=[[0, 0, -1]]))
    >>> row["status"], row["yaw_deg"], row["screen_x_px"]
    ('ok', 0.0, None)
    """
    # A file name that is not valid Unicode keeps its odd bytes as escapes.
    blank = dict.fromkeys(COLUMNS) | {"source": source.encode(errors="backslashreplace").decode(), "frame": frame}
    blank["time_s"] = None if time_s is None else round(time_s, 6)
    if gazes.tile is not None:
        blank["tile"] = None
    if not len(gazes):
        return [blank | {"status": gazes.empty_status}]
    rows = []
    for face, measures in enumerate(_measures(gazes).tolist()):
        row = blank | {name: value for name, value in zip(_NAMES, measures, strict=True) if value == value}
        row["face_id"], row["status"] = int(gazes.face_id[face]), str(gazes.status[face])
        if row["screen_y_px"] is not None:
            row["on_screen"] = bool(gazes.on_screen[face])
        if gazes.tile is not None:
            row["tile"] = int(gazes.tile[face])
        rows.append(row)
    return rows


def _measures(gazes: Gazes) -> np.ndarray:
    """(N, len(MEASURES)), rounded as they are stored."""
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
    return numbers
