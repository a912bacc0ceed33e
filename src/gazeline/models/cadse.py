"""CADSE (Oh, Chang and Choi 2022): self-attention between a convolution and a deconvolution, then SE."""

from torch import Tensor, nn

from gazeline.geometry.crops import CropSpec
from gazeline.models.attention import Attention
from gazeline.models.projections import PatchConv, PatchDeconv
from gazeline.models.resnet import shrunk
from gazeline.models.spec import Cadse


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of an (N, C, H, W) map."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Cad(nn.Module):
    """Equations 4 and 5, without the skip connection. It starts by adding nothing."""

    def __init__(self, width: int, token_width: int, heads: int, config: Cadse) -> None:
        super().__init__()
        # Ablation a: a linear function of patches that do not overlap.
        kernel = config.kernel if config.conv_projection else config.stride
        self.parts = 3 if config.deconv else 2
        self.project = PatchConv(width, self.parts * token_width, kernel, config.stride)
        # As in CvT. Each token sums thousands of weights, so without it the logits soon saturate the softmax.
        self.project_norm = nn.BatchNorm2d(self.parts * token_width)
        self.attention = Attention(heads)
        self.dropout = nn.Dropout(config.dropout)
        self.has_deconv = config.deconv
        if config.deconv:
            self.deconv = PatchDeconv(token_width, width, config.kernel, config.stride)
            nn.init.zeros_(self.deconv.layer.weight)
        else:
            # Ablation b: the query keeps the map's size, so only the channels need restoring.
            query = nn.Conv2d(width, token_width, kernel, padding="same", bias=False)
            self.query = nn.Sequential(query, nn.BatchNorm2d(token_width))
            self.widen = nn.Conv2d(token_width, width, 1, bias=False)
            nn.init.zeros_(self.widen.weight)

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.project_norm(self.project(features)).chunk(self.parts, 1)
        if self.has_deconv:
            return self.deconv(self.dropout(self.attention(*tokens)), features.shape[2:])
        return self.widen(self.dropout(self.attention(self.query(features), *tokens)))


class SqueezeExcite(nn.Module):
    def __init__(self, width: int, reduction: int) -> None:
        super().__init__()
        hidden = max(width // reduction, 1)
        self.gate = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features.mean((2, 3)))[:, :, None, None]


class CadseBlock(nn.Module):
    """Equations 6 and 7."""

    def __init__(self, width: int, token_width: int, heads: int, config: Cadse) -> None:
        super().__init__()
        self.cad_norm, self.cad = ChannelNorm(width), Cad(width, token_width, heads, config)
        self.se_norm, self.se = ChannelNorm(width), SqueezeExcite(width, config.se_reduction)

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.cad(self.cad_norm(features))
        return features + self.se(self.se_norm(features))


class CadseBody(nn.Module):
    """Maps a scaled face crop to (N, `width`) features."""

    def __init__(self, config: Cadse, crop: CropSpec) -> None:
        super().__init__()
        channels, height, width = crop.shapes["face"]
        size_hw = (height, width)
        self.stem = nn.Sequential()
        for width, stride in zip(config.stem_widths, config.stem_strides, strict=True):
            self.stem.append(_conv_unit(channels, width, 3, stride))
            channels, size_hw = width, shrunk(size_hw, stride)
        self.stages = nn.Sequential()
        for index, width in enumerate(config.widths):
            stage = nn.Sequential()
            if index:
                stage.extend(
                    [nn.MaxPool2d(2, ceil_mode=True), _conv_unit(channels, width, config.transition_kernel, 1)]
                )
                channels, size_hw = width, shrunk(size_hw, 2)
            for _ in range(config.blocks[index]):
                stage.append(CadseBlock(width, config.token_widths[index], config.heads[index], config))
            self.stages.append(stage)
        self.norm = ChannelNorm(channels)
        self.flatten = config.flatten
        self.width = channels * (size_hw[0] * size_hw[1] if config.flatten else 1)

    def forward(self, crops: dict[str, Tensor]) -> Tensor:
        features = self.norm(self.stages(self.stem(crops["face"])))
        return features.flatten(1) if self.flatten else features.mean((2, 3))


def _conv_unit(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
