import json
import re
from dataclasses import replace

import numpy as np
import pytest
from calibration.simulated import CORNERS_PX, FIVE_PX, GRID_PX, SCREEN, SETUP, Person, error_deg

from gazeline.calibration.correction import Correction
from gazeline.calibration.fit import fit_calibration, validate
from gazeline.calibration.stored import Calibration, Setup
from gazeline.errors import GazelineError
from gazeline.geometry.camera import Camera
from gazeline.geometry.screen import Screen

FRESH_PX = np.array([(400, 300), (1500, 800), (1500, 250), (450, 850), (960, 700)], float)


@pytest.fixture(scope="module")
def calibration():
    return fit_calibration(Person().looks(GRID_PX), SCREEN, SETUP).calibration


def uncorrected(calibration):
    return replace(calibration, screen=SCREEN, correction=Correction())


def test_offset_gain_and_tilt_are_undone(calibration):
    fresh = Person().looks(FRESH_PX)
    assert error_deg(uncorrected(calibration), fresh) > 5
    assert error_deg(calibration, fresh) < 0.3


def test_the_head_may_move_afterwards(calibration):
    moved = Person().looks(CORNERS_PX, origin_mm=(-80, 0, 680))
    assert error_deg(calibration, moved) < 1


@pytest.mark.parametrize(("gain", "eye_gain"), [(0.85, 1), (1, 0.85), (0.92, 0.92)])
def test_moving_5_cm_and_turning_15_degrees_adds_less_than_half(gain, eye_gain):
    person = Person(gain=gain, eye_gain=eye_gain, noise_deg=2)
    fitted = fit_calibration(person.looks(GRID_PX, frames=20), SCREEN, SETUP).calibration
    still = error_deg(fitted, person.looks(CORNERS_PX, frames=50))
    moved = error_deg(fitted, person.looks(CORNERS_PX, origin_mm=(50, 40, 600), head_yaw_deg=15, frames=50))
    assert moved < 1.5 * still


def test_a_guessed_lens_is_put_down_to_distance_not_to_the_eyes():
    person = Person(gain=1, seen_distance=1.5)
    fitted = fit_calibration(person.looks(GRID_PX), SCREEN, Setup("m", Camera.guess(640, 480))).calibration
    assert fitted.correction.distance_scale < 0.85
    assert error_deg(fitted, person.looks(CORNERS_PX, origin_mm=(50, 40, 600), head_yaw_deg=15)) < 1.5


@pytest.mark.parametrize("targets_px", [FIVE_PX, GRID_PX], ids=["five", "nine"])
def test_few_noisy_photos_help_and_the_reported_error_is_honest(targets_px):
    before, after, reported = [], [], []
    for seed in range(8):
        person = Person(noise_deg=2.5, seed=seed)
        fitted = fit_calibration(person.looks(targets_px), SCREEN, SETUP).calibration
        fresh = person.looks(np.tile(GRID_PX, (3, 1)))
        before.append(error_deg(uncorrected(fitted), fresh))
        after.append(error_deg(fitted, fresh))
        reported.append(fitted.error.deg)
    assert np.mean(after) < 0.7 * np.mean(before)
    assert 0.85 < np.mean(reported) / np.mean(after) < 1.35


def test_the_error_is_the_same_distance_in_each_unit(calibration):
    exact = Person(offset_deg=(0, 0), gain=1, tilt_deg=0).look((960, 160))
    error = validate(uncorrected(calibration), replace(exact, target_px=np.array([1160, 160]))).error
    assert error == pytest.approx((np.degrees(np.arctan(50 / 600)), 50, 200))


def test_a_look_elsewhere_is_ignored_and_named():
    person = Person(noise_deg=1)
    looks = person.looks(GRID_PX)
    looks[2] = replace(person.look((300, 900)), target_px=GRID_PX[2], name="third")
    report = fit_calibration(looks, SCREEN, SETUP)
    assert [check.samples.name for check in report.outliers] == ["third"]
    assert "third" in report.warnings[0]
    assert error_deg(report.calibration, Person().looks(FRESH_PX)) < 1


