"""Whether two sightings, moments apart, show the same head. This is no face recognition, and nothing is stored."""

from typing import NamedTuple

import cv2
import numpy as np

from gazeline.faces.picture import Picture, Square

_SIZE_PX = 32
_WITH_HAIR = 1.5
# Brightness, and the two colour differences over the range of skin and hair.
_BINS, _RANGES = [8, 24, 24], [0, 256, 112, 184, 80, 152]
_COLOURLESS_SPREAD = 1.0


class Appearance(NamedTuple):
    """Unit vectors. Colours survive a turn of the head; the pattern tells apart people of like colours."""

    colours: np.ndarray
    pattern: np.ndarray
    colourless: bool

    @classmethod
    def of(cls, picture: Picture, square: Square) -> "Appearance":
        crop = picture.cut_rgb(square.scaled(_WITH_HAIR).image_from_crop(_SIZE_PX), _SIZE_PX)
        head = cv2.cvtColor(crop[:28, 4:28], cv2.COLOR_RGB2YCrCb)
        colours = np.sqrt(cv2.calcHist([head], [0, 1, 2], None, _BINS, _RANGES).ravel())
        light = np.log(head[..., 0] + np.float32(16))
        pattern = (light - cv2.blur(light, (7, 7))).ravel()
        colourless = bool(cv2.meanStdDev(head)[1][1:].max() < _COLOURLESS_SPREAD)
        return cls(_unit(colours), _unit(pattern), colourless)

    def distance(self, other: "Appearance") -> float:
        """0 for the same sight. Two people are seldom closer than 1, even in the same pose and studio."""
        pattern_weight = 2.8 if self.colourless and other.colourless else 0.8
        return float(4 * (1 - self.colours @ other.colours) + pattern_weight * (1 - self.pattern @ other.pattern))


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.sqrt(values @ values) + 1e-6)
