"""The project's axes, and the only conversions between vectors and angles.

Camera frame: x to image-right, y down, z into the scene. Gaze points from the face to its target. Pitch is positive
up, yaw positive toward image-left. The head frame equals the camera frame when the face squarely faces the camera.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Angles(NamedTuple):
    pitch_rad: np.ndarray
    yaw_rad: np.ndarray


class HeadAngles(NamedTuple):
    pitch_rad: np.ndarray
    yaw_rad: np.ndarray
    roll_rad: np.ndarray


def unit(vectors: ArrayLike) -> np.ndarray:
    """Scale (..., 3) vectors to length 1."""
    array = np.asarray(vectors, dtype=float)
    return array / np.sqrt((array * array).sum(-1, keepdims=True))


def vector_from_angles(pitch_rad: ArrayLike, yaw_rad: ArrayLike) -> np.ndarray:
    """(..., 3) unit vectors; zero angles give (0, 0, -1), toward the camera."""
    pitch, yaw = np.broadcast_arrays(pitch_rad, yaw_rad)
    return -np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], -1)


def angles_from_vector(vectors: ArrayLike) -> Angles:
    """Pitch and yaw of (..., 3) vectors of any length."""
    array = np.asarray(vectors, dtype=float)
    x, y, z = array[..., 0], array[..., 1], array[..., 2]
    return Angles(np.arctan2(-y, np.hypot(x, z)), np.arctan2(-x, -z))


def angle_between_deg(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The angle between (..., 3) vectors. Unlike arccos, this form stays exact near 0."""
    a, b = unit(first), unit(second)
    return np.degrees(2 * np.arctan2(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1)))


def head_rotation(pitch_rad: ArrayLike, yaw_rad: ArrayLike, roll_rad: ArrayLike = 0.0) -> np.ndarray:
    """(..., 3, 3) `cam_from_head` of a face that points along pitch and yaw; roll is clockwise in the image."""
    pitch, yaw, roll = np.broadcast_arrays(pitch_rad, yaw_rad, roll_rad)
    back = -vector_from_angles(pitch, yaw)
    across = np.stack([np.cos(yaw), np.zeros(yaw.shape), -np.sin(yaw)], -1)
    down = np.cross(back, across)
    cos, sin = np.cos(roll)[..., None], np.sin(roll)[..., None]
    return np.stack([cos * across + sin * down, cos * down - sin * across, back], -1)


def head_angles(cam_from_head: ArrayLike) -> HeadAngles:
    """The inverse of `head_rotation`."""
    rotation = np.asarray(cam_from_head, dtype=float)
    pitch, yaw = angles_from_vector(-rotation[..., 2])
    return HeadAngles(pitch, yaw, np.arctan2(rotation[..., 1, 0], rotation[..., 1, 1]))
