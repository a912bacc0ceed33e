import numpy as np
import pytest
import torch
from drawn_faces import EYES_PX, draw_face

from gazeline.errors import UsageError
from gazeline.evaluation.attention import explain_face
from gazeline.geometry.crops import CropSpec
from gazeline.models.network import GazeNetwork, create_model
from gazeline.models.spec import AresGaze, Backbone, ModelSpec

FACE = draw_face(0.1, 0.2)
BRANCH = Backbone((8,), (1,), (1,), heads=2, stem_width=8)


def test_a_map_shows_where_the_layer_looks():
    network = GazeNetwork(ModelSpec("test", CropSpec(face_px=None), AresGaze(eyes=BRANCH)))
    attention = network.body.branches["eyes"].layer1[0].conv1.attention
    # Every query is 1, every key 0, and the tables favour two rows down and three columns left.
    attention.register_forward_pre_hook(lambda _, maps: (torch.ones_like(maps[0]), 0 * maps[1], maps[2]))
    for table, offset in ((attention.rows, 2), (attention.columns, -3)):
        table.data.zero_()[len(table) // 2 + offset] = 20
    (found,) = explain_face(network, FACE, EYES_PX, query_xy=(28 / 60, 4 / 60)).maps
    assert found.heads.shape == (2, 15, 15)
    assert found.heads[:, 1 + 2, 7 - 3] == pytest.approx(1)

    mask = found.highlight((120, 120), head=1)
    assert np.unravel_index(mask.argmax(), mask.shape) == pytest.approx(
        (2 * 4 * 3, 2 * 4 * 4), abs=1
    )  # zoom, stride, cell
    assert (mask.max(), mask[100:].max()) == (1, 0)


@pytest.mark.parametrize(
    ("eye_input", "branches"),
    [("stacked", ["eyes"]), *((mode, ["right_eye", "left_eye"]) for mode in ("shared", "twin"))],
)
def test_every_branch_gets_its_map(eye_input, branches):
    network = GazeNetwork(
        ModelSpec("test", CropSpec(face_px=32), AresGaze(face=BRANCH, eyes=BRANCH, eye_input=eye_input))
    )
    maps = explain_face(network, FACE, EYES_PX, layer=-1).maps
    assert [(found.branch, found.layer) for found in maps] == [(name, 2) for name in ("face", *branches)]
    np.testing.assert_allclose([found.heads.sum((1, 2)) for found in maps], 1, atol=1e-5)


def test_cadse_s_map_covers_its_tokens():
    (found,) = explain_face(create_model("cadse-small"), FACE, EYES_PX).maps
    assert (found.branch, found.heads.shape) == ("face", (2, 7, 7))  # 112 px, by strides of 2, 2 and 4


def test_what_cannot_be_drawn_is_named():
    with pytest.raises(UsageError, match="has no attention"):
        explain_face(create_model("resnet14-eyes-sei"), FACE, EYES_PX)
    with pytest.raises(UsageError, match="layers 1 to 4, and no layer 0"):
        explain_face(create_model("cadse-small"), FACE, EYES_PX, layer=0)
