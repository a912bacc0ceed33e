"""Scores of models whose answers are known: an ONNX file that always says the same, and given predictions."""

import csv
import json
import re
import subprocess
import sys
import zipfile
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
from gazeline.evaluation.predictions import Answers, Predictions
from gazeline.evaluation.scores import score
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


def given(data, names=("first",), rows=None, gaze_norm=None, **settings):
    rows = np.arange(len(data)) if rows is None else rows
    gaze_norm = np.tile(direction(), (1, len(rows), 1)) if gaze_norm is None else gaze_norm
    models = (Answers(name, gaze_norm, np.full((1, len(rows)), np.nan), architecture=name) for name in names)
    return Predictions(data, rows, tuple(models), **settings)


@pytest.fixture
def table(gazeline, data, tmp_path):
    """Evaluate these lines as another tool's predictions, after any `models`."""

    def run(*lines, models=(), on=data):
        (tmp_path / "tool.csv").write_text("\n".join(lines), encoding="utf-8")
        outcome = gazeline("evaluate", *models, tmp_path / "tool.csv", "--data", on.folder, "-o", tmp_path / "out")
        return outcome.err if outcome.status else json.loads((tmp_path / "out/results.json").read_text())

    return run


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
    predictions = given(data)
    scores = score(predictions)
    assert (scores.samples, scores.models[0].mean_error_deg) == (2, pytest.approx(3))
    assert np.isnan(predictions.errors_deg[0][0]).tolist() == [False, False, True]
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
    validated = partial(given, data, ("cadse", "changed"), protocol="rt-gene", cross_validated=True)
    predictions = validated()
    assert [model.published_deg for model in write_evaluation(predictions, tmp_path / "out").models] == [7.00, None]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("CADSE paper, table 3", "CA-Net", "8.27°", "227.3 M"))
    assert not score(replace(predictions, cross_validated=False)).published
    part = score(validated(rows=np.arange(1, 13)))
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
    data.columns["split"] = np.array(["test", "test"])
    write_evaluation(given(data, protocol="eth-xgaze", gaze_norm=gaze_norm), tmp_path / "out")
    with zipfile.ZipFile(tmp_path / "out/submission.zip") as archive:
        submitted = np.loadtxt(archive.open("within_eva_results.txt"), delimiter=",")
    write_evaluation(given(data, protocol="eth-xgaze", rows=np.arange(1)), tmp_path / "part")
    assert not (tmp_path / "part/submission.zip").exists()
    np.testing.assert_allclose(submitted, [[0.1, 0.3], [-0.2, 0.4]])
    data.skipped["file of a test person is missing"] = 1
    write_evaluation(given(data, protocol="eth-xgaze"), tmp_path / "out")
    assert not (tmp_path / "out/submission.zip").exists()


def test_gaze360_leads_with_the_mean_over_samples(tmp_path):
    data = store(tmp_path / "data", [("a", 2, 9), ("a", 4, 9), ("a", 6, 9), ("b", 12, 9)], "gaze360")
    lines = output.summarise(write_evaluation(given(data), tmp_path / "out"), tmp_path).splitlines()
    assert "2 recordings; mean error over samples" in lines[0]
    assert lines[1].split()[1] == "6.00°"
    assert "<b>6.00°" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_constant_guess_and_the_users_columns(data, tmp_path):
    data.columns |= {"glasses": np.array(["yes", "", "", "yes", ""]), "lab": np.array(["x"] * 5)}
    scores = write_evaluation(given(data), tmp_path / "out")
    guess = scores.constant_guess
    found = guess.yaw_deg, guess.over_samples.mean_deg, guess.over_people.mean_deg
    assert found == pytest.approx((6, 3, 4), abs=0.01)
    ((column, groups),) = scores.models[0].columns.items()
    assert [(column, one.group, round(one.error_deg, 4)) for one in groups] == [
        ("glasses", "(empty)", 5),
        ("glasses", "yes", 7),
    ]
    assert list(score(given(data), by=["Lab"]).models[0].columns) == ["lab"]
    assert output.SCORES_FORMAT.read(tmp_path / "out/results.json") == scores


def test_a_mistyped_column_is_refused_before_the_work(gazeline, data, tmp_path):
    outcome = gazeline("evaluate", "nothing.onnx", "--data", data.folder, "--by", "subjekt", "-o", tmp_path / "out")
    assert (outcome.status, "did you mean 'subject'" in outcome.err) == (2, True)


def test_another_tools_table_stands_beside_a_model(table, tmp_path):
    lines = ["Source;Pitch (deg);Yaw (deg);error_deg", "B-3;0;9,5;2", "a-0;0;1;2", "a-1;0;3;2", "a-2;;;", "zz;0;0;1"]
    results = table(*lines, models=[constant_model(tmp_path / "ahead.onnx", 0)])
    ahead, tool = results["models"]
    assert (results["samples"], tool["name"], tool["origin"]["kind"]) == (3, "tool", "table")
    assert (ahead["mean_error_deg"], tool["mean_error_deg"], tool["yaw"]["bias_deg"]) == pytest.approx((6, 1.5, -1.5))
    assert (ahead["coverage"], tool["coverage"]["share"]) == (None, pytest.approx(2 / 3))
    notes = " ".join(results["notes"])
    assert all(text in notes for text in ("for 1 of the 4 test samples", "such as 'zz'", "unknown whether"))


def test_a_table_of_several_seeds_is_pooled_and_read_back(table, tmp_path):
    lines = [f"{source},0,{seed},{seed}" for source in ("a-0", "a-1", "a-2", "b-3") for seed in (0, 1)]
    (tool,) = table("source,pitch_deg,yaw_deg,seed", *lines)["models"]
    assert tool["seeds_deg"] == pytest.approx([8, 7])
    (again,) = table((tmp_path / "out/predictions.csv").read_text())["models"]
    assert again["seeds_deg"] == pytest.approx([8, 7])


@pytest.mark.parametrize(
    ("more", "rows", "message"),
    [
        ("", ["a-0,0,0", "A-0,1,1"], "line 3: A-0 is already listed on line 2"),
        ("", ["photos/a.jpg,0,0"], "no source is in"),
        ("", ["b-4,0,0"], "no prediction for any of the 4"),
        ("", ["a-0,120,0"], "line 2: pitch_deg must lie within"),
        (",model", ["a-0,0,0,x", "a-0,0,0,y"], "holds 2 models"),
        (",face_id,status", ["a-0,0,0,1,ok"], "in the camera's frame"),
    ],
)
def test_a_wrong_table_gets_one_line(table, more, rows, message):
    assert message in table(f"source,pitch_deg,yaw_deg{more}", *rows)


def test_radians_are_refused_and_a_reversed_sign_is_named(table, tmp_path):
    yaws_deg = range(-12, 13, 2)
    wide = store(tmp_path / "wide", [("a", yaw, 9) for yaw in yaws_deg])

    def scaled(factor):
        return table("source,pitch_deg,yaw_deg", *(f"a-{n},0,{factor * y:f}" for n, y in enumerate(yaws_deg)), on=wide)

    assert "look like radians" in scaled(np.pi / 180)
    assert "yaw_deg runs against the labels" in scaled(-1)["notes"][-1]
    assert scaled(0)["models"][0]["yaw"]["slope"] == pytest.approx(0)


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
