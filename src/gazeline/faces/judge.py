"""What counts as a face.

A score is a detector's, from 0 to 1. A logit is the mesh network's, from about -10 to 30.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gazeline.faces.detector import Detection, FaceDetector, Kind, Scan
from gazeline.faces.eyes import EyeLocator, corners_of, eyes_are_clear, shift_between
from gazeline.faces.landmarker import Face, Landmarker
from gazeline.faces.picture import Picture, Square
from gazeline.faces.searches import Search, close_up

_MIN_FACE_PX = 16
_MAX_SIZE_RATIO = 2  # between two detections of one face

# What is worth the mesh network's time.
_SEEN_TWICE_SCORE = 0.45
_SEEN_ONCE_SCORE = 0.6

# Evidence is the two networks' joint opinion, in logits.
_NEUTRAL_SCORE = 0.55
_LOGITS_PER_SCORE = 20
_HOPELESS_EVIDENCE = -7
_NEAR_MISS_SCORE = 0.6

# What proves a new face.
SURE_LOGIT = 7.0  # the mesh alone
_LIKELY_LOGIT = 3.0  # the mesh, with a confident detector
_CONFIDENT_SCORE = 0.75
_BOTH_DETECTORS_SUM = 1.45
_BOTH_DETECTORS_PROFILE_SUM = 1.25  # the mesh takes things for frontal faces, hardly ever for profiles
_SECOND_PASS_LOGIT = -4.0  # below this, a profile's landmarks are too rough to start from

# What keeps a known face.
HOLD_LOGIT = 1.0  # the mesh alone; its landmarks are then good enough to start from
_HOLD_PROFILE_SCORE = 0.6
_MAX_OFF_CENTRE = 0.15  # of the face's side: the mesh is exact only near the middle of its crop

# A logistic regression, rounded, of covered faces against face-like things.
_COVERED_BIAS, _COVERED_PER_LOGIT, _COVERED_PER_SCORE, _COVERED_PER_SHARE_OUTSIDE = 2.3, 0.4, 10, -14
_COVERED_PER_DRIFT, _COVERED_PER_DISAGREEMENT, _COVERED_PER_SLIP = -45, -5, -10
_COVERED_WORTH_TESTING = 4
_COVERED_LIKELY = 7  # nine in ten masked faces that pass start above this
_SLIP_RANGE = (0.2, 0.8)  # of anything that gets as far as that test

# The mesh also sees faces where there are only parts of some: upright in one that is upside down, or astride two.
UNMISTAKABLE_LOGIT = 15.0
_UPSIDE_DOWN_LEAD = 3.0  # of evidence, since nearly all faces are upright
_ASTRIDE_SHARE = 0.6  # of its landmarks lie on other faces
_ASTRIDE_SHARE_EACH = 0.15  # and this much on each of two
_EYES_CENTRE, _EYES_REACH = (0, -0.17), (0.4, 0.12)  # or it has borrowed an eye: across and down, in sides


class Findings(NamedTuple):
    faces: list[Face]
    near_misses: list[Square]


class FaceJudge:
    """Holds the face networks, so it is not to be shared between threads.

    No network alone will do. Detectors take round things for faces; the mesh disowns profiles and covered faces.
    """

    def __init__(self) -> None:
        self._detectors = {"near": FaceDetector("near"), "far": FaceDetector("far")}
        self.landmarker, self.eye_locator = Landmarker(), EyeLocator()

    def search(self, picture: Picture, searches: tuple[Search, ...], known: list[Square]) -> list[Face]:
        """The faces that these searches find, apart from those in the known squares."""
        return self.confirm(picture, candidates(self.scan(picture, search) for search in searches), known).faces

    def scan(self, picture: Picture, search: Search) -> Scan:
        return self._detectors[search.kind].scan(picture.preview, search.square, search.mirrored)

    def confirm(
        self, picture: Picture, detections: list[Detection], known: list[Square], thorough: bool = True
    ) -> Findings:
        """Test the detections in order, apart from those in the known squares.

        Unless `thorough`, the dearest test is kept for the covered faces that are likely to pass it.
        """
        taken, faces, near_misses = list(known), [], []
        for detection in detections:
            if any(map(detection.square.coincides, taken)):
                continue
            face = self._prove(picture.enough_to_tell(detection.square), detection, thorough)
            if not isinstance(face, Face):
                near_misses += [face.square] if face and face.score > _NEAR_MISS_SCORE else []
                continue
            face = self._right_way_up(picture, face)
            if not any(map(face.square.coincides, taken)):
                faces.append(face)
                taken.append(face.square)
        for face in sorted(faces, key=lambda face: face.logit):
            if _is_astride(face, [other for other in taken if other != face.square]):
                faces.remove(face)
                taken.remove(face.square)
        return Findings(faces, near_misses)

    def relocate(self, picture: Picture, square: Square, before: Face) -> Face | None:
        """A known face, expected in the square. Less proof is asked than of a newcomer."""
        # Mirrored, as at the face's confirmation: the mesh is a little lopsided, and a change of side would show.
        if before.logit > -HOLD_LOGIT and (face := self.landmarker(picture, square, True)).logit > HOLD_LOGIT:
            off_centre = math.dist(face.square[:2], square[:2]) > _MAX_OFF_CENTRE * square.side_px
            return self.landmarker(picture, face.square, True) if off_centre else face
        if closer := self._close_up(picture, square, "near"):
            face = self._landmarks(picture, closer)
            if closer.score > (_HOLD_PROFILE_SCORE if face.is_profile else _CONFIDENT_SCORE) or _evidence(face) > 0:
                return face
        return None

    def _prove(self, picture: Picture, detection: Detection, thorough: bool) -> Face | Detection | None:
        """The face; or its best detection, if it fails only the last tests."""
        closer = self._close_up(picture, detection.square, "near")
        best = max(detection, closer or detection, key=lambda seen: seen.score)
        if best.score < (_SEEN_TWICE_SCORE if closer else _SEEN_ONCE_SCORE):
            return None
        face = self._landmarks(picture, best)
        if _evidence(face) < _HOPELESS_EVIDENCE:
            return None
        face = self._second_pass(picture, face)
        if face.logit > SURE_LOGIT or (face.logit > _LIKELY_LOGIT and best.score > _CONFIDENT_SCORE):
            return face
        if closer and closer.score > _CONFIDENT_SCORE:
            other = self._close_up(picture, closer.square, "far")
            needed = _BOTH_DETECTORS_PROFILE_SUM if face.is_profile else _BOTH_DETECTORS_SUM
            if other and closer.score + other.score > needed:
                return face
        return face if eyes_are_clear(face) and self._has_eyes(picture, face, thorough) else best

    def _second_pass(self, picture: Picture, face: Face) -> Face:
        if face.logit <= _SECOND_PASS_LOGIT and not eyes_are_clear(face):
            return face
        again = self.landmarker(picture, face.square, mirrored=True)
        return Face(again.landmarks_px, (face.logit + again.logit) / 2, face.detector_score)

    def _has_eyes(self, picture: Picture, face: Face, thorough: bool) -> bool:
        """The test for a covered face: only on eyes does the iris network keep to one answer."""
        outside = 1 - face.square.share_inside(picture.width_px, picture.height_px)
        odds = _COVERED_BIAS + _COVERED_PER_LOGIT * face.logit + _COVERED_PER_SCORE * face.detector_score
        odds += _COVERED_PER_SHARE_OUTSIDE * outside
        eyes_inside = ((face.eyes_px > 0) & (face.eyes_px < (picture.width_px, picture.height_px))).all()
        if odds < (_COVERED_WORTH_TESTING if thorough else _COVERED_LIKELY) or not eyes_inside:
            return False
        first = self.eye_locator(picture, corners_of(face), passes=1)
        second = self.eye_locator(picture, first, passes=1)
        odds += _COVERED_PER_DRIFT * shift_between(first, second).mean()
        odds += _COVERED_PER_DISAGREEMENT * shift_between(corners_of(face), second).mean()
        # The last test is the dearest, so it runs only where its result could decide.
        at_best, at_worst = (odds + _COVERED_PER_SLIP * slip for slip in _SLIP_RANGE)
        return at_worst > 0 or (at_best > 0 and odds + _COVERED_PER_SLIP * self.eye_locator.slip(picture, second) > 0)

    def _right_way_up(self, picture: Picture, face: Face) -> Face:
        """The face, or the one that its pixels show better when turned upside down."""
        if face.logit > UNMISTAKABLE_LOGIT:
            return face
        turned = face.square._replace(angle_rad=face.square.angle_rad + math.pi)
        # The false face shares only the true one's eyes, so the two squares lie well apart.
        x_px, y_px = face.eyes_px.mean(0).tolist()
        around_eyes = turned._replace(x_px=x_px, y_px=y_px)
        detection = self._close_up(picture, around_eyes, "near")
        if not detection or detection.score < face.detector_score - _UPSIDE_DOWN_LEAD / _LOGITS_PER_SCORE:
            return face
        rival = self._second_pass(picture, self._landmarks(picture, detection))
        wins = (
            math.cos(rival.square.angle_rad - turned.angle_rad) > 0
            and _evidence(rival) > _evidence(face) + _UPSIDE_DOWN_LEAD
        )
        return rival if wins else face

    def _close_up(self, picture: Picture, square: Square, kind: Kind) -> Detection | None:
        for detection in self.scan(picture, close_up(square, kind)).candidates:
            size_ratio = detection.square.side_px / square.side_px
            if detection.square.coincides(square) and 1 / _MAX_SIZE_RATIO < size_ratio < _MAX_SIZE_RATIO:
                return detection
        return None

    def _landmarks(self, picture: Picture, detection: Detection) -> Face:
        return replace(self.landmarker(picture, detection.square), detector_score=detection.score)


def candidates(scans: Iterable[Scan]) -> list[Detection]:
    """What is worth the mesh network's time, surest first."""
    found = [detection for scan in scans for detection in scan.candidates]
    return sorted((one for one in found if one.square.side_px >= _MIN_FACE_PX), key=lambda one: -one.score)


def _is_astride(face: Face, others: list[Square]) -> bool:
    """Whether it is made of the near halves of two heads that are close together."""
    if face.logit > UNMISTAKABLE_LOGIT or not others:
        return False
    if not face.is_profile and any(_among_eyes(other, face.eyes_px) for other in others):
        return True
    on_others = np.array([other.contains(face.landmarks_px[:, :2]) for other in others])
    return on_others.any(0).mean() > _ASTRIDE_SHARE and (on_others.mean(1) > _ASTRIDE_SHARE_EACH).sum() >= 2


def _among_eyes(square: Square, points_px: np.ndarray) -> bool:
    """Whether any of the points lies where that face has its eyes."""
    across, down = (square.offsets(points_px) - _EYES_CENTRE).T
    return bool(((np.abs(across) < _EYES_REACH[0]) & (np.abs(down) < _EYES_REACH[1])).any())


def _evidence(face: Face) -> float:
    return face.logit + _LOGITS_PER_SCORE * (face.detector_score - _NEUTRAL_SCORE)
