"""Fitting a calibration to known targets on a screen, and judging it on targets left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gazeline.calibration.samples import TargetMeans, TargetSamples
from gazeline.calibration.solver import solve
from gazeline.calibration.stored import Calibration, ScreenError, Setup
from gazeline.calibration.uncertainty import Coverage
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angle_between_deg
from gazeline.geometry.screen import Screen

MIN_TARGETS, MIN_TARGETS_IN_ROW = 5, 3
ROUGH_ERROR_DEG = 5.0
ADVICE = "light the face evenly from the front, sit closer, look straight at each target, and calibrate again"

_MAX_FOLDS = 16
_MIN_SPREAD = 0.05  # of the screen
_MAX_OUTLIER_SHARE = 1 / 3
_USELESS_SHARE = 0.75  # of the error of always guessing the targets' centre
_FLIPPED_CORRELATION = -0.7


class PoorFitError(GazelineError):
    """The calibration would be of no use."""


class Validation(NamedTuple):
    """A target's frames, where a calibration that never saw them puts them, and their median error."""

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
    notes: tuple[str, ...] = ()

    @property
    def warnings(self) -> list[str]:
        lines = list(self.notes)
        if self.unseen:
            lines.append(f"no open eyes were seen for {list_some(self.unseen)}")
        if self.outliers:
            lines.append(f"ignored as outliers: {list_some([f'{c.samples.name} ({c.error})' for c in self.outliers])}")
        if self.calibration.error and self.calibration.error.deg > ROUGH_ERROR_DEG:
            lines.append(f"this is a poor fit: {ADVICE}")
        return lines


def fit_calibration(
    targets: Sequence[TargetSamples], screen: Screen, setup: Setup, unseen: Sequence[str] = ()
) -> CalibrationReport:
    """Fit the person and the screen's pose. Raises, saying what to do, if the targets cannot give a useful fit."""
    targets_px = np.reshape([samples.target_px for samples in targets], (-1, 2))
    if problem := layout_problem(targets_px, screen):
        cause = f"no open eyes were seen for {list_some(unseen)}, which leaves " if unseen else ""
        raise GazelineError(cause + problem)
    means, in_row = TargetMeans.of(targets), _in_one_row(targets_px, screen)
    _refuse_flipped(means, screen, setup, in_row)
    seat = tuple(np.median(means.origin_cam_mm, 0).tolist())
    # Repeats of a target leave together, or the check would flatter the fit.
    folds = np.unique(targets_px, axis=0, return_inverse=True)[1].ravel() % _MAX_FOLDS

    def fit(included: np.ndarray) -> tuple[Calibration, np.ndarray]:
        solution = solve(means, included, screen, setup.camera.is_guessed, adapt=bool(means.features.size))
        calibration = Calibration(solution.screen, solution.correction, seat, setup, None)
        return replace(calibration, adaptation=solution.adaptation), solution.weights

    calibration, weights = fit(np.ones(len(targets), bool))
    without = {fold: fit(folds != fold)[0] for fold in set(folds)}
    checked = [validate(without[fold], samples) for fold, samples in zip(folds, targets, strict=True)]
    checks = [check for check, weight in zip(checked, weights, strict=True) if weight > 0]
    outliers = [check for check, weight in zip(checked, weights, strict=True) if weight == 0]
    if len(outliers) > _MAX_OUTLIER_SHARE * len(targets) or not _follows(checks, targets_px, screen, in_row):
        raise PoorFitError(f"poor fit: the gaze does not follow the targets ({mean_error(checked)} off): {ADVICE}")
    coverage = Coverage.of([check.samples for check in checks])
    calibration = replace(calibration, error=mean_error(checks), coverage=coverage)
    return CalibrationReport(calibration, checks, outliers, list(unseen), _notes(calibration.screen, in_row))


