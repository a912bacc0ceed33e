"""A study: one table per video, mirroring the folders. Running it again does only what is missing or out of date."""

import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError, UsageError, require_extra
from gazeline.files import read_versioned_json, write_json
from gazeline.media.inputs import find_inputs
from gazeline.parallel import core_count, map_unordered
from gazeline.progress import progress_bar
from gazeline.study.cluster import run_on_cluster
from gazeline.study.jobs import RECORDS_FOLDER, Job, earlier_result, plan_jobs, run_job
from gazeline.study.outputs import check_targets, mark_overlay_folder, plan_overlays
from gazeline.study.rows import Tally, photo_workers
from gazeline.study.settings import Settings
from gazeline.tables.schema import TableFormat


@dataclass
class Summary(Tally):
    """The whole study, with the tables that earlier runs made."""

    tables_made: int = 0
    tables_kept: int = 0

    def __str__(self) -> str:
        share = self.frames_with_face / max(self.frames, 1)
        return (
            f"Tables: {self.tables_made} made, {self.tables_kept} already done. "
            f"Frames: {self.frames:,}, {share:.1%} with a face. Failures: {len(self.failures)}."
        )


def run_study(
    inputs: str | Path | Iterable[str | Path],
    folder: str | Path,
    *,
    table_format: TableFormat = "csv",
    overlay: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    report: Callable[[str], None] = lambda message: None,
    **options: Any,
) -> Summary:
    """Write the tables of `inputs` into `folder`, on every core or on the Dask cluster at `scheduler`.

    `options` are `GazeEstimator`'s, as names and paths. `report` hears of each failure and warning.
    """
    if scheduler:
        require_extra("cluster")
    folder, settings, summary = Path(folder).absolute(), Settings(**options), Summary()

    note = partial(summary.add, report=report)
    names = [inputs] if isinstance(inputs, str | Path) else inputs
    found = find_inputs(names, lambda error: note(Tally(failures=[str(error)])))
    if any(item.kind == "camera" for item in found):
        raise UsageError("a camera cannot be part of a study; give -o a .csv or .jsonl file")
    if not found:
        return summary
    # Bad settings fail here once, not in every job. The machine that plans for a cluster may have no GPU.
    (replace(settings, device="cpu") if scheduler else settings).estimator()
    overlays = plan_overlays(found, overlay)
    jobs = plan_jobs(found, folder, table_format, settings, overlays)
    record = folder / "study.json"
    check_targets([record, *(job.table for job in jobs), *overlays.values()], found, settings.files().values())
    if record.exists():
        read_versioned_json(record, "study record")
    mark_overlay_folder(overlay, overlays)

    tables: dict[str, Tally] = {}
    waiting = []
    for job in jobs:
        try:
            tally = earlier_result(job)
        except GazelineError as error:
            note(Tally(failures=[str(error)]))
            continue
        if tally:
            tables[job.table.relative_to(folder).as_posix()] = tally
            summary.tables_kept += 1
            note(tally)
        else:
            waiting.append(job)

    def save(finished: bool) -> None:
        content = {"format_version": 1, "finished": finished, "settings": jobs[0].description}
        content["files"] = {option: path.name for option, path in settings.files().items()}
        listed = {name: asdict(tally) for name, tally in sorted(tables.items())}
        write_json(record, content | {"summary": asdict(summary), "tables": listed})

    save(finished=False)
    # Longest first, so that no core is left alone with a long video at the end.
    waiting.sort(key=lambda job: sum(item.size_bytes() for item in job.inputs), reverse=True)
    with _with_progress(waiting, folder) as (waiting, finish):
        remote = scheduler and waiting and run_on_cluster(waiting, scheduler, report)
        for position, tally in remote or _run_here(waiting, workers):
            finish(position)
            note(tally)
            if tally.frames:
                tables[waiting[position].table.relative_to(folder).as_posix()] = tally
                summary.tables_made += 1
    save(finished=True)
    return summary


def _run_here(jobs: Sequence[Job], workers: int | None) -> Iterator[tuple[int, Tally]]:
    """One job a core. A lone job, or a large folder of photos among few jobs, gets all the cores to itself."""
    few = len(jobs) < 4 * (workers or core_count())
    shared = []
    for position, job in enumerate(jobs):
        if len(jobs) == 1 or (few and job.inputs[0].kind == "photo" and photo_workers(job.inputs, workers) > 1):
            yield position, run_job(job, workers)
        else:
            shared.append(position)
    for number, tally in map_unordered(run_job, [jobs[position] for position in shared], workers):
        yield shared[number], tally


@contextmanager
def _with_progress(jobs: list[Job], folder: Path) -> Iterator[tuple[list[Job], Callable[[int], None]]]:
    """One bar over all frames. Workers note their counts in files, which serves processes and machines alike."""
    if not (jobs and sys.stderr.isatty()):
        yield jobs, lambda position: None
        return
    totals = [sum(item.count_frames() for item in job.inputs) for job in jobs]
    shown = [0] * len(jobs)
    stop, lock = threading.Event(), threading.Lock()
    (folder / RECORDS_FOLDER).mkdir(exist_ok=True)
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
