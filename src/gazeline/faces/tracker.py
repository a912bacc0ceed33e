"""Follows faces through a video, running each network only when it has something new to tell."""

import math
from collections import deque
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from gazeline.faces.appearance import Appearance
from gazeline.faces.finder import FaceFinder, Search, close_up, plan_searches
from gazeline.faces.follower import Follower, Motion
from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture, Square

_SEARCH_ROUND_S = 0.44  # every part of the frame is searched this often
_CUT_LEVELS = 20  # the mean change of brightness between frames that suggests a new scene

# Landmarks are renewed when the face looks this unlike the last time, or after this long.
_RENEW_UNLIKENESS = 0.2
_RENEW_S = 0.5
_ROUGH_UNLIKENESS = 0.4  # for a face that only a detector vouches for: its landmarks cost double and are rough anyway
_UNPROVEN_S = 2.0  # how long a face is followed by its pixels alone
_COVERED_LOGIT = 7.0  # below this the mesh misplaces the eyes by enough to be worth the iris network

_MEMORY_S = 8.0  # how long a lost face keeps its id
_WATCH_S = 1.0  # how long the place where it vanished is watched closely
_WATCH_EVERY_S = 0.1
_DOUBT_S = 0.25  # how long a face there may fail to match, as it does while half covered, before it gets a new id
_LOOKS_KEPT = 12
_LOOK_EVERY_S = 0.3
# Distances between appearances.
_SAME = 1.0
_NEARLY_SAME = 1.3
_SAME_IF_GRADUAL = 1.8
_CLEAR_LEAD = 0.25


class TrackedFace(NamedTuple):
    """A face as its landmarks last saw it, and its motion since."""

    face_id: int
    face: Face
    motion: Motion


class _Track:
    def __init__(self, face_id: int) -> None:
        self.face_id = face_id
        self.looks: deque[Appearance] = deque(maxlen=_LOOKS_KEPT)
        self.speed: complex = 0  # pixels a frame
        self.look_s = self.seen_s = self.watched_s = -math.inf
        self.doubted_s = math.inf

    def renew(self, picture: Picture, face: Face, look: Appearance, now_s: float) -> None:
        self.face, self.square, self.look = face, face.square, look
        self.follower = Follower(picture, face)
        self.renewed_s = self.tried_s = self.seen_s = now_s
        self.doubted_s = math.inf
        if now_s - self.look_s >= _LOOK_EVERY_S:
            self.looks.append(look)
            self.look_s = now_s

    def distance(self, look: Appearance) -> float:
        return min(look.distance(known) for known in (self.look, *self.looks))

    def could_reach(self, square: Square, now_s: float) -> bool:
        last = self.square
        apart = math.hypot(square.x_px - last.x_px, square.y_px - last.y_px) / last.side_px
        return apart < 1 + 3 * min(now_s - self.seen_s, 1) and 0.5 < square.side_px / last.side_px < 2


