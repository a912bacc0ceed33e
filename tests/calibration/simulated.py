"""A simulated person whose raw estimates are wrong in known ways. It shares no geometry with the fit."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gazeline.calibration.fit import mean_error, validate
from gazeline.calibration.samples import TargetSamples
from gazeline.calibration.stored import Setup
from gazeline.geometry.angles import head_rotation, unit
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen

SCREEN = Screen((1920, 1080), (480, 270))
SETUP = Setup("test-model", Camera.pinhole(700, 640, 480))
GRID_PX = np.array([(x, y) for y in (90, 540, 990) for x in (120, 960, 1800)], float)
CORNERS_PX = GRID_PX[[0, 2, 6, 8]]
FIVE_PX = GRID_PX[::2]


@dataclass
class Person:
    offset_deg: tuple = (-4.0, -3.0)  # about the head's x and y axes
    gain: float = 0.85  # about the line to the lens
    eye_gain: float = 1.0  # about the head's forward axis
    noise_deg: float = 0.0
    tilt_deg: float = 6.0  # of the screen against the camera
    seen_distance: float = 1.0  # estimated over true depth
    seed: int = 0

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)

    def look(self, target_px, origin_mm=(0, 40, 600), head_yaw_deg=0.0, frames=1):
        flat_mm = ((960 - target_px[0]) / 4, target_px[1] / 4, 0)
        gaze = unit(Rotation.from_euler("x", self.tilt_deg, degrees=True).apply(flat_mm) - origin_mm)
        head = head_rotation(np.radians(-5), np.radians(head_yaw_deg))
        gaze = _stretch(_stretch(gaze, -head[:, 2], self.eye_gain), -unit(origin_mm), self.gain)
        turns_deg = self.offset_deg + self.random.normal(0, self.noise_deg, (frames, 2))
        raw = Rotation.from_rotvec(turns_deg @ head[:, :2].T, degrees=True).apply(gaze)
        # A wrong focal length moves the face along z, and keeps its angles to the line to the lens.
        seen_mm = np.multiply(origin_mm, (1, 1, self.seen_distance))
        turn = Rotation.align_vectors(seen_mm, origin_mm)[0].as_matrix()
        origins, heads = np.tile(seen_mm, (frames, 1)), np.tile(turn @ head, (frames, 1, 1))
        return TargetSamples(
            np.array(target_px), origins, raw @ turn.T, heads, "target {:.0f},{:.0f}".format(*target_px)
        )

    def looks(self, targets_px, **pose):
        return [self.look(target, **pose) for target in targets_px]


def error_deg(calibration, looks):
    return mean_error([validate(calibration, look) for look in looks]).deg


def _stretch(direction, centre, gain):
    return (Rotation.align_vectors(direction, centre)[0] ** gain).apply(centre)
