"""The trials table: named stretches of time, on the clock of a table's `time_s`."""

from pathlib import Path
from typing import NamedTuple

from gazeline.events.sources import Sources, one_spelling
from gazeline.events.tracks import Recording
from gazeline.spreadsheets import read_sheet

TRIAL_COLUMNS = ("trial", "start_s", "end_s")
_OVERHANG_S = 0.25  # typed times are rounded
_LATE_CLOCK_S = 0.1, 1e9  # from more than an encoder's delay, up to a camera's Unix time


class Trial(NamedTuple):
    name: str
    start_s: float
    end_s: float


def extent(recording: Recording) -> str:
    return f"{recording.source}, which runs from {recording.start_s:.2f} to {recording.end_s:.2f} s"


class Trials:
    """A trial without a `source` belongs to every recording. Names may repeat, and trials may overlap."""

    def __init__(self, path: str | Path, sources: Sources) -> None:
        sheet = self._sheet = read_sheet(path, TRIAL_COLUMNS)
        times = sheet.numbers("start_s").tolist(), sheet.numbers("end_s").tolist()
        self.names = one_spelling(sheet.texts("trial"))
        self.all = list(map(Trial, self.names, *times))
        self._rows: dict[str, list[int]] = {source: [] for source in sources.all}
        self._recordings_left = []  # for each trial, those that it may yet fall into
        typed = sheet.texts("source", optional=True) if "source" in sheet else [""] * len(sheet)
        for row, trial in enumerate(self.all):
            if trial.end_s <= trial.start_s:
                raise sheet.error(row, f"trial {trial.name!r} must end after it starts")
            own = [sources.one(typed[row], sheet, row)] if typed[row] else sources.all
            self._recordings_left.append(len(own))
            for source in own:
                self._rows[source].append(row)

    def of(self, recording: Recording) -> tuple[list[Trial], list[str]]:
        """A recording's trials, and notes for the user. A trial that lies in none of its recordings is an error."""
        rows, beyond = self._rows[recording.source], []
        for row in rows:
            name, start_s, end_s = self.all[row]
            if start_s >= recording.end_s - 1e-4 or end_s <= recording.start_s:
                self._recordings_left[row] -= 1
                if not self._recordings_left[row]:
                    raise self._sheet.error(
                        row, f"trial {name!r} ({start_s:.13g} to {end_s:.13g} s) is outside {extent(recording)}"
                    )
            if start_s < recording.start_s - _OVERHANG_S or end_s > recording.end_s + _OVERHANG_S:
                beyond.append(row)
        notes = [] if rows else [f"{self._sheet.path}: no trial belongs to {recording.source}"]
        if rows and _LATE_CLOCK_S[0] < recording.zero_s < _LATE_CLOCK_S[1]:
            notes.append(
                f"{self._sheet.path}: the clock of {recording.source} starts at {recording.zero_s:.2f} s, where a "
                "player shows 0; if you read its trials' times off a player, add that to them"
            )
        if beyond:
            more = f", as do {len(beyond) - 1} more" if len(beyond) > 1 else ""
            cause = f"trial {self.all[beyond[0]].name!r} reaches outside {extent(recording)}{more}"
            notes.append(str(self._sheet.error(beyond[0], f"{cause}; that time counts as unknown")))
        return [self.all[row] for row in rows], notes
