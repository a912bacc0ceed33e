"""A run's folder: run.json, the chosen weights, the learning curves, and a checkpoint while it is unfinished."""

import csv
import json
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from gazeline.errors import GazelineError
from gazeline.files import atomic_path, check_version, read_versioned_json, write_json
from gazeline.models.resolve import RUN_WEIGHTS
from gazeline.training.recipe import MACHINE_KEYS


@dataclass
class Progress:
    """How far a run has come. `history` has one row for each validation."""

    step: int = 0
    elapsed_s: float = 0.0
    kept_step: int | None = None
    validation_error_deg: float | None = None  # of the kept weights
    history: list[dict[str, float | None]] = field(default_factory=list)


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.weights = self.folder / RUN_WEIGHTS
        self.checkpoint = self.folder / "checkpoint.pt"
        self._record = self.folder / "run.json"

    def is_finished(self, settings: dict[str, Any]) -> bool:
        """Refuses a folder that holds anything but the run with these settings."""
        if not self._record.is_file():
            if self.folder.exists() and any(not path.name.startswith(".") for path in self.folder.iterdir()):
                raise GazelineError(f"{self.folder}: holds files that are not a training run; choose another folder")
            return False
        record = read_versioned_json(self._record, "training run")
        if not (self.checkpoint.exists() or self.weights.exists()):
            return False
        stored, wanted = _comparable(record), _comparable(settings)
        if changed := [key for key in wanted | stored if stored.get(key) != wanted.get(key)]:
            raise GazelineError(
                f"{self.folder}: holds a run that differs in {changed[0]}; repeat its settings to resume it, "
                "or choose another folder"
            )
        return "result" in record and self.weights.exists()

    def result(self) -> Progress:
        return Progress(**read_versioned_json(self._record, "training run")["result"])

    def begin(self, settings: dict[str, Any]) -> None:
        write_json(self._record, {"format_version": 1} | settings)
        for leftover in self.folder.glob(".*.partial.*"):
            leftover.unlink()

    def finish(self, progress: Progress) -> None:
        write_json(self._record, read_versioned_json(self._record, "training run") | {"result": asdict(progress)})
        self.checkpoint.unlink(missing_ok=True)

    def save_checkpoint(self, learner_state: dict[str, Any], progress: Progress) -> None:
        with atomic_path(self.checkpoint) as partial, partial.open("wb") as file:
            torch.save({"format_version": 1, "learner": learner_state, "progress": asdict(progress)}, file)

    def load_checkpoint(self) -> tuple[dict[str, Any], Progress]:
        try:
            content = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise GazelineError(f"{self.checkpoint}: damaged; delete it to start the run again") from error
        check_version(content, self.checkpoint, "checkpoint")
        return content["learner"], Progress(**content["progress"])

    def write_curves(self, history: list[dict[str, float | None]]) -> None:
        from matplotlib.figure import Figure

        with atomic_path(self.folder / "history.csv") as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(history[0]))
            writer.writeheader()
            writer.writerows(history)
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        errors, rates = figure.subplots(1, 2, width_ratios=(2, 1))
        for axes, column, label in (
            (errors, "train_error_deg", "training"),
            (errors, "validation_error_deg", "validation people"),
            (rates, "learning_rate", None),
        ):
            if points := [(row["epoch"], row[column]) for row in history if row[column] is not None]:
                axes.plot(*zip(*points, strict=True), marker=".", label=label)
        errors.set(xlabel="epoch", ylabel="mean error (°)", ylim=(0, None))
        errors.grid(alpha=0.3)
        errors.legend()
        rates.set(xlabel="epoch", ylabel="learning rate", ylim=(0, None))
        with atomic_path(self.folder / "curves.png") as partial:
            figure.savefig(partial, dpi=110)


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(json.dumps(settings))
    # The model's own description stands for the recipe's changes to it, however they were spelt.
    ignored = (*MACHINE_KEYS, "architecture", "crop")
    recipe = {key: value for key, value in plain.get("recipe", {}).items() if key not in ignored}
    return recipe | {"its data": plain.get("data_sha256"), "its architecture or crop": plain.get("model")}
