"""Training a model by a recipe: `fit`."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric

from gazeline import __version__
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.models.custom import import_code
from gazeline.models.network import SHARE_OUTPUTS, GazeNetwork
from gazeline.models.resolve import model_path
from gazeline.models.spec import ModelSpec, person_digest
from gazeline.models.weights import load_imagenet, load_weights, read_spec
from gazeline.progress import progress_bar
from gazeline.storage.identity import file_sha256
from gazeline.training.batches import BatchSource
from gazeline.training.devices import make_fabric, seed_step
from gazeline.training.inference import run_network
from gazeline.training.learner import Learner
from gazeline.training.loop import Loop
from gazeline.training.recipe import Recipe
from gazeline.training.records import Progress, RunRecord
from gazeline.training.resuming import continued, tagged
from gazeline.training.run import Run
from gazeline.training.samples import Samples, shared_normalization, split_people
from gazeline.training.seen import remembering

Report = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class _Job:
    """What each process needs. `inherited` are outputs that `init` has and the data cannot teach.

    `changed` are the keys in which the recipe and the data make the network differ from `init`.
    """

    recipe: Recipe
    spec: ModelSpec
    inherited: tuple[str, ...]
    changed: list[str]
    train: list[Samples]
    validation: list[Samples]
    run: Run
    record: RunRecord
    report: Report


def _stay_silent(line: str) -> None:
    pass


def fit(recipe: Recipe, data: Sequence[str | Path], folder: str | Path, report: Report = _stay_silent) -> Progress:
    """Train on prepared folders, validating on the people that the recipe or the column `split` sets aside."""
    return fit_samples(recipe, *split_people(recipe, [PreparedData(path) for path in data]), folder, report)


def fit_samples(
    recipe: Recipe,
    train: Sequence[Samples],
    validation: Sequence[Samples],
    folder: str | Path,
    report: Report = _stay_silent,
) -> Progress:
    """Train into `folder`, or resume the run there; `load_model(folder)` then gives the weights that were kept."""
    job = _plan(recipe, train, validation, Run(folder), report)
    if job.record.result:
        return job.record.result
    # Bound here, since Lightning takes apart the dataclasses among a launch's arguments.
    if error := make_fabric(recipe).launch(partial(_work, job=job)):
        raise error
    finished = job.run.stored()
    assert finished and finished.result
    return finished.result


def planned_spec(recipe: Recipe) -> ModelSpec:
    """The recipe's model, before the data has its say."""
    return recipe.model_spec(read_spec(recipe.init) if recipe.init else None)


def checksums(recipe: Recipe) -> dict[str, Any]:
    """Of the files that a recipe names, as the records hold them."""
    code = recipe.module and import_code(recipe.module).__file__
    return {
        "init_sha256": file_sha256(model_path(recipe.init, trainable=True)) if recipe.init else None,
        "code_sha256": file_sha256(Path(code)) if code else None,
    }


def _plan(recipe: Recipe, train: Sequence[Samples], validation: Sequence[Samples], run: Run, report: Report) -> _Job:
    labels = [part.labels() for part in train]
    taught = {name for part in labels for name, values in part.items() if np.isfinite(values).any()}
    if "gaze" not in taught:
        raise GazelineError(f"{train[0].data.folder if train else run.folder}: no training sample has a gaze label")
    train = [part for part in train if len(part.rows)]
    validation = [part for part in validation if np.isfinite(part.labels()["gaze"]).any()]
    trainers, validators = (
        {person_digest(part.data.dataset, person): person for part in parts for person in part.people}
        for parts in (train, validation)
    )
    if both := sorted(trainers[digest] for digest in trainers.keys() & validators.keys()):
        raise GazelineError(f"subject '{both[0]}' is in both training and validation")

    parts, stored = [*train, *validation], run.stored()
    data_sha256, normalization = _data_sha256(parts), shared_normalization(parts)
    recipe = _resumed(recipe, stored, data_sha256, run) if stored else tagged(recipe)
    start = read_spec(recipe.init) if recipe.init else None
    untaught = {"head", *SHARE_OUTPUTS} - taught
    held = untaught & set(start.architecture.outputs if start else ())
    if stored:
        record, spec = stored, ModelSpec.from_dict(stored.model, run.folder)
    else:
        spec = recipe.model_spec(start)
        outputs = tuple(name for name in spec.architecture.outputs if name not in untaught - held)
        spec = replace(
            remembering(spec, parts),
            crop=replace(spec.crop, normalization=normalization),
            architecture=replace(spec.architecture, outputs=outputs),
            gaze_frame=train[0].data.gaze_frame,
        )
        folders = sorted({str(part.data.folder) for part in parts})
        people = sorted(trainers.values()), sorted(validators.values())
        record = RunRecord(recipe, spec.to_dict(), folders, data_sha256, *people, **checksums(recipe))
    inherited = tuple(name for name in spec.architecture.outputs if name in held)
    changed = spec.differences(start) if start else []
    return _Job(recipe, spec, inherited, changed, train, validation, run, record, report)


