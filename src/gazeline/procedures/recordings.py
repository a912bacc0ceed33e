"""From photos, clips or a video, and a table of targets, to a calibration."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazeline.calibration.fit import CalibrationReport, PoorFitError, misses_px
from gazeline.calibration.targets import Target, gazes_per_target, read_targets
from gazeline.errors import GazelineError, UsageError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen
from gazeline.media.inputs import Input, find_inputs, read_frames
from gazeline.media.photos import read_photo
from gazeline.media.videos import clock_span_s
from gazeline.procedures.sampling import fit_to_gazes
from gazeline.progress import progress_bar

# Clocks that start this near to 0 read the same in a player and in a table.
_SAME_CLOCK_S = 0.1
_CLOCKS = "as a player shows them", "as the time_s of predict's table"


def calibrate(
    inputs: str | Path | Sequence[str | Path],
    targets: str | Path,
    screen: Screen | None = None,
    *,
    model: str | Path | None = None,
    camera: Camera | str | Path | None = None,
    mirrored: bool = False,
) -> CalibrationReport:
    """Fit a person and a screen from a CSV file of targets, and one video, or a photo or clip for each target.

    The result's `calibration` can be saved, or given to `predict` and `GazeEstimator`.

    >>> calibrate("photos", "targets.csv", Screen.from_diagonal((1920, 1080), inches=24))
    Traceback (most recent call last):
    gazeline.errors.GazelineError: photos: no such file or folder
    """
    found = find_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    if any(item.kind == "camera" for item in found):
        raise UsageError("calibrate takes photos or recorded video; for a webcam, use gazeline live")
    shown, screen = read_targets(targets, screen, found)
    return fit_to_recordings(shown, targets, screen, GazeEstimator(model=model, camera=camera, mirrored=mirrored))


def fit_to_recordings(
    targets: Sequence[Target], table: str | Path, screen: Screen, estimator: GazeEstimator
) -> CalibrationReport:
    """Times are read as a player shows them and as the video's own clock has them, and the better fit is kept."""
    readings = read_on_both_clocks(targets, estimator)
    reports, errors = {}, []
    for clock, groups in readings.items():
        try:
            reports[clock] = fit_to_gazes(targets, groups, screen, estimator)
        except GazelineError as error:
            errors.append(error)
    if not reports:
        hint = ". First check that each row names the right file or time" * isinstance(errors[0], PoorFitError)
        raise type(errors[0])(f"{table}: {errors[0]}{hint}") from errors[0]
    clock = min(reports, key=lambda one: _mean_miss_px(reports[one], screen))
    note = [f"the video's clock does not start at 0; the times fit best {clock}"] * (len(readings) > 1)
    return replace(reports[clock], notes=(*reports[clock].notes, *note))


def read_on_both_clocks(targets: Sequence[Target], estimator: GazeEstimator) -> dict[str, list[list[Gazes]]]:
    """Each target's frames, for each way to read the times that lies within the recordings. A player's comes first."""
    groups: dict[str, dict[Target, list[Gazes]]] = {clock: {} for clock in _CLOCKS}
    sources, ambiguous = list(dict.fromkeys(target.source for target in targets)), False
    with progress_bar("Calibrating", len(targets)) as advance:
        for source in sources:
            own = [target for target in targets if target.source == source]
            if Input.named(source).kind == "photo":
                readings = [[estimator.photos([read_photo(source)], careful=True)]]
            else:
                readings = _from_video(own, source, estimator)
            ambiguous |= len(readings) > 1
            for clock, reading in zip(_CLOCKS, (readings[0], readings[-1]), strict=True):
                groups[clock].update(zip(own, reading, strict=True))
            advance(len(own))
    return {clock: [groups[clock][target] for target in targets] for clock in _CLOCKS[: 1 + ambiguous]}


def _from_video(targets: Sequence[Target], video: str, estimator: GazeEstimator) -> list[list[list[Gazes]]]:
    start_s, timed, time_s = clock_span_s(video)[0], [], 0.0
    zeros_s = [start_s, 0.0] if abs(start_s) > _SAME_CLOCK_S and targets[-1].is_timed else [start_s]
    zeros_s = [zero_s for zero_s in zeros_s if targets[0].end_s + zero_s > start_s] or [start_s]
    with closing(estimator.stream(read_frames(video))) as frames:
        for frame, gazes in frames:
            time_s = frame.time_s or 0.0
            if time_s >= targets[-1].end_s + max(zeros_s):
                break
            if any(targets[0].start_s <= time_s - zero_s < targets[-1].end_s for zero_s in zeros_s):
                timed.append((time_s, gazes))
    if not (zeros_s := [zero_s for zero_s in zeros_s if targets[-1].start_s + zero_s <= time_s]):
        raise GazelineError(
            f"{video}: it ends at {time_s - start_s:.1f} s, before {targets[-1].name}: "
            "give times in seconds from its start"
        )
    return [
        gazes_per_target(
            [target._replace(end_s=min(target.end_s, time_s - zero_s + 1e-3)) for target in targets],
            ((at_s - zero_s, gazes) for at_s, gazes in timed),
        )
        for zero_s in zeros_s
    ]


def _mean_miss_px(report: CalibrationReport, screen: Screen) -> float:
    """Over every frame. The reported error would hide a wrong clock, as it drops outliers and takes medians."""
    checks = report.checks + report.outliers
    each = [np.hypot(*misses_px(points_px, samples.target_px, screen).T).mean() for samples, points_px, _ in checks]
    return float(np.mean(each + [np.hypot(*screen.size_px) / 4] * len(report.unseen)))
