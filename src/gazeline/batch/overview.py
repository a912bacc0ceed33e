"""study.json: what every run into a study's folder has made, and how."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from gazeline.batch.tally import Tally
from gazeline.errors import GazelineError
from gazeline.storage.atomic import Draft
from gazeline.storage.folder import OutputFile, recorded_files
from gazeline.storage.locks import locked
from gazeline.storage.provenance import FileRecord, Provenance
from gazeline.storage.records import RecordFormat

OVERVIEW = "study.json"


@dataclass
class Summary(Tally):
    """A run's inputs, with the tables that earlier runs made of them."""

    tables_made: int = 0
    tables_kept: int = 0

    def __str__(self) -> str:
        return f"Tables: {self.tables_made} made, {self.tables_kept} already done. {super().__str__()}"


@dataclass
class StudyTable(Tally):
    """`origin` is the absolute path of the video, or of the photos' folder.

    `settings` holds gazeline's version and the options, with each file as its SHA-256; `files` has those files' names.
    """

    origin: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


@dataclass
class Study:
    """Tables go by their paths in the folder. `settings` and `files` are the last run's."""

    finished: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    tables: dict[str, StudyTable] = field(default_factory=dict)
    earlier_tables: dict[str, StudyTable] = field(default_factory=dict)  # those kept as NAME.earlierN
    unfinished: list[str] = field(default_factory=list)  # tables that a run began with and has not ended with
    failed: dict[str, list[str]] = field(default_factory=dict)  # tables that could not be made, and why


@dataclass
class TableDetails:
    """What a study adds to the record of a table."""

    tally: Tally
    overlays: dict[str, list[int]]  # each path's size and time
    files: dict[str, str] = field(default_factory=dict)
    lines: int = 0
    photos: dict[str, str] = field(default_factory=dict)  # each path's `source`

    @classmethod
    def of(cls, record: FileRecord | None) -> "TableDetails | None":
        """None for a file that is no study's table."""
        try:
            return msgspec.convert(record.details, cls) if record else None
        except msgspec.ValidationError:
            return None


STUDY = RecordFormat("study record", Study)


def read_study(folder: str | Path) -> Study:
    """A study's record, with every table that is in its folder now, even those of a run that was killed."""
    folder = Path(folder)
    study = STUDY.read(folder / OVERVIEW) if (folder / OVERVIEW).exists() else Study()
    tables = {
        name: table if table.settings else replace(table, settings=study.settings, files=study.files)
        for name, table in (study.tables | study.earlier_tables).items()
        if (folder / name).is_file()
    }
    for pattern in "*.csv", "*.jsonl", "*.csv.earlier*", "*.jsonl.earlier*":
        for name, record in recorded_files(folder, pattern):
            if details := TableDetails.of(record):
                made = record.provenance
                files = details.files or (study.files if made.settings == study.settings else {})
                tables[name] = StudyTable(
                    **vars(details.tally), origin=made.origin, settings=made.settings, files=files
                )
    earlier = {name: table for name, table in sorted(tables.items()) if Path(name).suffix.startswith(".earlier")}
    current = {name: table for name, table in sorted(tables.items()) if name not in earlier}
    return replace(study, tables=current, earlier_tables=earlier)


def check_overview(folder: Path) -> None:
    """Refuse a study.json that is the user's own, or a later release's."""
    if folder.is_file():
        raise GazelineError(f"{folder}: is a file; the output must be a folder")
    if (folder / OVERVIEW).exists():
        STUDY.read(folder / OVERVIEW)


def update_overview(
    folder: Path,
    run: Study,
    begun: Iterable[str] = (),
    ended: Mapping[str, list[str]] | None = None,
) -> str | None:
    """Add a run's news to those of all others. `ended` gives each table's failures if it could not be made.

    Returns a line for the user if the earlier file had to be kept.
    """
    ended = ended or {}
    with locked(folder, OVERVIEW), Draft(folder / OVERVIEW) as draft:
        draft.remove_abandoned()
        study = read_study(folder)
        unfinished = sorted({*study.unfinished, *begun} - ended.keys())
        failed = {name: lines for name, lines in sorted((study.failed | dict(ended)).items()) if lines}
        summary = Summary(tables_made=run.summary.tables_made, tables_kept=run.summary.tables_kept)
        for table in study.tables.values():
            summary.add(table)
        failures = (*summary.failures, *(line for lines in failed.values() for line in lines), *run.summary.failures)
        summary.failures = list(dict.fromkeys(failures))
        study = Study(
            not unfinished, run.settings, run.files, summary, study.tables, study.earlier_tables, unfinished, failed
        )
        draft.path.write_text(STUDY.to_json(study), encoding="utf-8")
        return OutputFile(folder, OVERVIEW, inherited=True).publish(draft, Provenance())
