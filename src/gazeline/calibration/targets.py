"""What a person was asked to look at, and which photos or frames belong to each target."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from gazeline.calibration.fit import layout_problem
from gazeline.errors import GazelineError
from gazeline.estimation.result import Gazes
from gazeline.geometry.screen import Screen
from gazeline.spreadsheets import Sheet, read_sheet

# Eyes take about 0.2 s to react, and land after one or two saccades.
_SETTLING_S = 0.5


class Target(NamedTuple):
    """A point of the screen, with either its photo or the time for which it was shown."""

    name: str
    point_px: tuple[float, float]
    photo: str = ""
    start_s: float = np.nan
    end_s: float = np.nan

    @property
    def settled_s(self) -> float:
        return self.start_s + min(_SETTLING_S, (self.end_s - self.start_s) / 2)


def read_photo_targets(path: str | Path, screen: Screen, photos: Sequence[str]) -> list[Target]:
    """Match `source` to one of the photos: by its name, with or without folders and suffix."""
    sheet, points = _read_points(path, screen, ("source",))
    by_stem = defaultdict(list)
    for photo in photos:
        by_stem[_comparable(photo).stem.casefold()].append(photo)
    targets: dict[str, Target] = {}
    for row, (name, point) in enumerate(zip(sheet.texts("source"), points, strict=True)):
        typed = _comparable(name)
        matches = _best_matches(typed, by_stem[typed.stem.casefold()]) or by_stem[typed.name.casefold()]
        if not matches:
            raise sheet.error(row, f"the input has no photo named {name!r}")
        if len(matches) > 1:
            raise sheet.error(row, f"{name!r} could be {matches[0]} or {matches[1]}: give its folder and suffix too")
        if matches[0] in targets:
            raise sheet.error(row, f"{name!r} already has a target")
        targets[matches[0]] = Target(name, point, photo=matches[0])
    return list(targets.values())


def read_timed_targets(path: str | Path, screen: Screen) -> list[Target]:
    """Targets in order of time."""
    sheet, points = _read_points(path, screen, ("start_s", "end_s"))
    starts, ends = sheet.numbers("start_s").tolist(), sheet.numbers("end_s").tolist()
    order = np.argsort(starts).tolist()
    for row in order:
        if ends[row] <= starts[row]:
            raise sheet.error(row, "end_s must be later than start_s")
    for earlier, row in pairwise(order):
        if starts[row] < ends[earlier] - 0.05:
            raise sheet.error(row, f"this target starts before the one on line {sheet.lines[earlier]} ends")
    return [Target(f"the target at {starts[row]:g} s", points[row], "", starts[row], ends[row]) for row in order]


def gazes_per_target(targets: Sequence[Target], timed: Iterable[tuple[float, Gazes]]) -> list[list[Gazes]]:
    """For each target, the frames from when the eyes have reached it. Both come in order of time."""
    groups: list[list[Gazes]] = [[] for _ in targets]
    current = 0
    for time_s, gazes in timed:
        while current < len(targets) and time_s >= targets[current].end_s:
            current += 1
        if current == len(targets):
            break
        if time_s >= targets[current].settled_s:
            groups[current].append(gazes)
    return groups


def _read_points(path: str | Path, screen: Screen, columns: tuple[str, ...]) -> tuple[Sheet, list[tuple[float, float]]]:
    sheet = read_sheet(path, ("x_px", "y_px", *columns))
    points = np.stack([sheet.numbers("x_px"), sheet.numbers("y_px")], 1)
    for row in np.flatnonzero(~screen.contains(points))[:1]:
        raise sheet.error(row, "{:g}, {:g} is not on a screen of {:g}×{:g} px".format(*points[row], *screen.size_px))
    if problem := layout_problem(points, screen):
        raise GazelineError(f"{path}: {problem}")
    return sheet, [(x, y) for x, y in points.tolist()]


def _comparable(path: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/").replace("\u00a0", " "))


def _best_matches(typed: PurePosixPath, photos: list[str]) -> list[str]:
    """The photos whose paths end as typed, or as much of it as the shorter has; in exact letter case if any do."""

    def ends_alike(photo: str, fold: bool) -> bool:
        pairs = zip(reversed(typed.parts), reversed(_comparable(str(Path(photo).absolute())).parts), strict=False)
        return all(a == b or (fold and a.casefold() == b.casefold()) for a, b in pairs)

    return [photo for photo in photos if ends_alike(photo, False)] or [p for p in photos if ends_alike(p, True)]
