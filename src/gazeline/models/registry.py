"""Every architecture that gazeline can build, and the weights that ship, as `architecture.tag`. Needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path

from gazeline.errors import UsageError
from gazeline.geometry.crops import CropSpec
from gazeline.models.settings import suggestion
from gazeline.models.spec import AresGaze, Backbone, Cadse, Custom, ModelSpec, Output, module_name

SHIPPED_FOLDER = Path(__file__).parents[1] / "weights"
DEFAULT_MODEL = "ares-gaze-small"

ARES14 = Backbone()
ARES18 = Backbone(widths=(64, 128, 256, 512), blocks=(2, 2, 2, 2), attention_stages=(1, 2, 3, 4))
RESNET14 = replace(ARES14, attention_stages=())
RESNET18 = replace(ARES18, attention_stages=())
RESNET50 = replace(RESNET18, blocks=(3, 4, 6, 3), bottleneck=True)

_COMPARATORS = "gazeline.models.comparators"

_BOTH = CropSpec()
_EYES = CropSpec(face_px=None)
_FACE = CropSpec(eye_size_wh=None)
_SMALL_EYES = CropSpec(face_px=None, face_grey=True, eye_size_wh=(64, 40), equalize_eyes=False)
_SMALL_FACE = CropSpec(face_px=112, face_grey=True, eye_size_wh=None)
_LARGE_FACE = CropSpec(face_px=224, eye_size_wh=None)

_OUTPUTS: tuple[Output, ...] = ("error_deg", "eyes_open", "head", "eyes_seen", "eyes_shut")
_SMALL_BRANCH = Backbone(
    widths=(32, 64),
    blocks=(1, 1),
    attention_stages=(),
    heads=2,
    qkv_kernel=1,
    stem_width=16,
    stem_kernel=5,
    stem_pool=False,
    first_stride=2,
    flatten=True,
)
_SMALL_ARES = AresGaze(
    face=replace(_SMALL_BRANCH, widths=(16, 32, 64), blocks=(1, 1, 1), attention_stages=(3,)),  # if given a face crop
    eyes=replace(_SMALL_BRANCH, stem_width=32, widths=(32, 64, 128), blocks=(2, 2, 1), attention_stages=(3,)),
    standardize=True,
    head_norm=True,
    outputs=_OUTPUTS,
    surround_blur=0.7,
)
_SMALL_CADSE = Cadse(
    stem_widths=(32, 48, 48, 64),
    stem_strides=(2, 2, 1, 1),
    widths=(64, 96, 96),
    blocks=(1, 1, 2),
    token_widths=(16, 16, 16),
    heads=(2, 2, 2),
    kernel=5,
    stride=4,
    transition_kernel=3,
    se_reduction=4,
    flatten=True,
    dropout=0.0,
    standardize=True,
    head_norm=True,
    outputs=_OUTPUTS,
)


@dataclass(frozen=True)
class Weights:
    """A pair of shipped files, and the network that they fill. Once released, none of it changes."""

    spec: ModelSpec
    tag: str
    onnx_sha256: str
    safetensors_sha256: str
    former_name: str | None = None

    @property
    def name(self) -> str:
        return f"{self.spec.name}.{self.tag}"

    def path(self, suffix: str) -> Path:
        return SHIPPED_FOLDER / f"{self.name}{suffix}"


# Oldest first. A name without a tag means its last row, both as weights and as an architecture.
WEIGHTS = (
    Weights(
        ModelSpec("ares-gaze-small", _SMALL_EYES, replace(_SMALL_ARES, outputs=_OUTPUTS[:3])),
        "0.2.0",
        "427cce860d04bf6fbb3a525debcd14005a1515915efaf3d5f2c287d6dee8d602",
        "b1682f25a94b6734a2bdd371521faca3c6f1666f3fc03d3f8b9ae79aa0844c1f",
        former_name="ares-gaze-small-focused",
    ),
    Weights(
        ModelSpec("cadse-small", _SMALL_FACE, replace(_SMALL_CADSE, outputs=_OUTPUTS[:3])),
        "0.2.0",
        "7bef1fe418e936afd53c3fed8e7f116890a454ed366e929b051005864ab008a1",
        "0e79f8d0ca0fa650ae35177e117601525b5d36d910918252cc890b845a3d0a1f",
    ),
    Weights(
        ModelSpec("ares-gaze-small", _SMALL_EYES, _SMALL_ARES),
        "0.3.0",
        "2062affa27ed089dcaa0976469cdb44e6b7eae0c65677bec204dcc71f95c035c",
        "1a16331f4caa3bd5d0939a682d636a79b5d30640bd285397f62499ca8c99b713",
    ),
    Weights(
        ModelSpec("cadse-small", _SMALL_FACE, _SMALL_CADSE),
        "0.3.0",
        "1e8f68eddb31571eaab2775656f438706b1297a7bd2f4868f2b430ddf4e2e31a",
        "69b5e971c12f32908374be69fe703afff65c63335bbe084fc3622242c1b2d40c",
    ),
)

MODELS = {
    spec.name: spec
    for spec in (
        *(weights.spec for weights in WEIGHTS),
        ModelSpec("ares-gaze-small-plain", _SMALL_EYES, replace(_SMALL_ARES, surround_blur=0.0)),
        # Thesis, tables 5.3 and 5.4
        ModelSpec("ares-gaze", _BOTH, AresGaze()),
        ModelSpec("ares-gaze-2-heads", _BOTH, AresGaze(face=Backbone(heads=2), eyes=Backbone(heads=2))),
        ModelSpec("ares-gaze-4-heads", _BOTH, AresGaze(face=Backbone(heads=4), eyes=Backbone(heads=4))),
        ModelSpec("ares-gaze-baseline", _BOTH, AresGaze(face=RESNET14, eyes=RESNET14)),
        ModelSpec("ares-gaze-face-attention", _BOTH, AresGaze(eyes=RESNET14)),
        ModelSpec("ares-gaze-eye-attention", _BOTH, AresGaze(face=RESNET14)),
        ModelSpec("ares14-face", _FACE, AresGaze()),
        ModelSpec("ares14-eyes", _EYES, AresGaze()),
        ModelSpec("ares18-face", _FACE, AresGaze(face=ARES18)),
        ModelSpec("resnet14-face", _FACE, AresGaze(face=RESNET14)),
        # Thesis, table 5.2
        ModelSpec("resnet14-eyes-sei", _EYES, AresGaze(eyes=RESNET14)),
        ModelSpec("resnet14-eyes-dp-sw", _EYES, AresGaze(eyes=RESNET14, eye_input="shared")),
        ModelSpec("resnet14-eyes-dp-tb", _EYES, AresGaze(eyes=RESNET14, eye_input="twin")),
        # CADSE, tables 2 and 3
        ModelSpec("cadse", _LARGE_FACE, Cadse()),
        ModelSpec("cadse-no-conv-projection", _LARGE_FACE, Cadse(conv_projection=False)),
        ModelSpec("cadse-no-deconv", _LARGE_FACE, Cadse(deconv=False)),
        ModelSpec("resnet50", _LARGE_FACE, AresGaze(face=RESNET50, head_width=0)),
        # The papers' comparators: thesis, table 5.5, and CADSE, table 4
        ModelSpec("gazetr-hybrid", _LARGE_FACE, Custom(module=f"{_COMPARATORS}:GazeTrHybrid")),
        ModelSpec(
            "spatial-weights", replace(_LARGE_FACE, face_px=448), Custom(module=f"{_COMPARATORS}:SpatialWeights")
        ),
    )
}


def shipped_weights(name: str) -> Weights | None:
    """The row of a name such as `cadse-small.0.2.0`, or the newest of one without a tag.

    >>> shipped_weights("cadse-small.0.2.0").tag, shipped_weights("cadse")
    ('0.2.0', None)
    """
    return next((row for row in reversed(WEIGHTS) if name.lower() in (row.name, row.spec.name, row.former_name)), None)


def model_spec(name: str) -> ModelSpec:
    """An architecture with its crops. With a tag, the one that those weights fill. `file.py:Name` is a user's.

    >>> model_spec("cadse").crop.shapes
    {'face': (3, 224, 224)}
    """
    if shipped := shipped_weights(name):
        return shipped.spec
    if ":" in name:
        return ModelSpec(name.rpartition(":")[2], _LARGE_FACE, Custom(module=module_name(name)))
    if name not in MODELS:
        raise UsageError(f"unknown model '{name}': {suggestion(name, [*MODELS, *(row.name for row in WEIGHTS)])}")
    return MODELS[name]


def registered_name(spec: ModelSpec) -> str | None:
    """The name of this very network and crop, whatever a recipe calls it."""
    return next((name for name, known in MODELS.items() if not known.differences(spec)), None)
