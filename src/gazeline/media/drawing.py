"""Arrows, boxes and labels on RGB images."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import unit

Colour = tuple[int, int, int]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE: tuple[Colour, ...] = ((240, 228, 66), (86, 180, 233), (230, 159, 0), (0, 200, 140), (220, 130, 180))
_OUTLINE = (0, 0, 0)
_SUBPIXEL_BITS = 4


def arrow_offset(gaze_cam: ArrayLike, origin_cam_mm: ArrayLike = (0, 0, 1)) -> np.ndarray:
    """The (x, y) of a unit arrow as seen along the line from the lens to its origin: zero at eye contact."""
    gaze, sight = unit(gaze_cam), unit(origin_cam_mm)
    # The first two rows of the smallest rotation that takes the line of sight to the z axis.
    return gaze[:2] - sight[:2] * (gaze @ sight + gaze[2]) / (1 + sight[2])


def draw_arrow(
    image: np.ndarray,
    start_px: ArrayLike,
    gaze_cam: ArrayLike,
    length_px: float,
    colour: Colour = PALETTE[0],
    origin_cam_mm: ArrayLike = (0, 0, 1),
    opacity: float = 1.0,
) -> None:
    """Draw a gaze in place: `length_px` long when it points sideways, a dot when it meets the lens.

    Give the face's `origin_cam_mm` in a whole frame. A normalised face image is centred, and needs none.
    """
    start = np.asarray(start_px, float)
    shaft = length_px * arrow_offset(gaze_cam, origin_cam_mm)
    if not np.isfinite(start + shaft).all():
        return
    width, tip = max(round(length_px / 70), 1), start + shaft
    barb = -shaft * min(0.4, 5 * width / max(float(np.hypot(*shaft)), 1e-6))
    across = 0.55 * np.array([-barb[1], barb[0]])
    path = _fixed([start, tip, tip + barb + across, tip, tip + barb - across])
    (left, top), (right, bottom) = (
        (np.sort([start, tip], 0) + np.c_[[-1, 1]] * (4 * width + 4)).clip(0, 1e6).astype(int)
    )
    part = image[top:bottom, left:right]
    before = part.copy() if opacity < 1 and part.size else None
    for ink, extra in ((_OUTLINE, 2), (colour, 0)):
        cv2.polylines(image, [path], False, ink, width + extra, cv2.LINE_AA, _SUBPIXEL_BITS)
        radius = int(_fixed(1.3 * width + 0.5 + extra / 2))
        cv2.circle(image, path[0].tolist(), radius, ink, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
    if before is not None:
        part[:] = cv2.addWeighted(part, opacity, before, 1 - opacity, 0)


def draw_lids(image: np.ndarray, eyes_px: np.ndarray, face_px: float, colour: Colour = PALETTE[0]) -> None:
    """Draw a lowered lid over each eye, in place."""
    radii, width = _fixed(face_px * np.array([0.08, 0.035])).tolist(), max(round(face_px / 60), 1)
    for eye in _fixed(eyes_px[np.isfinite(eyes_px).all(1)]).tolist():
        for ink, extra in ((_OUTLINE, 2), (colour, 0)):
            cv2.ellipse(image, eye, radii, 0, 0, 180, ink, width + extra, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_box(
    image: np.ndarray, box_px: ArrayLike, label: str, colour: Colour = PALETTE[0], corners_only: bool = False
) -> None:
    """Draw a (left, top, width, height) box in place, with an ASCII label on a tab that stays inside the image."""
    left, top, width, height = np.rint(box_px).astype(int).tolist()
    corners = np.array([(left, top), (left + width, top), (left + width, top + height), (left, top + height)])
    reach = 0.18 if corners_only else 0.5
    before, after = (corners + reach * (np.roll(corners, step, 0) - corners) for step in (1, -1))
    bends = np.stack([before, corners, after], 1).round().astype(np.int32)
    cv2.polylines(image, list(bends), False, colour, max(round(width / 130), 1))
    scale = max(width / 330, 0.42)
    weight = max(round(1.4 * scale), 1)
    (text_width, text_height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
    pad = text_height // 4 + 1
    x, y = max(min(left, image.shape[1] - text_width - 2 * pad), 0), max(top, text_height + 2 * pad)
    cv2.rectangle(image, (x, y - text_height - 2 * pad), (x + text_width + 2 * pad, y), colour, cv2.FILLED)
    cv2.putText(image, label, (x + pad, y - pad), cv2.FONT_HERSHEY_SIMPLEX, scale, _OUTLINE, weight, cv2.LINE_AA)


def _fixed(points_px: ArrayLike) -> np.ndarray:
    return np.rint(np.clip(points_px, -1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
