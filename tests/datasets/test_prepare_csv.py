"""The user's own table, and the command."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from miniatures.files import joined, save_image, save_lines
from miniatures.formats import write_csv
from miniatures.shots import CAMERA, shots

from gazeline.datasets.prepare import prepare
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.angles import angle_between_deg

HEADER = "source,subject,pitch_deg,yaw_deg"


@pytest.fixture
def raw(tmp_path):
    write_csv(tmp_path / "raw", ["ana"], count=2)
    return tmp_path / "raw"


@pytest.fixture
def run(raw, tmp_path):
    def run(*lines, **options):
        if lines:
            save_lines(raw / "labels.csv", lines)
        return prepare("csv", raw, tmp_path / "out", PrepareOptions(**options), workers=1)

    return run


def gazeline(*arguments):
    command = [sys.executable, "-c", "from gazeline.cli.app import main; main()", "prepare", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_table_from_a_spreadsheet_gives_the_same_as_a_clean_one(raw, run):
    clean = run(f"{HEADER},split,lux", "ana/0.jpg,Ana,-10.5,15,train,3.5", "ana/1.jpg,Ana,10,-5.25,val,")
    (raw / "ana/1.jpg").rename(raw / "ana/E\u0301.JPG")
    saved = run(
        "\ufeffStudy 3;;;;;",
        "Subject;Source;Pitch (deg);Yaw (deg);Split;Lux",
        "Ana ;ANA\\0.jpg;-10,5;15;Train;3,5",
        ";;;;;",
        "ana;ana\\\u00e9.jpg;10;-5,25;Validation;",
    )
    for name in clean.columns.keys() - {"source"}:
        np.testing.assert_array_equal(saved.columns[name], clean.columns[name])
    assert saved.columns["lux"][0] == 3.5


@pytest.mark.parametrize("separator, mark", [(",", "."), (";", ",")])
def test_other_columns_are_copied_as_written(run, separator, mark):
    cells = {
        "code": ["007", "12"],
        "serial": ["12345678901234567891", "3"],
        "trial": ["7", "-8"],
        "rating": ["7", ""],
        "lux": ["0.000004", "1.10"],
    }
    rows = [[f"ana/{row}_jpg", "ana", "10", "5", *(column[row] for column in cells.values())] for row in (0, 1)]
    lines = [separator.join(row).replace(".", mark).replace("_jpg", ".jpg") for row in rows]
    data = run(separator.join([*HEADER.split(","), *cells]), *lines)
    with (data.folder / "samples.csv").open() as file:
        written = list(csv.DictReader(file))
    assert {name: [row[name] for row in written] for name in cells} == cells
    assert [data.columns[name].tolist() for name in ("code", "trial", "lux")] == [["007", "12"], [7, -8], [4e-6, 1.1]]


def test_labels_may_be_vectors_or_targets(raw, run):
    expected, pairs = run().gaze_norm, list(enumerate(shots(2)))
    vectors = [f"ana/{number}.jpg,ana,{joined(3 * shot.gaze_cam)}" for number, shot in pairs]
    assert angle_between_deg(run("source,subject,gaze_x,gaze_y,gaze_z", *vectors).gaze_norm, expected).max() < 0.01
    targets = [f"ana/{number}.jpg,ana,{joined(shot.origin_mm + 600 * shot.gaze_cam)}" for number, shot in pairs]
    header = "source,subject,target_x_mm,target_y_mm,target_z_mm"
    assert angle_between_deg(run(header, *targets).gaze_norm, expected).max() < 2
    (raw / "camera.yaml").rename(raw / "webcam.yaml")
    with pytest.raises(GazelineError, match="give --camera"):
        run()
    assert angle_between_deg(run(camera=raw / "webcam.yaml").gaze_norm, expected).max() < 2


def test_unusable_rows_are_counted(raw, run):
    face = shots(1)[0].rgb
    save_image(raw / "blank.jpg", np.zeros_like(face))
    save_image(raw / "square.jpg", face[:, :360])
    save_image(raw / "two.jpg", np.hstack([face[:, 160:400]] * 2))
    rows = [f"{name}.jpg,ana,1,2" for name in ("ana/0", "blank", "square", "two", "gone")]
    data = run(HEADER, *rows, "ana/1.jpg,ana,,")
    assert data.columns["source"].tolist() == ["ana/0.jpg"]
    assert set(data.skipped) == {
        "label is empty",
        "no face found",
        "image has another shape than the camera file's",
        "several faces of similar size",
        "image is missing",
    }


def test_a_changed_label_is_not_taken_from_the_earlier_run(run):
    before = run(HEADER, "ana/0.jpg,ana,0,10").columns["yaw_deg"][0]
    assert run(HEADER, "ana/0.jpg,ana,0,20").columns["yaw_deg"][0] == pytest.approx(before + 10, abs=0.5)


def test_the_camera_file_is_used(raw, run):
    with_file = run().gaze_norm
    (raw / "camera.yaml").unlink()
    guessed = run()
    assert "guessed" in guessed.notes[0]
    assert CAMERA.matrix[0, 0] > max(CAMERA.size_wh)
    assert angle_between_deg(with_file, guessed.gaze_norm).min() > 1


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["source,subject,pitch,yaw", "a.jpg,a,1,2"], "need the columns pitch_deg, yaw_deg"),
        ([HEADER, "a.jpg,a,1,2", "b.jpg,a,up,2"], "line 3: pitch_deg is 'up'"),
        ([HEADER, "a.jpg,a,120,2"], "line 2: pitch_deg must lie within"),
        ([HEADER, "a.jpg,,1,2"], "line 2: subject is empty"),
        ([HEADER, "ana/0.jpg,a,1,2", "./ana/0.JPG,b,3,4"], "line 3: .* already listed on line 2"),
        ([HEADER, *(f"{n}.jpg,a,0.{n}1,-0.{n}2" for n in range(6))], "look like radians"),
        ([f"{HEADER},split", "a.jpg,a,1,2,tset"], "line 2: split is 'tset'"),
        (["source,gaze_x,gaze_y,gaze_z", "a.jpg,0,0,0"], "line 2: the gaze vector is zero"),
        ([HEADER, "gone.jpg,a,1,2"], "no usable samples: 1 image is missing"),
    ],
)
def test_a_wrong_table_is_explained(run, lines, message):
    with pytest.raises(GazelineError, match=message):
        run(*lines)


def test_options_that_cannot_work_are_refused(raw, run):
    with pytest.raises(UsageError, match="--every applies to eyediap, not to csv"):
        run(every=2)
    with pytest.raises(UsageError, match="8 to 2048"):
        run(size=1)
    with pytest.raises(UsageError, match="holds the raw data"):
        prepare("csv", raw / "labels.csv", raw)


def test_the_command_reports_and_exits(raw, tmp_path):
    (raw / "ana/1.jpg").unlink()
    done = gazeline("csv", raw / "labels.csv", "-o", tmp_path / "out", "--normalization", "affine", "--grey")
    assert done.returncode == 0, done.stderr
    assert "Prepared 1 sample of 1 person" in done.stdout
    assert "1  image is missing" in done.stdout
    misspelt, wrong = gazeline("rtgene", raw, "-o", tmp_path / "a"), gazeline("gaze360", raw, "-o", tmp_path / "a")
    assert (misspelt.returncode, misspelt.stderr) == (2, "gazeline: unknown format 'rtgene': choose rt-gene\n")
    assert (wrong.returncode, len(wrong.stderr.splitlines())) == (1, 1)
    assert not (tmp_path / "a").exists()
