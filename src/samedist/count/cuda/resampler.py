"""Replicates of sorted tables, on the GPU. Every launch serves all columns and replicates."""

from typing import Any

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.core.arrays import DeviceArray, ceil_div
from samedist.count.base import (
    NUMBERS_PER_BLOCK,
    REPLICATE_GROUP,
    Draw,
    Frame,
    Ordered,
    Tally,
    stretch_padded,
)
from samedist.count.cuda.launch import DIGIT_COUNTS_BYTES, WARP, Launcher, typed
from samedist.count.cuda.sort import sort_segments
from samedist.count.cuda.transfer import batch_segments
from samedist.count.measures import Contrast

WIDE_LOAD_BYTES = 16


class CudaResampler:
    def __init__(self, gpu: Launcher) -> None:
        self.gpu = gpu
        self.device = gpu.device

    def arrange(self, block: Block, panel: Panel) -> Ordered:
        segments = batch_segments(self.device, [block], panel)
        if (ascending := block.ascending) is None:
            ascending = sort_segments(self.gpu, segments)
        ordered = self._blank(segments.columns, segments.rows)
        ties = self.device.full(ascending.shape, 0, np.uint32)
        self.gpu.per_thread(
            typed("place_rows", ascending),
            segments.count * segments.rows,
            *segments.arguments,
            *(ascending, ordered.order.shape[1], ties, ordered.ascending, ordered.order),
        )
        return ordered

    def pool(self, first: Ordered, second: Ordered) -> Ordered:
        columns = len(first.order)
        pooled = self._blank(columns, first.rows + second.rows)
        for table, other, first_row in ((first, second, 0), (second, first, first.rows)):
            self.gpu.per_thread(
                "place_in_pool",
                columns * table.order.shape[1],
                *(table.ascending, table.order, table.order.shape[1]),
                *(other.ascending, other.order.shape[1]),
                *(first_row, columns, pooled.order.shape[1], pooled.ascending, pooled.order),
            )
        return pooled

    def weights(self, draw: Draw, replicates: range) -> DeviceArray:
        drawn = self._drawn(draw, replicates)
        if (sources := draw.sources) is None:
            return drawn
        pitch = len(replicates) * drawn.dtype.itemsize // WIDE_LOAD_BYTES
        weights = self.device.empty((len(sources), len(replicates)), drawn.dtype)
        total = len(sources) * pitch
        self.gpu.per_thread(
            "spread_weights", total, drawn, self.device.upload(sources), pitch, total, weights
        )
        return weights

    def _drawn(self, draw: Draw, replicates: range) -> DeviceArray:
        count = len(replicates)
        weights = self.device.full((draw.rows + 1, count), 0, draw.weight_type)
        stream = (*np.array(draw.key, np.uint64).view(np.int64).tolist(), replicates.start)
        blocks = ceil_div(draw.size if draw.replace else draw.rows, NUMBERS_PER_BLOCK)
        sizes = (draw.rows, draw.size)
        if draw.replace:
            kernel = typed("draw_with_replacement", weights)
            self.gpu.per_thread(kernel, blocks * count, *stream, count, *sizes, weights)
            return weights
        cutoffs = self.device.empty((count,), np.uint64)
        threads = min(self.gpu.tuning.threads, WARP * ceil_div(blocks, WARP))
        shape = (count, threads, DIGIT_COUNTS_BYTES)
        self.device.launch("find_cutoffs", *shape, *stream, *sizes, cutoffs)
        marking = (count, draw.rows, cutoffs, weights)
        self.gpu.per_thread("mark_chosen", blocks * count, *stream, *marking)
        return weights

    def tally(self, ordered: Ordered, frame: Frame, weights: DeviceArray = None) -> Tally:
        observed = weights is None
        if observed:
            weights = self.device.full((ordered.rows + 1, REPLICATE_GROUP), 1, np.uint8)
            weights[ordered.rows] = 0
        ranks = self._weighted_ranks(ordered, weights)
        return self._tally(ordered, frame, (*ranks, 0))._replace(observed=observed)

    def tally_both(
        self, ordered: Ordered, frame: Frame, chosen: DeviceArray
    ) -> tuple[Tally, Tally]:
        ranks = self._weighted_ranks(ordered, chosen)
        return self._tally(ordered, frame, (*ranks, 1)), self._tally(ordered, frame, (*ranks, 0))

    def contrast(
        self, pair: tuple[Tally, Tally], frame: Frame, observed: tuple[Tally, Tally] | None = None
    ) -> Contrast:
        columns, slots, replicates = pair[1].trees.shape
        out = self.device.empty((len(Contrast._fields), columns, replicates), np.float64)
        tallies = [
            argument
            for tally in (*pair, *(observed or pair))
            for argument in (*tally[:2], tally.cumulative.shape[1], int(not tally.observed))
        ]
        shape = (frame.edge_offsets, slots, columns, replicates)
        self.gpu.per_thread("contrast", columns * replicates, *tallies, *shape, out)
        return Contrast(*self.device.download(out))

    def _blank(self, columns: int, rows: int) -> Ordered:
        stretch = self.gpu.tuning.stretch
        shape = (columns, stretch_padded(rows, stretch))
        ascending = self.device.full(shape, np.nan, np.float64)
        return Ordered(ascending, self.device.full(shape, rows, np.uint32), rows, stretch)

    def _weighted_ranks(self, ordered: Ordered, weights: DeviceArray) -> tuple[Any, ...]:
        """Sum the weights by stretch, and return the kernels' RANKS_PARAMETERS but the last."""
        columns, length = ordered.order.shape
        stretches = length // ordered.stretch
        replicates = weights.shape[1]
        pitch = replicates * weights.dtype.itemsize // WIDE_LOAD_BYTES
        sums = self.device.empty((columns, stretches, replicates), weights.dtype)
        before = self.device.empty(sums.shape, np.uint32)
        total = columns * stretches
        inputs = (weights, pitch, ordered.order, ordered.stretch)
        self.gpu.per_thread("sum_stretches", total * pitch, *inputs, total, sums)
        kernel = typed("accumulate_stretches", sums)
        self.gpu.per_thread(kernel, columns * replicates, sums, *sums.shape, before)
        return weights, replicates, ordered.order, before, stretches, ordered.stretch

    def _tally(self, ordered: Ordered, frame: Frame, ranks: tuple[Any, ...]) -> Tally:
        weights, replicates = ranks[:2]
        columns, length = ordered.order.shape
        edges = len(frame.edges)
        slots = (1 << frame.depth) - 1
        cuts = self.device.empty((edges,), np.uint32)
        cumulative = self.device.empty((edges, replicates), np.uint32)
        trees = self.device.empty((columns, slots, replicates), np.float64)
        inputs = (ordered.ascending, length, frame.edges, frame.edge_columns)
        self.gpu.per_thread("find_cuts", edges, *inputs, edges, cuts)
        self.gpu.per_thread(
            typed("weighted_counts", weights),
            edges * replicates,
            *ranks,
            *(cuts, frame.edge_columns, edges, cumulative),
        )
        self.gpu.per_thread(
            typed("weighted_trees", weights),
            columns * slots * replicates,
            *ranks,
            *(ordered.ascending, cumulative, frame.edge_offsets),
            *(frame.depths, frame.depth, columns, trees),
        )
        return Tally(cumulative, trees, observed=False)
