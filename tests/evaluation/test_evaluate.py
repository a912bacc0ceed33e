"""Scores of models whose answers are known: an ONNX file that always says the same, and given predictions."""

import csv
import json
import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

from gazeline.datasets.samples import Job, Plan, Sample
from gazeline.datasets.writer import write_store
from gazeline.evaluation import output
from gazeline.evaluation.output import write_evaluation
from gazeline.evaluation.scores import Predictions, score
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.crops import CropSpec
from gazeline.geometry.normalization import Normalization
from gazeline.models.spec import person_digest

NORMALIZATION = Normalization(size_px=32)
HOSTILE = "=1+1<script>alert(1)</script>"


def direction(pitch_deg=0.0, yaw_deg=0.0):
    return vector_from_angles(np.radians(pitch_deg), np.radians(yaw_deg))


def samples(rows):
    for index, (subject, yaw_deg, level) in enumerate(rows):
        gaze = None if yaw_deg is None else direction(yaw_deg=yaw_deg)
        face = np.full((32, 32, 3), level, np.uint8)
        yield Sample(face, np.array([[10, 12], [22, 12]]), gaze, direction(5, 15), subject, f"{subject}-{index}")


def store(folder, rows, dataset="csv"):
    return write_store(Plan(dataset, [Job(partial(samples, rows), len(rows))], NORMALIZATION), folder, workers=1)


