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

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.models.network import GazeNetwork
from gazeline.models.spec import ModelSpec, person_digest
from gazeline.models.weights import load_imagenet, load_weights, read_spec
from gazeline.progress import progress_bar
from gazeline.training.batches import BatchSource
from gazeline.training.devices import make_fabric, seed_step
from gazeline.training.inference import run_network
from gazeline.training.learner import Learner
from gazeline.training.loop import Loop
from gazeline.training.recipe import Recipe
from gazeline.training.run import Progress, Run
from gazeline.training.samples import Samples, shared_normalization, split_people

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
    settings: dict[str, Any]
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
    if job.run.is_finished(job.settings):
        return job.run.result()
    # Bound here, since Lightning takes apart the dataclasses among a launch's arguments.
    if error := make_fabric(recipe).launch(partial(_work, job=job)):
        raise error
    return job.run.result()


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

    start = read_spec(recipe.init) if recipe.init else None
    spec = recipe.model_spec(start)
    untaught = {"eyes_open", "head"} - taught
    inherited = tuple(
        name for name in spec.architecture.outputs if start and name in untaught and name in start.architecture.outputs
    )
    outputs = tuple(name for name in spec.architecture.outputs if name not in untaught or name in inherited)
    spec = replace(
        spec,
        crop=replace(spec.crop, normalization=shared_normalization([*train, *validation])),
        architecture=replace(spec.architecture, outputs=outputs),
        gaze_frame=train[0].data.gaze_frame,
        seen=tuple(sorted({*spec.seen, *trainers, *validators})),
    )
    digest = hashlib.sha256()
    for part in (*train, *validation):
        labelled = (part.data.columns[name][part.rows] for name in ("pitch_deg", "yaw_deg"))
        for values in (
            part.rows.astype("<i8"),
            *labelled,
            part.data.eyes_px[part.rows],
            part.data.faces(part.rows[:8]),
        ):
            digest.update(values.tobytes())
    settings = {
        "recipe": recipe.to_dict(),
        "model": spec.to_dict(),
        "data": sorted({str(part.data.folder) for part in (*train, *validation)}),
        "data_sha256": digest.hexdigest(),
        "train_people": sorted(trainers.values()),
        "validation_people": sorted(validators.values()),
    }
    return _Job(
        recipe, spec, inherited, spec.differences(start) if start else [], train, validation, run, settings, report
    )


def _work(fabric: Fabric, job: _Job) -> GazelineError | None:
    try:
        loop = _set_up(fabric, job)
        if fabric.is_global_zero:
            job.run.begin(job.settings)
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
    trainers, validators = len(job.settings["train_people"]), len(job.settings["validation_people"])
    resumed = f", resuming at step {loop.progress.step}" if loop.progress.step else ""
    people = f"{len(loop.train)} samples of {trainers} people, {validators} more for validation"
    changed = f"; unlike {job.recipe.init} in {', '.join(job.changed)}" if job.changed else ""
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
    network = GazeNetwork(job.spec)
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
        train.labels |= {name: first[name].sigmoid() if name == "eyes_open" else first[name] for name in job.inherited}
    return Loop(Learner(fabric, network, recipe), train, validation, job.run)
