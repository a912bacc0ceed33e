"""One face from frame to frame, running each network only when it has something new to tell."""

import copy
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gazeline.faces.appearance import Appearance
from gazeline.faces.eyes import eyes_are_whole, refined
from gazeline.faces.follower import Follower, Motion
from gazeline.faces.judge import FaceJudge
from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture, Square
from gazeline.faces.signature import SIGNATURE_LENGTH, signature_of, unlikeness
from gazeline.geometry.angles import unit

# Landmarks are renewed when the face looks this unlike the last time, or after this long.
_RENEW_UNLIKENESS = 0.2
_RENEW_S = 0.5
# Seconds and unlikeness, for a face that only a detector vouches for: its landmarks cost double and are rough anyway.
_ROUGH_RENEWAL = (1.0, 0.5)
_ROUGH_UNLIKENESS = 0.4  # up to this, a face still looks as it did
_PROVEN_LOGIT = 7.0
_UNPROVEN_S = 2.0  # how long a face is followed by its pixels alone
_COVERED_LOGIT = 7.0  # below this the mesh misplaces the eyes by enough to be worth the iris network

# A lost face is looked for within this many of its widths, and this many more after a second.
_REACH_SIDES, _LATER_REACH_SIDES = 1, 3
_MAX_SIZE_RATIO = 2

_GALLERY_SIZE = 12
_GALLERY_EVERY_S = 0.3
# Distances between appearances.
_NOTICEABLE = 0.4
SAME = 1.0
_SAME_IF_GRADUAL = 1.8

_SIGNATURE_EVERY_S = 1.0
# Unlikeness of signatures. It is stricter than between people, since a needless new id costs little.
_OTHER_SIGNATURE = 0.55


class TrackedFace(NamedTuple):
    """A face as its landmarks last saw it, its motion since, and its mean signature if it has been clearly seen."""

    face_id: int
    face: Face
    motion: Motion
    signature: np.ndarray | None = None


class Step(NamedTuple):
    """From one picture to the next, in either direction of time. `jumped` means much has changed, as at a cut."""

    before: Picture | None
    picture: Picture
    now_s: float
    jumped: bool


class Track:
    """`renew` it before anything else."""

    def __init__(self, face_id: int, judge: FaceJudge) -> None:
        self.face_id, self._judge = face_id, judge
        self.gallery: deque[Appearance] = deque(maxlen=_GALLERY_SIZE)
        self.signature: np.ndarray | None = None
        self._signature_sum = np.zeros(SIGNATURE_LENGTH)
        self.speed: complex = 0  # pixels a frame
        self._gallery_s = self._signed_s = self.broke_off_s = self.seen_s = self.watched_s = -math.inf
        self.doubted_s = math.inf

    @property
    def latest(self) -> TrackedFace:
        return TrackedFace(self.face_id, self.face, self._follower.motion, self.signature)

    def renew(self, step: Step, face: Face, appearance: Appearance, signature: np.ndarray | None) -> None:
        if face.logit <= _COVERED_LOGIT and eyes_are_whole(step.picture, face):
            face = refined(step.picture, face, self._judge.eye_locator)
        self.face, self.square, self.appearance = face, face.square, appearance
        self._follower = Follower(step.picture, face)
        self._renewed_s = self._tried_s = self.seen_s = step.now_s
        self.doubted_s = math.inf
        if step.now_s - self._gallery_s >= _GALLERY_EVERY_S:
            self.gallery.append(appearance)
            self._gallery_s = step.now_s
        if signature is not None:
            self._signature_sum = self._signature_sum + signature
            self.signature, self._signed_s = unit(self._signature_sum), step.now_s

    def fork(self) -> "Track":
        """A track of the same face that can go its own way."""
        fork = copy.copy(self)
        fork.gallery, fork._follower = self.gallery.copy(), copy.copy(self._follower)
        return fork

    def follow(self, step: Step, strangers: list[Face]) -> bool:
        """Whether the face is still there. If someone else is in its place, they join `strangers`."""
        picture, now_s = step.picture, step.now_s
        change = self._follower.follow(picture, self.speed)
        if change == 1:
            self.broke_off_s = now_s
        before, square = self.square, self._follower.motion.of_square(self.face.square)
        self.speed = complex(square.x_px - before.x_px, square.y_px - before.y_px)
        most_s, most_change = _ROUGH_RENEWAL if self.face.logit < 0 else (_RENEW_S, _RENEW_UNLIKENESS)
        if now_s - self._tried_s < most_s and change < most_change:
            self.square, self.seen_s = square, now_s
            return True
        self._tried_s = now_s
        face = self._judge.relocate(picture, square, self.face)
        # After a jump, the place of a face that cannot be followed proves nothing.
        if not face or (step.jumped and change > _ROUGH_UNLIKENESS and face.logit < _PROVEN_LOGIT):
            # What still looks as it did is still a face, whatever the networks make of this frame.
            if change > _ROUGH_UNLIKENESS or now_s - self._renewed_s > _UNPROVEN_S:
                return False
            self.square, self.seen_s = square, now_s
            return True
        appearance = Appearance.of(picture, face)
        distance, signature = self.distance(appearance), None
        if distance > _NOTICEABLE or now_s - self._signed_s >= _SIGNATURE_EVERY_S:
            signature = signature_of(picture, face)
        at_once = (distance > SAME or self.rules_out(signature)) and _showed_another(
            step.before, face, appearance, signature
        )
        if at_once or distance > _SAME_IF_GRADUAL:
            if at_once and signature is not None:
                self.broke_off_s = now_s
            strangers.append(face)
            return False
        self.renew(step, face, appearance, signature)
        return True

    def distance(self, appearance: Appearance) -> float:
        return min(appearance.distance(known) for known in (self.appearance, *self.gallery))

    def rules_out(self, signature: np.ndarray | None) -> bool:
        return _differ(signature, self.signature)

    def could_reach(self, square: Square, now_s: float) -> bool:
        last = self.square
        apart = math.hypot(square.x_px - last.x_px, square.y_px - last.y_px) / last.side_px
        near = apart < _REACH_SIDES + _LATER_REACH_SIDES * min(now_s - self.seen_s, 1)
        return near and 1 / _MAX_SIZE_RATIO < square.side_px / last.side_px < _MAX_SIZE_RATIO


def _showed_another(before: Picture | None, face: Face, appearance: Appearance, signature: np.ndarray | None) -> bool:
    """Whether the picture before had something else in the face's place, as at a cut from one person to another."""
    if not before or Appearance.of(before, face).distance(appearance) > SAME:
        return True
    return _differ(signature, signature_of(before, face))


def _differ(signature: np.ndarray | None, other: np.ndarray | None) -> bool:
    return signature is not None and other is not None and unlikeness(signature, other) > _OTHER_SIGNATURE
