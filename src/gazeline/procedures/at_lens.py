"""From a look into the lens, in a photo or a video, to a calibration of everyone who looked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from gazeline.calibration.lens import fit_at_lens, offset_deg
from gazeline.calibration.samples import TargetSamples
from gazeline.calibration.stored import Calibration, Setup
from gazeline.calibration.targets import Target
from gazeline.errors import GazelineError, UsageError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.people import Person
from gazeline.estimation.result import Gazes
from gazeline.geometry.camera import Camera
from gazeline.media.inputs import find_inputs
from gazeline.media.videos import clock_span_s
from gazeline.procedures.recordings import read_on_both_clocks
from gazeline.procedures.sampling import Sitting, renumbered, signed

# A look on request is a matter of seconds. A longer video is more likely the session itself.
_MAX_UNTIMED_S = 30.0


@dataclass(frozen=True)
class LensReport:
    """`people` has a line for each person who was calibrated, and `warnings` one for each who was not."""

    calibration: Calibration
    people: list[str]
    warnings: list[str]


def calibrate_at_lens(
    inputs: str | Path | Sequence[str | Path],
    times_s: Sequence[tuple[float, float]] = (),
    *,
    model: str | Path | None = None,
    camera: Camera | str | Path | None = None,
    mirrored: bool = False,
) -> LensReport:
    """Remove the offset of each person who looks into the lens: in photos, a short clip, or at `times_s` in a video.

    People may take turns. Of several (start, end) pairs, each gets the one in which they look nearest to the lens.

    >>> report = calibrate_at_lens("examples/sample.mp4", [(0, 0.4)])
    >>> len(report.calibration.people), report.warnings
    (1, [])
    >>> calibrate_at_lens("examples/sample.mp4", [(2, 1)])
    Traceback (most recent call last):
    gazeline.errors.UsageError: --end-s must be later than --start-s
    """
    estimator = GazeEstimator(model=model, camera=camera, mirrored=mirrored)
    found = find_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    kinds = {item.kind for item in found}
    if kinds != {"photo"} and (kinds != {"video"} or len(found) > 1):
        raise UsageError("--at-lens takes photos or one recorded video")
    if kinds == {"photo"} and times_s:
        raise UsageError("--start-s and --end-s are for a video")
    source = found[0].source
    if kinds == {"photo"}:
        (groups,) = read_on_both_clocks([Target("", (0, 0), item.source) for item in found], estimator).values()
        ids = count()
        readings = [[[gazes for group in groups for gazes in renumbered(group, ids)]]]
    else:
        readings = _from_video(source, times_s, estimator)
    reports, errors = [], []
    for groups in readings:
        try:
            reports.append(_fit_everyone(groups, estimator))
        except GazelineError as error:
            errors.append(error)
    if not reports:
        raise GazelineError(f"{source}: {errors[0]}") from errors[0]
    # Of two ways to read the times, the right one has the eyes nearer to the lens.
    return min(reports, key=lambda one: (-len(one.people), sum(map(offset_deg, one.calibration.people))))


def _from_video(
    video: str, times_s: Sequence[tuple[float, float]], estimator: GazeEstimator
) -> list[list[list[Gazes]]]:
    if not all(start_s < end_s for start_s, end_s in times_s):
        raise UsageError("--end-s must be later than --start-s")
    looks = [Target(f"the look at {start_s:g} s", (0, 0), video, start_s, end_s) for start_s, end_s in sorted(times_s)]
    if not looks and clock_span_s(video)[1] > _MAX_UNTIMED_S:
        raise UsageError(f"{video}: it is over {_MAX_UNTIMED_S:g} s long: give the look's --start-s and --end-s")
    return list(read_on_both_clocks(looks or [Target("the look", (0, 0), video)], estimator).values())


def _fit_everyone(groups: list[list[Gazes]], estimator: GazeEstimator) -> LensReport:
    sitting = Sitting([Target("", (0, 0))] * len(groups), groups)
    setup, staying = sitting.setup(estimator), sitting.staying()
    from_left = sorted(staying, key=lambda one: (-1 if setup.mirrored else 1) * _bearing(one))
    fitted, people, warnings = [], [], []
    for person in staying:
        name = f"person {from_left.index(person) + 1} from the left" if len(staying) > 1 else "the person"
        try:
            fitted.append(signed(_nearest_look(sitting.samples(person), setup), person))
        except GazelineError as error:
            warnings.append(f"{name} is not calibrated: {error}")
        else:
            pitch_deg, yaw_deg = np.degrees(fitted[-1].correction.offset_rad)
            people.append(f"{name.capitalize()}: corrected by {pitch_deg:+.1f}° in pitch and {yaw_deg:+.1f}° in yaw")
    if not fitted:
        raise GazelineError("; ".join(warnings))
    return LensReport(replace(fitted[0], companions=tuple(fitted[1:])), sorted(people), warnings)


def _nearest_look(looks: list[TargetSamples | None], setup: Setup) -> Calibration:
    fits, failure = [], GazelineError("their open eyes were not seen")
    for samples in filter(None, looks):
        try:
            fits.append(fit_at_lens(samples, setup))
        except GazelineError as error:
            failure = error
    if not fits:
        raise failure
    return min(fits, key=offset_deg)


def _bearing(person: Person) -> float:
    x_mm, _, z_mm = person.origin_cam_mm
    return x_mm / z_mm
