"""docs/finetuning.md and docs/own-model.md, command by command."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
from documented import code_blocks, documented_commands
from drawn_faces import drawn_store
from miniatures.formats import write_csv
from PIL import Image
from skimage.data import astronaut

from gazeline.errors import GazelineError, UsageError
from gazeline.models.network import create_model
from gazeline.models.weights import load_model

pytestmark = [
    pytest.mark.usefixtures("no_curves"),
    pytest.mark.skipif(not shutil.which("bash"), reason="the pages' commands are for bash"),
]
SHORT = ("max_steps=2", "batch_size=4", "device=cpu")
SPY = """
import pathlib, torch
pathlib.Path("ran").touch()
def Net():
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten(), torch.nn.Linear(12, 2))
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(gazeline, page):
    more = {"prepare": ("--workers", 1), "train": SHORT, "crossval": SHORT}
    for command in documented_commands(page):
        outcome = gazeline(*command, *more.get(command[0], ()))
        assert outcome.status == 0, (command, outcome.err)
    with Path("gaze.csv").open(encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert abs(float(row["yaw_deg"])) < 90


def test_from_own_photos_to_before_and_after(gazeline):
    write_csv(Path("photos"), ("001", "002", "003"), count=2)
    shutil.copy("photos/001/0.jpg", "photo.jpg")
    follow(gazeline, "finetuning.md")
    before, after = json.loads(Path("reports/before-after/results.json").read_text())["models"]
    assert [(model["origin"]["seeds"], len(model["people"])) for model in (before, after)] == [([], 3), ([0, 1, 2], 3)]
    assert 0 <= after["coverage"]["share"] <= 1


def test_a_module_of_ones_own_goes_through_every_command(gazeline):
    Path("tiny.py").write_text(code_blocks("own-model.md", "python")[0])
    Path("tiny.yaml").write_text(code_blocks("own-model.md", "yaml")[0])
    drawn_store("prepared/mine", people=3, count=4)
    drawn_store("prepared/others", count=4, first=10, names=["ana", "bo"])
    Image.fromarray(astronaut()[:256, 100:356]).save("photo.jpg")
    follow(gazeline, "own-model.md")
    run, exported = json.loads(Path("reports/tiny/results.json").read_text())["models"]
    assert run["mean_error_deg"] == pytest.approx(exported["mean_error_deg"], abs=0.01)
    assert len(run["origin"]["code_sha256"]) == 64


def test_a_stored_run_runs_no_code_that_was_not_named(gazeline):
    drawn_store("faces", people=3, count=4)
    Path("spy.py").write_text(SPY)
    options = ("cadse", "faces", "model=spy.py:Net", "crop.face_px=8", *SHORT, "--folds", 3, "-o", "folds")
    assert gazeline("crossval", *options).status == 0
    Path("spy.py").write_text(f"{SPY}\n# Not yet imported in this form.")
    Path("ran").unlink()
    run = "folds/fold-01"
    for command in (
        ("export", run, "-o", "model.onnx"),
        ("evaluate", run, "--data", "faces", "-o", "report"),
        ("explain", "faces", "--model", run, "-o", "why.png"),
        ("train", "finetune", "faces", f"init={run}", "-o", "tuned"),
    ):
        outcome = gazeline(*command)
        assert (outcome.status, "--module spy.py:Net" in outcome.err) == (2, True), command
    assert gazeline("evaluate", "folds", "-o", "report").status == 0
    with pytest.raises(UsageError, match="runs only where you name it"):
        load_model(run, "spy.py:Other")
    assert not Path("ran").exists()
    assert "differs in its module's code" in gazeline("crossval", *options).err
    assert load_model(run, "spy.py:Net").predict({"face": torch.zeros(1, 3, 8, 8)})["gaze"].shape == (1, 3)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def Net(:", "cannot be imported: SyntaxError"),
        ("Other = 1", "no such class or function"),
        ("import torch\nNet = lambda: torch.nn.Linear(5, 2)", "fails on the crops"),
        ("import torch\nNet = torch.nn.Identity", "must return one tensor"),
    ],
)
def test_a_broken_module_is_named_in_one_line(code, message):
    Path("broken.py").write_text(code)
    with pytest.raises(GazelineError, match=rf"^broken\.py.*{message}"):
        create_model("broken.py:Net")
