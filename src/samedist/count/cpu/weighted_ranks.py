"""Weighted counts and medians along a sorted order: the twin of kernels/replicates.cu.

The order is cut into stretches. One pass gathers every row's weights, for all replicates of a
chunk, and keeps their running sum at each stretch. A count or a median then needs a look at the
rows of one stretch.
"""

import math
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled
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
    stretches = order.reshape(-1, STRETCH)
    sums = before.reshape(-1, weights.shape[1])
    for some in slices(len(stretches) - 1, max(1, TILE_BYTES // (STRETCH * weights[0].nbytes))):
        sums[1:][some] = weights.take(stretches[some].T, axis=0).sum(axis=0, dtype=weights.dtype)
    before[:, 0] = 0
    np.cumsum(before, axis=1, out=before)


@compiled(_sum_stretches_plainly, nanoseconds=0.3)
def _sum_stretches(order: Array, weights: Array, before: Array) -> None:
    """A stretch's sum fits the weights' own type, so those in a word add up without a carry."""
    sums = np.empty_like(weights[0])
    running = np.empty_like(before[0, 0])
    words = weights.view(np.uint64)
    word_sums = sums.view(np.uint64)
    for j in range(len(order)):
        running[:] = 0
        for stretch in range(before.shape[1]):
            for word in range(0, len(word_sums), 2):
                one = other = np.uint64(0)
                for step in range(STRETCH):
                    row = np.uint32(order[j, np.uint64(stretch * STRETCH + step)])
                    one += words[row, np.uint64(word)]
                    other += words[row, np.uint64(word + 1)]
                word_sums[word] = one
                word_sums[word + 1] = other
            for replicate in range(len(sums)):
                before[j, stretch, replicate] = running[replicate]
                running[replicate] += sums[replicate]


def _find_places_plainly(running: Running, ranks: Array, places: Array) -> None:
    each = np.arange(ranks.shape[1])[:, None]
    for order, before, wanted, out in zip(
        running.order, running.before, ranks, places, strict=True
    ):
        stretches = count_under(np.ascontiguousarray(before.T), each, wanted) - 1
        left = wanted - before[stretches, each]
        out[...] = stretches * STRETCH
        for step in range(STRETCH - 1):
            rows = order.take(stretches * STRETCH + step)
            left -= running.weights.take(rows * np.int64(len(each)) + each) ^ running.flip
            out += left >= 0


@compiled(_find_places_plainly, nanoseconds=100)
def _find_places(running: Running, ranks: Array, places: Array) -> None:
    order, weights, before, flip = running
    stretches = np.empty(ranks.shape[1], np.int64)
    last = before.shape[1] - 1
    for j in range(len(ranks)):
        for k in range(ranks.shape[2]):  # replicates have a rank in much the same place
            stretches[:] = 0
            for bit in range(math.frexp(float(last))[1] - 1, -1, -1):  # in step, so none waits
                for i in range(len(stretches)):
                    passed = before[j, np.uint64(min(stretches[i] + (1 << bit), last)), i]
                    stretches[i] += np.int64(passed <= ranks[j, i, k]) << bit
            for i in range(len(stretches)):
                stretch = min(stretches[i], last)
                left = ranks[j, i, k] - before[j, stretch, i]
                place = stretch * STRETCH
                for step in range(STRETCH - 1):
                    row = np.uint32(order[j, np.uint64(stretch * STRETCH + step)])
                    left -= weights[row, i] ^ flip
                    place += left >= 0
                places[j, i, k] = place
