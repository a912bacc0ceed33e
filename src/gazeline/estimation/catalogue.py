"""The list that `gazeline models` prints."""

from importlib.util import find_spec
from typing import Any

from gazeline.estimation.model import GazeModel
from gazeline.models.registry import MODELS, WEIGHTS, shipped_weights
from gazeline.models.spec import ModelSpec


def list_models() -> list[dict[str, Any]]:
    """Every architecture, then the earlier shipped weights. Without torch, only shipped models have counts."""
    rows = [_row(name, spec) for name, spec in MODELS.items()]
    newest = {row["weights"] for row in rows}
    return rows + [_row(weights.name, weights.spec) for weights in WEIGHTS if weights.name not in newest]


def _row(name: str, spec: ModelSpec) -> dict[str, Any]:
    shipped = shipped_weights(name)
    counts = vars(GazeModel(name).settings) if shipped else _count(spec)
    return {
        "name": name,
        "parameters": counts.get("parameters"),
        "multiply_adds": counts.get("multiply_adds"),
        "pretrained": shipped is not None,
        "weights": shipped and shipped.name,
        "sha256": shipped and shipped.onnx_sha256,
        "inputs": spec.crop.shapes,
        "outputs": ["gaze", *spec.architecture.outputs],
    }


def _count(spec: ModelSpec) -> dict[str, int]:
    if not find_spec("torch"):
        return {}
    from gazeline.models.network import count_cost

    return count_cost(spec)