def test_glances_within_a_look_are_ignored():
    person, looks = Person(noise_deg=0.5), []
    for look in person.looks(GRID_PX, frames=20):
        look.gaze_cam[:5] = person.look((look.target_px[0], 2500), frames=5).gaze_cam
        looks.append(look)
    assert error_deg(fit_calibration(looks, SCREEN, SETUP).calibration, Person().looks(FRESH_PX)) < 0.4


def test_repeats_of_a_target_are_left_out_together():
    looks = Person(noise_deg=2.5).looks(FIVE_PX)
    once, repeated = (fit_calibration(looks * count, SCREEN, SETUP).calibration.error.deg for count in (1, 6))
    assert repeated > 0.95 * once


def relabelled(targets_px, labels_px):
    looks = Person(noise_deg=1).looks(targets_px)
    return [replace(look, target_px=label) for look, label in zip(looks, labels_px, strict=True)]


@pytest.mark.parametrize(
    ("targets_px", "labels_px", "advice"),
    [
        (CORNERS_PX, CORNERS_PX, "too few targets: 4"),
        (np.tile(GRID_PX[[0, 2, 7]], (3, 1)), np.tile(GRID_PX[[0, 2, 7]], (3, 1)), "too few targets: 3"),
        (GRID_PX, np.linspace((100, 100), (1800, 1000), 9), "one line"),
        (GRID_PX, GRID_PX * (-1, 1) + (1920, 0), "add --mirrored"),
        (GRID_PX, GRID_PX * (1, -1) + (0, 1080), "count down"),
        (GRID_PX, GRID_PX[[4, 8, 0, 2, 6, 1, 5, 3, 7]], "poor fit"),
        (np.tile(GRID_PX[4], (9, 1)), GRID_PX, "poor fit"),
    ],
    ids=["four", "repeats", "line", "mirrored", "upside-down", "shuffled", "staring"],
)
def test_useless_looks_are_refused_with_advice(targets_px, labels_px, advice):
    with pytest.raises(GazelineError, match=advice):
        fit_calibration(relabelled(targets_px, labels_px), SCREEN, SETUP)


def test_a_rough_fit_is_kept_with_advice():
    report = fit_calibration(Person(noise_deg=5).looks(GRID_PX, frames=9), SCREEN, SETUP)
    assert "poor fit: light the face" in report.warnings[-1]


def test_blinks_and_no_faces_pass_through(calibration):
    look = Person().look((500, 500), frames=2)
    look.gaze_cam[0] = np.nan
    gaze = calibration.correct(look.origin_cam_mm, look.gaze_cam, look.cam_from_head)
    assert np.isnan(calibration.screen_px(look.origin_cam_mm, gaze)).tolist() == [[True] * 2, [False] * 2]
    assert calibration.correct(look.origin_cam_mm[:0], look.gaze_cam[:0], look.cam_from_head[:0]).shape == (0, 3)


def test_the_file_gives_the_same_calibration(calibration, tmp_path):
    calibration.save(tmp_path / "anna.json")
    loaded = Calibration.load(tmp_path / "anna.json")
    assert replace(loaded, setup=SETUP) == calibration
    assert loaded.setup.conflict(Setup("test-model", Camera.pinhole(1400, 1280, 960))) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "upgrade"),
        ({"screen": {}}, "damaged"),
        ({"seat_cam_mm": [0, 0, 0]}, "damaged"),
        ({"correction": {"gain": [1, float("nan")]}}, "damaged"),
        ({"left_out_error": {}}, "`deg`"),
        ({"signature": [1, 2]}, "signature"),
        ({"adaptation": {"anchors": [[1, 2]], "weights_rad": [], "reach": 1}}, "adaptation"),
    ],
)
def test_a_bad_file_is_refused(calibration, tmp_path, change, cause):
    (tmp_path / "anna.json").write_text(json.dumps(calibration.to_dict() | change))
    with pytest.raises(GazelineError, match=rf"anna\.json.*{cause}"):
        Calibration.load(tmp_path / "anna.json")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "other"}, "test-model, not other"),
        ({"camera": Camera.guess(1280, 720)}, "640×480.*1280×720"),
        ({"camera": Camera.pinhole(500, 640, 480)}, "focal length 500"),
        ({"mirrored": True}, "without --mirrored"),
    ],
)
def test_another_model_camera_or_mirroring_is_named(change, cause):
    assert re.search(cause, SETUP.conflict(replace(SETUP, **change)))


