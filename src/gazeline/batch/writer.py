"""From inputs to rows and overlays, one after another, in this process."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field

from gazeline.batch.lookahead import Result, with_results
from gazeline.batch.overlays import Overlay
from gazeline.batch.settings import Estimators
from gazeline.batch.signals import uninterrupted
from gazeline.batch.tally import Report, Tally
from gazeline.errors import GazelineError
from gazeline.estimation.annotation import draw_frame
from gazeline.media.inputs import Input
from gazeline.media.overlays import open_overlay
from gazeline.parallel import in_background
from gazeline.prediction import estimate_frames
from gazeline.storage.atomic import Draft
from gazeline.tables.rows import table_rows
from gazeline.tables.sinks import Sink

# Frames come in bursts, and the drawing thread idles unless a whole one can wait. This is 28 frames of 720p.
_PIXELS_TO_DRAW = 26_000_000


def _ignore(*_: object) -> None:
    pass


@dataclass
class RowWriter:
    """Writes the rows of inputs to `sink`. A failed input keeps the rows that it gave.

    `advance` hears of frames done, `report` of failures and warnings, and `report_kept` of earlier overlays that were
    set aside. `before_capture` runs between a camera's frames, and `on_frame` gets each frame with its gazes.
    """

    estimators: Estimators
    sink: Sink
    overlays: Mapping[Input, Overlay]
    workers: int | None = None
    advance: Callable[[int], None] = _ignore
    report: Report = _ignore
    report_kept: Report = _ignore
    before_capture: Callable[[], None] = _ignore
    on_frame: Callable[..., None] = _ignore
    tally: Tally = field(default_factory=Tally)

    def write(self, inputs: Iterable[Input]) -> None:
        with self.tally.noting_warnings(self.report):
            for item, result in with_results(inputs, self.estimators):
                try:
                    self._write_input(item, result)
                except OSError:
                    # The output has failed, and would for every other input too.
                    raise
                except Exception as error:
                    self._fail(item, error)

    def _write_input(self, item: Input, result: Result | None) -> None:
        overlay, frames_before = self.overlays.get(item), self.tally.frames
        if overlay is None:
            self._write_frames(item, result, None)
            return
        with overlay.draft(item) as draft:
            whole = self._write_frames(item, result, draft)
            if self.tally.frames > frames_before and (line := overlay.publish(draft, item, whole)):
                self.report_kept(line)

    def _write_frames(self, item: Input, result: Result | None, overlay: Draft | None) -> bool:
        """Whether the input was read to its end."""
        live = item.kind == "camera"
        set_aside: set[int] = set()
        with ExitStack() as stack:
            save = overlay and stack.enter_context(_drawing(item, overlay))
            try:
                for frame, gazes in stack.enter_context(closing(self._results(item, result, bool(overlay)))):
                    self.on_frame(frame, gazes)
                    with uninterrupted() if live else nullcontext():
                        self.sink.append(table_rows(item.source, frame.index, frame.time_s, gazes))
                        if save:
                            save((frame, gazes))
                        self.tally.frames += 1
                    self.tally.frames_with_face += bool(len(gazes))
                    self.tally.faces += len(gazes)
                    self.tally.faces_with_gaze += int(gazes.has_gaze.sum())
                    self.tally.people_set_aside += len(set(gazes.set_aside) - set_aside)
                    set_aside.update(gazes.set_aside)
                    if live:
                        self.sink.flush()
                        self.before_capture()
            except GazelineError as error:
                self._fail(item, error)
                return False
            except KeyboardInterrupt:
                # This is how a recording ends.
                if not live:
                    raise
        return True

    def _results(self, item: Input, ready: Result | None, drawn: bool) -> Generator[Result, None, None]:
        if ready:
            self.advance(1)
            yield ready
            return
        one_core, estimator = self.workers == 1, self.estimators(item.path)
        yield from estimate_frames(item.path, estimator, 1 if one_core else None, one_core, drawn, self.advance)

    def _fail(self, item: Input, error: Exception) -> None:
        if isinstance(error, GazelineError):
            message, retry = str(error), isinstance(error.__cause__, OSError) and bool(error.__cause__.errno)
        else:
            message, retry = f"{item.source}: {error!r}", True
        self.tally.add(Tally(failures=[message], worth_retrying=retry), self.report)


@contextmanager
def _drawing(item: Input, overlay: Draft) -> Iterator[Callable[[Result], None]]:
    """A video's overlay costs as much as tracking does, so it gets a thread of its own."""
    with open_overlay(overlay.path, overlay.target.suffix, item) as write:

        def draw(result: Result) -> None:
            frame, gazes = result
            write(draw_frame(frame, gazes), frame.time_s)

        with in_background(draw, _most_waiting) if item.kind == "video" else nullcontext(draw) as save:
            yield save


def _most_waiting(result: Result) -> int:
    width, height = result[0].size_wh
    return min(_PIXELS_TO_DRAW // (width * height), 32) + 1
