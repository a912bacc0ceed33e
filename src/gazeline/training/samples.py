"""Which rows of prepared folders a run learns from, and their labels. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazeline.datasets.compatibility import framing_difference
from gazeline.datasets.eye_labels import shut_share
from gazeline.datasets.protocols import hold_out, rows_of
from gazeline.datasets.splits import TEST, VALIDATION, marked_people, may_train
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector
from gazeline.geometry.normalization import Normalization
from gazeline.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Samples:
    """Some rows of one prepared folder."""

    data: PreparedData
    rows: np.ndarray

    @property
    def people(self) -> set[str]:
        return set(map(str, np.unique(self.data.columns["subject"][self.rows])))

    def labels(self) -> dict[str, np.ndarray]:
        """(N, 2) `gaze` and `head` as pitch and yaw in radians, and the others; NaN where unknown."""
        gaze = np.stack(angles_from_vector(self.data.gaze_norm[self.rows]), 1)
        head = np.stack(angles_from_vector(self.data.head_norm[self.rows]), 1)
        gaze[self.data.shut[self.rows]] = np.nan
        eyes_open, eyes_seen = self.data.eyes_open[self.rows], self.data.eyes_seen[self.rows]
        eyes = {"eyes_open": eyes_open, "eyes_seen": eyes_seen, "eyes_shut": shut_share(eyes_open)}
        return {
            "gaze": gaze,
            "head": head,
            "label_error": np.radians(self.data.label_error_deg[self.rows, None]),
        } | eyes


def split_people(recipe: Recipe, stores: Sequence[PreparedData]) -> tuple[list[Samples], list[Samples]]:
    """Training and validation samples. One subject name in several folders is taken for one person."""
    usable = [Samples(data, _usable_rows(data)) for data in stores]
    testers = set().union(*(marked_people(data.columns, TEST) for data in stores))
    people = set().union(*(part.people for part in usable)) - testers
    if unknown := sorted(set(recipe.validation_people) - people):
        cause = "is marked for testing" if unknown[0] in testers else "is not in the data"
        raise GazelineError(f"validation_people: subject '{unknown[0]}' {cause}")
    marked = set().union(*(marked_people(data.columns, VALIDATION) for data in stores))
    validators = set(recipe.validation_people) or marked
    if not validators and recipe.validation_share:
        if len(people) == 1:
            raise GazelineError(
                f"{stores[0].folder}: one person cannot both train and validate; add people, or set validation_share=0"
            )
        validators = set(hold_out(people, seed=recipe.seed, share=recipe.validation_share).validation)

    def of(chosen: set[str]) -> list[Samples]:
        return [Samples(part.data, np.intersect1d(part.rows, rows_of(part.data.columns, chosen))) for part in usable]

    return of(people - validators), of(validators & people)


def shared_normalization(parts: Sequence[Samples]) -> Normalization:
    """The normalisation that the model will ask of new faces. Refuses data whose labels mean different things."""
    first = parts[0].data
    for part in parts:
        if difference := framing_difference(part.data, first.normalization, first.gaze_frame, first.folder):
            raise GazelineError(f"{part.data.folder}: {difference}; prepare both alike")
    return first.normalization


def _usable_rows(data: PreparedData) -> np.ndarray:
    labels = Samples(data, np.arange(len(data))).labels()
    teaches = np.isfinite(labels["gaze"]).all(1) | np.isfinite(np.c_[labels["eyes_open"], labels["eyes_seen"]]).any(1)
    return np.flatnonzero(teaches & may_train(data.columns))
