"""A study's unit of work: one table, and the record that says how it was made."""

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.files import file_sha256, read_versioned_json, write_json
from gazeline.media.inputs import Input
from gazeline.study.outputs import Draft, free_name, mirrored_places, path_key
from gazeline.study.rows import RowWriter, Tally
from gazeline.study.settings import Settings
from gazeline.tables.schema import TableFormat
from gazeline.tables.sinks import TableWriter

RECORDS_FOLDER = ".gazeline"


@dataclass(frozen=True)
class Job:
    """One video, or the photos of one folder. Paths are absolute, so that any machine can take it."""

    inputs: tuple[Input, ...]
    table: Path
    record: Path
    table_format: TableFormat
    overlays: Mapping[Input, Path]
    settings: Settings
    description: dict[str, Any]  # of the settings, on the machine that planned the study
    progress: Path | None = None  # where to note the frames done so far

    @property
    def origin(self) -> Path:
        return _origin(self.inputs[0])

    def recipe(self) -> dict[str, Any]:
        """All that the table depends on. Inputs count by name, size and time, since reading them is the work."""
        states = [(Path(item.path).name, *_file_state(Path(item.path))) for item in self.inputs]
        return {"settings": self.description, "inputs": hashlib.sha256(json.dumps(states).encode()).hexdigest()}


def plan_jobs(
    inputs: Sequence[Input], folder: Path, table_format: TableFormat, settings: Settings, overlays: Mapping[Input, Path]
) -> list[Job]:
    """`a/b.mp4` gets `a/b.csv`, or `a/b.mp4.csv` beside `a/b.mov`. The photos in `a` share `a/photos.csv`."""
    groups: dict[Path, list[Input]] = defaultdict(list)
    for item, place in zip(inputs, mirrored_places(inputs), strict=True):
        groups[place if item.kind == "video" else place.with_name("photos")].append(item)
    stems = Counter(path_key(place.with_suffix("")) for place in groups)
    settings, description = settings.absolute(), settings.describe()
    jobs = []
    for place, items in groups.items():
        located = [replace(item, path=str(Path(item.path).absolute())) for item in items]
        name = f"{place.with_suffix('')}.{table_format}"
        # A video that had the short name before its namesake came keeps it.
        if stems[path_key(place.with_suffix(""))] > 1 and _recorded_origin(folder, name) != _origin(located[0]):
            name = f"{place}.{table_format}"
        drawn = {there: overlays[item].absolute() for item, there in zip(items, located, strict=True) if overlays}
        jobs.append(
            Job(tuple(located), folder / name, _record_path(folder, name), table_format, drawn, settings, description)
        )
    return jobs


def earlier_result(job: Job) -> Tally | None:
    """The tally of a table that needs no work, or None. Raises rather than replace a file that is not this job's."""
    if not job.table.exists():
        return None
    if not job.record.exists():
        raise GazelineError(f"{job.table}: this file was not made by the study; move it, or choose another folder")
    record = read_versioned_json(job.record, "study record")
    origin = Path(str(record.get("origin")))
    if _is_another(origin, job.origin):
        raise GazelineError(f"{job.table}: this table belongs to {origin}, not {job.origin}; choose another folder")
    with suppress(KeyError, TypeError):
        drawn = all(record["overlays"][str(path)] == _file_state(path) for path in job.overlays.values())
        if drawn and record["recipe"] == job.recipe() and record["sha256"] == file_sha256(job.table):
            tally = Tally(**record["tally"])
            return None if tally.worth_retrying else tally
    return None


def run_job(job: Job, workers: int | None = 1) -> Tally:
    """Make the job's table. Whatever goes wrong is in the tally, and leaves an earlier table as it was."""
    try:
        return _make_table(job, workers)
    except GazelineError as error:
        return Tally(failures=[f"{job.origin}: {error}"])
    except OSError as error:
        return Tally(failures=[f"{error.filename or job.table}: {error.strerror}"])


def _make_table(job: Job, workers: int | None) -> Tally:
    if job.settings.describe() != job.description:
        raise GazelineError("the worker has another version of gazeline, the model, the camera or the calibration")
    recipe, estimator = job.recipe(), job.settings.estimator()
    with Draft(job.table) as draft:
        draft.remove_abandoned()
        with draft.open() as stream:
            writer = RowWriter(job.settings, estimator, TableWriter(stream, job.table_format), job.overlays, workers)
            if job.progress:
                writer.advance = _progress_noter(job.progress)
            tally = writer.write(job.inputs)
        if tally.frames:
            # The record goes first: if the table then fails to follow, its checksum does not match and it is redone.
            record = {
                "format_version": 1,
                "origin": str(job.origin),
                "recipe": recipe,
                "sha256": file_sha256(draft.path),
                "overlays": {str(path): _file_state(path) for path in job.overlays.values()},
                "tally": asdict(tally),
            }
            if job.table.exists() and (other := _vanished_origin(job, recipe)):
                kept = job.table.rename(free_name(job.table, "earlier"))
                tally.warnings.append(f"{job.table}: the table of {other} is kept as {kept.name}")
            write_json(job.record, record)
            draft.publish(keep_earlier=bool(tally.failures))
    return tally


def _progress_noter(path: Path) -> Callable[[int], None]:
    frames, noted_s = 0, 0.0

    def advance(steps: int) -> None:
        nonlocal frames, noted_s
        frames += steps
        if time.monotonic() > noted_s + 0.5:
            noted_s = time.monotonic()
            with suppress(OSError):
                path.write_text(str(frames))

    return advance


def _origin(item: Input) -> Path:
    return Path(item.path) if item.kind == "video" else Path(item.path).parent


def _is_another(recorded: Path, origin: Path) -> bool:
    """A recorded origin that is gone may be this one, moved."""
    return recorded.exists() and origin.exists() and not recorded.samefile(origin)


def _vanished_origin(job: Job, recipe: dict[str, Any]) -> str | None:
    """The origin of the table in this job's place, if that was another input and is gone, like a card taken out."""
    with suppress(GazelineError, KeyError, TypeError):
        record = read_versioned_json(job.record, "study record")
        if not Path(record["origin"]).exists() and record["recipe"]["inputs"] != recipe["inputs"]:
            return record["origin"]
    return None


def _record_path(folder: Path, table_name: str) -> Path:
    return folder / RECORDS_FOLDER / f"{table_name}.json"


def _recorded_origin(folder: Path, table_name: str) -> Path | None:
    with suppress(GazelineError):
        return Path(str(read_versioned_json(_record_path(folder, table_name), "study record").get("origin")))
    return None


def _file_state(path: Path) -> list[int]:
    with suppress(OSError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return []
