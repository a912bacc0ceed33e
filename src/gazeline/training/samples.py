"""Which rows of prepared folders a run learns from, and their labels. Needs no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gazeline.datasets.protocols import hold_out, rows_of
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angles_from_vector
from gazeline.geometry.normalization import Normalization
from gazeline.training.recipe import Recipe

# Data sets define the centre of a face a little differently.
_SAME_CENTRE_MM = 5


@dataclass(frozen=True, eq=False)
class Samples:
    """Some rows of one prepared folder."""

    data: PreparedData
    rows: np.ndarray

    @property
    def people(self) -> set[str]:
        return set(map(str, np.unique(self.data.columns["subject"][self.rows])))

    def labels(self) -> dict[str, np.ndarray]:
        """(N, 2) `gaze` and `head` as pitch and yaw in radians, and `eyes_open`; NaN where unknown."""
        gaze = np.stack(angles_from_vector(self.data.gaze_norm[self.rows]), 1)
        head = np.stack(angles_from_vector(self.data.head_norm[self.rows]), 1)
        gaze[self.data.shut[self.rows]] = np.nan
        return {"gaze": gaze, "head": head, "eyes_open": self.data.eyes_open[self.rows]}


def split_people(recipe: Recipe, stores: Sequence[PreparedData]) -> tuple[list[Samples], list[Samples]]:
    """Training and validation samples. One subject name in several folders is taken for one person."""
    usable = [Samples(data, _usable_rows(data)) for data in stores]
    testers = set().union(*(_marked(data, "test") for data in stores))
    people = set().union(*(part.people for part in usable)) - testers
    if unknown := sorted(set(recipe.validation_people) - people):
        cause = "is marked for testing" if unknown[0] in testers else "is not in the data"
        raise GazelineError(f"validation_people: subject '{unknown[0]}' {cause}")
    validators = set(recipe.validation_people) or set().union(*(_marked(data, "val", "validation") for data in stores))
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
        if part.data.gaze_frame != first.gaze_frame:
            raise GazelineError(
                f"{part.data.folder}: its gaze is in the {part.data.gaze_frame} frame, "
                f"but {first.folder}'s is in the {first.gaze_frame} frame"
            )
        if not _alike(first.normalization, part.data.normalization):
            raise GazelineError(f"{part.data.folder}: normalised otherwise than {first.folder}; prepare both alike")
    return first.normalization


def _alike(first: Normalization, second: Normalization) -> bool:
    """Whether both frame a face alike, at whatever resolution."""
    return (
        (first.method, first.scaled) == (second.method, second.scaled)
        and math.isclose(*(n.focal_px / n.size_px / n.distance_mm for n in (first, second)), rel_tol=0.02)
        and abs(first.centre_below_eyes_mm - second.centre_below_eyes_mm) <= _SAME_CENTRE_MM
    )


def _splits(data: PreparedData) -> np.ndarray:
    return np.char.lower(data.columns.get("split", np.full(len(data), "")).astype(str))


def _marked(data: PreparedData, *splits: str) -> set[str]:
    return Samples(data, np.flatnonzero(np.isin(_splits(data), splits))).people


def _usable_rows(data: PreparedData) -> np.ndarray:
    labels = Samples(data, np.arange(len(data))).labels()
    teaches = np.isfinite(labels["gaze"]).all(1) | np.isfinite(labels["eyes_open"]).any(1)
    return np.flatnonzero(teaches & np.isin(_splits(data), ("", "nan", "train", "training", "val", "validation")))
