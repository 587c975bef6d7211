"""Launches the kernels in kernels/equal_rows.cu, close_rows.cu and nearest.cu."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from samedist.core.arrays import Array, DeviceArray, ceil_div, spans
from samedist.count.cuda.launch import SHARED_BYTES, WARP, Launcher, plain_segments
from samedist.count.cuda.sort import sort_segments
from samedist.count.encoded import (
    FAR,
    MOST_IN_CANDIDATE,
    MOST_IN_ORIGINAL,
    CloseRows,
    DistinctRows,
    Encoded,
    Matched,
    Neighbours,
    SampledRows,
    Searched,
    SketchIndex,
)
from samedist.count.gaps import CODES
from samedist.count.sketches import slot_bits

NO_ROW = 2**32 - 1
TEAM = 16
# The gaps that one launch tabulates.
TABLE_BYTES = 1 << 28
# Few teams split the searched rows, until there are as many blocks as an H100 runs at once.
SEARCH_BLOCKS = 3 * 132


@dataclass(frozen=True)
class CudaRowOps:
    """The CUDA side of `RowOps`. Every launch serves a whole batch."""

    gpu: Launcher

    def place(self, array: Array) -> DeviceArray:
        return self.gpu.device.upload(array)

    def on_host(self, encoded: Encoded) -> Encoded:
        arrays = (encoded.levels, encoded.cell_hashes, encoded.hashes)
        return Encoded(
            encoded.shape, encoded.shape.rows, None, *map(self.gpu.device.download, arrays)
        )

    def level_counts(self, encoded: Encoded) -> Array:
        _, columns, pitch = encoded.levels.shape
        counts = self.gpu.device.full((columns, CODES), 0, np.uint32)
        arguments = (encoded.levels, columns, pitch, encoded.rows, counts)
        self.gpu.per_thread("count_each_level", columns * pitch, *arguments)
        return self.gpu.device.download(counts).astype(np.int64)

    def matches(self, encoded: Encoded, known: DistinctRows, listing: bool) -> Matched:
        device = self.gpu.device
        shape = (len(known.left_out), *encoded.hashes.shape)
        counts = device.full(shape[:2], 0, np.uint32)
        total = math.prod(shape)
        places = device.empty(shape if listing else (1,), np.uint32)
        arguments = (*known, shape[1], total, int(listing), counts, places)
        self.gpu.per_thread("match_rows", total, *_hashes(encoded), *arguments)
        listed = device.download(places).view(np.int32) if listing else np.empty((*shape[:2], 0))
        return Matched(device.download(counts).astype(np.int64), listed)

    def multiplicities(
        self, encoded: Encoded, known: DistinctRows, comparisons: Array, candidates: Array
    ) -> Array:
        device = self.gpu.device
        pitch = encoded.hashes.shape[1]
        shape = (len(candidates), MOST_IN_ORIGINAL + 1, MOST_IN_CANDIDATE + 1)
        counts = device.full(shape, 0, np.uint32)
        chosen = device.upload(comparisons)
        ascending = self._sorted_keys(encoded, known.left_out, chosen, candidates)[1]
        total = len(candidates) * pitch
        self.gpu.per_thread(
            "count_multiplicities", total, ascending, pitch, total, chosen, *known, counts
        )
        return device.download(counts).astype(np.int64)

    def sample(self, encoded: Encoded, sizes: Array) -> SampledRows:
        device = self.gpu.device
        candidates, pitch = encoded.hashes.shape
        queries = int(sizes.sum())
        order = device.empty((candidates, pitch), np.uint32)  # not read where all rows are taken
        if ((sizes > 0) & (sizes < encoded.shape.rows)).any():
            every_column = device.full((1,), -1, np.int64), device.full((candidates,), 0, np.int64)
            keys = self._sorted_keys(encoded, *every_column, np.arange(candidates))
            total = candidates * pitch
            ties = device.full(order.shape, 0, np.uint32)
            self.gpu.per_thread("order_rows", total, *keys, pitch, total, ties, order)
        offsets = device.upload(np.append(0, np.cumsum(sizes)))
        out = device.empty((2, queries), np.uint64)
        arguments = (encoded.hashes, encoded.rows, pitch, order, offsets, candidates, out)
        self.gpu.per_thread("sample_rows", queries, *arguments)
        rows, hashes = device.download(out)
        return SampledRows(np.repeat(np.arange(candidates), sizes), rows.astype(np.int64), hashes)

    def take(self, encoded: Encoded, columns: Array, candidates: Array, rows: Array) -> DeviceArray:
        device = self.gpu.device
        _, width, pitch = encoded.levels.shape
        out = device.empty((1, len(columns), len(rows)), np.uint8)
        total = len(columns) * len(rows)
        chosen = map(device.upload, (columns, candidates * (width * pitch) + rows))
        self.gpu.per_thread(
            "take_levels", total, encoded.levels, pitch, *chosen, len(rows), total, out
        )
        return out

    def close_rows(self, encoded: Encoded, index: SketchIndex) -> CloseRows:
        device = self.gpu.device
        sketches, real, columns, gaps, close_under = index
        _, width, pitch = encoded.levels.shape
        total = len(encoded.levels) * pitch
        count = device.full((1,), 0, np.uint64)
        listed = device.empty((total, 3), np.uint64)
        self.gpu.per_thread(
            "list_close_rows",
            total,
            *(encoded.levels, encoded.hashes, encoded.rows, width, pitch, total),
            *(*sketches, *sketches.columns.shape, slot_bits(sketches.slots)),
            *(real.levels, real.levels.shape[2], int(real.shape.rows[0])),
            *(device.upload(columns), len(columns), gaps, close_under, count, listed),
        )
        places, found, hashes = device.download(listed[: int(device.download(count)[0])]).T
        candidates, rows = np.divmod(places.astype(np.int64), pitch)
        return CloseRows(candidates, rows, found.astype(np.int64), hashes)

    def nearest(
        self, queries: Any, among: Searched, gaps: Any, count: int, excluded: Array | None = None
    ) -> Neighbours:
        device = self.gpu.device
        _, columns, total = queries.shape
        rows = among.levels.shape[2]
        best = device.full((total, count), FAR << 32, np.uint64)
        shunned = (
            device.full((total,), NO_ROW, np.uint32)
            if excluded is None
            else device.upload(excluded.astype(np.uint32))
        )
        # A kernel takes no null pointer, so an array of the same type stands in.
        groups = (
            (shunned, rows, 0) if among.starts is None else (among.starts, len(among.starts) - 1, 1)
        )
        lists = self.gpu.tuning.threads // WARP * TEAM * count * best.dtype.itemsize
        arguments = (total, among.levels, columns, rows, *groups, shunned, count, best)
        search(self.gpu, "search_rows", queries, gaps, rows, lists, arguments)
        found = device.download(best).view(np.int64)
        return Neighbours(found >> 32, found & NO_ROW)

    def _sorted_keys(
        self, encoded: Encoded, left_out: DeviceArray, comparisons: DeviceArray, candidates: Array
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return some candidates' hashes as doubles, in row order and sorted."""
        device = self.gpu.device
        total = len(candidates) * encoded.hashes.shape[1]
        keys = device.empty((len(candidates), encoded.hashes.shape[1]), np.float64)
        chosen = (left_out, comparisons, device.upload(candidates))
        self.gpu.per_thread("hash_keys", total, *_hashes(encoded), *chosen, total, keys)
        return keys, sort_segments(self.gpu, plain_segments(device, keys))


