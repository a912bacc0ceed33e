"""Whether a command continues a stored run, though the names in it may have moved on since. Needs no torch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from gazeline.errors import UsageError
from gazeline.models.registry import shipped_weights
from gazeline.models.settings import differing_keys, flattened, nested, updated
from gazeline.models.spec import ModelSpec
from gazeline.training.recipe import MACHINE_KEYS, RECIPE_FOLDER, Recipe, load_recipe

FIRST_RELEASE = "0.2.0"
# That release had no tags, and its ares-gaze-small was, as an architecture, not that of its weights.
_FIRST_NAMES = {
    "model": {"ares-gaze-small": "ares-gaze-small-plain", "ares-gaze-small-focused": "ares-gaze-small.0.2.0"}
    | {"cadse-small": "cadse-small.0.2.0"},
    "init": {name: f"{name}.0.2.0" for name in ("ares-gaze-small", "cadse-small")},
}


def tag_first_names(record: dict[str, Any]) -> dict[str, Any]:
    """Migrates a record of version 1, so that its recipe goes on meaning what it meant."""
    recipe = record["recipe"]
    tagged = {key: names.get(recipe[key], recipe[key]) for key, names in _FIRST_NAMES.items()}
    return record | {"recipe": recipe | tagged, "release": FIRST_RELEASE}


def tagged(recipe: Recipe) -> Recipe:
    """The recipe as it is stored: with today's tag on each shipped name."""
    model, init = (name and shipped_weights(name) for name in (recipe.model, recipe.init))
    return replace(recipe, model=model.name if model else recipe.model, init=init.name if init else recipe.init)


def continued(
    wanted: Recipe, stored: Recipe, release: str, spec_of: Callable[[Recipe], ModelSpec]
) -> tuple[Recipe, list[str]]:
    """The stored recipe with the wanted one's machine keys, and the keys in which the two really differ."""
    resumed = replace(stored, **{key: getattr(wanted, key) for key in MACHINE_KEYS})
    found = (_differences(reading, resumed, spec_of) for reading in _readings(wanted, stored, release))
    changed = min(found, key=len)
    # A record never chooses the code that runs.
    return replace(resumed, model=wanted.model) if wanted.module or stored.module else resumed, changed


def _readings(wanted: Recipe, stored: Recipe, release: str) -> Iterator[Recipe]:
    """What the command may have meant to the release that began the run."""
    ours, theirs = flattened(wanted.to_dict()), flattened(stored.to_dict())
    for key, names in _FIRST_NAMES.items():
        name, weights = str(ours[key]).lower(), shipped_weights(theirs[key] or "")
        if (weights and weights.spec.name == name) or (release == FIRST_RELEASE and names.get(name, "") == theirs[key]):
            ours[key] = theirs[key]
    yield updated(Recipe(), nested(ours))
    # recipes/RELEASE/ keeps the shipped recipes that have changed since.
    for path in sorted(RECIPE_FOLDER.glob("*/*.yaml")):
        if path.parent.name == release:
            then, now = (flattened(load_recipe(source).to_dict()) for source in (path, path.stem))
            moved = [k for k in differing_keys(then, now) if (ours.get(k), theirs.get(k)) == (now.get(k), then.get(k))]
            kept = {key: value for key, value in ours.items() if key not in moved}
            yield updated(Recipe(), nested(kept | {key: then[key] for key in moved if key in then}))


def _differences(first: Recipe, second: Recipe, spec_of: Callable[[Recipe], ModelSpec]) -> list[str]:
    first = tagged(first)
    # The networks themselves are compared, however the changes to them were spelt and wherever a module's file lies.
    ignored = [*MACHINE_KEYS, "architecture", "crop"]
    if first.init or (first.module and second.module):
        ignored.append("model")
    keys = [key for key in differing_keys(first.to_dict(), second.to_dict()) if key.split(".")[0] not in ignored]
    try:
        return keys or spec_of(first).differences(spec_of(second))
    except UsageError:  # Today's changes do not fit the architecture of that time.
        return ["architecture"]
