"""The measures of numeric segments, from their readings."""

import numpy as np

from samedist.code.grids import shares
from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import Grids
from samedist.code.grids.trees import (
    gap_distance,
    greatest_depth,
    tree_gap,
    trees_of_middles,
    used_slots,
)
from samedist.core.arrays import Array
from samedist.core.noise import greatest_equal, least_equal
from samedist.core.search import as_rows, count_under
from samedist.count.cpu.readings import Readings, Wanted


def of_bins(
    cumulative: Array, columns: Array, grids: Grids, metrics: tuple[str, ...]
) -> dict[str, Array]:
    expected = grids.cumulative[as_rows(columns), : cumulative.shape[1]]
    expected = expected.astype(cumulative.dtype)
    n = expected[:, -1:]
    m = as_rows(cumulative[:, -1:])
    at_last_edge = cumulative[np.arange(len(columns)), grids.traits.edge_counts[columns] - 1]
    out = {
        "ks": gaps(expected, cumulative, n, m).max(axis=1),
        "outside": cumulative[:, 0] + cumulative[:, -1] - at_last_edge,
    }
    usual = _per_bin(expected)
    histogram = _per_bin(cumulative)
    if "tv" in metrics:
        out["tv"] = gaps(usual, histogram, n, m).sum(axis=1, dtype=histogram.dtype)
    if "hellinger" in metrics:
        out["hellinger"] = root_gaps(usual, histogram, n, m)
    return out


def of_runs(readings: Readings, wanted: Wanted, columns: Array, grids: Grids) -> dict[str, Array]:
    """Count each side's values beyond the other's range. Its bounds follow the edges."""
    lowest = readings.at_ranks[:, 0]
    highest = readings.at_ranks[:, 1]
    stored = grids.host_columns.stored
    lines = grids.host_columns.lines[columns]
    reached = count_under(stored, lines, greatest_equal(highest))
    return {
        "below_original": readings.at_bounds[:, wanted.edges],
        "above_original": readings.counts - readings.at_bounds[:, wanted.edges + 1],
        "below_candidate": count_under(stored, lines, least_equal(lowest), strictly=True),
        "above_candidate": grids.counts[columns] - reached,
    }


def of_tails(readings: Readings, wanted: Wanted, columns: Array, panel: Panel) -> dict[str, Array]:
    columns = as_rows(columns)
    ours = panel.tails.counts[columns]
    theirs = readings.at_bounds[:, wanted.edges + 2 :][:, : ours.shape[1]]
    n = panel.grids.counts[columns, None]
    m = as_rows(readings.counts)[:, None]
    return shares.pick(ours, theirs, n, m, panel.clear_g[columns, None])


def of_trees(readings: Readings, depth: int, columns: Array, grids: Grids) -> tuple[Array, Array]:
    """Return the candidates' trees, and their distances from the original's."""
    depths = np.minimum(grids.depths[columns], greatest_depth(readings.counts))
    low, high = np.hsplit(readings.at_ranks[:, 2:], 2)
    trees = trees_of_middles(low, high, depths, depth)
    original = grids.trees[as_rows(columns)]
    if depths.min() < depth:
        original = np.where(used_slots(depths, depth), original, 0.0)
    return trees, gap_distance(tree_gap(original, trees))


def gaps(original: Array, candidate: Array, n: Array, m: Array) -> Array:
    """Return the numerators of |p − q| over n·m."""
    apart = candidate * n
    apart -= original * m
    return np.abs(apart, out=apart)


def root_gaps(original: Array, candidate: Array, n: Array, m: Array) -> Array:
    """Return Σ (√p − √q)²."""
    apart = candidate / np.maximum(m, 1)
    np.sqrt(apart, out=apart)
    apart -= np.sqrt(original / n)
    apart *= apart
    return sum_in_order(apart)


def sum_in_order(terms: Array) -> Array:
    """Sum each row, rounding the same however many zeros pad it. It overwrites `terms`."""
    return np.cumsum(terms, axis=1, out=terms)[:, -1]


def _per_bin(cumulative: Array) -> Array:
    counts = cumulative.copy()
    counts[:, 1:] -= cumulative[:, :-1]
    return counts
