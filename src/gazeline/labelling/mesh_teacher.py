"""MediaPipe's Face Landmarker bundle (Apache-2.0), whose lids really close, as a teacher."""

import zipfile
from pathlib import Path

import numpy as np

from gazeline.datasets.eye_labels import aperture
from gazeline.errors import GazelineError
from gazeline.faces.landmarker import Landmarker
from gazeline.faces.picture import Picture, Square
from gazeline.geometry.angles import head_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import EYE_CORNERS, fit_head_pose
from gazeline.labelling.opinion import Faces, Opinion

_MEMBER = "face_landmarks_detector.tflite"
_FACE_MM, _FACE_BELOW_EYES_MM = 165.0, 25.0
# The middles of the upper and lower lid, of the right eye and of the left.
_LIDS = np.array([[159, 145], [386, 374]])
# In the mesh, as shares of the eye's width: the gap that shut lids keep. And that width on a mean face.
_SHUT_GAP, _EYE_WIDTH_MM = 0.04, 32.0
_LONG_LENS_PX = 10_000


class MeshTeacher:
    """Judges the lids and the head."""

    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as bundle:
                self._landmarker = Landmarker(bundle.read(_MEMBER))
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise GazelineError(f"{path}: not MediaPipe's face_landmarker.task") from error

    def __call__(self, faces: Faces) -> Opinion:
        size_px = faces.images_rgb.shape[1]
        camera = Camera.pinhole(_LONG_LENS_PX, size_px, size_px)
        head_rad, gaps = [], []
        for image_rgb, eyes_px in zip(faces.images_rgb, faces.eyes_px, strict=True):
            y_px = eyes_px[:, 1].mean() + _FACE_BELOW_EYES_MM * faces.px_per_mm
            square = Square(size_px / 2, y_px, _FACE_MM * faces.px_per_mm)
            points_px = self._landmarker(Picture(image_rgb), square).landmarks_px
            head_rad.append(head_angles(fit_head_pose(points_px, camera).cam_from_head)[:2])
            lids, corners = (np.diff(points_px[pairs], axis=1)[:, 0] for pairs in (_LIDS, EYE_CORNERS))
            gaps.append(lids[:, 1] / np.linalg.norm(corners, axis=1))
        return Opinion(head_deg=np.degrees(head_rad), eyes_open=aperture((np.array(gaps) - _SHUT_GAP) * _EYE_WIDTH_MM))
