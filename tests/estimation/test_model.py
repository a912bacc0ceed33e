from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from face_scenes import GREY_CROPS, save_model

from gazeline.errors import GazelineError, UsageError
from gazeline.estimation.model import GazeModel
from gazeline.geometry.crops import CropSpec


def crops(count):
    random = np.random.default_rng(0)
    return {name: random.integers(256, size=(count, *shape), dtype="u1") for name, shape in GREY_CROPS.shapes.items()}


def test_any_number_of_faces_is_answered_in_order_and_absent_outputs_are_nan(tmp_path):
    model, given = GazeModel(save_model(tmp_path / "m.onnx", error_deg=4)), crops(1000)
    prediction = model(given)
    expected_x = (given["face"] * np.linspace(-1, 1, 16)).mean((1, 2, 3)) / 50
    np.testing.assert_allclose(prediction.gaze_norm[:, 0], expected_x, atol=1e-5)
    assert (prediction.error_deg == 4).all()
    assert np.isnan(prediction.eyes_open).all() and np.isnan(prediction.head_norm).all()
    assert (model.name, model.crop) == ("known", GREY_CROPS)


def test_the_mirror_image_cancels_a_bias_to_one_side(tmp_path):
    model = GazeModel(save_model(tmp_path / "m.onnx", gaze=(0.6, 0, -0.8), eyes_open=(1, 0)))
    prediction = model.with_mirror(crops(1))
    np.testing.assert_allclose(prediction.gaze_norm, [[0, 0, -1]], atol=1e-6)
    np.testing.assert_allclose(prediction.eyes_open, [[0.5, 0.5]])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"format_version": 2}, "upgrade gazeline"),
        ({"crop": []}, "a damaged model"),
        ({"crop": CropSpec().to_dict()}, "do not match"),
    ],
)
def test_wrong_settings_are_named(tmp_path, settings, cause):
    with pytest.raises(GazelineError, match=rf"m\.onnx: .*{cause}"):
        GazeModel(save_model(tmp_path / "m.onnx", settings=settings))


def test_foreign_broken_and_missing_files_are_named(tmp_path):
    foreign = onnx.load(save_model(tmp_path / "m.onnx"))
    del foreign.metadata_props[:]
    onnx.save(foreign, tmp_path / "m.onnx")
    with pytest.raises(GazelineError, match="gazeline export"):
        GazeModel(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(b"not a model")
    with pytest.raises(GazelineError, match=r"m\.onnx: not a readable"):
        GazeModel(tmp_path / "m.onnx")
    with pytest.raises(UsageError, match="ares-gaze-tiny: neither"):
        GazeModel("ares-gaze-tiny")


def test_devices_that_cannot_work_say_so(tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        GazeModel(save_model(tmp_path / "m.onnx"), "cuda")
    with pytest.raises(UsageError, match="unknown device 'gpu'"):
        GazeModel(tmp_path / "m.onnx", "gpu")


def test_cuda_is_asked_for_and_never_silently_replaced_by_the_cpu(tmp_path, monkeypatch):
    asked = []

    def fall_back(path, options, providers, **_):
        asked.extend(providers)
        return SimpleNamespace(get_providers=lambda: ["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", fall_back)
    with pytest.raises(GazelineError, match="'cuda:1' did not start"):
        GazeModel(save_model(tmp_path / "m.onnx"), "cuda:1")
    assert (asked[0][0], asked[0][1]["device_id"]) == ("CUDAExecutionProvider", 1)


@pytest.mark.parametrize(("multiply_adds", "threads"), [(74_000_000, 1), (4_000_000_000, 0)])
def test_only_a_costly_model_takes_every_core(tmp_path, multiply_adds, threads):
    model = GazeModel(save_model(tmp_path / "m.onnx", settings={"multiply_adds": multiply_adds}))
    assert model._session.get_session_options().intra_op_num_threads == threads


def test_a_training_run_is_sent_to_export(tmp_path):
    with pytest.raises(UsageError, match="gazeline export"):
        GazeModel(tmp_path)
