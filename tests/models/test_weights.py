import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from gazeline.errors import GazelineError
from gazeline.geometry.crops import CropSpec
from gazeline.models.network import GazeNetwork
from gazeline.models.resnet import ResNet
from gazeline.models.spec import AresGaze, Backbone, ModelSpec
from gazeline.models.weights import load_imagenet, load_model, load_weights, save_model

PLAIN = Backbone((8, 16), (1, 1), (), stem_width=8)
SPEC = ModelSpec("tiny", CropSpec(face_px=16), AresGaze(face=PLAIN, eyes=PLAIN, outputs=("head",)))


@pytest.fixture
def saved(tmp_path):
    network = GazeNetwork(SPEC).eval()
    save_model(tmp_path / "model.safetensors", SPEC, network.state_dict())
    return network


@pytest.mark.parametrize("half", [False, True])
def test_weights_come_back(saved, tmp_path, half):
    saved.body.branches["face"].bn1.running_var.fill_(1e6)
    save_model(tmp_path / "m.safetensors", SPEC, saved.state_dict(), half)
    loaded = load_model(tmp_path / "m.safetensors")
    assert loaded.spec == SPEC
    torch.testing.assert_close(loaded.state_dict(), saved.state_dict(), rtol=1e-3 * half, atol=1e-6 * half)


def test_a_folder_or_an_onnx_file_leads_to_its_weights(saved, tmp_path):
    (tmp_path / "model.onnx").touch()
    (tmp_path / "alone.onnx").touch()
    assert load_model(tmp_path).spec == load_model(tmp_path / "model.onnx").spec == SPEC
    with pytest.raises(GazelineError, match=r"alone\.safetensors"):
        load_model(tmp_path / "alone.onnx")


def test_other_files_are_refused(saved, tmp_path):
    torch.save(saved.state_dict(), tmp_path / "pickled.pt")
    save_file({"x": torch.zeros(1)}, tmp_path / "foreign.safetensors")
    save_file({"x": torch.zeros(1)}, tmp_path / "new.safetensors", {"gazeline": json.dumps({"format_version": 2})})
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "model.safetensors").read_bytes()[:-100])
    for name in ("pickled.pt", "foreign.safetensors", "cut.safetensors"):
        with pytest.raises(GazelineError, match=f"{name}: not a gazeline model"):
            load_model(tmp_path / name)
    with pytest.raises(GazelineError, match="format version 2"):
        load_model(tmp_path / "new.safetensors")
    with pytest.raises(GazelineError, match="no weights ship"):
        load_model("cadse")


def test_fine_tuning_may_change_the_outputs_but_not_the_layers(saved, tmp_path):
    network = GazeNetwork(replace(SPEC, architecture=replace(SPEC.architecture, outputs=("error_deg",))))
    load_weights(network, tmp_path, ["architecture.outputs"])
    assert torch.equal(network.outputs["gaze"].weight, saved.outputs["gaze"].weight)
    wider = GazeNetwork(replace(SPEC, architecture=replace(SPEC.architecture, head_width=7)))
    with pytest.raises(GazelineError, match="do not fit"):
        load_weights(wider, tmp_path, ["architecture.head_width"])


def test_imagenet_weights_fill_colour_and_grey_branches(saved, tmp_path):
    deeper = ResNet(replace(PLAIN, widths=(8, 16, 32), blocks=(1, 1, 1))).eval()
    save_file(deeper.state_dict() | {"fc.weight": torch.zeros(9, 32)}, path := str(tmp_path / "imagenet.safetensors"))
    load_imagenet(saved, path)
    grey = torch.randn(1, 1, 16, 16)
    face, eyes = saved.body.branches.values()
    assert torch.equal(face.layer2[0].conv2.weight, deeper.layer2[0].conv2.weight)
    torch.testing.assert_close(eyes(grey), face(grey.expand(-1, 3, -1, -1)))

    augmented = AresGaze(face=replace(PLAIN, attention_stages=(2,), heads=1), eyes=PLAIN)
    with pytest.raises(GazelineError, match="does not fit"):
        load_imagenet(GazeNetwork(replace(SPEC, architecture=augmented)), path)


@pytest.mark.parametrize(
    ("other", "key"),
    [
        (replace(SPEC, architecture=replace(SPEC.architecture, surround_blur=0.5)), "architecture.surround_blur"),
        (replace(SPEC, crop=replace(SPEC.crop, equalize_eyes=False)), "crop.equalize_eyes"),
    ],
)
def test_a_network_that_differs_in_no_tensor_is_still_refused(saved, tmp_path, other, key):
    with pytest.raises(GazelineError, match=f"differs in {key}$"):
        load_weights(GazeNetwork(other), tmp_path)
    load_weights(GazeNetwork(other), tmp_path, [key])
