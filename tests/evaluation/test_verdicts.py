from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gazeline.evaluation.predictions import CROSSVAL, RUN, SHIPPED, Origin
from gazeline.evaluation.verdicts import Interval, mean_interval, verdict


def test_with_one_seed_the_interval_is_scipys_paired_one():
    first, second = np.random.default_rng(0).normal(5, 1, (2, 12))
    interval = mean_interval(first, second)
    assert (interval.low_deg, interval.high_deg) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())
    assert mean_interval(first + 3, second).excludes_zero and mean_interval(first - 3, second).excludes_zero


def test_where_only_seeds_vary_the_interval_is_welchs():
    first, second = np.array([4.0, 4.5, 5.5]), np.array([6.0, 6.1, 6.3, 5.9])
    interval = mean_interval(np.tile(first[:, None], 9), np.tile(second[:, None], 9))
    reference = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (interval.low_deg, interval.high_deg) == pytest.approx(reference)


def test_one_person_has_no_interval():
    interval = mean_interval([4.0])
    assert (interval.text(), interval.excludes_zero) == ("4.00°", False)


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("luck_deg", [0, 0.1, 1])
def test_equal_recipes_are_told_apart_in_at_most_one_of_twenty_trials(seeds, luck_deg):
    random = np.random.default_rng(0)
    errors = random.normal(0, luck_deg, (1000, 2, seeds, 1)) + random.normal(0, 0.5, (1000, 2, seeds, 15))
    assert np.mean([mean_interval(*trial).excludes_zero for trial in errors]) <= 0.05
    if luck_deg == 1:
        assert np.mean([mean_interval(*trial[:, 0]).excludes_zero for trial in errors]) > 0.5


def test_better_and_worse_need_several_seeds_of_each_recipe():
    lower, higher = Interval(-1.19, -1.49, -0.9, 40), Interval(1, 0.5, 1.5, 40)
    one = Origin(CROSSVAL, seeds=[0], recipe={"epochs": 1, "seed": 0, "device": "cpu"})
    three, longer = replace(one, seeds=[0, 1, 2]), replace(one, seeds=[0, 1, 2], recipe={"epochs": 2})
    assert verdict(lower, replace(one, recipe={"epochs": 1, "seed": 1, "device": "cuda"}), one) == "the same recipe"
    assert (verdict(lower, longer, three), verdict(higher, longer, three)) == ("better", "worse")
    assert verdict(Interval(-1, -3, 1, 40), longer, three) == "within noise"
    for pair in ((longer, one), (one, longer), (longer, Origin()), (one, Origin(SHIPPED)), (Origin(), Origin())):
        assert verdict(lower, *pair) == "lower here, but one seed cannot tell"
    assert verdict(lower, longer, Origin(SHIPPED)) == "better"
    assert verdict(lower, replace(longer, init_sha256="a"), Origin(RUN, "a", seeds=[0])) == "better"
