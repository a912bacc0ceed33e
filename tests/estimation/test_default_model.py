"""The whole path with the shipped weights, on a real portrait and on renders of it with known gaze."""

from functools import cache

import numpy as np
import pytest
from face_scenes import scene
from rendered_sitter import WEBCAM, astronaut

from gazeline.estimation.estimator import GazeEstimator
from gazeline.geometry.angles import angle_between_deg, head_rotation, vector_from_angles
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

estimator = cache(GazeEstimator)


def rendered(pitch_deg=0, yaw_deg=0, head_deg=(0, 0), closed=(0, 0), model=None):
    pose = HeadPose(head_rotation(*np.radians(head_deg)), np.array([0, 0, 550.0]))
    gaze_cam = vector_from_angles(*np.radians([pitch_deg, yaw_deg]))
    return estimator(model, camera=WEBCAM)(
        render(astronaut(), Scene(pose, gaze_cam, closed=closed, variety=0), WEBCAM).image_rgb
    )


def test_looking_left_changes_yaw_and_looking_up_pitch():
    left, right, up, down = rendered(0, 20), rendered(0, -20), rendered(15, 0), rendered(-15, 0)
    assert left.yaw_deg[0] - right.yaw_deg[0] > 28 and abs(left.pitch_deg[0] - right.pitch_deg[0]) < 4
    assert up.pitch_deg[0] - down.pitch_deg[0] > 18 and abs(up.yaw_deg[0] - down.yaw_deg[0]) < 4


@pytest.mark.parametrize("head_deg", [(0, 30), (0, -30), (20, 0)])
def test_the_head_turns_while_the_gaze_stays(head_deg):
    gazes = rendered(head_deg=head_deg)
    assert gazes.head_deg[0, :2] - rendered().head_deg[0, :2] == pytest.approx(head_deg, abs=6)
    # Only weights that knew nothing but renders share the renderer's idea of a level head.
    assert rendered(head_deg=head_deg, model="ares-gaze-small.0.2.0").head_deg[0, :2] == pytest.approx(head_deg, abs=6)
    assert gazes.lens_angle_deg[0] < 10


def test_only_a_blink_has_no_gaze():
    wink = rendered(closed=(1, 0))
    assert [g.status[0] for g in (rendered(closed=(1, 1)), wink, rendered(-30))] == ["eyes_closed", "ok", "ok"]
    assert wink.eyes_open[0, 0] < 0.5 < wink.eyes_open[0, 1]


def test_a_mirrored_photo_negates_yaw():
    image = scene((200, 140, 1.5, 5))
    plain, mirrored = estimator()(image), estimator()(image[:, ::-1])
    assert (mirrored.pitch_deg[0], -mirrored.yaw_deg[0]) == pytest.approx(
        (plain.pitch_deg[0], plain.yaw_deg[0]), abs=0.7
    )


@pytest.mark.parametrize("way", ["photo", "step"])
def test_a_still_portrait_jitters_by_under_a_degree(way):
    random, estimate = np.random.default_rng(0), getattr(GazeEstimator(estimator().model), way)
    shifted = (scene((320 + x, 150 + y, 1.6)) for x, y in random.integers(-1, 2, (40, 2)))
    noisy = (np.clip(image + random.normal(0, 3, image.shape), 0, 255).astype(np.uint8) for image in shifted)
    directions = np.array([estimate(image).direction_cam[0] for image in noisy])
    assert np.sqrt(np.mean(angle_between_deg(directions, directions.mean(0)) ** 2)) < 1
