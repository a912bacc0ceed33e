"""`predict --lsl`: a camera's gaze goes out as it comes, or a video's at its own pace, and markers are kept."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gazeline.errors import UsageError
from gazeline.estimation.result import Gazes
from gazeline.live.lsl import LslLink
from gazeline.media.frame import Frame
from gazeline.media.inputs import Input
from gazeline.storage.atomic import set_aside
from gazeline.tables.markers import append_marker, markers_beside

_READER_WAIT_S = 10.0


@contextmanager
def relay_to_lsl(
    inputs: Sequence[Input], table: Path | None, report: Callable[[str], None]
) -> Iterator[Callable[[Frame, Gazes], None]]:
    """Yields the function to call with each frame. Markers go beside `table`, on the clock of its `time_s`."""
    if len(inputs) != 1 or inputs[0].kind == "photo":
        raise UsageError("--lsl publishes one camera or one video")
    log = _MarkerLog(table and markers_beside(table), report)
    is_replay = inputs[0].kind == "video"

    with LslLink(inputs[0].source, log.add) as link:
        report(str(link))

        def relay(frame: Frame, gazes: Gazes) -> None:
            time_s = frame.time_s or 0.0
            if log.origin_s is None:
                if is_replay:
                    # A short video would be over before anyone had found its stream.
                    link.wait_for_reader(_READER_WAIT_S)
                log.start(time.time() - time_s if is_replay else 0.0)
            captured_s = time_s + (log.origin_s or 0.0)
            if is_replay:
                time.sleep(max(captured_s - time.time(), 0))
            link.push(frame.index, captured_s, gazes)

        yield relay


class _MarkerLog:
    """Holds markers back until the first frame, which sets `origin_s`: the Unix time at which `time_s` is 0."""

    def __init__(self, path: Path | None, report: Callable[[str], None]) -> None:
        self.origin_s: float | None = None
        self._path, self._report = path, report
        self._waiting: list[tuple[str, float]] = []
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def start(self, origin_s: float) -> None:
        with self._lock:
            if self._path and self._path.exists():
                self._report(f"{self._path}: the earlier markers are kept as {set_aside(self._path).name}")
            self.origin_s = origin_s
            self._write()

    def add(self, name: str, unix_s: float) -> None:
        with self._lock:
            self._waiting.append((name, unix_s))
            self._write()

    def _write(self) -> None:
        while self._waiting and self.origin_s is not None:
            name, unix_s = self._waiting.pop(0)
            line = "markers are arriving, but are kept only beside a table: give -o TABLE"
            if self._path:
                try:
                    append_marker(self._path, name, unix_s - self.origin_s)
                    line = f"markers go to {self._path}"
                except OSError as error:
                    line = f"{self._path}: {error.strerror}; markers are being lost"
            if line not in self._said:
                self._said.add(line)
                self._report(line)
