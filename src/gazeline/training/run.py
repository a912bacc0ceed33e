"""A run's folder: run.json, the chosen weights, the learning curves, and a checkpoint while it is unfinished."""

import csv
import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from gazeline.errors import GazelineError
from gazeline.models.resolve import RUN_RECORD, RUN_WEIGHTS
from gazeline.storage.atomic import atomic_path
from gazeline.storage.records import RecordFormat
from gazeline.training.records import RUN_FORMAT, Progress, RunRecord


@dataclass(frozen=True)
class Checkpoint:
    """`unlogged` is the loss and the error, each summed over the `unlogged_steps` since the last validation."""

    learner: Any
    progress: Progress
    unlogged: tuple[float, float] = (0.0, 0.0)
    unlogged_steps: int = 0


_CHECKPOINT_FORMAT = RecordFormat("checkpoint", Checkpoint)


class Run:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.weights = self.folder / RUN_WEIGHTS
        self.checkpoint = self.folder / "checkpoint.pt"
        self._record = self.folder / RUN_RECORD

    def stored(self) -> RunRecord | None:
        """The record, if the run has come far enough to be resumed. Refuses a folder that holds anything else."""
        if not self._record.is_file():
            if self.folder.exists() and any(not path.name.startswith(".") for path in self.folder.iterdir()):
                raise GazelineError(f"{self.folder}: holds files that are not a training run; choose another folder")
            return None
        record = RUN_FORMAT.read(self._record)
        if self.weights.exists():
            return record
        return replace(record, result=None) if self.checkpoint.exists() else None

    def begin(self, record: RunRecord) -> None:
        RUN_FORMAT.write(self._record, record)
        for leftover in self.folder.glob(".*.partial.*"):
            leftover.unlink()

    def finish(self, progress: Progress) -> None:
        RUN_FORMAT.write(self._record, replace(RUN_FORMAT.read(self._record), result=progress))
        self.checkpoint.unlink(missing_ok=True)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        content = {"format_version": _CHECKPOINT_FORMAT.version, **vars(checkpoint)}
        with atomic_path(self.checkpoint) as partial, partial.open("wb") as file:
            torch.save(content | {"progress": asdict(checkpoint.progress)}, file)

    def load_checkpoint(self) -> Checkpoint:
        try:
            content = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise GazelineError(f"{self.checkpoint}: damaged; delete it to start the run again") from error
        return _CHECKPOINT_FORMAT.from_dict(content, self.checkpoint)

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