def search(
    gpu: Launcher,
    kernel: str,
    queries: DeviceArray,
    gaps: DeviceArray,
    rows: int,
    shared: int,
    arguments: tuple[Any, ...],
) -> None:
    """Tabulate gaps for some teams at a time, and launch a search of the rows for those."""
    _, columns, total = queries.shape
    table_bytes = TEAM * CODES * columns
    tuning = gpu.tuning
    tables = _tables(gpu, ceil_div(total, TEAM), table_bytes)
    is_shared = int(shared + table_bytes <= SHARED_BYTES)
    for some in spans(range(total), TEAM * len(tables)):
        teams = ceil_div(len(some), TEAM)
        size = teams * table_bytes
        gpu.per_thread(
            "tabulate_gaps", size, queries, total, some.start, columns, gaps, size, tables
        )
        parts = max(1, min(SEARCH_BLOCKS // teams, rows // tuning.searched_rows))
        shape = (teams * parts, tuning.threads, shared + is_shared * table_bytes)
        gpu.device.launch(kernel, *shape, tables, some.start, parts, is_shared, *arguments)


def _tables(gpu: Launcher, teams: int, size: int) -> DeviceArray:
    """Allocate the gaps of as many teams as there is room for."""
    teams = min(teams, ceil_div(TABLE_BYTES, size))
    while teams > 1:
        with suppress(MemoryError):
            return gpu.device.empty((teams, size), np.uint8)
        teams //= 2
    return gpu.device.empty((1, size), np.uint8)


def _hashes(encoded: Encoded) -> tuple[Any, ...]:
    """Return the kernels' HASHES_PARAMETERS."""
    shape = (encoded.shape.hashed_columns, encoded.hashes.shape[1])
    return encoded.hashes, encoded.cell_hashes, encoded.rows, *shape
