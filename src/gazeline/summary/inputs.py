"""Finding the tables to summarise, the recordings in them, and what is known of how they were made."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gazeline.batch.overview import OVERVIEW, Study, StudyTable, read_study
from gazeline.errors import GazelineError
from gazeline.media.inputs import VIDEO_SUFFIXES
from gazeline.tables.reading import recorded_sources

_SUFFIXES = (".csv", ".jsonl")
_GAZE_COLUMN = re.compile(rb"origin\W?_?x", re.IGNORECASE)
_HEADER_BYTES = 20_000


@dataclass
class SavedTable:
    """`names` holds what the results call each recording in it, by its `source`."""

    path: Path
    record: StudyTable | None
    names: dict[str, str] = field(default_factory=dict)

    def video(self, source: str) -> Path | None:
        """Where the study found it, or else `source` from the nearest folder around the table, or from here."""
        places = [Path(self.record.origin)] if self.record else []
        places += [folder / source for folder in (*self.path.absolute().parents, Path.cwd())]
        for place in places:
            try:
                if place.is_file():
                    return place
            except OSError:
                continue
        return None


def find_tables(inputs: Iterable[str | Path], note: Callable[[str], None]) -> list[SavedTable]:
    """The tables that hold a recording. Photos have no time, and so no events."""
    study_in = cache(read_study)
    paths: dict[Path, Path] = {}
    for path in map(Path, inputs):
        path = path.parent if path.name == OVERVIEW and path.is_file() else path
        if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir():
            raise GazelineError(f"{path}: this is a video; make its table first, with gazeline predict")
        for file in _tables_in(path, study_in(path.absolute()), note) if path.is_dir() else [path]:
            paths.setdefault(file.resolve(), file)
    if not paths:
        raise GazelineError("there is no table to summarise")

    tables = [SavedTable(path, _record(path.absolute(), study_in)) for path in paths.values()]
    for table in tables:
        recordings, photos = recorded_sources(table.path)
        table.names = {source: source for source in recordings}
        if photos and not recordings and len(tables) == 1:
            raise GazelineError(f"{table.path}: its rows have no time_s, as those of photos; events need a video")
        if photos:
            note(f"{table.path}: rows without a time_s, as those of photos, are left out")
    # Two sessions at a webcam are both "live".
    uses = Counter(source for table in tables for source in table.names)
    for table in tables:
        table.names = {source: source if uses[source] == 1 else f"{table.path}: {source}" for source in table.names}
    if not uses:
        raise GazelineError(f"{tables[0].path}: no table has a time_s, as with photos; events need a video")
    return [table for table in tables if table.names]


def _tables_in(folder: Path, study: Study, note: Callable[[str], None]) -> list[Path]:
    for failure in study.summary.failures:
        note(f"{folder}: when the tables were made: {failure}")
    if (folder / OVERVIEW).exists() and not study.finished:
        note(f"{folder}: this study is not finished, so recordings may be missing; run gazeline predict again")
    listed = [folder / name for name in study.tables]
    others = sorted(set(_candidates(folder)) - set(listed))
    found = [path for path in others if _looks_like_a_table(path)]
    for path in found if listed else ():
        note(f"{path}: not one of the study's tables, so it is left out; name it as an input to have it")
    if not (listed or found):
        raise GazelineError(
            f"{folder}: no gaze table is in this folder; make them with gazeline predict VIDEOS -o DIR/"
        )
    return listed or found


def _candidates(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _SUFFIXES and not hidden and path.is_file():
            yield path


def _looks_like_a_table(path: Path) -> bool:
    """A folder also holds trials, names and results."""
    with path.open("rb") as file:
        return bool(_GAZE_COLUMN.search(file.read(_HEADER_BYTES)))


def _record(table: Path, study_in: Callable[[Path], Study]) -> StudyTable | None:
    for folder in table.parents:
        if (folder / OVERVIEW).is_file():
            try:
                return study_in(folder).tables.get(table.relative_to(folder).as_posix())
            except GazelineError:
                # The table was named by itself, and this file may be anybody's.
                return None
    return None
