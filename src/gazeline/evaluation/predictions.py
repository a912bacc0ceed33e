"""What models answered on a prepared data set, and where each came from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gazeline.datasets.protocols import Fold
from gazeline.datasets.store import PreparedData
from gazeline.geometry.angles import angle_between_deg
from gazeline.models.settings import differing_keys, flattened
from gazeline.training.recipe import MACHINE_KEYS

CROSSVAL, RUN, SHIPPED, FILE, TABLE = "cross-validation", "training run", "shipped model", "model file", "table"


@dataclass(frozen=True)
class Origin:
    """What a reader needs to make the same predictions again. `sha256` is of the weights or the table."""

    kind: str = FILE
    sha256: str | None = None
    release: str | None = None
    parameters: int | None = None
    training_data: str | None = None
    init_sha256: str | None = None
    code_sha256: str | None = None
    seeds: list[int] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    recipe: dict[str, Any] = field(default_factory=dict)

    def differences(self, other: "Origin") -> list[str] | None:
        """How two trainings differ beside their seeds and machines. None unless both recipes are known."""
        if not (self.recipe and other.recipe):
            return None
        return differing_keys(self._settings(), other._settings())

    def has_other_folds(self, other: "Origin") -> bool:
        return self.training_data == other.training_data and self.folds != other.folds

    def _settings(self) -> dict[str, Any]:
        recipe = {key: value for key, value in self.recipe.items() if key not in (*MACHINE_KEYS, "seed", "name")}
        return flattened(recipe) | {
            "training data": self.training_data,
            "folds": self.folds,
            "starting weights": self.init_sha256,
            "module's code": self.code_sha256,
            "release": self.release,
        }


@dataclass(frozen=True, eq=False)
class Answers:
    """One model's (seeds, N, 3) gaze, and the (seeds, N) `error_deg` that it claimed, or NaN.

    `architecture` is the name under which a paper's figure may stand beside it.
    """

    name: str
    gaze_norm: np.ndarray
    claimed_deg: np.ndarray
    origin: Origin = field(default_factory=Origin)
    architecture: str | None = None


@dataclass(frozen=True, eq=False)
class Predictions:
    """Several models' answers on the same N rows of one data set. The first model is the baseline.

    `trained_on` is the training set's protocol where that is another data set. `cross_validated` says that training
    followed `protocol` too.
    """

    data: PreparedData
    rows: np.ndarray
    models: tuple[Answers, ...]
    protocol: str | None = None
    trained_on: str | None = None
    cross_validated: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def errors_deg(self) -> list[np.ndarray]:
        """(seeds, N) for each model; NaN where the data set has no label, or both eyes are shut."""
        truth, shut = self.data.gaze_norm[self.rows], self.data.shut[self.rows]
        return [np.where(shut, np.nan, angle_between_deg(model.gaze_norm, truth)) for model in self.models]
