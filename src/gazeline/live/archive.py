"""The folder that keeps every recording and calibration of the live page. Nothing in it is replaced or deleted."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from gazeline.calibration.stored import Calibration
from gazeline.errors import GazelineError
from gazeline.live.messages import Message
from gazeline.live.quality import Quality
from gazeline.live.recording import (
    CALIBRATION,
    HEAT_MAP,
    MARKERS,
    RECORD,
    RECORD_FORMAT,
    TABLE,
    Recording,
    RecordingRecord,
    heat_map_for,
    save_heat_map,
)
from gazeline.tables.reading import read_table

_CALIBRATIONS = "calibrations"
_FILES = (TABLE, MARKERS, HEAT_MAP, CALIBRATION)
_MAX_LISTED = 30
_PRIVATE = 0o700


class Archive:
    """The folder is made when there is first something to keep. Recordings may be renamed or moved out at any time."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        if self.folder.exists() and not self.folder.is_dir():
            raise GazelineError(f"{folder}: this is a file, but recordings need a folder")
        self._recovered: dict[Path, tuple[Quality, list[str]]] = {}

    def start_recording(self) -> Recording:
        self.folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
        for number in count(1):
            with suppress(FileExistsError):
                (folder := self.folder / _name_now(number)).mkdir(_PRIVATE)
                break
        return Recording(folder)

    def keep(self, calibration: Calibration) -> Path:
        self.folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
        paths = (self.folder / _CALIBRATIONS / f"{_name_now(number)}.json" for number in count(1))
        path = next(path for path in paths if not path.exists())
        calibration.save(path)
        return path

    def calibrations(self) -> dict[str, Calibration]:
        """The latest, by name, the oldest first."""
        found = {}
        with suppress(OSError):
            paths = sorted(self.folder.glob(f"{_CALIBRATIONS}/[!.]*.json"), key=lambda path: path.stat().st_mtime_ns)
            for path in paths[-_MAX_LISTED:]:
                with suppress(GazelineError):
                    found[path.stem] = Calibration.load(path)
        return found

    def recordings(self, running: Recording | None = None) -> list[Message]:
        """The latest, the newest first."""
        records = {}
        for folder in self._folders():
            if not (running and folder == running.folder):
                with suppress(GazelineError):
                    records[folder] = RECORD_FORMAT.read(folder / RECORD)
        latest = sorted(records, key=lambda folder: -records[folder].started_s)[:_MAX_LISTED]
        return [self._describe(folder, records[folder]) for folder in latest]

    def file(self, recording: str, name: str) -> Path | None:
        paths = (folder / name for folder in self._folders() if folder.name == recording and name in _FILES)
        return next((path for path in paths if path.is_file()), None)

    def _folders(self) -> list[Path]:
        return [path.parent for path in self.folder.glob(f"*/{RECORD}")]

    def _describe(self, folder: Path, record: RecordingRecord) -> Message:
        quality, problems = record.quality, record.quality.problems()
        if not record.finished:
            if folder not in self._recovered:
                self._recovered[folder] = _recover(folder)
            quality, problems = self._recovered[folder]
        return {
            "name": folder.name,
            "frames": quality.frames,
            "duration_s": quality.duration_s,
            "gaze_share": quality.gaze_share,
            "problems": problems + record.notes,
            "files": [name for name in _FILES if (folder / name).is_file()],
        }


def _name_now(number: int) -> str:
    return time.strftime("%Y-%m-%d_%H-%M-%S") + (f"_{number}" if number > 1 else "")


def _recover(folder: Path) -> tuple[Quality, list[str]]:
    """Work out from the table what a killed process could not write: the heat map, the quality and its problems."""
    quality = Quality()
    try:
        table = read_table(folder / TABLE, ["gaze_x", "screen_x_px", "screen_y_px", "on_screen"])
        heat_map = (folder / CALIBRATION).exists() and heat_map_for(Calibration.load(folder / CALIBRATION))
    except GazelineError as error:
        return quality, ["it was cut off", str(error)]
    frames, first_rows = np.unique(table["frame"], return_index=True)
    # Only the participant has a screen point. Without a screen, anybody's gaze has to count.
    has_gaze = np.isin(frames, table["frame"][np.isfinite(table["screen_x_px" if heat_map else "gaze_x"])])
    times_s = np.nan_to_num(table["time_s"][first_rows])
    for elapsed_s, seen in zip(np.diff(times_s, prepend=times_s[0]).tolist(), has_gaze.tolist(), strict=True):
        quality.add_frame(elapsed_s, seen)
    if heat_map and not (folder / HEAT_MAP).exists():
        heat_map.add(table[table["on_screen"] == 1].stack("screen_x_px", "screen_y_px"))
        with suppress(OSError):
            save_heat_map(heat_map, folder)
    return quality, ["it was cut off, and has the rows up to then", *quality.problems()]
