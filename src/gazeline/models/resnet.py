"""ResNets and their attention-augmented forms (thesis 4.1), as backbones for any task.

Parameters keep the usual names, so ImageNet weights load into the plain ones.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from gazeline.models.attention import RelativeAttention
from gazeline.models.spec import Backbone

MakeConv = Callable[[int, int, int], nn.Module]


class AugmentedConv(nn.Module):
    """A 3×3 convolution that gives a share of its output channels to self-attention (Bello et al. 2019)."""

    def __init__(self, inputs: int, outputs: int, stride: int, config: Backbone, output_hw: tuple[int, int]) -> None:
        super().__init__()
        keys, values = config.attention_widths(outputs)
        self.widths = (keys, keys, values)
        self.conv = _conv(inputs, outputs - values, stride)
        self.qkv = _conv(inputs, sum(self.widths), stride, config.qkv_kernel)
        self.attention = RelativeAttention(config.heads, keys // config.heads, output_hw)
        self.mix = _conv(values, values, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        attended = self.attention(*self.qkv(features).split(self.widths, 1))
        return torch.cat([self.conv(features), self.mix(attended)], 1)


class BasicBlock(nn.Module):
    expansion = 1

    def __init__(self, inputs: int, width: int, stride: int, make_conv: MakeConv) -> None:
        super().__init__()
        self.conv1, self.bn1 = make_conv(inputs, width, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = make_conv(width, width, 1), nn.BatchNorm2d(width)
        self.downsample = _shortcut(inputs, width, stride)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn1(self.conv1(features)).relu_()
        return (self.bn2(self.conv2(residual)) + self.downsample(features)).relu_()


class Bottleneck(nn.Module):
    expansion = 4

    def __init__(self, inputs: int, width: int, stride: int, make_conv: MakeConv) -> None:
        super().__init__()
        outputs = self.expansion * width
        self.conv1, self.bn1 = _conv(inputs, width, 1, 1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = make_conv(width, width, stride), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = _conv(width, outputs, 1, 1), nn.BatchNorm2d(outputs)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn1(self.conv1(features)).relu_()
        residual = self.bn2(self.conv2(residual)).relu_()
        return (self.bn3(self.conv3(residual)) + self.downsample(features)).relu_()


class ResNet(nn.Module):
    """Maps (N, C, H, W) images to (N, `width`) features. Unless it flattens, it takes other sizes than `shape_chw`."""

    def __init__(self, config: Backbone, shape_chw: tuple[int, int, int] = (3, 224, 224)) -> None:
        super().__init__()
        self.flatten = config.flatten
        channels = config.stem_width
        self.conv1 = _conv(shape_chw[0], channels, config.stem_stride, config.stem_kernel)
        self.bn1 = nn.BatchNorm2d(channels)
        self.pool = nn.MaxPool2d(3, 2, 1) if config.stem_pool else nn.Identity()
        # An even kernel has one pixel less padding than it would need to keep the size.
        height, width = (size - (1 - config.stem_kernel % 2) for size in shape_chw[1:])
        total_stride = config.stem_stride * (2 if config.stem_pool else 1)
        size_hw = shrunk((height, width), total_stride)

        block = Bottleneck if config.bottleneck else BasicBlock
        self.stage_strides: dict[str, int] = {}  # image pixels between the cells of each stage's map
        for stage, (width, count) in enumerate(zip(config.widths, config.blocks, strict=True)):
            stride = 2 if stage else config.first_stride
            size_hw, total_stride = shrunk(size_hw, stride), total_stride * stride
            make_conv: MakeConv = _conv
            if stage + 1 in config.attention_stages:
                make_conv = partial(AugmentedConv, config=config, output_hw=size_hw)
            blocks = [block(channels, width, stride, make_conv)]
            channels = block.expansion * width
            blocks += [block(channels, width, 1, make_conv) for _ in range(count - 1)]
            self.stage_strides[name := f"layer{stage + 1}"] = total_stride
            self.add_module(name, nn.Sequential(*blocks))
        self.width = channels * (size_hw[0] * size_hw[1] if config.flatten else 1)

    def feature_map(self, images: Tensor) -> Tensor:
        features = self.pool(self.bn1(self.conv1(images)).relu_())
        for name in self.stage_strides:
            features = self.get_submodule(name)(features)
        return features

    def forward(self, images: Tensor) -> Tensor:
        features = self.feature_map(images)
        return features.flatten(1) if self.flatten else features.mean((2, 3))


def shrunk(size_hw: tuple[int, int], stride: int) -> tuple[int, int]:
    """A map's size after a padded layer of this stride."""
    return -(-size_hw[0] // stride), -(-size_hw[1] // stride)


def _conv(inputs: int, outputs: int, stride: int, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    if stride == 1 and inputs == outputs:
        return nn.Identity()
    return nn.Sequential(_conv(inputs, outputs, stride, 1), nn.BatchNorm2d(outputs))
