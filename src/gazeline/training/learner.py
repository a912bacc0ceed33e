"""One network under training: its optimiser, its averaged twin, and the step that updates them."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from gazeline.models.network import GazeNetwork
from gazeline.training.augment import Batch, augment
from gazeline.training.devices import precision_of
from gazeline.training.losses import total_loss
from gazeline.training.recipe import Recipe


def learning_rate(recipe: Recipe, progress: float) -> float:
    """The rate when this share of the run is done."""
    if progress < recipe.warmup:
        return recipe.learning_rate * progress / recipe.warmup
    if recipe.schedule == "constant":
        return recipe.learning_rate
    return recipe.learning_rate * (1 + math.cos(math.pi * min((progress - recipe.warmup) / (1 - recipe.warmup), 1))) / 2


class Learner:
    def __init__(self, fabric: Fabric, network: GazeNetwork, recipe: Recipe) -> None:
        self.fabric, self.recipe = fabric, recipe
        self.network = network.to(fabric.device).train()
        # A user's code may view its tensors in the usual order, and may read values back, which no CUDA graph can.
        if fabric.device.type != "mps" and not network.module:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(network).requires_grad_(False) if recipe.ema else None
        self._pairs = (_floats(self.average), _floats(network)) if self.average else None
        on_cuda, scaled = fabric.device.type == "cuda", precision_of(recipe) == "fp16"
        optimizer = _make_optimizer(network, recipe, fused=on_cuda and not scaled)
        module: Any = torch.compile(network) if recipe.speedup == "compile" else network
        self._module, self._optimizer = fabric.setup(module, optimizer)
        self._graphed = recipe.speedup == "cuda-graph" and on_cuda and not scaled and fabric.world_size == 1
        self._graphed &= not network.module
        self._run: Callable[[Batch], Tensor] = (
            _CudaGraph(self._backpropagate, network) if self._graphed else self._backpropagate
        )

    @property
    def result(self) -> GazeNetwork:
        """The network that is validated and kept."""
        return self.average or self.network

    def accumulate(self, batch: Batch, last: bool) -> Tensor:
        """Add a batch's gradients. Returns its loss and its gaze error in degrees, still on the device."""
        with self.fabric.no_backward_sync(self._module, enabled=not last):
            return self._run(batch)

    def update(self, rate: float, step: int) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        if self.recipe.clip_norm:
            self.fabric.clip_gradients(
                self._module, self._optimizer, max_norm=self.recipe.clip_norm, error_if_nonfinite=False
            )
        self._optimizer.step()
        self._optimizer.zero_grad(set_to_none=not self._graphed)
        if self._pairs:
            # A short memory at first, so that the random start is soon forgotten.
            decay = min(self.recipe.ema, (1 + step) / (10 + step))
            torch._foreach_lerp_(*self._pairs, 1 - decay)

    def is_finite(self) -> Tensor:
        return nn.utils.get_total_norm(_floats(self.network)).isfinite()

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "average": self.average and self.average.state_dict(),
            "optimizer": self._optimizer.state_dict()["state"],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        if self.average:
            self.average.load_state_dict(state["average"])
        # The groups stay this machine's, since they say whether the optimiser is fused.
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state["optimizer"]})

    def _backpropagate(self, batch: Batch) -> Tensor:
        batch = augment(batch, self.recipe.augment)
        outputs = self._module({name: batch[name] for name in self.network.spec.crop.shapes})
        loss, error_deg = total_loss(outputs, batch, self.recipe)
        self.fabric.backward(loss / self.recipe.accumulate)
        return torch.stack([loss.detach(), error_deg])


class _CudaGraph:
    """Records augmentation and both passes on its first call, then replays them: one launch in place of hundreds.

    Nothing recorded may read a value back or copy one from the host.
    """

    def __init__(self, run: Callable[[Batch], Tensor], network: nn.Module) -> None:
        self._run, self._network = run, network
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: Batch = {}

    def __call__(self, batch: Batch) -> Tensor:
        if not self._inputs:
            self._record(batch)
        for name, value in batch.items():
            self._inputs[name].copy_(value)
        self._graph.replay()
        return self._output

    def _record(self, batch: Batch) -> None:
        self._inputs = {name: value.clone() for name, value in batch.items()}
        # The graph adds into these very tensors, so they must exist before it and outlive it.
        for parameter in self._network.parameters():
            parameter.grad = torch.zeros_like(parameter)
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._run(self._inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self._network.zero_grad(set_to_none=False)
        # Thread-local, so that a loader's thread may go on pinning memory.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._output = self._run(self._inputs)


def _floats(network: nn.Module) -> list[Tensor]:
    return [value for value in network.state_dict().values() if value.is_floating_point()]


def _make_optimizer(network: nn.Module, recipe: Recipe, fused: bool) -> torch.optim.Optimizer:
    parameters, rate, decay = list(network.parameters()), recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, recipe.momentum, weight_decay=decay, fused=fused or None)
    betas = (recipe.momentum, 0.999)
    if recipe.optimizer == "radam":
        return torch.optim.RAdam(parameters, rate, betas, weight_decay=decay)
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1]},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, rate, betas, weight_decay=decay, fused=fused or None)
