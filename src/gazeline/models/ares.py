"""ARes-gaze's face and eye branches (thesis 4.2 and 5.2.2.1)."""

import torch
from torch import Tensor, nn

from gazeline.geometry.crops import CropSpec
from gazeline.models.resnet import ResNet
from gazeline.models.spec import AresGaze


class AresBody(nn.Module):
    """Maps scaled crops to (N, `width`) features."""

    def __init__(self, config: AresGaze, crop: CropSpec) -> None:
        super().__init__()
        self.eye_input = config.eye_input
        self.branches = nn.ModuleDict()
        self.width = 0
        for name, (channels, height, width) in crop.shapes.items():
            passes = 2 if name == "eyes" and config.eye_input != "stacked" else 1
            for branch in ("right_eye", "left_eye") if passes == 2 and config.eye_input == "twin" else (name,):
                self.branches[branch] = backbone = ResNet(getattr(config, name), (channels, height // passes, width))
            self.width += passes * backbone.width

    def backbones(self) -> dict[str, ResNet]:
        return {name: branch for name, branch in self.branches.items() if isinstance(branch, ResNet)}

    def forward(self, crops: dict[str, Tensor]) -> Tensor:
        features = [self.branches["face"](crops["face"])] if "face" in crops else []
        if "eyes" in crops:
            features += self._read_eyes(crops["eyes"])
        return torch.cat(features, 1)

    def _read_eyes(self, eyes: Tensor) -> list[Tensor]:
        if self.eye_input == "stacked":
            return [self.branches["eyes"](eyes)]
        height, width = eyes.shape[2] // 2, eyes.shape[3]
        if self.eye_input == "twin":
            return [self.branches["right_eye"](eyes[:, :, :height]), self.branches["left_eye"](eyes[:, :, height:])]
        # Both passes as one batch, so batch norm trains on the same statistics that it later predicts with.
        features = self.branches["eyes"](eyes.reshape(-1, 1, height, width))
        return [features.reshape(-1, 2 * features.shape[1])]
