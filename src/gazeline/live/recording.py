"""One recording's folder, written as it goes: the table, markers, calibration, heat map and a record of how it went."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from gazeline.calibration.stored import Calibration
from gazeline.estimation.result import Gazes
from gazeline.live.heat_map import HeatMap
from gazeline.live.quality import Quality
from gazeline.storage.atomic import atomic_path
from gazeline.storage.records import RecordFormat
from gazeline.tables.markers import append_marker, markers_beside
from gazeline.tables.schema import Row
from gazeline.tables.sinks import TableWriter

SOURCE = "live"
TABLE, CALIBRATION, HEAT_MAP, RECORD = "gaze.csv", "calibration.json", "heat-map.png", "recording.json"
MARKERS = markers_beside(Path(TABLE)).name


@dataclass
class RecordingRecord:
    """Unless it is `finished`, it is running or its process was killed, and `quality` is out of date."""

    started_s: float
    finished: bool = False
    quality: Quality = field(default_factory=Quality)
    notes: list[str] = field(default_factory=list)


RECORD_FORMAT = RecordFormat("recording", RecordingRecord)


class Recording:
    """Starts at once, in an empty folder. Its memory does not grow with its length."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.record = folder, RecordingRecord(time.time())
        self.markers = 0
        RECORD_FORMAT.write(folder / RECORD, self.record)
        self._open = ExitStack()
        self._table: TableWriter | None = None
        self._calibration: Calibration | None = None
        self._heat_map: HeatMap | None = None
        self._last_time_s: float | None = None
        self._last_arrival_s = time.monotonic()

    def add(self, rows: list[Row], time_s: float, participant: Gazes, calibration: Calibration | None) -> None:
        """One frame. `calibration` is that which was applied to it; a recording has at most one."""
        if calibration and not self._calibration:
            calibration.save(self.folder / CALIBRATION)
            self._calibration, self._heat_map = calibration, heat_map_for(calibration)
        if not self._table:
            # Not before the first frame, since readers refuse a table without rows.
            file = (self.folder / TABLE).open("x", encoding="utf-8", newline="")
            self._table = TableWriter(self._open.enter_context(file), "csv")
        self._table.append(rows)
        self._table.flush()
        elapsed_s = self._idle_s() if self._last_time_s is None else time_s - self._last_time_s
        self._last_time_s, self._last_arrival_s = time_s, time.monotonic()
        self.record.quality.add_frame(elapsed_s, bool(participant.has_gaze.any()))
        if self._heat_map:
            self._heat_map.add(participant.screen_px[participant.on_screen])

    def mark(self, name: str, time_s: float) -> None:
        append_marker(self.folder / MARKERS, name, time_s)
        self.markers += 1

    def note(self, problem: str) -> None:
        if problem not in self.record.notes:
            self.record.notes.append(problem)
            RECORD_FORMAT.write(self.folder / RECORD, self.record)

    def stop(self) -> None:
        self.record.quality.wait(self._idle_s())
        self._open.close()
        if self._heat_map:
            save_heat_map(self._heat_map, self.folder)
        self.record.finished = True
        RECORD_FORMAT.write(self.folder / RECORD, self.record)

    def _idle_s(self) -> float:
        return time.monotonic() - self._last_arrival_s


def heat_map_for(calibration: Calibration) -> HeatMap | None:
    error = calibration.error
    return HeatMap(calibration.screen, error.px if error else 0) if calibration.screen else None


def save_heat_map(heat_map: HeatMap, folder: Path) -> None:
    with atomic_path(folder / HEAT_MAP) as partial:
        partial.write_bytes(heat_map.png())
