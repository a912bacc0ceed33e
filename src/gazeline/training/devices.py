"""Where a recipe runs: the accelerator, the precision, and the processes of DDP."""

import logging
import os
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment

from gazeline.errors import GazelineError, UsageError
from gazeline.training.recipe import Recipe

_PRECISIONS: dict[str, Any] = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}


def device_type(wanted: str = "auto") -> str:
    present = {"cuda": torch.cuda.device_count() > 0, "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return next(name for name, found in present.items() if found)
    if not present[wanted]:
        raise GazelineError(f"device={wanted}: torch {torch.__version__} finds no such device here")
    return wanted


def precision_of(recipe: Recipe) -> str:
    if recipe.precision != "auto":
        return recipe.precision
    if device_type(recipe.device) != "cuda":
        return "fp32"
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def make_fabric(recipe: Recipe) -> Fabric:
    """Starts `recipe.devices` processes itself, or joins those that torchrun started."""
    for part in ("fabric", "pytorch"):
        logging.getLogger(f"lightning.{part}").setLevel(logging.WARNING)
    accelerator = device_type(recipe.device)
    layout: dict[str, Any]
    if TorchElasticEnvironment.detect():
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = int(os.environ["WORLD_SIZE"]) // local
        layout = {"strategy": "ddp", "devices": local, "num_nodes": nodes, "plugins": TorchElasticEnvironment()}
    else:
        # Named, or Lightning would take the tasks of a Slurm job, each with a fold of its own, for one run.
        strategy = "ddp_spawn" if recipe.devices > 1 else "auto"
        layout = {"strategy": strategy, "devices": recipe.devices, "plugins": LightningEnvironment()}
    present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(accelerator)
    if present is not None and layout["devices"] > present:
        raise UsageError(f"devices={layout['devices']}, but this machine has {present}")
    return Fabric(accelerator=accelerator, precision=_PRECISIONS[precision_of(recipe)], **layout)


def seed_step(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` for this device alone, which is cheap enough for every step."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)
