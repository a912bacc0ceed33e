"""One person's calibration, and a folder with one for each participant."""

from pathlib import Path

import numpy as np
import pytest
from media.clips import read_csv
from predict.footage import portrait, save_clip, save_photo, visible

import gazeline
from gazeline.batch.overview import read_study
from gazeline.calibration.stored import Correction, Setup


def save_calibration(path, lens_x_px=960, nearer=1):
    """The lens's place shifts every point on the screen, which shows whose calibration was used."""
    estimator = gazeline.GazeEstimator()
    gazes = estimator.photo(portrait())
    seat_mm = tuple((gazes.origin_cam_mm[0] / nearer).tolist())
    setup = Setup(estimator.model.name, gazes.camera, False, estimator.model.sha256)
    screen = gazeline.Screen((1920, 1080), (480, 270), (lens_x_px, 0))
    gazeline.Calibration(screen, Correction(), seat_mm, setup, None).save(path)


def first_x_px(table):
    return float(read_csv(Path(table))[0]["screen_x_px"])


@pytest.fixture
def people(run):
    for name, lens_x_px in ("p1", 500), ("p2", 1500):
        save_clip(f"in/{name}/task.mp4", 2)
        save_calibration(f"cal/{name}.json", lens_x_px)


def test_a_recording_of_someone_else_is_named(run):
    save_clip("in/a.mp4", 2)
    save_calibration("person.json", nearer=4)
    warning, _ = run("in", "-o", "t/", "--calibration", "person.json").errors
    assert "a.mp4: the calibration was not applied" in warning
    assert not any(row["screen_x_px"] for row in read_csv(Path("t/a.csv")))


def test_each_table_of_a_study_depends_on_its_own_calibration_alone(run, people):
    arguments = "in", "-o", "t/", "--calibration", "cal", "--workers", 1
    assert run(*arguments).status == 0
    assert first_x_px("t/p2/task.csv") - first_x_px("t/p1/task.csv") == pytest.approx(1000, abs=0.2)
    assert [table.files["calibration"] for table in read_study("t").tables.values()] == ["p1.json", "p2.json"]
    save_calibration("cal/p2.json", 700)
    assert run(*arguments).errors[-1].startswith("Tables: 1 made, 1 already done")
    assert first_x_px("t/p2/task.csv") - first_x_px("t/p1/task.csv") == pytest.approx(200, abs=0.2)


def test_a_recording_without_a_sound_calibration_fails_alone(run, people):
    save_clip("in/p10/task.mp4", 2)
    Path("cal/p2.json").write_text("{")
    arguments = "in", "-o", "t/", "--calibration", "cal", "--workers", 1, "--overlay", "drawn/"
    result = run(*arguments)
    assert (result.status, visible("t"), visible("drawn")) == (1, ["p1/task.csv", "study.json"], ["p1/task.mp4"])
    assert [sum(cause in line for line in result.errors) for cause in ("no calibration in", "p2.json: not")] == [1, 1]
    save_calibration("cal/p10.json")
    assert run(*arguments).errors[-1].startswith("Tables: 1 made, 1 already done")


@pytest.mark.parametrize("output, table", [("t/", "t/photos.csv"), ("t.csv", "t.csv")])
def test_photos_of_several_people_share_a_table(run, people, output, table):
    photos = [save_photo(f"photos/{name}.png") for name in ("P1_a", "p2_a", "p3_a")]
    result = run("photos", "-o", output, "--calibration", "cal")
    assert (result.status, "p3_a.png: no calibration" in result.errors[0]) == (1, True)
    x_px = [float(row["screen_x_px"]) for row in read_csv(Path(table))]
    assert np.diff(x_px) == pytest.approx([1000], abs=0.2)
    assert gazeline.predict(photos[1], calibration="cal").screen_px[0, 0] == pytest.approx(x_px[1], abs=0.1)
