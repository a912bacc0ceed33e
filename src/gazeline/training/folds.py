"""A cross-validation's folder: crossval.json, and a training run with its test predictions for each fold. No torch."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.storage.atomic import atomic_path
from gazeline.training.records import CROSSVAL_FORMAT, CROSSVAL_RECORD, CrossvalRecord


def data_digest(data: PreparedData) -> str:
    """Equal for the same samples in the same order, wherever the folder lies."""
    digest = hashlib.sha256(f"{data.dataset}{data.normalization}".encode())
    for name in ("subject", "source", "pitch_deg", "yaw_deg"):
        digest.update(data.columns[name].tobytes())
    return digest.hexdigest()[:16]


def holds_folds(folder: Path) -> bool:
    """Whether any fold has come far enough to be resumed."""
    return any(folder.glob("fold-*/*.safetensors")) or any(folder.glob("fold-*/*.pt"))


@dataclass(frozen=True)
class FoldFolder:
    """Folds are numbered from 1, and test sets from 0."""

    folder: Path
    record: CrossvalRecord

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        return cls(Path(folder), CROSSVAL_FORMAT.read(Path(folder, CROSSVAL_RECORD)))

    @property
    def numbers(self) -> range:
        return range(1, len(self.record.folds) + 1)

    @property
    def seeds(self) -> range:
        return range(self.record.recipe.seed, self.record.recipe.seed + self.record.seeds)

    @property
    def unfinished(self) -> list[int]:
        return [number for number in self.numbers if not all(self.is_finished(number, seed) for seed in self.seeds)]

    def claim(self) -> None:
        """Write the record, unless the folder holds other work. Any number of jobs may do so at once."""
        if self.folder.is_file():
            raise GazelineError(f"{self.folder}: is a file; the output must be a folder")
        path = self.folder / CROSSVAL_RECORD
        if path.exists():
            if CROSSVAL_FORMAT.read(path) == self.record:
                return
        elif holds_folds(self.folder) or (self.folder / "run.json").exists():
            raise GazelineError(f"{self.folder}: holds other training runs; choose another folder")
        CROSSVAL_FORMAT.write(path, self.record)

    def run_folder(self, number: int, seed: int) -> Path:
        return self.folder / (f"fold-{number:02d}" + ("" if seed == self.seeds[0] else f"-seed-{seed}"))

    def is_finished(self, number: int, seed: int) -> bool:
        return all(self._predictions_path(number, seed, test).is_file() for test in range(len(self.record.tests)))

    def save_predictions(self, number: int, seed: int, test: int, arrays: dict[str, np.ndarray]) -> None:
        with atomic_path(self._predictions_path(number, seed, test)) as partial:
            np.savez(partial, **arrays)  # type: ignore[arg-type]

    def load_predictions(self, number: int, seed: int, test: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of that test set which the fold tested, its (N, 3) gaze, and its `error_deg` or NaN."""
        path = self._predictions_path(number, seed, test)
        try:
            with np.load(path, allow_pickle=False) as content:
                rows = content["rows"]
                return rows, content["gaze_norm"], content.get("error_deg", np.full(len(rows), np.nan))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise GazelineError(f"{path}: damaged; delete it and run the cross-validation again") from error

    def _predictions_path(self, number: int, seed: int, test: int) -> Path:
        return self.run_folder(number, seed) / f"predictions-{test + 1}-{self.record.settings_id}.npz"
