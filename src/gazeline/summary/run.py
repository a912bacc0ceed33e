"""`summarize`: one table at a time, so that memory is that of the longest recording."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from gazeline.errors import UsageError
from gazeline.events import figures
from gazeline.events.coding import Coding
from gazeline.events.rules import Rules
from gazeline.events.summary import Summary, rounded, write_csv
from gazeline.progress import progress_bar
from gazeline.storage.folder import check_folder, fill_folder, recorded_files
from gazeline.storage.identity import file_sha256, is_among
from gazeline.storage.provenance import Provenance
from gazeline.summary.design import Design, File
from gazeline.summary.inputs import SavedTable, find_tables
from gazeline.summary.methods import methods
from gazeline.summary.outputs import EXPORT_FOLDERS, REPORT, Outputs


def summarize(
    tables: File | Iterable[File],
    folder: File | None = None,
    *,
    names: File | None = None,
    trials: File | None = None,
    areas: File | None = None,
    markers: bool = False,
    elan: bool = False,
    bids: bool = False,
    faces: bool = True,
    **rules: float,
) -> Summary:
    """Find the events in saved tables or studies. With a `folder`, also write the CSV files, report and exports.

    `markers` takes each table's trials from the NAME.markers.csv beside it.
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
    design = Design.read(found, thresholds, names, trials, areas, markers)
    columns = figures.COLUMNS | ({"trials": figures.trial_columns(design.area_names)} if design.trials else {})
    if folder is None:
        _fill(summary, found, design, columns, note, lambda *_: None)
        return summary

    folder = Path(folder)
    settings = asdict(thresholds) | {name: file_sha256(path) for name, path in design.files.items()}
    made = Provenance.of([table.path for table in found], settings)
    files = [REPORT, *(f"{name}.csv" for name in columns)]
    for file in files:
        if is_among(folder / file, [*design.files.values(), *(table.path for table in found)]):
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
    for path in () if faces else sorted(folder.glob(f"{REPORT}.earlier*")):
        note(f"{path}: this earlier report may show faces; move it away before you share the folder")
    return summary


def _fill(
    summary: Summary,
    tables: list[SavedTable],
    design: Design,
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