def test_weights_count_and_their_name_does_not():
    made = replace(SETUP, model_sha256="ab12")
    assert "other weights" in made.conflict(replace(made, model_sha256="cd34"))
    assert made.conflict(replace(made, model="renamed")) is None


ROW_PX = GRID_PX[3:6]


def test_left_centre_and_right_give_a_horizontal_fit_and_say_so():
    report = fit_calibration(Person(gain=0.7, noise_deg=0.5).looks(ROW_PX, frames=9), SCREEN, SETUP)
    assert "horizontal" in report.warnings[0]
    assert error_deg(report.calibration, Person(gain=0.7).looks([(400, 540), (1500, 540)])) < 0.7


@pytest.mark.parametrize(("seen_px", "advice"), [(ROW_PX[::-1], "add --mirrored"), (ROW_PX[[1, 1, 1]], None)])
def test_a_row_that_the_eyes_did_not_follow_is_refused(seen_px, advice):
    with pytest.raises(GazelineError, match=advice):
        fit_calibration(relabelled(seen_px, ROW_PX), SCREEN, SETUP)


def test_a_screen_of_unknown_size_is_estimated_and_pixels_stay_right():
    report = fit_calibration(Person(gain=1).looks(GRID_PX), Screen.guess(SCREEN.size_px), SETUP)
    assert 17 < report.calibration.screen.diagonal_inches < SCREEN.diagonal_inches
    assert "estimated as" in report.warnings[0]
    assert max(validate(report.calibration, look).error.px for look in Person(gain=1).looks(FRESH_PX)) < 25


def bent(targets_px):
    """Estimates that bow in a way that no gain can undo, with features that show where the eyes point."""
    for x_px, y_px in targets_px:
        across, down = (x_px - 960) / 840, (y_px - 540) / 450
        look = Person().look((x_px + 120 * across * down, y_px + 150 * across**2))
        yield replace(look, target_px=np.array([x_px, y_px]), features=np.array([[across, down]]))


def test_adapting_the_features_removes_what_the_gains_cannot_and_is_saved(tmp_path):
    plain = fit_calibration([replace(look, features=None) for look in bent(GRID_PX)], SCREEN, SETUP).calibration
    fit_calibration(list(bent(GRID_PX)), SCREEN, SETUP).calibration.save(tmp_path / "anna.json")
    adapted, fresh = Calibration.load(tmp_path / "anna.json"), list(bent(FRESH_PX))
    assert error_deg(adapted, fresh) < 0.5 * error_deg(plain, fresh)
    assert adapted.adaptation.angles_rad(np.array([[9.0, 9.0]])) == pytest.approx(0)


def test_the_calibrated_bound_holds_four_times_in_five_and_grows_in_poses_never_shown():
    inside = []
    for seed in range(6):
        person = Person(noise_deg=1.5, seed=seed)
        fitted = fit_calibration(person.looks(GRID_PX), SCREEN, SETUP).calibration
        for look in person.looks(np.tile(FRESH_PX, (6, 1))):
            bound_deg = fitted.coverage.error_deg(look.seen, np.array([7.0]), fitted.error.deg)
            inside.append(validate(fitted, look).error.deg < bound_deg[0])
    assert 0.75 < np.mean(inside) < 0.95
    turned = person.look((960, 540), head_yaw_deg=30).seen
    assert fitted.coverage.error_deg(turned, np.array([7.0]), fitted.error.deg) > 1.5 * bound_deg
    assert fitted.coverage.error_deg(look.seen, np.array([30.0]), fitted.error.deg) > 25
