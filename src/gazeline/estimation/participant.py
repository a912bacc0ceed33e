"""The one rule for who the participant is: the person with the best claim, by time in view, size and readable eyes.

With a calibration, its seat takes the place of size, and its signature has a say. A file is judged once, with
hindsight. A live source is judged as it goes, so there a claim must be clearly better to take over.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gazeline.calibration.stored import Calibration
from gazeline.estimation.people import PLAINLY_DIFFERENT, Person, Roster
from gazeline.estimation.result import Gazes
from gazeline.faces.signature import unlikeness

# Unlikeness to a calibration's signature. Another day and another light stay below this.
_RECOGNISED = 0.55
# What is left of the claim of a face that shows no signature, that is not recognised, or that never moves.
_UNTOLD, _DOUBTFUL, _STILL = 0.05, 0.02, 0.6

# Live, a claim grows for this long, so that an early start is no lasting advantage.
_FULL_CLAIM_S = 3.0
# How many times better it must be to take over; more for someone who may be only passing.
_CLEARLY_BETTER, _PASSER_BY_BETTER = 2.0, 4.0
# Without a calibration, the seat is free after this long, for someone who is about as well placed.
_SEAT_FREE_S, _ABOUT_AS_GOOD = 30.0, 0.5


class Seating:
    """Who is the participant in one recording, and who each companion of a calibration is. Seat 0 is the former's."""

    def __init__(self, calibration: Calibration | None = None) -> None:
        self.calibration = calibration
        self._owners = calibration.people if calibration else ()
        self._signatures = [np.array(owner.signature) if owner.signature else None for owner in self._owners]
        self.roster = Roster([owner.seat_cam_mm for owner in self._owners])
        self.seated: list[Person | None] = [None] * max(len(self._owners), 1)
        self._gone: Person | None = None

    def follow(self, gazes: Gazes, elapsed_s: float) -> None:
        """Count in the next frame of a live source, and let a clearly better claim take over."""
        in_view = self.roster.add(gazes, elapsed_s)
        if len(self.seated) > 1 and in_view:
            self.decide()
        elif in_view and in_view != self.seated:
            self.seated = [self._successor(self.seated[0], in_view)]

    def decide(self) -> None:
        """Judge by all that `roster` has seen."""
        claims = [
            (self._claim(person, seat), seat, person)
            for seat in range(len(self.seated))
            for person in self.roster.people
        ]
        self.seated = [None] * len(self.seated)
        for claim, seat, person in sorted(claims, key=lambda one: -one[0]):
            if claim and not self.seated[seat] and person not in self.seated:
                self.seated[seat] = person

    def ranked(self) -> list[Person]:
        """Everyone, the best claim first."""
        return sorted(self.roster.people, key=lambda person: -self._claim(person))

    def mark(self, gazes: Gazes) -> Gazes:
        """Fill `person` and `is_participant` for a frame that has been counted in."""
        people = list(map(self.roster.person, gazes.face_id.tolist()))
        return replace(
            gazes,
            person=np.array([person.number for person in people], int),
            is_participant=np.array([person is self.seated[0] for person in people], bool),
        )

    @property
    def calibrations(self) -> dict[int, Calibration]:
        """By `person`."""
        return {person.number: owner for person, owner in zip(self.seated, self._owners, strict=False) if person}

    def doubt(self) -> str | None:
        """What the user should know, if people were seen and the calibration's owner may not be among them."""
        if not (self._owners and self.roster.people) or any(self.seated[1:]):
            return None
        if chosen := self.seated[0]:
            owners, own = self._signatures[0], chosen.signature
            unlike = owners is not None and own is not None and unlikeness(own, owners) > _RECOGNISED
            return (
                "the face in the seat is not much like the calibrated one: check that it is theirs" if unlike else None
            )
        if any(person.seconds_at(0)[0] for person in self.roster.people):
            return "the calibration was not applied, as the face in its seat is plainly someone else's"
        return "the calibration was not applied, as nobody sits where it was made"

    def _claim(self, person: Person, seat: int = 0, most_s: float = np.inf) -> float:
        seen_s = min(person.seen_s, most_s)
        if not self._owners:
            return seen_s * person.merit() * (_STILL if person.is_still else 1)
        owners, own = self._signatures[seat], person.signature
        in_seat_s, near_seat_s = person.seconds_at(seat)
        if owners is None or own is None:
            return seen_s * person.merit(seat) * _UNTOLD * bool(in_seat_s)
        unlike = unlikeness(own, owners)
        if unlike > PLAINLY_DIFFERENT or not (near_seat_s if unlike < _RECOGNISED else in_seat_s):
            return 0.0
        return seen_s * person.merit(seat) * (1 if unlike < _RECOGNISED else _DOUBTFUL)

    def _successor(self, holder: Person | None, in_view: Sequence[Person]) -> Person | None:
        def claim(person: Person) -> float:
            return self._claim(person, most_s=_FULL_CLAIM_S)

        best = max(in_view, key=claim)
        if holder is None or not holder.tracks or not claim(holder):
            return best if claim(best) else None
        if self._gone in in_view and holder not in in_view:
            holder, self._gone = self._gone, holder
            return holder
        if claim(best) > claim(holder) * (_CLEARLY_BETTER if best.seen_s >= _FULL_CLAIM_S else _PASSER_BY_BETTER):
            return best
        seat_free = not self._owners and self.roster.now_s - holder.last_seen_s > _SEAT_FREE_S
        if seat_free and not best.is_still and claim(best) > _ABOUT_AS_GOOD * claim(holder):
            self._gone = holder
            return best
        return holder


def participant_only(gazes: Gazes) -> Gazes:
    """Leave everyone else out, and note who that was."""
    if gazes.is_participant.all():
        return gazes
    return replace(gazes[gazes.is_participant], set_aside=tuple(gazes.person[~gazes.is_participant].tolist()))
