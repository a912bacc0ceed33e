"""Follows faces through a video, running each network only when it has something new to tell."""

import math
from collections import deque
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from gazeline.faces.appearance import Appearance
from gazeline.faces.finder import FaceFinder
from gazeline.faces.follower import Follower, Motion
from gazeline.faces.landmarker import Face
from gazeline.faces.patrol import Patrol
from gazeline.faces.picture import Picture, Square
from gazeline.faces.searches import Search, close_up
from gazeline.faces.signature import SIGNATURE_LENGTH, signature_of, unlikeness
from gazeline.geometry.angles import unit

# The frame is sampled at about this many points along its longer side, to see how much it changes.
_SAMPLES_ALONG = 24
# A jump, as at a cut or in a time-lapse: this share of the samples changes by this many levels of brightness.
_JUMP_SHARE, _JUMP_LEVELS = 0.2, 20

# Landmarks are renewed when the face looks this unlike the last time, or after this long.
_RENEW_UNLIKENESS = 0.2
_RENEW_S = 0.5
# Seconds and unlikeness, for a face that only a detector vouches for: its landmarks cost double and are rough anyway.
_ROUGH_RENEWAL = (1.0, 0.5)
_ROUGH_UNLIKENESS = 0.4  # up to this, a face still looks as it did
_PROVEN_LOGIT = 7.0
_UNPROVEN_S = 2.0  # how long a face is followed by its pixels alone
_COVERED_LOGIT = 7.0  # below this the mesh misplaces the eyes by enough to be worth the iris network

_MEMORY_S = 8.0  # how long a lost face keeps its id
_WATCH_S = 1.0  # how long the place where it vanished is watched closely
_WATCH_EVERY_S = 0.1
_DOUBT_S = 0.25  # how long a face there may fail to match, as it does while half covered, before it gets a new id
# A lost face is looked for within this many of its widths, and this many more after a second.
_REACH_SIDES, _LATER_REACH_SIDES = 1, 3
_MAX_SIZE_RATIO = 2

_GALLERY_SIZE = 12
_GALLERY_EVERY_S = 0.3
# Distances between appearances.
_NOTICEABLE = 0.4
_SAME = 1.0
_NEARLY_SAME = 1.3
_SAME_IF_GRADUAL = 1.8
_CLEAR_LEAD = 0.25

_SIGNATURE_EVERY_S = 1.0
# Unlikeness of signatures. It is stricter than between people, since a needless new id costs little.
_OTHER_SIGNATURE = 0.55


class TrackedFace(NamedTuple):
    """A face as its landmarks last saw it, its motion since, and its mean signature if it has been clearly seen."""

    face_id: int
    face: Face
    motion: Motion
    signature: np.ndarray | None = None


class _Track:
    def __init__(self, face_id: int) -> None:
        self.face_id = face_id
        self.gallery: deque[Appearance] = deque(maxlen=_GALLERY_SIZE)
        self.signature: np.ndarray | None = None
        self._signature_sum = np.zeros(SIGNATURE_LENGTH)
        self.speed: complex = 0  # pixels a frame
        self.gallery_s = self.signed_s = self.broke_off_s = self.seen_s = self.watched_s = -math.inf
        self.doubted_s = math.inf

    def renew(
        self, picture: Picture, face: Face, appearance: Appearance, signature: np.ndarray | None, now_s: float
    ) -> None:
        self.face, self.square, self.appearance = face, face.square, appearance
        self.follower = Follower(picture, face)
        self.renewed_s = self.tried_s = self.seen_s = now_s
        self.doubted_s = math.inf
        if now_s - self.gallery_s >= _GALLERY_EVERY_S:
            self.gallery.append(appearance)
            self.gallery_s = now_s
        if signature is not None:
            self._signature_sum += signature
            self.signature, self.signed_s = unit(self._signature_sum), now_s

    def distance(self, appearance: Appearance) -> float:
        return min(appearance.distance(known) for known in (self.appearance, *self.gallery))

    def rules_out(self, signature: np.ndarray | None) -> bool:
        known = self.signature
        return signature is not None and known is not None and unlikeness(signature, known) > _OTHER_SIGNATURE

    def could_reach(self, square: Square, now_s: float) -> bool:
        last = self.square
        apart = math.hypot(square.x_px - last.x_px, square.y_px - last.y_px) / last.side_px
        near = apart < _REACH_SIDES + _LATER_REACH_SIDES * min(now_s - self.seen_s, 1)
        return near and 1 / _MAX_SIZE_RATIO < square.side_px / last.side_px < _MAX_SIZE_RATIO


