"""Fitting a calibration to looks at known targets, and judging it on targets left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from gazeline.calibration.stored import Calibration, Correction, ScreenError, SeenAngles, Setup
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angle_between_deg
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen

MIN_TARGETS = 5
ROUGH_ERROR_DEG = 5.0
ADVICE = "light the face evenly from the front, sit closer, look straight at each target, and calibrate again"

# Standard deviations of the priors, each centred on "the estimates and the given screen are right".
_OFFSET_SD_RAD = np.radians(8)
_GAIN_SD = 0.15  # for each of the two gains, which one head pose cannot tell apart
_FACE_SIZE_SD = 0.06  # log scale: adults' eyes are 63 ± 4 mm apart
_GUESSED_LENS_SD = 0.25  # log scale: webcams see 50° to 90°
_ROTATION_SD_RAD = np.radians([10, 4, 2])  # a webcam is often tilted, and seldom rolled
_SHIFT_SD_MM = (10, 10, 15)
_NOISE_SD_RAD = np.radians(2)  # of one look, per axis
_NOISE_PRIOR_LOOKS = 4

_OUTLIER_SDS = 6.0
_MAX_FOLDS = 16
_MIN_SPREAD = 0.05  # of the screen, across the targets' main line
_USELESS_SHARE = 0.75  # of the error of always guessing the targets' centre


class PoorFitError(GazelineError):
    """The calibration would be of no use."""


@dataclass(frozen=True, eq=False)
class TargetSamples:
    """Raw estimates from the N >= 1 frames in which the person looked at one target."""

    target_px: np.ndarray
    origin_cam_mm: np.ndarray
    gaze_cam: np.ndarray
    cam_from_head: np.ndarray
    name: str = ""


class Validation(NamedTuple):
    """A look, where a calibration that never saw it puts its frames, and their median error."""

    samples: TargetSamples
    points_px: np.ndarray
    error: ScreenError


@dataclass(frozen=True)
class CalibrationReport:
    """`checks` are the targets, each left out in turn. `outliers` had no part in the fit, `unseen` had no gaze."""

    calibration: Calibration
    checks: list[Validation]
    outliers: list[Validation]
    unseen: list[str]

    @property
    def warnings(self) -> list[str]:
        lines = []
        if self.unseen:
            lines.append(f"no open eyes were seen for {_list_some(self.unseen)}")
        if self.outliers:
            lines.append(f"ignored as outliers: {_list_some([f'{c.samples.name} ({c.error})' for c in self.outliers])}")
        if self.calibration.error.deg > ROUGH_ERROR_DEG:
            lines.append(f"this is a poor fit: {ADVICE}")
        return lines


class _Summaries(NamedTuple):
    """One row per look."""

    target_px: np.ndarray
    origin_cam_mm: np.ndarray
    seen: SeenAngles


def fit_calibration(
    looks: Sequence[TargetSamples], screen: Screen, setup: Setup, unseen: Sequence[str] = ()
) -> CalibrationReport:
    """Fit the person and the screen's pose. Raises, saying what to do, if the looks cannot give a useful fit."""
    targets_px = np.reshape([look.target_px for look in looks], (-1, 2))
    if problem := layout_problem(targets_px, screen):
        cause = f"no open eyes were seen for {_list_some(unseen)}, which leaves " if unseen else ""
        raise GazelineError(cause + problem)
    summaries = _summarise(looks)
    _refuse_flipped(summaries, screen, setup)
    seat = tuple(np.median(summaries.origin_cam_mm, 0).tolist())

    def fit(included: np.ndarray) -> tuple[Calibration, np.ndarray]:
        correction, posed, weights = _fit(summaries, included, screen, _is_guessed(setup.camera))
        return Calibration(posed, correction, seat, setup, ScreenError(0, 0, 0)), weights

    calibration, weights = fit(np.ones(len(looks), bool))
    # Repeats of a target leave together, or the check would flatter the fit.
    folds = np.unique(targets_px, axis=0, return_inverse=True)[1].ravel() % _MAX_FOLDS
    without = {fold: fit(folds != fold)[0] for fold in set(folds)}
    checked = [validate(without[fold], look) for fold, look in zip(folds, looks, strict=True)]
    checks = [check for check, weight in zip(checked, weights, strict=True) if weight > 0]
    outliers = [check for check, weight in zip(checked, weights, strict=True) if weight == 0]

    error = mean_error(checks)
    spread_px = np.linalg.norm(targets_px - targets_px.mean(0), axis=1).mean()
    if len(outliers) > len(looks) / 3 or not error.px < _USELESS_SHARE * spread_px:
        raise PoorFitError(f"poor fit: the gaze does not follow the targets ({mean_error(checked)} off): {ADVICE}")
    return CalibrationReport(replace(calibration, error=error), checks, outliers, list(unseen))


def layout_problem(targets_px: np.ndarray, screen: Screen) -> str | None:
    """Why these (N, 2) targets cannot pin down a calibration, if they cannot."""
    places = np.unique(targets_px, axis=0) / screen.size_px
    if len(places) < MIN_TARGETS:
        return (
            f"too few targets: {len(places)} different ones, where at least {MIN_TARGETS} are needed. "
            "Use the four corners and the centre, or better a 3×3 grid"
        )
    if np.linalg.eigvalsh(np.cov(places.T))[0] < _MIN_SPREAD**2:
        return (
            "targets that lie on one line or close together: spread them in pixels over all four corners of the screen"
        )
    return None


