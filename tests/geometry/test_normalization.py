import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.geometry.angles import angles_from_vector, head_rotation, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.crops import CropSpec, cut_crops
from gazeline.geometry.normalization import HeadPose, Normalization, gazes_to_cam, view_face, view_faces

CAMERA = Camera.guess(1280, 720)
METHODS = [Normalization(), Normalization(scaled=True), Normalization("affine")]


def posed(camera, roll_rad=0.3, origin_mm=(90, -40, 600)):
    pose = HeadPose(head_rotation(0.2, -0.4, roll_rad), np.array(origin_mm, float))
    return pose, camera.project(pose.origin_cam_mm + np.outer([-31.5, 31.5], pose.cam_from_head[:, 0]))


@pytest.mark.parametrize(("scaled", "expected_rad"), [(False, (-0.29827, -0.02652)), (True, (-0.26319, -0.02324))])
def test_worked_example_from_mpiifacegaze(scaled, expected_rad):
    centre, target = np.array([27.792112, 23.422692, 524.537075]), np.array([11.040978, 166.869249, -27.728178])
    pose = HeadPose(cv2.Rodrigues(np.array([-0.232179, 0.055685, 0.018205]))[0], centre)
    view = view_face(Normalization(scaled=scaled), CAMERA, pose, [[0, 0], [1, 0]], centre)
    assert angles_from_vector(view.gaze_to_norm(target - centre)) == pytest.approx(expected_rad, abs=1e-5)


def test_affine_puts_the_eyes_where_the_thesis_does_and_turns_the_gaze_with_them():
    view = view_face(Normalization("affine", 112), CAMERA, posed(CAMERA)[0], [[300, 200], [300, 280]])
    assert view.eyes_px / 112 == pytest.approx(np.array([[0.3, 0.35], [0.7, 0.35]]))
    assert view.gaze_to_norm([0, 1, 0]) == pytest.approx([1, 0, 0])


@pytest.mark.parametrize("normalization", METHODS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-3, 3))
def test_gaze_turns_back_and_the_eyes_are_level(normalization, pitch, yaw, roll):
    view = view_face(normalization, CAMERA, *posed(CAMERA, roll))
    gaze = vector_from_angles(pitch, yaw)
    assert gazes_to_cam(view.gaze_to_norm(gaze), view.norm_from_cam, view.depth_scale) == pytest.approx(gaze, abs=1e-9)
    assert view.eyes_px[0, 0] < view.eyes_px[1, 0]
    assert view.eyes_px[0, 1] == pytest.approx(view.eyes_px[1, 1], abs=2)


@pytest.mark.parametrize("normalization", METHODS[::2])
@pytest.mark.parametrize("k1", [0, -0.3])
@pytest.mark.parametrize("origin_mm", [(250, -90, 900), (60, -10, 280)])
def test_marks_on_the_eyes_land_in_the_middle_of_their_crops(normalization, k1, origin_mm):
    camera = Camera(CAMERA.matrix, np.array([k1, 0, 0, 0, 0]))
    pose, eyes_px = posed(camera, origin_mm=origin_mm)
    x, y = np.meshgrid(np.arange(1280), np.arange(720))
    spots = [np.exp(-((x - ex) ** 2 + (y - ey) ** 2) / (4000 / origin_mm[2]) ** 2) for ex, ey in eyes_px]
    view = view_face(normalization, camera, pose, eyes_px)
    face = view.warp((250 * spots[0] + 120 * spots[1]).astype(np.uint8))
    right, left = cut_crops(face, view.eyes_px, CropSpec(equalize_eyes=False))["eyes"].reshape(2, 30, 60)
    assert right.max() > 200 > left.max()
    for eye in (right, left):
        moments = cv2.moments(eye)
        assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(
            (29.5, 14.5), abs=0.15
        )


@pytest.mark.parametrize("k1", [0, -0.3])
@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(-3, 3), st.floats(-300, 300), st.floats(200, 1500))
def test_the_rows_that_are_needed_give_the_crops_of_the_whole_face(k1, roll_rad, x_mm, z_mm):
    camera, spec = Camera(CAMERA.matrix, np.array([k1, 0, 0, 0, 0])), CropSpec(face_px=None, equalize_eyes=False)
    view = view_face(spec.normalization, camera, *posed(camera, roll_rad, (x_mm * z_mm / 600, 0, z_mm)))
    image, rows = np.random.default_rng(0).integers(0, 64, (720, 1280), np.uint8), spec.rows_needed(view.eyes_px)
    whole = cut_crops(view.warp(image), view.eyes_px, spec)["eyes"]
    part = cut_crops(view.warp(image, rows=rows), view.eyes_px - (0, rows.start), spec)["eyes"]
    assert len(rows) < view.size_px / 3
    assert cv2.absdiff(whole, part).max() <= 1


@pytest.mark.parametrize("spec", [CropSpec(), CropSpec(face_grey=True, eye_size_wh=None), CropSpec(face_px=None)])
@pytest.mark.parametrize("shape", [(224, 224), (224, 224, 3)])
def test_crops_have_the_stated_shapes_and_the_spec_survives_json(spec, shape):
    crops = cut_crops(np.zeros(shape, np.uint8), np.array([[60.0, 80], [160, 80]]), spec)
    assert {name: crop.shape for name, crop in crops.items()} == spec.shapes
    assert CropSpec.from_dict(json.loads(json.dumps(spec.to_dict()))) == spec


@pytest.mark.parametrize("normalization", METHODS)
def test_faces_viewed_together_are_viewed_as_each_alone(normalization):
    faces = [posed(CAMERA, roll) for roll in (-2.0, 0.1, 0.7)]
    poses = HeadPose(
        *(np.array([getattr(pose, name) for pose, _ in faces]) for name in ("cam_from_head", "origin_cam_mm"))
    )
    views = view_faces(normalization, CAMERA, poses, np.array([eyes_px for _, eyes_px in faces]))
    for view, face in zip(views, faces, strict=True):
        alone = view_face(normalization, CAMERA, *face)
        for name in "face_from_image", "norm_from_cam", "eyes_px", "depth_scale":
            np.testing.assert_allclose(getattr(view, name), getattr(alone, name), atol=1e-9)
