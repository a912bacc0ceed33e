"""All the events of one recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gazeline.events.areas import Area
from gazeline.events.blinks import Closures, find_closures
from gazeline.events.fixations import Fixation, find_fixations
from gazeline.events.looks import find_looks
from gazeline.events.spans import intersection, time_within_s
from gazeline.events.targets import Surroundings, judge_rows
from gazeline.events.tracks import Recording, Track
from gazeline.events.trials import Trial

MIN_MUTUAL_S = 0.1


class Event(NamedTuple):
    start_s: float
    end_s: float
    event: str
    target: str = ""
    screen_x_px: float | None = None
    screen_y_px: float | None = None


@dataclass(frozen=True, eq=False)
class Person:
    """What one person did. `looks` and `mutual` hold spans, by target and by partner."""

    track: Track
    readable: np.ndarray  # (N,) usable rows outside blinks
    closures: Closures
    looks: dict[str, np.ndarray]
    fixations: list[Fixation]
    mutual: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.track.person

    def events(self) -> list[Event]:
        """In the order of time. A fixation's target is that of the look in which most of it lies."""
        kinds = {"look": self.looks, "mutual_gaze": self.mutual}
        kinds |= {"blink": {"": self.closures.blinks}, "eyes_closed": {"": self.closures.long}}
        events = [
            Event(start_s, end_s, kind, target)
            for kind, by_target in kinds.items()
            for target, spans in by_target.items()
            for start_s, end_s in spans.tolist()
        ]
        return sorted([*events, *self._fixation_events()], key=lambda event: event[:3])

    def _fixation_events(self) -> Iterator[Event]:
        start_s, end_s = np.reshape(self.fixations, (-1, 4)).T[:2]
        targets = np.full(len(start_s), "", object)
        for target, spans in self.looks.items():
            targets[time_within_s(spans, start_s, end_s) > (end_s - start_s) / 2] = target
        for fixation, target in zip(self.fixations, targets, strict=True):
            yield Event(fixation.start_s, fixation.end_s, "fixation", target, fixation.x_px, fixation.y_px)


@dataclass(frozen=True, eq=False)
class Coding:
    recording: Recording
    people: list[Person]
    areas: Sequence[Area]
    trials: Sequence[Trial]


def code_recording(recording: Recording, areas: Sequence[Area] = (), trials: Sequence[Trial] = ()) -> Coding:
    around = Surroundings(recording.tracks, areas, trials)
    people = {}
    for track in recording.tracks:
        closures = find_closures(track)
        readable = track.usable & ~closures.blinking
        looks = find_looks(track, judge_rows(track, readable, around), closures.blinking)
        people[track.person] = Person(track, readable, closures, looks, find_fixations(track, readable))
    for name, person in people.items():
        for target, spans in person.looks.items():
            if target in people and name in people[target].looks:
                both = intersection(spans, people[target].looks[name])
                if len(both := both[both[:, 1] - both[:, 0] >= MIN_MUTUAL_S - 1e-4]):
                    person.mutual[target] = both
    return Coding(recording, list(people.values()), areas, trials)
