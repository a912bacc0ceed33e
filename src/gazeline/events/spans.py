"""Stretches of rows and of time. Spans are an (N, 2) array of starts and ends in seconds, in order and apart."""

import numpy as np
from numpy.typing import ArrayLike


def runs(values: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each run of equal values, and the row after its last. `breaks` marks rows that start one anyway.

    >>> runs(np.array([7, 7, 8, 8]), np.array([False, False, False, True]))
    (array([0, 2, 3]), array([2, 3, 4]))
    """
    if not len(values):
        return np.zeros(0, int), np.zeros(0, int)
    firsts = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]) | breaks[1:]])
    return firsts, np.r_[firsts[1:], len(values)]


def time_within_s(spans: np.ndarray, start_s: ArrayLike, end_s: ArrayLike) -> np.ndarray:
    """How much of each time from `start_s` to `end_s` the spans cover.

    >>> time_within_s(np.array([[0, 1], [3, 5]]), [0.5, 1], [4, 2])
    array([1.5, 0. ])
    """
    if not len(spans):
        return np.zeros(np.shape(start_s))
    until_end_s = np.cumsum(spans[:, 1] - spans[:, 0])
    so_far_s = np.c_[np.r_[0, until_end_s[:-1]], until_end_s].ravel()
    return np.interp(np.asarray(end_s), spans.ravel(), so_far_s) - np.interp(
        np.asarray(start_s), spans.ravel(), so_far_s
    )


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """
    >>> intersection(np.array([[0, 4]]), np.array([[1, 2], [3, 6]])).tolist()
    [[1, 2], [3, 4]]
    """
    lows, highs = np.searchsorted(second[:, 1], first[:, 0], "right"), np.searchsorted(second[:, 0], first[:, 1])
    pairs = [(one, other) for one, bounds in enumerate(zip(lows, highs, strict=True)) for other in range(*bounds)]
    ones, others = np.array(pairs, int).reshape(-1, 2).T
    return np.c_[np.maximum(first[ones, 0], second[others, 0]), np.minimum(first[ones, 1], second[others, 1])]


def positions_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """For each whole number in `values`, where it stands."""
    order = np.argsort(values, kind="stable")
    firsts, stops = runs(values[order], np.zeros(len(values), bool))
    return {int(values[order[first]]): order[first:stop] for first, stop in zip(firsts, stops, strict=True)}
