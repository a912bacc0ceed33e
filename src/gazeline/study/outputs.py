"""Where results go: never onto an input, never half-written, and never at the cost of an earlier result."""

import filecmp
import glob
import os
import secrets
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Self, TextIO

from gazeline.errors import UsageError
from gazeline.media.inputs import OVERLAYS_MARK, PHOTO_SUFFIXES, VIDEO_SUFFIXES, Input
from gazeline.media.overlays import overlay_suffixes


class Draft:
    """A hidden file that becomes `target` when published, and is removed otherwise.

    Its name ends in `.partial`, so that what a killed run leaves behind matches no search for results.
    """

    def __init__(self, target: Path) -> None:
        self.target = target
        self._prefix = f".{target.name[-48:]}.{zlib.crc32(os.fsencode(target.name)):08x}"
        self.path = target.with_name(f"{self._prefix}.{secrets.token_hex(4)}.partial")

    def __enter__(self) -> Self:
        self.target.parent.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.path.unlink(missing_ok=True)
        # A full disk names no file, and the draft's name would mean nothing to the user.
        if isinstance(error, OSError) and error.errno and str(error.filename or self.path).endswith(self.path.name):
            raise OSError(error.errno, error.strerror, str(self.target)) from error

    def open(self) -> TextIO:
        return self.path.open("w", encoding="utf-8", newline="")

    def remove_abandoned(self) -> None:
        """Delete the drafts that killed runs left of the same target."""
        for path in self.target.parent.glob(f"{glob.escape(self._prefix)}.*.partial"):
            path.unlink(missing_ok=True)

    def publish(self, keep_earlier: bool) -> Path | None:
        """Take the target's place. With `keep_earlier`, rename a different file there, and return its new path."""
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())
        kept = None
        if keep_earlier and self.target.is_file() and not filecmp.cmp(self.path, self.target, shallow=False):
            kept = self.target.rename(free_name(self.target, "earlier"))
        self.path.replace(self.target)
        return kept


def free_name(path: Path, label: str) -> Path:
    """The first of `NAME.label1`, `NAME.label2`, ... that does not exist."""
    names = (path.with_name(f"{path.name}.{label}{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def names_folder(path: str | Path) -> bool:
    return str(path).endswith(("/", os.sep)) or Path(path).is_dir()


def path_key(path: str | Path) -> str:
    """Equal for paths that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def mirrored_places(inputs: Sequence[Input]) -> list[Path]:
    """Each input's place in a folder of results: as below its own folder or, if two would clash, from further up."""
    if len({item.relative for item in inputs}) == len(inputs):
        return [item.relative for item in inputs]
    paths = [Path(os.path.abspath(item.path)) for item in inputs]  # noqa: PTH100
    root = os.path.commonpath(paths)
    return [path.relative_to(root) for path in paths]


def plan_overlays(inputs: Sequence[Input], overlay: str | Path | None) -> dict[Input, Path]:
    """The overlay's own path for a single input; otherwise a folder that mirrors the inputs."""
    if overlay is None or not inputs:
        return {}
    path = Path(overlay)
    if path.suffix and not names_folder(overlay):
        if len(inputs) > 1 and path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
            raise UsageError(
                f"{overlay}: there are {len(inputs)} inputs, so --overlay takes a folder, such as overlays/"
            )
        if path.suffix.lower() not in (suffixes := overlay_suffixes(inputs[0])):
            raise UsageError(
                f"{overlay}: the overlay of a {inputs[0].kind} ends in {', '.join(suffixes)}, or / for a folder"
            )
        return {inputs[0]: path}
    planned = {}
    for item, place in zip(inputs, mirrored_places(inputs), strict=True):
        suffixes = overlay_suffixes(item)
        planned[item] = path / (place if place.suffix.lower() in suffixes else f"{place}{suffixes[0]}")
    return planned


def check_targets(targets: Iterable[Path], inputs: Iterable[Input], other_files: Iterable[Path]) -> None:
    """Refuse to write over a file that the run reads, under any name or link, or to write one file twice."""
    targets = list(targets)
    read = {_identity(path) for path in chain((Path(item.path) for item in inputs), other_files)} - {None}
    uses = Counter(map(path_key, targets))
    for target in targets:
        if _identity(target) in read:
            raise UsageError(f"{target}: this is an input, and would be replaced; choose another place for the output")
        if target.exists() and not target.is_file():
            raise UsageError(f"{target}: this is not a file, so a result cannot take its place")
        if uses[path_key(target)] > 1:
            raise UsageError(f"{target}: two inputs would be written here; rename one of them")


def mark_overlay_folder(overlay: str | Path | None, planned: dict[Input, Path]) -> None:
    """Mark a new folder of overlays, so that a later search of the folder around it does not take them for inputs."""
    if overlay is None or not planned or Path(overlay) in planned.values():
        return
    folder = Path(overlay)
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        (folder / OVERLAYS_MARK).touch()


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
