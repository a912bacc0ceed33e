from functools import partial

import numpy as np
import pytest

from gazeline.datasets.samples import Job, Plan, Sample
from gazeline.datasets.writer import write_store
from gazeline.errors import GazelineError
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.normalization import Normalization
from gazeline.synthesis.augmented import augment_faces, draw_weights
from gazeline.synthesis.covers import cover_eyes
from gazeline.synthesis.eye_marks import EyeMarks
from gazeline.synthesis.eye_warp import EyeMotion, eye_flow, moved_lids
from gazeline.synthesis.head import LID_COLUMNS

ARCH = np.sin(np.linspace(0, np.pi, LID_COLUMNS))
EYE = EyeMarks(np.array([-14.0, 14]), np.array([-5.5 * ARCH, 4.5 * ARCH]), np.array([0, 0, 5.9]))
EYES_PX = np.array([[62.0, 80], [162, 80]])


def _faces(pitches_deg):
    for number, pitch_deg in enumerate(pitches_deg):
        gaze = None if pitch_deg is None else vector_from_angles(np.radians(pitch_deg), 0)
        extra = {"sitting": "007", "right_eye_open": float(number > 0), "left_eye_open": float(number > 0)}
        yield Sample(np.full((224, 224), 99, np.uint8), EYES_PX, gaze, None, f"p{number}", f"{number}.jpg", extra)


def store(folder, pitches_deg):
    return write_store(Plan("csv", [Job(partial(_faces, pitches_deg), 1)], Normalization(), True), folder, 1)


@pytest.mark.parametrize("across_mm", [-4, -1.5, 3])
def test_the_iris_lands_where_the_label_says_and_the_corners_stay(across_mm):
    motion = EyeMotion((across_mm, 0), (1, 1), 0, 0, 0)
    flow = eye_flow(EYE, motion, np.array([-20, across_mm - 5, across_mm, across_mm + 5, 20]), np.zeros(1))
    assert flow[0, 0] == pytest.approx([0, -across_mm, -across_mm, -across_mm, 0], abs=1e-6)
    assert abs(flow[1]).max() < 0.01


@pytest.mark.parametrize("closed", [0, 0.5, 1])
def test_a_blink_takes_its_share_of_the_opening(closed):
    _, (upper, lower) = moved_lids(EYE, EyeMotion((0, 0), (1, 1), 0, 0, 0, closed), np.zeros(1))
    assert lower - upper == pytest.approx(10 * (1 - closed), abs=0.15)


def test_a_cover_hides_the_eyes_that_it_names():
    for seed in range(30):
        image = np.full((224, 224), 120, np.uint8)
        for x, y in EYES_PX.astype(int):
            image[y - 3 : y + 3, x - 3 : x + 3] = 255 * (np.indices((6, 6)).sum(0) % 2)
        covered = cover_eyes(image, EYES_PX, 1.6, np.random.default_rng(seed))
        assert [image[y - 3 : y + 3, x - 3 : x + 3].std() < 60 for x, y in EYES_PX.astype(int)] == covered.tolist()


def test_rare_gazes_and_shut_eyes_are_copied_more_often(tmp_path):
    weights = draw_weights(store(tmp_path, [0] * 40 + [-30]))
    assert weights[0] > 2 * weights[1]
    assert weights[-1] > 4 * weights[1]


def test_copies_keep_their_columns_and_depend_on_the_seed_alone(tmp_path):
    faces = store(tmp_path / "faces", [0, 5, -20])
    a, b, c = (
        augment_faces(faces.folder, 10, tmp_path / n, seed, workers=1) for n, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert (len(a), set(a.columns["sitting"])) == (10, {"007"})
    assert a.columns["pitch_deg"][a.columns["subject"] == "p2"] == pytest.approx(-20, abs=0.5)
    assert np.array_equal(a.eyes_px, b.eyes_px)
    assert not np.array_equal(a.eyes_px, c.eyes_px)


def test_faces_without_labels_are_sent_to_the_teachers(tmp_path):
    with pytest.raises(GazelineError, match="gazeline label"):
        augment_faces(store(tmp_path / "faces", [None, None]).folder, 10, tmp_path / "out")
