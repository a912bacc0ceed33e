"""Where to search a picture, what counts as a face, and the faces of a still photo."""

import math
import threading
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gazeline.faces.detector import Detection, FaceDetector, Kind
from gazeline.faces.eyes import EyeLocator, corners_of, eyes_are_clear, shift_between
from gazeline.faces.landmarker import Face, Landmarker
from gazeline.faces.picture import Picture, Square

# Tiles are halved until they are at most this wide; the far detector finds faces from a fifteenth of that.
_VIDEO_TILE_PX = 1200
_PHOTO_TILE_PX = 640
_UNTILED_PX = 800
_TILE_OVERLAP = 0.15
_MAX_HALVINGS = 2
_MAX_TILES_ALONG = 16
_MIN_FACE_PX = 16

_CANDIDATE_SCORE = 0.3
_SURE_LOGIT = 7.0  # the mesh alone proves a face
_HOLD_LOGIT = 1.0  # the mesh alone keeps a known face, and its landmarks are good enough to start from
_COVERED_BIAS = 2.3
_CLOSE_UP = {"near": 2.2, "far": 5.0}  # the sides searched around a face, where each detector is at its best

_THREAD = threading.local()


class Search(NamedTuple):
    kind: Kind
    square: Square
    mirrored: bool = False


@lru_cache(maxsize=16)
def plan_searches(width_px: int, height_px: int, tile_px: int = _VIDEO_TILE_PX) -> tuple[Search, ...]:
    """Searches that together find every face from about a fifteenth of the shorter side, or less in large pictures."""
    whole = Square.around(width_px, height_px)
    side = max(min(width_px, height_px), whole.side_px / _MAX_TILES_ALONG)
    if whole.side_px < max(1.4 * side, _UNTILED_PX):
        side = whole.side_px
    searches = [Search("near", whole)]
    for _ in range(_MAX_HALVINGS + 1):
        columns, rows = _tile_centres(width_px, side), _tile_centres(height_px, side)
        searches += [Search("far", Square(x, y, side)) for y in rows for x in columns]
        if side <= tile_px or whole.side_px < _UNTILED_PX:
            break
        side /= 1.99 - _TILE_OVERLAP  # so that two overlapping tiles just span it
    return tuple(searches)


def close_up(square: Square, kind: Kind) -> Search:
    """The search that gives a second opinion on a face."""
    # Half the tilt: a profile's is unreliable, and the detectors cope with the rest.
    return Search(kind, square.scaled(_CLOSE_UP[kind])._replace(angle_rad=square.angle_rad / 2), mirrored=True)


def _tile_centres(length_px: int, side_px: float) -> list[float]:
    count = math.ceil(max(length_px - side_px, 0) / (side_px * (1 - _TILE_OVERLAP))) + 1
    reach = max(length_px - side_px, 0) / 2
    return ((length_px - 1) / 2 + np.linspace(-reach, reach, count)).tolist()


