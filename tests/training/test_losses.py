import math

import numpy as np
import pytest
import torch
from drawn_faces import EYES_PX, draw_face

from gazeline.geometry.crops import CropSpec, cut_crops
from gazeline.models.network import create_model
from gazeline.models.surround import blur_surround
from gazeline.training.augment import augment
from gazeline.training.losses import total_loss
from gazeline.training.recipe import Augmentation, Recipe


@pytest.mark.parametrize(
    ("loss", "yaws", "expected"),
    [
        ("smooth-l1", (0.4, 0.0), 0.5 * 0.4**2 / 2),
        ("smooth-l1", (1.5, 0.0), (1.5 - 0.5) / 2),
        ("l1", (0.4, 0.0), 0.4 / 2),
        ("l1", (3.1, -3.1), (math.tau - 6.2) / 2),
        ("angular", (0.1, 0.4), 0.3),
    ],
)
def test_losses_have_their_textbook_values(loss, yaws, expected):
    predicted, true = (torch.tensor([[0.0, yaw]]) for yaw in yaws)
    assert total_loss({"gaze": predicted}, {"gaze": true}, Recipe(loss=loss))[0] == pytest.approx(expected, rel=1e-4)


def test_missing_labels_and_exact_answers_give_no_gradient():
    shapes = {"gaze": (2, 2), "head": (2, 2), "eyes_open": (2, 2), "error_deg": (2,)}
    outputs = {name: torch.full(shape, 0.25, requires_grad=True) for name, shape in shapes.items()}
    labels = {name: torch.full((2, 2), torch.nan) for name in ("gaze", "head", "eyes_open")}
    labels["gaze"][0] = 0.25
    loss, error_deg = total_loss(outputs, labels, Recipe())
    loss.backward()
    assert error_deg == 0
    assert not any(outputs[name].grad.any() for name in ("gaze", "head", "eyes_open"))
    assert outputs["error_deg"].grad[0] > 0 == outputs["error_deg"].grad[1]


def test_the_learned_error_is_the_80_percent_quantile_and_leaves_the_gaze_alone():
    errors_rad = np.random.default_rng(0).gamma(2, 0.03, 20_000)
    labels = {"gaze": torch.tensor(np.stack([errors_rad, 0 * errors_rad], 1), dtype=torch.float32)}
    network = create_model("ares-gaze-small").eval()
    layer, crops = network.outputs["error_deg"], network.blank_crops(1)
    layer.weight.data.zero_()
    gaze = torch.zeros_like(labels["gaze"], requires_grad=True)
    for _ in range(30):
        outputs = {"gaze": gaze, "error_deg": network(crops)["error_deg"].expand(len(gaze))}
        bias_grad, gaze_grad = torch.autograd.grad(
            total_loss(outputs, labels, Recipe(error_weight=1))[0], [layer.bias, gaze]
        )
        layer.bias.data -= 0.5 * bias_grad
    assert np.mean(np.degrees(errors_rad) < network.predict(crops)["error_deg"].item()) == pytest.approx(0.8, abs=0.01)
    assert torch.equal(gaze_grad, torch.autograd.grad(total_loss({"gaze": gaze}, labels, Recipe())[0], gaze)[0])


def test_the_error_claims_no_less_than_a_teachers_label_is_wrong():
    outputs = {"gaze": torch.zeros(2, 2), "error_deg": torch.tensor([0.02, 0.02]).log().requires_grad_()}
    labels = {"gaze": torch.zeros(2, 2), "label_error": torch.tensor([[0.2], [torch.nan]])}
    total_loss(outputs, labels, Recipe())[0].backward()
    assert outputs["error_deg"].grad[0] < 0 < outputs["error_deg"].grad[1]


def test_mirrored_samples_are_what_a_mirrored_face_would_give():
    face, spec, count = draw_face(0.1, 0.3, eyes_open=(1, 0)), CropSpec(face_px=32, equalize_eyes=False), 64
    plain = cut_crops(face, EYES_PX, spec) | {"gaze": [0.1, 0.3], "head": [0.2, -0.5], "eyes_open": [1.0, 0.0]}
    mirror = cut_crops(face[:, ::-1].copy(), EYES_PX, spec) | {
        "gaze": [0.1, -0.3],
        "head": [0.2, 0.5],
        "eyes_open": [0.0, 1.0],
    }
    torch.manual_seed(0)
    batch = augment(
        {name: torch.stack([torch.tensor(value)] * count) for name, value in plain.items()}, Augmentation(mirror=True)
    )
    flipped = batch["gaze"][:, 1] < 0
    assert 16 < flipped.sum() < 48
    for name, values in batch.items():
        for chosen, expected in ((flipped, mirror), (~flipped, plain)):
            assert np.abs(values[chosen].float().numpy() - expected[name]).max() <= (3 if name in spec.shapes else 1e-6)


def test_unsure_samples_count_in_inverse_proportion_to_their_error():
    outputs = {"gaze": torch.zeros(3, 2, requires_grad=True), "error_deg": torch.tensor([0.1, 0.3, 0.001]).log()}
    labels = {"gaze": torch.tensor([[0, 0.2], [0, 0.2], [torch.nan] * 2])}
    total_loss(outputs, labels, Recipe(discount_unsure=True))[0].backward()
    assert outputs["gaze"].grad[:, 1].tolist() == pytest.approx([-0.75, -0.25, 0], abs=1e-4)


@pytest.mark.parametrize(
    "disturb",
    [
        lambda eyes: augment({"eyes": eyes}, Augmentation(surround_warp=0.05))["eyes"],
        lambda eyes: blur_surround(eyes, training_share=1),
        blur_surround,
    ],
)
def test_the_surround_changes_and_the_eyes_do_not(disturb):
    torch.manual_seed(0)
    eyes = torch.randint(256, (16, 1, 80, 64), dtype=torch.uint8)
    change = (disturb(eyes) - eyes).abs().view(32, 40, 64)
    assert change[:, 13:25, 18:46].max() < 0.01
    assert change[:, :3].mean() > 20