def layout_problem(targets_px: np.ndarray, screen: Screen) -> str | None:
    """Why these (N, 2) targets cannot pin down a calibration, if they cannot.

    >>> layout_problem(np.array([(100, 540), (960, 540), (1820, 540)]), Screen.guess((1920, 1080))) is None
    True
    """
    places = np.unique(targets_px, axis=0) / screen.size_px
    if _in_one_row(targets_px, screen):
        return None
    if len(places) < MIN_TARGETS:
        return (
            f"too few targets: {len(places)} different ones, where at least {MIN_TARGETS} are needed, or "
            f"{MIN_TARGETS_IN_ROW} in a row from left to right. Use the four corners and the centre, or a 3×3 grid"
        )
    if np.linalg.eigvalsh(np.cov(places.T))[0] < _MIN_SPREAD**2:
        return (
            "targets that lie on one line or close together: spread them in pixels over all four corners of the screen"
        )
    return None


def validate(calibration: Calibration, samples: TargetSamples) -> Validation:
    screen, origin = calibration.screen, samples.origin_cam_mm
    if screen is None:
        raise GazelineError("this calibration comes from a look at the lens, and knows no screen")
    gaze = calibration.correct_seen(samples.seen, samples.features)
    points_px = calibration.screen_px(origin, gaze)
    to_target = screen.to_cam_mm(samples.target_px) - origin * calibration.correction.distance_scale
    miss_px = misses_px(points_px, samples.target_px, screen)
    errors = angle_between_deg(gaze, to_target), np.hypot(*(miss_px * screen.mm_per_px).T), np.hypot(*miss_px.T)
    return Validation(samples, points_px, ScreenError(*np.median(errors, 1).tolist()))


def misses_px(points_px: np.ndarray, target_px: np.ndarray, screen: Screen) -> np.ndarray:
    """(N, 2). A gaze that never meets the screen's plane misses by the whole screen."""
    return np.where(np.isnan(points_px), screen.size_px, points_px - target_px)


def mean_error(checks: Sequence[Validation]) -> ScreenError:
    return ScreenError(*np.mean([check.error for check in checks], 0).tolist())


def _in_one_row(targets_px: np.ndarray, screen: Screen) -> bool:
    places = np.unique(targets_px, axis=0) / screen.size_px
    return len(set(places[:, 0])) >= MIN_TARGETS_IN_ROW and places[:, 1].std() < _MIN_SPREAD < places[:, 0].std()


def _follows(checks: Sequence[Validation], targets_px: np.ndarray, screen: Screen, in_row: bool) -> bool:
    """Whether the left-out estimates clearly beat guessing the targets' centre; for one row, from left to right."""
    if in_row and not _in_one_row(np.array([check.samples.target_px for check in checks]), screen):
        return False
    axes = slice(1 if in_row else 2)
    each_px = [misses_px(points_px, samples.target_px, screen)[:, axes] for samples, points_px, _ in checks]
    error_px = np.mean([np.median(np.linalg.norm(misses, axis=1)) for misses in each_px])
    return bool(error_px < _USELESS_SHARE * np.linalg.norm((targets_px - targets_px.mean(0))[:, axes], axis=1).mean())


def _refuse_flipped(targets: TargetMeans, screen: Screen, setup: Setup, in_row: bool) -> None:
    targets_mm = screen.to_cam_mm(targets.target_px)
    # Where uncorrected rays cross the camera's plane, to first order.
    raw_mm = targets.origin_cam_mm + targets.seen.to_cam(targets.seen.gaze_rad) * targets.origin_cam_mm[:, 2:]
    a, b = ((points - points.mean(0))[:, :2] for points in (targets_mm, raw_mm))
    across, down = (a * b).sum(0) / (np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0) + 1e-9)
    if across < _FLIPPED_CORRELATION:
        fix = "leave out --mirrored" if setup.mirrored else "if the recording is mirrored, add --mirrored"
        raise GazelineError(f"the eyes move left when the targets move right: {fix}")
    if down < _FLIPPED_CORRELATION and not in_row:
        raise GazelineError("the eyes move up when the targets move down: y_px must count down from the screen's top")


def _notes(screen: Screen | None, in_row: bool) -> tuple[str, ...]:
    notes = []
    if in_row:
        notes.append("the targets lie in one row, so the fit is horizontal: up and down, it removes only the offset")
    if screen and screen.size_estimated:
        notes.append(
            f"the screen's size was not given, and is estimated as {screen.diagonal_inches:.0f} inches: points in "
            "pixels hardly depend on this, but angles and millimetres do; give --screen-inches if you know it"
        )
    return tuple(notes)


def list_some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
