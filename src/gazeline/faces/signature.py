"""A few numbers that tell plainly different people apart, whatever the light.

The face is stretched onto the mean face by its landmarks, and the directions of its edges are counted on a grid, as in
HOG (Dalal & Triggs 2005). A linear map then keeps what differs between people and drops what light, pose and expression
change. This is far too weak to pick a person out of a crowd, and no picture can be made from it.
"""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture
from gazeline.geometry.angles import unit
from gazeline.geometry.head_pose import mean_face_mm

SIGNATURE_LENGTH = 64
BASIS_FILE = Path(__file__).with_name("signature_basis.csv")

# From the hairline to the chin, in the head frame.
_HALF_WIDTH_MM, _TOP_MM, _BOTTOM_MM = 72, -75, 100
_CONTROL_POINTS = 16
_REACH_MM = 10  # of a landmark's pull on the control points
_SIZE_PX, _CELLS, _BINS = 64, 8, 8
_BIN_DIRECTIONS = np.array([f(np.arange(_BINS) * 2 * np.pi / _BINS) for f in (np.cos, np.sin)], np.float32)
_MIRRORED_BINS = (_BINS // 2 - np.arange(_BINS)) % _BINS

_CLEAR_LOGIT = 3.0
_CLEAR_TURN_RAD = math.radians(30)
_CLEAR_SHARE_INSIDE = 0.9
_CLEAR_SIDE_PX = 40


def signature_of(picture: Picture, face: Face) -> np.ndarray | None:
    """A unit vector, or None for a face that is too turned, covered, cut off or small to tell by."""
    if not is_clear(picture, face):
        return None
    mean, basis = _projection()
    return unit(basis @ (edge_directions(picture, face) - mean))


def unlikeness(first: np.ndarray, second: np.ndarray) -> float:
    """Between two signatures: 0 for the same sight, and about 1 for two people."""
    return float(1 - first @ second)


def is_clear(picture: Picture, face: Face) -> bool:
    return (
        face.logit > _CLEAR_LOGIT
        and max(map(abs, face.slopes_rad)) < _CLEAR_TURN_RAD
        and face.square.side_px > _CLEAR_SIDE_PX
        and face.square.share_inside(picture.width_px, picture.height_px) > _CLEAR_SHARE_INSIDE
    )


def edge_directions(picture: Picture, face: Face) -> np.ndarray:
    """Each cell's histogram, with the two halves of the face added up."""
    luma, luma_from_image = picture.luma_at(face.square.side_px / (2 * _SIZE_PX))
    control_px = _control_weights() @ face.landmarks_px[:, :2] @ luma_from_image[:2, :2].T + luma_from_image[:2, 2]
    control_px = control_px.reshape(_CONTROL_POINTS, -1, 2).astype(np.float32)
    sources_px = cv2.resize(control_px, (2 * _SIZE_PX, 2 * _SIZE_PX))
    fine = cv2.remap(luma, sources_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    light = np.log(picture.grey_from_luma(cv2.pyrDown(fine)) + np.float32(16))
    gradients = cv2.merge([cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1)]).reshape(-1, 2)
    along = np.maximum(gradients @ _BIN_DIRECTIONS, 0) ** 2
    # The strength of the edge, times the fourth power of its cosine to each bin.
    votes = along**2 / (np.hypot(*gradients.T)[:, None] ** 3 + 1e-9)
    pooling = _pooling()
    cells = pooling @ (pooling @ votes.reshape(_SIZE_PX, -1)).reshape(_CELLS, _SIZE_PX, _BINS)
    strength = cells.sum(-1, keepdims=True)
    cells = np.sqrt(cells / (strength + 0.3 * strength.mean() + 1e-9))
    return (cells + cells[:, ::-1, _MIRRORED_BINS])[:, : _CELLS // 2].ravel()


@cache
def _control_weights() -> np.ndarray:
    """(P, 468) places a grid over the face by moving least squares: an affine fit to the landmarks near each point."""
    across, down = np.linspace((-_HALF_WIDTH_MM, _TOP_MM), (_HALF_WIDTH_MM, _BOTTOM_MM), _CONTROL_POINTS).T
    grid, marks = (
        np.c_[points, np.ones(len(points))]
        for points in (np.stack(np.meshgrid(across, down), -1).reshape(-1, 2), mean_face_mm()[:, :2])
    )
    pull = (((grid[:, None] - marks) ** 2).sum(-1) + _REACH_MM**2) ** -2
    moments = (pull[:, None] * marks.T) @ marks
    return np.linalg.solve(moments, grid[..., None])[..., 0] @ marks.T * pull


@cache
def _pooling() -> np.ndarray:
    """(cells, pixels) weights that share each pixel between its two nearest cells."""
    in_cells = (np.arange(_SIZE_PX) + 0.5) * _CELLS / _SIZE_PX - 0.5
    return np.maximum(1 - np.abs(in_cells - np.arange(_CELLS)[:, None]), 0).astype(np.float32)


@cache
def _projection() -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(BASIS_FILE, delimiter=",", encoding="utf-8")
    return table[0], table[1:]
