"""Who has a calibration to fit in a study's folders: each targets table, its recordings, and the participant's name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from gazeline.calibration.fit import MIN_TARGETS_IN_ROW
from gazeline.calibration.matching import is_kind_word, words_of
from gazeline.errors import GazelineError
from gazeline.media.inputs import Input
from gazeline.spreadsheets import has_columns, plain_text, read_sheet

_TABLE_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True)
class Participant:
    """`name` is a path below the folder of calibrations. With `rows`, the table's others are other people's."""

    name: Path
    table: Path
    inputs: tuple[Input, ...]
    rows: tuple[int, ...] = ()
    problem: str = ""


def find_participants(inputs: Sequence[Input], targets: str | Path | None = None) -> list[Participant]:
    """`targets` is the name of the table in each folder, or one table for all. By default, any table of targets."""
    places = _places(inputs)
    tables = [(table, folder) for folder in places for table in _tables_in(folder, targets)]
    if targets and Path(targets).is_file() and all(table.samefile(targets) for table, _ in tables):
        return _named(_sharing(Path(targets), inputs), inputs)
    found = []
    for table, folder in tables:
        below = [item for item in inputs if folder in Path(item.path).parents]
        # At the top, and named after nobody, a table is everyone's.
        if not places[folder].parts and (_column(table, "source") or not _own_words(table.stem)):
            found += _sharing(table, below)
        else:
            found.append(_beside(table, below, places[folder]))
    return _named(found, inputs)


def _places(inputs: Sequence[Input]) -> dict[Path, Path]:
    """Each folder that holds inputs at any depth, with its place below the folder that was named."""
    places: dict[Path, Path] = {}
    for item in inputs:
        places.update(zip(Path(item.path).parents, item.relative.parents, strict=False))
    return dict(sorted(places.items()))


def _tables_in(folder: Path, name: str | Path | None) -> list[Path]:
    files = sorted(path for path in folder.iterdir() if path.name[0] not in ".~" and path.is_file())
    if name:
        return [path for path in files if path.name.casefold() == Path(name).name.casefold()]
    tables = [path for path in files if path.suffix.lower() in _TABLE_SUFFIXES]
    # One that is named as targets counts even if it cannot be read, so that its fault is told.
    return [path for path in tables if {"target", "targets"} & set(words_of(path.stem)) or _has_targets(path)]


def _has_targets(table: Path) -> bool:
    with suppress(GazelineError):
        return has_columns(table, ["x_px"])
    return False


def _column(table: Path, name: str) -> list[str]:
    """Empty if the column is, or is missing. A fault in the table is told when it is fitted."""
    with suppress(GazelineError):
        cells = read_sheet(table, [name]).texts(name, optional=True)
        return cells if any(cells) else []
    return []


def _sharing(table: Path, inputs: Sequence[Input]) -> list[Participant]:
    """Everyone whose targets are in one table."""
    if not (sources := _column(table, "source")):
        videos = [item for item in inputs if item.kind == "video"]
        return [_of_video(table, video) for video in _of_calibrations(videos) or videos]
    paths = [_path(source).with_suffix("") for source in sources]
    owners = [_path(name) for name in _column(table, "participant")]
    # Rows go by a participant column, by their video, or by their clip's folder, where each part is a calibration.
    for names in owners, [Path(*path.parts[-2:]) for path in paths], [Path(path.parent.name) for path in paths]:
        rows = defaultdict(list)
        for row, name in enumerate(names):
            rows[name].append(row)
        if names and (names is owners or (len(rows) > 1 and min(map(len, rows.values())) >= MIN_TARGETS_IN_ROW)):
            return [Participant(name, table, _under(name, inputs), tuple(own)) for name, own in rows.items()]
    named, by_place = {path.name.casefold() for path in paths}, defaultdict(list)
    for item in _under(Path(table.stem), inputs):
        if plain_text(item.relative.stem).casefold() in named:
            by_place[item.relative.parent].append(item)
    if any(path.parent.parts for path in paths) or not any(place.parts for place in by_place):
        alone = len(set(paths)) == 1 and not _own_words(table.stem)
        return [Participant(Path(paths[0].name if alone else table.stem), table, tuple(inputs))]
    return [Participant(place / "calibration", table, tuple(own)) for place, own in by_place.items()]


def _under(name: Path, inputs: Sequence[Input]) -> tuple[Input, ...]:
    """The inputs in a folder of this participant's name; or all, if there is none."""
    whose = _own_words(name.name)
    return tuple([item for item in inputs if whose in map(words_of, item.relative.parent.parts)] or inputs)


def _path(text: str) -> Path:
    """A user's text as a path that never leads out of a folder."""
    return Path(*[part for part in re.split(r"[/\\:]", text) if part.strip(".")] or "_")


def _beside(table: Path, inputs: Sequence[Input], place: Path) -> Participant:
    if _column(table, "source"):
        return Participant(place / table.stem, table, tuple(inputs))
    videos = [item for item in inputs if item.kind == "video" and Path(item.path).parent == table.parent]
    whose = _own_words(table.stem)
    exact = [video for video in videos if words_of(video.relative.stem) == words_of(table.stem)]
    alike = [video for video in videos if _own_words(video.relative.stem) == whose]
    begun = [video for video in videos if _own_words(video.relative.stem)[: len(whose)] == whose]
    fitting = exact or _of_calibrations(alike) or alike or _of_calibrations(begun) or begun
    if len(fitting) == 1 or (place.parts and len(videos) == 1):
        return _of_video(table, (fitting or videos)[0])
    problem = f"{table}: {'more than one' if fitting else 'no'} video beside it fits its name: give both the same name"
    return Participant(place / table.stem, table, (), problem=problem)


def _of_video(table: Path, video: Input) -> Participant:
    return Participant(video.relative.with_suffix(""), table, (video,))


def _of_calibrations(videos: Sequence[Input]) -> list[Input]:
    return [video for video in videos if any(map(is_kind_word, words_of(video.relative.stem)))]


def _own_words(stem: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(stem) if not is_kind_word(word))


def _named(found: list[Participant], inputs: Sequence[Input]) -> list[Participant]:
    """Cut each name down to what says whose it is, so that it also stands in the names of their other recordings."""
    folders = Counter(one.name.parent for one in found)
    by_folder = all(count == 1 for folder, count in folders.items() if folder.parts)
    ending = _shared_ending([_own_words(one.name.name) for one in found])

    def short(one: Participant) -> Path:
        words = _own_words(one.name.name)
        words = words[: len(words) - ending]
        if one.rows and not one.name.parent.parts and not words:
            return one.name
        if one.name.parent.parts and (by_folder or not words):
            return one.name.parent
        if words:
            return one.name.with_name(one.name.name if words == words_of(one.name.name) else "_".join(words))
        return Path(Path((one.inputs or inputs)[0].path).absolute().parent.name or one.name)

    names = list(map(short, found))
    uses = Counter(str(name).casefold() for name in names)
    return [
        replace(one, name=name) if uses[str(name).casefold()] == 1 else one
        for one, name in zip(found, names, strict=True)
    ]


def _shared_ending(names: list[tuple[str, ...]]) -> int:
    """How many last words all names share, such as `before` in `p01_before`. Each keeps its first."""
    endings = zip(*(reversed(words[1:]) for words in names), strict=False)
    return len(list(takewhile(lambda words: len(set(words)) == 1 and words[0].isalpha(), endings))) * (len(names) > 1)
