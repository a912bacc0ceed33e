"""Making one table of a study, in this process or on any other machine."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gazeline.batch.overview import TableDetails
from gazeline.batch.planning import Job
from gazeline.batch.progress import progress_noter
from gazeline.batch.settings import Estimators
from gazeline.batch.spreading import write_inputs
from gazeline.batch.tally import Tally
from gazeline.batch.writer import RowWriter
from gazeline.errors import GazelineError
from gazeline.parallel import Helpers
from gazeline.storage.atomic import Draft
from gazeline.storage.identity import file_sha256, file_state
from gazeline.storage.locks import BusyError, locked
from gazeline.storage.records import plain
from gazeline.tables.schema import format_of
from gazeline.tables.sinks import TableWriter


@dataclass
class Outcome:
    """`done` means by an earlier run, and `busy` that another run is at it. `notices` are for the user, this once."""

    state: Literal["made", "done", "failed", "busy"]
    tally: Tally = field(default_factory=Tally)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def failure(cls, line: str) -> "Outcome":
        return cls("failed", Tally(failures=[line]))


def settled_outcome(job: Job) -> Outcome | None:
    """The outcome of a job whose table is up to date, or whose place is taken. None if there is work to do."""
    if not job.table.path.exists():
        return None
    provenance = job.provenance()
    try:
        job.table.check(provenance)
        record = job.table.record()
    except GazelineError as error:
        return Outcome.failure(str(error))
    details = TableDetails.of(record)
    if not (record and details) or details.tally.worth_retrying:
        return None
    drawn = all(details.overlays.get(str(one.path)) == file_state(one.path) for one in job.overlays.values())
    if not (drawn and record.provenance.inputs == provenance.inputs and record.provenance.same_settings(provenance)):
        return None
    if record.sha256 == file_sha256(job.table.path):
        return Outcome("done", details.tally)
    if _count_lines(job.table.path) < details.lines:
        return None
    notice = f"{job.table.path}: it has been edited, and is left as it is; move it away to have it made again"
    return Outcome("done", details.tally, [notice])


def run_job(job: Job, wait: bool, helpers: Helpers | None = None) -> Outcome:
    """Make the job's table. Whatever goes wrong is in the outcome, and leaves an earlier table as it was.

    Without `helpers`, the job keeps to one core.
    """
    try:
        with locked(job.table.folder, job.table.name, wait):
            # Another run may have made it since this one was planned.
            return settled_outcome(job) or _make_table(job, helpers)
    except BusyError:
        return Outcome("busy")
    except GazelineError as error:
        return Outcome.failure(f"{job.origin}: {error}")
    except OSError as error:
        return Outcome.failure(f"{error.filename or job.table.path}: {error.strerror}")


def _make_table(job: Job, helpers: Helpers | None) -> Outcome:
    if job.settings.describe() != job.description:
        raise GazelineError("the worker has another version of gazeline, the model, the camera or the calibration")
    provenance, estimators = job.provenance(), Estimators(job.settings)
    workers = helpers.most + 1 if helpers else 1
    notices: list[str] = []
    with Draft(job.table.path) as draft:
        draft.remove_abandoned()
        with draft.open() as stream:
            sink = TableWriter(stream, format_of(job.table.path), tiled=bool(job.settings.tiles))
            writer = RowWriter(estimators, sink, job.overlays, workers, report_kept=notices.append)
            if job.progress:
                writer.advance = progress_noter(job.progress)
            tally = write_inputs(writer, job.inputs, helpers)
        if not tally.frames:
            return Outcome("failed", tally, notices)
        details = TableDetails(
            tally,
            overlays={str(one.path): file_state(one.path) for one in job.overlays.values()},
            files=job.settings.file_names(),
            lines=_count_lines(draft.path),
            photos={item.path: item.source for item in job.inputs if item.kind == "photo"},
        )
        if line := job.table.publish(draft, provenance, plain(details), whole=not tally.failures):
            notices.append(line)
    return Outcome("made", tally, notices)


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file)
