"""What a model is, as plain data that travels with its weights. The defaults are the papers' sizes."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta

from gazeline.errors import GazelineError
from gazeline.geometry.crops import CropSpec
from gazeline.models.settings import Chance, Count, Positive, Share, Whole, differing_keys, updated, validate
from gazeline.storage.records import RecordFormat

METADATA_KEY = "gazeline"
Output = Literal["error_deg", "eyes_open", "head", "eyes_seen", "eyes_shut"]
_Hashes = Annotated[str, Meta(pattern="^([0-9a-f]{64})*$")]


def _check_stages(**lists: tuple[int, ...]) -> None:
    if len({len(values) for values in lists.values()}) != 1 or not all(v and min(v) > 0 for v in lists.values()):
        raise ValueError(f"{', '.join(lists)} need one positive number for each stage")


@dataclass(frozen=True)
class Backbone:
    """A ResNet, with attention-augmented convolutions in `attention_stages` (counted from 1). By default, ARes-14."""

    widths: tuple[int, ...] = (64, 128, 256)
    blocks: tuple[int, ...] = (2, 2, 2)
    attention_stages: tuple[int, ...] = (1, 2, 3)
    heads: Count = 8
    key_share: Positive = 0.25
    value_share: Share = 0.25
    qkv_kernel: Count = 3
    bottleneck: bool = False
    stem_width: Count = 64
    stem_kernel: Count = 7
    stem_stride: Count = 2
    stem_pool: bool = True
    first_stride: Count = 1  # later stages always halve the map
    flatten: bool = False  # keeps the last map's positions, where the thesis averages them

    def __post_init__(self) -> None:
        validate(self)
        _check_stages(widths=self.widths, blocks=self.blocks)
        if self.qkv_kernel % 2 == 0:
            raise ValueError("qkv_kernel must be odd")
        for stage in self.attention_stages:
            if not 1 <= stage <= len(self.widths):
                raise ValueError(f"attention_stages names stage {stage}, but the stages are 1 to {len(self.widths)}")
            for channels in self.attention_widths(self.widths[stage - 1]):
                if channels == 0 or channels % self.heads:
                    raise ValueError(f"{self.heads} heads cannot share stage {stage}'s {channels} attention channels")

    def attention_widths(self, width: int) -> tuple[int, int]:
        """Channels of the keys and of the values, over all heads."""
        return round(self.key_share * width), round(self.value_share * width)


@dataclass(frozen=True)
class Architecture:
    """What all families share: the scaling of pixels and the prediction head."""

    family: ClassVar[str]
    standardize: bool = False  # removes each crop's own brightness and contrast
    head_width: Whole = 128  # 0 for a single linear layer
    head_norm: bool = False  # without it, Adam silences most hidden units behind a flattened map
    dropout: Share = 0.0
    outputs: tuple[Output, ...] = ()  # beside gaze

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class AresGaze(Architecture):
    """The thesis's two branches. A branch exists where the model's `CropSpec` has its crop."""

    family = "ares-gaze"
    face: Backbone = field(default_factory=Backbone)
    eyes: Backbone = field(default_factory=Backbone)
    eye_input: Literal["stacked", "shared", "twin"] = "stacked"
    surround_blur: Chance = 0.0  # above 0, blurs around the eyes: in this share of training samples, and always after


@dataclass(frozen=True)
class Cadse(Architecture):
    """A convolutional stem, then stages of CADSE blocks, each stage at half the resolution of the one before."""

    family = "cadse"
    dropout: Share = 0.2
    stem_widths: tuple[int, ...] = (32, 64)
    stem_strides: tuple[int, ...] = (2, 1)
    widths: tuple[int, ...] = (64, 192, 384)
    blocks: tuple[int, ...] = (1, 3, 8)
    token_widths: tuple[int, ...] = (16, 16, 48)
    heads: tuple[int, ...] = (2, 2, 6)
    kernel: int = 11
    stride: int = 8
    transition_kernel: int = 1
    se_reduction: Count = 16
    conv_projection: bool = True
    deconv: bool = True
    flatten: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_stages(stem_widths=self.stem_widths, stem_strides=self.stem_strides)
        _check_stages(widths=self.widths, blocks=self.blocks, token_widths=self.token_widths, heads=self.heads)
        if self.stem_widths[-1] != self.widths[0]:
            raise ValueError("the last of stem_widths must equal the first of widths")
        if any(width % heads for width, heads in zip(self.token_widths, self.heads, strict=True)):
            raise ValueError("each of token_widths must be a multiple of its stage's heads")
        if not 2 <= self.stride <= self.kernel or self.transition_kernel not in (1, 3, 5):
            raise ValueError("stride is 2 to kernel, and transition_kernel 1, 3 or 5")


@dataclass(frozen=True)
class Custom(Architecture):
    """Any torch module, built with `arguments`. `module` is `file.py:Name`, or `package.module:Name`."""

    family = "custom"
    head_width: Whole = 0
    module: str = ""
    arguments: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "arguments", _as_values(self.arguments))


def _as_values(given: Any) -> Any:
    """A recipe leaves all as text, and a module wants its numbers."""
    if isinstance(given, dict):
        return {key: _as_values(value) for key, value in given.items()}
    if isinstance(given, list | tuple):
        return [_as_values(value) for value in given]
    for spelling in (given, str(given).lower()) if isinstance(given, str) else ():
        with suppress(ValueError):
            return json.loads(spelling)
    return given


def module_name(reference: str) -> str:
    """What a model file calls a module: no folder of the user's is in it.

    >>> module_name("models/tiny.py:Net")
    'tiny.py:Net'
    """
    return re.split(r"[/\\]", reference)[-1]


@dataclass(frozen=True)
class StoredModel:
    """A `ModelSpec` as files hold it. Running an ONNX file takes only the crop, whatever its architecture."""

    name: str
    crop: CropSpec
    architecture: dict[str, Any] = field(default_factory=dict)
    error_scale: Positive = 1.0
    seen: tuple[str, ...] = ()
    seen_pictures: dict[str, _Hashes] = field(default_factory=dict)
    gaze_frame: str = "camera"
    parameters: int | None = None  # this and the next only in ONNX files
    multiply_adds: int | None = None


MODEL_FORMAT = RecordFormat("model", StoredModel)


@dataclass(frozen=True)
class ModelSpec:
    """Everything but the weights. `error_scale` multiplies the `error_deg` output.

    `seen` holds a `person_digest` for everyone whom it trained or validated on, and `seen_pictures` hashes of their
    pictures. `training.seen` fills and reads them.
    """

    name: str
    crop: CropSpec
    architecture: AresGaze | Cadse | Custom
    error_scale: float = 1.0
    seen: tuple[str, ...] = ()
    gaze_frame: str = "camera"  # or "head", after training on labels that are relative to the head
    seen_pictures: dict[str, str] = field(default_factory=dict, hash=False, repr=False)

    def __post_init__(self) -> None:
        if not self.error_scale > 0:
            raise ValueError("error_scale must be positive")
        if isinstance(self.architecture, Cadse) and list(self.crop.shapes) != ["face"]:
            raise ValueError("CADSE sees the face crop alone: crop.face_px must be set and crop.eye_size_wh null")

    def differences(self, other: "ModelSpec") -> list[str]:
        """The keys in which the two networks or their inputs differ, such as `architecture.eyes.heads`."""
        if type(self.architecture) is not type(other.architecture):
            return ["architecture.family"]
        ours, theirs = ({"architecture": asdict(s.architecture), "crop": asdict(s.crop)} for s in (self, other))
        return differing_keys(ours, theirs)

    def to_dict(self) -> dict[str, Any]:
        architecture = asdict(self.architecture) | {"family": self.architecture.family}
        fields: dict[str, Any] = vars(self) | {"architecture": architecture}
        return MODEL_FORMAT.to_dict(StoredModel(**fields))

    @classmethod
    def from_dict(cls, content: Any, source: str | Path = "model") -> Self:
        """Keys that the architecture has gained since are filled in. One that it lacks is refused."""
        stored = MODEL_FORMAT.from_dict(content, source)
        settings = dict(stored.architecture)
        families = {family.family: family for family in (AresGaze, Cadse, Custom)}
        try:
            architecture = updated(families[settings.pop("family")](), settings, "architecture.")
            shared = {key: getattr(stored, key) for key in cls.__annotations__ if key != "architecture"}
            return cls(architecture=architecture, **shared)
        except (KeyError, ValueError) as error:
            raise GazelineError(f"{source}: a model of a later release, or a damaged one: {error}") from error


def person_digest(dataset: str, subject: str) -> str:
    """Stands for a person in a model file, which then lists no names."""
    return hashlib.sha256(f"{dataset}:{subject}".encode()).hexdigest()[:12]
