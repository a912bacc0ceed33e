"""The one thing that the person in front of the webcam could best do for a better estimate."""

import numpy as np

from gazeline.calibration.stored import Calibration
from gazeline.estimation.people import seat_distance
from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import angle_between_deg

# Levels of the brightest twentieth of the pixels: highlights and the whites of the eyes depend little on skin tone.
_DARK_LEVEL = 60
_BACKLIT_LEVEL = 100
_MIN_EYE_GAP_PX = 45
_MAX_FACE_SHARE = 0.75  # of the image's height
_MAX_OFF_CENTRE = 0.33  # of the image's width or height
_MAX_TURN_DEG = 40


def hint_for(image_rgb: np.ndarray, gazes: Gazes, calibration: Calibration | None) -> str | None:
    """None when all is well with the participant."""
    if not len(gazes):
        return "Too dark: turn on a light" if _highlights(image_rgb) < _DARK_LEVEL else "No face: look at the screen"
    if gazes.is_participant.any():
        return _face_hint(image_rgb, gazes[gazes.is_participant])
    if not calibration:
        return "This is not the participant. Calibrate or record to follow this person"
    if any(seat_distance(origin, calibration.seat_cam_mm) <= 1 for origin in gazes.origin_cam_mm.tolist()):
        return "This is not the person who calibrated"
    return "Move back to where you calibrated"


def _face_hint(image_rgb: np.ndarray, face: Gazes) -> str | None:
    size_wh = np.array(image_rgb.shape[1::-1])
    left, top, width, height = face.box_px[0].astype(int)
    level = _highlights(image_rgb[top : top + height + 1, left : left + width + 1])
    if level < _BACKLIT_LEVEL and _highlights(image_rgb) > 240:
        return "The light is behind you: light your face from the front"
    if level < _DARK_LEVEL:
        return "Too dark: turn on a light"
    if angle_between_deg(face.cam_from_head[0, :, 2], face.origin_cam_mm[0]) > _MAX_TURN_DEG:
        return "Turn toward the screen"
    if np.linalg.norm(np.subtract(*face.eyes_px[0])) < _MIN_EYE_GAP_PX:
        return "Move closer"
    if height > _MAX_FACE_SHARE * size_wh[1]:
        return "Move back a little"
    if np.abs(face.eyes_px[0].mean(0) / size_wh - 0.5).max() > _MAX_OFF_CENTRE:
        return "Move to the middle of the picture"
    # The page waits out a blink before it shows a hint.
    return None if face.has_gaze[0] else "Your eyes cannot be seen"


def _highlights(image_rgb: np.ndarray) -> int:
    step = max(len(image_rgb) // 24, 1)
    levels = np.sort(image_rgb[::step, ::step].max(2), None)
    return int(levels[len(levels) * 19 // 20]) if len(levels) else 0
