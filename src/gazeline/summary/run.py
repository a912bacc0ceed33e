"""`summarize`: one table at a time, so that memory is that of the longest recording."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from gazeline.errors import GazelineError, UsageError
from gazeline.events import figures
from gazeline.events.areas import HALVES, Area, read_areas
from gazeline.events.coding import Coding, code_recording
from gazeline.events.names import Names
from gazeline.events.rules import Rules
from gazeline.events.sources import Sources
from gazeline.events.summary import Summary, rounded, write_csv
from gazeline.events.tracks import NEEDED_COLUMNS, split_recording
from gazeline.events.trials import Trials
from gazeline.progress import progress_bar
from gazeline.storage.folder import check_folder, fill_folder, recorded_files
from gazeline.storage.identity import file_sha256, is_among
from gazeline.storage.provenance import Provenance
from gazeline.summary.inputs import SavedTable, find_tables
from gazeline.summary.methods import methods
from gazeline.summary.outputs import EXPORT_FOLDERS, REPORT, Outputs
from gazeline.tables.reading import read_table

File = str | Path


def summarize(
    tables: File | Iterable[File],
    folder: File | None = None,
    *,
    names: File | None = None,
    trials: File | None = None,
    areas: File | None = None,
    elan: bool = False,
    bids: bool = False,
    faces: bool = True,
    **rules: float,
) -> Summary:
    """Find the events in saved tables or studies. With a `folder`, also write the CSV files, report and exports.

    `rules` are `max_error_deg`, `min_look_s` and `max_blink_s`. Notes are also warnings on the logger `gazeline`.

    >>> import tempfile, gazeline
    >>> at_lens = gazeline.Gazes.of(direction_cam=[[0, 0, -1]], origin_cam_mm=[[0, 0, 600]], error_deg=[6])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with open(Path(folder, "gaze.csv"), "w", newline="") as stream:
    ...         table = gazeline.TableWriter(stream)
    ...         for frame in range(50):
    ...             table.write("a.mp4", frame, frame / 25, at_lens)
    ...     [look] = summarize(folder).events
    >>> look["target"], look["start_s"], look["end_s"]
    ('lens', 0.0, 2.0)
    """
    if (elan or bids) and folder is None:
        raise UsageError("the ELAN and BIDS exports need a folder to go into")
    summary, thresholds = Summary(), Rules(**rules)

    def note(line: str) -> None:
        summary.notes.append(line)
        logging.getLogger("gazeline").warning(line)

    found = find_tables([tables] if isinstance(tables, str | Path) else tables, note)
    design = _Design.read(found, names, trials, areas, thresholds)
    columns = figures.COLUMNS | ({"trials": figures.trial_columns(design.area_names)} if trials else {})
    if folder is None:
        _fill(summary, found, design, columns, note, lambda *_: None)
        return summary

    folder = Path(folder)
    typed = {name: Path(path) for name, path in {"names": names, "trials": trials, "areas": areas}.items() if path}
    settings = asdict(thresholds) | {name: file_sha256(path) for name, path in typed.items()}
    made = Provenance.of([table.path for table in found], settings)
    files = [REPORT, *(f"{name}.csv" for name in columns)]
    for file in files:
        if is_among(folder / file, [*typed.values(), *(table.path for table in found)]):
            raise UsageError(f"{folder / file}: this is an input, and would be replaced; choose another folder")
    check_folder(folder, made, files)
    # What this run does not make again would no longer agree with the rest.
    stale = ["trials.csv", *(name for name, _ in recorded_files(folder, "*") if name.split("/")[0] in EXPORT_FOLDERS)]
    with fill_folder(folder, made, stale) as draft:
        outputs = Outputs(draft, found, design.area_names, note, elan=elan, bids=bids, faces=faces)
        _fill(summary, found, design, columns, note, outputs.add)
        for name, own in columns.items():
            write_csv(draft(f"{name}.csv"), own, getattr(summary, name))
        outputs.finish(summary)
    return summary


@dataclass(frozen=True)
class _Design:
    """What the user has said about the study."""

    names: Names | None
    trials: Trials | None
    areas: Sequence[Area]
    areas_path: File | None
    rules: Rules

    @classmethod
    def read(
        cls, tables: list[SavedTable], names: File | None, trials: File | None, areas: File | None, rules: Rules
    ) -> "_Design":
        paths = {}
        for table in tables:
            whole = [table.path.absolute(), *([table.record.origin] if table.record else [])]
            for source, name in table.names.items():
                paths[name] = [source, *map(str, whole if len(table.names) == 1 else [])]
        sources = Sources(paths)
        listed = Trials(trials, sources) if trials else None
        trial_names = [trial.name for trial in listed.all] if listed else None
        shown = read_areas(areas, trial_names) if areas else HALVES if listed else ()
        return cls(Names(names, sources, [area.name for area in shown]) if names else None, listed, shown, areas, rules)

    @property
    def area_names(self) -> list[str]:
        return list(dict.fromkeys(area.name for area in self.areas))

    def codings(self, saved: SavedTable, note: Callable[[str], None]) -> Iterator[tuple[str, Coding]]:
        """Each recording of a table, with its `source`."""
        table = read_table(saved.path, NEEDED_COLUMNS)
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


def _fill(
    summary: Summary,
    tables: list[SavedTable],
    design: _Design,
    columns: dict[str, tuple[str, ...]],
    note: Callable[[str], None],
    add: Callable[[Coding, SavedTable, str], None],
) -> None:
    with progress_bar("Tables", len(tables)) as advance:
        for table in tables:
            for source, coding in design.codings(table, note):
                rows = {
                    "events": figures.event_rows(coding),
                    "people": [figures.person_row(coding, person) for person in coding.people],
                    "looks": figures.look_rows(coding),
                    "recordings": [figures.recording_row(coding)],
                    "trials": figures.trial_rows(coding, design.area_names),
                }
                for name, own in columns.items():
                    getattr(summary, name).extend(rounded(rows[name], own))
                add(coding, table, source)
            advance()
    records = [table.record for table in tables for _ in table.names]
    summary.methods = methods(summary, records, design.rules, design.areas)
