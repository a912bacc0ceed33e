"""From a face in a picture to the gaze network's input, and from its answer back to the camera."""

import cmath
from typing import NamedTuple

import numpy as np

from gazeline.estimation.model import Prediction
from gazeline.estimation.result import OK
from gazeline.estimation.verdict import eyes_in_frame, head_direction, judge
from gazeline.faces.picture import Picture, YuvPicture
from gazeline.faces.reduced import ReducedPicture
from gazeline.faces.tracker import TrackedFace
from gazeline.geometry.angles import angles_from_vector, head_rotation
from gazeline.geometry.camera import Camera
from gazeline.geometry.crops import CropSpec, cut_crops
from gazeline.geometry.head_pose import roll_matrix
from gazeline.geometry.normalization import FaceView, HeadPose, gazes_to_cam, view_face
from gazeline.media.frame import Frame
from gazeline.media.jpegs import JpegFrame


class Placed(NamedTuple):
    """Where a face is in one frame."""

    face_id: int
    pose: HeadPose
    eyes_px: np.ndarray
    box_px: tuple[float, float, float, float]  # left, top, right, bottom; may pass the image's edge
    score: float


class Observation(NamedTuple):
    placed: Placed
    view: FaceView
    crops: dict[str, np.ndarray]


def picture_of(frame: Frame, mirrored: bool = False) -> Picture:
    """The frame as the camera saw it, which for a mirrored recording means flipped back."""
    if isinstance(frame, JpegFrame) and frame.jpeg:
        return ReducedPicture(frame.size_wh, frame.jpeg.decode, frame.jpeg.preview_shrink, mirrored)
    picture = YuvPicture(*frame.planes, frame.full_range, frame.bt709) if frame.planes else Picture(frame.pixels)
    return picture.mirrored() if mirrored else picture


def place(tracked: TrackedFace, pose: HeadPose, camera: Camera) -> Placed:
    """Carry the pose that was fitted to the face's landmarks along with the face's motion since."""
    face_id, face, motion, _ = tracked
    zoom, roll_rad = cmath.polar(motion.turn)
    eyes_px = motion.of_points(face.eyes_px)
    if motion.turn != 1 or motion.shift:
        rays = camera.rays(eyes_px)
        origin_cam_mm = (rays[0] + rays[1]) * (pose.origin_cam_mm[2] / (2 * zoom))
        pose = HeadPose(roll_matrix(roll_rad) @ pose.cam_from_head, origin_cam_mm)
    left, top, width, height = face.box_px.tolist()
    half = complex(width, height) / 2
    centre = motion.turn * (complex(left, top) + half) + motion.shift
    low, high = centre - zoom * half, centre + zoom * half
    return Placed(face_id, pose, eyes_px, (low.real, low.imag, high.real, high.imag), face.score)


def observe(placed: Placed, pixels: np.ndarray | None, picture: Picture, camera: Camera, spec: CropSpec) -> Observation:
    """`pixels` is the picture in RGB if the model needs colour, and otherwise its luma, or None to take that."""
    view = view_face(spec.normalization, camera, placed.pose, placed.eyes_px)
    step_px, rows = (placed.box_px[3] - placed.box_px[1]) / view.size_px, spec.rows_needed(view.eyes_px)
    face_image = view.warp(*picture.luma_at(step_px), rows) if pixels is None else view.warp(pixels, rows=rows)
    if not spec.needs_colour:
        face_image = picture.grey_from_luma(face_image)
    return Observation(placed, view, cut_crops(face_image, view.eyes_px - (0, rows.start), spec))


def interpret(
    observations: list[Observation], prediction: Prediction, sizes_wh: np.ndarray, mirrored: bool
) -> dict[str, np.ndarray]:
    """The arrays of a `Gazes`, for faces from any number of frames, whose sizes `sizes_wh` gives face by face."""
    placed = [observation.placed for observation in observations]
    norm_from_cam = np.array([observation.view.norm_from_cam for observation in observations])
    depth_scale = np.array([observation.view.depth_scale for observation in observations])
    fitted_norm = -(norm_from_cam @ np.array([face.pose.cam_from_head[:, 2:] for face in placed]))[..., 0]
    head_norm = head_direction(prediction.head_norm, fitted_norm)
    # The normalised camera sees the head level, so it keeps the roll that the landmarks gave.
    cam_from_head = norm_from_cam.swapaxes(1, 2) @ head_rotation(*angles_from_vector(head_norm))

    last_px, boxes_px = sizes_wh[:, None] - 1, np.reshape([face.box_px for face in placed], (-1, 2, 2))
    eyes_px = np.array([face.eyes_px for face in placed])
    in_frame = eyes_in_frame(eyes_px, boxes_px[:, 1, 1] - boxes_px[:, 0, 1], sizes_wh)
    status, eyes_open = judge(prediction, head_norm, in_frame)
    has_gaze, direction_cam = status == OK, gazes_to_cam(prediction.gaze_norm, norm_from_cam, depth_scale)

    corners_px = boxes_px.clip(0, last_px)
    if mirrored:
        eyes_px[..., 0] = last_px[..., 0] - eyes_px[..., 0]
        corners_px[..., 0] = last_px[..., 0] - corners_px[:, ::-1, 0]
    return {
        "face_id": np.array([face.face_id for face in placed]),
        "status": status,
        "direction_cam": np.where(has_gaze[:, None], direction_cam, np.nan),
        "origin_cam_mm": np.array([face.pose.origin_cam_mm for face in placed]),
        "cam_from_head": cam_from_head,
        "error_deg": np.where(has_gaze, prediction.error_deg, np.nan),
        "eyes_open": eyes_open,
        "box_px": np.concatenate([corners_px[:, 0], corners_px[:, 1] - corners_px[:, 0]], 1),
        "eyes_px": eyes_px,
        "score": np.array([face.score for face in placed]),
        "screen_px": np.full((len(placed), 2), np.nan),
        "on_screen": np.zeros(len(placed), bool),
    }
