"""One table for all inputs, in a file or on standard output."""

import io
import select
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO

from gazeline.errors import GazelineError
from gazeline.media.inputs import Input
from gazeline.progress import progress_bar
from gazeline.study.outputs import Draft, check_targets, free_name, mark_overlay_folder, plan_overlays
from gazeline.study.rows import RowWriter, Tally
from gazeline.study.settings import Settings
from gazeline.tables.schema import TableFormat
from gazeline.tables.sinks import TableWriter


def write_table(
    inputs: Sequence[Input],
    table: Path | None,
    table_format: TableFormat,
    settings: Settings,
    overlay: str | Path | None,
    workers: int | None,
    report: Callable[[str], None],
    inputs_missing: bool = False,
) -> Tally:
    """A file appears when the run ends, if it has rows. After a failure, an earlier table is kept beside it."""
    overlays = plan_overlays(inputs, overlay)
    check_targets([*overlays.values(), *([table] if table else [])], inputs, settings.files().values())
    estimator, live = settings.estimator(), any(item.kind == "camera" for item in inputs)
    mark_overlay_folder(overlay, overlays)

    def write(stream: TextIO) -> Tally:
        writer = RowWriter(settings, estimator, TableWriter(stream, table_format), overlays, workers, report=report)
        with ExitStack() as stack:
            # A bar would garble rows that go to the same terminal.
            if sys.stderr.isatty() and not stream.isatty():
                total = sum(item.count_frames() for item in inputs)
                writer.advance = stack.enter_context(progress_bar("Frames", total or None))
            if live:
                writer.before_capture = _reader_waiter(stream)
            return writer.write(inputs)

    if table is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        tally = write(sys.stdout)
        sys.stdout.flush()
        return tally
    with Draft(table) as draft:
        try:
            with draft.open() as stream:
                tally = write(stream)
        except OSError as error:
            if not (live and draft.path.exists()):
                raise
            # Unlike a file, a camera cannot be read again.
            saved = draft.path.rename(free_name(table, "unfinished"))
            raise GazelineError(f"{table}: {error.strerror}; the rows so far are in {saved.name}") from error
        if tally.frames and (kept := draft.publish(keep_earlier=inputs_missing or bool(tally.failures))):
            report(f"{table}: an input failed, so the earlier table is kept as {kept.name}")
    return tally


def _reader_waiter(stream: TextIO) -> Callable[[], None]:
    """Returns a function that waits until the program at the other end of a pipe has taken all that was written.

    A pipe holds seconds of rows, which a slow reader would get late. Cut to one page, it is writable only when empty.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, 1)

            def wait() -> None:
                select.select([], [stream], [])

            return wait
    return lambda: None
