"""Gaze and events as a BIDS eye-tracking data set. Each person of each recording is a subject."""

import gzip
import io
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gazeline import __version__
from gazeline.errors import GazelineError
from gazeline.events.coding import Coding, Person
from gazeline.events.targets import nearest_rows, yaw_pitch_deg
from gazeline.events.tracks import GAZE, SCREEN, Track
from gazeline.spreadsheets import as_text

FOLDER = "bids"
_TASK = "gaze"
_MISSING = "n/a"
_MOST_SAMPLES_PER_ROW = 1000
_SAMPLES_PER_WRITE = 50_000
_SAMPLE_COLUMNS = {
    "timestamp": ("s", "Time from the recording's first frame"),
    "x_coordinate": ("deg", "Yaw from the camera's axis, positive toward image-left, the person's own right"),
    "y_coordinate": ("deg", "Pitch from the camera's axis, positive up"),
    "error": ("deg", "The true error of the gaze is below this 80% of the time"),
    "screen_x": ("pixel", "The point on the calibrated screen, from its left edge"),
    "screen_y": ("pixel", "The point on the calibrated screen, from its top edge"),
}
_EVENT_COLUMNS = {
    "trial_type": {"Description": "trial, look, mutual_gaze, fixation, blink or eyes_closed"},
    "target": {"Description": "The trial's name, or what was looked at: lens, away, an area or another subject"},
}
_PARTICIPANT_COLUMNS = {
    "source": {"Description": "The recording"},
    "person": {"Description": "The face's id in that recording, or the name that it was given"},
}


class BidsWriter:
    """`draft(name)` gives the file to write for a path in the folder of results."""

    def __init__(self, draft: Callable[[str], Path]) -> None:
        self._draft = lambda name: draft(f"{FOLDER}/{name}")
        self._participants: list[tuple[str, str, str]] = []

    def add(self, coding: Coding) -> None:
        first = len(self._participants) + 1
        subjects = {person.name: f"sub-{number:03}" for number, person in enumerate(coding.people, first)}
        for person in coding.people:
            subject = subjects[person.name]
            self._participants.append((subject, coding.recording.source, person.name))
            stem = f"{subject}/beh/{subject}_task-{_TASK}"
            self._write_samples(f"{stem}_recording-eye1_physio", person.track, coding.recording.zero_s)
            self._write_events(f"{stem}_events.tsv", coding, person, subjects)

    def finish(self, methods: str, citation: str) -> None:
        description = {"Name": "Gaze from video", "BIDSVersion": "1.11.0", "DatasetType": "raw"}
        self._json(
            "dataset_description.json", description | {"GeneratedBy": [{"Name": "gazeline", "Version": __version__}]}
        )
        self._draft("README").write_text(f"{methods}\n\n{citation}\n", encoding="utf-8")
        # What a second run has set aside is no part of the data set.
        self._draft(".bidsignore").write_text("*.earlier*\n", encoding="utf-8")
        self._tsv("participants.tsv", [("participant_id", *_PARTICIPANT_COLUMNS), *self._participants])
        self._json("participants.json", _PARTICIPANT_COLUMNS)
        self._json(f"task-{_TASK}_events.json", {"TaskName": _TASK} | _EVENT_COLUMNS)

    def _write_samples(self, stem: str, track: Track, zero_s: float) -> None:
        """BIDS wants even samples, so each takes the nearest frame, and is missing if none is within its period."""
        values = np.c_[yaw_pitch_deg(track.stack(*GAZE)), track.stack("error_deg", *SCREEN)]
        values[~track.usable] = np.nan
        values = values[:, :3] if np.isnan(values[:, 3:]).all() else values
        columns = dict(list(_SAMPLE_COLUMNS.items())[: 1 + values.shape[1]])
        # Containers round their times, so the mean step is truer than the median.
        steps_s = np.diff(track.start_s)
        even_s = steps_s[np.abs(steps_s / track.period_s - 1) < 0.25]
        rate_hz = round(1 / float(even_s.mean() if len(even_s) else track.period_s), 4)
        count = round((track.start_s[-1] - track.start_s[0]) * rate_hz) + 1
        if count > _MOST_SAMPLES_PER_ROW * max(len(track), 10_000):
            raise GazelineError(f"{track.table['source'][0]}: its time_s jumps too far for BIDS's even samples")
        # With no name and time in it, the same data gives the same bytes.
        with self._draft(f"{stem}.tsv.gz").open("wb") as file, gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            for first in range(0, count, _SAMPLES_PER_WRITE):
                times_s = track.start_s[0] + np.arange(first, min(first + _SAMPLES_PER_WRITE, count)) / rate_hz
                rows, apart_s = nearest_rows(track, times_s)
                samples = np.where(apart_s[:, None] < 0.75 / rate_hz, values[rows], np.nan)
                text = io.StringIO()
                np.savetxt(text, np.c_[times_s - zero_s, samples], ["%.6f", *["%.2f"] * samples.shape[1]], "\t")
                packed.write(text.getvalue().replace("nan", _MISSING).encode())
        sidecar = {
            "TaskName": _TASK,
            "PhysioType": "eyetrack",
            "RecordedEye": "cyclopean",
            "SampleCoordinateSystem": "gaze-in-world",
            "EyeTrackingMethod": "Appearance-based estimation from video",
            "SoftwareVersions": f"gazeline {__version__}",
            "SamplingFrequency": rate_hz,
            "StartTime": round(float(track.start_s[0] - zero_s), 6),
            "Columns": list(columns),
        }
        self._json(
            f"{stem}.json",
            sidecar | {name: {"Units": units, "Description": text} for name, (units, text) in columns.items()},
        )

    def _write_events(self, name: str, coding: Coding, person: Person, subjects: dict[str, str]) -> None:
        events = [(*event[:3], subjects.get(event.target, event.target)) for event in person.events()]
        events += [(trial.start_s, trial.end_s, "trial", trial.name) for trial in coding.trials]
        zero_s = coding.recording.zero_s
        rows = [(f"{start - zero_s:.4f}", f"{end - start:.4f}", *texts) for start, end, *texts in sorted(events)]
        if rows:
            self._tsv(name, [("onset", "duration", *_EVENT_COLUMNS), *rows], numbers=2)

    def _tsv(self, name: str, rows: Iterable[tuple[str, ...]], numbers: int = 0) -> None:
        lines = ("\t".join((*row[:numbers], *map(_tsv_cell, row[numbers:]))) + "\n" for row in rows)
        self._draft(name).write_text("".join(lines), encoding="utf-8", errors="backslashreplace", newline="")

    def _json(self, name: str, content: dict[str, Any]) -> None:
        self._draft(name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _tsv_cell(text: str) -> str:
    """BIDS has no way to escape a line's end, and few of its readers know quotes."""
    return as_text(re.sub(r"[\t\r\n]", " ", text).replace('"', "'")) or _MISSING
