"""Intel's gaze-estimation-adas-0002 (Open Model Zoo, Apache-2.0) as a teacher."""

import sys
from pathlib import Path

import cv2
import numpy as np

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector
from gazeline.labelling.opinion import Faces, Opinion

_INPUT_PX = 60
_EYE_MM = 50.0
# It never reads a yaw much above 40°.
_REACH_DEG = 32.0


class IntelTeacher:
    """Judges the gaze of faces that are turned, and look, no further than its reach."""

    def __init__(self, path: Path) -> None:
        # Importing OpenVINO would otherwise send a usage event.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        try:
            options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
            self._network = openvino.Core().compile_model(path, "CPU", options)
            self._network.input("head_pose_angles")
        except RuntimeError as error:
            raise GazelineError(f"{path}: not Intel's gaze-estimation-adas-0002, with its .bin beside it") from error

    def __call__(self, faces: Faces) -> Opinion:
        side_px = round(_EYE_MM * faces.px_per_mm)
        # It takes yaw, pitch and roll, and counts the first two the other way.
        angles = np.c_[-np.nan_to_num(faces.head_deg[:, ::-1]), np.zeros(len(faces.head_deg))].astype(np.float32)
        vectors = []
        for image_rgb, eyes_px, head in zip(faces.images_rgb, faces.eyes_px.tolist(), angles, strict=True):
            # Its left eye is the one on the image's left.
            left, right = (_blob(cv2.getRectSubPix(image_rgb, (side_px, side_px), eye_px)) for eye_px in eyes_px)
            inputs = {"left_eye_image": left, "right_eye_image": right, "head_pose_angles": head[None]}
            vectors.append(self._network(inputs)[0][0])
        x, y, z = np.transpose(vectors)
        gaze_deg = np.degrees(angles_from_vector(np.c_[x, -y, -abs(z)])).T
        gaze_deg[np.fmax(abs(gaze_deg[:, 1]), abs(faces.head_deg[:, 1])) > _REACH_DEG] = np.nan
        return Opinion(gaze_deg)


def _blob(image_rgb: np.ndarray) -> np.ndarray:
    small = cv2.resize(image_rgb, (_INPUT_PX, _INPUT_PX), interpolation=cv2.INTER_AREA)
    return small[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32)
