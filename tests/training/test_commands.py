import json

import numpy as np
import pytest
from drawn_faces import TINY, drawn_store
from PIL import Image
from skimage.data import astronaut
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.errors import GazelineError, UsageError
from gazeline.estimation import catalogue
from gazeline.estimation.model import GazeModel
from gazeline.models.registry import MODELS, WEIGHTS, shipped_weights
from gazeline.models.weights import load_model


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    drawn_store(folder / "light=low")
    run("train", "finetune", folder / "light=low", "init=null", *TINY, "max_steps=2", "-o", folder / "run")
    run(
        "export",
        folder / "run",
        "-o",
        folder / "shipped" / "mine.onnx",
        "--weights",
        "--name",
        "mine",
        "--error-scale",
        2,
    )
    return folder


def test_an_export_can_be_run_and_trained_further(folder):
    assert GazeModel(folder / "shipped" / "mine.onnx").name == "mine"
    assert load_model(folder / "shipped" / "mine.onnx").spec.error_scale == 2


def test_explain_draws_photos_and_samples(folder):
    Image.fromarray(astronaut()).save(folder / "photo.png")
    for source, options in (("photo.png", ("--head", 2)), ("light=low", ("--index", 5, "--query", "0.5,0.25"))):
        run("explain", folder / source, "--model", folder / "run", "-o", folder / "why.png", *options)
        assert np.asarray(Image.open(folder / "why.png").convert("L")).std() > 30
        (folder / "why.png").unlink()


def test_explain_sets_several_models_side_by_side(folder):
    models = ("--model", folder / "run", "--model", "cadse-small.0.2.0")
    run("explain", folder / "light=low", *models, "-o", folder / "heads.svg")
    drawn = (folder / "heads.svg").read_text(encoding="utf-8")
    assert "cadse-small.0.2.0: face, layer 1, 2 heads" in drawn
    assert drawn.count("<!-- head 2,") == 2


def test_outputs_never_replace_inputs(folder):
    Image.new("RGB", (64, 64)).save(blank := folder / "blank.png")
    with pytest.raises(UsageError, match="is the input"):
        run("export", folder / "run", "-o", folder / "run" / "model.onnx", "--weights")
    with pytest.raises(UsageError, match="is the input"):
        run("explain", blank, "--model", folder / "run", "-o", blank)
    with pytest.raises(GazelineError, match="no face found"):
        run("explain", blank, "--model", folder / "run", "-o", folder / "none.png")


def test_an_export_never_leaves_other_weights_beside_it(folder):
    with pytest.raises(UsageError, match=r"mine\.safetensors: would not match"):
        run("export", folder / "run", "-o", folder / "shipped" / "mine.onnx")


def test_models_lists_sizes_and_weights(monkeypatch):
    rows = {row["name"]: row for row in json.loads(run("models", "--json"))}
    assert list(rows)[: len(MODELS)] == list(MODELS)
    assert {row["weights"] for row in rows.values() if row["pretrained"]} == {weights.name for weights in WEIGHTS}
    assert rows["cadse-small"]["parameters"] == sum(value.numel() for value in load_model("cadse-small").parameters())
    assert rows["resnet14-eyes-sei"]["parameters"] == 2_809_666

    monkeypatch.setattr(catalogue, "find_spec", lambda _: None)
    lines = {line.split()[0]: line.split()[1:] for line in run("models").splitlines()}
    assert shipped_weights("cadse-small").tag in lines["cadse-small"]
    assert lines["cadse"][:3] == ["-", "-", "-"]
