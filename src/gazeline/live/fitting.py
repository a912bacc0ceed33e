"""From the frames seen at the page's targets to a calibration, with its grade and the map of its targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gazeline.calibration.fit import ROUGH_ERROR_DEG, Validation, mean_error
from gazeline.calibration.stored import Calibration, ScreenError
from gazeline.calibration.targets import Target, gazes_per_target
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.geometry.screen import Screen
from gazeline.live.messages import Calibrate, Message, ShownTarget, View
from gazeline.procedures.sampling import fit_to_gazes, validate_on

Timed = Sequence[tuple[float, Gazes]]

_GOOD_ERROR_DEG = 3.0
# Browsers round sizes, and makers round diagonals.
_SAME_SIZE = 0.025


@dataclass
class Fit:
    """A calibration, and what only the run that made it knows. `screen_seen`: the page has been on its screen."""

    calibration: Calibration
    warnings: list[str] = field(default_factory=list)
    targets: list[Message] = field(default_factory=list)
    screen_seen: bool = False

    @property
    def error(self) -> ScreenError | None:
        """The worse of those on left-out and on fresh targets."""
        return max(filter(None, (self.calibration.error, self.calibration.fresh_error)), default=None)

    @property
    def grade(self) -> str | None:
        if not self.error:
            return None
        return "good" if self.error.deg <= _GOOD_ERROR_DEG else "fair" if self.error.deg <= ROUGH_ERROR_DEG else "poor"


def fit_to_targets(request: Calibrate, timed: Timed, estimator: GazeEstimator) -> Fit:
    targets = _numbered(request.targets, 1)
    report = fit_to_gazes(targets, gazes_per_target(targets, timed), _screen(request), estimator)
    # The page has its own words for a poor fit.
    warnings = replace(report, calibration=replace(report.calibration, error=None)).warnings
    fit = Fit(report.calibration, warnings, _map(targets, report.checks + report.outliers, 1), screen_seen=True)
    return _checked(fit, request.fresh_targets, timed)


def check_on_targets(calibration: Calibration, request: Calibrate, timed: Timed, mirrored: bool) -> Fit:
    """Carry a calibration over to this screen and mirroring, and judge it there. The camera must not have turned."""
    screen, shown = calibration.screen, _screen(request)
    if screen is None:
        raise GazelineError("this calibration knows no screen, so it cannot be checked")
    if not is_same_screen(screen, View(sizes_px=[shown.size_px], inches=shown.diagonal_inches)):
        screen = replace(shown, rotation_rad=screen.rotation_rad, shift_mm=screen.shift_mm)
        if error := calibration.error:
            calibration = replace(calibration, error=error._replace(px=error.mm / float(screen.mm_per_px.mean())))
    moved = replace(calibration, screen=screen, setup=replace(calibration.setup, mirrored=mirrored), fresh_error=None)
    fit = _checked(Fit(moved, screen_seen=True), request.fresh_targets, timed)
    if not fit.calibration.fresh_error:
        raise GazelineError("the check saw too little of the person who calibrated: they must sit where they did")
    return fit


def is_same_screen(screen: Screen, view: View) -> bool:
    """True also while the page has not said where it is."""
    same_px = not view.sizes_px or any(np.allclose(size, screen.size_px, _SAME_SIZE) for size in view.sizes_px)
    unknown_inches = view.inches is None or screen.size_estimated
    return same_px and (unknown_inches or abs((view.inches or 0) / screen.diagonal_inches - 1) <= _SAME_SIZE)


def _checked(fit: Fit, shown: Sequence[ShownTarget], timed: Timed) -> Fit:
    first = len(fit.targets) + 1
    targets = _numbered(shown, first)
    checks = validate_on(fit.calibration, targets, gazes_per_target(targets, timed))
    seen = {check.samples.name for check in checks}
    if unseen := [target.name for target in targets if target.name not in seen]:
        fit.warnings.append(f"the check saw no open eyes at {', '.join(unseen)}")
    if 2 * len(checks) > len(targets):
        fit.calibration = replace(fit.calibration, fresh_error=mean_error(checks))
    fit.targets += _map(targets, checks, first)
    return fit


def _screen(request: Calibrate) -> Screen:
    try:
        return Screen(request.screen_px, request.screen_mm, request.lens_px)
    except ValueError as error:
        raise GazelineError(str(error)) from error


def _numbered(shown: Sequence[ShownTarget], first: int) -> list[Target]:
    return [
        Target(f"target {number}", (one.x_px, one.y_px), "", one.start_s, one.end_s)
        for number, one in enumerate(shown, first)
    ]


def _map(targets: Sequence[Target], checks: Sequence[Validation], first: int) -> list[Message]:
    middles_px = {check.samples.name: np.median(check.points_px, 0) for check in checks}
    estimates_px = {name: point.tolist() for name, point in middles_px.items() if np.isfinite(point).all()}
    return [
        {"number": number, "target_px": target.point_px, "estimate_px": estimates_px.get(target.name)}
        for number, target in enumerate(targets, first)
    ]
