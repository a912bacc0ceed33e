"""What a person was asked to look at, and which photos, clips or frames belong to each target."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

import numpy as np

from gazeline.calibration.fit import layout_problem
from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.screen import Screen
from gazeline.media.inputs import Input
from gazeline.spreadsheets import Sheet, read_sheet

# Eyes take about 0.2 s to react, and land after one or two saccades.
_SETTLING_S = 0.5
_OVERLAP_S = 0.05  # as between rounded times

Result = TypeVar("Result")


class Target(NamedTuple):
    """A point of the screen, with its photo or video, and the time in that for which it was shown: by default, all."""

    name: str
    point_px: tuple[float, float]
    source: str = ""
    start_s: float = 0.0
    end_s: float = np.inf

    @property
    def is_timed(self) -> bool:
        return self.start_s != 0 or self.end_s < np.inf

    @property
    def settled_s(self) -> float:
        return self.start_s + min(_SETTLING_S, (self.end_s - self.start_s) / 2)


def read_targets(
    path: str | Path, screen: Screen | None, inputs: Sequence[Input], rows: Sequence[int] = ()
) -> tuple[list[Target], Screen]:
    """Each row names its photo or clip in `source`, or its time in `start_s` and `end_s`, or both.

    The targets of one video come in order of time. What the table says of the screen overrules `screen`.
    `rows` are one participant's, in a table that holds several.
    """
    sheet = read_sheet(path, ("x_px", "y_px"))
    if rows:
        sheet = replace(sheet, rows=[sheet.rows[row] for row in rows], lines=[sheet.lines[row] for row in rows])
    screen = _screen(sheet, screen)
    points = _points(sheet, screen)
    videos = [item.source for item in inputs if item.kind == "video"]
    timed = bool(videos) and ("start_s" in sheet or "end_s" in sheet)
    if timed and len(videos) == 1 and ("source" not in sheet or len(set(sheet.texts("source", optional=True))) == 1):
        names, sources = [""] * len(sheet), videos * len(sheet)
    elif "source" in sheet:
        names, sources = sheet.texts("source"), _match_sources(sheet, [item.source for item in inputs])
    elif timed:
        raise UsageError(f"{path}: with several videos, it needs a source column; for a study, end -o in /")
    else:
        needed = "source, or start_s and end_s" if videos else "source"
        raise GazelineError(f"{path}: no column named source; the header needs x_px, y_px and {needed}")
    targets = list(map(Target, names, points, sources))
    if timed:
        times = [sheet.numbers(column, optional=len(set(sources)) > 1).tolist() for column in ("start_s", "end_s")]
        targets = list(map(_with_times, targets, *times))
    return _in_order(sheet, targets), screen


def gazes_per_target(targets: Sequence[Target], timed: Iterable[tuple[float, Result]]) -> list[list[Result]]:
    """For each target, the frames from when the eyes have reached it. Both come in order of time."""
    groups: list[list[Result]] = [[] for _ in targets]
    current = 0
    for time_s, gazes in timed:
        while current < len(targets) and time_s >= targets[current].end_s:
            current += 1
        if current == len(targets):
            break
        if time_s >= targets[current].settled_s:
            groups[current].append(gazes)
    return groups


def _screen(sheet: Sheet, given: Screen | None) -> Screen:
    """In a remote study, each participant has their own."""
    width_px, height_px, inches = (_constant(sheet, f"screen_{name}") for name in ("width_px", "height_px", "inches"))
    size_px = (width_px, height_px) if width_px and height_px else given and given.size_px
    if not size_px:
        raise UsageError(f"{sheet.path}: give --screen-px, or columns named screen_width_px and screen_height_px")
    same = given if given and given.size_px == size_px else None
    if same and not inches:
        return same
    if given and not given.size_estimated:
        inches = inches or given.diagonal_inches
    try:
        lens_px = same.lens_px if same else None
        return Screen.from_diagonal(size_px, inches, lens_px) if inches else Screen.guess(size_px, lens_px)
    except ValueError as error:
        raise GazelineError(f"{sheet.path}: {error}") from error


def _constant(sheet: Sheet, column: str) -> float | None:
    numbers = sheet.numbers(column, optional=True) if column in sheet else np.empty(0)
    values = np.unique(numbers[~np.isnan(numbers)]).tolist()
    if len(values) > 1:
        raise GazelineError(f"{sheet.path}: {column} is both {values[0]:g} and {values[1]:g}")
    return values[0] if values else None


def _points(sheet: Sheet, screen: Screen) -> list[tuple[float, float]]:
    points = np.stack([sheet.numbers("x_px"), sheet.numbers("y_px")], 1)
    for row in np.flatnonzero(~screen.contains(points))[:1]:
        raise sheet.error(row, "{:g}, {:g} is not on a screen of {:g}×{:g} px".format(*points[row], *screen.size_px))
    if problem := layout_problem(points, screen):
        raise GazelineError(f"{sheet.path}: {problem}")
    return [(x, y) for x, y in points.tolist()]


def _with_times(target: Target, start_s: float, end_s: float) -> Target:
    if np.isnan([start_s, end_s]).all() or Input.named(target.source).kind == "photo":
        return target
    start_s, end_s = np.nan_to_num(start_s).item(), np.nan_to_num(end_s, nan=np.inf).item()
    return target._replace(name=f"{target.name or 'the target'} at {start_s:g} s", start_s=start_s, end_s=end_s)


def _in_order(sheet: Sheet, targets: list[Target]) -> list[Target]:
    """Files in the table's order, and each file's targets by time."""
    places = {source: place for place, source in enumerate(dict.fromkeys(target.source for target in targets))}
    order = sorted(range(len(targets)), key=lambda row: (places[targets[row].source], targets[row].start_s))
    for row in order:
        if targets[row].end_s <= targets[row].start_s:
            raise sheet.error(row, "end_s must be later than start_s")
    for earlier, row in pairwise(order):
        if (
            targets[row].source == targets[earlier].source
            and targets[row].start_s < targets[earlier].end_s - _OVERLAP_S
        ):
            if not targets[row].is_timed:
                raise sheet.error(row, f"{targets[row].name!r} already has a target")
            raise sheet.error(row, f"this target starts before the one on line {sheet.lines[earlier]} ends")
    return [targets[row] for row in order]


def _match_sources(sheet: Sheet, files: Sequence[str]) -> list[str]:
    """Match `source` to one of the files: by its name, with or without folders and suffix."""
    by_stem, sources = defaultdict(list), []
    for file in files:
        by_stem[_comparable(file).stem.casefold()].append(file)
    for row, name in enumerate(sheet.texts("source")):
        typed = _comparable(name)
        matches = _best_matches(typed, by_stem[typed.stem.casefold()]) or by_stem[typed.name.casefold()]
        if not matches:
            raise sheet.error(row, f"the input has no photo or video named {name!r}")
        if len(matches) > 1:
            raise sheet.error(row, f"{name!r} could be {matches[0]} or {matches[1]}: give its folder and suffix too")
        sources.append(matches[0])
    return sources


def _comparable(path: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/").replace("\u00a0", " "))


def _best_matches(typed: PurePosixPath, photos: list[str]) -> list[str]:
    """The files whose paths end as typed, or as much of it as the shorter has; in exact letter case if any do."""

    def ends_alike(photo: str, fold: bool) -> bool:
        pairs = zip(reversed(typed.parts), reversed(_comparable(str(Path(photo).absolute())).parts), strict=False)
        return all(a == b or (fold and a.casefold() == b.casefold()) for a, b in pairs)

    return [photo for photo in photos if ends_alike(photo, False)] or [p for p in photos if ends_alike(p, True)]
