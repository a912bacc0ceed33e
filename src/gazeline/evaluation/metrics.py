"""Summaries of per-sample errors. People, not samples, are the unit of every interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from gazeline.geometry.angles import angles_from_vector

HEAD_BIN_RAD = 0.2
BRIGHTNESS_BINS = 10


@dataclass(frozen=True)
class Interval:
    """A mean over people and its confidence interval, which one person alone does not have."""

    mean_deg: float
    low_deg: float | None
    high_deg: float | None
    people: int

    @property
    def excludes_zero(self) -> bool:
        return self.low_deg is not None and self.high_deg is not None and (self.low_deg > 0 or self.high_deg < 0)

    def text(self, signed: bool = False) -> str:
        form = "+.2f" if signed else ".2f"
        bounds = "" if self.low_deg is None else f" [{self.low_deg:{form}}, {self.high_deg:{form}}]"
        return f"{self.mean_deg:{form}}°{bounds}"


@dataclass(frozen=True)
class PersonError:
    subject: str
    samples: int
    error_deg: float


@dataclass(frozen=True)
class HeadPoseBin:
    """The cell from these angles up to `HEAD_BIN_RAD` above them."""

    pitch_from_rad: float
    yaw_from_rad: float
    samples: int
    error_deg: float


@dataclass(frozen=True)
class BrightnessBin:
    index: int
    mean_level: float
    samples: int
    error_deg: float


def interval_over_people(per_person_deg: ArrayLike, confidence: float = 0.95) -> Interval:
    """Student's t interval. Given differences between two models, person by person, it is the paired one."""
    values = np.asarray(per_person_deg, dtype=float)
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Interval(mean, None, None, count)
    margin = float(stdtrit(count - 1, (1 + confidence) / 2) * values.std(ddof=1) / np.sqrt(count))
    return Interval(mean, mean - margin, mean + margin, count)


def error_by_person(subjects: np.ndarray, error_deg: np.ndarray) -> list[PersonError]:
    names, counts, means = _group_means(subjects, error_deg)
    return [PersonError(*person) for person in zip(names, counts, means, strict=True)]


def error_by_head_pose(head_norm: np.ndarray, error_deg: np.ndarray) -> list[HeadPoseBin]:
    """Thesis 5.4.1. Samples without a head pose are left out, and so are empty cells."""
    known = np.isfinite(head_norm).all(axis=1)
    angles_rad = np.stack(angles_from_vector(head_norm[known]), axis=1)
    # Rounded first, so that a pose of exactly 0 stays in one cell whichever way its last bit fell.
    cells = np.floor(np.round(angles_rad / HEAD_BIN_RAD, 4)).astype(int)
    return [
        HeadPoseBin(round(pitch * HEAD_BIN_RAD, 6), round(yaw * HEAD_BIN_RAD, 6), count, mean)
        for (pitch, yaw), count, mean in zip(*_group_means(cells, error_deg[known]), strict=True)
    ]


def error_by_brightness(brightness: np.ndarray, error_deg: np.ndarray) -> list[BrightnessBin]:
    """Thesis 5.4.2: equal bins of the mean grey level, 0 to 255. Empty ones are left out."""
    bins = np.minimum(brightness * BRIGHTNESS_BINS / 255, BRIGHTNESS_BINS - 1).astype(int)
    indices, counts, levels = _group_means(bins, brightness)
    errors = _group_means(bins, error_deg)[2]
    return [BrightnessBin(*values) for values in zip(indices, levels, counts, errors, strict=True)]


def brightness_line(bins: list[BrightnessBin]) -> tuple[float, float] | None:
    """Slope (degrees a grey level) and intercept of the line through the bins, each counting once, as in the thesis."""
    if len(bins) < 2:
        return None
    slope, intercept = np.polyfit([part.mean_level for part in bins], [part.error_deg for part in bins], 1)
    return float(slope), float(intercept)


def _group_means(keys: np.ndarray, values: np.ndarray) -> tuple[list, list[int], list[float]]:
    groups, member_of, counts = np.unique(
        keys, axis=0 if keys.ndim > 1 else None, return_inverse=True, return_counts=True
    )
    return groups.tolist(), counts.tolist(), (np.bincount(member_of.ravel(), values, len(groups)) / counts).tolist()
