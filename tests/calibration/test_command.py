"""From rendered photos and video, through the shipped model, to points on the screen."""

import csv
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image
from rendered_sitter import GRID_PX, SCREEN_MM, SCREEN_PX, WEBCAM, looking_at

import gazeline
from gazeline.cli.calibrate import parse_pair
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator

SCREEN = gazeline.Screen(SCREEN_PX, SCREEN_MM)
SIZES = ("--screen-px", "{}x{}".format(*SCREEN_PX), "--screen-mm", "{}x{}".format(*SCREEN_MM))
FOUR_DEGREES_PX = 110


def run(*arguments, folder):
    command = [sys.executable, "-c", "from gazeline.cli.app import main; main()", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def write_photos(folder, images):
    (folder / "photos").mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / "photos" / f"{number}.png", compress_level=1)
    lines = [f"{number}.png;{x:.1f};{y:.1f}".replace(".0", ",0") for number, (x, y) in enumerate(GRID_PX)]
    (folder / "targets.csv").write_text("\n".join(["Anna's targets", "Source;X (px);Y (px)", *lines]))
    return folder / "photos", folder / "targets.csv"


def beside_a_bystander(target_px):
    """The participant on the image's left. The bystander is nearer, and looks at one point throughout."""
    image = looking_at(target_px, (-200, -10, 800))
    image[:, 320:] = looking_at((100, 600), (170, -10, 680))[:, 320:]
    return image


def miss_px(calibration, image, target_px, **options):
    gazes = GazeEstimator(calibration=calibration, **options).photo(image)
    return np.linalg.norm(gazes.screen_px - target_px, axis=1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_photos(folder, [looking_at(target, closed=float(number == 5)) for number, target in enumerate(GRID_PX)])
    WEBCAM.save(folder / "camera.yaml")
    options = "--targets", "targets.csv", *SIZES, "--camera", "camera.yaml", "-o", "anna.json"
    return folder, run("calibrate", "photos", *options, folder=folder)


def test_the_command_reports_the_error_the_blink_and_a_picture(study):
    folder, result = study
    assert result.returncode == 0, result.stderr
    error = gazeline.Calibration.load(folder / "anna.json").error
    assert error.deg < 4
    assert f"{error.deg:.1f}°, {error.mm:.0f} mm, {error.px:.0f} px" in result.stdout
    assert "no open eyes were seen for 5.png" in result.stderr
    assert Image.open(folder / "anna-errors.png").width > 1000


def test_predict_fills_the_screen_columns_with_the_calibrations_camera_and_refuses_another(study):
    folder, _ = study
    Image.fromarray(looking_at((900, 500), (50, 0, 560))).save(folder / "on.png")
    Image.fromarray(looking_at((640, -350))).save(folder / "over.png")
    predict = "predict", "on.png", "over.png", "--calibration", "anna.json"
    result = run(*predict, "--camera", "camera.yaml", folder=folder)
    on, over = csv.DictReader(result.stdout.splitlines())
    assert [float(on["screen_x_px"]), float(on["screen_y_px"])] == pytest.approx([900, 500], abs=FOUR_DEGREES_PX)
    assert (on["on_screen"], over["on_screen"], result.stderr) == ("1", "0", "")
    assert run(*predict, folder=folder).stdout == result.stdout
    gazeline.Camera.pinhole(500, 640, 480).save(folder / "wide.yaml")
    refused = run(*predict, "--camera", "wide.yaml", folder=folder)
    assert (refused.returncode, refused.stdout) == (1, "") and "another camera" in refused.stderr


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (("-o", "targets.csv"), 2, "is an input"),
        (("--picture", "photos/0.png"), 2, "is an input"),
        (("--screen-mm", "42x23"), 2, "millimetres"),
        (("--screen-px", "1280"), 2, "two numbers"),
        (("--mirrored",), 1, "leave out --mirrored"),
    ],
)
def test_a_failure_is_one_line_and_destroys_nothing(study, options, status, cause):
    folder, _ = study
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    result = run("calibrate", "photos", "--targets", "targets.csv", *SIZES, "-o", "anna.json", *options, folder=folder)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize("text", ["52.5x30", "52,5 X 30", "52.5×30", "52.5, 30"])
def test_pairs_as_people_type_them(text):
    assert parse_pair(text, "", "") == (52.5, 30)


def test_a_mirrored_recording(tmp_path):
    inputs = write_photos(tmp_path, [looking_at(target)[:, ::-1] for target in GRID_PX])
    with pytest.raises(GazelineError, match="add --mirrored"):
        gazeline.calibrate(*inputs, SCREEN)
    calibration = gazeline.calibrate(*inputs, SCREEN, mirrored=True).calibration
    assert miss_px(calibration, looking_at((200, 200))[:, ::-1], (200, 200)) < FOUR_DEGREES_PX


def test_a_bystander_is_neither_calibrated_nor_given_a_screen_point(tmp_path):
    calibration = gazeline.calibrate(*write_photos(tmp_path, map(beside_a_bystander, GRID_PX)), SCREEN).calibration
    image = beside_a_bystander((900, 300))
    raw, gazes = GazeEstimator().photo(image), GazeEstimator(calibration=calibration).photo(image)
    bystander = gazes.origin_cam_mm[:, 0] > 0
    assert sorted(bystander) == [False, True]
    assert np.isnan(gazes.screen_px[:, 0]).tolist() == bystander.tolist()
    np.testing.assert_allclose(gazes.direction_cam[bystander], raw.direction_cam[bystander])
    assert np.isnan(miss_px(calibration, looking_at((100, 600), (170, -10, 680)), (0, 0))).tolist() == [True]


def test_a_video_with_blinks_and_eyes_that_arrive_late(tmp_path):
    with av.open(tmp_path / "video.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 10, width=640, height=480, bit_rate=4_000_000)
        for number, target in enumerate(GRID_PX):
            late, there, blink = looking_at(GRID_PX[number - 1]), looking_at(target), looking_at(target, closed=1)
            for image in [late] * 5 + [there, blink, there, there, there]:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        video.mux(stream.encode())

    def calibrated(per_second):
        lines = [f"{x},{y},{n * per_second},{(n + 1) * per_second}" for n, (x, y) in enumerate(GRID_PX)]
        (tmp_path / "targets.csv").write_text("\n".join(["x_px,y_px,start_s,end_s", *lines]))
        return gazeline.calibrate(tmp_path / "video.mp4", tmp_path / "targets.csv", SCREEN)

    report = calibrated(1)
    assert (len(report.checks), report.warnings) == (9, [])
    assert miss_px(report.calibration, looking_at((1000, 250)), (1000, 250)) < FOUR_DEGREES_PX
    with pytest.raises(GazelineError, match="give times in seconds"):
        calibrated(1000)
