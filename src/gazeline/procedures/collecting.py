"""A calibration from a program's own frames and targets, with no files."""

from dataclasses import dataclass, field

import numpy as np

from gazeline.calibration.fit import CalibrationReport
from gazeline.calibration.targets import Target, gazes_per_target
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.geometry.screen import Screen
from gazeline.media.frame import Frame
from gazeline.procedures.sampling import fit_to_gazes

# A minute of a webcam, in case a program forgets to take its last target away.
_MAX_FRAMES_PER_TARGET = 1800


@dataclass
class _Showing:
    target: Target
    photos: list[Gazes] = field(default_factory=list)
    timed: list[tuple[float, Gazes]] = field(default_factory=list)

    def frames(self) -> list[Gazes]:
        if not self.timed:
            return self.photos
        shown = self.target._replace(start_s=self.timed[0][0], end_s=self.timed[-1][0] + 1e-3)
        return gazes_per_target([shown], self.timed)[0]


class Calibrator:
    """Collects what a person's eyes do at each target, and fits. It keeps estimates, and no pictures.

    >>> calibrator = Calibrator()
    >>> calibrator.add(np.zeros((90, 120, 3), np.uint8), (960, 540))
    >>> calibrator.fit(Screen.from_diagonal((1920, 1080), inches=24))
    Traceback (most recent call last):
    gazeline.errors.GazelineError: no face with open eyes was seen at any target: face the camera, in good light
    """

    def __init__(self, estimator: GazeEstimator | None = None) -> None:
        self.estimator = estimator or GazeEstimator()
        # Raw estimates of everyone, since an earlier calibration may be someone else's.
        self._raw = self.estimator.twin()
        self._raw.calibration, self._raw.one_person, self._raw.smooth = None, False, False
        self._showings: list[_Showing] = []
        self._showing: _Showing | None = None

    def add(
        self, seen: Frame | np.ndarray | Gazes, target_px: tuple[float, float] | None, time_s: float | None = None
    ) -> None:
        """Take an RGB frame, or the estimator's `Gazes` of it, and the target on the screen: None between targets.

        With a time, it is the next frame of a video, and each target's first 0.5 s is left for the eyes to arrive.
        Without, it is a photo of eyes that have arrived.
        """
        if isinstance(seen, Frame) and time_s is None:
            time_s = seen.time_s
        if target_px is None:
            self._showing = None
            return
        point_px = checked_point(target_px)
        if not isinstance(seen, Gazes):
            seen = self._raw.photos([seen], careful=True)[0] if time_s is None else self._raw.step(seen, time_s)
        if time_s is None or not self._showing or self._showing.target.point_px != point_px:
            self._showing = _Showing(Target("the target at {:g}, {:g}".format(*point_px), point_px))
            self._showings.append(self._showing)
        if time_s is None:
            self._showing.photos, self._showing = [seen], None
        elif len(self._showing.timed) < _MAX_FRAMES_PER_TARGET:
            self._showing.timed.append((time_s, seen))

    def fit(self, screen: Screen) -> CalibrationReport:
        """Raises, saying what to do, if the samples give no useful calibration. More can be added afterwards."""
        targets = [showing.target for showing in self._showings]
        if not targets:
            raise GazelineError("no frames were collected at any target")
        if outside := next((target for target in targets if not screen.contains(target.point_px)), None):
            raise GazelineError(
                "{} is not on a screen of {:g}×{:g} px: count pixels from the top left".format(
                    outside.name, *screen.size_px
                )
            )
        return fit_to_gazes(targets, [showing.frames() for showing in self._showings], screen, self.estimator)


def checked_point(target_px: tuple[float, float]) -> tuple[float, float]:
    point_px = np.asarray(target_px, float)
    if point_px.shape != (2,) or not np.isfinite(point_px).all():
        raise GazelineError(f"a target is (x, y) in pixels, not {target_px!r}")
    return float(point_px[0]), float(point_px[1])
