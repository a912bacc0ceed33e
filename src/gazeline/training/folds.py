"""A cross-validation's folder: crossval.json, and a training run with its test predictions for each fold. No torch."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError
from gazeline.files import atomic_path, read_versioned_json, write_json
from gazeline.geometry.normalization import Normalization
from gazeline.training.recipe import MACHINE_KEYS

RECORD = "crossval.json"


def data_digest(data: PreparedData) -> str:
    """Equal for the same samples in the same order, wherever the folder lies."""
    digest = hashlib.sha256(f"{data.dataset}{data.normalization}".encode())
    for name in ("subject", "source", "pitch_deg", "yaw_deg"):
        digest.update(data.columns[name].tobytes())
    return digest.hexdigest()[:16]


def check_comparable(data: PreparedData, normalization: Normalization, gaze_frame: str, source: object) -> None:
    """Refuse data whose labels mean something else than those that `source` learnt from."""
    if data.gaze_frame != gaze_frame:
        raise GazelineError(
            f"{data.folder}: its gaze is relative to the {data.gaze_frame}, and that of {source} to the {gaze_frame}"
        )
    if data.normalization.method != normalization.method:
        raise GazelineError(
            f"{data.folder}: has the {data.normalization.method} normalisation, and {source} the "
            f"{normalization.method} one; prepare them alike"
        )
    if data.normalization.scaled != normalization.scaled:
        raise GazelineError(f"{data.folder}: of this and {source}, only one was prepared with --scaled")


class FoldFolder:
    """`record` is the content of crossval.json. Folds are numbered from 1."""

    def __init__(self, folder: str | Path, record: dict[str, Any]) -> None:
        self.folder, self.record = Path(folder), json.loads(json.dumps(record))
        self.numbers = range(1, len(record["folds"]) + 1)

    @classmethod
    def open(cls, folder: str | Path) -> "FoldFolder":
        path = Path(folder) / RECORD
        record = read_versioned_json(path, "cross-validation")
        if not {"recipe", "model", "architecture", "protocol", "data", "tests", "folds"} <= record.keys():
            raise GazelineError(f"{path}: not a gazeline cross-validation")
        return cls(folder, record)

    def claim(self) -> None:
        """Write the record, unless the folder holds other work. Any number of jobs may do so at once."""
        if self.folder.is_file():
            raise GazelineError(f"{self.folder}: is a file; the output must be a folder")
        begun = any(self.folder.glob("fold-*/*.safetensors")) or any(self.folder.glob("fold-*/*.pt"))
        if (self.folder / RECORD).exists():
            stored, wanted = FoldFolder.open(self.folder)._settings(), self._settings()
            if begun and (changed := [key for key in wanted | stored if stored.get(key) != wanted.get(key)]):
                raise GazelineError(
                    f"{self.folder}: holds a cross-validation that differs in {changed[0]}; repeat its settings to "
                    "resume it, or choose another folder"
                )
        elif begun or (self.folder / "run.json").exists():
            raise GazelineError(f"{self.folder}: holds other training runs; choose another folder")
        write_json(self.folder / RECORD, self.record)

    def run_folder(self, number: int) -> Path:
        return self.folder / f"fold-{number:02d}"

    def is_finished(self, number: int) -> bool:
        return all(self._predictions_path(number, test).is_file() for test in range(len(self.record["tests"])))

    @property
    def unfinished(self) -> list[int]:
        return [number for number in self.numbers if not self.is_finished(number)]

    def save_predictions(self, number: int, test: int, rows: np.ndarray, gaze_norm: np.ndarray) -> None:
        with atomic_path(self._predictions_path(number, test)) as partial:
            np.savez(partial, rows=rows, gaze_norm=gaze_norm)

    def load_predictions(self, number: int, test: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The rows of that test set which the fold tested, and its (N, 3) gaze for them."""
        path = self._predictions_path(number, test)
        try:
            with np.load(path, allow_pickle=False) as content:
                return content["rows"], content["gaze_norm"]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise GazelineError(f"{path}: damaged; delete it and run the cross-validation again") from error

    def _predictions_path(self, number: int, test: int) -> Path:
        # Named after the settings, so that a job started with others can never pass for one of these folds.
        settings = hashlib.sha256(json.dumps(self._settings(), sort_keys=True).encode()).hexdigest()[:8]
        return self.run_folder(number) / f"predictions-{test + 1}-{settings}.npz"

    def _settings(self) -> dict[str, Any]:
        """What decides the result: neither the machine nor where the data lies."""
        record = self.record
        return {key: value for key, value in record["recipe"].items() if key not in MACHINE_KEYS} | {
            "the weights of init": record.get("init_sha256"),
            "its data": record["data"]["digest"],
            "its protocol": record["protocol"],
            "its folds": record["folds"],
            "its test sets": [[test["digest"], test["protocol"]] for test in record["tests"]],
        }
