"""Telling whether two names, or two moments, are the same file."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether `path` is one of the files `others`, under any name or link."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
