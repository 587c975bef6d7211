"""Cuts sorted columns into the bins of docs/reference/metrics.md. The twin of kernels/grids.cu."""

import numpy as np

from samedist.code.grids.sorted_columns import (
    BinPlan,
    Bins,
    HostColumns,
    SortedColumns,
    finite_ranks,
)
from samedist.code.grids.trees import greatest_depth, median_ranks, trees_of_middles
from samedist.core.arrays import Array, by_octave, ranges_of
from samedist.core.noise import greatest_equal, just_under, least_equal

MIN_BINS = 20
MAX_BINS = 200
# With this many bins in all, columns of few are handled apart from those of many.
GROUPED_BINS = 1 << 15
# A skewness of exactly 1, which a few integers can have, is not over 1 however its sums round.
_LEAST_SKEWNESS = 1 + 1e-9
# Up to this, cubes neither overflow nor underflow, so values need no scaling.
_SAFE_EXPONENT = 200


def plan_of(columns: SortedColumns, binning: str, depth: int) -> BinPlan:
    """Choose each column's range and kind of bins. One with no finite value is cut at 0."""
    finite = finite_ranks(columns)
    firsts, stops = finite.T
    found = columns.take(np.column_stack([firsts, stops - 1, (firsts + stops) // 2]))
    lo, hi, middles = np.where(firsts < stops, found.T, 0.0)
    by_count = (firsts < stops) & (binning == "count")
    if binning == "auto":
        by_count = _are_skewed(columns, finite, np.maximum(-lo, hi), middles)
    with np.errstate(over="ignore"):
        bins = np.clip(np.rint(0.75 * (hi - lo)), MIN_BINS, MAX_BINS).astype(np.int64)
    return BinPlan(finite, lo, hi, bins, by_count, depth)


def bins_of(columns: HostColumns, plan: BinPlan) -> tuple[Bins, Array]:
    """Return the columns' bins and trees, and how many edges each has."""
    count = len(plan.bins)
    width = plan.bins.max() + 2
    edges = np.full((count, width), np.inf)
    sizes = np.empty(count, np.int64)
    cumulative = np.repeat(columns.counts[:, None], width, axis=1)
    for alike in by_octave(plan.bins, GROUPED_BINS):
        some = columns.only(alike)
        found = _edges(some, plan.only(alike))
        kept = np.ones(found.shape, bool)
        kept[:, 1:] = found[:, 1:] != found[:, :-1]
        sizes[alike] = kept.sum(axis=1)
        places = ranges_of(alike * width, sizes[alike])
        for out, values in zip((edges, cumulative), clear_of_noise(found, some), strict=True):
            out.put(places, values[kept])
    width = sizes.max() + 1
    return Bins(edges[:, :width], cumulative[:, :width], trees_of(columns, plan.depth)), sizes


def _edges(columns: SortedColumns, plan: BinPlan) -> Array:
    """Return [column, edge], with the last repeated in columns that have fewer."""
    lo = plan.lo[:, None]
    hi = plan.hi[:, None]
    bins = plan.bins[:, None]
    with np.errstate(over="ignore"):
        # Scaling by a power of two changes no digit.
        scale = np.where(np.isfinite((hi - lo) * bins), 1.0, 1024.0)
        positions = np.minimum(np.arange(1, bins.max() + 1), bins)
        edges = (lo / scale + (hi / scale - lo / scale) * positions / bins) * scale
    edges = np.where(positions < bins, np.clip(edges, lo, hi), hi)
    if (by_count := plan.by_count).any():
        firsts = plan.finite[:, :1]
        sizes = np.diff(plan.finite)
        edges[by_count] = columns.take(firsts - (-positions * sizes // bins) - 1)[by_count]
    return np.hstack([just_under(lo), edges])


def clear_of_noise(edges: Array, columns: SortedColumns) -> tuple[Array, Array]:
    """Move each edge just off the nearest values, so that what equals them shares their bin.

    With the edges come their counts.
    """
    up_to = columns.count(edges)
    counts = columns.counts[:, None]
    under = columns.take(up_to - 1)
    over = columns.take(up_to)
    # Few edges are that near the next value, and `nextafter` is slow.
    least = least_equal(over)
    near = (up_to < counts) & (edges >= least)
    edges = edges.copy()
    edges[near] = just_under(least[near])
    edges = np.where(up_to > 0, np.maximum(edges, greatest_equal(under)), edges)
    edges = np.maximum.accumulate(edges, axis=1)
    if ((edges >= over) & (up_to < counts)).any():  # values that only noise sets apart
        up_to = columns.count(edges)
    return edges, up_to


def trees_of(columns: SortedColumns, depth: int) -> Array:
    low, high = map(columns.take, median_ranks(columns.counts, depth))
    return trees_of_middles(low, high, np.minimum(depth, greatest_depth(columns.counts)), depth)


def _are_skewed(columns: SortedColumns, finite: Array, sizes: Array, medians: Array) -> Array:
    """Tell if |skewness| > 1. Moments about the median cancel little, as the mean is near it."""
    exponents = np.maximum(np.frexp(sizes)[1], -1000)
    scales = np.ldexp(1.0, -exponents * (np.abs(exponents) > _SAFE_EXPONENT))
    sums = columns.power_sums(finite, scales, medians * scales)
    mean, second, third = (sums / np.diff(finite).clip(min=1)).T
    variance = np.maximum(second - mean * mean, 0)
    skew = third - mean * (3 * second - 2 * mean * mean)
    return np.abs(skew) > _LEAST_SKEWNESS * variance * np.sqrt(variance)
