"""Prepared folders of cartoon faces whose pupils follow the gaze: enough for a network to learn in seconds."""

import json
from functools import partial

import cv2
import numpy as np

from gazeline.datasets.samples import Job, Plan, Sample
from gazeline.datasets.writer import write_store
from gazeline.geometry.angles import vector_from_angles
from gazeline.geometry.normalization import Normalization
from gazeline.training.recipe import load_recipe

SIZE_PX = 64
EYES_PX = np.array([[17.5, 24.0], [45.5, 24.0]])
NORMALIZATION = Normalization(size_px=SIZE_PX, focal_px=960 * SIZE_PX / 224)
TINY = (
    *("crop.face_px=null", "crop.eye_size_wh=16,12", "architecture.head_width=32"),
    "architecture.eyes={widths: [8, 16], blocks: [1, 1], attention_stages: [2], stem_width: 8, first_stride: 1}",
    *("batch_size=16", "learning_rate=3e-3", "device=cpu"),
)
NARROW = {
    "gazetr-hybrid": {"widths": [4, 4], "blocks": [1, 1], "token_width": 8, "layers": 1, "heads": 2, "hidden_width": 8},
    "spatial-weights": {"widths": [4] * 5, "hidden_width": 8},
}


def narrowing(recipe, *overrides):
    """Overrides that keep what tells the papers' models apart: inputs, the place of attention, heads and ablations."""
    if recipe == "finetune" or "small" in recipe:
        return []
    spec = load_recipe(recipe, [word for word in overrides if word.startswith("model=")]).model_spec()
    if spec.name in NARROW:
        return ["crop.face_px=64", f"architecture.arguments={json.dumps(NARROW[spec.name])}"]
    if spec.architecture.family == "cadse":
        network = "{stem_widths: [4, 4], widths: [4], blocks: [1], token_widths: [4], heads: [2]}"
        return ["crop.face_px=32", f"architecture={network}"]
    changes = ["imagenet=null"]
    for name in spec.crop.shapes:
        stages = list(getattr(spec.architecture, name).attention_stages[:1])
        changes.append(f"architecture.{name}={{widths: [32], blocks: [1], stem_width: 4, attention_stages: {stages}}}")
        changes.append("crop.face_px=16" if name == "face" else "crop.eye_size_wh=16,8")
    return changes


def draw_face(pitch_rad, yaw_rad, skin=150, eyes_open=(1, 1)):
    face = np.full((SIZE_PX, SIZE_PX), skin, np.uint8)
    for eye_px, is_open in zip(EYES_PX, eyes_open, strict=True):
        if is_open:
            pupil_px = eye_px - 10 * np.array([yaw_rad, pitch_rad])
            cv2.circle(face, (16 * eye_px).astype(int).tolist(), 16 * 9, 240, -1, cv2.LINE_AA, 4)
            cv2.circle(face, (16 * pupil_px).round().astype(int).tolist(), 16 * 3, 20, -1, cv2.LINE_AA, 4)
    return face


def _person(number, name, count, blinks, split):
    random = np.random.default_rng(number)
    beard = cv2.resize(np.random.default_rng([1, number]).integers(256, size=(7, 12), dtype=np.uint8), (SIZE_PX, 28))
    for index in range(count):
        pitch, yaw = random.uniform(-0.4, 0.4, 2)
        eyes_open = (random.random(2) > 0.3).astype(int).tolist() if blinks else (1, 1)
        extra = dict(zip(("right_eye_open", "left_eye_open"), eyes_open, strict=True)) if blinks else {}
        face = draw_face(pitch, yaw, 120 + 5 * (number % 10), eyes_open)
        face[36:] = beard
        extra |= {"split": split} if split else {}
        yield Sample(face, EYES_PX, vector_from_angles(pitch, yaw), None, name, f"{number}-{index}", extra)


def drawn_store(
    folder,
    people=4,
    count=32,
    blinks=False,
    splits=None,
    normalization=NORMALIZATION,
    first=0,
    names=None,
    dataset="drawn",
):
    """The people are numbered from `first`, and called p0, p1 and so on unless they have `names`."""
    named = enumerate(names or [f"p{n}" for n in range(people)])
    jobs = [Job(partial(_person, first + n, name, count, blinks, splits and splits[n]), count) for n, name in named]
    return write_store(Plan(dataset, jobs, normalization, grey=True), folder, workers=1)