def validate(calibration: Calibration, look: TargetSamples) -> Validation:
    screen, origin = calibration.screen, look.origin_cam_mm
    gaze = calibration.correct(origin, look.gaze_cam, look.cam_from_head)
    points_px = calibration.screen_px(origin, gaze)
    to_target = screen.to_cam_mm(look.target_px) - origin * calibration.correction.distance_scale
    miss_px = np.where(np.isnan(points_px), screen.size_px, points_px - look.target_px)
    errors = angle_between_deg(gaze, to_target), np.hypot(*(miss_px * screen.mm_per_px).T), np.hypot(*miss_px.T)
    return Validation(look, points_px, ScreenError(*np.median(errors, 1).tolist()))


def mean_error(checks: Sequence[Validation]) -> ScreenError:
    return ScreenError(*np.mean([check.error for check in checks], 0).tolist())


def _summarise(looks: Sequence[TargetSamples]) -> _Summaries:
    rows = []
    for look in looks:
        seen = SeenAngles.of(look.origin_cam_mm, look.gaze_cam, look.cam_from_head)
        # Half-closed lids and glances elsewhere fall far from the median.
        stray = np.linalg.norm(seen.gaze_rad - np.median(seen.gaze_rad, 0), axis=1)
        steady = stray <= 2.5 * np.median(stray)
        rows.append([look.target_px, *(values[steady].mean(0) for values in (look.origin_cam_mm, *seen))])
    target_px, origin_cam_mm, *angles = map(np.array, zip(*rows, strict=True))
    return _Summaries(target_px, origin_cam_mm, SeenAngles(*angles))


def _refuse_flipped(looks: _Summaries, screen: Screen, setup: Setup) -> None:
    targets_mm = screen.to_cam_mm(looks.target_px)
    # Where uncorrected rays cross the camera's plane, to first order.
    raw_mm = looks.origin_cam_mm + Correction().gaze_cam(looks.seen) * looks.origin_cam_mm[:, 2:]
    a, b = ((points - points.mean(0))[:, :2] for points in (targets_mm, raw_mm))
    across, down = (a * b).sum(0) / (np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0) + 1e-9)
    if across < -0.7:
        fix = "leave out --mirrored" if setup.mirrored else "if the recording is mirrored, add --mirrored"
        raise GazelineError(f"the eyes move left when the targets move right: {fix}")
    if down < -0.7:
        raise GazelineError("the eyes move up when the targets move down: y_px must count down from the screen's top")


def _fit(
    looks: _Summaries, included: np.ndarray, screen: Screen, lens_guessed: bool
) -> tuple[Correction, Screen, np.ndarray]:
    """The most probable correction and screen under the priors, and each look's weight: 0 for an outlier."""
    distance_sd = np.hypot(_FACE_SIZE_SD, _GUESSED_LENS_SD * lens_guessed)
    prior_sds = np.r_[[_OFFSET_SD_RAD] * 2, [_GAIN_SD] * 4, distance_sd, _ROTATION_SD_RAD, _SHIFT_SD_MM]

    def unpack(scores: np.ndarray) -> tuple[Correction, Screen]:
        v = (scores * prior_sds).tolist()
        correction = Correction((v[0], v[1]), (1 + v[2], 1 + v[3]), (1 + v[4], 1 + v[5]), float(np.exp(v[6])))
        return correction, replace(screen, rotation_rad=(v[7], v[8], v[9]), shift_mm=(v[10], v[11], v[12]))

    def misses_rad(scores: np.ndarray) -> np.ndarray:
        # Measured on the screen and over the unfitted distance, so that moving the screen away gains nothing.
        correction, posed = unpack(scores)
        points_px = posed.intersect(looks.origin_cam_mm * correction.distance_scale, correction.gaze_cam(looks.seen))
        misses = (points_px - looks.target_px) * screen.mm_per_px / looks.origin_cam_mm[:, 2:]
        return np.where(np.isnan(misses), np.pi, misses)

    def residuals(scores: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.concatenate([(misses_rad(scores) * scale[:, None]).ravel(), scores])

    scores = np.zeros(len(prior_sds))
    misses = misses_rad(scores)
    misses -= np.median(misses[included], 0)
    for _ in range(3):
        distances = np.linalg.norm(misses, axis=1)
        noise_rad = _noise_rad(distances[included])
        # Tukey's biweight
        weights = included * np.clip(1 - (distances / (_OUTLIER_SDS * noise_rad)) ** 2, 0, 1) ** 2
        scores = least_squares(residuals, scores, method="lm", ftol=1e-4, args=(np.sqrt(weights) / noise_rad,)).x
        misses = misses_rad(scores)
    return *unpack(scores), weights


def _noise_rad(distances_rad: np.ndarray) -> float:
    """The per-axis noise of a look: from the median miss (1.18 deviations in 2D), drawn toward the prior."""
    variances = (np.median(distances_rad) / 1.18) ** 2, _NOISE_SD_RAD**2
    return float(np.sqrt(np.average(variances, weights=(len(distances_rad), _NOISE_PRIOR_LOOKS))))


def _is_guessed(camera: Camera) -> bool:
    return camera.size_wh is not None and np.array_equal(camera.matrix, Camera.guess(*camera.size_wh).matrix)


def _list_some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
