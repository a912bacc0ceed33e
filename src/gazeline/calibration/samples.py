"""The raw estimates that a calibration is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gazeline.calibration.correction import SeenAngles

_STRAY_MEDIANS = 2.5


@dataclass(frozen=True, eq=False)
class TargetSamples:
    """The N >= 1 frames in which one person looked at one target. A model may have no `features` or `error_deg`."""

    target_px: np.ndarray
    origin_cam_mm: np.ndarray
    gaze_cam: np.ndarray
    cam_from_head: np.ndarray
    name: str = ""
    features: np.ndarray | None = None
    error_deg: float = np.nan

    @cached_property
    def seen(self) -> SeenAngles:
        return SeenAngles.of(self.origin_cam_mm, self.gaze_cam, self.cam_from_head)

    @property
    def steady(self) -> np.ndarray:
        """(N,) bool. Half-closed lids and glances elsewhere fall far from the median."""
        stray = np.linalg.norm(self.seen.gaze_rad - np.median(self.seen.gaze_rad, 0), axis=1)
        return stray <= _STRAY_MEDIANS * np.median(stray)


class TargetMeans(NamedTuple):
    """One row per target shown: the mean of its steady frames."""

    target_px: np.ndarray
    origin_cam_mm: np.ndarray
    features: np.ndarray
    seen: SeenAngles

    @classmethod
    def of(cls, targets: Sequence[TargetSamples]) -> Self:
        rows = []
        for samples in targets:
            steady = samples.steady
            features = np.empty((len(steady), 0)) if samples.features is None else samples.features
            means = (values[steady].mean(0) for values in (samples.origin_cam_mm, features, *samples.seen))
            rows.append([samples.target_px, *means])
        target_px, origin_cam_mm, features, *angles = map(np.array, zip(*rows, strict=True))
        return cls(target_px, origin_cam_mm, features, SeenAngles(*angles))
