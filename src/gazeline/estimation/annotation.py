"""Drawing a frame's result on it."""

import numpy as np

from gazeline.estimation.result import OK, Gazes
from gazeline.media.drawing import PALETTE, draw_arrow, draw_box


def draw_gazes(image_rgb: np.ndarray, gazes: Gazes) -> np.ndarray:
    """A copy of the image with each face's box and id, and an arrow from each eye that is a dot at eye contact.

    >>> drawn = draw_gazes(np.zeros((90, 120, 3), np.uint8), Gazes.of(box_px=[[30, 30, 40, 40]]))
    >>> tuple(drawn[50, 30]) == PALETTE[0]
    True
    """
    image = np.array(image_rgb, order="C")
    # Vectors are in the true camera's frame, and a mirrored image shows them flipped.
    flip = np.array([-1 if gazes.mirrored else 1, 1, 1])
    for face, (face_id, status) in enumerate(zip(gazes.face_id.tolist(), gazes.status.tolist(), strict=True)):
        colour, box_px = PALETTE[face_id % len(PALETTE)], gazes.box_px[face]
        draw_box(image, box_px, str(face_id) if status == OK else f"{face_id} {status.replace('_', ' ')}", colour)
        for eye_px in gazes.eyes_px[face]:
            gaze, origin = gazes.direction_cam[face] * flip, gazes.origin_cam_mm[face] * flip
            draw_arrow(image, eye_px, gaze, 1.2 * box_px[2:].max(), colour, origin)
    return image
