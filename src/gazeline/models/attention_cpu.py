"""Relative attention for the CPU, forward and backward, in Numba.

ARes-14's first heads are 2 channels wide, and torch's fused kernel spends its time on the 62 that pad them. Here each
key's logits for all queries are one short vector that stays in the first-level cache.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

# All but the flags that assume finite numbers: a NaN must still reach the loss.
_MATH = {"reassoc", "contract", "nsz", "arcp"}
_kernel = numba.njit(nogil=True, cache=True, fastmath=_MATH, error_model="numpy")
_inlined = numba.njit(inline="always", fastmath=_MATH, error_model="numpy")


class RelativeAttentionKernel(torch.autograd.Function):
    """Takes float32 (heads of all samples, channels, positions) tensors, and returns one shaped as `values`.

    The channels of `place_logits` are each query's logit for every key row, then for every key column.
    """

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, values: Tensor, place_logits: Tensor, height: int) -> Tensor:
        inputs = [tensor.contiguous() for tensor in (queries, keys, values, place_logits)]
        mixed, log_totals = torch.zeros_like(inputs[2]), values.new_empty(len(values), values.shape[2])
        _on_all_threads(_forward, height, *inputs, mixed, log_totals)
        ctx.save_for_backward(*inputs, mixed, log_totals)
        ctx.height = height
        return mixed

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, mixed_grad: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, mixed, log_totals = ctx.saved_tensors
        grads = [torch.zeros_like(tensor) for tensor in inputs]
        expected = (mixed * mixed_grad).sum(1).contiguous()
        _on_all_threads(_backward, ctx.height, *inputs, log_totals, expected, mixed_grad.contiguous(), *grads)
        return *grads, None


def _on_all_threads(kernel: Callable[..., None], height: int, *tensors: Tensor) -> None:
    shares = list(zip(*(tensor.detach().chunk(torch.get_num_threads()) for tensor in tensors), strict=True))
    with ThreadPoolExecutor(len(shares)) as pool:
        list(pool.map(lambda share: kernel(height, *(tensor.numpy() for tensor in share)), shares))


@_inlined
def _exp(x: np.float32) -> np.float32:
    """For x up to about 0, within 3e-7 of exp and open to vectorising, which the C library's is not."""
    # The floor keeps later products out of the slow denormal range.
    power = (np.float32(-40) if x < np.float32(-40) else x) * np.float32(1.44269504089)
    whole = np.floor(power + np.float32(0.5))
    rest = (power - whole) * np.float32(0.69314718056)
    series = np.float32(1 / 120) + rest * np.float32(1 / 720)
    series = np.float32(1 / 6) + rest * (np.float32(1 / 24) + rest * series)
    series = np.float32(1) + rest * (np.float32(1) + rest * (np.float32(0.5) + rest * series))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@_inlined
def _add_scaled(total: np.ndarray, factor: np.float32, vector: np.ndarray) -> None:
    for index in range(len(total)):
        total[index] += factor * vector[index]


@_inlined
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@_inlined
def _fill_logits(
    logits: np.ndarray, queries: np.ndarray, key: np.ndarray, by_row: np.ndarray, by_column: np.ndarray
) -> None:
    first, factor = queries[0], key[0]
    for index in range(len(logits)):
        logits[index] = by_row[index] + by_column[index] + factor * first[index]
    for channel in range(1, len(key)):
        _add_scaled(logits, key[channel], queries[channel])


@_kernel
def _forward(
    height: int,
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    place_logits: np.ndarray,
    mixed: np.ndarray,
    log_totals: np.ndarray,
) -> None:
    positions = queries.shape[2]
    width = positions // height
    shares = np.empty(positions, np.float32)
    for head in range(len(queries)):
        places = place_logits[head]
        peaks, totals = np.full(positions, -np.inf, np.float32), np.zeros(positions, np.float32)
        for key in range(positions):
            _fill_logits(shares, queries[head], keys[head, :, key], places[key // width], places[height + key % width])
            for query in range(positions):
                peaks[query] = shares[query] if shares[query] > peaks[query] else peaks[query]
        for key in range(positions):
            _fill_logits(shares, queries[head], keys[head, :, key], places[key // width], places[height + key % width])
            for query in range(positions):
                shares[query] = _exp(shares[query] - peaks[query])
                totals[query] += shares[query]
            for channel in range(values.shape[1]):
                _add_scaled(mixed[head, channel], values[head, channel, key], shares)
        for query in range(positions):
            log_totals[head, query] = peaks[query] + np.log(totals[query])
            for channel in range(values.shape[1]):
                mixed[head, channel, query] /= totals[query]


@_kernel
def _backward(
    height: int,
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    place_logits: np.ndarray,
    log_totals: np.ndarray,
    expected: np.ndarray,
    mixed_grad: np.ndarray,
    queries_grad: np.ndarray,
    keys_grad: np.ndarray,
    values_grad: np.ndarray,
    places_grad: np.ndarray,
) -> None:
    """A logit's gradient is its share × (the share's gradient − `expected`, that gradient's mean under the shares)."""
    positions = queries.shape[2]
    width = positions // height
    shares, logits_grad = np.empty(positions, np.float32), np.empty(positions, np.float32)
    for head in range(len(queries)):
        places, log_total, mean = place_logits[head], log_totals[head], expected[head]
        for key in range(positions):
            row, column = key // width, height + key % width
            _fill_logits(shares, queries[head], keys[head, :, key], places[row], places[column])
            for query in range(positions):
                shares[query] = _exp(shares[query] - log_total[query])
                logits_grad[query] = -mean[query]
            for channel in range(values.shape[1]):
                values_grad[head, channel, key] = _dot(shares, mixed_grad[head, channel])
                _add_scaled(logits_grad, values[head, channel, key], mixed_grad[head, channel])
            row_grad, column_grad = places_grad[head, row], places_grad[head, column]
            for query in range(positions):
                logits_grad[query] *= shares[query]
                row_grad[query] += logits_grad[query]
                column_grad[query] += logits_grad[query]
            for channel in range(queries.shape[1]):
                keys_grad[head, channel, key] = _dot(logits_grad, queries[head, channel])
                _add_scaled(queries_grad[head, channel], keys[head, channel, key], logits_grad)
