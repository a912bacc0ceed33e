"""From the `Gazes` seen at each target to one person's samples, and to the fit for the participant."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from gazeline.calibration.fit import CalibrationReport, Validation, fit_calibration, validate
from gazeline.calibration.samples import TargetSamples
from gazeline.calibration.stored import Calibration, Setup
from gazeline.calibration.targets import Target
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.participant import Seating
from gazeline.estimation.people import Person
from gazeline.estimation.reader import UNTIMED_FRAME_S
from gazeline.estimation.result import Gazes
from gazeline.geometry.screen import Screen

Groups = Sequence[Sequence[Gazes]]

_MAX_PEOPLE_TRIED = 4
# Of the time for which the most-seen person was in view; less is a passer-by.
_STAYING_SHARE = 0.5


class Sitting:
    """The frames of each target, with who is who across them. A face id need hold only within one group."""

    def __init__(self, targets: Sequence[Target], groups: Groups, calibration: Calibration | None = None) -> None:
        self._targets, self.seating, ids = targets, Seating(calibration), count()
        self._groups = [renumbered(group, ids) for group in groups]
        for group in self._groups:
            for gazes in group:
                self.seating.roster.add(gazes, UNTIMED_FRAME_S)
        self.seating.decide()

    def setup(self, estimator: GazeEstimator) -> Setup:
        frames = [gazes for group in self._groups for gazes in group if gazes.has_gaze.any()]
        if not (cameras := list(dict.fromkeys(gazes.camera for gazes in frames if gazes.camera))):
            raise GazelineError("no face with open eyes was seen at any target: face the camera, in good light")
        if other := next((camera for camera in cameras if not cameras[0].is_same_lens(camera)), None):
            raise GazelineError(f"the pictures differ in shape ({cameras[0]}; {other}): take all with one camera")
        return estimator.setup(cameras[0])

    def staying(self) -> list[Person]:
        """Those who were there for most of the time, the best claim to be the participant first."""
        people = self.seating.ranked()
        longest_s = max((person.seen_s for person in people), default=0)
        return [person for person in people if person.seen_s >= _STAYING_SHARE * longest_s]

    def samples(self, person: Person) -> list[TargetSamples | None]:
        """For each target, the person's frames that have a gaze, if there are any."""
        return [self._samples(person, *pair) for pair in zip(self._targets, self._groups, strict=True)]

    def _samples(self, person: Person, target: Target, group: Sequence[Gazes]) -> TargetSamples | None:
        rows = [
            (gazes, row)
            for gazes in group
            for row, face_id in enumerate(gazes.face_id.tolist())
            if self.seating.roster.person(face_id) is person and gazes.has_gaze[row]
        ]
        if not rows:
            return None
        names = "origin_cam_mm", "direction_cam", "uncorrected_cam", "cam_from_head", "features", "error_deg"
        origin, gaze, raw, head, features, error_deg = (
            np.array([getattr(gazes, name)[row] for gazes, row in rows]) for name in names
        )
        # Where an earlier calibration was in use, its `error_deg` is not the network's.
        usual_deg = float(np.median(error_deg)) if np.isnan(raw).all() else np.nan
        gaze = np.where(np.isnan(raw), gaze, raw)
        return TargetSamples(np.array(target.point_px), origin, gaze, head, target.name, features, usual_deg)


def fit_to_gazes(
    targets: Sequence[Target], groups: Groups, screen: Screen, estimator: GazeEstimator
) -> CalibrationReport:
    """Fit the participant; if their eyes do not follow the targets, the next person whose eyes do."""
    sitting = Sitting(targets, groups)
    setup = sitting.setup(estimator)

    def fit(person: Person) -> CalibrationReport:
        seen = sitting.samples(person)
        unseen = [target.name for target, samples in zip(targets, seen, strict=True) if samples is None]
        report = fit_calibration([samples for samples in seen if samples], screen, setup, unseen)
        return replace(report, calibration=signed(report.calibration, person))

    participant, *others = sitting.staying()[:_MAX_PEOPLE_TRIED]
    try:
        return fit(participant)
    except GazelineError:
        for person in others:
            with suppress(GazelineError):
                return fit(person)
        raise


def validate_on(calibration: Calibration, targets: Sequence[Target], groups: Groups) -> list[Validation]:
    """Check a calibration on fresh targets. Those at which its owner's eyes were not seen are left out."""
    sitting = Sitting(targets, groups, calibration)
    owner = sitting.seating.seated[0]
    return [validate(calibration, samples) for samples in (sitting.samples(owner) if owner else ()) if samples]


def signed(calibration: Calibration, person: Person) -> Calibration:
    signature = person.signature
    return replace(calibration, signature=None if signature is None else tuple(signature.round(4).tolist()))


def renumbered(frames: Sequence[Gazes], ids: Iterator[int]) -> list[Gazes]:
    """The frames of one source, with face ids taken from `ids`."""
    old = dict.fromkeys(face_id for gazes in frames for face_id in gazes.face_id.tolist())
    new = dict(zip(old, ids, strict=False))
    return [replace(gazes, face_id=np.array([new[one] for one in gazes.face_id.tolist()], int)) for gazes in frames]
