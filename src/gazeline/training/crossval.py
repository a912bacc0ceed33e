"""Training and testing every fold of a protocol. Each fold is a run of its own, which any machine can take."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from gazeline.datasets.protocols import Fold, Split, hold_out, rows_to_test, split_data
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.files import file_sha256
from gazeline.models.network import GazeNetwork
from gazeline.models.registry import MODELS
from gazeline.models.resolve import model_path
from gazeline.models.spec import ModelSpec, person_digest
from gazeline.models.weights import load_model, read_spec
from gazeline.training.fit import Report, fit_samples
from gazeline.training.folds import FoldFolder, check_comparable, data_digest
from gazeline.training.inference import predict_samples
from gazeline.training.recipe import Recipe
from gazeline.training.samples import Samples


@dataclass(frozen=True, eq=False)
class OtherData:
    """A data set to test on. With a protocol, that protocol's test samples count; without, all that have labels."""

    data: PreparedData
    protocol: str | None = None


class CrossValidation:
    """With `test_on` there is one fold. It trains on all of `data`, or on its training part where that is fixed."""

    def __init__(
        self,
        recipe: Recipe,
        data: PreparedData,
        protocol: str,
        folder: str | Path,
        fold_count: int | None = None,
        test_on: Sequence[OtherData] = (),
    ) -> None:
        if recipe.validation_people or recipe.validation_share != Recipe().validation_share:
            raise UsageError("the protocol chooses the validation people: drop validation_people and validation_share")
        self.recipe, self.data = recipe, data
        self._split = split_data(data, protocol, fold_count)
        self.folds = (_training_fold(self._split),) if test_on else self._split.folds
        self._others = [Samples(other.data, rows_to_test(other.data, other.protocol)) for other in test_on]
        start = read_spec(recipe.init) if recipe.init else None
        spec = recipe.model_spec(start)
        for number, fold in enumerate(self.folds, 1):
            self._check_fold(number, fold, spec, protocol)
        for other in test_on:
            check_comparable(other.data, data.normalization, data.gaze_frame, data.folder)
        record = {
            "format_version": 1,
            "model": spec.name,
            "architecture": _registered_name(spec),
            "parameters": _count_parameters(spec),
            "recipe": recipe.to_dict(),
            "init_sha256": recipe.init and file_sha256(model_path(recipe.init, trainable=True)),
            "protocol": protocol,
            "cross_dataset": bool(test_on),
            "data": _describe(data) | {"normalization": asdict(data.normalization)},
            "tests": [
                _describe(test.data) | {"protocol": test.protocol} for test in test_on or [OtherData(data, protocol)]
            ],
            "folds": [asdict(fold) for fold in self.folds],
        }
        self.results = FoldFolder(folder, record)

    def run(self, numbers: Sequence[int] = (), report: Report = lambda line: None) -> None:
        """Train and test these folds, counted from 1, or all. Finished folds are skipped and broken ones resumed."""
        if wrong := [number for number in numbers if number not in self.results.numbers]:
            raise UsageError(f"there is no fold {wrong[0]}: they are numbered 1 to {len(self.folds)}")
        self.results.claim()
        for number in numbers or self.results.numbers:
            finished = self.results.is_finished(number)
            if is_first_process():
                report(f"Fold {number} of {len(self.folds)}{': finished earlier' if finished else ''}")
            if not finished:
                self._run_fold(number, report)

    def _run_fold(self, number: int, report: Report) -> None:
        fold, folder = self.folds[number - 1], self.results.run_folder(number)
        fit_samples(self.recipe, [self._samples(fold.train)], [self._samples(fold.validation)], folder, report)
        if not is_first_process():
            return
        network = load_model(folder)
        for test, part in enumerate(self._tested(fold)):
            gaze_norm = predict_samples(network, part.data, part.rows, self.recipe.device)["gaze"]
            self.results.save_predictions(number, test, part.rows, gaze_norm)

    def _samples(self, people: Sequence[str]) -> Samples:
        return Samples(self.data, self._split.rows(people))

    def _tested(self, fold: Fold) -> list[Samples]:
        return self._others or [self._samples(fold.test)]

    def _check_fold(self, number: int, fold: Fold, spec: ModelSpec, protocol: str) -> None:
        roles = {"train": fold.train, "validate": fold.validation, "test": self._others or fold.test}
        if empty := [role for role, people in roles.items() if not people]:
            raise GazelineError(
                f"{self.data.folder}: too few people: fold {number} of {protocol} has nobody to {empty[0]}; "
                "training, validation and test each need their own"
            )
        learners = {person_digest(self.data.dataset, person) for person in fold.train + fold.validation}
        for part in self._tested(fold):
            for person in sorted(part.people):
                if spec.has_seen(part.data.dataset, person):
                    raise GazelineError(
                        f"{self.recipe.init}: has already seen the test subject '{person}' of {part.data.folder}"
                    )
                if person_digest(part.data.dataset, person) in learners:
                    raise GazelineError(
                        f"{part.data.folder}: subject '{person}' is also in {self.data.folder}; "
                        "if they are two people, give them two names"
                    )


def is_first_process() -> bool:
    """Under torchrun every process trains, and the first alone tests and reports."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def _training_fold(split: Split) -> Fold:
    if len(split.folds) == 1:
        return replace(split.folds[0], test=())
    return hold_out(split.test_people)


def _describe(data: PreparedData) -> dict[str, str]:
    return {"folder": str(data.folder.resolve()), "dataset": data.dataset, "digest": data_digest(data)}


def _registered_name(spec: ModelSpec) -> str | None:
    """The registry's name for this very network and crop, whatever the recipe calls it."""
    own = (spec.architecture, spec.crop)
    for name, known in MODELS.items():
        if own == (known.architecture, replace(known.crop, normalization=spec.crop.normalization)):
            return name
    return None


def _count_parameters(spec: ModelSpec) -> int:
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in GazeNetwork(spec).parameters())
