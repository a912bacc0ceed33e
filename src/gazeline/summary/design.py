"""What the user has said about a study, and the coding of its tables by that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gazeline.errors import GazelineError, UsageError
from gazeline.events.areas import HALVES, Area, read_areas
from gazeline.events.coding import Coding, code_recording
from gazeline.events.markers import Markers
from gazeline.events.names import Names
from gazeline.events.rules import Rules
from gazeline.events.sources import Sources
from gazeline.events.tracks import HELPFUL_COLUMNS, NEEDED_COLUMNS, split_recording
from gazeline.events.trials import TRIAL_COLUMNS, Trials
from gazeline.spreadsheets import has_columns
from gazeline.summary.inputs import SavedTable
from gazeline.tables.markers import MARKER_COLUMNS, markers_beside
from gazeline.tables.reading import read_table

File = str | Path


@dataclass(frozen=True)
class Design:
    names: Names | None
    trials: Trials | Markers | None
    areas: Sequence[Area]
    areas_path: File | None
    rules: Rules
    files: dict[str, Path]  # all that it was read from

    @classmethod
    def read(
        cls,
        tables: list[SavedTable],
        rules: Rules,
        names: File | None,
        trials: File | None,
        areas: File | None,
        markers: bool,
    ) -> Self:
        if trials and markers:
            raise UsageError("give either --trials or --markers")
        files = {name: Path(path) for name, path in {"names": names, "trials": trials, "areas": areas}.items() if path}
        paths = {}
        for table in tables:
            whole = [table.path.absolute(), *([table.record.origin] if table.record else [])]
            for source, name in table.names.items():
                paths[name] = [source, *map(str, whole if len(table.names) == 1 else [])]
        sources = Sources(paths)
        listed: Trials | Markers | None = None
        if markers:
            listed = Markers(beside := _markers_beside(tables))
            files |= {f"markers {place}": path for place, path in enumerate(beside.values())}
        elif trials and has_columns(trials, MARKER_COLUMNS) and not has_columns(trials, TRIAL_COLUMNS):
            listed = Markers(dict.fromkeys(sources.all, Path(trials)))
        elif trials:
            listed = Trials(trials, sources)
        shown = read_areas(areas, listed.names if listed else None) if areas else HALVES if listed else ()
        people = Names(names, sources, [area.name for area in shown]) if names else None
        return cls(people, listed, shown, areas, rules, files)

    @property
    def area_names(self) -> list[str]:
        return list(dict.fromkeys(area.name for area in self.areas))

    def codings(self, saved: SavedTable, note: Callable[[str], None]) -> Iterator[tuple[str, Coding]]:
        """Each recording of a table, with its `source`."""
        table = read_table(saved.path, NEEDED_COLUMNS, HELPFUL_COLUMNS)
        if (untimed := np.isnan(table["time_s"])).any():
            table = table[~untimed]
        for source, rows in table.by_source():
            name = saved.names[source]
            try:
                recording = split_recording(name, rows, self.names.of(name, rows) if self.names else {}, self.rules)
            except ValueError as error:
                raise GazelineError(f"{saved.path}: {error}") from error
            if not recording.tracks:
                note(f"{saved.path}: nobody is seen in {name}")
            elif any(area.unit == "px" for area in self.areas) and np.isnan(rows["screen_x_px"]).all():
                raise GazelineError(
                    f"{saved.path}: it has no points on a screen, which the pixels of {self.areas_path} need; "
                    "predict with --calibration, or give the areas as angles"
                )
            if both := {track.person for track in recording.tracks} & {*self.area_names}:
                raise GazelineError(f"{self.areas_path}: {both.pop()!r} is also a face's id; rename this area")
            trials, notes = self.trials.of(recording) if self.trials else ([], [])
            for line in notes:
                note(line)
            yield source, code_recording(recording, self.areas, trials)


def _markers_beside(tables: list[SavedTable]) -> dict[str, Path]:
    beside = {name: markers_beside(table.path) for table in tables for name in table.names.values()}
    if not (found := {name: path for name, path in beside.items() if path.is_file()}):
        raise GazelineError(f"{next(iter(beside.values()))}: no such file, and no other table has markers beside it")
    return found