class FaceTracker:
    """Call it with the frames of one video in order. Ids count from 0; when unsure, it gives a new one."""

    def __init__(self, finder: FaceFinder | None = None) -> None:
        self._finder = finder or FaceFinder()
        self._ids = count()
        self._tracks: list[_Track] = []
        self._lost: list[_Track] = []
        self._now_s = self._searches_owed = 0.0
        self._searches_made = 0
        self._size_wh = (0, 0)
        self._scene = np.empty(0)
        self._previous: Picture | None = None

    def __call__(self, picture: Picture, elapsed_s: float) -> list[TrackedFace]:
        """The faces in the next frame, `elapsed_s` after the last, in the order of their ids."""
        self._now_s += elapsed_s
        new_scene = self._scene_changed(picture)
        self._lost = [track for track in self._lost if self._now_s - track.seen_s < _MEMORY_S]
        strangers: list[Face] = []
        for track in list(self._tracks):
            if not self._follow(track, picture, strangers):
                self._lose(track)
        self._drop_doubles()
        for face in strangers:
            if not any(face.square.coincides(track.square) for track in self._tracks):
                self._admit(face, picture, 0 if new_scene else _NEARLY_SAME)
        if searches := self._due_searches(elapsed_s, new_scene):
            for face in self._finder.search(picture, searches, [track.square for track in self._tracks]):
                self._admit(face, picture, 0 if new_scene else math.inf)
        self._previous = picture
        return [TrackedFace(track.face_id, track.face, track.follower.motion) for track in self._tracks]

    def _scene_changed(self, picture: Picture) -> bool:
        size_wh = (picture.width_px, picture.height_px)
        stride = max(size_wh) // 24 + 1
        before, self._scene = self._scene, picture.luma[::stride, ::stride].astype(np.int16)
        if size_wh != self._size_wh:
            self._size_wh, self._tracks, self._lost = size_wh, [], []
            return True
        return bool(np.abs(self._scene - before).sum() > _CUT_LEVELS * before.size)

    def _due_searches(self, elapsed_s: float, new_scene: bool) -> tuple[Search, ...]:
        """This frame's share of the round, and a look at where faces just vanished."""
        plan = plan_searches(*self._size_wh)
        self._searches_owed += len(plan) * (1 if new_scene else min(elapsed_s / _SEARCH_ROUND_S, 1))
        due, self._searches_owed = divmod(self._searches_owed + 1e-9, 1)
        searches = []
        for _ in range(int(due)):
            rounds, place = divmod(self._searches_made, len(plan))
            # Every other round is mirrored, so that a face missed once gets a different chance.
            searches.append(plan[place]._replace(mirrored=rounds % 2 == 1))
            self._searches_made += 1
        for track in self._lost:
            if self._now_s - track.seen_s < _WATCH_S and self._now_s - track.watched_s > _WATCH_EVERY_S - 1e-6:
                track.watched_s = self._now_s
                searches.append(close_up(track.square, "near"))
        return tuple(searches)

    def _follow(self, track: _Track, picture: Picture, strangers: list[Face]) -> bool:
        """Whether the track's face is still there. If someone else is in its place, they join `strangers`."""
        unlikeness = track.follower.follow(picture, track.speed)
        before, square = track.square, track.follower.motion.of_square(track.face.square)
        track.speed = complex(square.x_px - before.x_px, square.y_px - before.y_px)
        tried_s = self._now_s - track.tried_s
        if tried_s < _RENEW_S and unlikeness < (_ROUGH_UNLIKENESS if track.face.logit < 0 else _RENEW_UNLIKENESS):
            track.square, track.seen_s = square, self._now_s
            return True
        track.tried_s = self._now_s
        face = self._finder.relocate(picture, square, track.face)
        if not face:
            # What still looks as it did is still a face, whatever the networks make of this frame.
            if unlikeness > _ROUGH_UNLIKENESS or self._now_s - track.renewed_s > _UNPROVEN_S:
                return False
            track.square, track.seen_s = square, self._now_s
            return True
        look = Appearance.of(picture, face)
        distance = track.distance(look)
        if distance > _SAME and (distance > _SAME_IF_GRADUAL or self._changed_at_once(picture, face, look)):
            strangers.append(face)
            return False
        track.renew(picture, self._with_exact_eyes(picture, face), look, self._now_s)
        return True

    def _changed_at_once(self, picture: Picture, face: Face, look: Appearance) -> bool:
        """Whether the last frame showed something else there, as at a cut from one person to another."""
        return Appearance.of(self._previous or picture, face).distance(look) > _SAME

    def _with_exact_eyes(self, picture: Picture, face: Face) -> Face:
        return face if face.logit > _COVERED_LOGIT else self._finder.eye_locator.refine(picture, face)

    def _drop_doubles(self) -> None:
        """Of two tracks on one face, keep the one whose past is more like it."""
        for pair in combinations(list(self._tracks), 2):
            if pair[0].square.coincides(pair[1].square) and all(track in self._tracks for track in pair):
                self._lose(max(reversed(pair), key=lambda track: track.look.distance(track.looks[0])))

    def _lose(self, track: _Track) -> None:
        self._tracks.remove(track)
        self._lost.append(track)
        track.speed = 0

    def _admit(self, face: Face, picture: Picture, doubt_below: float) -> None:
        """Give the face a lost id or a new one; or none yet, if it is in a lost face's place and not too unlike it."""
        look, now_s = Appearance.of(picture, face), self._now_s
        distances = {track: track.distance(look) for track in self._lost if track.could_reach(face.square, now_s)}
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
        track.renew(picture, self._with_exact_eyes(picture, face), look, now_s)
        self._tracks.append(track)
        self._tracks.sort(key=lambda track: track.face_id)
