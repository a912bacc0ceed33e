"""Picks, from ordinary photos, those that the renderer can start from: frontal, open-eyed, looking into the lens."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazeline.datasets.eye_labels import looks_into_lens
from gazeline.datasets.readers.photos import find_photos, subject_of
from gazeline.datasets.samples import Skip
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import angles_from_vector
from gazeline.geometry.normalization import aim_at
from gazeline.media.photos import read_photo
from gazeline.parallel import map_unordered
from gazeline.progress import progress_bar
from gazeline.storage.identity import file_sha256
from gazeline.synthesis.portraits import UnsuitablePortrait, lift_portrait

_estimator = cache(GazeEstimator)


class Selection(NamedTuple):
    head_paths: list[Path]
    skips: list[Skip]
    failures: list[str]  # a line for each skipped file that is unreadable or shows no face


def choose_portraits(photos: str | Path, scratch: Path, judge: Path | None, workers: int | None) -> Selection:
    """Save a `Head` in `scratch` for each suitable photo. Without a model to judge, all look into the lens."""
    if not (found := find_photos(photos)):
        raise GazelineError(f"{photos}: no photos in it")
    tasks = [(one.source, subject_of(one.relative), scratch / f"{n}.npz") for n, one in enumerate(found)]
    errors: dict[int, GazelineError] = {}
    with progress_bar("Choosing portraits", len(tasks)) as advance:
        for position, error in map_unordered(partial(_save_head, judge=judge), tasks, workers):
            errors |= {position: error} if error else {}
            advance()
    chosen = Selection([path for position, (_, _, path) in enumerate(tasks) if position not in errors], [], [])
    for position, error in sorted(errors.items()):
        source = found[position].source
        chosen.skips.append(Skip(str(error).removeprefix(f"{source}: "), source))
        if not isinstance(error, UnsuitablePortrait):
            chosen.failures.append(f"{source}: {chosen.skips[-1].reason}")
    if not chosen.head_paths:
        raise GazelineError(f"{photos}: no usable portrait (first: {chosen.skips[0].source}: {chosen.skips[0].reason})")
    return chosen


def _save_head(task: tuple[str, str, Path], judge: Path | None) -> GazelineError | None:
    source, subject, head_path = task
    try:
        frame = read_photo(source)
        if judge:
            _check_eye_contact(_estimator(judge).photo(frame))
        replace(lift_portrait(frame.rgb, subject), portrait_sha256=file_sha256(Path(source))).save(head_path)
    except GazelineError as error:
        return error
    return None


def _check_eye_contact(gazes: Gazes) -> None:
    if not len(gazes):
        raise GazelineError("no face found")
    if not gazes.has_gaze[0]:
        raise UnsuitablePortrait("the eyes are shut or out of view")
    from_lens = aim_at(gazes.origin_cam_mm[0], gazes.cam_from_head[0]) @ gazes.direction_cam[0]
    if not looks_into_lens(np.degrees(angles_from_vector(from_lens))):
        raise UnsuitablePortrait("the person does not look into the lens")
