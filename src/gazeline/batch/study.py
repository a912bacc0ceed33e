"""A study: one table per video, mirroring the folders. Running it again does only what is missing or out of date."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gazeline.batch.cluster import run_on_cluster
from gazeline.batch.jobs import Outcome, run_job, settled_outcome
from gazeline.batch.overlays import drawing_into, plan_overlays
from gazeline.batch.overview import OVERVIEW, Study, Summary, check_overview, update_overview
from gazeline.batch.places import check_targets
from gazeline.batch.planning import Job, plan_jobs
from gazeline.batch.progress import with_progress
from gazeline.batch.settings import Estimators, Settings
from gazeline.batch.spreading import photo_workers
from gazeline.batch.tally import Report, Tally
from gazeline.errors import UsageError, require_extra
from gazeline.media.inputs import find_inputs
from gazeline.parallel import Helpers, core_count, map_unordered
from gazeline.tables.schema import TableFormat, checked_format


def run_study(
    inputs: str | Path | Iterable[str | Path],
    folder: str | Path,
    *,
    table_format: TableFormat = "csv",
    overlay: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    report: Report = lambda message: None,
    **options: Any,
) -> Summary:
    """Write the tables of `inputs` into `folder`, on every core or on the Dask cluster at `scheduler`.

    `options` are `predict_video`'s, as names and paths. `report` hears of each failure and warning, and of each earlier
    file that is kept.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [run_study("examples/sample.jpg", folder).tables_made for _ in range(2)]
    [1, 0]
    """
    if scheduler:
        require_extra("cluster")
    folder, settings, summary = Path(folder).absolute(), Settings(**options), Summary()
    names = [inputs] if isinstance(inputs, str | Path) else inputs
    found = find_inputs(names, lambda error: summary.add(Tally(failures=[str(error)]), report))
    if any(item.kind == "camera" for item in found):
        raise UsageError("a camera cannot be part of a study; give -o a .csv or .jsonl file")
    if not found:
        return summary
    # Bad settings fail here once, not in every job. The machine that plans for a cluster may have no GPU.
    Estimators(replace(settings, device="cpu") if scheduler else settings)
    jobs = plan_jobs(found, folder, checked_format(table_format), settings, plan_overlays(found, overlay))
    overlays = {item: one for job in jobs for item, one in job.overlays.items()}
    targets = [folder / OVERVIEW, *(job.table.path for job in jobs), *(one.path for one in overlays.values())]
    check_targets(targets, found, settings.files().values())
    check_overview(folder)
    run = Study(settings=settings.describe(), files=settings.file_names(), summary=summary)
    ended: dict[str, list[str]] = {}
    with drawing_into(overlays):
        if line := update_overview(folder, run, begun=[job.table.name for job in jobs]):
            report(line)
        for job, outcome in _outcomes(jobs, folder, workers, scheduler, report):
            summary.add(outcome.tally, report)
            summary.tables_made += outcome.state == "made"
            summary.tables_kept += outcome.state == "done"
            ended[job.table.name] = outcome.tally.failures if outcome.state == "failed" else []
            for line in outcome.notices:
                report(line)
        if line := update_overview(folder, run, ended=ended):
            report(line)
    return summary


def _outcomes(
    jobs: Sequence[Job], folder: Path, workers: int | None, scheduler: str | None, report: Report
) -> Iterator[tuple[Job, Outcome]]:
    """Tables that another run is making are left until last, so that two runs share the work."""
    waiting = []
    for job in jobs:
        if outcome := settled_outcome(job):
            yield job, outcome
        else:
            waiting.append(job)
    # Longest first, so that no core is left alone with a long video at the end.
    waiting.sort(key=lambda job: sum(item.size_bytes() for item in job.inputs), reverse=True)
    with with_progress(waiting, folder) as (waiting, finish):
        due = list(range(len(waiting)))
        for wait in False, True:
            if not due:
                return
            if wait:
                report(f"{folder}: waiting for another run, which is making {waiting[due[0]].table.name}")
            chosen, positions, due = [waiting[position] for position in due], due, []
            running = run_on_cluster(chosen, wait, scheduler, report) if scheduler else _run_here(chosen, wait, workers)
            for number, outcome in running:
                if outcome.state == "busy":
                    due.append(positions[number])
                else:
                    finish(positions[number])
                    yield chosen[number], outcome


def _run_here(jobs: Sequence[Job], wait: bool, workers: int | None) -> Iterator[tuple[int, Outcome]]:
    """One job a core. A lone job, or a large folder of photos among few jobs, gets all the cores to itself."""
    few = len(jobs) < 4 * (workers or core_count())
    shared = []
    with Helpers(workers) as helpers:
        for position, job in enumerate(jobs):
            if len(jobs) == 1 or (few and job.inputs[0].kind == "photo" and photo_workers(job.inputs, workers) > 1):
                yield position, run_job(job, wait, helpers)
            else:
                shared.append(position)
    for number, outcome in map_unordered(partial(run_job, wait=wait), [jobs[position] for position in shared], workers):
        yield shared[number], outcome
