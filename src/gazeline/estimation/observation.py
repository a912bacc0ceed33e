"""From a face in a picture to the gaze network's input, and from its answer back to the camera."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazeline.estimation.model import Prediction
from gazeline.estimation.result import OK
from gazeline.estimation.verdict import eyes_in_frame, head_direction, judge
from gazeline.faces.picture import Picture, YuvPicture
from gazeline.faces.reduced import ReducedPicture
from gazeline.faces.track import TrackedFace
from gazeline.geometry.angles import angles_from_vector, head_rotation
from gazeline.geometry.camera import Camera
from gazeline.geometry.crops import CropSpec, cut_crops
from gazeline.geometry.head_pose import roll_matrix
from gazeline.geometry.normalization import FaceView, HeadPose, Normalization, gazes_to_cam, view_faces
from gazeline.media.frame import Frame
from gazeline.media.jpegs import JpegFrame


class Placed(NamedTuple):
    """Where N faces are, each in its own frame, and how the normalised camera sees them."""

    face_id: np.ndarray  # (N,)
    origin_cam_mm: np.ndarray  # (N, 3)
    eyes_px: np.ndarray  # (N, 2, 2)
    corners_px: np.ndarray  # (N, 2, 2) top left and bottom right; may pass the image's edge
    score: np.ndarray  # (N,)
    norm_from_cam: np.ndarray  # (N, 3, 3)
    depth_scale: np.ndarray  # (N,)
    fitted_norm: np.ndarray  # (N, 3) where the landmarks say that the face points


def picture_of(frame: Frame, mirrored: bool = False) -> Picture:
    """The frame as the camera saw it, which for a mirrored recording means flipped back."""
    if isinstance(frame, JpegFrame) and frame.jpeg:
        return ReducedPicture(frame.size_wh, frame.jpeg.decode, frame.jpeg.preview_shrink, mirrored)
    picture = YuvPicture(*frame.planes, frame.full_range, frame.bt709) if frame.planes else Picture(frame.pixels)
    return picture.mirrored() if mirrored else picture


def place(
    faces: Sequence[TrackedFace], poses: Sequence[HeadPose], camera: Camera, normalization: Normalization
) -> tuple[Placed, list[FaceView]]:
    """Carry the poses that were fitted to the faces' landmarks along with each face's motion since."""
    turn, shift = np.array([one.motion for one in faces], complex).T[..., None]
    zoom, moved = abs(turn), (turn != 1) | (shift != 0)
    eyes_px = _xy(turn * _complex([one.face.eyes_px for one in faces]) + shift)
    cam_from_head = roll_matrix(np.angle(turn[:, 0])) @ np.array([pose.cam_from_head for pose in poses])
    fitted_mm = np.array([pose.origin_cam_mm for pose in poses])
    origin_cam_mm = np.where(moved, camera.rays(eyes_px).mean(1) * fitted_mm[:, 2:] / zoom, fitted_mm)
    top_left, size = _complex([one.face.box_px.reshape(2, 2) for one in faces]).T[..., None]
    corners_px = _xy(turn * (top_left + size / 2) + shift + zoom * size * (-0.5, 0.5))

    views = view_faces(normalization, camera, HeadPose(cam_from_head, origin_cam_mm), eyes_px)
    norm_from_cam = np.array([view.norm_from_cam for view in views])
    placed = Placed(
        np.array([one.face_id for one in faces]),
        origin_cam_mm,
        eyes_px,
        corners_px,
        np.array([one.face.score for one in faces]),
        norm_from_cam,
        np.array([view.depth_scale for view in views]),
        -(norm_from_cam @ cam_from_head[..., 2:])[..., 0],
    )
    return placed, views


def observe(view: FaceView, height_px: float, source: Picture | np.ndarray, spec: CropSpec) -> dict[str, np.ndarray]:
    """The crops of a face that is this tall. `source` is an RGB array if the model needs colour."""
    rows = spec.rows_needed(view.eyes_px)
    if isinstance(source, Picture):
        face_image = source.grey_from_luma(view.warp(*source.luma_at(height_px / view.size_px), rows))
    else:
        face_image = view.warp(source, rows=rows)
    return cut_crops(face_image, view.eyes_px - (0, rows.start), spec)


def interpret(placed: Placed, prediction: Prediction, sizes_wh: np.ndarray, mirrored: bool) -> dict[str, np.ndarray]:
    """The arrays of a `Gazes`, for faces from any number of frames, whose sizes `sizes_wh` gives face by face."""
    head_norm = head_direction(prediction.head_norm, placed.fitted_norm)
    # The normalised camera sees the head level, so it keeps the roll that the landmarks gave.
    cam_from_head = placed.norm_from_cam.swapaxes(1, 2) @ head_rotation(*angles_from_vector(head_norm))

    last_px, eyes_px = sizes_wh[:, None] - 1, placed.eyes_px.copy()
    in_frame = eyes_in_frame(eyes_px, placed.corners_px[:, 1, 1] - placed.corners_px[:, 0, 1], sizes_wh)
    status, eyes_open = judge(prediction, head_norm, in_frame)
    has_gaze, direction_cam = status == OK, gazes_to_cam(prediction.gaze_norm, placed.norm_from_cam, placed.depth_scale)

    corners_px = placed.corners_px.clip(0, last_px)
    if mirrored:
        eyes_px[..., 0] = last_px[..., 0] - eyes_px[..., 0]
        corners_px[..., 0] = last_px[..., 0] - corners_px[:, ::-1, 0]
    return {
        "face_id": placed.face_id,
        "status": status,
        "direction_cam": np.where(has_gaze[:, None], direction_cam, np.nan),
        "origin_cam_mm": placed.origin_cam_mm,
        "cam_from_head": cam_from_head,
        "error_deg": np.where(has_gaze, prediction.error_deg, np.nan),
        "eyes_open": eyes_open,
        "box_px": np.concatenate([corners_px[:, 0], corners_px[:, 1] - corners_px[:, 0]], 1),
        "eyes_px": eyes_px,
        "score": placed.score,
        "screen_px": np.full((len(status), 2), np.nan),
        "on_screen": np.zeros(len(status), bool),
    }


def _complex(points_px: ArrayLike) -> np.ndarray:
    return np.asarray(points_px) @ (1, 1j)


def _xy(points_px: np.ndarray) -> np.ndarray:
    return np.stack([points_px.real, points_px.imag], -1)
