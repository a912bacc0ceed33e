"""A recording's rows, person by person and in the order of time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from gazeline.events.rules import Rules
from gazeline.events.spans import positions_by_value, runs
from gazeline.geometry.angles import unit, vector_from_angles
from gazeline.tables.table import GazeTable

GAZE = ("gaze_x", "gaze_y", "gaze_z")
ORIGIN = ("origin_x_mm", "origin_y_mm", "origin_z_mm")
BOX = ("box_left_px", "box_top_px", "box_width_px", "box_height_px")
SCREEN = ("screen_x_px", "screen_y_px")
EYES = ("left_eye_open", "right_eye_open")
NEEDED_COLUMNS = (*GAZE, *ORIGIN, "error_deg")
HELPFUL_COLUMNS = (*BOX, *SCREEN, *EYES, "head_pitch_deg", "head_yaw_deg", "on_screen")

MEDIAN_S = 0.2  # a running median of this length takes out noise and leaves the edges of a glance where they are
_LONGEST_FRAME_S = 0.25  # or three usual frames, if that is more; beyond it the recording has a hole
_BREAK_S = 0.6  # nothing is filtered across a longer gap


@dataclass(frozen=True, eq=False)
class Track:
    """One person's rows. Each lasts from `start_s` to `end_s`."""

    person: str
    table: GazeTable  # of the whole recording
    rows: np.ndarray
    start_s: np.ndarray
    end_s: np.ndarray
    period_s: float
    rules: Rules

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.table[column][self.rows]

    def stack(self, *columns: str) -> np.ndarray:
        return np.stack([self[column] for column in columns], 1)

    @cached_property
    def duration_s(self) -> np.ndarray:
        return self.end_s - self.start_s

    @cached_property
    def follows_gap(self) -> np.ndarray:
        return np.r_[True, self.start_s[1:] > self.end_s[:-1]]

    @cached_property
    def usable(self) -> np.ndarray:
        known = np.isfinite(self.stack(*GAZE, *ORIGIN)).all(1) & self.stack(*GAZE).any(1)
        return (self["status"] == "ok") & (self["error_deg"] <= self.rules.max_error_deg) & known

    @cached_property
    def origin_cam_mm(self) -> np.ndarray:
        return self.stack(*ORIGIN)

    @cached_property
    def tile(self) -> np.ndarray:
        return self["tile"] if "tile" in self.table else np.broadcast_to(0, len(self))

    @property
    def head_cam(self) -> np.ndarray:
        return vector_from_angles(np.radians(self["head_pitch_deg"]), np.radians(self["head_yaw_deg"]))

    def spans(self, which: np.ndarray | None = None) -> np.ndarray:
        """The time of all rows, or of those that the mask selects."""
        which = np.ones(len(self), bool) if which is None else which
        firsts, stops = runs(which, self.follows_gap)
        return np.c_[self.start_s[firsts], self.end_s[stops - 1]][which[firsts]]

    def steadied(self, columns: tuple[str, ...], which: np.ndarray) -> np.ndarray:
        """(N, len(columns)): the running median over the selected rows, and NaN in the others."""
        result = np.full((len(self), len(columns)), np.nan)
        rows = np.flatnonzero(which)
        size = 2 * round(MEDIAN_S / self.period_s / 2 - 0.01) + 1
        breaks = np.flatnonzero(self.start_s[rows[1:]] - self.end_s[rows[:-1]] > _BREAK_S) + 1
        for place, column in enumerate(columns):
            values = self[column]
            for stretch in np.split(rows, breaks) if len(rows) else ():
                result[stretch, place] = median_filter(values[stretch], min(size, len(stretch) | 1), mode="mirror")
        return result

    def steady_gaze_cam(self, which: np.ndarray) -> np.ndarray:
        return unit(self.steadied(GAZE, which))


@dataclass(frozen=True, eq=False)
class Recording:
    source: str
    zero_s: float  # the time of frame 0, from which a player counts; the table may have been cut
    start_s: float
    end_s: float
    frames: int
    filmed_s: float  # without its holes
    period_s: float
    faceless_s: Mapping[str, float]  # by status
    tracks: list[Track]


def split_recording(source: str, table: GazeTable, names: Mapping[int, str], rules: Rules) -> Recording:
    """Ids with one name become one track. The table's rows may be in any order, but each needs a time."""
    start_s, first_rows, frame_of_row = np.unique(table["time_s"], return_index=True, return_inverse=True)
    _check_times(source, table["frame"], table["frame"][first_rows][frame_of_row])
    steps_s = np.diff(start_s)
    period_s = max(float(np.median(steps_s)), 1e-3) if len(steps_s) else 1 / 30
    end_s = start_s + period_s
    end_s[:-1] = np.where(steps_s > max(_LONGEST_FRAME_S, 3 * period_s), end_s[:-1], start_s[1:])

    rows_by_id = positions_by_value(np.nan_to_num(table["face_id"], nan=-1).astype(int))
    faceless = rows_by_id.pop(-1, np.zeros(0, int))
    rows_by_person: dict[str, list[np.ndarray]] = {}
    for face_id, rows in rows_by_id.items():
        rows_by_person.setdefault(names.get(face_id, str(face_id)), []).append(rows)
    tracks = []
    for person, parts in rows_by_person.items():
        rows = np.concatenate(parts)
        frames, firsts = np.unique(frame_of_row[rows], return_index=True)
        tracks.append(Track(person, table, rows[firsts], start_s[frames], end_s[frames], period_s, rules))

    duration_s = end_s - start_s
    faceless_s = {
        status: float(duration_s[frame_of_row[faceless[table["status"][faceless] == status]]].sum())
        for status in ("no_face", "no_participant")
    }
    first_s, last_s, filmed_s = float(start_s[0]), float(end_s[-1]), float(duration_s.sum())
    zero_s = _time_of_frame_0_s(start_s, table["frame"][first_rows], period_s)
    return Recording(source, zero_s, first_s, last_s, len(start_s), filmed_s, period_s, faceless_s, tracks)


def _time_of_frame_0_s(times_s: np.ndarray, frames: np.ndarray, period_s: float) -> float:
    if frames[-1] > frames[0]:
        period_s = (times_s[-1] - times_s[0]) / (frames[-1] - frames[0])
    before_s = frames[0] * period_s
    # Most containers start at 0, which an uneven frame rate would blur.
    return 0.0 if abs(times_s[0] - before_s) < 0.05 * before_s else float(times_s[0] - before_s)


def _check_times(source: str, frames: np.ndarray, first_frame_at_that_time: np.ndarray) -> None:
    # A few repeated times are a camera's hiccup.
    if np.mean(frames != first_frame_at_that_time) > 0.25:
        raise ValueError(
            f"many frames of {source} share one time_s, as when a spreadsheet has rounded it; use the original table"
        )
