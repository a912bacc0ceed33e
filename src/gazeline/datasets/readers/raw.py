"""What the readers share: finding a download's files, reading its label files, and going through its photos."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gazeline.datasets.samples import JOB_SAMPLES, Job, Sample, Skip
from gazeline.errors import GazelineError
from gazeline.media.photos import read_photo

_WRAPPING_FOLDERS = 2


class Photo(NamedTuple):
    """An image file and what is known about it. Plain strings, since a data set can list a million."""

    source: str  # relative to the data set's root
    subject: str
    labels: Any  # for the reader's own `Convert`


Convert = Callable[[np.ndarray, Photo], Sample | Skip]


def photo_jobs(root: Path, photos: Sequence[Photo], convert: Convert) -> list[Job]:
    """Jobs that decode each photo to RGB and convert it. A missing or broken file is a skip."""
    root = root.resolve()
    batches = (photos[start : start + JOB_SAMPLES] for start in range(0, len(photos), JOB_SAMPLES))
    return [
        Job(partial(_read_photos, root, batch, convert), len(batch), [str(root / photo.source) for photo in batch])
        for batch in batches
    ]


def _read_photos(root: Path, photos: Sequence[Photo], convert: Convert) -> Iterator[Sample | Skip]:
    for photo in photos:
        path = root / photo.source
        try:
            image = read_photo(path).rgb
        except GazelineError:
            yield Skip("image is unreadable" if path.exists() else "image is missing", photo.source)
        else:
            yield convert(image, photo)


def find(raw: Path, pattern: str, expected: str) -> list[Path]:
    """What matches a glob in `raw`, or else in the folders that archives wrap around it. Numbers sort by value."""
    for depth in range(_WRAPPING_FOLDERS + 1):
        if found := [path for path in raw.glob("*/" * depth + pattern) if _is_data(path.relative_to(raw))]:
            return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))
    raise GazelineError(f"{raw}: expected {expected}")


def _is_data(path: Path) -> bool:
    return not any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def one_root(raw: Path, roots: Sequence[Path]) -> Path:
    """The folder that all finds share. Two copies of a data set would put the same people in twice."""
    if others := sorted(set(roots) - {roots[0]}):
        raise GazelineError(f"{raw}: holds more than one data set ({roots[0]}, {others[0]}); name one of them")
    return roots[0]


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Turn whatever a file of the wrong shape raises into one line."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, NotImplementedError) as error:
        cause = " ".join(str(error).split())[:200] if path.exists() else "it is missing"
        raise GazelineError(f"{path}: expected {expected} ({cause})") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers from 1."""
    with reading(path, "a text file"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    if not any(map(str.strip, lines)):
        raise GazelineError(f"{path}: the file is empty")
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with reading(path, "a MATLAB file"):
        try:
            return loadmat(str(path))
        except MatReadError as error:
            raise ValueError(str(error)) from error


def parse_numbers(fields: Sequence[str]) -> np.ndarray | None:
    """None unless every field is a finite number."""
    try:
        numbers = np.array(fields, dtype=float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def bad_line(path: Path, number: int) -> Skip:
    return Skip("label line is malformed", f"{path.parent.name}/{path.name}, line {number}")
