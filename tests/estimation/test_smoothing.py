import numpy as np
import pytest

from gazeline.estimation.smoothing import GazeSmoother
from gazeline.geometry.angles import angles_from_vector, vector_from_angles


def smooth(yaws_deg, fps=30):
    smoother = GazeSmoother()
    directions = [smoother(0, i / fps, vector_from_angles(0, np.radians(yaw))) for i, yaw in enumerate(yaws_deg)]
    return np.degrees(angles_from_vector(directions).yaw_rad)


def test_noise_in_a_fixation_is_more_than_halved():
    noisy = np.random.default_rng(0).normal(10, 0.7, 300)
    assert smooth(noisy).std() < 0.5 * noisy.std()


@pytest.mark.parametrize("fps", [10, 25, 30, 60, 120])
@pytest.mark.parametrize("saccade_deg", [2, 4, 8, 30])
def test_it_settles_within_100_ms(fps, saccade_deg):
    after = smooth([0] * fps + [saccade_deg] * fps, fps)[fps + fps // 10 :]
    assert np.abs(after - saccade_deg).max() < 0.1 * saccade_deg


def test_a_blink_leaves_no_trace():
    smoothed = smooth([5] * 10 + [np.nan] * 3 + [5] * 3)
    assert np.isnan(smoothed[10:13]).all()
    np.testing.assert_allclose(smoothed[13:], 5)


def test_faces_do_not_mix():
    smoother, near = GazeSmoother(), vector_from_angles(0, 0.01)
    smoother(0, 0.0, vector_from_angles(0, 0))
    np.testing.assert_allclose(smoother(1, 0.0, near), near)
