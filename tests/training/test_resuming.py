"""A later release, with other weights and recipes under the same names, resumes what 0.2.0 began."""

import json
import shutil
from dataclasses import replace

import pytest
from drawn_faces import drawn_store

from gazeline.errors import GazelineError
from gazeline.models import registry
from gazeline.models.weights import read_spec
from gazeline.training import learner, loop, recipe, resuming
from gazeline.training.fit import fit
from gazeline.training.recipe import RECIPE_FOLDER, load_recipe
from gazeline.training.run import Run

SHORT = ("max_steps=2", "batch_size=2", "validate_every=1", "device=cpu")
FIRST = registry.shipped_weights("ares-gaze-small.0.2.0")


@pytest.mark.parametrize(
    ("name", "typed", "stored_names", "blur"),
    [
        ("finetune", (), {"init": "ares-gaze-small", "model": "ares-gaze-small"}, 0.7),
        ("ares-gaze-small", (), {"model": "ares-gaze-small-focused"}, 0.7),
        ("ares-gaze-small", ("model=ares-gaze-small",), {"model": "ares-gaze-small"}, 0),
    ],
)
def test_the_same_command_resumes(tmp_path, monkeypatch, name, typed, stored_names, blur):
    data, run = [drawn_store(tmp_path / "data", 2, 4).folder], tmp_path / "run"
    monkeypatch.setattr(Run, "write_curves", lambda *_: None)
    monkeypatch.setattr(loop, "_TRAINING_PER_SAVING", 0)
    begun = load_recipe(RECIPE_FOLDER / f"0.2.0/{name}.yaml", [*SHORT, *["model=ares-gaze-small-plain"] * len(typed)])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(learner.Learner, "update", lambda self, rate, step: 1 / (1 - step))
        fit(begun, data, run)
    record = json.loads((run / "run.json").read_text())
    record = {key: value for key, value in record.items() if key not in ("result", "release", "init_sha256")}
    record["recipe"] |= stored_names
    record["recipe"] = {key: value for key, value in record["recipe"].items() if value or key != "discount_unsure"}
    (run / "run.json").write_text(json.dumps(record | {"format_version": 1}))

    with_face = replace(FIRST.spec, crop=replace(FIRST.spec.crop, face_px=48))
    monkeypatch.setattr(registry, "WEIGHTS", (*registry.WEIGHTS, replace(FIRST, spec=with_face, tag="9.0.0")))
    recipes = shutil.copytree(RECIPE_FOLDER, tmp_path / "recipes")
    start = "" if typed else "init: ares-gaze-small.0.2.0"
    (recipes / "ares-gaze-small.yaml").write_text(f"{start}\nepochs: 3\ncrop: {{face_px: 48}}")
    for module in (recipe, resuming):
        monkeypatch.setattr(module, "RECIPE_FOLDER", recipes)

    with pytest.raises(GazelineError, match="differs in learning_rate"):
        fit(load_recipe(name, [*SHORT, *typed, "learning_rate=0.5"]), data, run)
    lines = []
    assert fit(load_recipe(name, [*SHORT, *typed]), data, run, lines.append).step == 2
    assert "resuming at step 1" in lines[0]
    assert (read_spec(run).crop.face_px, read_spec(run).architecture.surround_blur) == (None, blur)
    assert Run(run).stored().recipe.learning_rate == begun.learning_rate
