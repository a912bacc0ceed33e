"""Gaze from a path or an array, in one call."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.calibration.matching import calibration_folder
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.gallery import Estimator, new_estimator
from gazeline.estimation.result import Gazes
from gazeline.media.frame import Frame
from gazeline.media.inputs import Input, read_frames
from gazeline.media.photos import read_photo

_last_used = threading.local()


def predict(photo: str | Path | np.ndarray, **options: Any) -> Gazes:
    """The gaze of each face in a photo file or an (H, W, 3) uint8 RGB array. `options` are `predict_video`'s.

    >>> gazes = predict("examples/sample.jpg")
    >>> gazes.status.tolist(), gazes.direction_cam.shape
    (['ok'], (1, 3))
    """
    if not isinstance(photo, str | Path):
        return _estimator(options).photo(Frame.from_array(photo))
    if Path(photo).is_dir():
        raise GazelineError(f"{photo}: this is a folder; predict takes one photo")
    if Input.named(photo).kind != "photo":
        raise GazelineError(f"{photo}: predict takes a photo; for a video or a camera, use predict_video")
    return _estimator(_own_options(photo, options)).photo(read_photo(photo))


def predict_video(source: str | Path, **options: Any) -> Generator[tuple[Frame, Gazes], None, None]:
    """Each frame of a video or of `camera:N` with its gazes.

    `options` are `GazeEstimator`'s, and `tiles` for a video call's gallery. `calibration` may be a study's folder.

    >>> frame, gazes = next(predict_video("examples/sample.mp4", smooth=True))
    >>> frame.time_s, gazes.face_id.tolist()
    (0.0, [0])
    """
    return estimate_frames(source, new_estimator(**_own_options(source, options)))


def estimate_frames(
    source: str | Path,
    estimator: Estimator,
    decoder_threads: int | None = None,
    frugal: bool = False,
    pixels: bool = True,
    advance: Callable[[int], None] = lambda frames: None,
) -> Generator[tuple[Frame, Gazes], None, None]:
    """Run an estimator over one photo, video or camera, starting with no faces known.

    `advance` hears of frames as they are estimated. Without `pixels`, the frames that are yielded may be black.
    """
    kind = Input.named(source).kind
    estimator.reset()
    # A pipe cannot be read again for its pixels.
    reviewable = kind == "video" and (Path(source).is_file() or not pixels)
    if reviewable and isinstance(estimator, GazeEstimator) and (estimator.one_person or estimator.calibration):
        yield from estimator.review(lambda: read_frames(source, decoder_threads), frugal, pixels, advance)
        return
    frames = read_frames(source, decoder_threads)
    results = (
        estimator.stream(frames, frugal)
        if kind == "video"
        else ((frame, estimator.photo(frame) if kind == "photo" else estimator.step(frame)) for frame in frames)
    )
    with closing(frames), closing(results):
        for result in results:
            advance(1)
            yield result


def _own_options(source: str | Path, options: dict[str, Any]) -> dict[str, Any]:
    folder = calibration_folder(options.get("calibration"))
    return options | {"calibration": folder.find(source)} if folder else options


def _estimator(options: dict[str, Any]) -> Estimator:
    """Loading the networks takes longer than a photo, so each thread keeps its last estimator while nothing changes."""
    key = [(name, value, _file_state(value)) for name, value in options.items()]
    if getattr(_last_used, "key", None) != key:
        _last_used.estimator = new_estimator(**options)
        _last_used.key = key
    return _last_used.estimator


def _file_state(option: Any) -> tuple[int, ...] | None:
    if not (isinstance(option, str | Path) and Path(option).is_file()):
        return None
    status = Path(option).stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
