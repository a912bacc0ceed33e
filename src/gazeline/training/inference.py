"""Running a torch network over prepared samples."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gazeline.datasets.store import PreparedData
from gazeline.models.network import GazeNetwork
from gazeline.training.batches import BatchSource
from gazeline.training.devices import device_type
from gazeline.training.samples import Samples

_BATCH_SIZES = {"cpu": 16, "mps": 64, "cuda": 128}


@torch.no_grad()
def run_network(network: GazeNetwork, batches: Iterable[dict[str, Tensor]], raw: bool = False) -> dict[str, Tensor]:
    """The outputs of `network.predict`, or with `raw` of its forward pass, joined over the batches."""
    was_training = network.training
    network.eval()
    outputs = [network(batch) if raw else network.predict(batch) for batch in batches]
    network.train(was_training)
    return {name: torch.cat([part[name] for part in outputs]) for name in outputs[0]}


def predict_samples(
    network: GazeNetwork, data: PreparedData, rows: ArrayLike, device: str = "auto"
) -> dict[str, np.ndarray]:
    """`gaze` (N, 3) in the normalised frame, and the model's other outputs. Moves the network to the device."""
    target = torch.device(device_type(device))
    source = BatchSource([Samples(data, np.asarray(rows))], network.spec.crop, target, "never", workers=0)
    outputs = run_network(network.to(target), source.batches(np.arange(len(source)), _BATCH_SIZES[target.type]))
    return {name: values.cpu().numpy() for name, values in outputs.items()}
