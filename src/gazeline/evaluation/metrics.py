"""Summaries of per-sample errors."""

from dataclasses import dataclass

import numpy as np

from gazeline.geometry.angles import angles_from_vector

HEAD_BIN_RAD = 0.2
BRIGHTNESS_BINS = 10
PROMISED_COVERAGE = 0.8
_LEAST_SPREAD_DEG = 0.5  # of the labels, for a slope to mean anything
_NARROW_RANGE_DEG = 120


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


@dataclass(frozen=True)
class AngleBin:
    """The samples whose true angle is nearest to this one."""

    angle_deg: float
    samples: int
    error_deg: float


@dataclass(frozen=True)
class AngleFit:
    """Pitch or yaw. `bias_deg` is the mean of predicted minus true. A `slope` under 1 is a model that under-reaches."""

    bias_deg: float
    slope: float | None
    errors: list[AngleBin]


@dataclass(frozen=True)
class Coverage:
    """The `share` of errors within the model's own `error_deg`, and the factor on that which would give 80%."""

    share: float
    median_claim_deg: float
    scale_needed: float


def error_by_person(subjects: np.ndarray, error_deg: np.ndarray) -> list[PersonError]:
    names, counts, means = group_means(subjects, error_deg)
    return [PersonError(*person) for person in zip(names, counts, means, strict=True)]


def error_by_head_pose(head_norm: np.ndarray, error_deg: np.ndarray) -> list[HeadPoseBin]:
    """Thesis 5.4.1. Samples without a head pose are left out, and so are empty cells."""
    known = np.isfinite(head_norm).all(axis=1)
    angles_rad = np.stack(angles_from_vector(head_norm[known]), axis=1)
    # Rounded first, so that a pose of exactly 0 stays in one cell whichever way its last bit fell.
    cells = np.floor(np.round(angles_rad / HEAD_BIN_RAD, 4)).astype(int)
    return [
        HeadPoseBin(round(pitch * HEAD_BIN_RAD, 6), round(yaw * HEAD_BIN_RAD, 6), count, mean)
        for (pitch, yaw), count, mean in zip(*group_means(cells, error_deg[known]), strict=True)
    ]


def error_by_brightness(brightness: np.ndarray, error_deg: np.ndarray) -> list[BrightnessBin]:
    """Thesis 5.4.2: equal bins of the mean grey level, 0 to 255. Empty ones are left out."""
    bins = np.minimum(brightness * BRIGHTNESS_BINS / 255, BRIGHTNESS_BINS - 1).astype(int)
    indices, counts, levels = group_means(bins, brightness)
    errors = group_means(bins, error_deg)[2]
    return [BrightnessBin(*values) for values in zip(indices, levels, counts, errors, strict=True)]


def brightness_line(bins: list[BrightnessBin]) -> tuple[float, float] | None:
    """Slope (degrees a grey level) and intercept of the line through the bins, each counting once, as in the thesis."""
    if len(bins) < 2:
        return None
    slope, intercept = np.polyfit([part.mean_level for part in bins], [part.error_deg for part in bins], 1)
    return float(slope), float(intercept)


def fit_angle(true_deg: np.ndarray, predicted_deg: np.ndarray, error_deg: np.ndarray) -> AngleFit:
    """For (N,) true angles and errors, and (seeds, N) predictions. Misses go the short way round.

    >>> true_deg = np.array([-10.0, 0.0, 10.0])
    >>> fit = fit_angle(true_deg, np.array([[-4.0, 1.0, 6.0]]), np.ones(3))
    >>> fit.bias_deg, fit.slope
    (1.0, 0.5)
    """
    miss_deg, centred = ((predicted_deg - true_deg + 180) % 360 - 180).mean(0), true_deg - true_deg.mean()
    slope = 1 + float(miss_deg @ centred / (centred @ centred)) if centred.std() >= _LEAST_SPREAD_DEG else None
    step_deg = 5.0 if np.ptp(true_deg) <= _NARROW_RANGE_DEG else 15.0
    bins = zip(*group_means(np.rint(true_deg / step_deg).astype(int), error_deg), strict=True)
    return AngleFit(float(miss_deg.mean()), slope, [AngleBin(at * step_deg, count, mean) for at, count, mean in bins])


def coverage(claimed_deg: np.ndarray, error_deg: np.ndarray) -> Coverage | None:
    """None for a model that claims nothing."""
    if not (claims := claimed_deg > 0).any():
        return None
    ratios = error_deg[claims] / claimed_deg[claims]
    median_deg = float(np.median(claimed_deg[claims]))
    return Coverage(float(np.mean(ratios <= 1)), median_deg, float(np.quantile(ratios, PROMISED_COVERAGE)))


def group_means(keys: np.ndarray, values: np.ndarray) -> tuple[list, list[int], list[float]]:
    """Each distinct key in order, with the count and the mean of its values."""
    groups, member_of, counts = np.unique(
        keys, axis=0 if keys.ndim > 1 else None, return_inverse=True, return_counts=True
    )
    return groups.tolist(), counts.tolist(), (np.bincount(member_of.ravel(), values, len(groups)) / counts).tolist()
