"""Keeping runs that share a folder out of each other's way. A lock ends with its process, however that ends."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gazeline.errors import GazelineError

RECORDS_FOLDER = ".gazeline"


class BusyError(GazelineError):
    """Another run holds the lock."""


@contextmanager
def locked(folder: Path, name: str, wait: bool = True) -> Iterator[None]:
    """Hold the lock of the entry `name` in a folder of results. Unless told to `wait`, raise `BusyError` if taken."""
    from filelock import FileLock, Timeout

    if folder.is_file():
        raise GazelineError(f"{folder}: is a file; the output must be a folder")
    path = folder / RECORDS_FOLDER / ".locks" / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            # Some clusters' file systems have no locks, and one run at a time must still work there.
            with suppress(NotImplementedError):
                stack.enter_context(FileLock(path, timeout=-1 if wait else 0))
        except Timeout:
            raise BusyError(f"{folder}: another run is writing here; wait for it, or choose another folder") from None
        yield
