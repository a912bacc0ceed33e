"""Writing files so that a failure loses nothing, and reading the versioned ones back."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError
from gazeline.storage.atomic import atomic_path as atomic_path
from gazeline.storage.identity import file_sha256 as file_sha256
from gazeline.storage.identity import is_among as is_among


def write_json(path: str | Path, content: Any) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def check_version(content: Any, source: str | Path, kind: str, newest: int = 1) -> None:
    """Refuse what is not a gazeline `kind` ("calibration", "model") or comes from a later release."""
    version = content.get("format_version") if isinstance(content, Mapping) else None
    if not isinstance(version, int):
        raise GazelineError(f"{source}: not a gazeline {kind}")
    if version > newest:
        raise GazelineError(f"{source}: this {kind} has format version {version}; upgrade gazeline to read it")


def read_versioned_json(path: str | Path, kind: str, newest: int = 1) -> dict[str, Any]:
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise GazelineError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise GazelineError(f"{path}: not a gazeline {kind} ({error})") from error
    check_version(content, path, kind, newest)
    return content
