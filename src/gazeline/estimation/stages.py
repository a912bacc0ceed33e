"""What happens to raw `Gazes`, frame by frame: blinks, the participant, correction, smoothing and the screen."""

from gazeline.calibration.stored import Calibration
from gazeline.estimation.corrections import correct, onto_screen
from gazeline.estimation.lids import LidWatcher
from gazeline.estimation.participant import Seating, participant_only
from gazeline.estimation.result import Gazes
from gazeline.estimation.smoothing import GazeSmoother


class Stages:
    """One recording's. Tell `seating` of a frame before passing it through."""

    def __init__(self, calibration: Calibration | None) -> None:
        self.seating, self._lids, self._smoother = Seating(calibration), LidWatcher(), GazeSmoother()
        self._clock_s = 0.0

    def use(self, calibration: Calibration | None) -> None:
        """Another calibration may be another person's, so the choice starts afresh."""
        if calibration is not self.seating.calibration:
            self.seating = Seating(calibration)

    def __call__(self, gazes: Gazes, one_person: bool, smooth: bool, elapsed_s: float = 0.0) -> Gazes:
        self._clock_s += elapsed_s
        if not len(gazes):
            return gazes
        if elapsed_s:  # Photos have no past.
            gazes = self._lids(gazes, self._clock_s)
        gazes, calibrations = self.seating.mark(gazes), self.seating.calibrations
        if one_person:
            gazes = participant_only(gazes)
        gazes = correct(gazes, calibrations)
        if smooth:
            gazes = self._smoother.smooth(gazes, self._clock_s)
        return onto_screen(gazes, calibrations)
