import shutil
import sys
import zipfile
from functools import partial
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut
from typer.testing import CliRunner

from gazeline.cli.app import app
from gazeline.datasets.prepare import prepare
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.datasets.samples import Job, Plan
from gazeline.datasets.store import PreparedData
from gazeline.datasets.writer import write_store
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angle_between_deg, vector_from_angles
from gazeline.labelling import teachers
from gazeline.labelling.label import label_faces
from gazeline.models.resolve import model_path
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.shots import shoot_sample


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for name, image in (("ada/1.jpg", astronaut()), ("ada/2.jpg", astronaut()[:, ::-1]), ("bo/1.png", astronaut())):
        (folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "photos" / name)
    Image.new("RGB", (99, 99)).save(folder / "photos" / "bo" / "wall.png")
    return prepare("photos", folder / "photos", folder / "faces", workers=1)


def _renders(count, unlabelled):
    head = lift_portrait(astronaut())
    for seed in range(count):
        sample = shoot_sample(head, np.random.default_rng(seed), str(seed), grey=True)
        yield type(sample)(**vars(sample) | ({"gaze_norm": None} if seed in unlabelled else {}))


def renders(folder, count, unlabelled=()):
    return write_store(Plan("synthetic", [Job(partial(_renders, count, unlabelled), count)], grey=True), folder, 1)


def test_photos_become_faces_without_labels(faces):
    assert faces.columns["subject"].tolist() == ["ada", "ada", "bo"]
    assert not faces.labelled.any()
    assert faces.skipped == {"no face found": 1}


def test_earlier_results_among_the_photos_are_no_photos(faces, tmp_path):
    shutil.copytree(faces.folder.parent / "photos" / "ada", tmp_path / "ada")
    shutil.copytree(faces.folder, tmp_path / "earlier")
    again = prepare("photos", tmp_path, tmp_path / "faces", workers=1)
    assert (again.columns["source"].tolist(), again.skipped) == (["ada/1.jpg", "ada/2.jpg"], {})


def test_a_folder_without_photos_is_named(tmp_path):
    (tmp_path / "raw").mkdir()
    with pytest.raises(GazelineError, match="raw: no photos"):
        prepare("photos", tmp_path / "raw", tmp_path / "out")


def test_from_photos_to_an_adapted_model(faces, tmp_path):
    assert "3 of 3 faces" in run("label", faces.folder, "-o", tmp_path / "labelled", "--workers", 1)
    labelled = PreparedData(tmp_path / "labelled")
    assert (angle_between_deg(labelled.gaze_norm, (0, 0, -1)) < 12).all()
    assert angle_between_deg(labelled.gaze_norm[0], labelled.gaze_norm[1] * (-1, 1, 1)) < 2
    assert "model-labelled" in labelled.notes[0]
    run("augment", labelled.folder, "-n", 24, "-o", tmp_path / "copies", "--workers", 1)
    assert np.unique(PreparedData(tmp_path / "copies").columns["subject"]).tolist() == ["ada", "bo"]
    run("train", "finetune", tmp_path / "copies", "max_steps=2", "batch_size=4", "-o", tmp_path / "run")
    assert (tmp_path / "run" / "model.safetensors").is_file()


def test_measured_labels_stay_and_the_others_are_near_the_truth(tmp_path):
    truth, mixed = renders(tmp_path / "truth", 24), renders(tmp_path / "mixed", 24, range(4, 24))
    labelled = label_faces(mixed.folder, tmp_path / "out", workers=1)
    np.testing.assert_allclose(labelled.gaze_norm[:4], truth.gaze_norm[:4], atol=1e-6)
    assert np.isnan(labelled.label_error_deg).tolist() == [True] * 4 + [False] * 20
    assert np.nanmedian(angle_between_deg(labelled.gaze_norm, truth.gaze_norm)[4:]) < 12


def test_a_second_run_asks_no_teacher_again(faces, tmp_path, monkeypatch):
    first = label_faces(faces.folder, tmp_path, workers=1).gaze_norm
    monkeypatch.setattr(teachers, "_note", lambda *_: pytest.fail("asked again"))
    assert np.array_equal(label_faces(faces.folder, tmp_path, grey=True, workers=1).gaze_norm, first)


def test_a_teacher_named_twice_is_no_surer(faces, tmp_path):
    copy = shutil.copy(model_path("ares-gaze-small"), tmp_path / "copy.onnx")
    labelled = label_faces(faces.folder, tmp_path / "out", ["ares-gaze-small", copy], workers=1)
    assert labelled.label_error_deg.tolist() == [8] * 3


