"""CADSE's large strided convolution and deconvolution: torch's own layers, or one matrix product over patches.

The results are equal. `as_matmul` chooses; left at None, the product runs on CUDA and torch's layers elsewhere.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def is_autocast(tensor: Tensor) -> bool:
    return not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type)


def _takes_matmul(choice: bool | None, tensor: Tensor) -> bool:
    return tensor.is_cuda if choice is None else choice


def _margins(size: int, kernel: int, stride: int) -> tuple[int, int]:
    """Pixels before and after, so that ceil(size / stride) windows cover the map evenly."""
    total = (-(-size // stride) - 1) * stride + kernel - size
    return total // 2, total - total // 2


class PatchConv(nn.Conv2d):
    """Maps (N, C, H, W) to one token for each `stride` × `stride` cell."""

    as_matmul: bool | None = None

    def forward(self, features: Tensor) -> Tensor:
        kernel, stride = self.kernel_size[0], self.stride[0]
        height, width = features.shape[2:]
        if is_autocast(features):
            # Layer norm returns float32: narrow it before the copies, not after.
            features = features.to(torch.get_autocast_dtype(features.device.type))
        padded = functional.pad(features, (*_margins(width, kernel, stride), *_margins(height, kernel, stride)))
        if not _takes_matmul(self.as_matmul, features):
            return super().forward(padded)
        patches = padded.permute(0, 2, 3, 1).unfold(1, kernel, stride).unfold(2, kernel, stride)
        weight = self.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(patches.permute(0, 1, 2, 4, 5, 3).flatten(3), weight, self.bias).permute(0, 3, 1, 2)


class PatchDeconv(nn.Module):
    """Spreads each token over the window that `PatchConv` would read it from, adding where windows overlap."""

    as_matmul: bool | None = None

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride
        self.layer = nn.ConvTranspose2d(inputs, outputs, kernel, stride, bias=False)

    def forward(self, tokens: Tensor, size_hw: tuple[int, int]) -> Tensor:
        top, left = (_margins(size, self.kernel, self.stride)[0] for size in size_hw)
        spread = self._spread(tokens) if _takes_matmul(self.as_matmul, tokens) else self.layer(tokens)
        return spread[:, :, top : top + size_hw[0], left : left + size_hw[1]]

    def _spread(self, tokens: Tensor) -> Tensor:
        weight = self.layer.weight.permute(0, 2, 3, 1)
        patches = (tokens.permute(0, 2, 3, 1) @ weight.flatten(1)).unflatten(-1, weight.shape[1:])
        strips = self._overlap_add(patches.transpose(2, 3), 3)
        return self._overlap_add(strips, 1).permute(0, 3, 1, 2)

    def _overlap_add(self, windows: Tensor, axis: int) -> Tensor:
        """Join the axes (window, position in it), at `axis` and the next, into one."""
        count = windows.shape[axis]
        pieces = windows.split(self.stride, axis + 1)
        total = windows.new_zeros(
            *windows.shape[:axis], count + len(pieces) - 1, self.stride, *windows.shape[axis + 2 :]
        )
        for shift, piece in enumerate(pieces):
            total.narrow(axis, shift, count).narrow(axis + 1, 0, piece.shape[axis + 1]).add_(piece)
        return total.flatten(axis, axis + 1)


def set_matmul(network: nn.Module, as_matmul: bool) -> None:
    for module in network.modules():
        if isinstance(module, PatchConv | PatchDeconv):
            module.as_matmul = as_matmul
