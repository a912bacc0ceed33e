"""Bends a head's mesh into another plausible face, and seats the eyeballs in it."""

from typing import NamedTuple

import numpy as np
from numba import njit

from gazeline.synthesis import ranges
from gazeline.synthesis.head import GRID_MM, GRID_X_MM, GRID_Y_MM, Head

# The adult eye: a 12 mm globe with a cornea of radius 7.8 mm set into it.
APEX_MM = 13.2
LIMBUS_DEPTH_MM = 10.45
OUTWARD = np.array([-1.0, 1.0])


class Shape(NamedTuple):
    vertices_mm: np.ndarray  # (rows, columns, 3)
    globes_mm: np.ndarray  # (2, 3) eyeball centres
    rest_axes: np.ndarray  # (2, 3) optical axes while the eyes look at the portrait's lens
    hood: float  # 0 to 1: how much of an epicanthic fold the eyes have
    opening_gain: float  # the share of the iris's vertical travel that the mesh has already made


@njit(cache=True, fastmath=True)
def bump(x_mm: float, y_mm: float, width_mm: float, height_mm: float) -> np.ndarray:
    """A Gaussian over the grid."""
    return np.outer(
        np.exp(-0.5 * ((GRID_Y_MM - y_mm) / height_mm) ** 2), np.exp(-0.5 * ((GRID_X_MM - x_mm) / width_mm) ** 2)
    )


