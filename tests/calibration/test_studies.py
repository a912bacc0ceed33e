"""Calibrations as studies collect them: odd clocks, a clip for each target, a look at the lens, many people."""

import csv
import re
import shutil

import numpy as np
import pytest
from calibration.sittings import FIVE_PX, FOUR_DEGREES_PX, PIXELS, save_sitting, save_video, seen_at, status_of
from face_scenes import save_model, scene
from PIL import Image
from rendered_sitter import GRID_PX, SCREEN_MM, SCREEN_PX

import gazeline
from gazeline.calibration.matching import CalibrationFolder
from gazeline.errors import GazelineError
from gazeline.geometry.angles import vector_from_angles

SCREEN = gazeline.Screen(SCREEN_PX, SCREEN_MM)


def point_px(calibration, target_px):
    return gazeline.GazeEstimator(calibration=calibration).photo(seen_at(*target_px)).screen_px[0]


@pytest.mark.parametrize(("table_start_s", "clock"), [(0, "as a player shows"), (1, "as the time_s")])
def test_times_may_be_a_players_or_the_tables(tmp_path, table_start_s, clock):
    report = gazeline.calibrate(*save_sitting(tmp_path / "a.mkv", start_s=1, table_start_s=table_start_s), SCREEN)
    assert len(report.checks) == 5 and clock in report.warnings[0]
    assert point_px(report.calibration, GRID_PX[5]) == pytest.approx(GRID_PX[5], abs=FOUR_DEGREES_PX)


def test_three_clips_in_a_row_on_a_screen_of_unknown_size(tmp_path, capsys):
    for name, point in zip(("left", "centre", "right"), GRID_PX[3:6], strict=True):
        save_video(tmp_path / f"{name}.mp4", [seen_at(*GRID_PX[4]), seen_at(*point), seen_at(*point)])
    (tmp_path / "t.csv").write_text("source,x_px,y_px\ncentre,640,360\nleft,80,360\nright.mp4,1200,360")
    assert not status_of("calibrate", tmp_path, "--targets", tmp_path / "t.csv", *PIXELS, "-o", tmp_path / "c.json")
    notes = capsys.readouterr().err
    assert "the fit is horizontal" in notes and "size was not given, and is estimated as" in notes
    assert point_px(tmp_path / "c.json", GRID_PX[8])[0] == pytest.approx(1200, abs=1.5 * FOUR_DEGREES_PX)


def test_a_study_lists_who_failed_and_keeps_earlier_batches(tmp_path, capsys):
    study, folder = tmp_path / "study", tmp_path / "study" / "cal"
    save_sitting(study / "p1/dots.mp4")
    save_sitting(study / "p2/dots.mp4", [FIVE_PX[2]] * 5)
    save_video(study / "p3/task.mp4", [seen_at(*FIVE_PX[2])])
    options = *PIXELS, "--screen-inches", "18,8", "-o", f"{folder}/"
    assert status_of("calibrate", study, *options) == 1
    out, err = capsys.readouterr()
    assert "Calibrated 1 of 2 participants. Failed: p2." in out and "p2: " in err and "task.mp4" in err
    calibrations = CalibrationFolder(folder)
    found = calibrations.find(study / "p1/task.mp4")
    assert gazeline.Calibration.load(found).screen.size_mm == pytest.approx(SCREEN_MM, abs=1)
    with pytest.raises(GazelineError, match="p2 has no calibration"):
        calibrations.find(study / "p2/task.mp4")

    shutil.copy(study / "p1/dots.mp4", study / "p2/dots.mp4")
    assert not status_of("calibrate", study / "p2", *options)
    rows = list(csv.DictReader((folder / "calibrations.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["participant"], row["problem"], float(row["error_deg"]) < 5) for row in rows] == [
        ("p1", "", True),
        ("p2", "", True),
    ]

    (study / "p1/dots.csv").write_text("start_s,end_s,x_px\n0,1,5")
    assert status_of("calibrate", study / "p1", *options) == 1
    assert sorted(path.name for path in folder.glob("p1.*")) == ["p1.json.earlier1"]


@pytest.fixture
def biased_model(tmp_path):
    """It reads every look into the lens as several degrees too high."""
    return save_model(tmp_path / "biased.onnx", gaze=vector_from_angles(np.radians(5), 0).tolist())


def test_a_look_at_the_lens_corrects_each_of_two_people(tmp_path, biased_model, capsys):
    image = scene((150, 150), other=[(480, 160)])
    clip, options = save_video(tmp_path / "talk.mp4", [scene()] * 2 + [image] * 3), ("--model", biased_model)
    times = "--start-s", 1, "--end-s", 2.5
    assert not status_of("calibrate", clip, "--at-lens", *times, *options, "-o", tmp_path / "lens.json")
    printed = re.findall(r"Person \d from the left: corrected by -([\d.]+)° in pitch", capsys.readouterr().out)
    raw_deg = gazeline.predict(image, model=biased_model).lens_angle_deg
    assert list(map(float, printed)) == pytest.approx(raw_deg, abs=0.2) and raw_deg.min() > 4
    gazes = gazeline.predict(image, model=biased_model, calibration=tmp_path / "lens.json")
    assert gazes.lens_angle_deg == pytest.approx([0, 0], abs=0.1) and np.isnan(gazes.screen_px).all()


def test_a_look_elsewhere_is_not_taken_for_one_at_the_lens(tmp_path):
    Image.fromarray(scene((300, 150))).save(tmp_path / "a.png")
    model = save_model(tmp_path / "aside.onnx", gaze=vector_from_angles(np.radians(30), 0).tolist())
    with pytest.raises(GazelineError, match=r"a\.png: .*3\d° from the lens"):
        gazeline.calibrate_at_lens(tmp_path / "a.png", model=model)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "give --targets, or --at-lens"),
        (("--at-lens", *PIXELS), "takes no targets"),
        (("--at-lens", "--start-s", "1"), "needs an --end-s"),
        (("--start-s", "1", "--end-s", "2"), "go with --at-lens"),
        ((*PIXELS, "--screen-inches", "15", "--screen-mm", "330x190"), "not both"),
        ((*PIXELS, "--screen-inches", "2"), "from 4.5 to 500 inches"),
    ],
)
def test_options_that_cannot_work(tmp_path, capsys, options, cause):
    assert status_of("calibrate", "a.mp4", "-o", tmp_path / "c.json", *options) == 2
    assert cause in capsys.readouterr().err
