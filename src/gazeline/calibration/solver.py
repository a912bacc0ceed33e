"""The most probable correction, adaptation and screen, given where a person's raw gaze went for each target."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from gazeline.calibration.correction import Adaptation, Correction, likeness
from gazeline.calibration.samples import TargetMeans
from gazeline.geometry.screen import Screen

# Standard deviations of the priors, each centred on "the estimates and the given screen are right".
_OFFSET_SD_RAD = np.radians(8)
_GAIN_SD, _EYE_GAIN_SD = 0.25, 0.1  # one head pose cannot tell the two apart
_FACE_SIZE_SD = 0.06  # log scale: adults' eyes are 63 ± 4 mm apart
_GUESSED_LENS_SD = 0.25  # log scale: webcams see 50° to 90°
_GUESSED_SCREEN_SD = 0.25  # log scale: from a small laptop to a desktop's monitor
_ROTATION_SD_RAD = np.radians([10, 4, 2])  # a webcam is often tilted, and seldom rolled
_SHIFT_SD_MM = (10, 10, 15)
_NOISE_SD_RAD = np.radians(2)  # at one target, per axis
_NOISE_PRIOR_TARGETS = 4

_SAME_POSE_RAD = np.radians(8)
_OUTLIER_SDS = 8.0
_REWEIGHTINGS = 3

# The share of the noise that faces which look alike have in common, and how alike they must be, in spreads.
_SHARED_NOISE = 0.8
_REACH_SPREADS = 1.2
_MAX_ANCHORS = 128
_ANCHOR_DECIMALS = 4


class Solution(NamedTuple):
    """`weights` has one for each target: 0 for an outlier, or one that was not included."""

    correction: Correction
    adaptation: Adaptation | None
    screen: Screen
    weights: np.ndarray


def solve(targets: TargetMeans, included: np.ndarray, screen: Screen, lens_guessed: bool, adapt: bool) -> Solution:
    """Least squares on the screen under Gaussian priors, with Tukey's weights against outliers."""
    distance_sd = np.hypot(_FACE_SIZE_SD, _GUESSED_LENS_SD * lens_guessed)
    person_sds = np.r_[[_OFFSET_SD_RAD] * 2, [_GAIN_SD] * 2, [_EYE_GAIN_SD] * 2, distance_sd]
    prior_sds = np.r_[person_sds, _ROTATION_SD_RAD, _SHIFT_SD_MM, _GUESSED_SCREEN_SD * screen.size_estimated]

    def unpack(scores: np.ndarray) -> tuple[Correction, Screen]:
        v = (scores * prior_sds).tolist()
        correction = Correction((v[0], v[1]), (1 + v[2], 1 + v[3]), (1 + v[4], 1 + v[5]), float(np.exp(v[6])))
        size_mm = screen.scaled_size_mm(float(np.exp(v[13])))
        return correction, replace(screen, size_mm=size_mm, rotation_rad=tuple(v[7:10]), shift_mm=tuple(v[10:13]))

    def misses_rad(scores: np.ndarray) -> np.ndarray:
        # Measured on the screen and over the unfitted distance, so that moving the screen away gains nothing.
        correction, posed = unpack(scores)
        gaze_cam = targets.seen.to_cam(correction.angles_rad(targets.seen))
        points_px = posed.intersect(targets.origin_cam_mm * correction.distance_scale, gaze_cam)
        misses = (points_px - targets.target_px) * screen.mm_per_px / targets.origin_cam_mm[:, 2:]
        return np.where(np.isnan(misses), np.pi, misses)

    def residuals(scores: np.ndarray, scale: np.ndarray, process: _Process | None) -> np.ndarray:
        scaled = misses_rad(scores) * scale[:, None]
        if process:
            scaled[process.rows] = process.whitening @ scaled[process.rows]
        return np.concatenate([scaled.ravel(), scores])

    repeats = _repeats(targets, included)
    scores, process = np.zeros(len(prior_sds)), None
    misses = misses_rad(scores)
    misses -= np.median(misses[included], 0)
    for remaining in reversed(range(_REWEIGHTINGS)):
        distances = np.linalg.norm(misses, axis=1)
        noise_rad = _noise_rad(distances[included])
        weights = included * np.clip(1 - (distances / (_OUTLIER_SDS * noise_rad)) ** 2, 0, 1) ** 2
        # Only once the outliers are known, or the adaptation would explain them.
        process = _Process.of(targets.features, weights) if adapt and not remaining else None
        scale = np.sqrt(weights / (1 if process else repeats)) / noise_rad
        scores = least_squares(residuals, scores, method="lm", ftol=1e-4, args=(scale, process)).x
        misses = misses_rad(scores)
    correction, posed = unpack(scores)
    to_targets = posed.to_cam_mm(targets.target_px) - targets.origin_cam_mm * correction.distance_scale
    left_rad = targets.seen.angles_of(to_targets) - correction.angles_rad(targets.seen)
    return Solution(correction, process.adaptation(left_rad, weights) if process else None, posed, weights)


class _Process(NamedTuple):
    """The Gaussian process behind an adaptation. `whitening` makes the weighted misses of `rows` independent."""

    rows: np.ndarray
    anchors: np.ndarray
    reach: float
    whitening: np.ndarray

    @staticmethod
    def of(features: np.ndarray, weights: np.ndarray) -> "_Process | None":
        rows = np.flatnonzero(weights)
        rows = rows[np.unique(np.linspace(0, len(rows) - 1, _MAX_ANCHORS).round().astype(int))]
        anchors, roots = features[rows].astype(float).round(_ANCHOR_DECIMALS), np.sqrt(weights[rows])
        if not (reach := _REACH_SPREADS * float(np.sqrt(anchors.var(0).sum()))):
            return None
        shared = _SHARED_NOISE * likeness(anchors, anchors, reach) * np.outer(roots, roots)
        root = np.linalg.cholesky(shared + (1 - _SHARED_NOISE) * np.eye(len(rows)))
        return _Process(rows, anchors, reach, np.linalg.inv(root))

    def adaptation(self, left_rad: np.ndarray, weights: np.ndarray) -> Adaptation:
        roots = np.sqrt(weights[self.rows, None])
        weights_rad = _SHARED_NOISE * roots * (self.whitening.T @ self.whitening @ (roots * left_rad[self.rows]))
        return Adaptation(tuple(map(tuple, self.anchors.tolist())), tuple(map(tuple, weights_rad.tolist())), self.reach)


def _repeats(targets: TargetMeans, included: np.ndarray) -> np.ndarray:
    """How often each target was shown in about the same pose. Those showings share their error, and count as one."""
    same = (targets.target_px[:, None] == targets.target_px).all(2)
    return np.maximum(same * likeness(targets.seen.head_rad, targets.seen.head_rad, _SAME_POSE_RAD) @ included, 1)


def _noise_rad(distances_rad: np.ndarray) -> float:
    """The per-axis noise at a target: from the median miss (1.18 deviations in 2D), drawn toward the prior."""
    variances = (np.median(distances_rad) / 1.18) ** 2, _NOISE_SD_RAD**2
    return float(np.sqrt(np.average(variances, weights=(len(distances_rad), _NOISE_PRIOR_TARGETS))))
