"""The faces of a video: who comes, who goes, and which id each has."""

import math
from itertools import combinations, count

import numpy as np

from gazeline.faces.appearance import Appearance
from gazeline.faces.finder import FaceFinder
from gazeline.faces.judge import candidates
from gazeline.faces.landmarker import Face
from gazeline.faces.past import Past
from gazeline.faces.patrol import Patrol, slack_for
from gazeline.faces.picture import Picture
from gazeline.faces.searches import Search, close_up, plan_searches
from gazeline.faces.signature import signature_of
from gazeline.faces.track import SAME, Step, Track, TrackedFace

# The frame is sampled at about this many points along its longer side, to see how much it changes.
_SAMPLES_ALONG = 24
# A jump, as at a cut or in a time-lapse: this share of the samples changes by this many levels of brightness.
_JUMP_SHARE, _JUMP_LEVELS = 0.2, 20

_MEMORY_S = 8.0  # how long a lost face keeps its id
_WATCH_S = 1.0  # how long the place where it vanished is watched closely
_WATCH_EVERY_S = 0.1
_DOUBT_S = 0.25  # how long a face there may fail to match, as it does while half covered, before it gets a new id

# Distances between appearances.
_NEARLY_SAME = 1.3
_CLEAR_LEAD = 0.25


class FaceTracker:
    """Call it with the frames of one video in order. Ids count from 0; when unsure, it gives a new one.

    With `hindsight`, a newcomer is also added to the lists that it returned for the last `open_frames` frames. Few of
    their frames are then lost, so it searches less often.
    """

    def __init__(self, finder: FaceFinder | None = None, hindsight: bool = False) -> None:
        self._finder, self._hindsight = finder or FaceFinder(), hindsight
        self._ids = count()
        self._now_s = 0.0
        self._restart((1, 1))

    def _restart(self, size_wh: tuple[int, int]) -> None:
        """Frames of another size are read as a video of their own. Only the ids count on."""
        self._size_wh, self._samples = size_wh, np.empty(0)
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._patrol, self._past = Patrol(size_wh), Past(size_wh, self._hindsight)
        self._previous: Picture | None = None

    @property
    def open_frames(self) -> int:
        return len(self._past)

    def __call__(self, picture: Picture, elapsed_s: float) -> list[TrackedFace]:
        """The faces in the next frame, `elapsed_s` after the last, in the order of their ids."""
        self._now_s += elapsed_s
        if jumped := self._picture_jumped(picture):
            self.look_back()
        step = Step(self._previous, picture, self._now_s, jumped)
        self._lost = [track for track in self._lost if self._now_s - track.seen_s < _MEMORY_S]
        strangers: list[Face] = []
        for track in list(self._tracks):
            if not track.follow(step, strangers):
                self._lose(track)
        self._drop_doubles()
        # A face that was there a frame ago, and that nothing can follow, has jumped even if the room has not.
        jumped |= any(track.broke_off_s == self._now_s for track in self._lost)
        for face in strangers:
            if not any(face.square.coincides(track.square) for track in self._tracks):
                self._admit(face, step, 0 if jumped else _NEARLY_SAME)
        self._look_for_newcomers(step, elapsed_s, jumped)
        self._previous, faces = picture, [track.latest for track in self._tracks]
        self._past.add(step, faces)
        return faces

    def look_back(self) -> None:
        """Search the whole of the latest frame, if it is the last of its shot and a newcomer could be traced back."""
        if (step := self._past.latest) and not step.jumped:
            known = [track.square for track in self._tracks]
            for face in self._finder.search(step.picture, plan_searches(*self._size_wh), known):
                self._admit(face, step, math.inf)

    def _picture_jumped(self, picture: Picture) -> bool:
        if (size_wh := (picture.width_px, picture.height_px)) != self._size_wh:
            self.look_back()
            self._restart(size_wh)
        stride = max(size_wh) // _SAMPLES_ALONG + 1
        before, self._samples = self._samples, picture.luma[::stride, ::stride].astype(np.int16)
        return not before.size or bool(
            np.count_nonzero(np.abs(self._samples - before) > _JUMP_LEVELS) > _JUMP_SHARE * before.size
        )

    def _look_for_newcomers(self, step: Step, elapsed_s: float, jumped: bool) -> None:
        known, slack = [track.square for track in self._tracks], slack_for(self._past.reach_s(elapsed_s))
        due = self._patrol.due(elapsed_s, jumped, known, slack)
        if not (searches := (*due, *self._watches(slack), *self._patrol.second_looks(step.now_s, known))):
            return
        detections = candidates(self._finder.scan(step.picture, search) for search in searches)
        faces, near_misses = self._finder.confirm(step.picture, detections, known, thorough=bool(due))
        for face in faces:
            self._admit(face, step, 0 if jumped else math.inf)
        if slack > 1:
            for square in near_misses:
                self._patrol.suspect(square, step.now_s)

    def _watches(self, slack: float) -> list[Search]:
        """Close-ups of where faces just vanished."""
        searches = []
        for track in self._lost:
            is_due = self._now_s - track.watched_s > slack * _WATCH_EVERY_S - 1e-6
            if is_due and self._now_s - track.seen_s < _WATCH_S:
                track.watched_s = self._now_s
                searches.append(close_up(track.square, "near"))
        return searches

    def _drop_doubles(self) -> None:
        """Of two tracks on one face, keep the one whose past is more like it."""
        for pair in combinations(list(self._tracks), 2):
            if pair[0].square.coincides(pair[1].square) and all(track in self._tracks for track in pair):
                self._lose(max(reversed(pair), key=lambda track: track.appearance.distance(track.gallery[0])))

    def _lose(self, track: Track) -> None:
        self._tracks.remove(track)
        self._lost.append(track)
        track.speed = 0

    def _admit(self, face: Face, step: Step, doubt_below: float) -> None:
        """Give the face a lost id or a new one; or none yet, if it is in a lost face's place and not too unlike it."""
        appearance, signature, now_s = Appearance.of(step.picture, face), signature_of(step.picture, face), step.now_s
        nearby = [track for track in self._lost if track.could_reach(face.square, now_s)]
        distances = {track: max(track.distance(appearance), SAME * track.rules_out(signature)) for track in nearby}
        best, second = [*sorted(distances.values()), math.inf, math.inf][:2]
        if best < SAME and second - best > _CLEAR_LEAD:
            track = min(distances, key=distances.__getitem__)
            self._lost.remove(track)
        else:
            for lost, distance in distances.items():
                if distance < doubt_below and now_s - lost.seen_s < _WATCH_S and lost.square.coincides(face.square):
                    lost.doubted_s = min(lost.doubted_s, now_s)
                    if now_s - lost.doubted_s < _DOUBT_S:
                        return
            track = Track(next(self._ids), self._finder)
        track.renew(step, face, appearance, signature)
        self._past.trace(track, step)
        self._tracks.append(track)
        self._tracks.sort(key=lambda track: track.face_id)
