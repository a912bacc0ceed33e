"""Whether two views, moments apart, show the same head. This is no face recognition, and nothing is stored."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture

_SIZE_PX = 64
_WITH_HAIR = 1.5
# Brightness, and the two colour differences over the range of skin and hair.
_BINS, _RANGES = [8, 24, 24], [0, 256, 112, 184, 80, 152]
_COLOURLESS_SPREAD = 1.0
_SAME_POSE_RAD = math.radians(12)
_COLOUR_WEIGHT = 4.4
# The pattern's weight, and what it gains where it can be trusted more or is all there is.
_PATTERN_WEIGHT, _IN_SAME_POSE, _WITHOUT_COLOUR = 0.8, 0.8, 2.0


class Appearance(NamedTuple):
    """Unit vectors. Colours survive a turn of the head; the pattern tells apart people of like colours."""

    colours: np.ndarray
    pattern: np.ndarray
    colourless: bool
    slopes_rad: tuple[float, float]

    @classmethod
    def of(cls, picture: Picture, face: Face) -> "Appearance":
        crop = picture.cut_rgb(face.square.scaled(_WITH_HAIR).image_from_crop(_SIZE_PX), _SIZE_PX)
        head = cv2.cvtColor(crop[:56, 8:56], cv2.COLOR_RGB2YCrCb)
        luma = np.ascontiguousarray(head[..., 0])
        # As a mask, it leaves out the black beyond the image's edge.
        colours = np.sqrt(cv2.calcHist([head], [0, 1, 2], luma, _BINS, _RANGES).ravel())
        light = np.log(cv2.pyrDown(luma) + np.float32(16))
        pattern = (light - cv2.blur(light, (7, 7))).ravel()
        colourless = bool(cv2.meanStdDev(head)[1][1:].max() < _COLOURLESS_SPREAD)
        return cls(_unit(colours), _unit(pattern), colourless, face.slopes_rad)

    def distance(self, other: "Appearance") -> float:
        """0 for the same sight. Two people are seldom closer than 1, even in the same pose and studio."""
        same_pose = math.dist(self.slopes_rad, other.slopes_rad) < _SAME_POSE_RAD
        weight = _PATTERN_WEIGHT + _IN_SAME_POSE * same_pose + _WITHOUT_COLOUR * (self.colourless and other.colourless)
        return float(_COLOUR_WEIGHT * (1 - self.colours @ other.colours) + weight * (1 - self.pattern @ other.pattern))


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.sqrt(values @ values) + 1e-6)
