"""Andrew Polar's median tree, in NumPy.

A tree always has the 2^depth - 1 slots of the full depth, in ascending order. One cut to a
smaller depth holds 0 in the slots of the levels it lacks, which leaves norms alone.
"""

from functools import lru_cache

import numpy as np

from samedist.core.arrays import Array


def greatest_depth(counts: Array | int) -> Array:
    """Return the deepest tree that each count allows. A depth needs 2^(depth - 1) values."""
    return np.frexp(counts)[1].astype(np.int64)


def used_slots(depths: Array, depth: int) -> Array:
    """Return [..., slot]: which slots trees of the given depths fill."""
    return np.arange(1, 1 << depth) & ((1 << (depth - depths[..., None])) - 1) == 0


def median_ranks(counts: Array, depth: int) -> tuple[Array, Array]:
    """Return [..., slot]: the ranks of the two middle values of every part.

    Slots deeper than a count allows get some rank below it, or 0.
    """
    if counts.size == 1:
        low, high = _ranks_of_one(counts.item(), depth)
        return low.reshape(*counts.shape, -1), high.reshape(*counts.shape, -1)
    distinct, index = np.unique(counts, return_inverse=True)
    low, high = _ranks(distinct, depth)
    return low[index.reshape(counts.shape)], high[index.reshape(counts.shape)]


@lru_cache(maxsize=256)
def _ranks_of_one(count: int, depth: int) -> tuple[Array, Array]:
    return _ranks(np.array([count]), depth)


def _ranks(distinct: Array, depth: int) -> tuple[Array, Array]:
    size = distinct[:, None].astype(np.int64)
    start = np.zeros_like(size)
    low, high = np.empty((2, len(distinct), (1 << depth) - 1), np.int64)
    for level in range(depth):
        half = 1 << (depth - 1 - level)
        low[:, half - 1 :: 2 * half] = start + (size - 1) // 2
        high[:, half - 1 :: 2 * half] = start + size // 2
        start = np.stack([start, start + size - size // 2], axis=-1).reshape(len(distinct), -1)
        size = size // 2
    last = np.maximum(distinct[:, None] - 1, 0)
    return np.clip(low, 0, last), np.clip(high, 0, last)


def midpoint(low: Array, high: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.where(low == high, low, low * 0.5 + high * 0.5)


def trees_of_sorted(ascending: Array, counts: Array, depths: Array, depth: int) -> Array:
    """Return [segment, slot], from contiguous [segment, row] with `counts` values before NaNs."""
    segments = np.arange(len(ascending))
    starts = segments[:, None] * ascending.shape[1]
    ranks = median_ranks(counts[:1] if counts.min() == counts.max() else counts, depth)
    low, high = (ascending.take(starts + rank) for rank in ranks)
    return trees_of_middles(low, high, depths, depth)


def trees_of_middles(low: Array, high: Array, depths: Array, depth: int) -> Array:
    """Return [segment, slot], from the values at `median_ranks`."""
    trees = midpoint(low.astype(np.float64, copy=False), high.astype(np.float64, copy=False))
    return trees if depths.min() == depth else np.where(used_slots(depths, depth), trees, 0.0)


def length(vectors: Array, axis: int = -1) -> Array:
    return np.sqrt((vectors * vectors).sum(axis, keepdims=True))


def tree_gap(x: Array, y: Array, axis: int = -1) -> Array:
    """Return 2(X - Y) / (|X| + |Y|), whose length is R, or NaN where a tree is not finite."""
    scale = np.maximum(np.abs(x).max(axis, keepdims=True), np.abs(y).max(axis, keepdims=True))
    scale[np.isinf(scale)] = np.nan
    zeros = scale == 0
    scale[zeros] = 1
    x = x / scale
    y = y / scale
    return (x - y) * (2 / (length(x, axis) + length(y, axis) + zeros))


def gap_distance(gap: Array, axis: int = -1) -> Array:
    return np.minimum(length(gap, axis), 2.0).squeeze(axis)
