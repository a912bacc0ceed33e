"""How far off a calibrated gaze may be: the calibration's own error, and more outside what it covered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gazeline.calibration.correction import SeenAngles
from gazeline.calibration.samples import TargetSamples

# Of a 2D Gaussian: the circle that holds 80%, over the mean distance.
RADIUS_80_PER_MEAN = 1.43
# The share of the raw error that stays when only the offset is known.
_SHARE_AFTER_OFFSET = 0.4
# Degrees of error for each degree beyond the head poses, and the gaze angles, that were seen.
_PER_HEAD_DEG, _PER_GAZE_DEG = 0.25, 0.25
# Up to this factor, a rise in the network's own doubt is its ordinary scatter.
_USUAL_DOUBT = 1.2

Range = tuple[tuple[float, float], tuple[float, float]]
_ANY_RAD = (-np.pi, -np.pi), (np.pi, np.pi)


@dataclass(frozen=True)
class Coverage:
    """What a calibration saw: the lowest and highest (pitch, yaw), and the raw `error_deg` that was usual.

    The defaults stand for a calibration that did not record this: a head turned to neither side, and a clear view.
    """

    gaze_rad: Range = _ANY_RAD
    head_rad: Range = (-np.pi, -0.05), (np.pi, 0.05)
    usual_error_deg: float = 8.0

    def __post_init__(self) -> None:
        if not (np.isfinite([self.gaze_rad, self.head_rad]).all() and 0 < self.usual_error_deg < np.inf):
            raise ValueError("the coverage must be finite, with a positive error")

    @classmethod
    def of(cls, targets: Sequence[TargetSamples]) -> Self:
        gaze_rad, head_rad = np.array([np.median(samples.seen[:2], 1) for samples in targets]).swapaxes(0, 1)
        claimed = [samples.error_deg for samples in targets if samples.error_deg > 0]
        return cls(_range(gaze_rad), _range(head_rad), float(np.median(claimed or [cls.usual_error_deg])))

    def error_deg(self, seen: SeenAngles, raw_error_deg: np.ndarray, left_out_deg: float | None) -> np.ndarray:
        """(N,) bounds that hold 80% of the time. `left_out_deg` is the mean error on left-out targets, if any were."""
        own_deg = (
            _SHARE_AFTER_OFFSET * self.usual_error_deg if left_out_deg is None else RADIUS_80_PER_MEAN * left_out_deg
        )
        # A frame that the network doubts more than usual, as in a squint or a profile, keeps that extra doubt.
        extra = np.fmax(raw_error_deg**2 - (_USUAL_DOUBT * self.usual_error_deg) ** 2, 0)
        turned, beyond = _outside_deg(seen.head_rad, self.head_rad), _outside_deg(seen.gaze_rad, self.gaze_rad)
        return np.sqrt(own_deg**2 + extra + (_PER_HEAD_DEG * turned) ** 2 + (_PER_GAZE_DEG * beyond) ** 2)


def _range(angles_rad: np.ndarray) -> Range:
    return tuple(angles_rad.min(0).tolist()), tuple(angles_rad.max(0).tolist())


def _outside_deg(angles_rad: np.ndarray, seen: Range) -> np.ndarray:
    return np.degrees(np.hypot(*(angles_rad - angles_rad.clip(*seen)).T))
