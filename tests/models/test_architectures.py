import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from gazeline.errors import UsageError
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.crops import CropSpec
from gazeline.models.cadse import Cad, CadseBlock
from gazeline.models.network import GazeNetwork, count_cost, create_model, direction
from gazeline.models.projections import PatchConv, PatchDeconv
from gazeline.models.registry import ARES14, ARES18, MODELS, RESNET14, RESNET18, RESNET50, model_spec
from gazeline.models.resnet import AugmentedConv, ResNet
from gazeline.models.spec import AresGaze, Backbone, Cadse, ModelSpec


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def shapes(name):
    with torch.device("meta"):
        return {key: tuple(value.shape) for key, value in create_model(name).named_parameters()}


@pytest.mark.parametrize(
    ("name", "millions"), [("resnet14-eyes-sei", 2.810), ("resnet14-eyes-dp-sw", 2.842), ("resnet14-eyes-dp-tb", 5.619)]
)
def test_eye_inputs_have_the_thesis_s_parameters(name, millions):
    assert round(count_cost(MODELS[name])["parameters"] / 1e6, 3) == millions


def test_attention_models_are_within_five_percent_of_the_papers():
    with torch.device("meta"):
        assert parameters(ResNet(ARES14, (3, 112, 112))) == pytest.approx(4.35e6, rel=0.05)
        assert parameters(ResNet(ARES18, (3, 112, 112))) == pytest.approx(16.94e6, rel=0.05)
        assert parameters(create_model("cadse")) == pytest.approx(74.8e6, rel=0.05)


def test_plain_resnets_are_the_usual_ones():
    with torch.device("meta"):
        # ImageNet's ResNets, less their 1000-way layer.
        assert parameters(ResNet(RESNET18)) == 11_689_512 - 513_000
        assert parameters(ResNet(RESNET50)) == 25_557_032 - 2_049_000
    assert count_cost(MODELS["resnet50"])["multiply_adds"] == pytest.approx(4.09e9, rel=0.01)


def test_ares14_augments_every_convolution_but_the_stem():
    backbone = ResNet(ARES14, (3, 32, 32))
    augmented = [module for module in backbone.modules() if isinstance(module, AugmentedConv)]
    assert [module.widths for module in augmented] == [(n, n, n) for n in (16, 32, 64) for _ in range(4)]
    assert [module.conv.out_channels for module in augmented] == [n for n in (48, 96, 192) for _ in range(4)]
    assert {module.attention.heads for module in augmented} == {8}
    assert not any(isinstance(module, AugmentedConv) for module in ResNet(RESNET14).modules())


def test_a_backbone_takes_other_sizes_than_it_was_built_for():
    backbone = ResNet(replace(ARES14, widths=(32, 64), blocks=(1, 1), attention_stages=(1, 2)), (3, 24, 24))
    assert backbone(torch.randn(2, 3, 37, 17)).shape == (2, 64)
    assert backbone.feature_map(torch.randn(2, 3, 37, 17)).shape == (2, 64, 5, 3)


@pytest.mark.parametrize(
    "stem", [{"stem_kernel": 4, "stem_stride": 4}, {"stem_kernel": 2}, {"stem_kernel": 5, "stem_pool": False}]
)
@pytest.mark.parametrize("size_hw", [(33, 24), (20, 27)])
def test_a_flattened_backbone_knows_its_width(stem, size_hw):
    backbone = ResNet(Backbone((8, 8), (1, 1), (2,), heads=1, flatten=True, **stem), (1, *size_hw))
    assert backbone(torch.randn(2, 1, *size_hw)).shape == (2, backbone.width)


@pytest.mark.parametrize(("eye_input", "alike"), [("shared", True), ("twin", False)])
def test_double_passes_read_each_eye_alone(eye_input, alike):
    config = AresGaze(eyes=Backbone((8,), (1,), ()), eye_input=eye_input)
    body = GazeNetwork(ModelSpec("test", CropSpec(face_px=None), config)).eval().body
    first, second = torch.randn(2, 3, 1, 30, 60)
    right, left = body({"eyes": torch.cat([first, second], 2)}).chunk(2, 1)
    same_right, first_as_left = body({"eyes": torch.cat([first, first], 2)}).chunk(2, 1)
    torch.testing.assert_close(right, same_right)
    assert not torch.allclose(left, first_as_left)
    assert torch.allclose(right, first_as_left, atol=1e-6) == alike


