import numpy as np
import pytest

from gazeline.datasets.protocols import PROTOCOLS
from gazeline.evaluation import metrics
from gazeline.evaluation.metrics import HeadPoseBin, PersonError
from gazeline.evaluation.published import PUBLISHED, departure, published_figures
from gazeline.geometry.angles import vector_from_angles
from gazeline.models.registry import MODELS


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


def test_bias_and_slope_are_those_of_a_least_squares_line():
    random = np.random.default_rng(0)
    true_deg = random.uniform(-20, 20, 200)
    said_deg = 0.7 * true_deg + 2 + random.normal(0, 1, (2, 200))
    fit = metrics.fit_angle(true_deg, said_deg, abs(true_deg))
    assert fit.slope == pytest.approx(np.polyfit(true_deg, said_deg.mean(0), 1)[0])
    assert fit.bias_deg == pytest.approx(np.mean(said_deg - true_deg))
    assert [part.angle_deg for part in fit.errors] == list(range(-20, 25, 5))
    behind = metrics.fit_angle(np.array([179.0, 179.0]), np.array([[-179.0, -179.0]]), np.ones(2))
    assert (behind.bias_deg, behind.slope) == (2, None)


def test_coverage_is_the_share_within_the_claim():
    errors_deg = np.arange(1.0, 12)
    assert metrics.coverage(np.full(11, 4.5), errors_deg) == metrics.Coverage(4 / 11, 4.5, 2.0)
    assert metrics.coverage(np.full(11, np.nan), errors_deg) is None


def test_published_figures_belong_to_their_protocol():
    def figures(*arguments):
        return {figure.model: figure.error_deg for figure in published_figures(*arguments)}

    assert figures("mpiifacegaze", None)["ares-gaze"] == 4.19
    assert figures("mpiifacegaze", "gaze360-face") == {"resnet50": 10.0, "cadse": 8.31}
    assert figures("gaze360-face", None)["cadse"] == 10.70
    assert figures("gaze360-face", None)["gazetr-hybrid"] == 11.00
    assert figures("eyediap-one-out", None)["Dilated CNN"] == 5.4
    # Six other methods in the thesis's table 5.5, two of them on one data set alone; seven on four in CADSE's table 4.
    assert [sum(f"table {table}" in figure.source for figure in PUBLISHED) for table in ("5.5", "4")] == [10, 28]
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
    assert {figure.model for figure in PUBLISHED if figure.model.islower()} <= set(MODELS)
    assert {figure.protocol for figure in PUBLISHED} <= set(PROTOCOLS)
