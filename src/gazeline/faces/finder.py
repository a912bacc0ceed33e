"""The faces in one still picture."""

import threading

import numpy as np

from gazeline.faces.detector import FaceDetector
from gazeline.faces.landmarker import MARGIN, Face, Landmarker
from gazeline.faces.picture import Picture

_THREAD = threading.local()


class FaceFinder:
    def __init__(self) -> None:
        self.near, self.far, self.landmarker = FaceDetector("near"), FaceDetector("far"), Landmarker()

    def __call__(self, picture: Picture) -> list[Face]:
        faces = []
        for detection in self.far(picture) or self.near(picture):
            face = self.landmarker(picture, detection.square._replace(side_px=MARGIN * detection.square.side_px))
            for _ in range(2):
                face = self.landmarker(picture, face.square)
            if face.score > 0.5:
                faces.append(face)
        return sorted(faces, key=lambda face: -face.square.side_px)


def find_faces(image_rgb: np.ndarray) -> list[Face]:
    """The faces in an (H, W, 3) RGB or (H, W) grey uint8 image, largest first."""
    if not hasattr(_THREAD, "finder"):
        _THREAD.finder = FaceFinder()
    return _THREAD.finder(Picture(image_rgb))
