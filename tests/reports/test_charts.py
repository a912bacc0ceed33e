import re

import numpy as np
import pytest

from gazeline.reports.charts import Axis, Cell, Curve, DotChart, HeatMap, LineChart
from gazeline.reports.page import _environment

MACROS = _environment().get_template("charts.html").module


def test_an_axis_encloses_any_values_in_a_few_ticks():
    random = np.random.default_rng(0)
    for values in ([], [0], [None, np.nan], *(random.normal(size=3) * 10.0**power for power in range(-6, 7))):
        axis = Axis.spanning("", values)
        assert 2 <= len(axis.ticks) <= 8 and 0 in axis.ticks
        assert all(0 <= axis.percent(value) <= 100 for value in values if value is not None and value == value)


def test_dots_lie_at_their_values_beside_whole_names():
    page = MACROS.dot_chart(DotChart("", ["a", "b"], [("participant <one> of the pilot", [None, 2.5]), ("x", [10, 0])]))
    assert "<span>participant &lt;one&gt; of the pilot</span>" in page
    assert re.findall(r'cx="(.*?)%"', page) == ["25.0", "100.0", "0.0"]


def test_larger_values_are_higher_on_a_line_chart():
    page = MACROS.line_chart(LineChart("x", "y", [Curve("a", [(-10, 0), (0, 1), (10, 4)])]))
    assert re.findall(r'cx="(.*?)%" cy="(.*?)%"', page) == [("0.0", "100.0"), ("50.0", "75.0"), ("100.0", "0.0")]


@pytest.mark.parametrize("unsure", [False, True])
def test_the_worst_cell_has_the_scales_deepest_colour(unsure):
    page = MACROS.heat_map(HeatMap("", "", {(0, 0): Cell(4), (1, 0): Cell(9, unsure=unsure)}, 10, limit=8))
    worst, other, *scale = re.findall(r'background:(rgba.*?)"', page)
    assert (worst, other) == (scale[-1], scale[2])