def test_a_wrong_output_or_examples_are_refused_before_any_teacher_is_asked(faces, tmp_path, monkeypatch):
    monkeypatch.setattr(teachers, "_note", lambda *_: pytest.fail("asked"))
    (tmp_path / "samples.csv").write_text("mine")
    with pytest.raises(GazelineError, match="gazeline did not make this file"):
        label_faces(faces.folder, tmp_path, workers=1)
    with pytest.raises(GazelineError, match="only a pretrained network learns from --examples"):
        label_faces(faces.folder, tmp_path / "out", examples=[faces.folder], workers=1)
    affine = prepare("photos", faces.folder.parent / "photos", tmp_path / "affine", PrepareOptions("affine"), 1)
    with pytest.raises(GazelineError, match="affine: prepare it with the default normalisation"):
        label_faces(faces.folder, tmp_path / "out", ["ares-gaze-small", "some/network"], [affine.folder], workers=1)


def test_a_mesh_bundle_judges_the_lids(faces, tmp_path):
    with zipfile.ZipFile(tmp_path / "mesh.task", "w") as bundle:
        bundle.write(files("gazeline.faces") / "networks" / "face_landmark.tflite", "face_landmarks_detector.tflite")
    labelled = label_faces(faces.folder, tmp_path / "out", ["cadse-small.0.2.0", tmp_path / "mesh.task"], workers=1)
    assert (labelled.eyes_open > 0.7).all()
    assert (angle_between_deg(labelled.head_norm, faces.head_norm) < 5).all()


def test_intels_axes_become_ours_and_nothing_is_reported(faces, tmp_path):
    sys.modules["openvino_telemetry"] = None
    import openvino
    from openvino import opset13 as ops

    # Says that the eyes look where the head points, in Intel's signs: x to the right and y up.
    eyes = [ops.parameter([1, 3, 60, 60], np.float32, name=f"{side}_eye_image") for side in ("left", "right")]
    head = ops.parameter([1, 3], np.float32, name="head_pose_angles")
    for given in (*eyes, head):
        given.output(0).set_names({given.friendly_name})
    gaze = ops.multiply(head, np.radians([1, -1, 0]).astype(np.float32))
    openvino.save_model(openvino.Model(ops.add(gaze, np.float32([0, 0, -1])), [*eyes, head]), tmp_path / "g.xml", False)
    del sys.modules["openvino_telemetry"]
    labelled = label_faces(faces.folder, tmp_path / "out", [tmp_path / "g.xml"], workers=1)
    assert (angle_between_deg(faces.head_norm, vector_from_angles(0, 0)) > 2).all()
    assert (angle_between_deg(labelled.gaze_norm, faces.head_norm) < 0.5).all()
    assert sys.modules["openvino_telemetry"] is None


def test_a_pretrained_network_learns_from_examples(tmp_path):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=48, num_hidden_layers=1, num_attention_heads=2, image_size=56, patch_size=14)
    Dinov2Model(config).save_pretrained(tmp_path / "net")
    examples, unlabelled = renders(tmp_path / "examples", 40), renders(tmp_path / "faces", 40, range(40))
    teacher = teachers.find_teachers(tmp_path / "net", [examples.folder])[0]
    from gazeline.labelling.opinion import Faces
    from gazeline.labelling.probe_teacher import ProbeTeacher

    opinion = ProbeTeacher(teacher.source, teacher.examples)(Faces.of(unlabelled, np.arange(40)))
    assert np.corrcoef(opinion.gaze_deg[~examples.shut, 1], examples.columns["yaw_deg"][~examples.shut])[0, 1] > 0.6
    appearance = teachers.find_teachers(tmp_path / "net", snapshots=True)[0]
    assert teachers.ask(appearance, unlabelled, tmp_path / "notes").appearance.shape == (40, 96)
    (tmp_path / "net" / "model.safetensors").write_text("cut short")
    with pytest.raises(GazelineError, match="net: could not be loaded"):
        teachers.ask(appearance, unlabelled, tmp_path / "notes")


@pytest.mark.parametrize(
    ("teacher", "options", "cause"),
    [
        ("missing.xml", {}, "missing.xml: no such file"),
        ("facebook/dinov2-small", {}, "needs --examples"),
        ("ares-gaze-small", {"snapshots": True}, "needs 200 faces"),
        ("bad.task", {}, "none of the teachers judges the gaze"),
        ("bad.xml", {}, "bad.xml: not Intel's"),
    ],
)
def test_a_teacher_that_cannot_serve_is_named(faces, tmp_path, monkeypatch, teacher, options, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("bad.task", "bad.xml"):
        (tmp_path / name).write_text("text")
    with pytest.raises(GazelineError, match=cause):
        label_faces(faces.folder, tmp_path / "out", [teacher], workers=1, **options)


def test_the_input_is_never_the_output(faces):
    with pytest.raises(GazelineError, match="holds the input"):
        label_faces(faces.folder, faces.folder)
