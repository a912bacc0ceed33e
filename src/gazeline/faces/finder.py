"""The faces of a still photo."""

import math
import threading
from dataclasses import replace
from functools import cached_property

import numpy as np

from gazeline.faces.corners import QuickEyeLocator
from gazeline.faces.detector import Detection, Scan
from gazeline.faces.eyes import eyes_are_clear, refined
from gazeline.faces.judge import HOLD_LOGIT, SURE_LOGIT, UNMISTAKABLE_LOGIT, FaceJudge, candidates
from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture, Square
from gazeline.faces.searches import Search, plan_photo

_RETRY_ZOOMS = (1.0, 0.75, 1.5)

# A plain face is proven by the mesh at first sight.
_PLAIN_SCORE = 0.65
_MAX_MISPLACEMENT = 0.11  # of the side, in that pass's crop, by shift, scale and roll together
# How far down, in sides, and how much larger the mesh's square is than a detector's: medians over FairFace.
_MESH_FROM_DETECTED = {"near": (-0.03, 1.057), "far": (0.015, 1.0)}

# A face that only the finest tiles would find still leaves a hint in the survey.
_HINT_SCORE = 0.1
_STRONG_HINT_SCORE = 0.45  # in the survey or in a close-up; its tile is then searched
_AROUND_HINT = 1.5
_AROUND_FACE = 0.9  # hints within this many sides are parts of a known face
# Shares of the finest tile's side.
_LARGEST_HINT = 0.2  # a larger face would have been seen clearly
_HINT_CLOSE_UP = 0.3
_SMALL_FACE = 0.15  # beside such a face, or in a group, every tile is searched
_GROUP = 4

_THREAD = threading.local()


