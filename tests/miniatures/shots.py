"""A few rendered frames, and a textbook normalisation of them that shares no code with the package's."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from skimage import data

from gazeline.geometry.angles import head_rotation
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

CAMERA = Camera.pinhole(760, 480, 360)
SIX_POINT_CENTRE_MM = 22.865

# Gaze pitch and yaw, head pitch, yaw and roll, and the place of the eyes. No swap or change of sign maps one to itself.
_SCENES = (
    ((-10, 15), (6, 15, 8), (30, -25, 600)),
    ((10, -5), (-7, -15, -6), (-35, -30, 640)),
    ((-10, -15), (5, -12, 4), (40, 5, 570)),
    ((-20, 5), (-9, 14, -7), (-20, -10, 680)),
)


def vector(pitch, yaw):
    return np.array([-np.cos(pitch) * np.sin(yaw), -np.sin(pitch), -np.cos(pitch) * np.cos(yaw)])


def pitch_yaw(direction):
    x, y, z = direction / np.linalg.norm(direction)
    return np.array([np.arcsin(-y), np.arctan2(-x, -z)])


@dataclass(frozen=True, eq=False)
class Truth:
    """A normalised face, as a reader should deliver it."""

    face: np.ndarray
    eyes_px: np.ndarray
    gaze: np.ndarray | None
    head: np.ndarray | None
    subject: str = ""
    zoom: float = 1.0

    @property
    def gaze_in_head(self):
        """As a worn tracker would measure it. A normalised head has no roll."""
        pitch, yaw = pitch_yaw(self.head)
        return Rotation.from_euler("YX", [yaw, -pitch]).inv().apply(self.gaze)


@dataclass(frozen=True, eq=False)
class Shot:
    rgb: np.ndarray
    eyes_px: np.ndarray
    gaze_cam: np.ndarray
    cam_from_head: np.ndarray
    origin_mm: np.ndarray
    camera: Camera

    def below_eyes(self, distance_mm):
        return self.origin_mm + distance_mm * self.cam_from_head[:, 1]

    def normalised(self, subject, below_eyes_mm=20.0, size_px=224):
        """Zhang, Sugano and Bulling 2018."""
        centre = self.below_eyes(below_eyes_mm)
        z = centre / np.linalg.norm(centre)
        y = np.cross(z, self.cam_from_head[:, 0])
        y /= np.linalg.norm(y)
        rotation, zoom = np.array([np.cross(y, z), y, z]), 600 / np.linalg.norm(centre)
        focal = 960 * size_px / 224
        lens = np.array([[focal, 0, size_px / 2], [0, focal, size_px / 2], [0, 0, 1]])
        warp = lens @ np.diag([1, 1, zoom]) @ rotation @ np.linalg.inv(self.camera.matrix)
        face = cv2.warpPerspective(self.rgb, warp, (size_px, size_px), borderMode=cv2.BORDER_REPLICATE)
        eyes_px = cv2.perspectiveTransform(self.eyes_px[None].astype(float), warp)[0]
        return Truth(face, eyes_px, rotation @ self.gaze_cam, rotation @ -self.cam_from_head[:, 2], subject, zoom)


@cache
def _head():
    return lift_portrait(data.astronaut())


def shoot(gaze_deg, head_deg, origin_mm, camera=CAMERA):
    pose = HeadPose(head_rotation(*np.radians(head_deg)), np.array(origin_mm, float))
    gaze = vector(*np.radians(gaze_deg))
    picture = render(_head(), Scene(pose, gaze, seed=3, variety=0), camera)
    return Shot(picture.image_rgb, picture.eyes_px, gaze, pose.cam_from_head, pose.origin_cam_mm, camera)


@cache
def _shot(number):
    return shoot(*_SCENES[number])


def shots(count):
    """Every person of a miniature gets the same few frames, over and over."""
    return [_shot(number % len(_SCENES)) for number in range(count)]
