"""One progress bar over all the frames of a study."""

import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from gazeline.batch.planning import Job
from gazeline.progress import progress_bar
from gazeline.storage.locks import RECORDS_FOLDER


@contextmanager
def with_progress(jobs: list[Job], folder: Path) -> Iterator[tuple[list[Job], Callable[[int], None]]]:
    """Yield the jobs and `finish(position)`. Workers note their counts in files, which serves other machines too."""
    if not (jobs and sys.stderr.isatty()):
        yield jobs, lambda position: None
        return
    totals = [sum(item.count_frames() for item in job.inputs) for job in jobs]
    shown = [0] * len(jobs)
    stop, lock = threading.Event(), threading.Lock()
    (folder / RECORDS_FOLDER).mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=folder / RECORDS_FOLDER, ignore_cleanup_errors=True) as notes,
        progress_bar("Frames", sum(totals) or None) as advance,
    ):

        def show(position: int, frames: int) -> None:
            with lock:
                steps = max(min(frames, totals[position]) - shown[position], 0)
                shown[position] += steps
                advance(steps)

        def finish(position: int) -> None:
            show(position, totals[position])
            Path(notes, str(position)).unlink(missing_ok=True)

        def watch() -> None:
            while not stop.wait(0.5):
                for path in Path(notes).iterdir():
                    with suppress(OSError, ValueError):
                        show(int(path.name), int(path.read_text()))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield [replace(job, progress=Path(notes, str(position))) for position, job in enumerate(jobs)], finish
        finally:
            stop.set()
            watcher.join()


def progress_noter(path: Path) -> Callable[[int], None]:
    """A worker's `advance(steps)`."""
    frames, noted_s = 0, 0.0

    def advance(steps: int) -> None:
        nonlocal frames, noted_s
        frames += steps
        if time.monotonic() > noted_s + 0.5:
            noted_s = time.monotonic()
            with suppress(OSError):
                path.write_text(str(frames))

    return advance
