"""A pretrained vision network from the Hugging Face hub or a folder, such as facebook/dinov2-small."""

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoModel
from transformers.utils import logging

from gazeline.errors import GazelineError

_IMAGES_AT_ONCE = 32
_PIXEL_MEAN, _PIXEL_SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # ImageNet's


class Backbone:
    """Only safetensors are read, and none of the model's own code runs."""

    def __init__(self, name: str) -> None:
        self._name = name
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            self._network = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False).eval()
        except (OSError, ValueError, SafetensorError) as error:
            raise GazelineError(f"{name}: could not be loaded ({str(error).splitlines()[0]})") from error
        if self._network.main_input_name != "pixel_values":
            raise GazelineError(f"{name}: not a network for pictures")
        # ViT must be told to take another size than it was trained at.
        self._options = {"interpolate_pos_encoding": True} if self._network.config.model_type == "vit" else {}

    @torch.no_grad()
    def __call__(self, images_rgb: np.ndarray) -> np.ndarray:
        """(N, places, channels) features of (N, H, W, 3) uint8 images."""
        pixels = (torch.from_numpy(images_rgb) - torch.tensor(_PIXEL_MEAN)) / torch.tensor(_PIXEL_SPREAD)
        return torch.cat([self._read(part.permute(0, 3, 1, 2)) for part in pixels.split(_IMAGES_AT_ONCE)]).numpy()

    def _read(self, pixels: Tensor) -> Tensor:
        try:
            features = self._network(pixels, **self._options).last_hidden_state
        except (RuntimeError, ValueError) as error:
            raise GazelineError(f"{self._name}: cannot read small pictures ({str(error).splitlines()[0]})") from error
        return features.flatten(2).mT if features.ndim == 4 else features
