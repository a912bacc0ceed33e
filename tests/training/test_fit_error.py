import numpy as np
import pytest
import torch
from fit_error import fit_error, joined, real_examples
from PIL import Image
from skimage.data import astronaut

from gazeline.models.weights import load_model


def test_the_fit_finds_a_known_spread_and_leaves_the_gaze_alone():
    network, rng = load_model("ares-gaze-small"), np.random.default_rng(0)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    poor = np.arange(8000) % 2
    embedding = torch.tensor(np.outer(poor, np.ones(network.outputs["error_deg"].in_features)), dtype=torch.float32)
    fit_error(network, (embedding, torch.tensor(rng.gamma(2, np.where(poor, 0.2, 0.03)), dtype=torch.float32)))
    assert network.read_out(embedding[:2])["error_deg"].exp().tolist() == pytest.approx([0.03, 0.2], rel=0.05)
    changed = {name for name, value in network.state_dict().items() if not torch.equal(value, before[name])}
    assert changed == {"outputs.error_deg.weight", "outputs.error_deg.bias"}


def test_spoiling_a_real_photo_gives_errors_that_the_model_foresees(tmp_path):
    Image.fromarray(astronaut()[:260, 100:360]).save(tmp_path / "face.png")
    Image.new("RGB", (64, 64)).save(tmp_path / "nobody.png")
    network = load_model("ares-gaze-small")
    embedding, error_rad = joined(real_examples(network, tmp_path, 60, np.random.default_rng(0)))
    claimed = network.read_out(embedding)["error_deg"]
    surest, least_sure = error_rad[claimed.argsort()].tensor_split(2)
    assert len(error_rad) > 40 and least_sure.mean() > 1.15 * surest.mean()
