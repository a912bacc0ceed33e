"""Writing files so that a failure loses nothing, and reading the versioned ones back."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gazeline.errors import GazelineError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a hidden sibling with the same suffix, which replaces `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem[:48]}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether `path` is one of the files `others`, under any name or link."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
