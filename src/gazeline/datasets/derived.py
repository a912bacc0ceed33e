"""What commands share that make one prepared folder from another."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gazeline.datasets.samples import Cell, Job, Plan
from gazeline.datasets.store import MANIFEST, TABLE, PreparedData
from gazeline.errors import GazelineError, UsageError
from gazeline.storage.identity import file_sha256


class Source(NamedTuple):
    """A prepared folder as a job's argument: small, and different once the folder has changed."""

    folder: str
    sha256: str

    @classmethod
    def of(cls, data: PreparedData) -> "Source":
        return cls(str(data.folder.resolve()), file_sha256(data.folder / MANIFEST) + file_sha256(data.folder / TABLE))

    def open(self) -> PreparedData:
        return _open(self)


@lru_cache(1)
def _open(source: Source) -> PreparedData:
    return PreparedData(source.folder)


def check_derivable(data: PreparedData, output: Path) -> None:
    """Eyes are measured in millimetres, which only the virtual camera keeps."""
    if output.resolve() == data.folder.resolve():
        raise UsageError(f"{output}: holds the input; choose another output folder")
    if data.normalization.method != "virtual" or data.normalization.scaled or data.gaze_frame != "camera":
        raise GazelineError(f"{data.folder}: prepare it with the default normalisation and labels")


def derived_plan(data: PreparedData, jobs: Sequence[Job], grey: bool, notes: Sequence[str]) -> Plan:
    """It keeps the data set's name, by which a model knows the people whom it has seen."""
    return Plan(data.dataset, jobs, data.normalization, grey or data.grey, notes=notes)


def copied_cells(data: PreparedData, row: int) -> dict[str, Cell]:
    return {name: values[row : row + 1].tolist()[0] for name, values in data.columns.items()}
