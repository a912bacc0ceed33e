import os
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from drawn_faces import NARROW, drawn_store
from skimage.data import astronaut

import gazeline
from gazeline.errors import GazelineError, UsageError
from gazeline.estimation.model import GazeModel
from gazeline.geometry.crops import CropSpec
from gazeline.models.network import GazeNetwork
from gazeline.models.registry import MODELS
from gazeline.models.spec import AresGaze, Backbone, Cadse, Custom, ModelSpec
from gazeline.training import export
from gazeline.training.export import export_onnx

OUTPUTS = ("error_deg", "eyes_open", "head", "eyes_seen", "eyes_shut")
TINY = ModelSpec("tiny", CropSpec(face_px=None), AresGaze(eyes=Backbone((8,), (1,), (), stem_width=8), outputs=OUTPUTS))


def one_block(spec):
    """Tracing takes a second a block, so the sweep keeps one, unless GAZELINE_FULL_SWEEP is set."""
    config = spec.architecture
    if os.environ.get("GAZELINE_FULL_SWEEP"):
        return spec
    if isinstance(config, Custom):
        return replace(spec, architecture=replace(config, arguments=NARROW[spec.name]))
    if isinstance(config, Cadse):
        first = {key: getattr(config, key)[:1] for key in ("widths", "token_widths", "heads")}
        return replace(spec, architecture=replace(config, blocks=(1,), **first))
    branches = {
        name: replace(
            branch,
            widths=branch.widths[:1],
            blocks=(1,),
            attention_stages=(1,) if branch.attention_stages else (),
            first_stride=1 if spec.name == "ares14-face" else 4,  # one keeps the large map, which exports otherwise
        )
        for name, branch in (("face", config.face), ("eyes", config.eyes))
    }
    return replace(spec, architecture=replace(config, **branches))


def lively(spec):
    """Random weights whose gaze depends strongly on the crops, so that a wrong graph shows."""
    torch.manual_seed(0)
    network = GazeNetwork(spec)
    norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    crops = {name: crop.random_(256) for name, crop in network.blank_crops(2).items()}
    with torch.no_grad():
        for parameter in network.parameters():
            if not parameter.any():
                parameter.normal_(std=0.05)
        for norm in norms:
            norm.momentum = 1.0
        network(crops)
        for norm in norms:
            # Averaged noise hardly varies, and dividing by that would blow up layer after layer.
            norm.running_var.clamp_(min=norm.running_var.mean())
        network.outputs["gaze"].weight *= 0.5 / network.eval()(crops)["gaze"].abs().max()
    return network


@pytest.mark.parametrize("name", MODELS)
def test_every_model_exports_and_predicts(name, tmp_path):
    assert export_onnx(lively(one_block(MODELS[name])), tmp_path / "model.onnx").max_deg < 0.05
    gazes = gazeline.predict(astronaut()[:256, 100:356], model=tmp_path / "model.onnx")
    assert len(gazes) == 1
    # Random weights may see shut eyes, or a gaze beyond the eyes' reach.
    assert gazes.has_gaze[0] == (gazes.status[0] == "ok")
    model = GazeModel(tmp_path / "model.onnx")
    crops = {name: np.full((1, *shape), 99, np.uint8) for name, shape in model.crop.shapes.items()}
    assert np.linalg.norm(model(crops).gaze_norm) == pytest.approx(1)


def test_the_file_has_every_output_for_any_batch_and_no_paths(tmp_path):
    network = lively(replace(TINY, error_scale=2.0))
    export_onnx(network, tmp_path / "model.onnx")
    model = GazeModel(tmp_path / "model.onnx")
    assert (model.name, model.crop) == ("tiny", TINY.crop)
    network.spec = TINY
    for count in (1, 5):
        crops = {name: crop.random_(256) for name, crop in network.blank_crops(count).items()}
        expected = {name: value.detach().numpy() for name, value in network.predict(crops).items()}
        expected["error_deg"] *= 2
        expected["features"] = network.embedding(crops).detach().numpy()
        for ours, theirs in zip(model({"eyes": crops["eyes"].numpy()}), expected.values(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()


def test_a_drifting_export_spares_the_earlier_file(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_text("earlier")
    other = export.to_onnx(GazeNetwork(TINY).eval())
    monkeypatch.setattr(export, "to_onnx", lambda _: other)
    with pytest.raises(GazelineError, match="not written"):
        export_onnx(lively(TINY), tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_text() == "earlier"


def test_eight_bits_cannot_saturate_without_vnni(tmp_path):
    network = lively(replace(TINY, architecture=replace(TINY.architecture, standardize=True)))
    with pytest.raises(UsageError, match="needs --data"):
        export_onnx(network, tmp_path / "model.onnx", int8=True)
    drift = export_onnx(network, tmp_path / "model.onnx", drawn_store(tmp_path / "data", 2, 16), int8=True)
    assert 1e-3 < drift.mean_deg < 0.5
    arrays = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "model.onnx").graph.initializer)
    stem, *kernels = sorted((array for array in arrays if array.ndim == 4), key=lambda kernel: kernel.shape[1])
    assert stem.dtype == np.float32
    assert [kernel.dtype for kernel in kernels] == [np.int8] * 2
    assert 2 * 255 * max(int(np.abs(kernel).max()) for kernel in kernels) < 2**15
    assert GazeModel(tmp_path / "model.onnx").crop == TINY.crop