class FaceFinder(FaceJudge):
    """Call it with a photo. It holds the face networks, so it is not to be shared between threads.

    Landmarks are the mean of the mesh's answers for a face and its mirror image. With `quick`, a plain face keeps
    the first answer, which is enough for gaze once a small stand-in for the iris network has placed the eyes.
    """

    def __init__(self, quick: bool = False) -> None:
        super().__init__()
        self._quick = quick

    def __call__(self, picture: Picture) -> list[Face]:
        """The faces of a photo, largest first."""
        survey, finest = plan_photo(picture.width_px, picture.height_px)
        scans = [self.scan(picture, search) for search in survey]
        plain = self._plain_faces(picture, candidates(scans))
        if plain:
            others = self._beside(picture, [face.square for face in plain], scans, finest)
        else:
            others = self.confirm(picture, candidates(scans + [self.scan(picture, tile) for tile in finest]), []).faces
        # A detector's doubts about a covered or tightly cropped face change with the scale and the side.
        whole = Square.around(picture.width_px, picture.height_px)
        for zoom in _RETRY_ZOOMS:
            if plain or any(face.logit > 0 for face in others):
                break
            others = _surest(others + self.search(picture, (Search("near", whole.scaled(zoom), mirrored=True),), []))
        kept, rough = (plain, others) if self._quick else ([], plain + others)
        faces = [refined(picture, face, self._quick_eye_locator) for face in kept]
        faces += [refined(picture, self._polish(picture, face), self.eye_locator) for face in rough]
        return sorted(faces, key=lambda face: -face.square.side_px)

    @cached_property
    def _quick_eye_locator(self) -> QuickEyeLocator:
        return QuickEyeLocator()

    def _plain_faces(self, picture: Picture, detections: list[Detection]) -> list[Face]:
        faces: list[Face] = []
        tried: list[Square] = []
        for detection in detections:
            if detection.score < _PLAIN_SCORE or any(map(detection.square.coincides, tried)):
                continue
            tried.append(square := _mesh_square(detection))
            face = self.landmarker(picture, square)
            if face.logit > SURE_LOGIT and _misplacement(square, face.square) > _MAX_MISPLACEMENT:
                face = self.landmarker(picture, face.square)
            face = replace(face, detector_score=detection.score)
            if not any(face.square.coincides(other.square) for other in faces) and self._is_plain(
                picture, face, detections
            ):
                faces.append(face)
        return faces

    def _is_plain(self, picture: Picture, face: Face, detections: list[Detection]) -> bool:
        if face.logit > UNMISTAKABLE_LOGIT:
            return True
        # With no other head about, it cannot lie astride two.
        alone = all(detection.square.coincides(face.square) for detection in detections)
        return face.logit > SURE_LOGIT and alone and self._right_way_up(picture, face) is face

    def _beside(
        self, picture: Picture, plain: list[Square], survey: list[Scan], finest: tuple[Search, ...]
    ) -> list[Face]:
        """The faces beside the plain ones. Of the finest tiles, only those that the survey speaks for are searched."""
        faces = self.confirm(picture, candidates(survey), plain).faces
        known = plain + [face.square for face in faces]
        if len(known) < _GROUP and min(square.side_px for square in known) > _SMALL_FACE * finest[0].square.side_px:
            finest = self._hinted_tiles(picture, [square.scaled(_AROUND_FACE) for square in known], survey, finest)
        return faces + self.search(picture, finest, known)

    def _hinted_tiles(
        self, picture: Picture, heads: list[Square], survey: list[Scan], finest: tuple[Search, ...]
    ) -> tuple[Search, ...]:
        tile_px = finest[0].square.side_px
        hints = [hint for scan in survey for hint in scan.detections(_HINT_SCORE, heads)]
        if finest[0].kind == "near":
            return finest if hints else ()
        tiles: list[Search] = []
        checked: list[Square] = []
        for hint in sorted(hints, key=lambda hint: -hint.score):
            x_px, y_px, side_px, _ = hint.square
            tile = min(finest, key=lambda tile: math.dist(tile.square[:2], (x_px, y_px)))
            if tile in tiles or any(map(hint.square.coincides, checked)):
                continue
            if hint.score < _STRONG_HINT_SCORE:
                if side_px > _LARGEST_HINT * tile_px:
                    continue
                checked.append(hint.square)
                closer = Search("near", Square(x_px, y_px, max(_HINT_CLOSE_UP * tile_px, _AROUND_HINT * side_px)))
                if not self.scan(picture, closer).detections(_STRONG_HINT_SCORE, heads):
                    continue
            tiles.append(tile)
        return tuple(tiles)

    def _polish(self, picture: Picture, face: Face) -> Face:
        # Started from doubtful landmarks, the mesh wanders off a profile.
        if face.logit <= HOLD_LOGIT and not eyes_are_clear(face):
            return face
        plain, mirrored = (self.landmarker(picture, face.square, flip).landmarks_px for flip in (False, True))
        return replace(face, landmarks_px=(plain + mirrored) / 2)


def _mesh_square(detection: Detection) -> Square:
    (x_px, y_px, side_px, angle_rad), (down, scale) = detection.square, _MESH_FROM_DETECTED[detection.kind]
    down_px = down * side_px
    return Square(
        x_px - down_px * math.sin(angle_rad), y_px + down_px * math.cos(angle_rad), scale * side_px, angle_rad
    )


def _misplacement(square: Square, true: Square) -> float:
    shift = math.dist(square[:2], true[:2]) / true.side_px
    roll_rad = math.remainder(square.angle_rad - true.angle_rad, math.tau)
    # Scale and roll move the face's edge, half a side from its centre.
    return math.hypot(shift, math.log(square.side_px / true.side_px) / 2, roll_rad / 2)


def _surest(faces: list[Face]) -> list[Face]:
    """One face for each place."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.logit):
        if not any(face.square.coincides(other.square) for other in kept):
            kept.append(face)
    return kept


def find_faces(image_rgb: np.ndarray) -> list[Face]:
    """The faces in an (H, W, 3) RGB or (H, W) grey uint8 image, largest first.

    >>> find_faces(np.zeros((480, 640, 3), np.uint8))
    []
    """
    if not hasattr(_THREAD, "finder"):
        _THREAD.finder = FaceFinder()
    return _THREAD.finder(Picture(image_rgb))
