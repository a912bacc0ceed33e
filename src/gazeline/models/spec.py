"""What a model is, as plain data that travels with its weights. The defaults are the papers' sizes."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal, Self

from gazeline.geometry.crops import CropSpec
from gazeline.models.settings import differing_keys, updated

FORMAT_VERSION = 1
METADATA_KEY = "gazeline"


def _check_stages(**lists: tuple[int, ...]) -> None:
    if len({len(values) for values in lists.values()}) != 1 or not all(v and min(v) > 0 for v in lists.values()):
        raise ValueError(f"{', '.join(lists)} need one positive number for each stage")


@dataclass(frozen=True)
class Backbone:
    """A ResNet, with attention-augmented convolutions in `attention_stages` (counted from 1). By default, ARes-14."""

    widths: tuple[int, ...] = (64, 128, 256)
    blocks: tuple[int, ...] = (2, 2, 2)
    attention_stages: tuple[int, ...] = (1, 2, 3)
    heads: int = 8
    key_share: float = 0.25
    value_share: float = 0.25
    qkv_kernel: int = 3
    bottleneck: bool = False
    stem_width: int = 64
    stem_kernel: int = 7
    stem_stride: int = 2
    stem_pool: bool = True
    first_stride: int = 1  # later stages always halve the map
    flatten: bool = False  # keeps the last map's positions, where the thesis averages them

    def __post_init__(self) -> None:
        _check_stages(widths=self.widths, blocks=self.blocks)
        if min(self.heads, self.stem_width, self.stem_kernel, self.stem_stride, self.first_stride, self.qkv_kernel) < 1:
            raise ValueError("heads, widths, kernels and strides must be positive")
        if self.qkv_kernel % 2 == 0 or not (self.key_share > 0 and 0 < self.value_share < 1):
            raise ValueError("qkv_kernel must be odd, key_share positive and value_share between 0 and 1")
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
    """What both families share: the scaling of pixels and the prediction head."""

    family: ClassVar[str]
    standardize: bool = False  # removes each crop's own brightness and contrast
    head_width: int = 128  # 0 for a single linear layer
    head_norm: bool = False  # without it, Adam silences most hidden units behind a flattened map
    dropout: float = 0.0
    outputs: tuple[Literal["error_deg", "eyes_open", "head"], ...] = ()  # beside gaze

    def __post_init__(self) -> None:
        if self.head_width < 0 or not 0 <= self.dropout < 1:
            raise ValueError("head_width cannot be negative, and dropout is at least 0 and under 1")


@dataclass(frozen=True)
class AresGaze(Architecture):
    """The thesis's two branches. A branch exists where the model's `CropSpec` has its crop."""

    family = "ares-gaze"
    face: Backbone = field(default_factory=Backbone)
    eyes: Backbone = field(default_factory=Backbone)
    eye_input: Literal["stacked", "shared", "twin"] = "stacked"
    surround_blur: float = 0.0  # above 0, blurs around the eyes: in this share of training samples, and always after

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.surround_blur <= 1:
            raise ValueError("surround_blur is 0 to 1")


@dataclass(frozen=True)
class Cadse(Architecture):
    """A convolutional stem, then stages of CADSE blocks, each stage at half the resolution of the one before."""

    family = "cadse"
    dropout: float = 0.2
    stem_widths: tuple[int, ...] = (32, 64)
    stem_strides: tuple[int, ...] = (2, 1)
    widths: tuple[int, ...] = (64, 192, 384)
    blocks: tuple[int, ...] = (1, 3, 8)
    token_widths: tuple[int, ...] = (16, 16, 48)
    heads: tuple[int, ...] = (2, 2, 6)
    kernel: int = 11
    stride: int = 8
    transition_kernel: int = 1
    se_reduction: int = 16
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
        if not 2 <= self.stride <= self.kernel or self.se_reduction < 1 or self.transition_kernel not in (1, 3, 5):
            raise ValueError("stride is 2 to kernel, se_reduction at least 1, and transition_kernel 1, 3 or 5")


@dataclass(frozen=True)
class ModelSpec:
    """Everything but the weights. `error_scale` multiplies the `error_deg` output.

    `seen` holds a `person_digest` for everyone whom it trained or validated on.
    """

    name: str
    crop: CropSpec
    architecture: AresGaze | Cadse
    error_scale: float = 1.0
    seen: tuple[str, ...] = ()
    gaze_frame: str = "camera"  # or "head", after training on labels that are relative to the head

    def __post_init__(self) -> None:
        if not self.error_scale > 0:
            raise ValueError("error_scale must be positive")
        if isinstance(self.architecture, Cadse) and list(self.crop.shapes) != ["face"]:
            raise ValueError("CADSE sees the face crop alone: crop.face_px must be set and crop.eye_size_wh null")

    def has_seen(self, dataset: str, subject: str) -> bool:
        return person_digest(dataset, subject) in self.seen

    def differences(self, other: "ModelSpec") -> list[str]:
        """The keys in which the two networks or their inputs differ, such as `architecture.eyes.heads`."""
        if type(self.architecture) is not type(other.architecture):
            return ["architecture.family"]
        ours, theirs = ({"architecture": asdict(s.architecture), "crop": asdict(s.crop)} for s in (self, other))
        return differing_keys(ours, theirs)

    def to_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = {"format_version": FORMAT_VERSION} | asdict(self)
        content["architecture"]["family"] = self.architecture.family
        if not content["architecture"].get("surround_blur", True):
            del content["architecture"]["surround_blur"]  # Optional, so that stored runs without it still match.
        return content

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        settings = dict(content["architecture"])
        families: dict[str, AresGaze | Cadse] = {AresGaze.family: AresGaze(), Cadse.family: Cadse()}
        architecture = updated(families[settings.pop("family")], settings)
        crop = CropSpec.from_dict(content["crop"])
        seen = tuple(content["seen"])
        return cls(content["name"], crop, architecture, content["error_scale"], seen, content["gaze_frame"])


def person_digest(dataset: str, subject: str) -> str:
    """Stands for a person in a model file, which then lists no names."""
    return hashlib.sha256(f"{dataset}:{subject}".encode()).hexdigest()[:12]
