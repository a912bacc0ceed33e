"""Training and testing every fold of a protocol. Each fold is a run of its own, which any machine can take."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from gazeline.datasets.compatibility import framing_difference
from gazeline.datasets.protocols import Fold, Split, hold_out, rows_to_test, split_data
from gazeline.datasets.splits import TEST, marked_people
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.models.network import count_cost
from gazeline.models.registry import registered_name
from gazeline.models.settings import differing_keys
from gazeline.models.spec import ModelSpec
from gazeline.models.weights import load_model
from gazeline.training.fit import Report, checksums, fit_samples, planned_spec
from gazeline.training.folds import FoldFolder, data_digest, holds_folds
from gazeline.training.inference import predict_samples
from gazeline.training.recipe import Recipe
from gazeline.training.records import (
    CROSSVAL_FORMAT,
    CROSSVAL_RECORD,
    CrossvalRecord,
    DataRecord,
    inputs_of,
    settings_id,
)
from gazeline.training.resuming import continued, tagged
from gazeline.training.samples import Samples
from gazeline.training.seen import recognise, remembering


@dataclass(frozen=True, eq=False)
class OtherData:
    """A data set to test on. With a protocol, that protocol's test samples count; without, all that have labels."""

    data: PreparedData
    protocol: str | None = None


class CrossValidation:
    """With `test_on` there is one fold. It trains on all of `data`, or on its training part where that is fixed.

    Each fold is trained `seeds` times, by default once or as often as before. The protocol chooses who validates, so
    the recipe's `validation_share` has no effect.
    """

    def __init__(
        self,
        recipe: Recipe,
        data: PreparedData,
        protocol: str,
        folder: str | Path,
        fold_count: int | None = None,
        test_on: Sequence[OtherData] = (),
        seeds: int | None = None,
    ) -> None:
        if recipe.validation_people:
            raise UsageError("the protocol chooses the validation people: add validation_people=null")
        self.data, folder = data, Path(folder)
        self._split = split_data(data, protocol, fold_count)
        self.folds = (_training_fold(self._split),) if test_on else self._split.folds
        self._others = [Samples(other.data, rows_to_test(other.data, other.protocol)) for other in test_on]
        self._check_roles(protocol)
        for other in test_on:
            framing_difference(other.data, data.normalization, data.gaze_frame, data.folder)

        stored = FoldFolder.open(folder).record if holds_folds(folder) and (folder / CROSSVAL_RECORD).exists() else None
        self.recipe, changed = tagged(recipe), list[str]()
        if stored:
            self.recipe, changed = continued(recipe, stored.recipe, stored.release, planned_spec)
            _refuse_changes(folder, changed)
        spec = planned_spec(self.recipe)
        record = CrossvalRecord(
            spec.name,
            registered_name(spec),
            count_cost(spec, self.recipe.module)["parameters"],
            self.recipe,
            protocol,
            bool(test_on),
            _describe(data),
            [_describe(test.data, test.protocol) for test in test_on or [OtherData(data, protocol)]],
            list(self.folds),
            notes=self._check_unseen(spec),
            **checksums(self.recipe),
        )
        content = CROSSVAL_FORMAT.to_dict(record)
        if stored:
            _refuse_changes(folder, differing_keys(inputs_of(CROSSVAL_FORMAT.to_dict(stored)), inputs_of(content)))
            record = replace(stored, data=record.data, tests=record.tests)
        self.results = FoldFolder(
            folder, replace(record, settings_id=record.settings_id or settings_id(content), seeds=seeds or record.seeds)
        )

    def run(self, numbers: Sequence[int] = (), report: Report = lambda line: None) -> None:
        """Train and test these folds, counted from 1, or all. Finished folds are skipped and broken ones resumed."""
        if wrong := [number for number in numbers if number not in self.results.numbers]:
            raise UsageError(f"there is no fold {wrong[0]}: they are numbered 1 to {len(self.folds)}")
        self.results.claim()
        for seed, number in product(self.results.seeds, numbers or self.results.numbers):
            finished = self.results.is_finished(number, seed)
            if is_first_process():
                which = f", seed {seed}" if len(self.results.seeds) > 1 else ""
                report(f"Fold {number} of {len(self.folds)}{which}{': finished earlier' if finished else ''}")
            if not finished:
                self._run_fold(number, seed, report)

    def _run_fold(self, number: int, seed: int, report: Report) -> None:
        fold, folder = self.folds[number - 1], self.results.run_folder(number, seed)
        recipe = replace(self.recipe, seed=seed)
        fit_samples(recipe, [self._samples(fold.train)], [self._samples(fold.validation)], folder, report)
        if not is_first_process():
            return
        network = load_model(folder, recipe.module)
        for test, part in enumerate(self._others or [self._samples(fold.test)]):
            outputs = predict_samples(network, part.data, part.rows, recipe.device)
            error_deg = outputs.get("error_deg", np.full(len(part.rows), np.nan))
            arrays = {"rows": part.rows, "gaze_norm": outputs["gaze"], "error_deg": error_deg}
            self.results.save_predictions(number, seed, test, arrays)

    def _samples(self, people: Sequence[str]) -> Samples:
        return Samples(self.data, self._split.rows(people))

    def _check_roles(self, protocol: str) -> None:
        for number, fold in enumerate(self.folds, 1):
            roles = {"train": fold.train, "validate": fold.validation, "test": self._others or fold.test}
            if empty := [role for role, people in roles.items() if not people]:
                raise GazelineError(
                    f"{self.data.folder}: too few people: fold {number} of {protocol} has nobody to {empty[0]}; "
                    "training, validation and test each need their own"
                )

    def _check_unseen(self, start: ModelSpec) -> list[str]:
        """Refuses test people whom the start or the training has seen. Returns what the report must say."""
        notes = []
        for part in self._others or [self._samples(self._split.test_people)]:
            known = recognise(start, part.data)
            if leaked := sorted(known.seen & part.people):
                raise GazelineError(
                    f"{self.recipe.init}: has already seen the test subject '{leaked[0]}' of {part.data.folder}"
                )
            notes += known.doubt(self.recipe.init)
        if self._others:
            learners = self._samples(self.folds[0].train + self.folds[0].validation)
            trained = remembering(replace(start, seen=(), seen_pictures={}), [learners])
            for part in self._others:
                known = recognise(trained, part.data)
                if leaked := sorted(known.seen & part.people):
                    raise GazelineError(f"{part.data.folder}: subject '{leaked[0]}' is also in {self.data.folder}")
                notes += known.doubt(start.name)
        elif aside := marked_people(self.data.columns, TEST) - set(self._split.test_people):
            notes.append(f"People marked test are left out: {len(aside)}. --protocol split tests on them.")
        return notes


def is_first_process() -> bool:
    """Under torchrun every process trains, and the first alone tests and reports."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def _refuse_changes(folder: Path, changed: list[str]) -> None:
    if changed:
        raise GazelineError(
            f"{folder}: holds a cross-validation that differs in {changed[0]}; repeat its settings to resume it, "
            "or choose another folder"
        )


def _training_fold(split: Split) -> Fold:
    if len(split.folds) == 1:
        return replace(split.folds[0], test=())
    return hold_out(split.test_people)


def _describe(data: PreparedData, protocol: str | None = None) -> DataRecord:
    return DataRecord(str(data.folder.resolve()), data.dataset, data_digest(data), data.normalization, protocol)
