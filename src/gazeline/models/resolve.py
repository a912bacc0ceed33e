"""From what a user calls a model to its file. Needs no torch."""

import json
from contextlib import suppress
from pathlib import Path

from gazeline.errors import GazelineError, UsageError
from gazeline.models.registry import DEFAULT_MODEL, MODELS, WEIGHTS, Weights, shipped_weights
from gazeline.storage.identity import file_sha256

RUN_RECORD = "run.json"
RUN_WEIGHTS = "model.safetensors"


def model_path(model: str | Path | None = None, calibrated_sha256: str = "", trainable: bool = False) -> Path:
    """The ONNX file of a shipped name or a path; with `trainable`, the .safetensors file, which may be a run's.

    A calibration corrects the errors of one set of weights, so a name without a tag gives those that it was made with.

    >>> model_path("cadse-small.0.2.0").name
    'cadse-small.0.2.0.onnx'
    """
    if shipped := _named(model, calibrated_sha256):
        return _verified(shipped, trainable)
    path = Path(model or "")
    if not path.exists():
        if model in MODELS:
            raise UsageError(f"{model}: no weights ship for this model; train it first")
        names = ", ".join(weights.name for weights in WEIGHTS)
        raise UsageError(f"{model}: neither a file, a run nor a shipped model ({names})")
    if not trainable:
        if path.is_dir() or path.suffix.lower() == ".safetensors":
            raise UsageError(f"{model}: not an ONNX file; `gazeline export` makes one from a run or its weights")
        return path
    if path.is_dir():
        _check_finished(path)
        path /= RUN_WEIGHTS
    elif path.suffix.lower() == ".onnx":
        path = path.with_suffix(".safetensors")
    if not path.is_file():
        raise GazelineError(f"{model}: this needs trainable weights, and there is no {path}")
    return path


def _check_finished(folder: Path) -> None:
    with suppress(OSError, ValueError, AttributeError):  # The weights need no record, and may have been copied alone.
        if json.loads((folder / RUN_RECORD).read_bytes()).get("result") is None:
            raise GazelineError(
                f"{folder}: this run is not finished; repeat its `gazeline train` command, or give its {RUN_WEIGHTS} "
                "to use the weights so far"
            )


def _named(model: str | Path | None, calibrated_sha256: str) -> Weights | None:
    if isinstance(model, Path):
        return None
    for weights in WEIGHTS:
        if weights.onnx_sha256 == calibrated_sha256 and (not model or model.lower() == weights.spec.name):
            return weights
    return shipped_weights(model or DEFAULT_MODEL)


def _verified(weights: Weights, trainable: bool) -> Path:
    path = weights.path(".safetensors" if trainable else ".onnx")
    if not path.is_file() or file_sha256(path) != (weights.safetensors_sha256 if trainable else weights.onnx_sha256):
        raise GazelineError(f"{path}: missing, or not the file that gazeline ships; install gazeline again")
    return path