def _resumed(wanted: Recipe, stored: RunRecord, data_sha256: str, run: Run) -> Recipe:
    recipe, changed = continued(wanted, stored.recipe, stored.release, planned_spec)
    if not changed:
        files = checksums(recipe)
        same = {
            "its data": stored.data_sha256 == data_sha256,
            "the weights of init": stored.init_sha256 in (None, files["init_sha256"]),
            "its module's code": stored.code_sha256 == files["code_sha256"],
        }
        changed = [name for name, is_same in same.items() if not is_same]
    if changed:
        raise GazelineError(
            f"{run.folder}: holds a run that differs in {changed[0]}; repeat its settings to resume it, "
            "or choose another folder"
        )
    return recipe


def _data_sha256(parts: Sequence[Samples]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        labels = (part.data.columns[name][part.rows] for name in ("pitch_deg", "yaw_deg"))
        for values in (part.rows.astype("<i8"), *labels, part.data.eyes_px[part.rows], part.data.faces(part.rows[:8])):
            digest.update(values.tobytes())
    return digest.hexdigest()


def _work(fabric: Fabric, job: _Job) -> GazelineError | None:
    try:
        loop = _set_up(fabric, job)
        if fabric.is_global_zero:
            job.run.begin(job.record)
            job.report(_introduce(job, loop))
            with progress_bar("Training, %", 100) as advance:
                loop.complete(lambda share: advance(100 * share), job.report)
        else:
            loop.complete(lambda share: None, _stay_silent)
    except GazelineError as error:
        return error  # Raised in a spawned process, its one line would gain a traceback.
    fabric.barrier()
    return None


def _introduce(job: _Job, loop: Loop) -> str:
    trainers, validators = len(job.record.train_people), len(job.record.validation_people)
    resumed = f", resuming at step {loop.progress.step}" if loop.progress.step else ""
    people = f"{len(loop.train)} samples of {trainers} people, {validators} more for validation"
    changed = f"; unlike {job.recipe.init} in {', '.join(job.changed)}" if job.changed else ""
    if job.record.release != __version__:
        resumed += f", with the settings that release {job.record.release} stored"
    return f"{job.spec.name} on {loop.fabric.device.type}: {people}{resumed}{changed}"


def _set_up(fabric: Fabric, job: _Job) -> Loop:
    recipe, pieces = job.recipe, fabric.world_size * job.recipe.accumulate
    count = sum(len(part.rows) for part in job.train)
    if recipe.batch_size % pieces or min(recipe.batch_size, count) < 2 * pieces:
        raise UsageError(
            f"batch_size {recipe.batch_size} and {count} samples cannot give each of {pieces} "
            "(processes × accumulate) an equal share of at least 2"
        )
    if fabric.device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    seed_step(fabric.device, recipe.seed)
    network = GazeNetwork(job.spec, recipe.module)
    if recipe.init:
        load_weights(network, recipe.init, job.changed)
    elif recipe.imagenet and not job.run.checkpoint.exists():
        load_imagenet(network, recipe.imagenet)

    train = BatchSource(job.train, job.spec.crop, fabric.device, recipe.cache, recipe.workers)
    validation = None
    if job.validation:
        validation = BatchSource(job.validation, job.spec.crop, fabric.device, recipe.cache, recipe.workers)
    if job.inherited:
        # Left without labels, these outputs would drift as the layers under them change. Hold them to their start.
        batches = train.batches(np.arange(count), recipe.batch_size // pieces)
        first = run_network(network.to(fabric.device), batches, raw=True)
        for name in job.inherited:
            train.labels[name] = first[name].sigmoid() if name in SHARE_OUTPUTS else first[name]
    return Loop(Learner(fabric, network, recipe), train, validation, job.run)
