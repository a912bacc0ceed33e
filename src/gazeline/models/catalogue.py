"""The list that `gazeline models` prints."""

import json
from importlib.util import find_spec
from typing import Any

import onnxruntime

from gazeline.models.registry import MODELS, SHIPPED_FOLDER
from gazeline.models.spec import METADATA_KEY, ModelSpec


def list_models() -> list[dict[str, Any]]:
    """Shipped models as their files describe them, then the others, whose counts are None without torch."""
    rows = {}
    for path in sorted(SHIPPED_FOLDER.glob("*.onnx")):
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        content = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        rows[path.stem] = _row(path.stem, ModelSpec.from_dict(content), content, pretrained=True)
    for name, spec in MODELS.items():
        if name not in rows:
            rows[name] = _row(name, spec, _count(spec), pretrained=False)
    return list(rows.values())


def _count(spec: ModelSpec) -> dict[str, int]:
    if not find_spec("torch"):
        return {}
    from gazeline.models.network import count_cost

    return count_cost(spec)


def _row(name: str, spec: ModelSpec, counts: dict[str, Any], pretrained: bool) -> dict[str, Any]:
    return {
        "name": name,
        "parameters": counts.get("parameters"),
        "multiply_adds": counts.get("multiply_adds"),
        "pretrained": pretrained,
        "inputs": spec.crop.shapes,
        "outputs": ["gaze", *spec.architecture.outputs],
    }
