"""Replicates of sorted tables, in NumPy."""

import math

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.trees import (
    gap_distance,
    greatest_depth,
    length,
    tree_gap,
    used_slots,
)
from samedist.core.arrays import Array, as_slice, slices, spans
from samedist.core.compiled import Workers
from samedist.core.noise import round_to_float32
from samedist.count.base import Draw, Frame, Ordered, Tally, stretch_padded
from samedist.count.cpu import draws
from samedist.count.cpu.scratch import Scratch
from samedist.count.cpu.weighted_ranks import STRETCH, Running
from samedist.count.measures import Contrast

# The sums of one group of columns may take this much.
GROUP_BYTES = 1 << 21
# Weighs a median against the bytes of those sums, so that the trees stay in cache.
SEARCH_BYTES = 32
CONTRAST_ELEMENTS = 1 << 17


class CpuResampler:
    def __init__(self, workers: Workers) -> None:
        self._scratch = Scratch()
        self._workers = workers

    def arrange(self, block: Block, panel: Panel) -> Ordered:
        values = block.values()[0].T
        ordered = _blank(len(values), block.rows)
        for column, is_float32 in enumerate(panel.grids.traits.is_float32):
            cells = np.ascontiguousarray(values[column])
            cells = round_to_float32(cells) if is_float32 else cells
            # NumPy's vectorised argsort gives up on NaN.
            present = np.flatnonzero(~np.isnan(cells))
            rows = present[cells[present].argsort()]
            ordered.ascending[column, : len(rows)] = cells[rows]
            ordered.order[column, : len(rows)] = rows
        return ordered

    def pool(self, first: Ordered, second: Ordered) -> Ordered:
        pooled = _blank(len(first.ascending), first.rows + second.rows)
        for column, (one, other) in enumerate(zip(first.ascending, second.ascending, strict=True)):
            n, m = (values.searchsorted(np.inf, "right") for values in (one, other))
            values = np.concatenate([one[:n], other[:m]])
            ours = first.order[column, :n]
            theirs = second.order[column, :m]
            rows = np.concatenate([ours, theirs + first.rows])
            # A stable sort of two sorted runs is a single merge.
            merged = values.argsort(kind="stable")
            pooled.ascending[column, : n + m] = values[merged]
            pooled.order[column, : n + m] = rows[merged]
        return pooled

    def weights(self, draw: Draw, replicates: range) -> Array:
        return draws.weights(draw, replicates, self._workers)

    def tally(self, ordered: Ordered, frame: Frame, weights: Array | None = None) -> Tally:
        given = draws.ones(ordered.rows) if weights is None else weights
        (tally,) = _tallies(ordered, frame, given, 1, self._scratch, self._workers)
        if weights is not None:
            return tally
        return Tally(tally.cumulative[:, :1].copy(), tally.trees[:, :, :1].copy(), observed=True)

    def tally_both(self, ordered: Ordered, frame: Frame, chosen: Array) -> tuple[Tally, Tally]:
        ones, zeros = _tallies(ordered, frame, chosen, 2, self._scratch, self._workers)
        return zeros, ones

    def contrast(
        self, pair: tuple[Tally, Tally], frame: Frame, observed: tuple[Tally, Tally] | None = None
    ) -> Contrast:
        columns, slots, replicates = pair[1].trees.shape
        out = Contrast(*np.zeros((len(Contrast._fields), columns, replicates)))
        with np.errstate(invalid="ignore"):
            for column in range(columns):
                edges = slice(*frame.edge_offsets[column : column + 2])
                gaps, out.n[column], out.m[column] = _share_gaps(pair, edges)
                out.ks[column] = np.abs(gaps).max(axis=0)
                if observed:
                    gaps -= _share_gaps(observed, edges)[0]
                    out.ks_deviation[column] = np.abs(gaps, out=gaps).max(axis=0)
        width = max(1, CONTRAST_ELEMENTS // (slots * replicates))
        for group in slices(columns, width):
            gap = tree_gap(pair[0].trees[group], pair[1].trees[group], axis=1)
            out.median_tree[group] = gap_distance(gap, axis=1)
            if observed:
                gap -= tree_gap(observed[0].trees[group], observed[1].trees[group], axis=1)
                out.median_tree_deviation[group] = length(gap, axis=1)[:, 0]
        return out


def _blank(columns: int, rows: int) -> Ordered:
    shape = (columns, stretch_padded(rows, STRETCH))
    return Ordered(np.full(shape, np.nan), np.full(shape, rows, np.int32), rows, STRETCH)


def _tallies(
    ordered: Ordered, frame: Frame, weights: Array, sides: int, scratch: Scratch, workers: Workers
) -> list[Tally]:
    columns, places = ordered.ascending.shape
    replicates = weights.shape[1]
    of_counts = (len(frame.edges), replicates)
    of_trees = (columns, (1 << frame.depth) - 1, replicates)
    tallies = [
        Tally(np.empty(of_counts, np.int32), np.full(of_trees, np.nan), observed=False)
        for _ in range(sides)
    ]
    of_sums = (places // STRETCH, replicates)
    offsets = frame.edge_offsets
    column_bytes = max(4 * math.prod(of_sums), SEARCH_BYTES * tallies[0].trees[0].size)
    for span in spans(range(columns), max(1, GROUP_BYTES // column_bytes)):
        group = as_slice(span)
        edges = slice(offsets[span.start], offsets[span.stop])
        by_column = ((ordered.ascending[j], frame.edges[offsets[j] : offsets[j + 1]]) for j in span)
        cuts = np.concatenate([values.searchsorted(at, "right") for values, at in by_column])
        of_cuts = frame.edge_columns[edges] - span.start
        sums = scratch.array((len(span), *of_sums), np.int32)
        running = Running.of(ordered.order[group], weights, sums, workers)
        for side, tally in enumerate(tallies):
            running = running.complement() if side else running
            tally.cumulative[edges] = running.counts(of_cuts, cuts, workers)
            if frame.depths[group].any():
                totals = tally.cumulative[offsets[1:][group] - 1]
                middles = running.middles(ordered.ascending[group], totals, frame.depth, workers)
                tally.trees[group] = _trees(middles, totals, frame.depths[group], frame.depth)
    return tallies


def _trees(middles: Array, totals: Array, depths: Array, depth: int) -> Array:
    """Return [column, slot, replicate], with NaN where there are too few values."""
    middles[~used_slots(depths, depth)] = 0
    has_none = (depths[:, None] == 0) | (greatest_depth(totals) < depths[:, None])
    middles.swapaxes(1, 2)[has_none] = np.nan
    return middles


def _share_gaps(pair: tuple[Tally, Tally], edges: slice) -> tuple[Array, Array, Array]:
    first, second = (tally.cumulative[edges] for tally in pair)
    n = first[-1].astype(np.int64)
    m = second[-1].astype(np.int64)
    return (first * m - second * n) / (n * m), n, m
