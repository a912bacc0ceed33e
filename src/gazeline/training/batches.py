"""Batches of crops and labels on the device: cut once and kept there where they fit, streamed otherwise."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from gazeline.errors import GazelineError
from gazeline.geometry.crops import CropSpec
from gazeline.parallel import core_count
from gazeline.training.samples import Samples

_CUT_AT_ONCE_BYTES = 2 << 30
_HOST_CACHE_BYTES = 2 << 30
_SHARE_OF_FREE_GPU_MEMORY = 0.3
_MAX_LOADERS = 8


class _Crops(Dataset[dict[str, Tensor] | GazelineError]):
    """Indexed by an array of positions, counted through all parts."""

    def __init__(self, parts: Sequence[Samples], crop: CropSpec) -> None:
        self.parts, self.crop = parts, crop
        self.starts = np.cumsum([0, *(len(part.rows) for part in parts)])

    def cut(self, positions: np.ndarray, workers: int | None) -> dict[str, Tensor]:
        crops = {name: np.empty((len(positions), *shape), np.uint8) for name, shape in self.crop.shapes.items()}
        for part, start in zip(self.parts, self.starts, strict=False):
            inside = (positions >= start) & (positions < start + len(part.rows))
            if inside.any():
                for name, images in part.data.crops(part.rows[positions[inside] - start], self.crop, workers).items():
                    crops[name][inside] = images
        return {name: torch.from_numpy(images) for name, images in crops.items()}

    def __getitem__(self, positions: np.ndarray) -> dict[str, Tensor] | GazelineError:
        try:
            return self.cut(positions, 1)
        except GazelineError as error:
            return error  # Raised in a loader process, its one line would gain a traceback.


class BatchSource:
    """`cache` and `workers` are the recipe's."""

    def __init__(
        self, parts: Sequence[Samples], crop: CropSpec, device: torch.device, cache: str, workers: int | None
    ) -> None:
        self.device, self.workers = device, workers
        self._crops = _Crops(parts, crop)
        labels = [part.labels() for part in parts]
        self.labels = {
            name: torch.from_numpy(np.concatenate([part[name] for part in labels])).float().to(device)
            for name in labels[0]
        }
        sample_bytes = sum(int(np.prod(shape)) for shape in crop.shapes.values())
        self._kept: dict[str, Tensor] = {}
        if cache == "always" or (cache == "auto" and len(self) * sample_bytes <= _room_bytes(device)):
            for name, shape in crop.shapes.items():
                self._kept[name] = torch.empty(len(self), *shape, dtype=torch.uint8, device=device)
            step = _CUT_AT_ONCE_BYTES // sample_bytes
            for start in range(0, len(self), step):
                positions = np.arange(start, min(start + step, len(self)))
                for name, images in self._crops.cut(positions, 1 if workers == 0 else workers).items():
                    self._kept[name][start : start + step] = images

    def __len__(self) -> int:
        return len(self.labels["gaze"])

    def batches(self, positions: np.ndarray, size: int) -> Iterator[dict[str, Tensor]]:
        """Those samples in that order, `size` at a time."""
        if not len(positions):
            return
        on_device = torch.from_numpy(positions).to(self.device).split(size)
        if self._kept:
            for indices in on_device:
                yield {name: values[indices] for name, values in (self._kept | self.labels).items()}
            return
        for indices, crops in zip(on_device, self._loader(positions, size), strict=True):
            if isinstance(crops, GazelineError):
                raise crops
            labels = {name: values[indices] for name, values in self.labels.items()}
            yield {name: images.to(self.device, non_blocking=True) for name, images in crops.items()} | labels

    def _loader(self, positions: np.ndarray, size: int) -> DataLoader[dict[str, Tensor] | GazelineError]:
        groups = np.split(positions, range(size, len(positions), size))
        # On the CPU, loaders would only take cores from the network.
        usual = 0 if self.device.type == "cpu" else min(core_count() - 1, _MAX_LOADERS)
        return DataLoader(
            self._crops,
            batch_size=None,
            sampler=groups,
            num_workers=usual if self.workers is None else self.workers,
            pin_memory=self.device.type == "cuda",
            worker_init_fn=_use_one_thread,
            generator=torch.Generator(),  # or it would draw from the step's random numbers
        )


def _room_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return _SHARE_OF_FREE_GPU_MEMORY * torch.cuda.mem_get_info(device)[0]
    return _HOST_CACHE_BYTES


def _use_one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
