"""From photos or a video and a table of targets to a calibration."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from gazeline.calibration.fit import CalibrationReport, PoorFitError, TargetSamples, fit_calibration
from gazeline.calibration.stored import Setup, seat_distance
from gazeline.calibration.targets import Target, gazes_per_target, read_photo_targets, read_timed_targets
from gazeline.errors import GazelineError, UsageError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen
from gazeline.media.inputs import find_inputs, read_frames
from gazeline.media.photos import read_photo
from gazeline.progress import progress_bar
from gazeline.spreadsheets import read_sheet

_MAX_PEOPLE_TRIED = 4


def calibrate(
    inputs: str | Path | Sequence[str | Path],
    targets: str | Path,
    screen: Screen,
    *,
    model: str | Path | None = None,
    camera: Camera | str | Path | None = None,
    mirrored: bool = False,
) -> CalibrationReport:
    """Fit a person and a screen from photos, a folder of them or one video, and a CSV file of targets.

    The result's `calibration` can be saved, or given to `predict` and `GazeEstimator`.
    """
    found = find_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    photos, videos = ([item.source for item in found if item.kind == kind] for kind in ("photo", "video"))
    timed = not photos or (bool(videos) and "start_s" in read_sheet(targets, ("x_px", "y_px")))
    if timed and len(videos) != 1:
        raise UsageError("calibrate takes photos or one recorded video; for a webcam, use gazeline live")
    shown = read_timed_targets(targets, screen) if timed else read_photo_targets(targets, screen, photos)
    estimator = GazeEstimator(model=model, camera=camera, mirrored=mirrored)
    groups = _from_video(shown, estimator, videos[0]) if timed else _from_photos(shown, estimator)
    try:
        return fit_to_gazes(shown, groups, screen, estimator)
    except PoorFitError as error:
        raise PoorFitError(f"{targets}: {error}. First check that each row names the right photo or time") from error
    except GazelineError as error:
        raise GazelineError(f"{targets}: {error}") from error


def fit_to_gazes(
    targets: Sequence[Target], groups: Sequence[Sequence[Gazes]], screen: Screen, estimator: GazeEstimator
) -> CalibrationReport:
    """Fit to each target's uncorrected frames. Of several people, take the nearest whose eyes follow the targets."""
    seen = [gazes for group in groups for gazes in group if gazes.has_gaze.any()]
    if not seen or (camera := seen[0].camera) is None:
        raise GazelineError("no face with open eyes was seen at any target: face the camera, in good light")
    setup = Setup(estimator.model.name, camera, seen[0].mirrored, estimator.model.sha256)

    def fit_person(seat_cam_mm: np.ndarray) -> CalibrationReport:
        looks = [samples_from_seat(target, group, seat_cam_mm) for target, group in zip(targets, groups, strict=True)]
        unseen = [target.name for target, look in zip(targets, looks, strict=True) if look is None]
        return fit_calibration([look for look in looks if look], screen, setup, unseen)

    nearest, *others = _seats(seen)
    try:
        return fit_person(nearest)
    except GazelineError:
        for seat_cam_mm in others:
            with suppress(GazelineError):
                return fit_person(seat_cam_mm)
        raise


def samples_from_seat(target: Target, frames: Sequence[Gazes], seat_cam_mm: np.ndarray) -> TargetSamples | None:
    """The open-eyed frames of whoever sits in the seat, if there are any."""
    rows = []
    for gazes in filter(len, frames):
        distances = seat_distance(gazes.origin_cam_mm, seat_cam_mm)
        face = distances.argmin()
        if distances[face] <= 1 and gazes.has_gaze[face]:
            rows.append((gazes.origin_cam_mm[face], gazes.direction_cam[face], gazes.cam_from_head[face]))
    if not rows:
        return None
    origin_cam_mm, gaze_cam, cam_from_head = map(np.array, zip(*rows, strict=True))
    return TargetSamples(np.array(target.point_px), origin_cam_mm, gaze_cam, cam_from_head, target.name)


def _seats(frames: Sequence[Gazes]) -> list[np.ndarray]:
    """The places where a face stays for most of the time, nearest to the lens first."""
    origins = np.concatenate([gazes.origin_cam_mm for gazes in frames])
    seats: list[tuple[int, np.ndarray]] = []
    while len(origins):
        # Start from an actual face: the median of two people lies between them.
        start = origins[seat_distance(origins, np.median(origins, 0)).argmin()]
        seat = np.median(origins[seat_distance(origins, start) <= 1], 0)
        taken = np.minimum(seat_distance(origins, seat), seat_distance(origins, start)) <= 1
        seats.append((int(taken.sum()), seat))
        origins = origins[~taken]
    most = max(count for count, _ in seats)
    lasting = [seat for count, seat in seats if count >= most / 2]
    return sorted(lasting, key=lambda seat: float(seat @ seat))[:_MAX_PEOPLE_TRIED]


def _from_photos(targets: Sequence[Target], estimator: GazeEstimator) -> list[list[Gazes]]:
    groups = []
    with progress_bar("Calibrating", len(targets)) as advance:
        for target in targets:
            groups.append([estimator.photo(read_photo(target.photo))])
            advance()
    return groups


def _from_video(targets: Sequence[Target], estimator: GazeEstimator, video: str) -> list[list[Gazes]]:
    last_s = 0.0

    def timed(advance: Callable[[float], None]) -> Iterator[tuple[float, Gazes]]:
        nonlocal last_s
        for frame, gazes in frames:
            advance((time_s := frame.time_s or 0.0) - last_s)
            last_s = time_s
            yield time_s, gazes

    with (
        closing(estimator.stream(read_frames(video))) as frames,
        progress_bar("Calibrating", targets[-1].end_s) as advance,
    ):
        groups = gazes_per_target(targets, timed(advance))
    if last_s < targets[-1].start_s:
        raise GazelineError(
            f"{video}: it ends at {last_s:.1f} s, before {targets[-1].name}: give times in seconds from its start"
        )
    return groups
