"""Weighted counts and medians along a sorted order: the twin of kernels/replicates.cu.

The order is cut into stretches. One pass gathers every row's weights, for all replicates of a
chunk, and keeps their running sum at each stretch. A count or a median then needs a look at the
rows of one stretch.
"""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled, in_loops
from samedist.core.search import count_under

STRETCH = 16
# NumPy sums gathered weights while they are still in cache.
TILE_BYTES = 1 << 20


class Running(NamedTuple):
    """Running weights along a few sorted columns."""

    order: Array  # [column, place]: each sorted value's row
    weights: Array  # [row, replicate]
    before: Array  # [column, stretch, replicate]: the weight of the column's earlier stretches
    flip: int  # 1 to weigh the rows that 0/1 weights did not choose

    @classmethod
    def of(cls, order: Array, weights: Array, before: Array, workers: Workers) -> "Running":
        workers.choose(_sum_stretches, order.size * weights.shape[1])(order, weights, before)
        return cls(order, weights, before, 0)

    def complement(self) -> "Running":
        """Turn to the rows that were not chosen. This overwrites `before`."""
        starts = np.arange(self.before.shape[1], dtype=np.int32) * STRETCH
        np.subtract(starts[:, None], self.before, out=self.before)
        return self._replace(flip=1)

    def counts(self, columns: Array, cuts: Array) -> Array:
        """Return [cut, replicate]: the weight of a column's first `cut` values."""
        stretches = self.order.reshape(len(self.order), -1, STRETCH)[columns, cuts // STRETCH]
        rows = np.where(cuts % STRETCH > np.arange(STRETCH)[:, None], stretches.T, -1)
        inside = self.weights.take(rows, axis=0).sum(axis=0, dtype=self.weights.dtype)
        counts = self.before[columns, cuts // STRETCH]
        return counts + (cuts[:, None] % STRETCH - inside if self.flip else inside)

    def places(self, ranks: Array, workers: Workers) -> Array:
        """Return where the values of these ranks [column, replicate, rank] are in the order."""
        places = np.empty(ranks.shape, np.int32)
        workers.choose(_find_places, ranks.size)(self, ranks, places)
        return places


def _sum_stretches_plainly(order: Array, weights: Array, before: Array) -> None:
    stretches, sums = order.reshape(-1, STRETCH), before.reshape(-1, weights.shape[1])
    for some in slices(len(stretches) - 1, max(1, TILE_BYTES // (STRETCH * weights[0].nbytes))):
        sums[1:][some] = weights.take(stretches[some].T, axis=0).sum(axis=0, dtype=weights.dtype)
    before[:, 0] = 0
    np.cumsum(before, axis=1, out=before)


@compiled(_sum_stretches_plainly, nanoseconds=0.3)
def _sum_stretches(order: Array, weights: Array, before: Array) -> None:
    for j in range(len(order)):
        for replicate in range(weights.shape[1]):
            before[j, 0, replicate] = 0
        for stretch in range(before.shape[1] - 1):
            first = stretch * STRETCH
            rows = _eight(order, j, first) + _eight(order, j, first + 8)
            for replicate in range(weights.shape[1]):
                total = weights.dtype.type(0)
                for row in rows:
                    total = weights.dtype.type(total + weights[np.uint32(row), replicate])
                before[j, stretch + 1, replicate] = before[j, stretch, replicate] + total


@in_loops
def _eight(order: Array, j: int, first: int) -> tuple[int, ...]:
    """Return rows as a tuple, which stays in registers."""
    a, b, c, d, e, f, g, h = order[j, first : first + 8]
    return a, b, c, d, e, f, g, h


def _find_places_plainly(running: Running, ranks: Array, places: Array) -> None:
    each = np.arange(ranks.shape[1])[:, None]
    for order, before, wanted, out in zip(
        running.order, running.before, ranks, places, strict=True
    ):
        stretches = count_under(np.ascontiguousarray(before.T), each, wanted) - 1
        left, out[...] = wanted - before[stretches, each], stretches * STRETCH
        for step in range(STRETCH - 1):
            rows = order.take(stretches * STRETCH + step)
            left -= running.weights.take(rows * np.int64(len(each)) + each) ^ running.flip
            out += left >= 0


@compiled(_find_places_plainly, nanoseconds=100)
def _find_places(running: Running, ranks: Array, places: Array) -> None:
    order, weights, before, flip = running
    for j in range(len(ranks)):
        for k in range(ranks.shape[2]):  # replicates have a rank in much the same place
            for replicate in range(ranks.shape[1]):
                rank, stretch, size = ranks[j, replicate, k], np.uint64(0), before.shape[1]
                while size > 1:
                    half = np.uint64(size >> 1)
                    stretch += half * np.uint64(before[j, stretch + half, replicate] <= rank)
                    size -= size >> 1
                first = stretch * np.uint64(STRETCH)
                left, passed = rank - before[j, stretch, replicate], 0
                for step in range(STRETCH - 1):
                    left -= weights[np.uint32(order[j, first + np.uint64(step)]), replicate] ^ flip
                    passed += left >= 0
                places[j, replicate, k] = np.int64(first) + passed
