from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage.data import astronaut

from gazeline.errors import GazelineError
from gazeline.geometry.angles import angle_between_deg, head_angles, head_rotation, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.glasses import sight_behind
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene, random_scene
from gazeline.synthesis.shots import shoot_sample

PX_PER_MM = 4
CAMERA = Camera.pinhole(2000 * PX_PER_MM, 480, 200)


@pytest.fixture(scope="module")
def head():
    """The astronaut with green irises and wide eyes, so that a colour threshold finds them whole."""
    lifted = lift_portrait(astronaut())
    wider = np.array([[-4], [4]]) * np.sin(np.linspace(0, np.pi, lifted.lids_y_mm.shape[-1])).clip(0) ** 0.5
    green = np.tile([0.0, 200, 0], (5, 1))
    return replace(lifted, iris_rgb=green, lids_y_mm=lifted.lids_y_mm + wider, texture_from_head=np.eye(3))


def scene(pitch_deg=0, yaw_deg=0, **options):
    pose = HeadPose(np.eye(3), np.array([0, 0, 2000.0]))
    return Scene(pose, vector_from_angles(*np.radians([pitch_deg, yaw_deg])), **{"variety": 0} | options)


def iris_pixels(head, shown):
    image = render(head, shown, CAMERA).image_rgb.astype(int)
    return image[..., 1] > image[..., 0] + 50


def iris_centre_mm(head, shown):
    halves = np.hsplit(iris_pixels(head, shown), 2)
    points = [np.argwhere(half)[:, ::-1] for half in halves]
    return np.mean([(part.min(0) + part.max(0)) / 2 for part in points], 0) / PX_PER_MM


@pytest.mark.parametrize(("pitch_deg", "yaw_deg"), [(0, 15), (0, -15), (12, 0), (-12, 0)])
def test_the_iris_moves_as_on_a_real_eyeball(head, pitch_deg, yaw_deg):
    moved_mm = iris_centre_mm(head, scene(pitch_deg, yaw_deg)) - iris_centre_mm(head, scene())
    assert moved_mm == pytest.approx(-10.45 * np.sin(np.radians([yaw_deg, pitch_deg])), abs=0.45)


@pytest.mark.parametrize(("dioptres", "eye_deg"), [(0, 10), (-5, 8.8), (3, 10.9)])
def test_eyes_turn_less_behind_a_lens_for_short_sight(dioptres, eye_deg):
    """The ocular rotation factor of spectacle optics, for a lens 27 mm from the eye's pivot."""
    to_lens, gaze = vector_from_angles(0, 0.3), vector_from_angles(np.radians(10), 0.3)
    assert angle_between_deg(sight_behind(gaze, to_lens, dioptres), to_lens) == pytest.approx(eye_deg, abs=0.05)


def test_a_wink_shuts_the_named_eye_only(head):
    right, left = np.hsplit(iris_pixels(head, scene(closed=(1, 0))), 2)
    assert right.sum() == 0 < left.sum()
    assert render(head, scene(closed=(1, 0)), CAMERA).eyes_open == pytest.approx([0, 1], abs=0.02)


def test_openness_is_the_gap_between_the_lids(head):
    narrow = replace(head, lids_y_mm=head.lids_y_mm * 0.45)
    wide, half = (render(narrow, scene(closed=(share, share)), CAMERA).eyes_open for share in (0, 0.5))
    assert (wide < 1).all()
    assert half == pytest.approx(wide / 2, abs=0.05)


def test_the_photographed_eyes_keep_looking_where_the_face_points(head):
    turned = HeadPose(head_rotation(0.1, -0.2), np.array([0, 0, 2000.0]))
    result = render(head, replace(scene(20, 20, own_eyes=True), pose=turned), CAMERA)
    assert angle_between_deg(result.gaze_cam, vector_from_angles(0.1, -0.2)) < 1e-6


def test_a_change_of_gaze_changes_nothing_below_the_eyes(head):
    first, second = (render(head, scene(0, yaw, seed=3, variety=1, glasses=True), CAMERA) for yaw in (-20, 20))
    assert np.array_equal(first.image_rgb[175:], second.image_rgb[175:])
    assert cv2.absdiff(first.image_rgb, second.image_rgb).max() > 50


def test_random_scenes_cover_the_stated_range():
    rng = np.random.default_rng(0)
    scenes = [random_scene(rng, np.array([0, 0, 600.0])) for _ in range(1500)]
    pitch_deg, yaw_deg, _ = np.degrees(head_angles([each.pose.cam_from_head for each in scenes]))
    assert 34 < np.abs(pitch_deg).max() < 35.01
    assert 85 < np.abs(yaw_deg).max() < 90.01
    assert 40 < max(angle_between_deg(each.gaze_cam, -each.pose.cam_from_head[:, 2]) for each in scenes) < 55
    assert {each.closed for each in scenes} >= {(0, 0), (0, 1), (1, 0), (1, 1)}


def test_any_seed_gives_a_finite_sample_with_the_eyes_inside(head):
    for seed in range(150):
        sample = shoot_sample(head, np.random.default_rng(seed), "", grey=bool(seed % 2))
        assert np.linalg.norm(sample.gaze_norm) == pytest.approx(1)
        assert ((sample.eyes_px > 0) & (sample.eyes_px < 224)).all()


def test_a_picture_without_a_face_is_refused():
    with pytest.raises(GazelineError, match="no face"):
        lift_portrait(np.full((200, 200, 3), 90, np.uint8))
