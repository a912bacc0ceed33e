"""Sunglasses, behind which every teacher claims to see open eyes."""

import cv2
import numpy as np

from gazeline.labelling.opinion import Faces, Opinion

# Width, height and drop below the eye, in mm.
_LENS_MM, _CHEEK_MM = (28, 22, 4), (19, 12, 34)
# How bright the lighter part of a lens is, as a share of the cheek: surely dark glass, and surely none.
_DARK, _CLEAR = 0.39, 0.6


def dark_lens_teacher(faces: Faces) -> Opinion:
    """Judges both eyes covered where both are far darker than the cheeks."""
    shares = []
    for image_rgb, eyes_px in zip(faces.images_rgb, faces.eyes_px, strict=True):
        grey = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2GRAY)
        lenses, cheeks = (
            np.array([_level(grey, eye_px, faces.px_per_mm * np.array(patch_mm), percentile) for eye_px in eyes_px])
            for patch_mm, percentile in ((_LENS_MM, 75), (_CHEEK_MM, 50))
        )
        shares.append([((lenses + 1) / (cheeks + 1)).max()] * 2)
    return Opinion(eyes_seen=np.select([np.less(shares, _DARK), np.greater(shares, _CLEAR)], [0, 1], np.nan))


def _level(grey: np.ndarray, eye_px: np.ndarray, patch_px: np.ndarray, percentile: float) -> float:
    width_px, height_px, drop_px = patch_px.round().astype(int).tolist()
    patch = cv2.getRectSubPix(grey, (width_px, height_px), (float(eye_px[0]), float(eye_px[1]) + drop_px))
    return float(np.percentile(patch, percentile))
