"""Telling whether two names, or two moments, are the same file."""

import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_SAMPLE_BYTES = 4096


def is_among(path: Path, others: Iterable[Path]) -> bool:
    """Whether `path` is one of the files `others`, under any name or link."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_state(path: Path) -> list[int]:
    """Size and modification time; empty for a file that is not there."""
    with suppress(OSError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return []


def fingerprint(paths: Iterable[Path]) -> str:
    """Stands for inputs too large to read twice: their names, sizes, times and three samples of each. Moving keeps it.

    The samples tell apart the recordings of a camera that has no clock and cuts its files at a fixed size.
    """
    digest = hashlib.sha256()
    for path in paths:
        digest.update(os.fsencode(path.name) + b"/")
        with suppress(OSError):
            status = path.stat()
            digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            if stat.S_ISREG(status.st_mode):
                with path.open("rb", buffering=0) as file:
                    for offset in 0, status.st_size // 2, max(status.st_size - _SAMPLE_BYTES, 0):
                        file.seek(offset)
                        digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()