@njit(cache=True, fastmath=True)
def on_grid(values: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """Interpolate (rows, columns, 3) values at (N, 2) points of the texture."""
    result = np.empty((len(points_mm), 3))
    for point in range(len(points_mm)):
        x, y = points_mm[point, 0], points_mm[point, 1]
        i, j = np.searchsorted(GRID_Y_MM[1:-1], y), np.searchsorted(GRID_X_MM[1:-1], x)
        down = (y - GRID_Y_MM[i]) / (GRID_Y_MM[i + 1] - GRID_Y_MM[i])
        right = (x - GRID_X_MM[j]) / (GRID_X_MM[j + 1] - GRID_X_MM[j])
        for k in range(3):
            top = values[i, j, k] * (1 - right) + values[i, j + 1, k] * right
            bottom = values[i + 1, j, k] * (1 - right) + values[i + 1, j + 1, k] * right
            result[point, k] = top * (1 - down) + bottom * down
    return result


def shape_face(head: Head, rng: np.random.Generator, variety: float, eye_pitch_rad: float) -> Shape:
    def vary(spread: float) -> float:
        return variety * spread * float(rng.normal())

    x, y, z = GRID_MM[..., 0].copy(), GRID_MM[..., 1].copy(), head.depth_mm * (0.97 + vary(0.09))
    # The opening stays close to the portrait's: if its shape said little, a network would read the renderer's habits.
    eye_scale, slant, spacing, squash = 1 + vary(0.02), vary(0.025), vary(1.0), vary(0.025)
    brow_y, brow_z, inner_y, outer_y = vary(1.5), vary(2.0), vary(0.27), vary(0.27)
    # An epicanthic fold hides the inner corner and ends lower. Such eyes lie shallower, beside a lower bridge.
    hood = variety * rng.uniform(0.3, 1) * (rng.random() < ranges.EPICANTHIC_SHARE)
    inner_y, brow_y, brow_z = inner_y + 0.5 * variety + 2.3 * hood, brow_y - 2 * hood, brow_z + hood
    fold_y, bag_y = vary(0.9), vary(0.8)
    z = _flattened(z, variety * rng.uniform(0, 0.5) + 0.3 * hood, variety * 0.15, rng)
    for (eye_x, eye_y), side in zip(head.eyes_mm, OUTWARD, strict=True):
        dx, dy = GRID_MM[..., 0] - eye_x, GRID_MM[..., 1] - eye_y
        near, brow = bump(eye_x, eye_y, 20, 16), bump(eye_x, eye_y - 22, 18, 7)
        x += near * ((eye_scale - 1) * dx + side * spacing)
        y += near * ((eye_scale - 1 + squash) * dy + side * slant * dx + vary(0.4)) + (brow_y + vary(0.5)) * brow
        y += inner_y * bump(eye_x - 15 * side, eye_y, 6, 8) + outer_y * bump(eye_x + 15 * side, eye_y, 6, 8)
        y += fold_y * bump(eye_x, eye_y - 12, 14, 3.5) + bag_y * bump(eye_x, eye_y + 10, 12, 3.5)
        x += 1.8 * hood * side * bump(eye_x - 14 * side, eye_y, 4, 7)
        z += brow_z * brow
    nose = bump(0, 35, 13, 16)
    y += vary(2.2) * nose
    z += (3 * hood + vary(3.0)) * nose + (hood + vary(2.0)) * bump(0, 4, 8, 16) + vary(3.0) * bump(0, 30, 60, 14)
    stretch_x, stretch_y = 1 + vary(0.03), 1 + vary(0.04)
    vertices = np.stack([x * stretch_x, y * stretch_y, z], -1)

    # The optical axis points about 4° outward of the line of sight (angle kappa).
    kappa = np.radians(4 + vary(1.2))
    rest_axes = np.c_[OUTWARD * np.sin(kappa), np.zeros(2), np.full(2, -np.cos(kappa))]
    irises = on_grid(vertices, head.iris_mm[:, :2])
    irises[:, 2] = APEX_MM - LIMBUS_DEPTH_MM - (7.0 - 0.8 * hood + vary(0.8))
    globes = irises - LIMBUS_DEPTH_MM * rest_axes
    inner_slope, outer_slope = 0.65 + vary(0.25), 0.85 + vary(0.3)
    # The whole opening follows the eye up and down.
    drop_mm, opening_gain = -LIMBUS_DEPTH_MM * np.sin(eye_pitch_rad), rng.uniform(*ranges.OPENING_GAIN)
    for globe, (eye_x, eye_y), side in zip(globes, head.eyes_mm, OUTWARD, strict=True):
        vertices[..., 1] += drop_mm * opening_gain * bump(eye_x + 2 * side, eye_y, 20, 10)
        _drape_lids(vertices, globe, side, inner_slope, outer_slope)
    return Shape(vertices, globes, rest_axes, hood, opening_gain)


def _flattened(depth_mm: np.ndarray, share: float, temple_share: float, rng: np.random.Generator) -> np.ndarray:
    """The landmarks give every face one high bridge and brow, whereas real ones stand 3 to 14 mm before the eyes."""
    before_lids = np.minimum(depth_mm + 4, 0) * np.interp(GRID_Y_MM, [5, 35], [1, 0.5])[:, None]
    temples = np.maximum(depth_mm, 0) * bump(0, 10, 60, 40)
    return depth_mm - share * before_lids - (temple_share + share * rng.random()) * temples


_EYE_ROWS = slice(*np.searchsorted(GRID_Y_MM, [-20, 20]))


def _drape_lids(vertices: np.ndarray, globe: np.ndarray, side: float, inner_slope: float, outer_slope: float) -> None:
    """The landmarks are too coarse for the lids: lay them on a shell around the globe."""
    band = vertices[_EYE_ROWS]
    dx, dy = side * (band[..., 0] - globe[0]), band[..., 1] - globe[1]
    radius = np.hypot(dx, dy + 1.5) + 1e-6  # the upper lid stands before the lower
    slope = 0.7 + (dx / radius) ** 2 * (np.where(dx > 0, outer_slope, inner_slope) - 0.7)
    shell = globe[2] - np.sqrt(APEX_MM**2 - np.minimum(radius, 9) ** 2) + slope * np.maximum(radius - 9, 0)
    weight = np.clip((1.75 - np.hypot(dx / 12, dy / 8)) / 0.85, 0, 1)
    band[..., 2] += weight * weight * (3 - 2 * weight) * (shell - band[..., 2])
