"""From inputs to table text and overlays, in order, with photos spread over the cores."""

import logging
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from gazeline.errors import GazelineError
from gazeline.estimation.annotation import draw_gazes
from gazeline.estimation.estimator import GazeEstimator
from gazeline.media.inputs import Input
from gazeline.media.overlays import open_overlay
from gazeline.parallel import core_count, map_unordered
from gazeline.prediction import estimate_frames
from gazeline.study.outputs import Draft
from gazeline.study.settings import Settings
from gazeline.tables.rows import table_rows
from gazeline.tables.schema import Row
from gazeline.tables.sinks import RowList, Sink

# A process takes about as long to start as this many photos, or this many bytes of them, take to estimate.
_PHOTOS_PER_WORKER = 20
_BYTES_PER_WORKER = 15_000_000
_MAX_PHOTOS_PER_TASK = 32


@dataclass
class Tally:
    """What was done. Each failure is one line that names its file."""

    frames: int = 0
    frames_with_face: int = 0
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    worth_retrying: bool = False  # a failure lay with the machine, not with the file's content

    def add(self, other: "Tally", report: Callable[[str], None]) -> None:
        """Count `other` in, and report its failures and those of its warnings that are new."""
        new_warnings = [line for line in other.warnings if line not in self.warnings]
        self.frames += other.frames
        self.frames_with_face += other.frames_with_face
        self.failures += other.failures
        self.warnings += new_warnings
        self.worth_retrying |= other.worth_retrying
        for line in *new_warnings, *other.failures:
            report(line)


def _ignore(*_: object) -> None:
    pass


@dataclass
class RowWriter:
    """Writes the rows of inputs to `sink`. A failed input keeps the rows that it gave.

    `advance` hears of frames done, and `report` of failures and warnings.
    `before_capture` runs between a camera's frames.
    """

    settings: Settings
    estimator: GazeEstimator
    sink: Sink
    overlays: Mapping[Input, Path]
    workers: int | None = None
    advance: Callable[[int], None] = _ignore
    report: Callable[[str], None] = _ignore
    before_capture: Callable[[], None] = _ignore
    tally: Tally = field(default_factory=Tally)

    def write(self, inputs: Iterable[Input]) -> Tally:
        for kind, group in groupby(inputs, lambda item: item.kind):
            items = list(group)
            if kind == "photo" and (workers := photo_workers(items, self.workers)) > 1:
                self._write_photos(items, workers)
            else:
                with self._noting_warnings():
                    for item in items:
                        self._write_input(item)
        return self.tally

    def _write_input(self, item: Input) -> None:
        target, frames_before = self.overlays.get(item), self.tally.frames
        try:
            if target is None:
                self._write_frames(item, None)
                return
            with Draft(target) as draft:
                draft.remove_abandoned()
                whole = self._write_frames(item, draft)
                if self.tally.frames > frames_before:
                    draft.publish(keep_earlier=not whole)
        except OSError:
            # The output has failed, and would for every other input too.
            raise
        except Exception as error:
            self._fail(item, error)

    def _write_frames(self, item: Input, overlay: Draft | None) -> bool:
        """Whether the input was read to its end."""
        with ExitStack() as stack:
            save = overlay and stack.enter_context(open_overlay(overlay.path, overlay.target.suffix, item))
            one_core = self.workers == 1
            results = estimate_frames(item.path, self.estimator, 1 if one_core else None, one_core or bool(overlay))
            try:
                for frame, gazes in stack.enter_context(closing(results)):
                    with _uninterrupted() if item.kind == "camera" else nullcontext():
                        self.sink.append(table_rows(item.source, frame.index, frame.time_s, gazes))
                        if save:
                            save(draw_gazes(frame.rgb, gazes), frame.time_s)
                        self.tally.frames += 1
                    self.tally.frames_with_face += bool(len(gazes))
                    self.advance(1)
                    if item.kind == "camera":
                        self.sink.flush()
                        self.before_capture()
            except GazelineError as error:
                self._fail(item, error)
                return False
            except KeyboardInterrupt:
                # This is how a recording ends.
                if item.kind != "camera":
                    raise
        return True

    def _write_photos(self, photos: Sequence[Input], workers: int) -> None:
        size = max(min(_MAX_PHOTOS_PER_TASK, len(photos) // (4 * workers)), 1)
        tasks = [
            {photo: self.overlays.get(photo) for photo in photos[start : start + size]}
            for start in range(0, len(photos), size)
        ]
        early: dict[int, tuple[list[Row], Tally]] = {}
        due = 0
        for position, result in map_unordered(partial(_photo_rows, self.settings), tasks, workers):
            early[position] = result
            self.advance(len(tasks[position]))
            while due in early:
                rows, tally = early.pop(due)
                self.sink.append(rows)
                self.tally.add(tally, self.report)
                due += 1

    def _fail(self, item: Input, error: Exception) -> None:
        if isinstance(error, GazelineError):
            message, retry = str(error), isinstance(error.__cause__, OSError) and bool(error.__cause__.errno)
        else:
            message, retry = f"{item.source}: {error!r}", True
        self.tally.add(Tally(failures=[message], worth_retrying=retry), self.report)

    @contextmanager
    def _noting_warnings(self) -> Iterator[None]:
        """The estimator's warnings go into the tally, which brings them home from other processes and machines."""

        def note(record: logging.LogRecord) -> bool:
            self.tally.add(Tally(warnings=[record.getMessage()]), self.report)
            return False

        logger = logging.getLogger("gazeline")
        logger.addFilter(note)
        try:
            yield
        finally:
            logger.removeFilter(note)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and its like back, so that a recording ends on a whole frame."""
    held = []
    stops = [number for number in signal.Signals if signal.getsignal(number) is signal.default_int_handler]
    for number in stops:
        signal.signal(number, lambda number, _: held.append(number))
    try:
        yield
    finally:
        for number in stops:
            signal.signal(number, signal.default_int_handler)
    if held:
        raise KeyboardInterrupt


def photo_workers(photos: Sequence[Input], workers: int | None) -> int:
    """How many processes these photos repay."""
    size = sum(photo.size_bytes() for photo in photos)
    return min(workers or core_count(), max(len(photos) // _PHOTOS_PER_WORKER, size // _BYTES_PER_WORKER, 1))


# Only worker processes call this, and they live for one run.
_worker_estimator = cache(Settings.estimator)


def _photo_rows(settings: Settings, photos: dict[Input, Path | None]) -> tuple[list[Row], Tally]:
    sink = RowList()
    overlays = {photo: path for photo, path in photos.items() if path}
    tally = RowWriter(settings, _worker_estimator(settings), sink, overlays, workers=1).write(photos)
    return sink.rows, tally
