from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.errors import GazelineError, UsageError
from gazeline.training.learner import learning_rate
from gazeline.training.recipe import Recipe, load_recipe, recipe_names


@pytest.mark.parametrize("name", recipe_names())
def test_shipped_recipes_load(name):
    assert isinstance(load_recipe(name), Recipe)


def test_the_papers_recipes_are_theirs():
    ares, cadse = load_recipe("ares-gaze"), load_recipe("cadse-pretrain")
    assert (ares.optimizer, ares.momentum, ares.weight_decay, ares.loss) == ("sgd", 0.9, 3e-4, "smooth-l1")
    assert (ares.model, ares.batch_size, ares.epochs) == ("ares-gaze", 48, 120)
    rates = [learning_rate(ares, share) for share in (0, 0.025, 0.05, 0.525, 1)]
    assert rates == pytest.approx([0, 0.064, 0.128, 0.064, 0])
    assert (cadse.model, cadse.optimizer, learning_rate(cadse, 0), cadse.batch_size) == ("cadse", "radam", 1e-4, 128)


def test_overrides_reach_nested_keys():
    recipe = load_recipe(
        "ares-gaze",
        [
            *("learning_rate=1e-2", "epochs=null", "max_steps=5", "augment.mirror=True", "validation_people=010,7"),
            *("architecture.eyes.widths=[32, 64, 96]", "architecture.eyes.heads=4", "crop.face_px=none"),
            "architecture.face={attention_stages: []}",
        ],
    )
    assert (recipe.learning_rate, recipe.epochs, recipe.augment.mirror) == (0.01, None, True)
    assert recipe.validation_people == ("010", "7")
    spec = recipe.model_spec()
    assert (spec.architecture.eyes.widths, spec.architecture.eyes.heads) == ((32, 64, 96), 4)
    assert (spec.architecture.face.attention_stages, list(spec.crop.shapes)) == ((), ["eyes"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("learning_rat=1", "unknown key 'learning_rat': did you mean 'learning_rate'"),
        ("lr=1", "did you mean 'learning_rate'"),
        ("Epochs=1", "did you mean 'epochs'"),
        ("architecture.heads=4", "did you mean 'architecture.face.heads'"),
        ("architecture.eyes.head=2", "'architecture.eyes.head': did you mean 'heads'"),
        ("architecture.eyes.heads=3", "3 heads cannot share"),
        ("augment.miror=true", "did you mean 'mirror'"),
        ("optimizer=adam", "did you mean 'adamw'"),
        ("model=cadze", "did you mean 'cadse'"),
        ("learning_rate=0,01", "must be a number such as 0.5"),
        ("learning_rate=nan", "must be a number"),
        ("epochs=1.5", "whole number"),
        ("epochs=0", "must be positive"),
        ("epochs=null", "at least one of"),
        ("ema=1", "under 1"),
        ("crop.normalization.method=affine", "comes from the data"),
        ("epochs", "key=value"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("ares-gaze", [override])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_builds_on_its_base(tmp_path, encoding):
    (tmp_path / "first.yaml").write_text("base: cadse\naugment: {noise: 3}\n")
    (tmp_path / "second.yaml").write_bytes(
        "# °\r\nbase: first.yaml\r\n\r\naugment:\r\n  mirror: yes\r\n".encode(encoding)
    )
    cadse = load_recipe("cadse")
    assert load_recipe(tmp_path / "second.yaml") == replace(cadse, augment=replace(cadse.augment, noise=3, mirror=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs: 3\nepochs: 4", "'epochs' is set twice"),
        ("seed: 1\nepochs: [3", "line 2"),
        ("- 3", "not a recipe"),
        ("base: recipe.yaml", "loop"),
        ("epochs: &a 3\nseed: *a", "aliases"),
        ("epochs: !!python/object/apply:int ['3']", "single value"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"recipe.yaml.*{message}"):
        load_recipe(tmp_path / "recipe.yaml")


KEYS = [*Recipe().to_dict(), "augment.blur", "crop.eye_size_wh", "architecture.eyes.widths", "architecture.outputs"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(KEYS), st.text("[]{}:,.-01 9ae'nul", max_size=8))
def test_any_override_loads_or_gets_one_line(key, text):
    try:
        assert isinstance(load_recipe("ares-gaze", [f"{key}={text}"]), Recipe)
    except GazelineError as error:
        assert "\n" not in str(error)
