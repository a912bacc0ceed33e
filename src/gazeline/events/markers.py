"""Markers as trials: each lasts until the next one, or until the recording ends."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gazeline.events.sources import one_spelling
from gazeline.events.tracks import Recording
from gazeline.events.trials import Trial, extent
from gazeline.spreadsheets import read_sheet
from gazeline.tables.markers import END_MARKER, MARKER_COLUMNS

_EARLY_S = 5.0


class Markers:
    """`paths` gives the markers file of each recording that has one. Recordings may share a file."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths
        self._sheets = {path: read_sheet(path, MARKER_COLUMNS) for path in paths.values()}
        self._recordings_left = {path: list(paths.values()).count(path) for path in self._sheets}
        spellings = iter(one_spelling(name for sheet in self._sheets.values() for name in sheet.texts("marker")))
        self._names = {path: [next(spellings) for _ in range(len(sheet))] for path, sheet in self._sheets.items()}
        self.names = [name for names in self._names.values() for name in names]

    def of(self, recording: Recording) -> tuple[list[Trial], list[str]]:
        """A recording's trials, and notes for the user. A file that fits none of its recordings is an error."""
        if (path := self._paths.get(recording.source)) is None:
            return [], [f"{recording.source} has no markers, and so no trials"]
        sheet, names = self._sheets[path], self._names[path]
        times_s = sheet.numbers("time_s")
        order = np.argsort(times_s, kind="stable").tolist()
        ends_s = np.minimum(np.r_[times_s[order[1:]], np.inf], recording.end_s).tolist()
        # The first marker may beat the first frame; one from long before belongs to another session.
        within = (times_s > recording.start_s - _EARLY_S) & (times_s < recording.end_s)
        trials, outside = [], []
        for row, end_s in zip(order, ends_s, strict=True):
            if names[row].casefold() == END_MARKER:
                continue
            if not within[row]:
                outside.append(row)
            elif end_s > times_s[row]:
                trials.append(Trial(names[row], float(times_s[row]), end_s))
        if not outside:
            return trials, []
        row, more = outside[0], f", as are {len(outside) - 1} more" if len(outside) > 1 else ""
        error = sheet.error(row, f"marker {names[row]!r} at {times_s[row]:.2f} s is outside {extent(recording)}{more}")
        self._recordings_left[path] -= not trials
        if not self._recordings_left[path]:
            raise error
        return trials, [str(error)]
