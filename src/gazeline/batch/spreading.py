"""Spreading photos over the cores. Workers return rows, which reach the sink in the inputs' order."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import groupby, takewhile
from typing import NamedTuple

from gazeline.batch.overlays import Overlay
from gazeline.batch.settings import Estimators, Settings
from gazeline.batch.tally import Tally
from gazeline.batch.writer import RowWriter
from gazeline.media.inputs import Input
from gazeline.parallel import Helpers, core_count
from gazeline.tables.schema import Row
from gazeline.tables.sinks import RowList

# A process takes about as long to start as this many photos, or this many bytes of them, take to estimate.
_PHOTOS_PER_WORKER = 20
_BYTES_PER_WORKER = 15_000_000
_MAX_PHOTOS_PER_TASK = 8


class _Done(NamedTuple):
    rows: list[Row]
    tally: Tally
    kept_lines: list[str]


def write_inputs(writer: RowWriter, inputs: Iterable[Input], helpers: Helpers | None) -> Tally:
    """What `writer.write` does, with `helpers` for each run of photos that repays them."""
    for kind, group in groupby(inputs, lambda item: item.kind):
        items = list(group)
        if helpers and kind == "photo" and (workers := photo_workers(items, helpers.most + 1)) > 1:
            _write_photos(writer, items, helpers, workers)
        else:
            writer.write(items)
    return writer.tally


def start_early(helpers: Helpers, inputs: Iterable[Input], settings: Settings) -> None:
    """If the first inputs will need helpers, let those load their networks while this process loads its own."""
    photos = list(takewhile(lambda item: item.kind == "photo", inputs))
    if (workers := photo_workers(photos, helpers.most + 1)) > 1:
        helpers.start(workers - 1, partial(_load, settings))


def photo_workers(photos: Sequence[Input], workers: int | None) -> int:
    """How many processes these photos repay."""
    most = workers or core_count()
    if len(photos) // _PHOTOS_PER_WORKER >= most:
        return most
    size = sum(photo.size_bytes() for photo in photos)
    return min(most, max(len(photos) // _PHOTOS_PER_WORKER, size // _BYTES_PER_WORKER, 1))


def _write_photos(writer: RowWriter, photos: Sequence[Input], helpers: Helpers, workers: int) -> None:
    size = max(min(_MAX_PHOTOS_PER_TASK, len(photos) // (8 * workers)), 1)
    tasks = [
        {photo: writer.overlays.get(photo) for photo in photos[start : start + size]}
        for start in range(0, len(photos), size)
    ]
    early: dict[int, _Done] = {}
    due = 0
    settings = writer.estimators.settings
    here, there = partial(_photo_rows, writer.estimators), partial(_helpers_rows, settings)
    for position, result in helpers.map_unordered(here, there, tasks, workers - 1, partial(_load, settings)):
        early[position] = result
        writer.advance(len(tasks[position]))
        while due in early:
            done = early.pop(due)
            writer.sink.append(done.rows)
            writer.tally.add(done.tally, writer.report)
            for line in done.kept_lines:
                writer.report_kept(line)
            due += 1


# Only helpers call this, and they live for one run.
_helpers_estimators = lru_cache(1)(Estimators)


def _load(settings: Settings) -> None:
    _helpers_estimators(settings)


def _helpers_rows(settings: Settings, photos: dict[Input, Overlay | None]) -> _Done:
    return _photo_rows(_helpers_estimators(settings), photos)


def _photo_rows(estimators: Estimators, photos: dict[Input, Overlay | None]) -> _Done:
    sink, overlays = RowList(), {photo: overlay for photo, overlay in photos.items() if overlay}
    kept_lines: list[str] = []
    writer = RowWriter(estimators, sink, overlays, 1, report_kept=kept_lines.append)
    writer.write(photos)
    return _Done(sink.rows, writer.tally, kept_lines)
