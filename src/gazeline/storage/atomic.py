"""The one way to write a file: whole or not at all."""

import errno
import filecmp
import glob
import os
import secrets
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self, TextIO

from gazeline.errors import GazelineError


class Draft:
    """A hidden file that takes the place of `target` when published, and is removed otherwise.

    If `target` is a link, the file behind it is replaced. That file's mode and group carry over.
    The name ends in `.partial` and then `suffix`, so that by default no search for results finds a killed run's draft.
    """

    def __init__(self, target: str | Path, suffix: str = "") -> None:
        self.target = Path(target)
        self._file = Path(os.path.realpath(target))
        self._prefix = _draft_prefix(self._file)
        self.path = self._file.parent / f"{self._prefix}.{secrets.token_hex(4)}.partial{suffix}"
        self._earlier: os.stat_result | None = None

    def __enter__(self) -> Self:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                self._earlier = self.target.stat()
            if self._earlier and not stat.S_ISREG(self._earlier.st_mode):
                raise GazelineError(f"{self.target}: this is not a file, so a result cannot take its place")
            if self._earlier and not os.access(self._file, os.W_OK):
                raise OSError(errno.EACCES, "this file is write-protected")
            # The draft of a private file is private from its first byte.
            self.path.touch(0o600 if self._earlier else 0o666, exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.target)) from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.path.unlink(missing_ok=True)
        # A full disk names no file, and the draft's name would mean nothing to the user.
        if isinstance(error, OSError) and error.errno and str(error.filename or self.path).endswith(self.path.name):
            raise OSError(error.errno, error.strerror, str(self.target)) from error

    def open(self) -> TextIO:
        # Python 3.14 would hold back 128 kB, which is half a minute of rows.
        return self.path.open("w", buffering=8192, encoding="utf-8", newline="")

    def remove_abandoned(self) -> None:
        """Delete the drafts that killed runs left of the same target."""
        for path in self.path.parent.glob(f"{glob.escape(self._prefix)}.*.partial*"):
            if path != self.path:
                path.unlink(missing_ok=True)

    def publish(self, keep_earlier: bool = False) -> Path | None:
        """Take the target's place. With `keep_earlier`, a different file there is set aside, and its path returned."""
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())
        if self._earlier:
            # Memory cards and shares have no modes, Windows has no groups, and a user may not be in this group.
            with suppress(OSError, AttributeError):
                os.chown(self.path, -1, self._earlier.st_gid)
            with suppress(OSError):
                self.path.chmod(stat.S_IMODE(self._earlier.st_mode))
        kept = set_aside(self.target) if keep_earlier and self.differs() else None
        self.path.replace(self._file)
        return kept

    def differs(self) -> bool:
        """Whether the target exists, with other bytes than the draft's."""
        return self._file.is_file() and not filecmp.cmp(self.path, self._file, shallow=False)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield an empty hidden file with the same suffix, which replaces `path` only if the block succeeds.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_path(Path(folder, "notes.txt")) as partial:
    ...         _ = partial.write_text("whole")
    ...     os.listdir(folder)
    ['notes.txt']
    """
    with Draft(path, Path(path).suffix) as draft:
        yield draft.path
        draft.publish()


def set_aside(path: Path) -> Path:
    """Rename a file, or the file behind a link, to `NAME.earlier1` or the next free number."""
    file = path.resolve() if path.is_symlink() else path
    return file.rename(free_name(file, "earlier"))


def free_name(path: Path, label: str) -> Path:
    """The first of `NAME.label1`, `NAME.label2`, ... that does not exist."""
    names = (path.with_name(f"{path.name}.{label}{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def remove_drafts(targets: Iterable[Path], before_s: float) -> None:
    """Delete the drafts of many targets that were last written before a Unix time, reading each folder once."""
    targets = list(targets)
    prefixes = set(map(_draft_prefix, targets))
    for folder in {target.parent for target in targets}:
        for path in folder.glob(".*.partial"):
            with suppress(FileNotFoundError):
                if path.name.rsplit(".", 2)[0] in prefixes and path.stat().st_mtime < before_s:
                    path.unlink()


def _draft_prefix(target: Path) -> str:
    return f".{target.name[-48:]}.{zlib.crc32(os.fsencode(target.name)):08x}"
