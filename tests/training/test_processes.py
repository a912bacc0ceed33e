"""`gazeline train` as real processes: killed, and spread with DDP."""

import os
import subprocess
import sys
import time

import pytest
import torch
from drawn_faces import TINY, drawn_store

from gazeline.models.weights import load_model
from gazeline.training.fit import fit
from gazeline.training.recipe import load_recipe

SETTINGS = ("init=null", *TINY, "keep=last")
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return drawn_store(tmp_path_factory.mktemp("data")).folder


def command(data, folder, *overrides):
    main = "from gazeline.cli.app import main; main()"
    return [sys.executable, "-c", main, "train", "finetune", str(data), *SETTINGS, *overrides, "-o", str(folder)]


def assert_same_parameters(first, second):
    torch.testing.assert_close(
        *(dict(load_model(folder).named_parameters()) for folder in (first, second)), atol=1e-4, rtol=0
    )


def test_a_killed_run_resumes(data, tmp_path):
    with subprocess.Popen(command(data, tmp_path, "epochs=20"), env=ONE_THREAD, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.pt").exists():
            time.sleep(0.005)
        process.kill()
    lines = []
    result = fit(load_recipe("finetune", [*SETTINGS, "epochs=20"]), [data], tmp_path, lines.append)
    assert "resuming at step" in lines[0]
    assert [row["step"] for row in result.history] == list(range(6, 121, 6))
    assert not [path for path in tmp_path.iterdir() if "partial" in path.name]


def test_two_processes_equal_one_that_accumulates(data, tmp_path):
    overrides = ("epochs=2", "optimizer=sgd", "learning_rate=0.05")
    finished = subprocess.run(
        command(data, tmp_path / "two", *overrides, "devices=2"),
        env=ONE_THREAD,
        capture_output=True,
        text=True,
        check=True,
    )
    one = fit(load_recipe("finetune", [*SETTINGS, *overrides, "accumulate=2"]), [data], tmp_path / "one")
    assert_same_parameters(tmp_path / "one", tmp_path / "two")
    assert finished.stderr.count(f"training {one.history[-1]['train_error_deg']:.2f}°") == 1
    assert "kept step 12 of 12" in finished.stdout
