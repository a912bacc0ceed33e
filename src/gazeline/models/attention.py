"""Multi-head attention between feature maps, with or without Bello et al.'s 2D relative position logits."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

# All give the same result. `textbook` stores every logit; `fast` none of a large map; `export` suits ONNX Runtime.
Form = Literal["fast", "textbook", "export"]

# Fused CUDA kernels take head widths in multiples of this.
_ALIGNMENT = 8
# Fewer queries than this fill no tile of a fused kernel, and their logits take little room.
_LARGE_MAP = 100
# Above this, the logits of all heads together overflow a core's cache.
_HUGE_MAP = 400


class Attention(nn.Module):
    """Attends from an (N, C, h, w) map of queries to (N, C, H, W) maps of keys and values."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.form: Form = "fast"

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mixed = self._mix(query, key, value)
        return mixed.transpose(1, 2).reshape(-1, *query.shape[2:], value.shape[1]).permute(0, 3, 1, 2)

    def weights(self, query: Tensor, key: Tensor) -> Tensor:
        """(N, heads, h·w, H·W): each query's shares of the keys, row by row."""
        return self._logits(query * self._scale(query), key).softmax(-1)

    def _logits(self, query: Tensor, key: Tensor) -> Tensor:
        return self._split(query) @ self._split(key).transpose(2, 3)

    def _mix(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self.form != "fast" or query.shape[2] * query.shape[3] < _LARGE_MAP:
            return self.weights(query, key) @ self._split(value)
        return _fused_kernel(self._split(query), self._split(key), self._split(value), self._scale(query))

    def _scale(self, query: Tensor) -> float:
        return (query.shape[1] // self.heads) ** -0.5

    def _split(self, features: Tensor) -> Tensor:
        """(N, C, H, W) to (N, heads, H·W, C / heads)."""
        _, channels, height, width = features.shape
        return features.reshape(-1, self.heads, channels // self.heads, height * width).transpose(2, 3)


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
        by_row, by_column = self._by_position(query, self._offsets(query)).split((height, width), -1)
        logits = super()._logits(query, key).unflatten(-1, (height, width))
        return (logits + by_row[..., None] + by_column[..., None, :]).flatten(-2)

    def _mix(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        positions = query.shape[2] * query.shape[3]
        if self.form == "textbook":
            return super()._mix(query, key, value)
        if self.form == "export" or positions < _LARGE_MAP:
            queries, keys = self._extend(query, key, 1, self._scale(query))
            values = self._split(value)
            if positions < _HUGE_MAP:
                return (queries @ keys.transpose(2, 3)).softmax(-1) @ values
            heads = zip(queries.split(1, 1), keys.transpose(2, 3).split(1, 1), values.split(1, 1), strict=True)
            return torch.cat([(q @ k).softmax(-1) @ v for q, k, v in heads], 1)
        if query.is_cpu and query.dtype != torch.float64 and not torch.compiler.is_compiling():
            return self._mix_on_cpu(query * self._scale(query), key, value)
        return _fused_kernel(*self._extend(query, key, _ALIGNMENT), self._split(value), self._scale(query))

    def _mix_on_cpu(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        from gazeline.models.attention_cpu import RelativeAttentionKernel

        parts = (*map(self._split, (query, key, value)), self._by_position(query, self._offsets(query)))
        mixed = RelativeAttentionKernel.apply(*(part.mT.flatten(0, 1).float() for part in parts), query.shape[2])
        return mixed.unflatten(0, (-1, self.heads)).mT.to(value.dtype)

    def _extend(self, query: Tensor, key: Tensor, alignment: int, scale: float = 1.0) -> tuple[Tensor, Tensor]:
        """Append to each query its logit for every row and column, and to each key its row and column, one-hot.

        Their dot product is then the whole logit, which is all that a fused kernel can take.
        """
        height, width = query.shape[2:]
        keys = self._split(key)
        spare = -(keys.shape[3] + height + width) % alignment
        identity = torch.eye(keys.shape[3], device=key.device).expand(height * width, -1, -1)
        tables = functional.pad(torch.cat([identity, self._offsets(query)], -1), (0, spare))
        row = torch.eye(height, dtype=key.dtype, device=key.device)[:, None].expand(-1, width, -1)
        column = torch.eye(width, width + spare, dtype=key.dtype, device=key.device).expand(height, -1, -1)
        places = torch.cat([row, column], -1).flatten(0, 1).expand(keys.shape[0], self.heads, -1, -1)
        return self._by_position(query, tables if scale == 1 else tables * scale), torch.cat([keys, places], -1)

    def _by_position(self, query: Tensor, tables: Tensor) -> Tensor:
        """(N, heads, H·W, X): each query times its own position's matrix in `tables`, (H·W, head width, X)."""
        positions, head_width, _ = tables.shape
        products = query.reshape(-1, head_width, positions).permute(2, 0, 1) @ tables
        return products.transpose(0, 1).unflatten(0, (-1, self.heads))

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
    # Unless all three widths are equal and aligned, torch may fall back to a kernel that stores the logits.
    width = -(-max(keys.shape[-1], values.shape[-1]) // _ALIGNMENT) * _ALIGNMENT
    query, key, value = (
        (functional.pad(part, (0, width - part.shape[-1])) if part.shape[-1] < width else part).contiguous()
        for part in (queries, keys, values)
    )
    return functional.scaled_dot_product_attention(query, key, value, scale=scale)[..., : values.shape[-1]]


def set_form(network: nn.Module, form: Form) -> None:
    for module in network.modules():
        if isinstance(module, Attention):
            module.form = form
