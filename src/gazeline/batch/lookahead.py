"""Small photos are estimated several at a time. One by one, each step pushes the next out of the processor's cache."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from gazeline.batch.settings import Estimators
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.result import Gazes
from gazeline.media.frame import Frame
from gazeline.media.inputs import Input
from gazeline.media.photos import read_photo

_TOGETHER = 8
_SMALL_BYTES, _SMALL_PIXELS = 1_500_000, 1920 * 1080

Result = tuple[Frame, Gazes]


def with_results(inputs: Iterable[Input], estimators: Estimators) -> Iterator[tuple[Input, Result | None]]:
    """Each input, with its result if it is a small photo and nothing went wrong. The rest take the ordinary way."""
    remaining = iter(inputs)
    while group := list(islice(remaining, _TOGETHER)):
        results = _estimate(group, estimators) if group[1:] else {}
        for item in group:
            yield item, results.pop(item, None)


def _estimate(group: list[Input], estimators: Estimators) -> dict[Input, Result]:
    frames: dict[GazeEstimator, dict[Input, Frame]] = {}
    # Whatever fails here fails again on the ordinary way, which reports it in its turn.
    for item in group:
        if item.kind == "photo" and item.size_bytes() < _SMALL_BYTES:
            with suppress(Exception):
                estimator, frame = estimators(item.path), read_photo(item.path)
                if not isinstance(estimator, GazeEstimator) or frame.size_wh[0] * frame.size_wh[1] > _SMALL_PIXELS:
                    break
                frames.setdefault(estimator, {})[item] = frame
    results: dict[Input, Result] = {}
    for estimator, own in frames.items():
        with suppress(Exception):
            gazes = estimator.photos(own.values(), signatures=bool(estimator.calibration))
            results |= dict(zip(own, zip(own.values(), gazes, strict=True), strict=True))
    return results
