"""What the study report draws of one recording. It keeps none of the rows."""

from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from gazeline.events.coding import Coding, Person
from gazeline.events.rules import AWAY, LENS
from gazeline.events.spans import positions_by_value
from gazeline.events.tracks import BOX, Track
from gazeline.geometry.angles import angle_between_deg
from gazeline.reports.charts import series_colour
from gazeline.reports.gaze_maps import GazeMap, gaze_map
from gazeline.reports.pictures import face_pictures
from gazeline.reports.timeline import MOST_SPANS, Timeline

AWAY_COLOUR = "#aeb8c4"
_TARGET_COLOURS = [series_colour(index) for index in (1, 2, 3, 4, 5, 7)] + ["#7b5cb8", "#8c5a3c"]
_MOST_PEOPLE = 12
_MOST_FACES = 100
_MOST_TRIALS = 200
_BLINK_WIDTH = 4


@dataclass(frozen=True)
class FaceView:
    face_id: int
    person: str
    picture: str | None
    seen: str
    seen_s: float
    first_s: float  # from the recording's start
    last_s: float


@dataclass(frozen=True)
class PersonView:
    """Its paths are those of `Timeline`."""

    name: str
    picture: str | None
    seen: str
    looks: dict[str, str]
    sliced: bool
    shut: str
    gaze_map: GazeMap | None


@dataclass(frozen=True)
class RecordingView:
    source: str
    timeline: Timeline
    colours: dict[str, str]  # by target
    people: list[PersonView]
    mutual: list[tuple[str, str, str, int, float]]  # the two, their path, the number of times and the total
    trials: list[tuple[str, float, float]]  # each name, with its left and width in percent
    faces: list[FaceView]
    faces_left_out: int

    @property
    def targets(self) -> list[str]:
        """Those that someone looked at."""
        return [target for target in self.colours if any(target in person.looks for person in self.people)]


def area_colours(areas: list[str]) -> dict[str, str]:
    return dict(zip(areas, cycle(_TARGET_COLOURS)))


def view_recording(coding: Coding, areas: list[str], video: Path | None) -> RecordingView:
    timeline = Timeline(coding.recording.start_s, coding.recording.end_s)
    longest = sorted(coding.people, key=lambda person: -len(person.track))
    shown = [person for person in coding.people if person in longest[:_MOST_PEOPLE]]
    in_order = [*shown, *longest[_MOST_PEOPLE:]]
    colours = (
        {LENS: series_colour(0)} | area_colours([*areas, *(person.name for person in in_order)]) | {AWAY: AWAY_COLOUR}
    )
    faces, face_count = _faces(coding, timeline, video)
    mutual = [
        (person.name, other.name, timeline.path(spans), len(spans), float(np.diff(spans).sum()))
        for place, person in enumerate(shown)
        for other in shown[place + 1 :]
        if (spans := person.mutual.get(other.name)) is not None
    ]
    trials = [
        (name, timeline.percent(start_s), round(timeline.percent(end_s) - timeline.percent(start_s), 2))
        for name, start_s, end_s in coding.trials[:_MOST_TRIALS]
    ]
    people = [_person(coding, person, timeline, colours, faces) for person in shown]
    return RecordingView(
        coding.recording.source, timeline, colours, people, mutual, trials, faces, face_count - len(faces)
    )


def _person(
    coding: Coding, person: Person, timeline: Timeline, colours: dict[str, str], faces: list[FaceView]
) -> PersonView:
    own = (face for face in faces if face.person == person.name and face.picture)
    picture = max(((face.seen_s, face.picture) for face in own), default=(0, None))[1]
    looks = timeline.paths({target: person.looks[target] for target in colours if target in person.looks})
    shut = timeline.path(person.closures.blinks, _BLINK_WIDTH) + timeline.path(person.closures.long)
    sliced = sum(map(len, person.looks.values())) > MOST_SPANS
    return PersonView(
        person.name, picture, timeline.path(person.track.spans()), looks, sliced, shut, gaze_map(coding, person)
    )


def _faces(coding: Coding, timeline: Timeline, video: Path | None) -> tuple[list[FaceView], int]:
    """The ids that are in view the longest, and how many there are in all."""
    every = [
        (face_id, track, rows)
        for track in coding.recording.tracks
        for face_id, rows in positions_by_value(track["face_id"].astype(int)).items()
    ]
    shown = sorted(sorted(every, key=lambda face: -len(face[2]))[:_MOST_FACES], key=lambda face: face[0])
    shots = {face_id: shot for face_id, track, rows in shown if video and (shot := _best_shot(track, rows))}
    pictures = face_pictures(video, shots) if video else {}
    views = []
    for face_id, track, rows in shown:
        spans = track.spans(track["face_id"] == face_id)
        times_s = track.duration_s[rows].sum(), spans[0, 0] - timeline.start_s, spans[-1, 1] - timeline.start_s
        views.append(
            FaceView(face_id, track.person, pictures.get(face_id), timeline.path(spans, _BLINK_WIDTH), *times_s)
        )
    return views, len(every)


def _best_shot(track: Track, rows: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The time and box at which the face is most readable and most nearly frontal."""
    box_px = track.stack(*BOX)[rows]
    turn_deg = np.nan_to_num(angle_between_deg(track.head_cam[rows], -track.origin_cam_mm[rows]), nan=90)
    cost = turn_deg + 3 * np.nan_to_num(track["error_deg"][rows], nan=100)
    whole = np.isfinite(box_px).all(1) & (box_px[:, 2:] >= 1).all(1)
    best = np.where(whole, cost, np.inf).argmin()
    return (float(track.start_s[rows[best]]), box_px[best]) if whole.any() else None