class FaceTracker:
    """Call it with the frames of one video in order. Ids count from 0; when unsure, it gives a new one."""

    def __init__(self, finder: FaceFinder | None = None) -> None:
        self._finder = finder or FaceFinder()
        self._ids = count()
        self._now_s = 0.0
        self._restart((1, 1))

    def _restart(self, size_wh: tuple[int, int]) -> None:
        """Frames of another size are read as a video of their own. Only the ids count on."""
        self._size_wh, self._samples = size_wh, np.empty(0)
        self._tracks: list[_Track] = []
        self._lost: list[_Track] = []
        self._patrol = Patrol(size_wh)
        self._previous: Picture | None = None

    def __call__(self, picture: Picture, elapsed_s: float) -> list[TrackedFace]:
        """The faces in the next frame, `elapsed_s` after the last, in the order of their ids."""
        self._now_s += elapsed_s
        jumped = self._picture_jumped(picture)
        self._lost = [track for track in self._lost if self._now_s - track.seen_s < _MEMORY_S]
        strangers: list[Face] = []
        for track in list(self._tracks):
            if not self._follow(track, picture, jumped, strangers):
                self._lose(track)
        self._drop_doubles()
        # A face that was there a frame ago, and that nothing can follow, has jumped even if the room has not.
        jumped |= any(track.broke_off_s == self._now_s for track in self._lost)
        for face in strangers:
            if not any(face.square.coincides(track.square) for track in self._tracks):
                self._admit(face, picture, 0 if jumped else _NEARLY_SAME)
        known = [track.square for track in self._tracks]
        if searches := (*self._patrol.due(elapsed_s, jumped, known), *self._watches()):
            for face in self._finder.search(picture, searches, known):
                self._admit(face, picture, 0 if jumped else math.inf)
        self._previous = picture
        return [TrackedFace(one.face_id, one.face, one.follower.motion, one.signature) for one in self._tracks]

    def _picture_jumped(self, picture: Picture) -> bool:
        if (size_wh := (picture.width_px, picture.height_px)) != self._size_wh:
            self._restart(size_wh)
        stride = max(size_wh) // _SAMPLES_ALONG + 1
        before, self._samples = self._samples, picture.luma[::stride, ::stride].astype(np.int16)
        return not before.size or bool((np.abs(self._samples - before) > _JUMP_LEVELS).mean() > _JUMP_SHARE)

    def _watches(self) -> list[Search]:
        """Close-ups of where faces just vanished."""
        searches = []
        for track in self._lost:
            if self._now_s - track.seen_s < _WATCH_S and self._now_s - track.watched_s > _WATCH_EVERY_S - 1e-6:
                track.watched_s = self._now_s
                searches.append(close_up(track.square, "near"))
        return searches

    def _follow(self, track: _Track, picture: Picture, jumped: bool, strangers: list[Face]) -> bool:
        """Whether the track's face is still there. If someone else is in its place, they join `strangers`."""
        change = track.follower.follow(picture, track.speed)
        if change == 1:
            track.broke_off_s = self._now_s
        before, square = track.square, track.follower.motion.of_square(track.face.square)
        track.speed = complex(square.x_px - before.x_px, square.y_px - before.y_px)
        tried_s = self._now_s - track.tried_s
        most_s, most_change = _ROUGH_RENEWAL if track.face.logit < 0 else (_RENEW_S, _RENEW_UNLIKENESS)
        if tried_s < most_s and change < most_change:
            track.square, track.seen_s = square, self._now_s
            return True
        track.tried_s = self._now_s
        face = self._finder.relocate(picture, square, track.face)
        # After a jump, the place of a face that cannot be followed proves nothing.
        if not face or (jumped and change > _ROUGH_UNLIKENESS and face.logit < _PROVEN_LOGIT):
            # What still looks as it did is still a face, whatever the networks make of this frame.
            if change > _ROUGH_UNLIKENESS or self._now_s - track.renewed_s > _UNPROVEN_S:
                return False
            track.square, track.seen_s = square, self._now_s
            return True
        appearance = Appearance.of(picture, face)
        distance, signature = track.distance(appearance), None
        if distance > _NOTICEABLE or self._now_s - track.signed_s >= _SIGNATURE_EVERY_S:
            signature = signature_of(picture, face)
        at_once = (distance > _SAME or track.rules_out(signature)) and self._changed_at_once(
            face, appearance, signature
        )
        if at_once or distance > _SAME_IF_GRADUAL:
            if at_once and signature is not None:
                track.broke_off_s = self._now_s
            strangers.append(face)
            return False
        track.renew(picture, self._with_exact_eyes(picture, face), appearance, signature, self._now_s)
        return True

    def _changed_at_once(self, face: Face, appearance: Appearance, signature: np.ndarray | None) -> bool:
        """Whether the last frame showed something else there, as at a cut from one person to another."""
        if not self._previous or Appearance.of(self._previous, face).distance(appearance) > _SAME:
            return True
        before = signature_of(self._previous, face)
        return signature is not None and before is not None and unlikeness(signature, before) > _OTHER_SIGNATURE

    def _with_exact_eyes(self, picture: Picture, face: Face) -> Face:
        return face if face.logit > _COVERED_LOGIT else self._finder.eye_locator.refine(picture, face)

    def _drop_doubles(self) -> None:
        """Of two tracks on one face, keep the one whose past is more like it."""
        for pair in combinations(list(self._tracks), 2):
            if pair[0].square.coincides(pair[1].square) and all(track in self._tracks for track in pair):
                self._lose(max(reversed(pair), key=lambda track: track.appearance.distance(track.gallery[0])))

    def _lose(self, track: _Track) -> None:
        self._tracks.remove(track)
        self._lost.append(track)
        track.speed = 0

    def _admit(self, face: Face, picture: Picture, doubt_below: float) -> None:
        """Give the face a lost id or a new one; or none yet, if it is in a lost face's place and not too unlike it."""
        appearance, signature, now_s = Appearance.of(picture, face), signature_of(picture, face), self._now_s
        nearby = [track for track in self._lost if track.could_reach(face.square, now_s)]
        distances = {track: max(track.distance(appearance), _SAME * track.rules_out(signature)) for track in nearby}
        best, second = [*sorted(distances.values()), math.inf, math.inf][:2]
        if best < _SAME and second - best > _CLEAR_LEAD:
            track = min(distances, key=distances.__getitem__)
            self._lost.remove(track)
        else:
            for lost, distance in distances.items():
                if distance < doubt_below and now_s - lost.seen_s < _WATCH_S and lost.square.coincides(face.square):
                    lost.doubted_s = min(lost.doubted_s, now_s)
                    if now_s - lost.doubted_s < _DOUBT_S:
                        return
            track = _Track(next(self._ids))
        track.renew(picture, self._with_exact_eyes(picture, face), appearance, signature, now_s)
        self._tracks.append(track)
        self._tracks.sort(key=lambda track: track.face_id)
