"""An image with depth, on which 3D strokes are drawn: lashes, hair, spectacle frames."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Canvas:
    image: np.ndarray  # (H, W, 3) float32, nominally 0 to 255
    depth_mm: np.ndarray
    pixels_from_texture: np.ndarray  # 3×4; its last row gives depth in mm
    px_per_mm: float

    def project(self, points_mm: np.ndarray) -> np.ndarray:
        """(..., 3) points of the texture to pixel x, y and depth."""
        screen = points_mm @ self.pixels_from_texture[:, :3].T + self.pixels_from_texture[:, 3]
        screen[..., :2] /= screen[..., 2:]
        return screen

    def stroke(self, lines_mm: np.ndarray, width_mm: ArrayLike, rgb: ArrayLike, opacity: float = 1.0) -> None:
        """Draw (lines, points, 3) polylines where the face does not hide them. The width may vary by point."""
        radii_px = np.full(lines_mm.shape[1], 0.5 * self.px_per_mm) * width_mm
        _stroke(self.image, self.depth_mm, self.project(lines_mm), radii_px, np.asarray(rgb, float), float(opacity))


@njit(cache=True, fastmath=True)
def _stroke(
    image: np.ndarray, depth_mm: np.ndarray, lines: np.ndarray, radii_px: np.ndarray, rgb: np.ndarray, opacity: float
) -> None:
    height, width = depth_mm.shape
    for line in range(len(lines)):
        for k in range(lines.shape[1] - 1):
            x0, y0, z0 = lines[line, k, 0], lines[line, k, 1], lines[line, k, 2]
            dx, dy, dz = lines[line, k + 1, 0] - x0, lines[line, k + 1, 1] - y0, lines[line, k + 1, 2] - z0
            radius = (radii_px[k] + radii_px[k + 1]) / 2
            reach, inverse = max(radius, 0.5) + 0.5, 1 / (dx * dx + dy * dy + 1e-6)
            # A hair thinner than a pixel is drawn one pixel wide and fainter.
            strength = opacity * min(2 * radius, 1.0)
            overlap = 0.6 * radius * math.sqrt(inverse) if strength == 1 else 0.0
            for y in range(max(math.ceil(y0 + min(dy, 0) - reach), 0), min(int(y0 + max(dy, 0) + reach) + 1, height)):
                for x in range(
                    max(math.ceil(x0 + min(dx, 0) - reach), 0), min(int(x0 + max(dx, 0) + reach) + 1, width)
                ):
                    along = ((x - x0) * dx + (y - y0) * dy) * inverse
                    if -overlap <= along < 1 + overlap and z0 + along * dz < depth_mm[y, x] + 1.5:
                        cover = reach - abs((x - x0) * dy - (y - y0) * dx) * math.sqrt(inverse)
                        alpha = strength * min(max(cover, 0.0), 1.0)
                        for channel in range(3):
                            image[y, x, channel] += alpha * (rgb[channel] - image[y, x, channel])
