"""Who is who in one recording: which face ids are the same person, and what has been seen of each."""

import math
from collections.abc import Sequence

import numpy as np

from gazeline.estimation.result import EYES_CLOSED, OK, Gazes
from gazeline.faces.signature import SIGNATURE_LENGTH, unlikeness

# Signatures further apart than this are two people's.
PLAINLY_DIFFERENT = 0.65
# Heads side by side are 400 mm apart or more, and someone standing behind is over half as far again.
_SEAT_RADIUS_MM = 200.0
_SEAT_DEPTH_RATIO = 1.5
_NEAR_SEAT = 1.8
_SEAT_WEIGHT = 0.1  # against unlikeness, where several known people could be a face

# Leaning in closer than people sit gives no better claim.
_SITTING_MM = 650.0
_READABLE = {OK: 1.0, EYES_CLOSED: 0.5}
_UNREADABLE = 0.1
# No head stays this still for this long; a picture on the wall does.
_STILL_MM, _STILL_S = 1.5, 2.0

_REMATCH_S = 0.5
_MAX_PEOPLE_KEPT = 64

# Where each sum over time lies in an `Evidence`.
_SECONDS, _SQUARES, _MERIT = 0, 1, 2
_ORIGIN, _SIGNATURE = slice(3, 6), slice(6, 6 + SIGNATURE_LENGTH)
_SEATS, _PER_SEAT = 6 + SIGNATURE_LENGTH, 3


def seat_distance(origin_cam_mm: Sequence[float], seat_cam_mm: Sequence[float]) -> float:
    """How far a face is from a seat. Up to 1, it can be the same person shifting in their chair.

    >>> seat_distance((100, 0, 600), (0, 0, 600))
    0.5
    """
    sideways = math.dist(origin_cam_mm[:2], seat_cam_mm[:2]) / _SEAT_RADIUS_MM
    return math.hypot(sideways, math.log(origin_cam_mm[2] / seat_cam_mm[2], _SEAT_DEPTH_RATIO))


class Evidence:
    """Sums over the time in view. They add up, so a track's can move from one person to another."""

    def __init__(self, seats: int) -> None:
        self.sums = np.zeros(_SEATS + _PER_SEAT * seats)
        self.last_seen_s = -math.inf

    @property
    def seen_s(self) -> float:
        return float(self.sums[_SECONDS])

    @property
    def origin_cam_mm(self) -> list[float]:
        return (self.sums[_ORIGIN] / self.seen_s).tolist()

    @property
    def signature(self) -> np.ndarray | None:
        length = math.sqrt(self.sums[_SIGNATURE] @ self.sums[_SIGNATURE])
        return self.sums[_SIGNATURE] / length if length > 1e-6 else None

    @property
    def is_still(self) -> bool:
        x_mm, y_mm, _ = self.origin_cam_mm
        return self.seen_s >= _STILL_S and self.sums[_SQUARES] / self.seen_s - x_mm**2 - y_mm**2 < _STILL_MM**2

    def merit(self, seat: int | None = None) -> float:
        """From 0 to 1: readable eyes, times size in the picture or, for one of the seats, nearness to it."""
        return float(self.sums[_MERIT if seat is None else _SEATS + _PER_SEAT * seat]) / self.seen_s

    def seconds_at(self, seat: int) -> tuple[float, float]:
        """The time in a seat, and the time in or near it."""
        _, inside_s, near_s = self.sums[_SEATS:].reshape(-1, _PER_SEAT)[seat].round(6).tolist()
        return inside_s, near_s


class Person(Evidence):
    """`number` is the face id under which they first appeared."""

    def __init__(self, seats: int, number: int) -> None:
        super().__init__(seats)
        self.number, self.tracks = number, 0


class _Track(Evidence):
    def __init__(self, seats: int, face_id: int) -> None:
        super().__init__(seats)
        self.alone = self.person = Person(seats, face_id)
        self.person.tracks = 1
        self.seen_beside: set[_Track] = set()
        self.matched_s = -math.inf


