"""The NumPy side of `RowOps`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.core.compiled import Workers
from samedist.core.concurrency import THREADED_ROWS, run_all
from samedist.count.cpu.encoding.storage import within_room, zeros
from samedist.count.cpu.rows import equal_rows
from samedist.count.cpu.rows.close_rows import close_rows
from samedist.count.cpu.rows.nearest import nearest
from samedist.count.encoded import (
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


class CpuRowOps:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def place(self, array: Array) -> Array:
        return array

    def on_host(self, encoded: Encoded) -> Encoded:
        return encoded

    def level_counts(self, encoded: Encoded) -> Array:
        def count(j: int) -> Array:
            return np.bincount(encoded.levels[0, j, : encoded.shape.rows[0]], minlength=CODES)

        return np.array(self._each(count, list(range(len(encoded.shape.salts))), encoded))

    def matches(self, encoded: Encoded, known: DistinctRows, listing: bool) -> Matched:
        def match(comparison: int) -> tuple[Array, Array]:
            return equal_rows.matches(encoded, known, comparison, listing, self._workers)

        found = self._each(match, list(range(len(known.left_out))), encoded)
        return Matched(*map(np.stack, zip(*found, strict=True)))

    def multiplicities(
        self, encoded: Encoded, known: DistinctRows, comparisons: Array, candidates: Array
    ) -> Array:
        def count(k: int) -> Array:
            return equal_rows.multiplicities(encoded, known, comparisons[k], candidates[k])

        return np.stack(self._each(count, list(range(len(candidates))), encoded))

    def sample(self, encoded: Encoded, sizes: Array) -> SampledRows:
        def of_table(i: int) -> tuple[Array, Array]:
            total = int(encoded.shape.rows[i])
            size = int(sizes[i])
            hashes = encoded.hashes[i, :total] >> np.uint64(2)
            rows = np.arange(size)
            if size < total:
                rows = hashes.argsort()[(2 * rows + 1) * total // (2 * size)]
            return rows, hashes[rows]

        found = self._each(of_table, np.flatnonzero(sizes).tolist(), encoded)
        rows, hashes = map(np.concatenate, zip(*found, strict=True))
        return SampledRows(np.repeat(np.arange(len(sizes)), sizes), rows, hashes)

    def take(self, encoded: Encoded, columns: Array, candidates: Array, rows: Array) -> Any:
        on_disk = not isinstance(encoded.levels, np.ndarray)
        out = zeros((1, len(columns), len(rows)), np.uint8, on_disk)
        for k, line in enumerate(encoded.levels_in(columns, candidates, rows)):
            out[0, k, :] = line
        return out

    def close_rows(self, encoded: Encoded, index: SketchIndex) -> CloseRows:
        return close_rows(encoded, index, self._for_rows(encoded))

    def nearest(
        self, queries: Any, among: Searched, gaps: Array, count: int, excluded: Array | None = None
    ) -> Neighbours:
        return nearest(queries, among, gaps, count, excluded, self._workers)

    def _each(self, work: Callable[[int], Any], items: list[int], encoded: Encoded) -> list[Any]:
        return run_all(work, items, self._for_rows(encoded).threads)

    def _for_rows(self, encoded: Encoded) -> Workers:
        """Use threads, unless the rows are few, or on disk and so leave no room for several."""
        if isinstance(encoded.levels, np.ndarray) and encoded.shape.rows.sum() >= THREADED_ROWS:
            return within_room(self._workers, encoded.shape)
        return self._workers._replace(threads=1)
