"""The camera files of OpenCV and ROS, under the key names that their tools and users give them."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

_MAX_FILE_BYTES = 4_000_000
# Keys are compared in lower case, without spaces or underscores.
_SPELLINGS = {
    "matrix": ("cameramatrix", "k"),
    "distortion": (
        *("distortioncoefficients", "distortioncoeffs", "distortion", "camdistortion"),
        *("distcoeffs", "distcoeff", "dist", "d"),
    ),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
    "size": ("imagesize", "resolution"),
    "model": ("distortionmodel",),
    "fisheye": ("fisheyemodel", "fisheye"),
}
_ORDINARY_MODELS = ("plumb_bob", "rational_polynomial")
_FISHEYE_MODELS = ("equidistant", "fisheye")


def read_entries(path: Path) -> dict[str, Any]:
    """The top-level entries of a YAML or XML file, as strings, lists and dicts. Raises `ValueError` on bad content."""
    import yaml

    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError("it is over 4 MB")
    text = path.read_text(encoding="utf-8-sig").strip()
    try:
        if text.startswith("<"):
            return {node.tag: node.findtext("data", node.text or "").strip() for node in ElementTree.fromstring(text)}
        # The base loader ignores OpenCV's tags. OpenCV's first line is not YAML, and ROS ends a message with dashes.
        content = yaml.load(text.replace("%YAML:1.0", "").removesuffix("---"), yaml.BaseLoader)
    except (RecursionError, yaml.YAMLError, ElementTree.ParseError) as error:
        raise ValueError(error) from error
    return content if isinstance(content, dict) else {}


def lens_entries(content: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, tuple[int, int] | None, bool]:
    """The matrix, the distortion, the image's width and height, and whether the lens is a fisheye."""
    keys = {re.sub(r"[\s_]", "", str(key).lower()): key for key in content}
    found = {
        name: next((content[keys[key]] for key in names if key in keys), None) for name, names in _SPELLINGS.items()
    }
    if found["matrix"] is None:
        raise ValueError("it has no camera_matrix")
    strays = [keys[key] for key in keys if "dist" in key and "distance" not in key and key != "distortionmodel"]
    if strays and found["distortion"] is None:
        raise ValueError(f"rename '{strays[0]}' to distortion_coefficients, or remove it")
    model = str(found["model"] or _ORDINARY_MODELS[0]).lower()
    if model not in _ORDINARY_MODELS + _FISHEYE_MODELS:
        raise ValueError(f"only these lens models are supported: {', '.join(_ORDINARY_MODELS + _FISHEYE_MODELS)}")
    fisheye = model in _FISHEYE_MODELS or str(found["fisheye"]).lower() in ("1", "true")
    size = [float(side) for side in (found["width"], found["height"]) if side] or _numbers(found["size"])
    if len(size) not in (0, 2):
        raise ValueError("give both image_width and image_height")
    size_wh = (int(size[0]), int(size[1])) if size else None
    return np.array(_numbers(found["matrix"])), np.array(_numbers(found["distortion"]) or [0.0] * 5), size_wh, fisheye


def _numbers(entry: Any) -> list[float]:
    data = entry.get("data", []) if isinstance(entry, dict) else entry or []
    rows = re.split(r"[\s,x×]+", data.strip()) if isinstance(data, str) else data
    return [float(value) for row in rows[:16] for value in (row[:16] if isinstance(row, list) else [row])]
