"""Drawing a frame's result on it."""

import numpy as np

from gazeline.estimation.result import EYES_CLOSED, OK, TURNED_AWAY, Gazes
from gazeline.estimation.verdict import MAX_ERROR_DEG
from gazeline.media.canvas import Canvas, Planes
from gazeline.media.drawing import PALETTE, draw_arrow, draw_box, draw_lids
from gazeline.media.frame import Frame

_SURE_DEG = 10.0
_HEAD_COLOUR = (200, 200, 200)


def draw_gazes(image_rgb: np.ndarray, gazes: Gazes) -> np.ndarray:
    """A copy of the image with each face's box and id, and an arrow from each eye that is a dot at eye contact.

    Unsure arrows fade. A face without a gaze has only its box's corners, with lids if shut or a grey head arrow.

    >>> drawn = draw_gazes(np.zeros((90, 120, 3), np.uint8), Gazes.of(box_px=[[30, 30, 40, 40]]))
    >>> tuple(drawn[50, 30]) == PALETTE[0]
    True
    """
    image = np.array(image_rgb, order="C")
    _draw(image, gazes)
    return image


def draw_frame(frame: Frame, gazes: Gazes) -> Canvas:
    """The same on a frame, left in the form of video if it has that."""
    if not (planes := Planes.copied_from(frame)):
        return draw_gazes(frame.rgb, gazes)
    _draw(planes, gazes)
    return planes


def _draw(image: Canvas, gazes: Gazes) -> None:
    # Vectors are in the true camera's frame, and a mirrored image shows them flipped.
    flip = np.array([-1 if gazes.mirrored else 1, 1, 1])
    for face, (face_id, status) in enumerate(zip(gazes.face_id.tolist(), gazes.status.tolist(), strict=True)):
        colour, box_px = PALETTE[face_id % len(PALETTE)], gazes.box_px[face]
        gaze, origin = gazes.direction_cam[face] * flip, gazes.origin_cam_mm[face] * flip
        size_px, eyes_px = box_px[2:].max(), gazes.eyes_px[face]
        if status == OK:
            draw_box(image, box_px, str(face_id), colour)
            opacity = float(np.interp(np.nan_to_num(gazes.error_deg[face]), (_SURE_DEG, MAX_ERROR_DEG), (1, 0.2)))
            for eye_px in eyes_px:
                draw_arrow(image, eye_px, gaze, 1.2 * size_px, colour, origin, opacity)
            continue
        draw_box(image, box_px, f"{face_id} {status.replace('_', ' ')}", colour, corners_only=True)
        if status == EYES_CLOSED:
            draw_lids(image, eyes_px, size_px, colour)
        elif status == TURNED_AWAY:
            facing = -gazes.cam_from_head[face, :, 2] * flip
            draw_arrow(image, box_px[:2] + box_px[2:] / 2, facing, 0.7 * size_px, _HEAD_COLOUR, origin)
