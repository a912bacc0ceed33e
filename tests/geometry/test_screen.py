import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.screen import Screen

SCREEN = Screen((2000, 1000), (500, 250))


def test_eye_contact_lands_on_the_lens():
    np.testing.assert_allclose(SCREEN.intersect([30, 40, 600], [-30, -40, -600]), [1000, 0], atol=1e-9)
    below = Screen((2000, 1000), (500, 250), lens_px=(900, 1040))
    np.testing.assert_allclose(below.intersect([0, 0, 600], [0, 0, -1]), [900, 1040])


def test_looking_to_ones_own_right_and_down_raises_x_and_y():
    right, down = vector_from_angles([0, -np.arctan(0.2)], [np.arctan(0.2), 0])
    np.testing.assert_allclose(SCREEN.intersect([0, 0, 500], [right, down]), [[1400, 0], [1000, 400]], atol=1e-9)


def test_rays_that_miss_are_nan_and_not_on_the_screen():
    origins = [[0, 0, 500], [0, 0, 500], [0, 0, -500], [0, 0, 500]]
    points = SCREEN.intersect(origins, [[0, 0, 1], [1, 0, 0], [0, 0, -1], [np.nan] * 3])
    assert np.isnan(points).all()
    assert SCREEN.contains([points[0], [-1, 5], [5, 1001], [0, 0], [1999, 999]]).tolist() == [0, 0, 0, 1, 1]


def test_a_tilted_screen_turns_about_the_lens():
    tilted = Screen((2000, 1000), (500, 250), rotation_rad=(np.radians(30), 0, 0))
    np.testing.assert_allclose(tilted.to_cam_mm([[1000, 0], [1000, 800]]), [[0, 0, 0], [0, 173.205, 100]], atol=1e-3)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.tuples(*[st.floats(-0.4, 0.4)] * 3), st.tuples(*[st.floats(-50, 50)] * 3), st.tuples(*[st.floats(0, 1000)] * 2)
)
def test_a_ray_to_a_pixel_meets_that_pixel(rotation, shift, pixel):
    screen, origin = Screen((2000, 1000), (500, 280), (700, -30), rotation, shift), np.array([20, 60, 650])
    np.testing.assert_allclose(screen.intersect(origin, screen.to_cam_mm(pixel) - origin), pixel, atol=1e-6)


@pytest.mark.parametrize(
    ("size_mm", "cause"),
    [((50, 25), "millimetres"), ((250, 500), "shape"), ((500, 0), "positive"), ((500, np.nan), "finite")],
)
def test_impossible_sizes_are_refused(size_mm, cause):
    with pytest.raises(ValueError, match=cause):
        Screen((2000, 1000), size_mm)
