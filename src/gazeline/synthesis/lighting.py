"""Relights the mesh. The portrait's own soft light stays underneath."""

import numpy as np
from numba import njit

from gazeline.geometry.angles import unit
from gazeline.synthesis.head import GRID_X_MM, GRID_Y_MM, Head
from gazeline.synthesis.shape import OUTWARD, bump


def light_face(
    head: Head, vertices_mm: np.ndarray, to_lens: np.ndarray, rng: np.random.Generator, variety: float
) -> np.ndarray:
    """(rows, columns, 2): the gain on the texture, and the sheen added to the skin."""
    lamps = unit(0.7 * to_lens + rng.normal((0, -0.55, 0), (0.7, 0.55, 0.25), (2, 3)))
    powers = rng.uniform(0, 1, 2) * (1, 0.5)
    ambient = float(np.exp(rng.uniform(np.log(0.08), np.log(1.5))))
    diffuse, sheen = _shine(vertices_mm, lamps, powers, to_lens, rng.uniform(8, 50), GRID_X_MM, GRID_Y_MM)
    light = ambient + diffuse
    face = bump(0, 10, 35, 25)
    # Light adds up linearly, but pixel values are close to its square root.
    gain = 0.94 * np.sqrt(light * face.sum() / (light * face).sum())
    # The portrait's frontal light has dimmed what slopes away from it, such as the sides of the nose.
    gain *= (1 + np.gradient(head.depth_mm, GRID_X_MM, axis=1) ** 2 * face) ** rng.uniform(0, 0.4)

    socket, bag, fold = rng.normal((0.14, 0.1, -0.03), (0.17, 0.13, 0.14))
    socket += 0.4 * rng.random() ** 2
    socket_y_mm = rng.uniform(-3, 6)
    for (x_mm, y_mm), side in zip(head.eyes_mm, OUTWARD, strict=True):
        shadows = socket * bump(x_mm - 5 * side, y_mm + socket_y_mm, 14, 9) + bag * bump(
            x_mm - 4 * side, y_mm + 9, 10, 3.5
        )
        gain *= np.exp(-shadows - fold * bump(x_mm, y_mm - 9, 13, 3))
    for x_mm, y_mm, width_mm, height_mm in rng.uniform((-60, -40, 5, 5), (60, 50, 40, 40), (3, 4)):
        gain *= 1 + rng.uniform(-0.22, 0.22) * bump(x_mm, y_mm, width_mm, height_mm)
    return np.stack([1 + variety * (gain - 1), variety * rng.uniform(0, 1) ** 2 * 90 * sheen], -1)


@njit(cache=True, fastmath=True)
def _shine(
    vertices: np.ndarray,
    lamps: np.ndarray,
    powers: np.ndarray,
    to_lens: np.ndarray,
    gloss: float,
    grid_x: np.ndarray,
    grid_y: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = vertices.shape[:2]
    diffuse, sheen = np.zeros((rows, columns)), np.zeros((rows, columns))
    row_at = np.searchsorted(grid_y, np.arange(-256.0, 256.0) - 1).clip(0, rows - 1)
    column_at = np.searchsorted(grid_x, np.arange(-256.0, 256.0) - 1).clip(0, columns - 1)
    for lamp in range(len(lamps)):
        lx, ly, lz = lamps[lamp]
        hx, hy, hz = lx + to_lens[0], ly + to_lens[1], lz + to_lens[2]
        half = np.sqrt(hx * hx + hy * hy + hz * hz) + 1e-6
        for i in range(rows):
            up, down = max(i - 1, 0), min(i + 1, rows - 1)
            for j in range(columns):
                left, right = max(j - 1, 0), min(j + 1, columns - 1)
                nx = (vertices[i, right, 2] - vertices[i, left, 2]) / (grid_x[right] - grid_x[left])
                ny = (vertices[down, j, 2] - vertices[up, j, 2]) / (grid_y[down] - grid_y[up])
                length = np.sqrt(nx * nx + ny * ny + 1)
                facing = (nx * lx + ny * ly - lz) / length
                # Walk toward the lamp: the nose and brow cast soft shadows.
                clear = 1.0
                for reach in (5.0, 9.0, 14.0, 20.0, 28.0, 38.0):
                    row, column = (
                        row_at[int(grid_y[i] + reach * ly + 256)],
                        column_at[int(grid_x[j] + reach * lx + 256)],
                    )
                    clear = min(
                        clear, 0.8 + (vertices[row, column, 2] - vertices[i, j, 2] - reach * lz) / (0.45 * reach)
                    )
                power = powers[lamp] * max(clear, 0.0)
                diffuse[i, j] += power * max(facing + 0.15, 0.0)
                sheen[i, j] += power * np.exp(gloss * ((nx * hx + ny * hy - hz) / (length * half) - 1))
    return diffuse, sheen
