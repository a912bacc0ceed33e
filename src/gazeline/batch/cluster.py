"""Running jobs on a Dask cluster whose workers share the study's file system."""

import logging
from collections.abc import Iterator, Sequence

from gazeline.batch.jobs import Outcome, run_job
from gazeline.batch.planning import Job
from gazeline.batch.tally import Report
from gazeline.errors import GazelineError, require_extra

_CONNECT_TIMEOUT_S = 10


def run_on_cluster(jobs: Sequence[Job], wait: bool, scheduler: str, report: Report) -> Iterator[tuple[int, Outcome]]:
    """Yield each job's position and outcome as it ends. Dask hands the jobs of a lost worker to another."""
    require_extra("cluster")
    from distributed import Client, KilledWorker, as_completed

    # A lost connection reaches the user as one line of ours, not as Dask's tracebacks.
    for name in "distributed", "distributed.client":
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GazelineError(f"{scheduler}: no Dask scheduler answers at this address") from error
    with client:
        if not client.nthreads():
            report(f"{scheduler}: waiting for the first worker")
        futures = {
            client.submit(run_job, job, wait=wait, pure=False, priority=-position): position
            for position, job in enumerate(jobs)
        }
        for future in as_completed(futures, loop=client.loop):
            position = futures.pop(future)
            if future.cancelled():
                raise GazelineError(f"{scheduler}: the scheduler was lost; run the same command to go on")
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Outcome.failure(f"{jobs[position].origin}: every worker that took it died")
            except Exception as error:
                outcome = Outcome.failure(f"{jobs[position].origin}: failed on a worker: {error!r}")
            future.release()
            yield position, outcome
