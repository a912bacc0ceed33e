"""The two ways to turn a face in a frame into a square, upright face image, and to turn gaze with it."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import unit
from gazeline.geometry.camera import Camera, resize_matrix

# Thesis 5.1.2: the eyes land at (0.3, 0.35) and (0.7, 0.35) of the image.
_AFFINE_EYE_GAP = 0.4
_AFFINE_EYE_HEIGHT = 0.35
_DISTORTION_GRID = 14
_IDENTITY = np.eye(3)


@dataclass(frozen=True, eq=False)
class HeadPose:
    """A 3×3 rotation, and the point midway between the eyes."""

    cam_from_head: np.ndarray
    origin_cam_mm: np.ndarray


@dataclass(frozen=True)
class Normalization:
    """`virtual` aims a camera at the face from a fixed distance (Zhang 2018); `affine` pins the eyes (thesis 5.1.2).

    `scaled` also applies the change of distance to the gaze, as Sugano 2014 and some published labels do.
    """

    method: Literal["virtual", "affine"] = "virtual"
    size_px: int = 224
    focal_px: float = 960.0
    distance_mm: float = 600.0
    centre_below_eyes_mm: float = 20.0
    scaled: bool = False

    def __post_init__(self) -> None:
        if self.method not in ("virtual", "affine"):
            raise ValueError(f"unknown normalisation '{self.method}': choose virtual or affine")
        if not (8 <= self.size_px <= 2048 and self.focal_px > 0 and self.distance_mm > 0):
            raise ValueError("a normalised face is 8 to 2048 px wide, with a positive focal length and distance")

    @property
    def px_per_mm(self) -> float:
        """At the face, in a `virtual` view."""
        return self.focal_px / self.distance_mm


@dataclass(frozen=True, eq=False)
class FaceView:
    """One face as the normalised camera sees it."""

    camera: Camera
    size_px: int
    face_from_image: np.ndarray  # homography, from undistorted frame pixels
    norm_from_cam: np.ndarray  # rotation
    eyes_px: np.ndarray  # (2, 2) in the face image: the person's right eye, then their left
    depth_scale: float = 1.0

    def gaze_to_norm(self, gaze_cam: ArrayLike) -> np.ndarray:
        return unit(np.asarray(gaze_cam) @ self.norm_from_cam.T * (1, 1, self.depth_scale))

    def warp(
        self, image: np.ndarray, reduced_from_image: np.ndarray = _IDENTITY, rows: range | None = None
    ) -> np.ndarray:
        """Cut the face image, or some `rows` of it, from a grey or colour uint8 frame, whose edge is repeated.

        For a reduced copy of the frame, give the 3×3 map into it.
        """
        size, part_from_image = self.size_px, reduced_from_image
        top, bottom = (rows.start, rows.stop) if rows else (0, size)
        image_from_face = cv2.invert(self.face_from_image)[1]
        marks = np.array([[[0, 0], [size, size], [0, top], [size, top], [size, bottom], [0, bottom]]], float)
        marks = cv2.perspectiveTransform(marks, image_from_face)
        if self.camera.distorts:
            marks = self._distort(marks)
        first, last, *corners = cv2.perspectiveTransform(marks, part_from_image)[0].tolist()
        shrink = int(math.dist(first, last) / (size * math.sqrt(2)) + 0.5)
        if shrink > 1:
            # Bilinear sampling would skip pixels of a large face, so average them first.
            image, shrunk_from_part = _shrink_around(image, corners, shrink)
            part_from_image = shrunk_from_part @ part_from_image
        if not self.camera.distorts:
            part_from_rows = part_from_image @ image_from_face
            part_from_rows[:, 2] += top * part_from_rows[:, 1]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpPerspective(
                image, part_from_rows, (size, bottom - top), flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
        # Distortion is smooth, so a coarse grid, one cell wider than the face image, carries it.
        cell = -(-size // _DISTORTION_GRID)
        ticks = (np.arange(-1, _DISTORTION_GRID + 1) + 0.5) * cell - 0.5
        grid = self._distort(apply_homography(image_from_face, np.stack(np.meshgrid(ticks, ticks), -1)))
        sources = cv2.resize(apply_homography(part_from_image, grid).astype(np.float32), None, fx=cell, fy=cell)
        map_x, map_y = cv2.split(sources[cell + top : cell + bottom, cell : cell + size])
        return cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _distort(self, ideal_px: np.ndarray) -> np.ndarray:
        return self.camera.project(ideal_px @ self.camera.inverse[:, :2].T + self.camera.inverse[:, 2])


def gazes_to_cam(gaze_norm: ArrayLike, norm_from_cam: np.ndarray, depth_scale: ArrayLike) -> np.ndarray:
    """(..., 3) gazes back in the real camera, for one view or for a view each."""
    unscaled = np.array(gaze_norm, float)
    unscaled[..., 2] /= depth_scale
    return unit((unscaled[..., None, :] @ norm_from_cam)[..., 0, :])


def view_face(
    normalization: Normalization,
    camera: Camera,
    pose: HeadPose,
    eyes_image_px: ArrayLike,
    centre_cam_mm: ArrayLike | None = None,
) -> FaceView:
    """Set up the view of a face from its pose and its (2, 2) eye centres in the frame, the person's right first.

    `centre_cam_mm` is for data sets that define their own face centre.
    """
    poses = HeadPose(pose.cam_from_head[None], np.asarray(pose.origin_cam_mm)[None])
    centres_cam_mm = None if centre_cam_mm is None else np.asarray(centre_cam_mm, dtype=float)[None]
    return view_faces(normalization, camera, poses, np.asarray(eyes_image_px)[None], centres_cam_mm)[0]


def view_faces(
    normalization: Normalization,
    camera: Camera,
    poses: HeadPose,
    eyes_image_px: np.ndarray,
    centres_cam_mm: np.ndarray | None = None,
) -> list[FaceView]:
    """`view_face` for N faces at once: every array has a first axis of N."""
    eyes_ideal_px = camera.undistort(eyes_image_px)
    size, depth_scale = normalization.size_px, np.ones(len(eyes_image_px))
    if normalization.method == "affine":
        face_from_image, norm_from_cam = np.swapaxes([_pin_eyes(eyes_px, size) for eyes_px in eyes_ideal_px], 0, 1)
    else:
        if centres_cam_mm is None:
            centres_cam_mm = poses.origin_cam_mm + normalization.centre_below_eyes_mm * poses.cam_from_head[..., 1]
        norm_from_cam = aim_at(centres_cam_mm, poses.cam_from_head)
        zoom = normalization.distance_mm / np.sqrt((centres_cam_mm * centres_cam_mm).sum(1))
        focal, middle = normalization.focal_px, size / 2
        lens = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]]) * zoom[:, None, None] ** (0, 0, 1)
        face_from_image = lens @ norm_from_cam @ camera.inverse
        depth_scale = zoom if normalization.scaled else depth_scale
    eyes_px = apply_homography(face_from_image, eyes_ideal_px)
    parts = zip(face_from_image, norm_from_cam, eyes_px, depth_scale.tolist(), strict=True)
    return [FaceView(camera, size, *part) for part in parts]


def aim_at(centre_cam_mm: np.ndarray, cam_from_head: np.ndarray) -> np.ndarray:
    """(..., 3, 3) `norm_from_cam`: the rotation of a camera that looks at the centre and sees the head level."""
    forward, across = unit(centre_cam_mm), cam_from_head[..., 0]
    right = unit(across - (across * forward).sum(-1, keepdims=True) * forward)
    # Written out, since np.cross alone costs more than the rest of this function.
    (fx, fy, fz), (rx, ry, rz) = forward.T, right.T
    return np.array([(rx, fy * rz - fz * ry, fx), (ry, fz * rx - fx * rz, fy), (rz, fx * ry - fy * rx, fz)]).T


def apply_homography(homography: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    """One 3×3 matrix for (..., 2) points, or N of them for (N, P, 2)."""
    columns = homography.swapaxes(-1, -2)
    mapped = points_px @ columns[..., :2, :] + (columns[2] if columns.ndim == 2 else columns[:, 2:])
    return mapped[..., :2] / mapped[..., 2:]


def _pin_eyes(eyes_px: np.ndarray, size_px: int) -> tuple[np.ndarray, np.ndarray]:
    gap = eyes_px[1] - eyes_px[0]
    length = max(float(np.hypot(*gap)), 1e-6)
    cos, sin = gap / length
    roll = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    face_from_image = np.diag([_AFFINE_EYE_GAP * size_px / length] * 2 + [1]) @ roll
    face_from_image[:2, 2] = (size_px / 2, _AFFINE_EYE_HEIGHT * size_px) - face_from_image[:2, :2] @ eyes_px.mean(0)
    return face_from_image, roll


def _shrink_around(image: np.ndarray, corners_px: list[list[float]], shrink: int) -> tuple[np.ndarray, np.ndarray]:
    """The part of the image around the corners, averaged down, and the matrix into it."""
    spans = []
    for values, length in zip(zip(*corners_px, strict=True), image.shape[1::-1], strict=True):
        # On one grid, so that the pixels do not depend on which rows are asked for.
        start = int(max(min(values) / shrink - 4, 0))
        spans.append((start, int(min(max(values) / shrink + 4, length // shrink)) - start))
    (left, columns), (top, rows) = spans
    if min(columns, rows) < 1:
        return image, _IDENTITY
    part = image[top * shrink : (top + rows) * shrink, left * shrink : (left + columns) * shrink]
    part_from_image = resize_matrix(1 / shrink, 1 / shrink)
    part_from_image[:2, 2] -= left, top
    return cv2.resize(part, (columns, rows), interpolation=cv2.INTER_AREA), part_from_image