def constant_model(path, yaw_deg, seen=()):
    x, y, z = direction(yaw_deg=yaw_deg)
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]>
        constant (uint8[N, 3, 8, 8] face) => (float[N, 3] gaze)
        <float[3] way = {{{x:f}, {y:f}, {z:f}}}, int64[1] three = {{3}}> {{
            count = Shape<end = 1>(face)
            shape = Concat<axis = 0>(count, three)
            gaze = Expand(way, shape)
        }}""")
    crop = CropSpec(NORMALIZATION, face_px=8, eye_size_wh=None).to_dict()
    settings = {"format_version": 1, "name": path.stem, "crop": crop, "seen": [person_digest("csv", p) for p in seen]}
    onnx.helper.set_model_props(model, {"gazeline": json.dumps(settings)})
    onnx.save(model, path)
    return path


@pytest.fixture
def data(tmp_path):
    rows = [("a", 2, 10), ("a", 4, 110), ("a", 6, 210), ("b", 12, 10), ("b", None, 10)]
    return store(tmp_path / "data", rows)


def given(data, names=("first",), **settings):
    gaze_norm = np.tile(direction(), (len(names), len(data), 1))
    return Predictions(data, np.arange(len(data)), gaze_norm, names, (None,) * len(names), **settings)


def test_the_command_scores_and_compares_two_models(gazeline, data, tmp_path):
    models = constant_model(tmp_path / "ahead.onnx", 0), constant_model(tmp_path / "right.onnx", 1)
    outcome = gazeline("evaluate", *models, "--data", data.folder, "-o", tmp_path / "out")
    assert outcome.status == 0
    results = json.loads((tmp_path / "out/results.json").read_text())
    ahead, (difference,) = results["models"][0], results["differences"]
    assert (results["format_version"], results["samples"]) == (1, 4)
    assert (ahead["mean_error_deg"], ahead["over_people"]["mean_deg"]) == pytest.approx((6, 8))
    assert [(part["mean_level"], round(part["error_deg"], 4)) for part in ahead["brightness"]] == [
        (10, 7),
        (110, 4),
        (210, 6),
    ]
    assert ahead["brightness_slope_deg_per_level"] == pytest.approx(-1 / 200)
    assert (difference["name"], difference["people_improved"]) == ("right", 2)
    cell = {"pitch_from_rad": 0.0, "yaw_from_rad": 0.2, "samples": 4, "error_deg": -1}
    assert difference["head_pose"] == [pytest.approx(cell, abs=1e-3)]
    with (tmp_path / "out/predictions.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    kept = [last[name] for name in ("model", "source", "yaw_deg", "predicted_yaw_deg", "angular_error_deg")]
    assert kept == ["right", "b-3", "12.0000", "1.0000", "11.0000"]


def test_people_whom_an_onnx_model_has_seen_are_left_out(gazeline, data, tmp_path):
    model = constant_model(tmp_path / "tuned.onnx", 0, seen=["a"])
    outcome = gazeline("evaluate", model, "--data", data.folder, "-o", tmp_path / "out")
    assert "1 samples of 1 people" in outcome.out
    assert "12.00°" in outcome.out


def test_gaze_behind_shut_lids_is_not_scored_but_a_wink_is(tmp_path):
    data = store(tmp_path, [("a", 2, 100), ("a", 4, 100), ("a", 40, 100)])
    data.columns |= {"right_eye_open": np.array([1, 0, 0.1]), "left_eye_open": np.array([1, 1, 0.1])}
    predictions = Predictions(data, np.arange(3), np.tile(direction(), (1, 3, 1)), ("model",), (None,))
    scores = score(predictions)
    assert (scores.samples, scores.models[0].mean_error_deg) == (2, pytest.approx(3))
    assert np.isnan(predictions.error_deg[0]).tolist() == [False, False, True]
    assert scores.notes == ["Samples with both eyes shut are not scored: 1."]


def test_a_mistyped_folder_is_named(gazeline, tmp_path):
    outcome = gazeline("evaluate", "ares-gaze-small", tmp_path / "runs/mien", "-o", tmp_path / "out")
    assert outcome.status == 2
    assert "mien: no such file or folder" in outcome.err


def test_an_onnx_model_is_evaluated_without_the_training_extra(data, tmp_path):
    hidden = "import sys; sys.modules.update(torch=None, matplotlib=None, av=None, onnx=None, safetensors=None)"
    arguments = ["evaluate", constant_model(tmp_path / "m.onnx", 0), "--data", data.folder, "-o", tmp_path / "out"]
    subprocess.run(
        [sys.executable, "-c", f"{hidden}; from gazeline.cli.app import main; main()", *arguments], check=True
    )
    assert "8.00°" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_published_figure_stands_only_beside_a_cross_validation_of_that_model(tmp_path):
    data = store(tmp_path / "data", [(f"p{number:02d}", 3, 99) for number in range(13)], "rt-gene")
    data.gaze_frame = "head"
    predictions = given(data, ("ours", "changed"), protocol="rt-gene", cross_validated=True)
    predictions = replace(predictions, architectures=("cadse", None))
    assert [model.published_deg for model in write_evaluation(predictions, tmp_path / "out").models] == [7.00, None]
    assert "CADSE paper, table 3" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert not score(replace(predictions, cross_validated=False)).published
    part = score(replace(predictions, rows=predictions.rows[1:], gaze_norm=predictions.gaze_norm[:, 1:]))
    assert (part.models[0].published_deg, part.unlike_published) == (None, "they tested 13 people, and this run 12")


def test_the_report_is_self_contained_and_users_text_stays_text(tmp_path):
    data = store(tmp_path / "data", [(HOSTILE, 1, 50), ("b", 9, 90), ("b", 5, 90)])
    write_evaluation(given(data, (HOSTILE, "second"), notes=(HOSTILE,)), tmp_path / "out", examples=1)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not {tag for tag, _ in tags} & {"script", "link", "a", "iframe"}
    assert [attributes["src"][:10] for _, attributes in tags if "src" in attributes] == ["data:image"] * 4
    assert re.findall(r"<figcaption><b>(.*?)</b>", page) == ["1.0°", "9.0°"] * 2
    with (tmp_path / "out/predictions.csv").open() as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_the_submission_holds_pitch_then_yaw_in_radians_in_the_datas_order(tmp_path):
    data = store(tmp_path / "data", [("subject0009", None, 9), ("subject0001", None, 9)], "eth-xgaze")
    gaze_norm = vector_from_angles([[0.1, -0.2]], [[0.3, 0.4]])
    write_evaluation(replace(given(data, protocol="eth-xgaze"), gaze_norm=gaze_norm), tmp_path / "out")
    submitted = np.loadtxt(tmp_path / "out/submission.txt", delimiter=",")
    np.testing.assert_allclose(submitted, [[0.1, 0.3], [-0.2, 0.4]])
    data.skipped["file of a test person is missing"] = 1
    write_evaluation(given(data, protocol="eth-xgaze"), tmp_path / "out")
    assert not (tmp_path / "out/submission.txt").exists()


def test_neither_a_users_file_nor_an_earlier_result_is_lost(gazeline, data, tmp_path, monkeypatch):
    (tmp_path / "predictions.csv").write_text("mine")
    outcome = gazeline("evaluate", constant_model(tmp_path / "m.onnx", 0), "--data", data.folder, "-o", tmp_path)
    assert (outcome.status, (tmp_path / "predictions.csv").read_text()) == (1, "mine")

    write_evaluation(given(data), tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").glob("*.*") if path.is_file()}
    monkeypatch.setattr(output, "render_report", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_evaluation(given(data, ("second",)), tmp_path / "out")
    assert {path: path.read_bytes() for path in (tmp_path / "out").glob("*.*") if path.is_file()} == before


def test_the_result_of_another_model_and_an_edited_table_are_kept(data, tmp_path):
    out = tmp_path / "out"
    for _ in range(2):
        write_evaluation(given(data), out, examples=0)
    (out / "predictions.csv").write_text("my notes")
    write_evaluation(given(data), out, examples=1)
    assert {path.name: path.read_text() for path in out.glob("*.earlier*")} == {"predictions.csv.earlier1": "my notes"}
    first = [(out / name).read_bytes() for name in ("results.json", "report.html", "predictions.csv")]
    write_evaluation(given(data, ("second",)), out, examples=0)
    kept = "results.json.earlier1", "report.html.earlier1", "predictions.csv.earlier2"
    assert [(out / name).read_bytes() for name in kept] == first
