"""docs/reproducing.md, command by command, on miniatures."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from miniatures.formats import WRITERS

from gazeline.evaluation.published import PUBLISHED
from gazeline.models.registry import MODELS

PAGE = Path(__file__).parents[2] / "docs/reproducing.md"


def documented_commands():
    """Bash expands the loops; this `gazeline` only prints its arguments."""
    script = "\n".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    printed = subprocess.check_output(["bash", "-euc", f'gazeline() {{ echo "$@"; }}\n{script}'], text=True)
    return [line.split() for line in printed.splitlines()]


def shrinking(command):
    """Overrides that keep what tells the models apart: inputs, the place of attention, heads and ablations."""
    if command[0] == "prepare":
        return ["--size", "32", "--workers", "1"]
    if command[0] not in ("train", "crossval"):
        return []
    short = ["max_steps=1", "batch_size=2", "device=cpu"]
    if command[1] == "resnet50":
        return [
            *short,
            "imagenet=null",
            "crop.face_px=16",
            "architecture.face={widths: [4], blocks: [1], stem_width: 4}",
        ]
    if command[1].startswith("cadse"):
        network = "{stem_widths: [4, 4], widths: [4], blocks: [1], token_widths: [4], heads: [2]}"
        return [*short, "crop.face_px=32", f"architecture={network}"]
    spec = MODELS[next(word for word in command if word.startswith("model=")).removeprefix("model=")]
    for name in spec.crop.shapes:
        stages = list(getattr(spec.architecture, name).attention_stages[:1])
        short.append(f"architecture.{name}={{widths: [32], blocks: [1], stem_width: 4, attention_stages: {stages}}}")
        short.append("crop.face_px=16" if name == "face" else "crop.eye_size_wh=16,8")
    return short


@pytest.mark.skipif(not shutil.which("bash"), reason="the page's commands are for bash")
def test_the_commands_give_a_result_for_every_published_figure(gazeline, no_curves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WRITERS["mpiifacegaze-normalized"](tmp_path / "raw/mpiifacegaze", count=2)
    for name in ("eyediap", "gaze360", "rt-gene", "eth-xgaze"):
        WRITERS[name](tmp_path / "raw" / name)
    for command in documented_commands():
        outcome = gazeline(*command, *shrinking(command))
        assert outcome.status == 0, (command, outcome.err)

    reproduced = set()
    for path in (tmp_path / "reports").rglob("results.json"):
        results = json.loads(path.read_text())
        for model in results["models"]:
            assert 0 < model["mean_error_deg"] < 180
            assert results["published"] and path.with_name("report.html").exists()
            reproduced.add((model["name"], results["protocol"], results["trained_on"]))
    assert reproduced == {(figure.model, figure.protocol, figure.trained_on) for figure in PUBLISHED}
    assert np.loadtxt(tmp_path / "reports/eth-xgaze/submission.txt", delimiter=",").shape == (8, 2)
