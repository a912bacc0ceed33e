"""Spectacles: refracting, reflecting lenses in a 3D frame."""

import cv2
import numpy as np

from gazeline.geometry.angles import unit
from gazeline.synthesis import ranges
from gazeline.synthesis.canvas import Canvas
from gazeline.synthesis.shape import OUTWARD, Shape, on_grid

_TURN = np.linspace(0, 2 * np.pi, 41)
# From a spectacle lens to the eye's pupil, and to the point that the eye turns about.
_TO_PUPIL_M, _TO_PIVOT_M = 0.016, 0.027


def random_dioptres(rng: np.random.Generator) -> float:
    """Most lenses correct short sight."""
    return float(rng.triangular(*ranges.DIOPTRES))


def sight_behind(gaze: np.ndarray, to_lens: np.ndarray, dioptres: float) -> np.ndarray:
    """Where an eye seems to point. A lens is a prism off its centre: with short sight, eyes turn less than the gaze."""
    return unit(to_lens + (gaze - to_lens) / (1 - _TO_PIVOT_M * dioptres))


def draw_glasses(
    canvas: Canvas, shape: Shape, lens_mm: np.ndarray, dioptres: float, dark: bool, rng: np.random.Generator
) -> None:
    """`lens_mm` is where the camera is."""
    half_width, half_height, squareness = (
        rng.uniform(23, 28.5),
        rng.triangular(11, 14, 23),
        rng.triangular(0.35, 0.55, 1),
    )
    centre_x, centre_y = half_width + rng.uniform(7, 10), shape.globes_mm[:, 1].mean() + rng.normal(4, 4.5)
    bridge_z = on_grid(shape.vertices_mm, np.array([[0, centre_y - 4]]))[0, 2]
    front_z, tilt, wrap = min(-rng.uniform(15, 25), bridge_z - 1), rng.normal(0.12, 0.12), rng.uniform(0.0005, 0.0028)
    powers = np.where(np.sin(_TURN) < 0, squareness * rng.uniform(0.6, 1.2), squareness)
    x, y = (np.sign(wave) * np.abs(wave) ** powers for wave in (np.cos(_TURN), np.sin(_TURN)))
    # Frames slant and bow by design, so that their outline is no sure sign of a nodding head.
    slant_mm, bow_mm = rng.normal((-0.5, 0), (1.5, 1.5))
    x, y = (
        centre_x + half_width * x * (1 - rng.uniform(0, 0.2) * y),
        y * (half_height + rng.normal(0.3, 1) * x) + slant_mm * x + bow_mm * (x**2 - 0.5),
    )
    rim = np.c_[x, centre_y + y, front_z + tilt * y + wrap * x**2]
    mirror = np.c_[OUTWARD, np.ones((2, 2))][:, None]
    rims = rim * mirror

    metal = rng.random() < 0.55
    width_mm = rng.uniform(0.7, 1.8) if metal else rng.uniform(2, 5.5)
    rgb = rng.uniform(25, 190) * rng.uniform(0.85, 1.1, 3) if metal or rng.random() < 0.2 else rng.uniform(8, 40, 3)
    # The frame's shadow is the frame again, wide and faint, pushed back toward the skin.
    shadow = rims + np.r_[rng.normal((0, 5), 4), rng.uniform(2, 8)]
    canvas.stroke(shadow, width_mm + rng.uniform(0.5, 3), (0, 0, 0), rng.uniform(0, 0.16))

    # Seen obliquely a lens is stronger, above all along the way it is turned.
    obliqueness = np.minimum((lens_mm[:2] / lens_mm[2]) ** 2, 1)
    zoom = 1 / (1 - _TO_PUPIL_M * np.minimum(dioptres * (1 + 1.5 * obliqueness + 0.5 * obliqueness.sum()), 8))
    haze, glare = rng.uniform(0, 1, 2) ** (2.5, 1.7) * (0.35, 0.55)
    clearness = rng.uniform(0.03, 0.45) if dark else rng.uniform(0.85, 1)
    for outline in sorted(rims, key=lambda points: -np.linalg.norm(points[0] - lens_mm)):
        _draw_lens(canvas, outline, zoom, clearness, haze, glare, rng)

    widths = np.full(len(_TURN), width_mm)
    if metal and rng.random() < 0.5:
        widths[1 : 20 if rng.random() < 0.7 else None] = 0.25
        canvas.stroke(rims, rng.uniform(0.4, 1.2), np.full(3, rng.uniform(120, 255)), rng.uniform(0.2, 0.7))
    canvas.stroke(rims, widths, rgb)
    hinge, inner = rim[38], rim[22]
    bridge = np.array([inner, (inner[0] / 2, inner[1] - 1.5, front_z - 1), (0, inner[1] - 2, front_z - 1.5)])
    temple = np.array([hinge, (70, hinge[1], hinge[2] + 5), (74, hinge[1], 30), (78, hinge[1] + 2, 95)])
    canvas.stroke(bridge * mirror, width_mm * rng.uniform(1, 1.5), rgb)
    canvas.stroke(temple * mirror, width_mm * rng.uniform(1, 2), rgb)
    if metal:
        pad = np.array([(inner[0] + 1, centre_y, front_z + 6), (inner[0] + 3, centre_y + 8, front_z + 7)])
        canvas.stroke(pad * mirror, rng.uniform(1.5, 4), np.full(3, rng.uniform(40, 220)), rng.uniform(0.2, 0.7))
    shine = width_mm * 0.3 * np.clip(rng.normal(0, 1, len(_TURN)), 0, 1)
    canvas.stroke(rims - (0, 0.2 * width_mm, 0), shine, (240, 240, 240), rng.uniform(0, 0.8))


