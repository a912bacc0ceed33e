"""The calibrations that the page offers, which is chosen, and whether it holds for the present camera and screen."""

from dataclasses import replace

from gazeline.calibration.stored import Calibration
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.geometry.camera import Camera
from gazeline.live.fitting import Fit, is_same_screen
from gazeline.live.messages import Message, View


class CalibrationChoice:
    """Keeps `estimator` in step with the choice. Call `apply` after changing an attribute.

    A `conflict` with the camera keeps the calibration out of use. Another screen does not: the page may be on an
    experimenter's, while the participant still looks at the calibrated one.
    """

    def __init__(self, estimator: GazeEstimator, calibrations: dict[str, Calibration]) -> None:
        self.fits = {name: Fit(calibration) for name, calibration in calibrations.items()}
        self.name: str | None = None
        self.view = View()
        self.frame_wh: tuple[int, int] | None = None
        self.raw = False  # as while targets are shown
        self.conflict: str | None = None
        self.other_screen = self.can_check = False
        self._estimator, self._given = estimator, (estimator.camera, estimator.mirrored)

    @property
    def fit(self) -> Fit | None:
        return None if self.name is None else self.fits[self.name]

    def choose(self, name: str | None) -> None:
        if name is not None and name not in self.fits:
            raise GazelineError("there is no such calibration")
        self.name = name
        self.apply()

    def apply(self) -> None:
        estimator, fit = self._estimator, self.fit
        estimator.calibration = self.conflict = None
        estimator.camera, estimator.mirrored = self._given
        self.other_screen = self.can_check = False
        if not fit:
            return
        calibration = fit.calibration
        self.conflict = self._other_webcam(calibration) or self._other_shape(calibration)
        if not self.conflict:
            try:
                # This also adopts its lens and mirroring.
                estimator.calibration = calibration
            except GazelineError as error:
                self.conflict = str(error)
        if self.raw:
            estimator.calibration = None
        if calibration.screen:
            self.other_screen = not is_same_screen(calibration.screen, self.view)
            fit.screen_seen |= bool(self.view.sizes_px) and not self.other_screen
            made = replace(calibration.setup, mirrored=estimator.mirrored)
            lens = estimator.camera or Camera.guess(*self.frame_wh or made.camera.size_wh or (640, 480))
            self.can_check = not (self._other_shape(calibration) or made.conflict(estimator.setup(lens)))

    def hint(self) -> str | None:
        """Why the page must not say that all is well."""
        if self.conflict:
            return "The calibration is not in use: calibrate again"
        if self.other_screen:
            return "The calibration is for another screen"
        return "The calibration is poor: calibrate again" if self.fit and self.fit.grade == "poor" else None

    def problem(self) -> str | None:
        """What a recording that is made now must say of its calibration."""
        if not (fit := self.fit):
            return None
        if self.conflict:
            return "the calibration did not fit the camera, so rows have no screen point"
        if self.other_screen and not fit.screen_seen:
            return "the calibration is for another screen than the page's, so screen points may be wrong"
        return f"the calibration is poor ({fit.error})" if fit.grade == "poor" else None

    def describe(self) -> Message:
        listed = [{"name": name, **_verdict(fit)} for name, fit in reversed(self.fits.items())]
        if not (fit := self.fit):
            return {"calibration": None, "calibrations": listed}
        calibration, screen, warnings = fit.calibration, fit.calibration.screen, list(fit.warnings)
        if not screen:
            warnings.append("this calibration corrects the gaze's direction, but knows no screen")
        if self._estimator.mirrored and not self._given[1]:
            warnings.append("the camera is taken to give a mirror image, as it did for this calibration")
        chosen = {
            "name": self.name,
            "screen": screen and {"px": screen.size_px, "inches": screen.diagonal_inches, "lens_px": screen.lens_px},
            "webcam": calibration.webcam,
            "is_fresh": fit.error is calibration.fresh_error,
            "conflict": self.conflict,
            "other_screen": self.other_screen,
            "can_check": self.can_check,
            "warnings": warnings,
            "targets": fit.targets,
        }
        return {"calibration": chosen | _verdict(fit), "calibrations": listed}

    def _other_webcam(self, calibration: Calibration) -> str | None:
        if calibration.webcam and self.view.webcam and calibration.webcam != self.view.webcam:
            return f"the calibration was made with the camera “{calibration.webcam}”: choose that, or calibrate again"
        return None

    def _other_shape(self, calibration: Calibration) -> str | None:
        """A webcam crops its sensor to change shape, by an amount that it does not tell."""
        lens = calibration.setup.camera
        try:
            if self.frame_wh:
                lens.for_size(*self.frame_wh)
        except GazelineError:
            size = "{}x{}".format(*lens.size_wh) if lens.size_wh else "at its first value"
            return f"the calibration was made with a picture of another shape: use --size {size}, or calibrate again"
        return None


def _verdict(fit: Fit) -> Message:
    return {"grade": fit.grade, "error": fit.error and fit.error._asdict()}
