"""Intervals and verdicts. People and trainings, never samples, are the independent units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from gazeline.evaluation.predictions import SHIPPED, Origin


@dataclass(frozen=True)
class Interval:
    """A mean and its confidence interval, which one person alone does not have."""

    mean_deg: float
    low_deg: float | None
    high_deg: float | None
    people: int

    @property
    def excludes_zero(self) -> bool:
        return self.low_deg is not None and self.high_deg is not None and (self.low_deg > 0 or self.high_deg < 0)

    def text(self, signed: bool = False) -> str:
        form = "+.2f" if signed else ".2f"
        bounds = "" if self.low_deg is None else f" [{self.low_deg:{form}}, {self.high_deg:{form}}]"
        return f"{self.mean_deg:{form}}°{bounds}"


def mean_interval(
    errors_deg: ArrayLike, baseline_deg: ArrayLike | None = None, weights: ArrayLike | None = None, level: float = 0.95
) -> Interval:
    """The mean of (seeds, people) errors, or of their paired difference from a baseline's, which has its own seeds.

    With one seed it is Student's t interval over people. With more, the margin of the seeds' means, by Welch, is added
    in quadrature (Banerjee 1961). With each person's samples as `weights`, the mean is over samples.

    >>> mean_interval([[4.0, 5.0, 6.0]], [[5.0, 6.1, 6.9]]).text(signed=True)
    '-1.00° [-1.25, -0.75]'
    """
    sides = [np.atleast_2d(np.asarray(side, float)) for side in (errors_deg, baseline_deg) if side is not None]
    by_person = sides[0].mean(0) - sum(side.mean(0) for side in sides[1:])
    count, quantile = len(by_person), (1 + level) / 2
    shares = np.ones(count) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    mean = float(by_person @ shares)
    if count < 2:
        return Interval(mean, None, None, count)
    squared = stdtrit(count - 1, quantile) ** 2 * count / (count - 1) * np.sum((shares * (by_person - mean)) ** 2)
    lucks = [((side @ shares).var(ddof=1) / len(side), len(side) - 1) for side in sides if len(side) > 1]
    if luck := sum(variance for variance, _ in lucks):
        freedom = 1 / sum((variance / luck) ** 2 / degrees for variance, degrees in lucks)
        squared += stdtrit(freedom, quantile) ** 2 * luck
    margin = float(np.sqrt(squared))
    return Interval(mean, mean - margin, mean + margin, count)


def verdict(difference: Interval, model: Origin, baseline: Origin) -> str:
    """One training can be lucky for all its people, so `better` and `worse` need several on each side."""
    if model.differences(baseline) == []:
        return "the same recipe"
    if model.has_other_folds(baseline):
        return "not comparable: other folds"
    if difference.people < 2:
        return "one person cannot tell"
    if not difference.excludes_zero:
        return "within noise"
    if _is_settled(model, baseline) and _is_settled(baseline, model):
        return "better" if difference.mean_deg < 0 else "worse"
    return f"{'lower' if difference.mean_deg < 0 else 'higher'} here, but one seed cannot tell"


def _is_settled(side: Origin, other: Origin) -> bool:
    """A shipped model, or the other side's start, is a fixed mark to beat and stands for no recipe."""
    is_mark = side.kind == SHIPPED or (side.sha256 is not None and side.sha256 == other.init_sha256)
    return len(side.seeds) > 1 or (is_mark and len(other.seeds) > 1)