def _draw_lens(
    canvas: Canvas,
    outline_mm: np.ndarray,
    zoom: np.ndarray,
    clearness: float,
    haze: float,
    glare: float,
    rng: np.random.Generator,
) -> None:
    screen = canvas.project(outline_mm)
    left, top = np.maximum(screen[:, :2].min(0), 0).astype(int)
    right, bottom = np.minimum(screen[:, :2].max(0) + 2, canvas.depth_mm.shape[::-1]).astype(int)
    blotches = rng.normal(0, 1, (rng.integers(2, 6), rng.integers(2, 14))).astype(np.float32)
    blocks = rng.random() < 0.5
    threshold, edge, glare, veil = (
        rng.uniform(-0.5, 1.4),
        rng.uniform(0.5, 4),
        glare * rng.uniform(0.3, 1),
        rng.uniform(120, 230),
    )
    if right - left < 2 or bottom - top < 2:
        return
    size, window = (int(right - left), int(bottom - top)), np.s_[top:bottom, left:right]
    corners = np.round(16 * (screen[:, :2] - (left, top))).astype(np.int32)
    inside = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [corners], 1, shift=4)
    inside[canvas.depth_mm[window] <= screen[:, 2].mean() - 6] = 0
    centre = screen[:, :2].mean(0)
    from_window = np.c_[np.eye(2) / zoom, centre + ((left, top) - centre) / zoom]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    behind = cv2.warpAffine(canvas.image, from_window, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    # Lamps mirror as blobs; windows, doors and screens as blocks.
    mirrored = cv2.resize(blotches, size, interpolation=cv2.INTER_NEAREST if blocks else cv2.INTER_CUBIC)
    reflection = haze + glare * np.clip(edge * (cv2.blur(mirrored, (3, 3)) - threshold), 0, 1)
    reflection = cv2.merge([reflection.astype(np.float32)] * 3)
    canvas.image[window] = cv2.copyTo(
        behind * (1 - reflection) * clearness + reflection * veil, inside, canvas.image[window].copy()
    )
