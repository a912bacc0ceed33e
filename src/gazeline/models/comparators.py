"""Two methods that the papers compare themselves with, written as a user would write a module of their own."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from gazeline.models.resnet import ResNet
from gazeline.models.spec import Backbone

Shapes = Mapping[str, tuple[int, int, int]]


class EncoderLayer(nn.Module):
    """A transformer layer with its norms last. Positions reach the queries and the keys, and not the values."""

    def __init__(self, width: int, heads: int, hidden_width: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} heads cannot share tokens of width {width}")
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.perceptron = nn.Sequential(
            nn.Linear(width, hidden_width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden_width, width)
        )
        self.attention_norm, self.perceptron_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        placed = tokens + positions
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(placed), self.key(placed), self.value(tokens))
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, dropout_p=self.dropout.p * self.training)
        tokens = self.attention_norm(tokens + self.dropout(self.mix(mixed.transpose(1, 2).flatten(2))))
        return self.perceptron_norm(tokens + self.dropout(self.perceptron(tokens)))


class GazeTrHybrid(nn.Module):
    """GazeTR-Hybrid (Cheng and Lu 2022): a transformer over the cells of ResNet-18's last map, read at one more token.

    >>> GazeTrHybrid({"face": (3, 64, 64)})(torch.zeros(2, 3, 64, 64)).shape
    torch.Size([2, 32])
    """

    def __init__(
        self,
        shapes: Shapes,
        widths: Sequence[int] = (64, 128, 256, 512),
        blocks: Sequence[int] = (2, 2, 2, 2),
        token_width: int = 32,
        layers: int = 6,
        heads: int = 8,
        hidden_width: int = 512,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        config = Backbone(tuple(widths), tuple(blocks), attention_stages=(), stem_width=widths[0], flatten=True)
        self.backbone = ResNet(config, shapes["face"])
        self.narrow = nn.Sequential(nn.Conv2d(widths[-1], token_width, 1), nn.BatchNorm2d(token_width), nn.ReLU())
        self.summary = nn.Parameter(torch.randn(1, 1, token_width))
        self.positions = nn.Parameter(torch.randn(1 + self.backbone.width // widths[-1], token_width))
        self.layers = nn.ModuleList(EncoderLayer(token_width, heads, hidden_width, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(token_width)

    def forward(self, face: Tensor) -> Tensor:
        cells = self.narrow(self.backbone.feature_map(face)).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.summary.expand(face.shape[0], -1, -1), cells], 1)
        for layer in self.layers:
            tokens = layer(tokens, self.positions)
        return self.norm(tokens[:, 0])


class AlexNet(nn.Module):
    """Its five convolutions, in the one-tower form and under the names that ImageNet weights have."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.features = nn.Sequential()
        layout = ((11, 4, 2, True), (5, 1, 2, True), (3, 1, 1, False), (3, 1, 1, False), (3, 1, 1, True))
        for width, (kernel, stride, padding, pools) in zip(widths, layout, strict=True):
            self.features.extend([_he_start(nn.Conv2d(channels, width, kernel, stride, padding)), nn.ReLU()])
            if pools:
                self.features.append(nn.MaxPool2d(3, 2))
            channels = width

    def forward(self, images: Tensor) -> Tensor:
        return self.features(images)


class SpatialWeights(nn.Module):
    """The full-face CNN of Zhang, Sugano, Fritz and Bulling (2017): AlexNet, with a learned weight for each cell.

    >>> SpatialWeights({"face": (3, 96, 96)}, hidden_width=16)(torch.zeros(2, 3, 96, 96)).shape
    torch.Size([2, 16])
    """

    def __init__(
        self,
        shapes: Shapes,
        widths: Sequence[int] = (64, 192, 384, 256, 256),
        hidden_width: int = 4096,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.backbone = AlexNet(shapes["face"][0], widths)
        self.weigh = nn.Sequential()
        # Every weight starts near 1, so that the map at first changes nothing.
        for width, spread, bias in ((widths[-1], 0.01, 0.1), (widths[-1], 0.01, 0.1), (1, 0.001, 1.0)):
            self.weigh.extend([conv := nn.Conv2d(widths[-1], width, 1), nn.ReLU()])
            nn.init.normal_(conv.weight, std=spread)
            nn.init.constant_(conv.bias, bias)  # type: ignore[arg-type]
        with torch.no_grad():
            width = self.backbone(torch.zeros(1, *shapes["face"])).numel()
        self.perceptron = nn.Sequential(nn.Flatten())
        for inputs in (width, hidden_width):
            self.perceptron.extend([_he_start(nn.Linear(inputs, hidden_width)), nn.ReLU(), nn.Dropout(dropout)])

    def forward(self, face: Tensor) -> Tensor:
        features = self.backbone(face)
        weights = self.weigh(features)
        if self.training:
            # One map weighs every channel, so its gradient is their mean and not their sum.
            weights = weights.detach() + (weights - weights.detach()) / features.shape[1]
        return self.perceptron(features * weights)


def _he_start(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """Through seven layers without a norm, torch's own start fades the picture to nothing beside the biases."""
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer
