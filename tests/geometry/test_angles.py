import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gazeline.geometry.angles import (
    angle_between_deg,
    angles_from_vector,
    head_angles,
    head_rotation,
    vector_from_angles,
)


@pytest.mark.parametrize(
    ("pitch_deg", "yaw_deg", "vector"),
    [(0, 0, (0, 0, -1)), (90, 0, (0, -1, 0)), (0, 90, (-1, 0, 0)), (0, 180, (0, 0, 1))],
)
def test_documented_signs(pitch_deg, yaw_deg, vector):
    assert vector_from_angles(*np.radians([pitch_deg, yaw_deg])) == pytest.approx(vector)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-1.5, 1.5), st.floats(-3.1, 3.1), st.floats(-3.1, 3.1))
def test_angles_come_back_and_match_scipy(pitch, yaw, roll):
    assert angles_from_vector(3 * vector_from_angles(pitch, yaw)) == pytest.approx((pitch, yaw), abs=1e-9)
    rotation = head_rotation(pitch, yaw, roll)
    assert rotation == pytest.approx(Rotation.from_euler("YXZ", [yaw, -pitch, roll]).as_matrix(), abs=1e-9)
    assert head_angles(rotation) == pytest.approx((pitch, yaw, roll), abs=1e-9)


def test_angle_between_is_exact_for_tiny_and_opposite_angles():
    assert angle_between_deg([1, 0, 0], [[1, 1e-9, 0], [0, 2, 0], [-1, 0, 0]]) == pytest.approx([5.729578e-8, 90, 180])
