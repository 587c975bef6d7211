"""Launches the kernels in kernels/pairs.cu and kernels/chosen_pairs.cu."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.levels import CELLS, LEVELS
from samedist.core.arrays import Array, DeviceArray, ceil_div
from samedist.count.cuda.launch import WARP, Launcher
from samedist.count.encoded import ColumnGroup, Encoded, Pairs, Partners
from samedist.count.relations import PairMeasures, correlation

CUTS = CELLS - 1
MEASURES = len(PairMeasures._fields)
COUNT_BYTES = 4
ROWS_A_LOAD = 4


class PairTables(NamedTuple):
    counts: DeviceArray  # cumulative: [candidate, cut and cut, pair]
    rows: DeviceArray


@dataclass(frozen=True)
class CudaPairOps:
    """The CUDA side of `PairOps`. Every launch serves an entire batch."""

    gpu: Launcher

    def working_bytes(self, columns: int, rows: int) -> int:
        counts = (columns + 1) * CUTS * CUTS * COUNT_BYTES // 2
        return columns * (rows + WARP + counts + 8 * MEASURES * columns)

    def tables(self, encoded: Encoded, group: ColumnGroup) -> PairTables:
        candidates, columns, pitch = encoded.cells.shape
        words = pitch // WARP
        pairs = len(group) * (len(group) + 1) // 2
        masks = self.gpu.device.empty((candidates, words, len(group), CUTS), np.uint32)
        total = candidates * words * len(group)
        shape = (columns, self.gpu.device.upload(np.array(group)), len(group), words, total)
        self.gpu.per_thread("mask_cells", total, encoded.cells, *shape, masks)

        counts = self.gpu.device.full((candidates, CUTS * CUTS, pairs), 0, np.uint32)
        # Long enough to be worth its 64 atomics. It shrinks with the other tiles, in tests.
        tile_words = self.gpu.tuning.threads // 4
        total = candidates * ceil_div(words, tile_words) * pairs
        tiling = (len(group), words, tile_words, total)
        self.gpu.per_thread("count_pairs", total, masks, *tiling, counts)
        return PairTables(counts, encoded.rows)

    def distances(
        self,
        tables: PairTables,
        encoded: Encoded,
        group: ColumnGroup,
        design_effects: Array,
        references: Array,
    ) -> DeviceArray:
        counts, rows = self.tables(encoded, group)
        out = self.gpu.device.empty((MEASURES, len(rows), len(group), len(group)), np.float64)
        total = len(rows) * counts.shape[2]
        both = (*tables, counts, rows, *map(self.gpu.device.upload, (references, design_effects)))
        self.gpu.per_thread("pair_distances", total, *both, len(group), total, out)
        return out

    def partners(self, distances: DeviceArray, scored: Array) -> Partners:
        out = self.gpu.device.empty((2, MEASURES, *scored.shape), np.float64)
        flags = self.gpu.device.upload(scored.astype(np.uint8))
        shape = (*scored.shape, MEASURES * scored.size)
        self.gpu.per_thread("worst_partners", shape[2], distances, flags, *shape, out)
        largest, columns = self.gpu.device.download(out)
        return Partners(largest, columns.astype(np.int64))

    def replicates(self, original: DeviceArray, candidate: DeviceArray, allowances: Array) -> Array:
        count = original.shape[1]
        total = len(allowances) * count
        out = self.gpu.device.empty((len(allowances), count), np.float64)
        inputs = (original, candidate, self.gpu.device.upload(allowances))
        self.gpu.per_thread("pair_replicates", total, *inputs, count, total, out)
        return self.gpu.device.download(out)

    def counts(self, encoded: Encoded, pairs: Pairs) -> Array:
        out = self.gpu.device.full((len(pairs.firsts), CELLS, CELLS), 0, np.uint32)
        chosen = _chosen(self.gpu, encoded, encoded.cells, pairs)
        _by_tiles(self.gpu, "count_cells", CELLS * CELLS, chosen, out)
        return self.gpu.device.download(out).astype(np.int64)

    def correlations(self, encoded: Encoded, pairs: Pairs) -> Array:
        device = self.gpu.device
        count = len(pairs.firsts)
        chosen = _chosen(self.gpu, encoded, encoded.levels, pairs)
        ranks = device.full((count, 2, LEVELS), 0, np.uint32)
        squares = device.empty((count, 2), np.float64)
        sums = device.full((count, 2), 0, np.int64)
        _by_tiles(self.gpu, "count_levels", 2 * LEVELS, chosen, ranks)
        self.gpu.per_warp("rank_levels", 2 * count, ranks, 2 * count, squares)
        _by_tiles(self.gpu, "multiply_ranks", 0, chosen, ranks, sums)
        high, low = device.download(sums).T
        products = (high + (low >> 32)) * 2.0**32 + (low & 0xFFFFFFFF)
        return correlation(products, *device.download(squares).T)

    def as_block(self, encoded: Encoded, pairs: Pairs) -> Block:
        count = len(pairs.firsts)
        rows = int(encoded.shape.rows.max())
        out = self.gpu.device.empty((1, count, rows), np.float32)
        chosen = _chosen(self.gpu, encoded, encoded.cells, pairs)
        self.gpu.per_thread("join_cells", count * rows, *chosen, rows, out)
        return Block(out.transpose(0, 2, 1), (False,) * count)


class _Chosen(NamedTuple):
    """The kernels' CHOSEN_PARAMETERS."""

    codes: DeviceArray
    columns: int
    pitch: int
    rows: DeviceArray
    chosen: DeviceArray
    pairs: int


def _chosen(gpu: Launcher, encoded: Encoded, codes: DeviceArray, pairs: Pairs) -> _Chosen:
    chosen = gpu.device.upload(np.array(pairs, np.int64))
    _, columns, pitch = codes.shape
    return _Chosen(codes, columns, pitch, encoded.rows, chosen, len(pairs.firsts))


def _by_tiles(gpu: Launcher, kernel: str, bins: int, chosen: _Chosen, *rest: DeviceArray) -> None:
    tile_rows = ROWS_A_LOAD * ceil_div(gpu.tuning.histogram_tile_values, 2 * ROWS_A_LOAD)
    threads = min(gpu.tuning.threads, WARP * ceil_div(chosen.pitch, 4 * WARP * ROWS_A_LOAD))
    blocks = chosen.pairs * ceil_div(chosen.pitch, tile_rows)
    gpu.device.launch(kernel, blocks, threads, bins * COUNT_BYTES, *chosen, tile_rows, *rest)
