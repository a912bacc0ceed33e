"""docs/reproducing.md, command by command, on miniatures."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from documented import documented_commands
from drawn_faces import narrowing
from miniatures.formats import WRITERS

from gazeline.evaluation.published import PUBLISHED
from gazeline.models.registry import MODELS


def shrinking(command):
    if command[0] == "prepare":
        return ["--size", "32", "--workers", "1"]
    if command[0] not in ("train", "crossval"):
        return []
    return ["max_steps=1", "batch_size=2", "device=cpu", *narrowing(*command[1:])]


@pytest.mark.skipif(not shutil.which("bash"), reason="the page's commands are for bash")
def test_the_commands_give_a_result_for_every_published_figure(gazeline, no_curves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # All the miniatures show one portrait, which a pre-trained model would rightly know again.
    monkeypatch.setattr("gazeline.training.seen._SAME_PICTURE_BITS", -1)
    WRITERS["mpiifacegaze-normalized"](tmp_path / "raw/mpiifacegaze", count=2)
    for name in ("eyediap", "gaze360", "rt-gene", "eth-xgaze"):
        WRITERS[name](tmp_path / "raw" / name)
    for command in documented_commands("reproducing.md"):
        outcome = gazeline(*command, *shrinking(command))
        assert outcome.status == 0, (command, outcome.err)

    reproduced = set()
    for path in (tmp_path / "reports").rglob("results.json"):
        results = json.loads(path.read_text())
        for model in results["models"]:
            assert 0 < model["mean_error_deg"] < 180
            assert results["published"] and path.with_name("report.html").exists()
            reproduced.add((model["name"], results["protocol"], results["trained_on"]))
    assert reproduced == {(one.model, one.protocol, one.trained_on) for one in PUBLISHED if one.model in MODELS}
    with zipfile.ZipFile(tmp_path / "reports/eth-xgaze/submission.zip") as archive:
        assert np.loadtxt(archive.open("within_eva_results.txt"), delimiter=",").shape == (8, 2)
