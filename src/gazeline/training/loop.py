"""The one training loop, as each process of a run goes through it."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gazeline.errors import GazelineError
from gazeline.models.weights import save_model
from gazeline.training.batches import BatchSource
from gazeline.training.devices import seed_step
from gazeline.training.inference import run_network
from gazeline.training.learner import Learner, learning_rate
from gazeline.training.losses import angle_rad
from gazeline.training.records import Progress
from gazeline.training.run import Checkpoint, Run

# Looking at the loss makes the host wait for the device, so it is done this seldom.
_CHECK_EVERY_STEPS = 50
_CHECKPOINT_EVERY_S = 30.0
_TRAINING_PER_SAVING = 20


class Loop:
    """Order and random numbers follow from the seed and the step alone, so a resumed run equals an unbroken one."""

    def __init__(self, learner: Learner, train: BatchSource, validation: BatchSource | None, run: Run) -> None:
        self.learner, self.train, self.validation, self.run = learner, train, validation, run
        self.fabric, self.recipe = learner.fabric, learner.recipe
        self.pieces = self.fabric.world_size * self.recipe.accumulate
        self.piece_size = min(self.recipe.batch_size, len(train)) // self.pieces
        self.epoch_steps = len(train) // (self.piece_size * self.pieces)
        epochs, steps = self.recipe.epochs or math.inf, self.recipe.max_steps or math.inf
        self.total_steps = min(epochs * self.epoch_steps, steps)
        self.progress = Progress()
        self._sums = torch.zeros(2, device=self.fabric.device)
        self._summed_steps = 0
        if run.checkpoint.exists():
            checkpoint = run.load_checkpoint()
            learner.load_state_dict(checkpoint.learner)
            self.progress, self._summed_steps = checkpoint.progress, checkpoint.unlogged_steps
            self._sums += self._sums.new_tensor(checkpoint.unlogged) * self.recipe.accumulate
        self._unsaved_weights: dict[str, Tensor] | None = None
        self._saved_at_s, self._saving_s = self.progress.elapsed_s, 0.0

    def share_done(self, steps_ahead: float = 0) -> float:
        """By steps or by the clock, whichever is further."""
        by_time = self.progress.elapsed_s / (60 * (self.recipe.max_minutes or math.inf))
        return min(max((self.progress.step + steps_ahead) / self.total_steps, by_time), 1.0)

    def complete(self, advance: Callable[[float], None], report: Callable[[str], None]) -> None:
        """Train to the end. `advance` gets each new share of the run that is done."""
        progress, batches, shown = self.progress, self._batches(), 0.0
        validate_every = self.recipe.validate_every or self.epoch_steps
        started_s = None
        if self.recipe.init and self.validation and not progress.step:
            report(self._validate(0.0))  # so that fine-tuning never keeps weights that are worse than its start
        while True:
            rate = learning_rate(self.recipe, self.share_done(0.5))
            self._step(batches, rate)
            # The clock starts after the first step, which may have compiled the network.
            started_s = started_s or time.monotonic() - progress.elapsed_s
            progress.elapsed_s = time.monotonic() - started_s
            if self.recipe.max_minutes:
                progress.elapsed_s = self._agree(progress.elapsed_s)
            done = self.share_done()
            advance(done - shown)
            shown = done
            validating = done == 1 or progress.step % validate_every == 0
            if validating or progress.step % _CHECK_EVERY_STEPS == 0 or self.fabric.device.type == "cpu":
                self._stop_unless(self._sums.isfinite().all())
                if validating:
                    report(self._validate(rate))
                if done == 1:
                    self._save(final=True)
                    return
                wait_s = max(_TRAINING_PER_SAVING * self._saving_s, 0 if validating else _CHECKPOINT_EVERY_S)
                if self._agree(progress.elapsed_s - self._saved_at_s >= wait_s):
                    self._save(final=False)

    def _batches(self) -> Iterator[dict[str, Tensor]]:
        epoch, skip = divmod(self.progress.step, self.epoch_steps)
        while True:
            order = np.random.default_rng([self.recipe.seed, epoch]).permutation(len(self.train))
            used = order[: self.epoch_steps * self.pieces * self.piece_size]
            mine = used.reshape(self.epoch_steps, self.fabric.world_size, -1)[skip:, self.fabric.global_rank]
            yield from self.train.batches(mine.flatten(), self.piece_size)
            epoch, skip = epoch + 1, 0

    def _step(self, batches: Iterator[dict[str, Tensor]], rate: float) -> None:
        count = self.recipe.accumulate
        for index in range(count):
            batch = next(batches)
            piece = (self.recipe.seed, self.progress.step, self.fabric.global_rank * count + index)
            seed_step(self.fabric.device, int(np.random.SeedSequence(piece).generate_state(1)[0]))
            self._sums += self.learner.accumulate(batch, last=index == count - 1)
        self.learner.update(rate, self.progress.step)
        self.progress.step += 1
        self._summed_steps += 1

    def _validate(self, rate: float) -> str:
        """Add a row to the history, keep the weights if they are the best, and describe both."""
        self._stop_unless(self.learner.is_finite())
        loss, train_error_deg = (total / self._summed_steps if self._summed_steps else None for total in self._summed())
        self._sums.zero_()
        self._summed_steps = 0
        progress, error_deg = self.progress, self._validation_error_deg()
        epoch = progress.step / self.epoch_steps
        progress.history.append(
            {
                "step": progress.step,
                "epoch": epoch,
                "elapsed_s": round(progress.elapsed_s, 2),
                "learning_rate": rate,
                "loss": loss,
                "train_error_deg": train_error_deg,
                "validation_error_deg": error_deg,
            }
        )
        best_deg = progress.validation_error_deg
        if error_deg is None or best_deg is None or error_deg < best_deg or self.recipe.keep == "last":
            progress.kept_step, progress.validation_error_deg = progress.step, error_deg
            self._unsaved_weights = {name: value.clone() for name, value in self.learner.result.state_dict().items()}
        errors = {"training": train_error_deg, "validation": error_deg}
        when = f"epoch {epoch:.4g}, step {progress.step}, {progress.elapsed_s:.0f} s"
        return f"{when}: " + ", ".join(f"{name} {value:.2f}°" for name, value in errors.items() if value is not None)

    def _summed(self) -> tuple[float, float]:
        """The loss and the training error, each summed over the steps since the last validation."""
        loss, error_deg = (self._total(self._sums) / self.pieces).tolist()
        return loss, error_deg

    def _validation_error_deg(self) -> float | None:
        if self.validation is None:
            return None
        truth = self.validation.labels["gaze"]
        known = truth.isfinite().all(1).nonzero()[:, 0].cpu()
        mine = known[self.fabric.global_rank :: self.fabric.world_size]
        total_rad = truth.new_zeros(())
        if len(mine):
            with self.fabric.autocast():
                outputs = run_network(
                    self.learner.result, self.validation.batches(mine.numpy(), self.piece_size), raw=True
                )
            total_rad = angle_rad(outputs["gaze"], truth[mine]).sum()
        self._stop_unless(total_rad.isfinite())
        return math.degrees(self._total(total_rad).item() / len(known))

    def _save(self, final: bool) -> None:
        self._stop_unless(self.learner.is_finite())
        started_s, summed = time.monotonic(), self._summed()
        if self.fabric.is_global_zero:
            if self._unsaved_weights:
                save_model(self.run.weights, self.learner.network.spec, self._unsaved_weights)
            if not final:
                self.run.save_checkpoint(
                    Checkpoint(self.learner.state_dict(), self.progress, summed, self._summed_steps)
                )
            if self.progress.history:
                self.run.write_curves(self.progress.history)
            if final:
                self.run.finish(self.progress)
        self._unsaved_weights = None
        self._saved_at_s, self._saving_s = self.progress.elapsed_s, time.monotonic() - started_s

    def _stop_unless(self, finite: Tensor) -> None:
        if self._total((~finite).float()).item() == 0:
            return
        if self._unsaved_weights and self.fabric.is_global_zero:
            save_model(self.run.weights, self.learner.network.spec, self._unsaved_weights)
        kept = "the last good checkpoint is kept" if self.run.checkpoint.exists() else "no checkpoint was due yet"
        raise GazelineError(
            f"{self.run.folder}: the loss or the weights stopped being finite by step {self.progress.step}; {kept}. "
            "Try a lower learning_rate, or clip_norm=1"
        )

    def _total(self, value: Tensor) -> Tensor:
        return self.fabric.strategy.all_reduce(value.clone(), reduce_op="sum")

    def _agree(self, value: Any) -> Any:
        """The first process's value: clocks differ, and all must take the same turn."""
        return self.fabric.broadcast(value) if self.fabric.world_size > 1 else value
