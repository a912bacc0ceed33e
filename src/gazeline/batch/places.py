"""Where the results of inputs go, and never onto an input."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePath

from gazeline.errors import UsageError
from gazeline.media.inputs import Input


def names_folder(path: str | Path) -> bool:
    return str(path).endswith(("/", os.sep)) or Path(path).is_dir()


def path_key(path: str | Path) -> str:
    """Equal for paths that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def mirrored_places(inputs: Sequence[Input]) -> list[Path]:
    """Each input's place in a folder of results: as below its own folder or, if two would clash, from further up."""
    if len({item.relative for item in inputs}) == len(inputs):
        return [item.relative for item in inputs]
    return below_common_folder([Path(os.path.abspath(item.path)) for item in inputs])  # noqa: PTH100


def below_common_folder(paths: Sequence[PurePath]) -> list[Path]:
    """Absolute paths, from where they part. Those on several drives begin with a folder named after the drive."""
    levels = zip(*(path.parts for path in paths), strict=False)
    shared = next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), 0)
    return [Path(*(re.sub(r"\W+", "_", path.drive).strip("_"), *path.parts[1:])[shared:]) for path in paths]


def check_targets(targets: Iterable[Path], inputs: Iterable[Input], other_files: Iterable[Path]) -> None:
    """Refuse to write over a file that the run reads, under any name or link, or to write one file twice."""
    targets = list(targets)
    existing = [target for target in targets if target.exists()]
    sources = chain((Path(item.path) for item in inputs), other_files)
    read = set(map(_identity, sources)) if existing else set()
    for target in existing:
        if _identity(target) in read:
            raise UsageError(f"{target}: this is an input, and would be replaced; choose another place for the output")
        if not target.is_file():
            raise UsageError(f"{target}: this is not a file, so a result cannot take its place")
    uses = Counter(map(path_key, targets))
    if twice := [target for target in targets if uses[path_key(target)] > 1]:
        raise UsageError(f"{twice[0]}: two inputs would be written here; rename one of them")


def _identity(path: Path) -> tuple[int, int] | str:
    with suppress(OSError):
        status = path.stat()
        # Some of Windows's network drives give every file the number 0.
        if status.st_ino:
            return status.st_dev, status.st_ino
    return path_key(os.path.realpath(path))
