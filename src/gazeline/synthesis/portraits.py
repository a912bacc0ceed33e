"""Lifts a frontal portrait onto its 3D landmarks."""

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from gazeline.errors import GazelineError
from gazeline.faces import find_faces
from gazeline.faces.litert import LiteNetwork
from gazeline.geometry.angles import head_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import EYE_CORNERS, EYE_GAP_MM, fit_head_pose
from gazeline.synthesis.eye_marks import eye_colours, measure_eye
from gazeline.synthesis.head import GRID_MM, PX_PER_MM, TEXTURE_SIZE_WH, Head, texture_px

_MAX_TURN_DEG = 25
_MIN_OPENING_MM = 3.0


class UnsuitablePortrait(GazelineError):
    """A good photo, of a face that the renderer cannot start from."""


def lift_portrait(image_rgb: np.ndarray, subject: str = "portrait") -> Head:
    """Lift the largest face of an (H, W, 3) portrait, whose person must look at the lens."""
    faces = find_faces(image_rgb)
    if not faces:
        raise GazelineError("no face found")
    landmarks_px = faces[0].landmarks_px.astype(float)
    eyes_px = landmarks_px[EYE_CORNERS].mean(1)
    gap = eyes_px[1, :2] - eyes_px[0, :2]
    cos, sin = gap / np.linalg.norm(gap)
    mm_from_px = EYE_GAP_MM / np.linalg.norm(gap) * np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    landmarks_mm = (landmarks_px - eyes_px.mean(0)) @ mm_from_px.T

    # The texture is seen from far away, along its z axis.
    far = Camera(np.diag([1e4, 1e4, 1]))
    texture_from_head = fit_head_pose(landmarks_mm, far).cam_from_head
    if np.degrees(np.abs(head_angles(texture_from_head)[:2])).max() > _MAX_TURN_DEG:
        raise UnsuitablePortrait(f"the head is turned more than {_MAX_TURN_DEG}° from the lens")

    texture_rgb = _cut_texture(image_rgb, mm_from_px[:2, :2], eyes_px.mean(0)[:2])
    network = LiteNetwork("iris_landmark")
    eyes = [measure_eye(network, texture_rgb, corners[:, :2]) for corners in landmarks_mm[EYE_CORNERS]]
    if min(np.ptp(eye.lids_y_mm, axis=0).max() for eye in eyes) < _MIN_OPENING_MM:
        raise UnsuitablePortrait("the eyes are not open")
    iris, sclera, lid, lash = map(np.array, zip(*(eye_colours(texture_rgb, eye) for eye in eyes), strict=True))
    corners_x_mm, lids_y_mm, iris_mm = map(np.array, zip(*eyes, strict=True))
    outline_mm = landmarks_mm[cv2.convexHull(landmarks_mm[:, :2].astype(np.float32), returnPoints=False)[:, 0]]
    texture_rgba = np.dstack([texture_rgb, _foreground(texture_rgb, outline_mm[:, :2])])
    shape = (_depth_mm(landmarks_mm, outline_mm), texture_from_head, corners_x_mm, lids_y_mm, iris_mm)
    return Head(subject, texture_rgba, *shape, iris.mean(0), sclera.mean(0), lid, lash.mean(0))


def _cut_texture(image_rgb: np.ndarray, mm_from_px: np.ndarray, origin_px: np.ndarray) -> np.ndarray:
    linear = PX_PER_MM * mm_from_px
    shrink = 1 / np.linalg.norm(linear[0])
    if shrink > 1.5:
        image_rgb = cv2.blur(image_rgb, (2 * int(shrink / 2) + 1,) * 2)
    texture_from_image = np.c_[linear, texture_px(np.zeros(2)) - linear @ origin_px]
    return cv2.warpAffine(
        image_rgb, texture_from_image, TEXTURE_SIZE_WH, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _depth_mm(landmarks_mm: np.ndarray, outline_mm: np.ndarray) -> np.ndarray:
    """A surface through the landmarks that falls away around them, to the skull, the ears and the neck."""
    outward = outline_mm[:, :2] - (0, 25)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    up, down = (np.maximum(sign * outward[:, 1], 0) ** 2 for sign in (-1, 1))
    side = 1 - up - down
    near = np.c_[outline_mm[:, :2] + 12 * outward, outline_mm[:, 2] + 6 * up + 24 * side + 35 * down]
    middle = np.c_[outline_mm[:, :2] + 40 * outward, 40 * up + 115 * side + 65 * down]
    far = np.c_[outline_mm[:, :2] + 80 * outward, 125 * up + 135 * side + 70 * down]
    points = np.concatenate([landmarks_mm, near, middle, far])
    surface = RBFInterpolator(points[:, :2], points[:, 2], smoothing=8)
    return surface(GRID_MM.reshape(-1, 2)).reshape(GRID_MM.shape[:2])


def _foreground(texture_rgb: np.ndarray, outline_mm: np.ndarray) -> np.ndarray:
    """Alpha for the head and neck, grown by colour from the face's outline."""
    shrink = 8
    small = cv2.resize(texture_rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)

    def area(points_mm: np.ndarray) -> np.ndarray:
        corners = np.round((texture_px(points_mm) + 0.5) / shrink - 0.5).astype(np.int32)
        return cv2.fillConvexPoly(np.zeros(small.shape[:2], np.uint8), cv2.convexHull(corners), 1) > 0

    turn = np.linspace(0, 2 * np.pi, 32)
    oval = np.c_[np.cos(turn), np.sin(turn)]
    neck = np.array([[-45, 168], [45, 168]])
    labels = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    labels[area(np.r_[oval * (108, 128), neck * (1.7, 1)])] = cv2.GC_PR_BGD
    labels[area(np.r_[oval * (78, 105), neck])] = cv2.GC_PR_FGD
    labels[area(np.r_[0.98 * outline_mm, oval * (68, 95), 0.85 * neck])] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(small, labels, (0, 0, 1, 1), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    soft = cv2.GaussianBlur(cv2.resize((labels & 1).astype(np.float32), TEXTURE_SIZE_WH), (0, 0), 5)
    # The edge is drawn in a little, to leave no fringe of the old background.
    return (255 * np.clip((soft - 0.72) / 0.2, 0, 1)).astype(np.uint8)
