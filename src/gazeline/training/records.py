"""What run.json and crossval.json hold. Needs no torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gazeline import __version__
from gazeline.datasets.protocols import Fold
from gazeline.geometry.normalization import Normalization
from gazeline.storage.records import RecordFormat
from gazeline.training.recipe import MACHINE_KEYS, Recipe
from gazeline.training.resuming import tag_first_names

CROSSVAL_RECORD = "crossval.json"


@dataclass
class Progress:
    """How far a run has come. `history` has one row for each validation."""

    step: int = 0
    elapsed_s: float = 0.0
    kept_step: int | None = None
    validation_error_deg: float | None = None  # of the kept weights
    history: list[dict[str, int | float | None]] = field(default_factory=list)


@dataclass(frozen=True)
class RunRecord:
    """`model` is a `ModelSpec`'s dictionary, and `code_sha256` is of the user's module. `result` comes last."""

    recipe: Recipe
    model: dict[str, Any]
    data: list[str]
    data_sha256: str
    train_people: list[str]
    validation_people: list[str]
    init_sha256: str | None = None
    code_sha256: str | None = None
    release: str = __version__
    result: Progress | None = None


@dataclass(frozen=True)
class DataRecord:
    folder: str
    dataset: str
    digest: str
    normalization: Normalization = field(default_factory=Normalization)
    protocol: str | None = None


@dataclass(frozen=True)
class CrossvalRecord:
    """`architecture` is the registry's name for the network, if it has one. `seeds` count up from the recipe's.

    `settings_id` is in the names of the predictions, so that a job with other settings never passes for a fold.
    """

    model: str
    architecture: str | None
    parameters: int
    recipe: Recipe
    protocol: str
    cross_dataset: bool
    data: DataRecord
    tests: list[DataRecord]
    folds: list[Fold]
    settings_id: str = ""
    seeds: int = 1
    init_sha256: str | None = None
    code_sha256: str | None = None
    notes: list[str] = field(default_factory=list)
    release: str = __version__


def inputs_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """What decides a cross-validation beside its recipe: not where the data lies."""
    inputs = {
        "the weights of init": record.get("init_sha256"),
        "its data": record["data"]["digest"],
        "its protocol": record["protocol"],
        "its folds": record["folds"],
        "its test sets": [[test["digest"], test["protocol"]] for test in record["tests"]],
    }
    return inputs | ({"its module's code": record["code_sha256"]} if record.get("code_sha256") else {})


def settings_id(record: Mapping[str, Any]) -> str:
    settings = {key: value for key, value in record["recipe"].items() if key not in MACHINE_KEYS} | inputs_of(record)
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]


RUN_FORMAT = RecordFormat("training run", RunRecord, [tag_first_names])
CROSSVAL_FORMAT = RecordFormat(
    "cross-validation", CrossvalRecord, [lambda old: tag_first_names(old) | {"settings_id": settings_id(old)}]
)
