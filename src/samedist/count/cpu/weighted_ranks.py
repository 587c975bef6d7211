"""Weighted counts and medians along a sorted order: the twin of kernels/replicates.cu.

The order is cut into stretches. One pass gathers every row's weights, for all replicates of a
chunk, and keeps their running sum at each stretch. A count or a median then needs a look at the
rows of one stretch.
"""

import math
from typing import NamedTuple

import numpy as np

from samedist.code.grids.trees import median_ranks, midpoint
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

    def counts(self, columns: Array, cuts: Array, workers: Workers) -> Array:
        """Return [cut, replicate]: the weight of a column's first `cut` values."""
        counts = self.before[columns, cuts // STRETCH]
        workers.choose(_add_inside, counts.size)(self, columns, cuts, counts)
        return counts

    def middles(self, ascending: Array, totals: Array, depth: int, workers: Workers) -> Array:
        """Return [column, slot, replicate]: the median of each part of so much weight."""
        middles = np.empty((len(totals), (1 << depth) - 1, totals.shape[1]))
        workers.choose(_find_middles, middles.size)(self, ascending, totals, depth, middles)
        return middles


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


def _add_inside_plainly(running: Running, columns: Array, cuts: Array, counts: Array) -> None:
    order, weights, _, flip = running
    stretches = order.reshape(len(order), -1, STRETCH)[columns, cuts // STRETCH]
    rows = np.where(cuts % STRETCH > np.arange(STRETCH)[:, None], stretches.T, -1)
    inside = weights.take(rows, axis=0).sum(axis=0, dtype=weights.dtype)
    counts += cuts[:, None] % STRETCH - inside if flip else inside


@compiled(_add_inside_plainly, nanoseconds=6)
def _add_inside(running: Running, columns: Array, cuts: Array, counts: Array) -> None:
    """Add the weights from the start of each cut's stretch up to the cut."""
    order, weights, _, flip = running
    for k in range(len(cuts)):
        for place in range(cuts[k] - cuts[k] % STRETCH, cuts[k]):
            of_row = weights[order[columns[k], place]]
            for i in range(counts.shape[1]):
                counts[k, i] += np.int32(of_row[i]) ^ np.int32(flip)


def _find_middles_plainly(
    running: Running, ascending: Array, totals: Array, depth: int, middles: Array
) -> None:
    each = np.arange(totals.shape[1])[:, None]
    for j, (order, before) in enumerate(zip(running.order, running.before, strict=True)):
        ranks = np.hstack(median_ranks(totals[j], depth))
        stretches = count_under(np.ascontiguousarray(before.T), each, ranks) - 1
        left = ranks - before[stretches, each]
        places = stretches * STRETCH
        for step in range(STRETCH - 1):
            rows = order.take(stretches * STRETCH + step)
            left -= running.weights.take(rows * np.int64(len(each)) + each) ^ running.flip
            places += left >= 0
        middles[j] = midpoint(*np.hsplit(ascending[j].take(places), 2)).T


@compiled(_find_middles_plainly, nanoseconds=200)
def _find_middles(
    running: Running, ascending: Array, totals: Array, depth: int, middles: Array
) -> None:
    order, weights, before, flip = running
    stretches, lows, highs = np.empty((3, totals.shape[1]), np.int64)
    last = before.shape[1] - 1
    for j in range(len(totals)):
        for slot in range(middles.shape[1]):  # replicates have a median in much the same place
            _middle_ranks(totals[j], depth, slot, lows, highs)
            stretches[:] = 0
            for bit in range(math.frexp(float(last))[1] - 1, -1, -1):  # in step, so none waits
                for i in range(len(stretches)):
                    passed = before[j, np.uint64(min(stretches[i] + (1 << bit), last)), i]
                    stretches[i] += np.int64(passed <= lows[i]) << bit
            for i in range(len(stretches)):
                stretch = min(stretches[i], last)
                passed = np.int64(before[j, stretch, i])
                lower = upper = stretch * STRETCH
                for step in range(STRETCH):
                    row = np.uint32(order[j, np.uint64(stretch * STRETCH + step)])
                    passed += weights[row, i] ^ flip
                    lower += passed <= lows[i]
                    upper += passed <= highs[i]
                if passed <= highs[i]:
                    upper = _later_place(running, j, i, stretch, highs[i])
                low = ascending[j, np.uint64(min(lower, order.shape[1] - 1))]
                high = ascending[j, np.uint64(min(upper, order.shape[1] - 1))]
                middles[j, slot, i] = low if low == high else low * 0.5 + high * 0.5


@in_loops
def _later_place(running: Running, j: int, i: int, stretch: int, rank: int) -> int:
    """Find the value of one replicate's rank, which lies beyond a stretch."""
    order, weights, before, flip = running
    last = before.shape[1] - 1
    reach = 1
    while stretch + reach < last and before[j, stretch + reach, i] <= rank:
        reach *= 2
    while reach:
        if stretch + reach <= last and before[j, stretch + reach, i] <= rank:
            stretch += reach
        reach //= 2
    passed = np.int64(before[j, stretch, i])
    place = stretch * STRETCH
    for step in range(STRETCH):
        passed += weights[order[j, stretch * STRETCH + step], i] ^ flip
        place += int(passed <= rank)
    return place


@in_loops
def _middle_ranks(totals: Array, depth: int, slot: int, lows: Array, sizes: Array) -> None:
    """Do as `median_ranks` does for one slot. The high ranks are left in `sizes`."""
    lows[:] = 0
    for i in range(len(totals)):
        sizes[i] = totals[i]
    half = 1 << depth - 1
    while (slot + 1) % half:
        is_upper = (slot + 1) // half % 2
        for i in range(len(totals)):
            lows[i] += is_upper * (sizes[i] + 1 >> 1)
            sizes[i] >>= 1
        half >>= 1
    for i in range(len(totals)):
        last = max(totals[i] - 1, 0)
        high = min(lows[i] + (sizes[i] >> 1), last)
        lows[i] = min(max(lows[i] + (sizes[i] - 1 >> 1), 0), last)
        sizes[i] = high
