import numpy as np
import pytest

from gazeline.estimation.result import Gazes
from gazeline.geometry.angles import head_rotation


def test_no_faces_is_ordinary():
    gazes = Gazes.of()
    assert len(gazes) == len(gazes[gazes.score > 0.5]) == 0
    assert (gazes.direction_cam.shape, gazes.head_deg.shape, gazes.lens_angle_deg.shape) == ((0, 3), (0, 3), (0,))


def test_angles_follow_the_documented_signs():
    half = np.sqrt(0.5)
    gazes = Gazes.of(
        direction_cam=[(-half, 0, -half), (0, -half, -half), (np.nan,) * 3],
        origin_cam_mm=[(500, 0, 500)] * 3,
        cam_from_head=[head_rotation(*np.radians([10, 20, 30]))] * 3,
    )
    np.testing.assert_allclose(gazes.yaw_deg, [45, 0, np.nan], atol=1e-9)
    np.testing.assert_allclose(gazes.pitch_deg, [0, 45, np.nan], atol=1e-9)
    np.testing.assert_allclose(gazes.lens_angle_deg, [0, 60, np.nan], atol=1e-9)
    np.testing.assert_allclose(gazes.head_deg[0], [10, 20, 30])
    assert gazes[gazes.has_gaze].face_id.tolist() == [0, 1]
    assert [face.face_id.tolist() for face in gazes] == [[0], [1], [2]]


def test_arrays_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="direction_cam"):
        Gazes.of(face_id=[0, 1], direction_cam=np.zeros((1, 3)))
