"""Where a person's gaze dwelt, as they saw the scene, with what there was to look at."""

from dataclasses import dataclass

import numpy as np

from gazeline.events.coding import Coding, Person
from gazeline.events.rules import LENS
from gazeline.events.targets import nearest_rows, yaw_pitch_deg
from gazeline.events.tracks import GAZE, SCREEN
from gazeline.reports.pictures import density_picture

ASPECT = 1.6
_LEAST_HALF_DEG = np.array([40, 25])
_MOST_MARKS = 8


@dataclass(frozen=True)
class GazeMap:
    """Places are percentages from the top left."""

    picture: str
    caption: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[str, float, float, int]]  # name, x, y, and how many earlier marks are in the way of its name
    boxes: list[tuple[str, float, float, float, float]]  # name, left, top, width, height


def gaze_map(coding: Coding, person: Person) -> GazeMap | None:
    """On the screen if there is one, unless the areas are angles."""
    track, units = person.track, {area.unit for area in coding.areas}
    if not person.readable.any():
        return None
    points = track.stack(*SCREEN)[person.readable & (track["on_screen"] == 1)]
    points = points[np.isfinite(points).all(1)]
    on_screen = len(points) > person.readable.sum() / 4 and units <= {"px"}
    boxes = {}
    marks: dict[str, np.ndarray] = {}
    if on_screen:
        sights = [points.min(0), points.max(0), np.zeros(2)]
        boxes = {(area.low, area.high): area.name for area in coding.areas if not area.trial}
    else:
        points = yaw_pitch_deg(track.stack(*GAZE)[person.readable])
        marks = _directions_deg(coding, person)
        sights = [*np.percentile(points, (1, 99), axis=0), *marks.values()]
        for area in coding.areas:
            if area.unit != "px" and not area.trial:
                shift = marks[LENS] if area.unit == "lens_deg" else 0
                boxes[tuple(np.add(area.low, shift)), tuple(np.add(area.high, shift))] = area.name
    # An area that is open to one side is cut off by the map.
    sights += [
        corner
        for low, high in boxes
        for corner in (low, high)
        if on_screen or high[1] - low[1] < 180 > high[0] - low[0]
    ]
    low, high = np.min(sights, 0), np.max(sights, 0)
    half = np.maximum((high - low) * 0.55, (1, 1)) if on_screen else np.maximum((high - low) / 2 + 10, _LEAST_HALF_DEG)
    size = 2 * max(half[0], half[1] * ASPECT) * np.array([1, (1 if on_screen else -1) / ASPECT])

    def percent(places: np.ndarray) -> np.ndarray:
        return np.round(100 * ((places - (low + high) / 2) / size + 0.5), 1)

    def ticks(axis: int) -> list[tuple[float, str]]:
        steps = (100, 200, 500, 1000, 2000) if on_screen else (20, 30, 45, 90)
        step = next((step for step in steps if size[0] / step <= 6), round(size[0] / 4))
        first = (low + high)[axis] / 2 - abs(size[axis]) / 2
        values = step * np.arange(np.ceil(first / step), (first + abs(size[axis])) / step) + 0.0
        places = percent(np.c_[values, values])[:, axis].tolist()
        return [(at, f"{value:g}") for at, value in zip(places, values, strict=True) if 4 < at < 96]

    drawn = []
    for corners, name in boxes.items():
        (left, top), (right, bottom) = np.sort(percent(np.array(corners)).clip(0, 100), 0).tolist()
        drawn.append((name, left, top, round(right - left, 1), round(bottom - top, 1)))
    caption = "Points on the screen, in pixels" if on_screen else "Yaw and pitch (°), as this person saw it"
    placed: list[tuple[str, float, float, int]] = []
    for name, place in marks.items():
        x, y = percent(place).tolist()
        placed.append((name, x, y, sum(abs(x - mark[1]) < 18 and abs(y - mark[2]) < 12 for mark in placed)))
    return GazeMap(density_picture(percent(points) / 100, ASPECT), caption, ticks(0), ticks(1), placed, drawn)


def _directions_deg(coding: Coding, person: Person) -> dict[str, np.ndarray]:
    """The median yaw and pitch toward the lens, and toward those who were most in view with this person."""
    track = person.track
    rows = np.flatnonzero(person.readable)
    rows = rows[:: len(rows) // 2000 + 1]
    lines = {LENS: -track.origin_cam_mm[rows]}
    for other in sorted(coding.people, key=lambda other: -len(other.track))[:_MOST_MARKS]:
        theirs, apart_s = nearest_rows(other.track, track.start_s[rows])
        line = other.track.origin_cam_mm[theirs] - track.origin_cam_mm[rows]
        together = (apart_s == 0) & (other.track.tile[theirs] == track.tile[rows]) & np.isfinite(line).all(1)
        if other is not person and together.mean() > 0.1:
            lines[other.name] = line[together]
    return {name: np.median(yaw_pitch_deg(line), 0) for name, line in lines.items()}
