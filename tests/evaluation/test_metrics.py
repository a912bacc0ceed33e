import numpy as np
import pytest
from scipy import stats

from gazeline.datasets.protocols import PROTOCOLS
from gazeline.evaluation import metrics
from gazeline.evaluation.metrics import HeadPoseBin, PersonError
from gazeline.evaluation.published import PUBLISHED, departure, published_figures
from gazeline.geometry.angles import vector_from_angles
from gazeline.models.registry import MODELS


def test_the_interval_is_scipys_paired_t_interval():
    first, second = np.random.default_rng(0).normal(5, 1, (2, 12))
    interval = metrics.interval_over_people(first - second)
    reference = stats.ttest_rel(first, second)
    assert (interval.low_deg, interval.high_deg) == pytest.approx(tuple(reference.confidence_interval()))
    assert interval.excludes_zero == (reference.pvalue < 0.05)
    assert metrics.interval_over_people(first - second + 3).excludes_zero
    assert metrics.interval_over_people(first - second - 3).excludes_zero


def test_one_person_has_no_interval():
    interval = metrics.interval_over_people([4.0])
    assert (interval.text(), interval.excludes_zero) == ("4.00°", False)


def test_errors_are_averaged_within_each_person():
    people = metrics.error_by_person(np.array(["b", "a", "b"]), np.array([1.0, 5.0, 2.0]))
    assert people == [PersonError("a", 1, 5.0), PersonError("b", 2, 1.5)]


def test_head_pose_cells_are_a_fifth_of_a_radian_wide():
    head = vector_from_angles([0.01, 0.19, -0.01, -1e-9, np.nan], [0.41, 0.59, -0.3, 0.0, np.nan])
    assert metrics.error_by_head_pose(head, np.array([2.0, 4.0, 7.0, 1.0, 99.0])) == [
        HeadPoseBin(-0.2, -0.4, 1, 7.0),
        HeadPoseBin(0.0, 0.0, 1, 1.0),
        HeadPoseBin(0.0, 0.4, 2, 3.0),
    ]
    assert metrics.error_by_head_pose(head[-1:], np.ones(1)) == []


def test_brightness_has_ten_bins_and_each_counts_once_in_the_slope():
    levels = np.arange(256.0)
    bins = metrics.error_by_brightness(levels, 8 - 0.01 * levels)
    assert [part.index for part in bins] == list(range(10))
    assert metrics.brightness_line(bins) == pytest.approx((-0.01, 8))

    crowded = metrics.error_by_brightness(np.array([0.0] * 50 + [100, 200]), np.array([3.0] * 50 + [9, 3]))
    assert metrics.brightness_line(crowded) == pytest.approx((0, 5))
    assert metrics.brightness_line(crowded[:1]) is None


def test_published_figures_belong_to_their_protocol():
    def figures(*arguments):
        return {figure.model: figure.error_deg for figure in published_figures(*arguments)}

    assert figures("mpiifacegaze", None)["ares-gaze"] == 4.19
    assert figures("mpiifacegaze", "gaze360-face") == {"resnet50": 10.0, "cadse": 8.31}
    assert figures("gaze360-face", None)["cadse"] == 10.70
    assert "cadse" not in figures("eyediap-one-out", None)
    assert not figures("leave-one-out", None)


def test_part_of_a_data_set_or_other_labels_depart_from_the_published_test():
    mpii, rt_gene = (published_figures(protocol, None)[0] for protocol in ("mpiifacegaze", "rt-gene"))
    assert departure(mpii, 15, 45_000, "camera") is None
    assert "15 people" in departure(mpii, 14, 45_000, "camera")
    assert "45,000 samples" in departure(mpii, 15, 37_667, "camera")
    assert departure(rt_gene, 13, 90_000, "head") is None
    assert "relative to the head" in departure(rt_gene, 13, 90_000, "camera")


def test_published_figures_name_models_and_protocols_that_exist():
    assert {figure.model for figure in PUBLISHED} <= set(MODELS)
    assert {figure.protocol for figure in PUBLISHED} <= set(PROTOCOLS)
