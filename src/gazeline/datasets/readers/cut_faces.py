"""Data sets that ship faces already cut. Their crops and labels stay as published; the eyes have to be found."""

from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

from gazeline.datasets.readers.raw import Photo
from gazeline.datasets.samples import Cell, Sample, Skip
from gazeline.faces.eyes import EyeLocator, corners_of, eyes_are_clear, with_corners
from gazeline.faces.landmarker import Face, Landmarker
from gazeline.faces.picture import Picture, Square
from gazeline.geometry.angles import angles_from_vector, head_rotation
from gazeline.geometry.camera import Camera, resize_matrix
from gazeline.geometry.head_pose import EYE_GAP_MM
from gazeline.geometry.normalization import HeadPose, Normalization, apply_homography, view_face

# The mean of four eye corners and two mouth corners; ETH-XGaze's centre is within a millimetre of it.
CENTRE_BELOW_EYES_MM = 68.595 / 3

_SPAN_MM = 140.0
_NO_FACE_LOGIT = -5.0  # lenient: the mesh doubts covered faces whose eyes it still places well
_MAX_EYE_SHIFT = 0.25  # of the crop's width, from where the head pose puts the eyes


@cache
def _networks() -> tuple[Landmarker, EyeLocator]:
    return Landmarker(), EyeLocator()


def face_in_square(image: np.ndarray, square: Square) -> Face | None:
    """The landmarks of a face whose place is known, so that no detector can miss it."""
    picture, (landmarker, eye_locator) = Picture(image), _networks()
    face = landmarker(picture, square)
    if face.logit < _NO_FACE_LOGIT:
        return None
    return with_corners(face, eye_locator(picture, corners_of(face))) if eyes_are_clear(face) else face


def face_in_crop(image: np.ndarray) -> Face | None:
    size = image.shape[0]
    return face_in_square(image, Square(size / 2, size / 2, size))


def cut_face_sample(
    image: np.ndarray,
    normalization: Normalization,
    gaze_norm: np.ndarray | None,
    head_norm: np.ndarray | None,
    subject: str,
    source: str,
    extra: Mapping[str, Cell],
    eyes_px: np.ndarray | None = None,
) -> Sample:
    """A sample from a square RGB face. The column `eyes_from` says where its eye centres came from."""
    eyes_from = "labels"
    if eyes_px is None:
        eyes_px, eyes_from = _find_eyes(image, head_norm)
    extra = {**extra, "eyes_from": eyes_from}
    size, scale = normalization.size_px, normalization.size_px / image.shape[0]
    if normalization.method == "affine":
        # The affine method looks at neither the camera nor the pose.
        view = view_face(normalization, Camera.guess(*image.shape[:2]), HeadPose(np.eye(3), np.zeros(3)), eyes_px)
        gaze_norm, head_norm = (None if old is None else view.gaze_to_norm(old) for old in (gaze_norm, head_norm))
        return Sample(view.warp(image), view.eyes_px, gaze_norm, head_norm, subject, source, extra)
    face = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    eyes_px = apply_homography(resize_matrix(scale, scale), eyes_px)
    return Sample(face, eyes_px, gaze_norm, head_norm, subject, source, extra)


def square_sample(
    image: np.ndarray,
    normalization: Normalization,
    gaze_norm: np.ndarray | None,
    head_norm: np.ndarray | None,
    photo: Photo,
    extra: Mapping[str, Cell],
) -> Sample | Skip:
    """The same for an image file, which may turn out not to be a face crop."""
    if image.shape[0] != image.shape[1]:
        return Skip("face image is not square", photo.source)
    return cut_face_sample(image, normalization, gaze_norm, head_norm, photo.subject, photo.source, extra)


def _find_eyes(image: np.ndarray, head_norm: np.ndarray | None) -> tuple[np.ndarray, str]:
    size = image.shape[0]
    rotation = np.eye(3)
    if head_norm is not None and np.isfinite(head_norm).all():
        rotation = head_rotation(*angles_from_vector(head_norm))
    eyes_mm = np.array([[-EYE_GAP_MM / 2, -CENTRE_BELOW_EYES_MM, 0], [EYE_GAP_MM / 2, -CENTRE_BELOW_EYES_MM, 0]])
    expected_px = size / 2 + eyes_mm @ rotation[:2].T * size / _SPAN_MM
    face = face_in_crop(image)
    if face and np.linalg.norm(face.eyes_px - expected_px, axis=1).max() < _MAX_EYE_SHIFT * size:
        return face.eyes_px, "landmarks"
    return expected_px, "mean face"
