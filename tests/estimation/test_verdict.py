import numpy as np
import pytest

from gazeline import Gazes, draw_gazes
from gazeline.estimation.lids import LidWatcher
from gazeline.estimation.model import Prediction
from gazeline.estimation.verdict import eyes_in_frame, head_direction, is_plainly_turned_away, judge
from gazeline.geometry.angles import angles_from_vector, head_rotation, vector_from_angles

NAN = np.nan


def toward(yaw_deg):
    return vector_from_angles(0, np.radians([yaw_deg]))


def verdict(gaze=0, head=0, error=8, opening=(1, 1), seen=(1, 1), shut=0, in_frame=(True, True)):
    error, opening, seen, shut = (np.array([value], float) for value in (error, opening, seen, [shut]))
    prediction = Prediction(toward(gaze), error, opening, toward(head), seen, shut, np.zeros((1, 0)))
    status, eyes_open = judge(prediction, toward(head), np.array([in_frame]))
    return status[0], eyes_open[0]


@pytest.mark.parametrize(
    ("case", "status", "eyes_open"),
    [
        ({}, "ok", (1, 1)),
        ({"opening": (0.4, 0.4)}, "ok", (0.4, 0.4)),
        ({"opening": (0.1, 0.1), "shut": 0.9, "error": 40}, "eyes_closed", (0.1, 0.1)),
        ({"seen": (0, 1)}, "ok", (NAN, 1)),
        ({"in_frame": (True, False)}, "ok", (1, NAN)),
        ({"seen": (0, 0), "shut": 0.9}, "eyes_hidden", (NAN, NAN)),
        ({"in_frame": (False, False)}, "eyes_hidden", (NAN, NAN)),
        ({"error": 26}, "eyes_hidden", (1, 1)),
        ({"gaze": -30, "head": 30}, "eyes_hidden", (1, 1)),
        ({"gaze": 70, "head": 75}, "turned_away", (NAN, NAN)),
        ({"gaze": -5, "head": 58}, "turned_away", (NAN, NAN)),
        ({"seen": (NAN, NAN), "shut": NAN, "opening": (0.4, 0.4)}, "eyes_closed", (0.4, 0.4)),
        ({"seen": (NAN, NAN), "shut": NAN, "opening": (NAN, NAN), "error": NAN}, "ok", (NAN, NAN)),
    ],
)
def test_each_reason_for_having_no_gaze(case, status, eyes_open):
    np.testing.assert_equal(verdict(**case), (status, eyes_open))


@pytest.mark.parametrize(("network", "landmarks", "result"), [(12, 15, 14), (-30, 57, 76.5), (NAN, -30, -32)])
def test_the_landmarks_decide_a_profile(network, landmarks, result):
    head = head_direction(toward(network), toward(landmarks))
    assert np.degrees(angles_from_vector(head).yaw_rad) == pytest.approx(result)


def test_an_eye_on_the_very_edge_is_not_in_the_frame():
    eyes_px = np.array([[[100, 3], [160, 30]], [[-9, 50], [300, 50]]])
    assert eyes_in_frame(eyes_px, np.array([200, 200]), np.array([[320, 240]] * 2)).tolist() == [
        [False, False],
        [False, True],
    ]


def test_neither_eye_of_a_face_that_the_edge_halves_is_in_the_frame():
    eyes_px = np.array([[[-35, 50], [45, 50]], [[275, 50], [355, 50]]])
    assert not eyes_in_frame(eyes_px, np.array([200, 200]), np.array([[320, 240]] * 2)).any()


@pytest.mark.parametrize(
    ("right", "left", "closed"),
    [
        ([1, 1, 0.8, 0.5, 0.55, 0.9, 1], None, [3, 4]),  # half a blink
        ([1, 1, 0.7, 0.7, 1], [1, 1, 0.2, 0.2, 1], [2, 3]),  # an uneven one
        ([1, 1, 1, 1, 1], [1, 1, 0.1, 0.1, 1], []),  # a wink
        (np.linspace(1, 0.4, 15), None, []),  # a look down
        ([0.45, 0.45, 0.25, 0.45], None, []),  # narrow eyes that waver
    ],
)
def test_lids_that_drop_quickly_take_the_gaze(right, left, closed):
    watcher, pairs = LidWatcher(), np.c_[right, right if left is None else left]
    frames = [Gazes.of(eyes_open=[pair, (1, 1)], direction_cam=[(0, 0, -1.0)] * 2) for pair in pairs]
    results = [watcher(gazes, number / 30) for number, gazes in enumerate(frames)]
    assert [number for number, gazes in enumerate(results) if not gazes.has_gaze[0]] == closed
    assert all(gazes.status[0] == ("ok" if gazes.has_gaze[0] else "eyes_closed") for gazes in results)
    assert all(gazes.has_gaze[1] for gazes in results)


def drawn(status="ok", error_deg=5.0):
    face = {"box_px": [[60, 60, 80, 80]], "eyes_px": [[[85, 90], [115, 90]]], "origin_cam_mm": [[0, 0, 600]]}
    gaze = toward(40 if status == "ok" else NAN)
    head = head_rotation(0, [-1.4])
    gazes = Gazes.of(status=[status], error_deg=[error_deg], direction_cam=gaze, cam_from_head=head, **face)
    return draw_gazes(np.zeros((200, 260, 3), np.uint8), gazes)


def test_an_overlay_shows_doubt():
    assert drawn(error_deg=24)[90, 40].max() < 90 < 200 < drawn()[90, 40].max()
    inside = [drawn(status)[70:130, 70:130] for status in ("eyes_closed", "turned_away", "eyes_hidden")]
    assert [part.any() for part in inside] == [True, True, False]
    assert not np.array_equal(*inside[:2])
    assert drawn()[100, 60].any() and not drawn("eyes_hidden")[100, 60].any()


def test_no_answer_could_change_the_verdict_on_a_face_that_the_network_is_spared():
    random, count = np.random.default_rng(0), 2000
    fitted, head, gaze = vector_from_angles(*np.radians(random.uniform(-80, 80, (2, 3, count))))
    spared = is_plainly_turned_away(fitted)
    assert 0.3 < spared.mean() < 0.5
    answers = Prediction(gaze, np.full(count, 5), *random.random((1, count, 2)), head, *random.random((3, count, 2)))
    head_norm = head_direction(head, fitted)
    assert set(judge(answers, head_norm, np.ones((count, 2), bool)).status[spared]) == {"turned_away"}
    np.testing.assert_allclose(head_norm[spared], head_direction(head * NAN, fitted)[spared], atol=1e-9)
