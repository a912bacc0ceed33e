"""Multi-head attention between feature maps, with or without Bello et al.'s 2D relative position logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Fused CUDA kernels take head widths in multiples of this.
_ALIGNMENT = 8


class Attention(nn.Module):
    """Attends from an (N, C, h, w) map of queries to (N, C, H, W) maps of keys and values.

    With `fused` off it stores every logit, as textbooks do. The result is the same.
    """

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.fused = True

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mixed = self._mix_fused(query, key, value) if self.fused else self.weights(query, key) @ self._split(value)
        return mixed.transpose(1, 2).reshape(-1, *query.shape[2:], value.shape[1]).permute(0, 3, 1, 2)

    def weights(self, query: Tensor, key: Tensor) -> Tensor:
        """(N, heads, h·w, H·W): each query's shares of the keys, row by row."""
        return self._logits(query * self._scale(query), key).softmax(-1)

    def _logits(self, query: Tensor, key: Tensor) -> Tensor:
        return self._split(query) @ self._split(key).transpose(2, 3)

    def _mix_fused(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return _fused_kernel(self._split(query), self._split(key), self._split(value), self._scale(query))

    def _scale(self, query: Tensor) -> float:
        return (query.shape[1] // self.heads) ** -0.5

    def _split(self, features: Tensor) -> Tensor:
        """(N, C, H, W) to (N, heads, H·W, C / heads)."""
        _, channels, height, width = features.shape
        return (
            features.permute(0, 2, 3, 1).reshape(-1, height * width, self.heads, channels // self.heads).transpose(1, 2)
        )


class RelativeAttention(Attention):
    """Self-attention whose logit is q·k + q·rows[key row − query row] + q·columns[key column − query column].

    The heads share both tables. On a map larger than `size_hw`, far offsets use the farthest entry.
    """

    def __init__(self, heads: int, head_width: int, size_hw: tuple[int, int]) -> None:
        super().__init__(heads)
        self.rows = nn.Parameter(torch.randn(2 * size_hw[0] - 1, head_width) * head_width**-0.5)
        self.columns = nn.Parameter(torch.randn(2 * size_hw[1] - 1, head_width) * head_width**-0.5)

    def _logits(self, query: Tensor, key: Tensor) -> Tensor:
        height, width = query.shape[2:]
        by_row, by_column = (
            (self._split(query).permute(2, 0, 1, 3).flatten(1, 2) @ self._offsets(query))
            .transpose(0, 1)
            .split((height, width), -1)
        )
        logits = super()._logits(query, key).reshape(-1, height * width, height, width)
        logits = logits + by_row[..., None] + by_column[..., None, :]
        return logits.reshape(-1, self.heads, height * width, height * width)

    def _mix_fused(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        # Append to each query its logit for every row and column, and to each key its row and column, one-hot.
        # Their dot product is then the whole logit, which a fused kernel never stores.
        height, width = query.shape[2:]
        queries, keys = self._split(query), self._split(key)
        count, heads, positions, head_width = queries.shape
        spare = -(head_width + height + width) % _ALIGNMENT
        identity = torch.eye(head_width, device=query.device).expand(positions, -1, -1)
        extend = functional.pad(torch.cat([identity, self._offsets(query)], -1), (0, spare))
        queries = (queries.permute(2, 0, 1, 3).flatten(1, 2) @ extend).unflatten(1, (count, heads)).permute(1, 2, 0, 3)
        row = torch.eye(height, dtype=key.dtype, device=key.device)[:, None].expand(-1, width, -1)
        column = torch.eye(width, width + spare, dtype=key.dtype, device=key.device).expand(height, -1, -1)
        places = torch.cat([row, column], -1).flatten(0, 1).expand(count, heads, -1, -1)
        return _fused_kernel(queries, torch.cat([keys, places], -1), self._split(value), self._scale(query))

    def _offsets(self, query: Tensor) -> Tensor:
        """(H·W, head width, H + W): for each query position, the embedding of every key row, then every column."""
        height, width = query.shape[2:]
        rows = _windows(self.rows, height)[:, None].expand(-1, width, -1, -1)
        columns = _windows(self.columns, width).expand(height, -1, -1, -1)
        return torch.cat([rows, columns], -1).flatten(0, 1)


def _windows(table: Tensor, size: int) -> Tensor:
    """(size, head width, size), holding at [i, :, j] the table's entry for the offset j − i."""
    reach = len(table) // 2
    if reach != size - 1:
        table = table[torch.arange(1 - size, size, device=table.device).clamp(-reach, reach) + reach]
    return table.unfold(0, size, 1).flip(0)


def _fused_kernel(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
    # Unless all three widths are equal and aligned, torch falls back to a kernel that stores the logits.
    width = -(-max(keys.shape[-1], values.shape[-1]) // _ALIGNMENT) * _ALIGNMENT
    padded = (
        functional.pad(part, (0, width - part.shape[-1])) if part.shape[-1] < width else part
        for part in (queries, keys, values)
    )
    query, key, value = (part.contiguous() for part in padded)
    return functional.scaled_dot_product_attention(query, key, value, scale=scale)[..., : values.shape[-1]]


def set_fused(network: nn.Module, fused: bool) -> None:
    for module in network.modules():
        if isinstance(module, Attention):
            module.fused = fused
