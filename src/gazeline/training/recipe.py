"""Recipes: every choice of a training run, read from YAML with overrides. Needs no torch."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from gazeline.errors import GazelineError, UsageError
from gazeline.models.registry import model_spec
from gazeline.models.settings import (
    Count,
    Positive,
    Share,
    Strength,
    Whole,
    merged,
    nested,
    suggestion,
    updated,
    validate,
)
from gazeline.models.spec import ModelSpec

RECIPE_FOLDER = Path(__file__).with_name("recipes")
# These say where and how fast a run goes, so they may change when it resumes.
MACHINE_KEYS = ("device", "devices", "precision", "speedup", "cache", "workers", "accumulate")

_MAX_RECIPE_BYTES = 100_000
_MAX_BASES = 8


@dataclass(frozen=True)
class Augmentation:
    """Each is the largest strength drawn, and 0 turns it off."""

    mirror: bool = False
    gamma: Strength = 0.0  # natural log of the exponent
    contrast: Strength = 0.0  # natural log of the gain
    light: Strength = 0.0  # natural log of the gain at the crop's edge
    patches: Strength = 0.0  # natural log of the gain in soft patches of light and shade
    blur: Strength = 0.0  # sigma, in pixels of the crop
    noise: Strength = 0.0  # sigma, in grey levels
    shift: Strength = 0.0  # share of the crop's width
    surround_warp: Strength = 0.0  # how far what lies around each eye bends, as a share of the crop's width

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each key. Stored runs get a new key's default, so it must change nothing."""

    model: str = "ares-gaze-small"
    init: str | None = None
    imagenet: str | None = None
    name: str | None = None
    architecture: dict[str, Any] = field(default_factory=dict)
    crop: dict[str, Any] = field(default_factory=dict)
    error_scale: Positive | None = None

    epochs: Count | None = 30
    max_steps: Count | None = None
    max_minutes: Positive | None = None
    batch_size: Count = 128
    optimizer: Literal["adamw", "sgd", "radam"] = "adamw"
    learning_rate: Positive = 1e-3
    momentum: Share = 0.9
    weight_decay: Strength = 0.0
    warmup: Share = 0.05
    schedule: Literal["cosine", "constant"] = "cosine"
    clip_norm: Positive | None = None
    ema: Share = 0.0

    loss: Literal["angular", "l1", "smooth-l1"] = "angular"
    error_weight: Positive = 0.05
    discount_unsure: bool = False
    eyes_open_weight: Positive = 0.1
    head_weight: Positive = 0.25
    augment: Augmentation = field(default_factory=Augmentation)

    validation_people: tuple[str, ...] = ()
    validation_share: Share = 0.1
    validate_every: Count | None = None
    keep: Literal["best", "last"] = "best"
    seed: Whole = 0

    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    devices: Count = 1
    accumulate: Count = 1
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    speedup: Literal["none", "cuda-graph", "compile"] = "cuda-graph"
    cache: Literal["auto", "always", "never"] = "auto"
    workers: Whole | None = None

    def __post_init__(self) -> None:
        validate(self)
        if self.epochs is None and self.max_steps is None and self.max_minutes is None:
            raise ValueError("set at least one of epochs, max_steps and max_minutes")
        if self.init and self.imagenet:
            raise ValueError("a run starts from init or from imagenet, not both")

    @property
    def module(self) -> str | None:
        """The user's own code, if `model` names some."""
        return self.model if ":" in self.model else None

    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))

    def model_spec(self, start: ModelSpec | None = None) -> ModelSpec:
        """The model to train: `start`, which describes `init`, or else the registry's, with this recipe's changes."""
        spec = start or model_spec(self.model)
        try:
            if "normalization" in self.crop:
                raise ValueError("crop.normalization comes from the data: choose it in `gazeline prepare`")
            if "module" in self.architecture:
                raise ValueError("name a module as model=file.py:Name")
            return replace(
                spec,
                name=self.name or spec.name,
                crop=updated(spec.crop, self.crop, "crop."),
                architecture=updated(spec.architecture, self.architecture, "architecture."),
                error_scale=self.error_scale or spec.error_scale,
            )
        except ValueError as error:
            raise UsageError(str(error)) from error


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPE_FOLDER.glob("*.yaml"))


def load_recipe(source: str | Path, overrides: Iterable[str] = ()) -> Recipe:
    """Read a shipped recipe by name, or a YAML file, then apply overrides such as `architecture.eyes.heads=4`.

    >>> recipe = load_recipe("ares-gaze", ["epochs=10", "architecture.eyes.heads=4"])
    >>> recipe.epochs, recipe.model_spec().architecture.eyes.heads
    (10, 4)
    """
    content = _read(source, Path(), _MAX_BASES)
    changes: dict[str, Any] = {}
    for override in overrides:
        changes = merged(changes, _parse_override(override))
    try:
        recipe = updated(Recipe(), merged(content, changes))
        if recipe.init is None:
            recipe.model_spec()
    except (ValueError, UsageError) as error:
        raise UsageError(f"{source}: {error}") from error
    if recipe.init and "model" in changes and not recipe.module:
        raise UsageError("init decides the model: drop model=, or add init=null")
    return recipe


def _read(source: str | Path, folder: Path, bases_left: int) -> Mapping[str, Any]:
    path = RECIPE_FOLDER / f"{source}.yaml" if source in recipe_names() else folder / source
    if not path.is_file():
        raise UsageError(f"{source}: no such recipe file or name; {suggestion(str(source), recipe_names())}")
    if path.stat().st_size > _MAX_RECIPE_BYTES:
        raise GazelineError(f"{path}: not a recipe (larger than {_MAX_RECIPE_BYTES // 1000} kB)")
    content = _parse_yaml(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise UsageError(f"{path}: not a recipe, which holds lines such as `epochs: 10`")
    if (path.parent / str(content.get("model")).rpartition(":")[0]).is_file():  # a module beside the recipe
        content["model"] = str(path.parent / content["model"])
    if "base" not in content:
        return content
    if not bases_left:
        raise UsageError(f"{path}: its base recipes form a loop")
    return merged(_read(str(content.pop("base")), path.parent, bases_left - 1), content)


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise UsageError(f"'{override}': an override is key=value")
    value: Any = _parse_yaml(text, override) if text.lstrip().startswith(("[", "{")) else text
    return nested({key.strip(): value})


class _TextLoader(yaml.BaseLoader):
    """Leaves values as text for the fields' types to read: YAML itself takes 1e-4 for text and subject 010 for 8."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not read", problem_mark=self.peek_event().start_mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            raise yaml.MarkedYAMLError(problem=f"'{max(keys, key=keys.count)}' is set twice")
        return mapping


def _parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{source}{line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{source}: not YAML text; save it as UTF-8") from error
