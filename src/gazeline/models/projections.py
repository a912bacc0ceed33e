"""CADSE's strided convolution and deconvolution, padded so that each reaches every pixel of a map of any size.

A map smaller than the kernel is padded and cut by hand. Left to pad it, torch's bfloat16 CPU kernels return garbage as
the gradient of the weights that meet only padding.
"""

from torch import Tensor, nn
from torch.nn import functional


def _overhang(size: int, kernel: int, stride: int) -> int:
    """How much farther ceil(size / stride) windows reach than the map does."""
    return (-(-size // stride) - 1) * stride + kernel - size


class PatchConv(nn.Conv2d):
    """Maps (N, C, H, W) to one token for each `stride` × `stride` cell."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__(inputs, outputs, kernel, stride, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        top, left = ((_overhang(size, self.kernel_size[0], self.stride[0]) + 1) // 2 for size in features.shape[2:])
        if min(features.shape[2:]) < self.kernel_size[0]:
            return super().forward(functional.pad(features, (left, left, top, top)))
        return functional.conv2d(features, self.weight, None, self.stride, (top, left))


class PatchDeconv(nn.Module):
    """Spreads each token over the window that `PatchConv` would read it from, adding where windows overlap."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.layer = nn.ConvTranspose2d(inputs, outputs, kernel, stride, bias=False)

    def forward(self, tokens: Tensor, size_hw: tuple[int, int]) -> Tensor:
        layer = self.layer
        overhangs = [_overhang(size, layer.kernel_size[0], layer.stride[0]) for size in size_hw]
        padding, regained = [(pixels + 1) // 2 for pixels in overhangs], [pixels % 2 for pixels in overhangs]
        if min(size_hw) < layer.kernel_size[0]:
            return layer(tokens).narrow(2, padding[0], size_hw[0]).narrow(3, padding[1], size_hw[1])
        return functional.conv_transpose2d(tokens, layer.weight, None, layer.stride, padding, regained)
