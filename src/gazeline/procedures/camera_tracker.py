"""Gaze for a program that has its own window and loop: a camera is read on another thread."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from gazeline.calibration.fit import CalibrationReport
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.participant import participant_only
from gazeline.estimation.result import Gazes
from gazeline.geometry.screen import Screen
from gazeline.media.frame import Frame
from gazeline.media.inputs import Input, read_frames
from gazeline.procedures.collecting import Calibrator, checked_point
from gazeline.storage.atomic import set_aside
from gazeline.tables.markers import append_marker, markers_beside
from gazeline.tables.schema import format_of
from gazeline.tables.sinks import TableWriter

_STOP_WAIT_S = 3.0  # a stalled camera may never return


class GazeSample(NamedTuple):
    """The participant in one frame. `gazes` holds their face, or none."""

    time_s: float
    gazes: Gazes

    @property
    def status(self) -> str:
        return str(self.gazes.status[0]) if len(self.gazes) else self.gazes.empty_status

    @property
    def point_px(self) -> tuple[float, float] | None:
        """From the screen's top left. None in a blink, without the participant, or before a calibration."""
        points_px = self.gazes.screen_px[np.isfinite(self.gazes.screen_px).all(1)]
        return tuple(points_px[0].tolist()) if len(points_px) else None


class CameraTracker:
    """Follows the participant from when it is made until it is closed. On macOS, make it on the main thread.

    source: `camera:N`; a video, played at its own pace; or RGB arrays, as from another camera's driver.
    record: a .csv or .jsonl table for the participant's rows, written as they come. Markers go beside it.
    options: `GazeEstimator`'s.

    >>> with CameraTracker("examples/sample.mp4") as tracker:
    ...     tracker.wait().status
    'ok'
    """

    def __init__(
        self, source: str | Path | Iterable[np.ndarray] = "camera:0", record: str | Path | None = None, **options: Any
    ) -> None:
        # A new calibration may be someone else's, so nobody is left out before it has seen them.
        options["one_person"] = False
        self._estimator = GazeEstimator(**options)
        self._calibrator = Calibrator(self._estimator)
        self._epoch_s = time.time() - time.perf_counter()
        self._target_px: tuple[float, float] | None = None
        self._sample: GazeSample | None = None
        self._error: Exception | None = None
        self._lock, self._stop, self._news = threading.Lock(), threading.Event(), threading.Condition()
        self._record = Path(record) if record else None
        self.running = True
        with ExitStack() as stack:
            frames = self._open(source, stack)
            table = _open_table(self._record, stack) if self._record else None
            arguments = frames, table, stack.pop_all()
        self._thread = threading.Thread(target=self._run, args=arguments, name="gazeline-tracker", daemon=True)
        self._thread.start()

    def now_s(self) -> float:
        """The clock of samples and markers: Unix time, which here never steps."""
        return self._epoch_s + time.perf_counter()

    def latest(self, max_age_s: float = 0.5) -> GazeSample | None:
        """The newest sample, at once; None if none is that fresh. Raises if the camera or the recording has failed."""
        if self._error:
            raise self._error
        sample = self._sample
        return sample if sample and self.now_s() - sample.time_s <= max_age_s else None

    def wait(self, timeout_s: float = 30.0) -> GazeSample:
        """Block until the next sample, as for the camera to start."""
        with self._news:
            before = self._sample
            self._news.wait_for(lambda: self._sample is not before or not self.running, timeout_s)
        if (sample := self.latest(np.inf)) is None or sample is before:
            raise GazelineError(f"no frame came within {timeout_s:g} s" if self.running else "the frames have ended")
        return sample

    def show_target(self, target_px: tuple[float, float] | None) -> None:
        """Say which calibration target is now on the screen, in pixels from its top left; None for no target."""
        self._target_px = None if target_px is None else checked_point(target_px)

    def calibrate(self, screen: Screen) -> CalibrationReport:
        """Fit to the targets shown since the last call, and use the result. A fit that raises changes nothing."""
        self.latest()
        self.show_target(None)
        with self._lock:
            collected, self._calibrator = self._calibrator, Calibrator(self._estimator)
        report = collected.fit(screen)
        with self._lock:
            self._estimator.calibration = report.calibration
        return report

    def mark(self, name: str) -> None:
        """Note in the recording that a trial starts now; `end` ends one."""
        if not self._record:
            raise GazelineError("a marker needs a recording: give CameraTracker a table as record")
        append_marker(markers_beside(self._record), str(name), self.now_s())

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_STOP_WAIT_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close()
        if kind is None:
            self.latest()  # a program that only records must hear of a failure too

    def _open(self, source: str | Path | Iterable[np.ndarray], stack: ExitStack) -> Iterator[Frame]:
        if not isinstance(source, str | Path):
            # Copies, since drivers reuse their buffers.
            return (Frame.from_array(np.array(rgb), "camera", index, self.now_s()) for index, rgb in enumerate(source))
        frames = stack.enter_context(closing(read_frames(source)))
        return frames if Input.named(source).kind == "camera" else self._played(frames)

    def _played(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        zero_s = None
        for frame in frames:
            zero_s = zero_s or self.now_s() - (frame.time_s or 0)
            self._stop.wait(zero_s + (frame.time_s or 0) - self.now_s())
            yield replace(frame, time_s=self.now_s())

    def _run(self, frames: Iterator[Frame], table: TableWriter | None, opened: ExitStack) -> None:
        try:
            with opened:
                for frame in frames:
                    if self._stop.is_set():
                        break
                    self._take(frame, table)
        except Exception as error:
            self._error = error
        finally:
            with self._news:
                self.running = False
                self._news.notify_all()

    def _take(self, frame: Frame, table: TableWriter | None) -> None:
        with self._lock:
            target_px = self._target_px
            gazes = self._estimator.step(frame)
            self._calibrator.add(gazes, target_px, frame.time_s)
        sample = GazeSample(frame.time_s or self.now_s(), participant_only(gazes))
        if table:
            table.write(frame.source, frame.index, sample.time_s, sample.gazes)
            table.flush()
        with self._news:
            self._sample = sample
            self._news.notify_all()


def _open_table(path: Path, stack: ExitStack) -> TableWriter:
    table_format = format_of(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A sitting cannot be had again, and a script is often run twice with the same name in it.
    for earlier in filter(Path.is_file, (path, markers_beside(path))):
        logging.getLogger("gazeline").warning(f"{earlier}: the earlier file is kept as {set_aside(earlier).name}")
    return TableWriter(stack.enter_context(path.open("x", encoding="utf-8", newline="")), table_format)
