"""A pretrained network's view of what a face looks like, apart from its eyes."""

import cv2
import numpy as np

from gazeline.labelling.backbone import Backbone
from gazeline.labelling.opinion import Faces, Opinion

_FACE_PX = 84
_COVER_RADII_MM = (19, 10.5)


class AppearanceTeacher:
    """The eyes are painted over, so that it sees age, build and expression, and cannot see the gaze."""

    def __init__(self, name: str) -> None:
        self._backbone = Backbone(name)

    def __call__(self, faces: Faces) -> Opinion:
        radii_px = [round(radius_mm * faces.px_per_mm) for radius_mm in _COVER_RADII_MM]
        images = []
        for image_rgb, eyes_px in zip(faces.images_rgb.copy(), faces.eyes_px.astype(int).tolist(), strict=True):
            for eye_px in eyes_px:
                cv2.ellipse(image_rgb, eye_px, radii_px, 0, 0, 360, (128, 128, 128), cv2.FILLED)
            images.append(cv2.resize(image_rgb, (_FACE_PX, _FACE_PX), interpolation=cv2.INTER_AREA))
        features = self._backbone(np.array(images))
        # A transformer's first place sums up the picture.
        return Opinion(appearance=np.hstack([features[:, 0], features[:, 1:].mean(1)]))
