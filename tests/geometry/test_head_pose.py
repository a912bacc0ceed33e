import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.geometry.angles import head_angles, head_rotation
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import EYE_CORNERS, fit_head_pose, mean_face_mm, mirror_twins

CAMERA = Camera.pinhole(900, 1280, 720)


def landmarks(cam_from_head, origin_mm, camera=CAMERA):
    """As the mesh network gives them: depth runs along the line to the face, on the scale of the pixels."""
    points_mm = mean_face_mm() @ cam_from_head.T + origin_mm
    depth_mm = (points_mm - origin_mm) @ origin_mm / np.linalg.norm(origin_mm)
    return np.c_[camera.project(points_mm), depth_mm * 900 / origin_mm[2]]


def turn_between_deg(first, second):
    return np.degrees(np.arccos(np.clip((np.trace(first.T @ second) - 1) / 2, -1, 1)))


def test_the_mean_face_is_metric_symmetric_and_in_the_head_frame():
    face = mean_face_mm()
    np.testing.assert_allclose(face[EYE_CORNERS].mean(1), [[-31.5, 0, 0], [31.5, 0, 0]], atol=0.02)
    np.testing.assert_allclose(face[mirror_twins()] * (-1, 1, 1), face, atol=0.02)
    assert mirror_twins()[[33, 133, 61, 13, 14]].tolist() == [263, 362, 291, 13, 14]
    nose, chin = face[4], face[152]
    assert -55 < nose[2] < -25 and 100 < chin[1] < 130


@settings(derandomize=True, max_examples=60, deadline=None)
@given(*(st.floats(-limit, limit) for limit in (35, 65, 60, 0.5, 0.3)), st.floats(500, 4000))
def test_a_projected_face_gives_back_its_pose(pitch, yaw, roll, across, down, depth_mm):
    rotation, origin_mm = head_rotation(*np.radians([pitch, yaw, roll])), np.array([across, down, 1]) * depth_mm
    pose = fit_head_pose(landmarks(rotation, origin_mm), CAMERA)
    assert turn_between_deg(pose.cam_from_head, rotation) < 2.5
    assert np.linalg.norm(pose.origin_cam_mm - origin_mm) < 0.02 * np.linalg.norm(origin_mm)


def test_a_nose_toward_image_left_is_positive_yaw():
    points = landmarks(np.eye(3), np.array([0, 0, 1500.0]))
    points[:, 0] += 0.4 * points[:, 2]
    pitch, yaw, _ = np.degrees(head_angles(fit_head_pose(points, CAMERA).cam_from_head))
    assert yaw > 5 and abs(pitch) < 1


def test_what_a_mask_hides_has_no_say():
    points = landmarks(head_rotation(0.1, 0.3), np.array([50, 0, 800.0]))
    hidden = points + 30 * (mean_face_mm()[:, 1:2] > 40)
    np.testing.assert_allclose(fit_head_pose(hidden, CAMERA).origin_cam_mm, fit_head_pose(points, CAMERA).origin_cam_mm)


def test_lens_distortion_is_undone():
    camera = Camera(CAMERA.matrix, np.array([-0.25, 0.05, 0, 0, 0]))
    origin_mm = np.array([450, 150, 900.0])
    points = landmarks(np.eye(3), origin_mm, camera)
    assert fit_head_pose(points, camera).origin_cam_mm == pytest.approx(origin_mm, rel=0.03)
    assert fit_head_pose(points, CAMERA).origin_cam_mm[2] > 1.1 * origin_mm[2]