class FaceFinder:
    """Holds the face networks, so it is not to be shared between threads.

    No network alone will do. Detectors take round things for faces; the mesh disowns profiles and covered faces.
    """

    def __init__(self) -> None:
        self._detectors = {"near": FaceDetector("near"), "far": FaceDetector("far")}
        self.landmarker, self.eye_locator = Landmarker(), EyeLocator()

    def __call__(self, picture: Picture) -> list[Face]:
        """The faces of a photo, largest first, located with all the care that the networks allow."""
        faces = self.search(picture, plan_searches(picture.width_px, picture.height_px, _PHOTO_TILE_PX), [])
        # A detector's doubts about a covered or tightly cropped face change with the scale and the side.
        whole = Square.around(picture.width_px, picture.height_px)
        for zoom in (1.0, 0.75, 1.5):
            if any(face.logit > 0 for face in faces):
                break
            faces = _surest(faces + self.search(picture, (Search("near", whole.scaled(zoom), mirrored=True),), []))
        return sorted((self._polish(picture, face) for face in faces), key=lambda face: -face.square.side_px)

    def search(self, picture: Picture, searches: tuple[Search, ...], known: list[Square]) -> list[Face]:
        """The faces that these searches find, apart from those in the known squares."""
        detections = [detection for search in searches for detection in self._detect(picture, search)]
        taken, faces = list(known), []
        for detection in sorted(detections, key=lambda detection: -detection.score):
            if detection.square.side_px < _MIN_FACE_PX or any(map(detection.square.coincides, taken)):
                continue
            face = self._confirm(picture, detection)
            if face and not any(map(face.square.coincides, taken)):
                faces.append(face)
                taken.append(face.square)
        return faces

    def relocate(self, picture: Picture, square: Square, before: Face) -> Face | None:
        """A known face, expected in the square. Less proof is asked than of a newcomer."""
        # Mirrored, as at the face's confirmation: the mesh is a little lopsided, and a change of side would show.
        if before.logit > -_HOLD_LOGIT and (face := self.landmarker(picture, square, True)).logit > _HOLD_LOGIT:
            # The mesh is exact only near the middle of its crop.
            off_centre = math.dist(face.square[:2], square[:2]) > 0.15 * square.side_px
            return self.landmarker(picture, face.square, True) if off_centre else face
        if closer := self._close_up(picture, square, "near"):
            face = self._landmarks(picture, closer)
            if closer.score > (0.6 if face.is_profile else 0.75) or _evidence(face.logit, closer.score) > 0:
                return face
        return None

    def _confirm(self, picture: Picture, detection: Detection) -> Face | None:
        closer = self._close_up(picture, detection.square, "near")
        best = max(detection, closer or detection, key=lambda seen: seen.score)
        if best.score < (0.45 if closer else 0.6):
            return None
        face = self._landmarks(picture, best)
        if _evidence(face.logit, best.score) < -7:
            return None
        if face.logit > -4 or eyes_are_clear(face):
            again = self.landmarker(picture, face.square, mirrored=True)
            face = Face(again.landmarks_px, (face.logit + again.logit) / 2, best.score)
        if face.logit > _SURE_LOGIT or (face.logit > 3 and best.score > 0.75):
            return face
        if closer and closer.score > 0.75:
            other = self._close_up(picture, closer.square, "far")
            # The mesh takes things for frontal faces, hardly ever for profiles.
            if other and closer.score + other.score > (1.25 if face.is_profile else 1.45):
                return face
        return self._by_its_eyes(picture, face) if eyes_are_clear(face) else None

    def _by_its_eyes(self, picture: Picture, face: Face) -> Face | None:
        """A covered face, if it has eyes: only on those does the iris network keep to one answer.

        The weights are those of a logistic regression, rounded, of covered faces against face-like things.
        """
        beyond_edge = 1 - face.square.share_inside(picture.width_px, picture.height_px)
        evidence = _COVERED_BIAS + 0.4 * face.logit + 10 * face.detector_score - 14 * beyond_edge
        if evidence < 4 or not ((face.eyes_px > 0) & (face.eyes_px < (picture.width_px, picture.height_px))).all():
            return None
        first = self.eye_locator(picture, corners_of(face), passes=1)
        second = self.eye_locator(picture, first, passes=1)
        evidence -= 45 * shift_between(first, second).mean() + 5 * shift_between(corners_of(face), second).mean()
        # The last test is the dearest, and its result lies between about 0.2 and 0.8 for anything that got here.
        proven = evidence > 8 or (evidence > 2 and evidence > 10 * self.eye_locator.slip(picture, second))
        return face if proven else None

    def _detect(self, picture: Picture, search: Search) -> list[Detection]:
        return self._detectors[search.kind](picture, search.square, _CANDIDATE_SCORE, search.mirrored)

    def _close_up(self, picture: Picture, square: Square, kind: Kind) -> Detection | None:
        for detection in self._detect(picture, close_up(square, kind)):
            if detection.square.coincides(square) and 0.5 < detection.square.side_px / square.side_px < 2:
                return detection
        return None

    def _landmarks(self, picture: Picture, detection: Detection) -> Face:
        return replace(self.landmarker(picture, detection.square), detector_score=detection.score)

    def _polish(self, picture: Picture, face: Face) -> Face:
        # Started from doubtful landmarks, the mesh wanders off a profile.
        if face.logit > _HOLD_LOGIT or eyes_are_clear(face):
            plain, mirrored = (self.landmarker(picture, face.square, flip).landmarks_px for flip in (False, True))
            face = replace(face, landmarks_px=(plain + mirrored) / 2)
        return self.eye_locator.refine(picture, face)


def _surest(faces: list[Face]) -> list[Face]:
    """One face for each place."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.logit):
        if not any(face.square.coincides(other.square) for other in kept):
            kept.append(face)
    return kept


def _evidence(mesh_logit: float, detector_score: float) -> float:
    return mesh_logit + 20 * (detector_score - 0.55)


def find_faces(image_rgb: np.ndarray) -> list[Face]:
    """The faces in an (H, W, 3) RGB or (H, W) grey uint8 image, largest first."""
    if not hasattr(_THREAD, "finder"):
        _THREAD.finder = FaceFinder()
    return _THREAD.finder(Picture(image_rgb))
