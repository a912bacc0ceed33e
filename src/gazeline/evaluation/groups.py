"""Dividing samples by a column of samples.csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gazeline.datasets.store import OWN_COLUMNS, PreparedData
from gazeline.errors import UsageError
from gazeline.evaluation.metrics import group_means
from gazeline.models.settings import suggestion

_MOST_NUMBERS = 12  # beyond which a column is cut into ranges
_RANGES = 5
_MOST_TEXTS, _MOST_TEXTS_ASKED_FOR = 30, 500
_EMPTY = "(empty)"


@dataclass(frozen=True)
class GroupError:
    group: str
    samples: int
    error_deg: float


class Grouping(NamedTuple):
    labels: list[str]
    member_of: np.ndarray

    def errors(self, error_deg: np.ndarray) -> list[GroupError]:
        groups = zip(*group_means(self.member_of, error_deg), strict=True)
        return [GroupError(self.labels[at], count, mean) for at, count, mean in groups]


def column_names(data: PreparedData, asked: Sequence[str]) -> list[str]:
    """The columns as samples.csv spells them."""
    known = {name.casefold(): name for name in data.columns}
    names = ["_".join(name.casefold().split()) for name in asked]
    if missing := [name for name in names if name not in known]:
        raise UsageError(f"{data.folder}: has no column '{missing[0]}': {suggestion(missing[0], data.columns)}")
    return [known[name] for name in names]


def groupings(data: PreparedData, rows: np.ndarray, asked: Sequence[str] = ()) -> dict[str, Grouping]:
    """By the columns asked for, or else by each of the data set's own that divides these rows into a few groups."""
    if not asked:
        found = {name: group(values[rows]) for name, values in data.columns.items() if name not in OWN_COLUMNS}
        return {name: groups for name, groups in found.items() if 1 < len(groups.labels) <= _MOST_TEXTS}
    found = {name: group(data.columns[name][rows]) for name in column_names(data, asked)}
    if wide := [name for name, groups in found.items() if len(groups.labels) > _MOST_TEXTS_ASKED_FOR]:
        raise UsageError(f"{data.folder}: the column {wide[0]} has over {_MOST_TEXTS_ASKED_FOR} different texts")
    return found


def group(values: np.ndarray) -> Grouping:
    """A group for each value. Many different numbers are cut into ranges with about as many samples each.

    >>> group(np.arange(101.0)).labels
    ['0 to 20', '20 to 40', '40 to 60', '60 to 80', '80 to 100']
    """
    distinct, member_of = np.unique(values, return_inverse=True)
    if values.dtype.kind not in "fi":
        return Grouping([text or _EMPTY for text in distinct.tolist()], member_of)
    if len(distinct) <= _MOST_NUMBERS:
        return Grouping([_EMPTY if np.isnan(number) else f"{number:.10g}" for number in distinct], member_of)
    edges = np.unique(np.nanquantile(values, np.linspace(0, 1, _RANGES + 1)))
    labels = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    empty = np.isnan(values)
    return Grouping(
        labels + [_EMPTY] * int(empty.any()), np.where(empty, len(labels), np.digitize(values, edges[1:-1]))
    )
