"""Measures the lids, iris and colours of a portrait's eyes."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator

from gazeline.faces.litert import LiteNetwork
from gazeline.faces.picture import Picture, Square
from gazeline.synthesis.head import LID_COLUMNS, PX_PER_MM, TEXTURE_LEFT_MM, TEXTURE_TOP_MM, sample_texture, texture_px

# Points of the iris network's lid contour, from the outer corner to the inner.
_UPPER, _LOWER = [0, *range(9, 16), 8], list(range(9))
_CROP_PER_EYE = 2.3
_ANGLES_RAD = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.c_[np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)]


class EyeMarks(NamedTuple):
    corners_x_mm: np.ndarray
    lids_y_mm: np.ndarray
    iris_mm: np.ndarray

    @property
    def columns_x_mm(self) -> np.ndarray:
        return np.linspace(self.corners_x_mm[0], self.corners_x_mm[1], LID_COLUMNS)

    def shows(self, points_mm: np.ndarray, margin_mm: float) -> np.ndarray:
        """Whether (..., 2) points lie between the lids."""
        upper, lower = (np.interp(points_mm[..., 0], self.columns_x_mm, lid) for lid in self.lids_y_mm)
        return (points_mm[..., 1] > upper + margin_mm) & (points_mm[..., 1] < lower - margin_mm)


def find_eye_points(network: LiteNetwork, picture: Picture, eye: Square, left: bool) -> np.ndarray:
    """The iris network's (76, 2) pixels, for a square as wide as the person's right or left eye."""
    # The network knows only eyes whose inner corner is on the right.
    from_crop = eye.scaled(_CROP_PER_EYE).image_from_crop(network.size_px, left)
    points = np.concatenate(network(picture.cut_rgb(from_crop, network.size_px))).reshape(-1, 3)[:, :2] - 0.5
    return points @ from_crop[:, :2].T + from_crop[:, 2]


def measure_eye(network: LiteNetwork, texture_rgb: np.ndarray, corners_mm: np.ndarray) -> EyeMarks:
    """`corners_mm` is the (2, 2) outer and inner corner, roughly."""
    picture = Picture(cv2.GaussianBlur(texture_rgb, (0, 0), 1.1))
    x_px, y_px = texture_px(corners_mm.mean(0))
    eye = Square(x_px, y_px, float(np.linalg.norm(corners_mm[1] - corners_mm[0])) * PX_PER_MM)
    left = corners_mm[1, 0] < corners_mm[0, 0]
    guesses = [find_eye_points(network, picture, eye.scaled(zoom), left) for zoom in (21 / 23, 1, 25 / 23)]
    marks = marks_of((np.mean(guesses, 0) + 0.5) / PX_PER_MM + (TEXTURE_LEFT_MM, TEXTURE_TOP_MM))
    return marks._replace(iris_mm=_fit_limbus(cv2.cvtColor(texture_rgb, cv2.COLOR_RGB2GRAY), marks))


def marks_of(points_mm: np.ndarray) -> EyeMarks:
    """The lids and iris among the iris network's points."""
    corners_x = np.sort(points_mm[[0, 8], 0])
    columns = np.linspace(corners_x[0], corners_x[1], LID_COLUMNS)
    lids = []
    for contour in (points_mm[_UPPER], points_mm[_LOWER]):
        x_mm, first = np.unique(contour[:, 0], return_index=True)
        lids.append(PchipInterpolator(x_mm, contour[first, 1])(columns))
    # A little wide, so that no sliver of the old iris stays on the lower lid.
    lids[1] = np.maximum(lids[1] + 0.15 * np.sin(np.linspace(0, np.pi, LID_COLUMNS)), lids[0])
    centre, rim = points_mm[71], points_mm[72:]
    return EyeMarks(corners_x, np.array(lids), np.r_[centre, np.linalg.norm(rim - centre, axis=1).mean()])


def _fit_limbus(texture_grey: np.ndarray, marks: EyeMarks) -> np.ndarray:
    """Daugman's circle of steepest brightening, near the network's. A fifth of a millimetre is a degree of gaze."""
    directions = _CIRCLE[marks.shows(marks.iris_mm[:2] + marks.iris_mm[2] * _CIRCLE, 0.7)]
    if len(directions) < 8:
        return marks.iris_mm
    steps = np.linspace(-0.9, 0.9, 19)
    offsets = np.stack(np.meshgrid(steps, steps, steps), -1).reshape(-1, 3)
    circles = marks.iris_mm + offsets
    inner, outer = (
        sample_texture(texture_grey, circles[:, None, :2] + (circles[:, None, 2:] + reach) * directions)
        for reach in (-0.45, 0.45)
    )
    step = (outer - inner).mean(1)
    return circles[np.argmax(step / max(step.max(), 1) - 0.12 * (offsets**2).sum(1))]


def eye_colours(texture_rgb: np.ndarray, marks: EyeMarks) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The iris in rings, the sclera, the upper lid's skin and the lashes."""

    def seen(radii: np.ndarray) -> list[np.ndarray]:
        rings = marks.iris_mm[:2] + marks.iris_mm[2] * radii[:, None, None] * _CIRCLE
        pairs = zip(sample_texture(texture_rgb, rings), marks.shows(rings, 0.7), strict=True)
        return [colours[shown] if shown.any() else colours for colours, shown in pairs]

    iris = np.array([np.median(ring, 0) for ring in seen(np.linspace(0.5, 0.9, 5))])
    sclera = np.percentile(np.concatenate(seen(np.array([1.25, 1.4, 1.55]))), 65, axis=0)
    upper_mm = np.c_[marks.columns_x_mm, marks.lids_y_mm[0]][6:-6]
    heights = np.array([0.4, 0.8, 2.5, 4, 5.5, 7])[:, None, None] * (0, 1)
    above = sample_texture(texture_rgb, upper_mm - heights)
    return iris, sclera, np.percentile(above[2:], 55, axis=(0, 1)), 0.7 * np.percentile(above[:2], 20, axis=(0, 1))
