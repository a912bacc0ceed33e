from dataclasses import replace

import pytest
import torch
from drawn_faces import NARROW
from safetensors.torch import save_file
from torch import nn

from gazeline.models.comparators import AlexNet, EncoderLayer, SpatialWeights
from gazeline.models.network import GazeNetwork, count_cost
from gazeline.models.registry import MODELS
from gazeline.models.weights import load_imagenet


def test_sizes_follow_from_the_layers_of_the_papers():
    resnet18, transformer = 11_689_512 - 513_000, 6 * (4 * 33 * 32 + 33 * 512 + 513 * 32 + 4 * 32) + 2 * 32
    narrowing, tokens = 513 * 32 + 2 * 32, (1 + 50) * 32
    assert count_cost(MODELS["gazetr-hybrid"])["parameters"] == resnet18 + narrowing + tokens + transformer + 33 * 2
    alexnet, weighing, dense = 2_469_696, 257 * (256 + 256 + 1), (256 * 13 * 13 + 1) * 4096 + 4097 * (4096 + 2)
    assert count_cost(MODELS["spatial-weights"])["parameters"] == alexnet + weighing + dense


def test_without_positions_the_layer_is_torchs_own():
    ours, theirs = EncoderLayer(8, 2, 16, 0.1).eval(), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    for name in ("weight", "bias"):
        joined = torch.cat([getattr(part, name) for part in (ours.query, ours.key, ours.value)])
        setattr(theirs.self_attn, f"in_proj_{name}", nn.Parameter(joined))
    theirs.self_attn.out_proj, theirs.linear1, theirs.linear2 = ours.mix, ours.perceptron[0], ours.perceptron[3]
    tokens = torch.randn(2, 5, 8)
    torch.testing.assert_close(ours(tokens, torch.zeros(5, 8)), theirs(tokens))


def test_spatial_weights_start_at_one_and_get_the_mean_gradient():
    torch.manual_seed(0)
    network, faces = SpatialWeights({"face": (1, 96, 96)}, [4] * 5, 8, dropout=0), torch.randn(2, 1, 96, 96)
    assert network.weigh(network.backbone(faces)).detach() == pytest.approx(1, abs=0.01)
    bias = network.weigh[4].bias
    summed, mean = (torch.autograd.grad(network.train(mode)(faces).sum(), bias)[0] for mode in (False, True))
    assert summed != 0
    assert mean.item() == pytest.approx(summed.item() / 4)


def test_alexnet_takes_imagenet_weights_under_their_usual_names(tmp_path):
    spec, stored = MODELS["spatial-weights"], AlexNet(3, [4] * 5).state_dict()
    assert [name for name in stored if "weight" in name] == [f"features.{at}.weight" for at in (0, 3, 6, 8, 10)]
    save_file(stored, tmp_path / "alexnet.safetensors")
    network = GazeNetwork(replace(spec, architecture=replace(spec.architecture, arguments=NARROW[spec.name])))
    load_imagenet(network, str(tmp_path / "alexnet.safetensors"))
    torch.testing.assert_close(network.body.module.backbone.state_dict(), stored)