class Roster:
    """Takes the frames of one recording in order. A face joins the person whom it resembles, or else is a new one.

    Two faces seen together are two people. A face that cannot be told by its signature goes by where it sits.
    """

    def __init__(self, seats_cam_mm: Sequence[Sequence[float]] = ()) -> None:
        self._seats_cam_mm = seats_cam_mm
        self._tracks: dict[int, _Track] = {}
        self._in_view: list[_Track] = []
        self.people: list[Person] = []
        self.now_s = 0.0

    def add(self, gazes: Gazes, elapsed_s: float) -> list[Person]:
        """Count a frame in. Returns who each of its faces is, as far as is known now."""
        self.now_s += elapsed_s
        tracks = [self._tracks.get(face_id) or self._start(face_id) for face_id in gazes.face_id.tolist()]
        changed = tracks != self._in_view
        for row, track in enumerate(tracks):
            self._count(track, gazes, row, elapsed_s)
            if changed:
                track.seen_beside.update(other for other in tracks if other is not track)
        # A track that ends gets its last word, with all that was seen of it.
        for track in dict.fromkeys(self._in_view + tracks) if changed else tracks:
            if changed or self.now_s - track.matched_s >= _REMATCH_S:
                self._match(track)
        self._in_view = tracks
        return [track.person for track in tracks]

    def person(self, face_id: int) -> Person:
        return self._tracks[face_id].person

    def _start(self, face_id: int) -> _Track:
        track = self._tracks[face_id] = _Track(len(self._seats_cam_mm), face_id)
        self.people.append(track.person)
        return track

    def _count(self, track: _Track, gazes: Gazes, row: int, elapsed_s: float) -> None:
        x_mm, y_mm, z_mm = origin = gazes.origin_cam_mm[row].tolist()
        readable = _READABLE.get(gazes.status[row], _UNREADABLE)
        # The face's area, where being off to the side counts as being farther.
        size = min(_SITTING_MM / (z_mm + math.hypot(x_mm, y_mm)), 1) ** 2
        seen = np.zeros(len(track.sums))
        seen[: _SIGNATURE.start] = 1, x_mm**2 + y_mm**2, readable * size, *origin
        if gazes.signature.size and not math.isnan(gazes.signature[row, 0]):
            seen[_SIGNATURE] = gazes.signature[row]
        for seat, seat_cam_mm in enumerate(self._seats_cam_mm):
            distance = seat_distance(origin, seat_cam_mm)
            at_seat = readable * math.exp(-2 * distance**2), distance <= 1, distance <= _NEAR_SEAT
            seen[_SEATS:].reshape(-1, _PER_SEAT)[seat] = at_seat
        seen *= elapsed_s
        for evidence in track, track.person:
            evidence.sums += seen
            evidence.last_seen_s = self.now_s

    def _match(self, track: _Track) -> None:
        track.matched_s, before = self.now_s, track.person
        before.sums -= track.sums
        before.tracks -= 1
        others = {other.person for other in track.seen_beside}
        # Only someone who came earlier, or a series of short tracks would split into pairs.
        earlier = (person for person in self.people if person.tracks and person.number < track.alone.number)
        costs = {person: _cost(track, person) for person in earlier if person not in others}
        best = min(costs, key=costs.__getitem__, default=None)
        track.person = person = best if best and costs[best] < math.inf else track.alone
        person.sums += track.sums
        person.tracks += 1
        if person is not before:
            person.last_seen_s = max(person.last_seen_s, track.last_seen_s)
            self.people = [one for one in dict.fromkeys([*self.people, person]) if one.tracks]
        if len(self.people) > _MAX_PEOPLE_KEPT:
            self.people.remove(min(self.people, key=lambda one: (one.last_seen_s == self.now_s, one.sums[_MERIT])))


def _cost(track: Evidence, person: Evidence) -> float:
    apart = seat_distance(track.origin_cam_mm, person.origin_cam_mm)
    if (own := track.signature) is None or (known := person.signature) is None:
        return PLAINLY_DIFFERENT + _SEAT_WEIGHT * apart if apart <= 1 else math.inf
    unlike = unlikeness(own, known)
    return unlike + _SEAT_WEIGHT * apart if unlike < PLAINLY_DIFFERENT else math.inf
