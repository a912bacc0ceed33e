import csv
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from drawn_faces import NORMALIZATION, TINY, drawn_store

from gazeline.errors import GazelineError, UsageError
from gazeline.geometry.angles import angle_between_deg
from gazeline.models.spec import person_digest
from gazeline.models.weights import load_model, save_model
from gazeline.training import learner, loop
from gazeline.training.fit import fit, fit_samples
from gazeline.training.inference import predict_samples
from gazeline.training.recipe import load_recipe
from gazeline.training.run import Run
from gazeline.training.samples import Samples, split_people


def recipe(*overrides):
    return load_recipe("finetune", ["init=null", *TINY, "epochs=2", *overrides])


def weights(folder):
    return load_model(folder).state_dict()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return drawn_store(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    blinking = drawn_store(folder / "data", count=128, blinks=True)
    result = fit(recipe("epochs=8", "ema=0.9", "validate_every=64"), [blinking.folder], folder / "run")
    return folder / "run", blinking, result


@pytest.fixture
def no_curves(monkeypatch):
    monkeypatch.setattr(Run, "write_curves", lambda *_: None)


def test_it_learns_gaze_and_blinks_of_an_unseen_person(trained):
    folder, blinking, result = trained
    record, network = json.loads((folder / "run.json").read_text()), load_model(folder)
    rows = np.flatnonzero(np.isin(blinking.columns["subject"], record["validation_people"]))
    predicted = predict_samples(network, blinking, rows)
    is_open = np.stack([blinking.columns[f"{side}_eye_open"][rows] for side in ("right", "left")], 1) == 1
    errors_deg = angle_between_deg(predicted["gaze"], blinking.gaze_norm[rows])[is_open.any(1)]
    assert errors_deg.mean() == pytest.approx(result.validation_error_deg, abs=1e-3)
    assert errors_deg.mean() < 5  # looking straight ahead scores 17
    assert np.mean((predicted["eyes_open"] > 0.5) == is_open) > 0.95
    assert "head" not in predicted  # the data has no such labels
    assert network.spec.crop.normalization == NORMALIZATION
    assert person_digest("drawn", "p0") in network.spec.seen and person_digest("drawn", "p9") not in network.spec.seen


def test_the_folder_holds_the_curves_and_no_checkpoint(trained):
    folder, _, result = trained
    assert {path.name for path in folder.iterdir()} == {"run.json", "model.safetensors", "history.csv", "curves.png"}
    history = list(csv.DictReader((folder / "history.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in history] == [64, 128, 192]
    assert result.validation_error_deg == min(float(row["validation_error_deg"]) for row in history)


def test_fine_tuning_starts_from_the_weights_and_keeps_untaught_outputs(trained, data, tmp_path, no_curves):
    folder, _, _ = trained
    result = fit(load_recipe("finetune", [f"init={folder}", "max_steps=8", "batch_size=16"]), [data.folder], tmp_path)
    assert result.validation_error_deg < 6
    assert predict_samples(load_model(tmp_path), data, np.arange(32))["eyes_open"].min() > 0.5


def test_fine_tuning_that_only_harms_keeps_its_start_and_its_error_scale(trained, data, tmp_path, no_curves):
    start = load_model(trained[0])
    save_model(path := tmp_path / "start.safetensors", replace(start.spec, error_scale=1.5), start.state_dict())
    harmful = load_recipe("finetune", [f"init={path}", "max_steps=2", "learning_rate=1", "batch_size=16"])
    result = fit(harmful, [data.folder], tmp_path / "run")
    assert (result.kept_step, [row["step"] for row in result.history]) == (0, [0, 2])
    assert load_model(tmp_path / "run").spec.error_scale == 1.5
    torch.testing.assert_close(weights(tmp_path / "run"), start.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("keep", ["best", "last"])
def test_validation_chooses_the_weights(data, tmp_path, monkeypatch, no_curves, keep):
    errors, states = iter([5.0, 3.0, 4.0]), []

    def scripted(self):
        states.append({name: value.clone() for name, value in self.learner.result.state_dict().items()})
        return next(errors)

    monkeypatch.setattr(loop.Loop, "_validation_error_deg", scripted)
    result = fit(recipe("max_steps=3", "validate_every=1", f"keep={keep}"), [data.folder], tmp_path)
    assert result.kept_step == {"best": 2, "last": 3}[keep]
    torch.testing.assert_close(weights(tmp_path), states[result.kept_step - 1], rtol=0, atol=0)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "radam"])
def test_a_resumed_run_equals_an_unbroken_one(data, tmp_path, monkeypatch, no_curves, optimizer):
    chosen = recipe(f"optimizer={optimizer}", "ema=0.9", "architecture.dropout=0.2", "keep=last")
    whole = fit(chosen, [data.folder], tmp_path / "whole")
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(loop, "_TRAINING_PER_SAVING", 0)
    update, lines = learner.Learner.update, []
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            learner.Learner, "update", lambda self, rate, step: 1 / 0 if step == 8 else update(self, rate, step)
        )
        fit(chosen, [data.folder], tmp_path / "broken")
    with pytest.raises(GazelineError, match="broken: this run is not finished"):
        load_model(tmp_path / "broken")
    resumed = fit(replace(chosen, cache="never"), [data.folder], tmp_path / "broken", lines.append)
    assert resumed.history[-1]["train_error_deg"] == pytest.approx(whole.history[-1]["train_error_deg"])
    assert "resuming at step 8" in lines[0]
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_seeds_differ_and_loader_processes_change_nothing(data, tmp_path, no_curves):
    for name, overrides in {"plain": (), "loaders": ("cache=never", "workers=1"), "reseeded": ("seed=1",)}.items():
        fit(recipe("max_steps=3", *overrides), [data.folder], tmp_path / name)
    torch.testing.assert_close(weights(tmp_path / "loaders"), weights(tmp_path / "plain"), rtol=0, atol=0)
    assert not torch.equal(*(weights(tmp_path / name)["outputs.gaze.weight"] for name in ("plain", "reseeded")))


def test_a_non_finite_loss_stops_the_run_and_spares_the_checkpoint(data, tmp_path, monkeypatch, no_curves):
    total_loss, calls = learner.total_loss, itertools.count(1)

    def failing(*arguments):
        loss, error_deg = total_loss(*arguments)
        return loss * (torch.nan if next(calls) == 9 else 1), error_deg

    monkeypatch.setattr(learner, "total_loss", failing)
    with pytest.raises(GazelineError, match="finite by step 9; the last good checkpoint is kept"):
        fit(recipe(), [data.folder], tmp_path)
    checkpoint = Run(tmp_path).load_checkpoint()
    state = checkpoint.learner
    assert checkpoint.progress.step == 6
    assert all(
        value.isfinite().all()
        for value in (*state["network"].values(), *weights(tmp_path / "model.safetensors").values())
    )


def test_the_schedule_follows_a_clock_budget(data, tmp_path, monkeypatch, no_curves):
    clock, step = [100.0], loop.Loop._step

    def six_seconds(*arguments):
        step(*arguments)
        clock[0] += 6

    monkeypatch.setattr(loop.Loop, "_step", six_seconds)
    monkeypatch.setattr(loop, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    result = fit(recipe("epochs=null", "max_minutes=1", "validate_every=1", "warmup=0"), [data.folder], tmp_path)
    assert (result.step, result.elapsed_s) == (11, 60)
    assert result.history[6]["learning_rate"] == pytest.approx(3e-3 / 2)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("model", ["ares-gaze-small", "cadse-small"])
def test_both_families_train_in_mixed_precision(data, tmp_path, no_curves, model, precision):
    overrides = [f"model={model}", f"precision={precision}", "crop.face_px=16", "batch_size=8", "accumulate=2"]
    chosen = load_recipe("cadse", [*overrides, "max_steps=2", "clip_norm=1", "validation_share=0"])
    result = fit(chosen, [data.folder], tmp_path)
    assert result.validation_error_deg is None
    assert 5 < result.history[0]["train_error_deg"] < 30
    assert {value.dtype for value in weights(tmp_path).values()} == {torch.float32, torch.int64}


def test_a_folder_is_never_overwritten(data, tmp_path, no_curves):
    first = fit(recipe("max_steps=1"), [data.folder], tmp_path / "run")
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    assert fit(recipe("max_steps=1"), [data.folder], tmp_path / "run") == first
    with pytest.raises(GazelineError, match="differs in learning_rate"):
        fit(recipe("max_steps=1", "learning_rate=1"), [data.folder], tmp_path / "run")
    with pytest.raises(GazelineError, match="differs in its data"):
        fit(recipe("max_steps=1"), [drawn_store(tmp_path / "other", count=20).folder], tmp_path / "run")
    with pytest.raises(GazelineError, match="not a training run"):
        fit(recipe(), [data.folder], data.folder)
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}


def test_test_people_neither_train_nor_validate(tmp_path):
    marked = drawn_store(tmp_path / "marked", 5, 4, splits=["train", "Train", "val", "test", "unused"])
    unmarked = drawn_store(tmp_path / "unmarked", 4, 4)
    for stores in ([marked], [marked, unmarked]):
        train, validation = split_people(recipe(), stores)
        assert set().union(*(part.people for part in train)) == {"p0", "p1"}
        assert set().union(*(part.people for part in validation)) == {"p2"}
    with pytest.raises(GazelineError, match="'p3' is marked for testing"):
        split_people(recipe("validation_people=p3"), [marked])


def test_runs_that_cannot_be_trusted_are_refused(data, tmp_path):
    with pytest.raises(GazelineError, match="'p0' is in both"):
        fit_samples(recipe(), [Samples(data, np.arange(16))], [Samples(data, np.arange(16, 32))], tmp_path / "run")
    with pytest.raises(GazelineError, match="one person cannot both"):
        fit(recipe(), [drawn_store(tmp_path / "one", 1, 4).folder], tmp_path / "run")
    affine = drawn_store(tmp_path / "affine", 2, 4, normalization=replace(NORMALIZATION, method="affine"))
    with pytest.raises(GazelineError, match="affine normalisation"):
        fit(recipe(), [data.folder, affine.folder], tmp_path / "run")
    with pytest.raises(UsageError, match="equal share"):
        fit(recipe("accumulate=3"), [data.folder], tmp_path / "run")
    assert not (tmp_path / "run").exists()
