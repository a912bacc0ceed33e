"""One table for all inputs, in a file or on standard output."""

import io
import select
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TextIO

from gazeline.batch.overlays import drawing_into, plan_overlays
from gazeline.batch.places import check_targets
from gazeline.batch.settings import Estimators, Settings
from gazeline.batch.spreading import start_early, write_inputs
from gazeline.batch.tally import Report, Tally
from gazeline.batch.writer import RowWriter
from gazeline.errors import GazelineError
from gazeline.media.inputs import Input
from gazeline.parallel import Helpers
from gazeline.progress import progress_bar
from gazeline.storage.atomic import Draft, free_name
from gazeline.tables.schema import TableFormat, format_of
from gazeline.tables.sinks import TableWriter


def write_table(
    inputs: Sequence[Input],
    output: Path | TableFormat,
    settings: Settings,
    overlay: str | Path | None,
    workers: int | None,
    report: Report,
    inputs_missing: bool = False,
    on_frame: Callable[..., None] | None = None,
) -> Tally:
    """`output` is a file, or the format in which the rows go to standard output.

    A file appears when the run ends, if it has rows. After a failure, an earlier table is kept beside it.
    """
    overlays = plan_overlays(inputs, overlay)
    tables = [output] if isinstance(output, Path) else []
    check_targets([*(one.path for one in overlays.values()), *tables], inputs, settings.files().values())
    live = any(item.kind == "camera" for item in inputs)

    def write(stream: TextIO) -> Tally:
        sink = TableWriter(
            stream, format_of(output) if isinstance(output, Path) else output, tiled=bool(settings.tiles)
        )
        writer = RowWriter(estimators, sink, overlays, workers, report=report, report_kept=report)
        writer.on_frame = on_frame or writer.on_frame
        with ExitStack() as stack:
            # A bar would garble rows that go to the same terminal.
            if sys.stderr.isatty() and not stream.isatty():
                total = sum(item.count_frames() for item in inputs)
                writer.advance = stack.enter_context(progress_bar("Frames", total or None))
            if live:
                writer.before_capture = _reader_waiter(stream)
            return write_inputs(writer, inputs, helpers)

    with Helpers(workers) as helpers, ExitStack() as outputs:
        start_early(helpers, inputs, settings)
        estimators = Estimators(settings)
        outputs.enter_context(drawing_into(overlays))
        if isinstance(output, Path):
            return _into_file(output, write, live, inputs_missing, report)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        tally = write(sys.stdout)
        sys.stdout.flush()
        return tally


def _into_file(
    table: Path, write: Callable[[TextIO], Tally], live: bool, inputs_missing: bool, report: Report
) -> Tally:
    with Draft(table) as draft:
        tally = None
        try:
            with draft.open() as stream:
                counted = write(stream)
            tally = counted
            if tally.frames and (kept := draft.publish(keep_earlier=inputs_missing or bool(tally.failures))):
                report(f"{table}: an input failed, so the earlier table is kept as {kept.name}")
        except OSError as error:
            # A camera cannot be read again. And on Windows, a table that is open in a spreadsheet cannot be replaced.
            if not ((live or tally) and draft.path.exists()):
                raise
            saved = draft.path.rename(free_name(draft.path.with_name(table.name), "unfinished"))
            raise GazelineError(f"{table}: {error.strerror}; the rows so far are in {saved.name}") from error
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
