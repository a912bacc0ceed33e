"""A video call's gallery: one picture that holds the pictures of many cameras."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gazeline.errors import UsageError
from gazeline.estimation.estimator import GazeEstimator, Results, Steps
from gazeline.estimation.model import Prediction
from gazeline.estimation.pipeline import overlapped
from gazeline.estimation.result import Gazes
from gazeline.estimation.tiles import Grid, Tile, lay_out
from gazeline.media.frame import Frame

# A single odd frame, such as one of a fade, must not move the tiles.
_FRAMES_TO_SETTLE = 3


class _Tracked(NamedTuple):
    layouts: list[tuple[Frame, list[Tile]]]
    steps: dict[Tile, Steps]

    def predict(self) -> dict[Tile, Prediction | None]:
        return {tile: steps.predict() for tile, steps in self.steps.items()}


class GalleryEstimator:
    """Reads each of `tiles` (columns, rows) as a recording of its own. `options` are `GazeEstimator`'s.

    Vectors are in the frame of each face's own camera, pixels are the whole picture's, and ids are unique across tiles.

    >>> from gazeline import read_photo
    >>> GalleryEstimator("2x1").photo(np.hstack([read_photo("examples/sample.jpg").rgb] * 2)).tile.tolist()
    [0, 1]
    """

    def __init__(self, tiles: str | Sequence[int], **options: Any) -> None:
        self.grid = Grid.parse(tiles)
        if options.get("one_person") or options.get("calibration"):
            raise UsageError("a gallery has a person in each tile, so --tiles takes no --one-person or --calibration")
        self._estimator = GazeEstimator(**options)
        self.reset()

    def reset(self) -> None:
        """Make `step` forget its faces, before another source."""
        self._twins: dict[Tile, GazeEstimator] = defaultdict(self._estimator.twin)
        self._ids: dict[tuple[Tile, int], int] = {}
        self._tiles: list[Tile] = []
        self._size_wh, self._unsettled = (0, 0), 0

    def photo(self, image: Frame | np.ndarray) -> Gazes:
        """The faces of one photo, numbered along the rows."""
        frame = image if isinstance(image, Frame) else Frame.from_array(image)
        tiles = lay_out(frame, self.grid)
        return _joined([self._estimator.photo(tile.cut(frame)) for tile in tiles], tiles, {})

    def step(self, image: Frame | np.ndarray, time_s: float | None = None) -> Gazes:
        """The faces of a recording's next frame."""
        frame = image if isinstance(image, Frame) else Frame.from_array(copy.copy(image))
        tracked = self._track([frame if time_s is None else replace(frame, time_s=time_s)])
        return next(self._finish(tracked, tracked.predict()))[1]

    def stream(self, frames: Iterable[Frame], frugal: bool = False) -> Results:
        """What `step` would give for each frame of one recording, faster."""
        self.reset()
        with closing(overlapped(frames, self._track, _Tracked.predict, frugal)) as chunks:
            for tracked, predictions in chunks:
                yield from self._finish(tracked, predictions)

    def _track(self, frames: list[Frame]) -> _Tracked:
        layouts = [(frame, self._layout(frame)) for frame in frames]
        timed = defaultdict(list)
        for frame, tiles in layouts:
            for tile in tiles:
                timed[tile].append((tile.cut(frame), frame.time_s))
        return _Tracked(layouts, {tile: self._twins[tile].begin_steps(own) for tile, own in timed.items()})

    def _finish(self, tracked: _Tracked, predictions: dict[Tile, Prediction | None]) -> Results:
        results = {tile: steps.finish(predictions[tile]) for tile, steps in tracked.steps.items()}
        for frame, tiles in tracked.layouts:
            yield frame, _joined([next(results[tile]) for tile in tiles], tiles, self._ids)

    def _layout(self, frame: Frame) -> list[Tile]:
        tiles = lay_out(frame, self.grid)
        self._unsettled = 0 if tiles == self._tiles else self._unsettled + 1
        if self._unsettled >= _FRAMES_TO_SETTLE or frame.size_wh != self._size_wh:
            self._tiles, self._size_wh, self._unsettled = tiles, frame.size_wh, 0
        return self._tiles


Estimator = GazeEstimator | GalleryEstimator


def new_estimator(tiles: str | Sequence[int] | None = None, **options: Any) -> Estimator:
    return GazeEstimator(**options) if tiles is None else GalleryEstimator(tiles, **options)


def _joined(parts: Sequence[Gazes], tiles: Sequence[Tile], ids: dict[tuple[Tile, int], int]) -> Gazes:
    """`ids` maps a tile and an id in it to the picture's id, and gains the new ones."""
    filled = [part.arrays for part in parts if len(part)] or [parts[0].arrays]
    arrays: dict[str, Any] = {name: np.concatenate([part[name] for part in filled]) for name in filled[0]}
    numbers = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    for name in "face_id", "person":
        keys = zip([tiles[number] for number in numbers.tolist()], arrays[name].tolist(), strict=True)
        arrays[name] = np.array([ids.setdefault(key, len(ids)) for key in keys], int)
    corners_px = np.array(tiles)[numbers, :2]
    arrays["box_px"][:, :2] += corners_px
    arrays["eyes_px"] += corners_px[:, None]
    return replace(parts[0], **arrays, tile=numbers)
