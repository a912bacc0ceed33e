import subprocess
import sys
from dataclasses import replace

import pytest

from gazeline.errors import GazelineError
from gazeline.estimation.model import GazeModel
from gazeline.models import registry
from gazeline.models.network import create_model
from gazeline.models.registry import SHIPPED_FOLDER, WEIGHTS, model_spec, shipped_weights
from gazeline.models.resolve import model_path
from gazeline.models.spec import MODEL_FORMAT, ModelSpec
from gazeline.models.weights import load_weights


@pytest.mark.parametrize("name", sorted({name for row in WEIGHTS for name in (row.name, row.spec.name)}))
def test_a_name_means_one_network_in_the_table_and_in_both_files(name):
    load_weights(create_model(name), name)
    assert ModelSpec.from_dict(MODEL_FORMAT.to_dict(GazeModel(name).settings)).differences(model_spec(name)) == []


def test_the_folder_holds_the_table_and_nothing_else():
    files = {row.path(suffix) for row in WEIGHTS for suffix in (".onnx", ".safetensors")}
    assert set(SHIPPED_FOLDER.iterdir()) == files
    assert sum(path.stat().st_size for path in files) < 30e6


def test_a_calibration_gets_its_weights_unless_others_are_asked_for(monkeypatch):
    old = shipped_weights("ares-gaze-small.0.2.0")
    new = replace(old, tag="9.0.0", onnx_sha256="new")
    monkeypatch.setattr(registry, "WEIGHTS", (*WEIGHTS, new))
    monkeypatch.setattr("gazeline.models.resolve._verified", lambda weights, _: weights.name)
    assert model_path() == model_path("Ares-Gaze-Small") == model_path(None, "unknown") == new.name
    assert model_path(None, old.onnx_sha256) == model_path("ares-gaze-small", old.onnx_sha256) == old.name
    assert model_path(new.name, old.onnx_sha256) == new.name
    assert model_path("cadse-small", old.onnx_sha256).startswith("cadse-small")
    assert model_path(None, shipped_weights("cadse-small.0.2.0").onnx_sha256) == "cadse-small.0.2.0"


def test_a_changed_shipped_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cadse-small.0.2.0.onnx").write_bytes(model_path("ares-gaze-small").read_bytes())
    monkeypatch.setattr(registry, "SHIPPED_FOLDER", tmp_path)
    with pytest.raises(GazelineError, match="not the file that gazeline ships"):
        model_path("cadse-small.0.2.0")


def test_resolving_needs_no_torch():
    code = "import sys, gazeline.models.resolve as r; r.model_path(trainable=True); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
