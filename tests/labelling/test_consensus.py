import numpy as np
import pytest

from gazeline.labelling.consensus import agree
from gazeline.labelling.dark_lenses import dark_lens_teacher
from gazeline.labelling.eye_contact import LENS_DEG, find_eye_contact
from gazeline.labelling.opinion import Faces, Opinion, on_both_sides

COUNT = 3000


@pytest.fixture
def crowd():
    """The true gaze and head of snapshots, of which the first third look into the lens."""
    rng = np.random.default_rng(0)
    gaze_deg = rng.normal((-6, 0), (14, 22), (COUNT, 2))
    gaze_deg[: COUNT // 3] = LENS_DEG
    return rng, gaze_deg, rng.normal(0, (6, 12), (COUNT, 2))


def test_the_peak_shows_who_looks_into_the_lens_and_which_teacher_follows_the_head(crowd):
    rng, gaze_deg, head_deg = crowd
    gazes_deg = gaze_deg + rng.normal(0, 3, (2, COUNT, 2))
    gazes_deg[1, :, 1] += 0.3 * head_deg[:, 1]
    chance, leaks = find_eye_contact(gazes_deg, head_deg[:, 1], np.ones(COUNT, bool))
    assert leaks == pytest.approx([0, 0.3], abs=0.03)
    assert chance.mean() == pytest.approx(1 / 3, abs=0.02)
    assert chance[: COUNT // 3].mean() > 0.85 > 0.1 > chance[COUNT // 3 :].mean()


def test_an_error_that_goes_with_appearance_is_removed_at_every_gaze(crowd):
    rng, gaze_deg, head_deg = crowd
    child = rng.random(COUNT) < 0.25
    read_deg = gaze_deg + rng.normal(0, 2, (COUNT, 2)) - np.c_[5 * child, np.zeros(COUNT)]
    appearance = child[:, None] + rng.normal(0, 0.3, (COUNT, 40))
    misses = [
        (agree(opinions, head_deg, snapshots=True).gaze_deg - gaze_deg)[COUNT // 3 :, 0]
        for opinions in ([Opinion(read_deg)], [Opinion(read_deg), Opinion(appearance=appearance)])
    ]
    before, after = (miss[child[COUNT // 3 :]].mean() - miss[~child[COUNT // 3 :]].mean() for miss in misses)
    assert before < -4.5
    assert abs(after) < 1


def test_people_at_a_screen_are_not_taken_to_look_into_the_lens(crowd):
    rng, _, head_deg = crowd
    at_screen_deg = rng.normal((-9, 0), 2, (COUNT, 2))
    np.testing.assert_allclose(agree([Opinion(at_screen_deg)], head_deg).gaze_deg, at_screen_deg)


def test_the_stated_error_is_near_the_true_one(crowd):
    rng, gaze_deg, head_deg = crowd
    gazes_deg = gaze_deg + 5 * (rng.normal(0, 3**-0.5, (COUNT, 2)) + rng.normal(0, 1.5**-0.5, (2, COUNT, 2)))
    labels = agree([Opinion(one) for one in gazes_deg], head_deg)
    assert labels.error_deg.mean() == pytest.approx(np.linalg.norm(labels.gaze_deg - gaze_deg, axis=1).mean(), rel=0.07)


def test_a_teacher_may_abstain():
    labels = agree([Opinion(np.array([[0, 50.0], [np.nan] * 2])), Opinion(np.full((2, 2), np.nan))], np.zeros((2, 2)))
    np.testing.assert_equal(labels.gaze_deg, [[0, 50], [np.nan] * 2])
    assert labels.error_deg[0] == 8


def test_a_profile_has_its_full_turn_no_gaze_and_one_eye():
    labels = agree([Opinion(np.zeros((2, 2)), eyes_seen=np.ones((2, 2)))], np.array([[0, 0], [0, 57.0]]))
    assert labels.head_deg[1, 1] > 75
    assert np.isnan(labels.gaze_deg).all(1).tolist() == [False, True]
    assert labels.eyes_seen.tolist() == [[1, 1], [0, 1]]


def test_sunglasses_leave_no_gaze():
    images = np.full((3, 224, 224, 3), 150, np.uint8)
    images[1, 60:110], images[2, 60:110, :112] = 25, 25
    lenses = dark_lens_teacher(Faces(images, np.tile([[62.0, 80], [162, 80]], (3, 1, 1)), np.zeros((3, 2)), 1.6))
    labels = agree([Opinion(np.zeros((3, 2))), lenses], np.zeros((3, 2)))
    assert labels.eyes_seen.tolist() == [[1, 1], [0, 0], [1, 1]]
    assert np.isnan(labels.gaze_deg[:, 0]).tolist() == [False, True, False]


def test_mirroring_cancels_a_lean_and_keeps_each_eye_on_its_side():
    def teacher(faces):
        brightness = np.stack([half.mean((1, 2, 3)) for half in np.split(faces.images_rgb, 2, 2)], 1) / 255
        return Opinion(gaze_deg=faces.head_deg + 4, eyes_open=brightness)

    images = np.zeros((1, 8, 8, 3), np.uint8)
    images[:, :, :4] = 255
    opinion = on_both_sides(teacher, Faces(images, np.array([[[2.0, 3], [5, 3]]]), np.array([[1.0, 10]]), 1.6))
    assert (opinion.gaze_deg.tolist(), opinion.eyes_open.tolist()) == ([[5, 10]], [[1, 0]])
