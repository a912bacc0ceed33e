"""Rasterises the face mesh and shades its pixels."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba import njit

from gazeline.storage.identity import file_sha256
from gazeline.synthesis.eye_shader import fetch, kernel, shade_eye
from gazeline.synthesis.eyes import Eyes
from gazeline.synthesis.head import GRID_X_MM, PX_PER_MM, Head

FAR_MM = 1e9
_GRID_COLUMNS = len(GRID_X_MM)


@kernel
def _rasterize(screen: np.ndarray, depth_mm: np.ndarray) -> np.ndarray:
    """The nearest triangle at each pixel, or -1, from (rows, columns, 3) grid vertices: x and y in pixels, and depth.

    Triangle `2 * cell + half` has its right angle at the cell's first vertex, or at the opposite one.
    """
    height, width = depth_mm.shape
    triangles = np.full((height, width), -1, np.int32)
    rows, columns = screen.shape[:2]
    for i in range(rows - 1):
        for j in range(columns - 1):
            for half in range(2):
                x0, y0, z0 = screen[i + half, j + half, 0], screen[i + half, j + half, 1], screen[i + half, j + half, 2]
                ax, ay = screen[i + half, j + 1 - half, 0] - x0, screen[i + half, j + 1 - half, 1] - y0
                bx, by = screen[i + 1 - half, j + half, 0] - x0, screen[i + 1 - half, j + half, 1] - y0
                area = ax * by - ay * bx
                if area < 1e-9:
                    continue
                az, bz = screen[i + half, j + 1 - half, 2] - z0, screen[i + 1 - half, j + half, 2] - z0
                left, right = max(math.ceil(x0 + min(0, ax, bx)), 0), min(math.floor(x0 + max(0, ax, bx)), width - 1)
                top, bottom = max(math.ceil(y0 + min(0, ay, by)), 0), min(math.floor(y0 + max(0, ay, by)), height - 1)
                inverse = 1 / area
                for y in range(top, bottom + 1):
                    for x in range(left, right + 1):
                        a, b = ((x - x0) * by - (y - y0) * bx) * inverse, ((y - y0) * ax - (x - x0) * ay) * inverse
                        z = z0 + a * az + b * bz
                        if min(a, b, 1 - a - b) >= -1e-6 and z < depth_mm[y, x]:
                            depth_mm[y, x] = z
                            triangles[y, x] = 2 * (i * columns + j) + half
    return triangles


def shade(
    image: np.ndarray,
    depth_mm: np.ndarray,
    screen: np.ndarray,
    values: np.ndarray,
    head: Head,
    px_per_mm: float,
    eyes: Eyes,
    lens_mm: np.ndarray,
    skin_gain: np.ndarray,
) -> None:
    """Paint the face over `image`. At each vertex, `values` holds texture x and y, gain, sheen, and the 3D position."""
    level = int(np.clip(np.log2(PX_PER_MM / px_per_mm) + 0.3, 0, len(head.mipmaps) - 1))
    eye_boxes = np.column_stack([eyes.corners_x_mm, eyes.lids_y_mm.min((1, 2)), eyes.lids_y_mm.max((1, 2))])
    mesh = _rasterize(screen, depth_mm), screen.reshape(-1, 3), values.reshape(-1, 7)
    textures = head.texture_rgba, head.mipmaps[level], PX_PER_MM / 2**level
    _shade(image, depth_mm, *mesh, *textures, eyes, eye_boxes, lens_mm, skin_gain, level + 1, np.empty((7, 3)))


def _named_after_shader(function: Callable[..., None]) -> Callable[..., None]:
    """Numba renews a cached function only when its own file changes, and would keep an old eye shader inside it."""
    for name in ("eye_shader.py", "eyes.py"):
        function.__qualname__ += "_" + file_sha256(Path(__file__).with_name(name))[:8]
    return function


# It allocates nothing, and counting references to the eyes' arrays would take most of its time.
@njit(cache=True, fastmath=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
@_named_after_shader
def _shade(
    image: np.ndarray,
    depth_mm: np.ndarray,
    triangles: np.ndarray,
    flat: np.ndarray,
    values: np.ndarray,
    texture: np.ndarray,
    mipmap: np.ndarray,
    mipmap_px_per_mm: float,
    eyes: Eyes,
    eye_boxes: np.ndarray,
    lens_mm: np.ndarray,
    skin_gain: np.ndarray,
    eye_samples: int,
    planes: np.ndarray,
) -> None:
    """In the eyes, each pixel averages `eye_samples` squared rays."""
    columns = _GRID_COLUMNS
    current = -1
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            triangle = triangles[y, x]
            if triangle < 0:
                continue
            if triangle != current:
                # Each value is a plane over the pixels of the triangle: offset, slope in x, slope in y.
                current, half = triangle, triangle & 1
                corner, step = (triangle >> 1) + half * (columns + 1), 1 - 2 * half
                first, second = corner + step, corner + step * columns
                ax, ay = flat[first, 0] - flat[corner, 0], flat[first, 1] - flat[corner, 1]
                bx, by = flat[second, 0] - flat[corner, 0], flat[second, 1] - flat[corner, 1]
                inverse = 1 / (ax * by - ay * bx)
                for k in range(7):
                    a, b = values[first, k] - values[corner, k], values[second, k] - values[corner, k]
                    planes[k, 1], planes[k, 2] = (a * by - b * ay) * inverse, (b * ax - a * bx) * inverse
                    planes[k, 0] = values[corner, k] - planes[k, 1] * flat[corner, 0] - planes[k, 2] * flat[corner, 1]
            u = planes[0, 0] + planes[0, 1] * x + planes[0, 2] * y
            v = planes[1, 0] + planes[1, 1] * x + planes[1, 2] * y
            side = int(u > 0)
            beside = max(eye_boxes[side, 0] - u, u - eye_boxes[side, 1])
            beyond = max(eye_boxes[side, 2] - v, v - eye_boxes[side, 3])
            if beside < 7 and beyond < 10:
                across = eye_samples if max(beside, beyond) < 1.5 else (eye_samples + 1) // 2
                red, green, blue, skin, alpha = 0.0, 0.0, 0.0, 0.0, 1.0
                share = 1 / across**2
                for sample in range(across**2):
                    sx = x + (sample % across + 0.5) / across - 0.5
                    sy = y + (sample // across + 0.5) / across - 0.5
                    px = planes[4, 0] + planes[4, 1] * sx + planes[4, 2] * sy
                    py = planes[5, 0] + planes[5, 1] * sx + planes[5, 2] * sy
                    pz = planes[6, 0] + planes[6, 1] * sx + planes[6, 2] * sy
                    rx, ry, rz = px - lens_mm[0], py - lens_mm[1], pz - lens_mm[2]
                    inverse = 1 / math.sqrt(rx * rx + ry * ry + rz * rz)
                    su = planes[0, 0] + planes[0, 1] * sx + planes[0, 2] * sy
                    sv = planes[1, 0] + planes[1, 1] * sx + planes[1, 2] * sy
                    ray = (rx * inverse, ry * inverse, rz * inverse)
                    colour, part = shade_eye(eyes, side, texture, su, sv, (px, py, pz), ray)
                    red, green, blue = red + share * colour[0], green + share * colour[1], blue + share * colour[2]
                    skin += share * part
            else:
                (red, green, blue), alpha = fetch(mipmap, mipmap_px_per_mm, u, v)
                skin = 1.0
            gain = planes[2, 0] + planes[2, 1] * x + planes[2, 2] * y
            sheen = skin * (planes[3, 0] + planes[3, 1] * x + planes[3, 2] * y)
            for channel, value in enumerate((red, green, blue)):
                lit = value * gain * (1 + skin * (skin_gain[channel] - 1)) + sheen
                if lit > 190:  # highlights roll off, as cameras make them
                    lit = 190 + 65 * (lit - 190) / (lit - 125)
                image[y, x, channel] += alpha * (lit - image[y, x, channel])
            if alpha < 0.5:
                depth_mm[y, x] = FAR_MM
