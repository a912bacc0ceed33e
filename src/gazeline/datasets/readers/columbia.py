"""Columbia Gaze (Smith et al. 2013): the full photos, or bands cut from brows to nose. Labels are in the file names."""

import re
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from gazeline.datasets.readers.cut_faces import face_in_square
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.readers.raw import Photo, find, one_root, photo_jobs
from gazeline.datasets.samples import Plan, Sample, Skip
from gazeline.errors import GazelineError
from gazeline.faces import find_faces
from gazeline.faces.picture import Square
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import Normalization, view_face

_EXPECTED = "Columbia Gaze's photos, named like 0001/0001_2m_-15P_10V_-5H.jpg"
_NAME = re.compile(r"(\d+)_2m_(-?\d+)P_(-?\d+)V_(-?\d+)H\.(?:jpe?g|png)", re.IGNORECASE)

# No calibration is published. These lenses put a face of ordinary size about 2 m away.
_PHOTO_FOCAL_WIDTHS = 5.5
_CANVAS_CAMERA = Camera(np.array([[4500, 0, 320], [0, 4500, 320], [0, 0, 1]]))
_CANVAS_PX, _BAND_WIDTH_PX, _BAND_TOP_PX = 640, 300, 255
_BAND_MIN_ASPECT = 1.6  # the photos are 1.5 times as wide as high
_FACE_ON_CANVAS = Square(320, 370, 330)


def plan(raw: Path, options: PrepareOptions) -> Plan:
    paths = find(raw, "*_2[mM]_*", _EXPECTED)
    root = one_root(raw, [path.parent if path.parent == raw else path.parent.parent for path in paths])
    photos, skips = [], []
    for path in paths:
        source = path.relative_to(root).as_posix()
        if match := _NAME.fullmatch(path.name):
            photos.append(Photo(source, match[1], tuple(map(int, match.groups()[1:]))))
        else:
            skips.append(Skip("file name holds no label", source))
    if not photos:
        raise GazelineError(f"{raw}: expected {_EXPECTED}")
    normalization = options.normalized()
    jobs = photo_jobs(root, photos, partial(_convert, normalization))
    return Plan("columbia", jobs, normalization, options.grey, skips)


def _convert(normalization: Normalization, image: np.ndarray, photo: Photo) -> Sample | Skip:
    height, width = image.shape[:2]
    is_band = width >= _BAND_MIN_ASPECT * height
    if is_band:
        image, camera = _on_canvas(image), _CANVAS_CAMERA
    else:
        camera = Camera.pinhole(_PHOTO_FOCAL_WIDTHS * width, width, height)
    # A lens of someone's glasses can pass for a small face.
    least_px = _FACE_ON_CANVAS.side_px / 1.5 if is_band else 0
    face = next((face for face in find_faces(image) if face.square.side_px > least_px), None)
    detected = face is not None
    if is_band and not detected:
        face = face_in_square(image, _FACE_ON_CANVAS)
    if face is None:
        return Skip("no face found", photo.source)
    # The names count horizontal angles toward image-right.
    head_right_deg, up_deg, right_deg = photo.labels
    gaze_cam = vector_from_angles(np.radians(up_deg), np.radians(-right_deg))
    extra = {
        "true_head_yaw_deg": -head_right_deg,
        "camera_pitch_deg": up_deg,
        "camera_yaw_deg": -right_deg,
        "face_detected": int(detected),
    }
    pose = fit_head_pose(face.landmarks_px, camera)
    view = view_face(normalization, camera, pose, face.eyes_px)
    return Sample.from_frame(image, view, gaze_cam, pose.cam_from_head, photo.subject, photo.source, extra)


def _on_canvas(band: np.ndarray) -> np.ndarray:
    """Lay a band on grey, like a face behind a mask, so that the face networks have room for the rest of it."""
    height = max(round(band.shape[0] * _BAND_WIDTH_PX / band.shape[1]), 1)
    left = (_CANVAS_PX - _BAND_WIDTH_PX) // 2
    canvas = np.full((_CANVAS_PX, _CANVAS_PX, 3), 128, np.uint8)
    resized = cv2.resize(band, (_BAND_WIDTH_PX, height), interpolation=cv2.INTER_AREA)
    canvas[_BAND_TOP_PX : _BAND_TOP_PX + height, left : left + _BAND_WIDTH_PX] = resized
    return canvas
