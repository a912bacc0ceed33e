"""A portrait lifted into 3D: what the renderer knows about one face.

Everything lies on the *texture*: the portrait levelled and scaled to millimetres, with x to image-right, y down, z away
from the portrait's lens, and the origin midway between the eye corners. Eyes are ordered right, left.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np

PX_PER_MM = 3.2
TEXTURE_LEFT_MM, TEXTURE_TOP_MM = -120.0, -140.0
TEXTURE_SIZE_WH = (768, 1024)
LID_COLUMNS = 33


def _ticks(knots_mm: list[float], steps_mm: list[float]) -> np.ndarray:
    spans = zip(knots_mm[:-1], knots_mm[1:], steps_mm, strict=True)
    return np.concatenate([*(np.arange(start, stop, step) for start, stop, step in spans), knots_mm[-1:]], dtype=float)


# The mesh is a grid over the texture, finest across the eyes and nose.
GRID_X_MM = _ticks([-114, -78, -50, 50, 78, 114], [9, 4, 2, 4, 9])
GRID_Y_MM = _ticks([-134, -62, -22, -10, 10, 52, 172], [12, 5, 3, 2, 3, 8])
GRID_MM = np.stack(np.meshgrid(GRID_X_MM, GRID_Y_MM), -1)


@dataclass(frozen=True, eq=False)
class Head:
    subject: str
    texture_rgba: np.ndarray  # alpha is 0 on the portrait's background
    depth_mm: np.ndarray  # z at each point of GRID_MM
    texture_from_head: np.ndarray  # how the head was turned in the portrait
    corners_x_mm: np.ndarray  # (2, 2) where each eye opening starts and ends
    lids_y_mm: np.ndarray  # (2, 2, LID_COLUMNS) upper and lower lid, evenly spaced between the corners
    iris_mm: np.ndarray  # (2, 3) x, y and radius of each iris
    iris_rgb: np.ndarray  # (rings, 3) from the pupil's edge outward
    sclera_rgb: np.ndarray
    lid_rgb: np.ndarray  # (2, 3) the skin of each upper lid
    lash_rgb: np.ndarray
    portrait_sha256: str = ""  # by which a model knows this person under any name

    def save(self, path: Path) -> None:
        """For handing a head to another process; not a lasting format."""
        np.savez(path, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**{name: value if value.ndim else value.item() for name, value in arrays.items()})

    @cached_property
    def mipmaps(self) -> list[np.ndarray]:
        """The texture at full, half, quarter and eighth size."""
        levels = [self.texture_rgba]
        for _ in range(3):
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return levels

    @cached_property
    def eyes_mm(self) -> np.ndarray:
        """(2, 2) points midway between each eye's corners."""
        return np.c_[self.corners_x_mm.mean(1), self.lids_y_mm[:, 0, [0, -1]].mean(1)]


def texture_px(points_mm: np.ndarray) -> np.ndarray:
    return (points_mm - (TEXTURE_LEFT_MM, TEXTURE_TOP_MM)) * PX_PER_MM - 0.5


def sample_texture(texture: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """The texture at (rows, columns, 2) points."""
    x_px, y_px = cv2.split(texture_px(points_mm).astype(np.float32))
    return cv2.remap(texture, x_px, y_px, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(float)