def test_cadse_has_the_paper_s_stages():
    with torch.device("meta"):
        body = create_model("cadse").body
        features, found = body.stem(torch.zeros(1, 3, 224, 224)), []
        for stage in body.stages:
            features = stage(features)
            found.append((sum(isinstance(layer, CadseBlock) for layer in stage), *features.shape[1:]))
    assert found == [(1, 64, 112, 112), (3, 192, 56, 56), (8, 384, 28, 28)]
    cads = [module for module in body.modules() if isinstance(module, Cad)]
    layers = [layer for cad in cads for layer in (cad.project, cad.deconv.layer)]
    assert {(layer.kernel_size, layer.stride) for layer in layers} == {((11, 11), (8, 8))}
    assert {cad.dropout.p for cad in cads} == {0.2}


def test_without_convolution_projection_only_the_patches_change():
    full, ablated = shapes("cadse"), shapes("cadse-no-conv-projection")
    changed = [name for name in full if full[name] != ablated[name]]
    assert full.keys() == ablated.keys()
    assert len(changed) == 12
    assert all(name.endswith("cad.project.weight") and ablated[name] == (*full[name][:2], 8, 8) for name in changed)

    project = Cad(3, 2, 1, Cadse(conv_projection=False)).project
    features = torch.randn(1, 3, 16, 24)
    patch = features[0, :, 8:16, 16:24].flatten()
    torch.testing.assert_close(project(features)[0, :, 1, 2], project.weight.flatten(1) @ patch)


def test_without_deconvolution_the_query_keeps_its_size():
    full, ablated = shapes("cadse"), shapes("cadse-no-deconv")
    assert all(".cad." in name for name in full.keys() | ablated.keys() if full.get(name) != ablated.get(name))
    assert not any("deconv" in name for name in ablated)

    seen = {}
    for deconv in (True, False):
        cad = Cad(3, 2, 1, Cadse(deconv=deconv))
        cad.attention.register_forward_pre_hook(
            lambda _, maps, deconv=deconv: seen.update({deconv: [m.shape[2:] for m in maps]})
        )
        assert cad(torch.randn(1, 3, 28, 20)).shape == (1, 3, 28, 20)
    assert seen == {True: [(4, 3)] * 3, False: [(28, 20), (4, 3), (4, 3)]}


def test_a_cadse_block_is_equations_six_and_seven():
    block = CadseBlock(16, 4, 2, Cadse()).eval()
    torch.nn.init.normal_(block.cad.deconv.layer.weight)
    features = torch.randn(2, 16, 9, 12)

    def norm(x):
        return (x - x.mean(1, keepdim=True)) / (x.var(1, keepdim=True, correction=0) + 1e-5).sqrt()

    attended = block.cad(norm(features)) + features
    gates = block.se.gate(norm(attended).mean((2, 3)))
    torch.testing.assert_close(block(features), norm(attended) * gates[:, :, None, None] + attended)


@pytest.mark.parametrize(
    ("kernel", "stride", "size_hw"),
    [(11, 8, (28, 17)), (11, 8, (56, 3)), (8, 8, (16, 9)), (5, 2, (7, 6)), (4, 2, (5, 8))],
)
def test_deconvolution_writes_where_the_convolution_reads_which_is_everywhere(kernel, stride, size_hw):
    conv, deconv = PatchConv(3, 4, kernel, stride), PatchDeconv(4, 3, kernel, stride)
    deconv.layer.weight = conv.weight
    features = torch.randn(1, 3, *size_hw, requires_grad=True)
    tokens = torch.randn(1, 4, *(-(-size // stride) for size in size_hw))
    (adjoint,) = torch.autograd.grad(conv(features), features, tokens)
    torch.testing.assert_close(deconv(tokens, size_hw), adjoint)
    assert adjoint.ne(0).all()


def test_direction_follows_the_project_s_axes():
    angles = torch.tensor([[0.3, 0.0], [0.0, 0.4], [-1.0, 2.5]])
    np.testing.assert_allclose(direction(angles), vector_from_angles(*angles.T.numpy()), atol=1e-6)


def test_a_standardising_model_ignores_brightness():
    network = create_model("ares-gaze-small").eval()
    crops = {name: crop.random_(150) for name, crop in network.blank_crops(2).items()}
    brighter = network.predict({name: crop + 60 for name, crop in crops.items()})
    torch.testing.assert_close(network.predict(crops), brighter)
    torch.testing.assert_close(functional.normalize(brighter["gaze"]), brighter["gaze"])


@pytest.mark.parametrize("name", MODELS)
def test_descriptions_survive_json(name):
    assert ModelSpec.from_dict(json.loads(json.dumps(MODELS[name].to_dict()))) == MODELS[name]


def test_an_unknown_model_suggests_a_name():
    with pytest.raises(UsageError, match="did you mean 'ares-gaze'"):
        model_spec("ares-gase")
