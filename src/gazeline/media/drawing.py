"""Arrows, boxes and labels."""

import cmath

import cv2
import numpy as np
from numpy.typing import ArrayLike

from gazeline.geometry.angles import unit
from gazeline.media.canvas import Canvas, layers
from gazeline.media.colours import Colour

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
    canvas: Canvas,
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
    start = complex(*np.asarray(start_px, float).tolist())
    shaft = length_px * complex(*arrow_offset(gaze_cam, origin_cam_mm).tolist())
    if not cmath.isfinite(tip := start + shaft):
        return
    width = max(round(length_px / 70), 1)
    barb = -shaft * min(0.4, 5 * width / max(abs(shaft), 1e-6))
    path = _fixed([(at.real, at.imag) for at in (start, tip, tip + barb * (1 + 0.55j), tip, tip + barb * (1 - 0.55j))])
    faded = []
    if opacity < 1:
        bounds_px = ((np.sort(path[:2], 0) >> _SUBPIXEL_BITS) + np.array([[-1], [1]]) * (4 * width + 4)).clip(0)
        for layer in layers(canvas, colour):
            (left, top), (right, bottom) = (bounds_px >> layer.halvings).tolist()
            if (part := layer.pixels[top:bottom, left:right]).size:
                faded.append((part, part.copy()))
    for ink, extra in ((_OUTLINE, 2), (colour, 0)):
        radius = round((1.3 * width + 0.5 + extra / 2) * 2**_SUBPIXEL_BITS)
        for layer in layers(canvas, ink):
            bits = _SUBPIXEL_BITS + layer.halvings
            cv2.polylines(layer.pixels, [path], False, layer.ink, layer.stroke_px(width + extra), cv2.LINE_AA, bits)
            cv2.circle(layer.pixels, path[0].tolist(), radius, layer.ink, cv2.FILLED, cv2.LINE_AA, bits)
    for part, before in faded:
        part[:] = cv2.addWeighted(part, opacity, before, 1 - opacity, 0)


def draw_lids(canvas: Canvas, eyes_px: np.ndarray, face_px: float, colour: Colour = PALETTE[0]) -> None:
    """Draw a lowered lid over each eye, in place."""
    radii, width = _fixed(face_px * np.array([0.08, 0.035])).tolist(), max(round(face_px / 60), 1)
    for eye in _fixed(eyes_px[np.isfinite(eyes_px).all(1)]).tolist():
        for ink, extra in ((_OUTLINE, 2), (colour, 0)):
            for layer in layers(canvas, ink):
                stroke_px, bits = layer.stroke_px(width + extra), _SUBPIXEL_BITS + layer.halvings
                cv2.ellipse(layer.pixels, eye, radii, 0, 0, 180, layer.ink, stroke_px, cv2.LINE_AA, bits)


def draw_box(
    canvas: Canvas, box_px: ArrayLike, label: str, colour: Colour = PALETTE[0], corners_only: bool = False
) -> None:
    """Draw a (left, top, width, height) box in place, with an ASCII label on a tab that stays inside the image."""
    left, top, width, height = np.rint(box_px).astype(int).tolist()
    across, down = (round(side * (0.18 if corners_only else 0.5)) for side in (width, height))
    bends = np.array(
        [
            [(x, y + inward_y), (x, y), (x + inward_x, y)]
            for x, inward_x in ((left, across), (left + width, -across))
            for y, inward_y in ((top, down), (top + height, -down))
        ],
        np.int32,
    )
    scale = max(width / 330, 0.42)
    weight = max(round(1.4 * scale), 1)
    (text_width, text_height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
    pad, dark = text_height // 4 + 1, layers(canvas, _OUTLINE)[0]
    x, y = max(min(left, dark.pixels.shape[1] - text_width - 2 * pad), 0), max(top, text_height + 2 * pad)
    tab = np.array([(x, y - text_height - 2 * pad), (x + text_width + 2 * pad, y)])
    for layer in layers(canvas, colour):
        stroke_px = layer.stroke_px(max(round(width / 130), 1))
        cv2.polylines(layer.pixels, list(bends >> layer.halvings), False, layer.ink, stroke_px)
        first, last = (tab >> layer.halvings).tolist()
        cv2.rectangle(layer.pixels, first, last, layer.ink, cv2.FILLED)
    cv2.putText(dark.pixels, label, (x + pad, y - pad), cv2.FONT_HERSHEY_SIMPLEX, scale, dark.ink, weight, cv2.LINE_AA)


def _fixed(points_px: ArrayLike) -> np.ndarray:
    return np.rint(np.asarray(points_px).clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
