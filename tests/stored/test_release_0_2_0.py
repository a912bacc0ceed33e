"""Every kind of record, as release 0.2.0 really wrote it. Never edit or regenerate the files in `0.2.0/`.

They were made in /tmp/lab, from the examples, `drawn_faces` and `rendered_sitter`. Their charts are left out.
The expected values are those that 0.2.0 printed.
"""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from predict.footage import contents

import gazeline
from gazeline.batch.overview import read_study
from gazeline.cli.app import main
from gazeline.datasets.store import PreparedData

STORED = Path(__file__).with_name("0.2.0")
SAMPLE = Path(__file__).parents[2] / "examples/sample.jpg"
TRAINED_WITH = (
    *("init=null", "crop.face_px=null", "crop.eye_size_wh=16,12", "architecture.head_width=8"),
    "architecture.eyes={widths: [8], blocks: [1], attention_stages: [1], heads: 2, stem_width: 8, stem_kernel: 3, "
    "first_stride: 1}",
    *("batch_size=2", "device=cpu", "max_steps=4", "validate_every=2"),
)


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    """A copy, as the working directory."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "lab"))


@pytest.fixture
def command(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gazeline", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code

    return run


def survive(folder, pattern):
    """Whether the bytes of each stored file are still in the folder, under any name."""
    return set(contents(STORED / folder, pattern).values()) <= set(contents(folder).values())


@pytest.mark.parametrize("name", ["table.csv", "table.jsonl", "study/p01/task.csv"])
def test_a_table_is_read_whole(name):
    table = gazeline.read_table(name)
    rows = [json.loads(line) for line in Path("table.jsonl").read_text().splitlines()]
    assert list(table["status"]) == ["ok"] * 4 + ["no_face"]
    for column in rows[0].keys() - {"source", "status", "face_id", "on_screen"}:
        np.testing.assert_array_equal(table[column], np.array([row[column] for row in rows], float))


def test_a_study_is_read_whole():
    study = read_study("study")
    assert {name: (table.frames, table.frames_with_face) for name, table in study.tables.items()} == {
        "p01/task.csv": (5, 4),
        "p02/photos.csv": (1, 1),
    }
    table = study.tables["p01/task.csv"]
    assert (table.origin, table.settings["gazeline"]) == ("/tmp/lab/recordings/p01/task.mp4", "0.2.0")
    assert (study.finished, table.files) == (True, {"model": "ares-gaze-small.onnx"})


def test_a_study_resumes_and_loses_nothing():
    summaries = [gazeline.run_study("recordings", "study", overlay="overlays/", workers=1) for _ in range(2)]
    assert [(one.tables_made, one.tables_kept, one.failures) for one in summaries] == [(2, 0, []), (0, 2, [])]
    assert survive("study", "*.csv")
    assert survive("study", "study.json")
    assert survive("overlays", "*.mp4")
    assert survive("overlays", "*.jpg")


def test_a_second_batch_joins_a_study():
    gazeline.run_study(SAMPLE, "study")
    releases = {name: table.settings["gazeline"] for name, table in read_study("study").tables.items()}
    assert releases == {"p01/task.csv": "0.2.0", "p02/photos.csv": "0.2.0", "photos.csv": gazeline.__version__}


def test_a_calibration_finds_its_model_and_gives_the_same_point():
    assert gazeline.Calibration.load("calibration.json").error.px == pytest.approx(30, abs=0.5)
    gazes = gazeline.predict(SAMPLE, calibration="calibration.json")
    np.testing.assert_allclose([gazes.pitch_deg[0], gazes.yaw_deg[0]], [7.726, 28.071], atol=1)
    np.testing.assert_allclose(gazes.screen_px[0], [1494.2, -288.8], atol=30)


def test_an_exported_model_predicts_the_same():
    gazes = gazeline.predict(SAMPLE, model="model.onnx")
    np.testing.assert_allclose([gazes.pitch_deg[0], gazes.yaw_deg[0]], [3.612, -0.911], atol=0.3)


def test_a_prepared_folder_is_read_whole():
    data = PreparedData("prepared")
    rows = list(csv.DictReader(Path("prepared/samples.csv").read_text().splitlines()))
    assert data.columns["subject"].tolist() == [f"p{number}" for number in range(3) for _ in range(3)]
    assert data.columns["yaw_deg"].tolist() == [float(row["yaw_deg"]) for row in rows]
    assert data.faces(np.arange(9))[:, -1, -1].tolist() == [120] * 3 + [125] * 3 + [130] * 3


def test_preparing_over_a_prepared_folder_keeps_its_faces_and_labels():
    from drawn_faces import drawn_store

    assert len(drawn_store("prepared", people=2, count=2)) == 4
    assert survive("prepared", "*.*")


def test_an_evaluation_is_read_whole():
    from gazeline.evaluation.output import SCORES_FORMAT

    stored = json.loads(Path("evaluation/results.json").read_text())
    scores = SCORES_FORMAT.read("evaluation/results.json")
    assert scores.models[0].mean_error_deg == pytest.approx(19.24, abs=0.005)
    assert stored.keys() <= SCORES_FORMAT.to_dict(scores).keys()


@pytest.mark.parametrize("model", ["model.onnx", "model.safetensors", "finished-run"])
def test_a_model_scores_as_before_and_the_earlier_evaluation_is_kept(command, model):
    command("evaluate", model, "--data", "prepared", "--include-seen", "--examples", "0", "-o", "evaluation")
    (scored,) = json.loads(Path("evaluation/results.json").read_text())["models"]
    assert scored["mean_error_deg"] == pytest.approx(19.24, abs=0.02)
    assert survive("evaluation", "*")


def test_a_finished_run_is_recognised(command):
    command("train", "finetune", "prepared", "-o", "finished-run", *TRAINED_WITH)
    assert survive("finished-run", "*")


def test_an_unfinished_run_goes_on_from_its_checkpoint(command):
    command("train", "finetune", "prepared", "-o", "unfinished-run", *TRAINED_WITH)
    resumed, unbroken = (
        list(csv.DictReader(Path(folder, "history.csv").read_text().splitlines()))
        for folder in ("unfinished-run", "finished-run")
    )
    assert [row["step"] for row in resumed] == ["2", "4"]
    assert resumed[0]["validation_error_deg"] == unbroken[0]["validation_error_deg"]
    assert not Path("unfinished-run/checkpoint.pt").exists()


def test_a_cross_validation_keeps_its_finished_fold(command, capsys):
    command("crossval", "finetune", "prepared", "-o", "crossval", "--protocol", "leave-one-out", *TRAINED_WITH)
    assert "Fold 1 of 3: finished earlier" in capsys.readouterr().err
    assert survive("crossval/fold-01", "*")
    assert json.loads(Path("crossval/results.json").read_text())["samples"] == 9
