"""Puts numeric segments in order: a short one whole, and of a long one the few values that matter.

One pass counts a long segment's values in each bucket. That tells which few buckets hold a bound,
a wanted rank or a possible largest gap. A second pass keeps the values of those, and only they are
sorted. The plain spelling of that is to keep them all.

A positive float's bits rise with it, about as its logarithm does. So a value's bucket is the top
bits of its distance from an origin. A far origin gives buckets of equal width, and a near one
gives buckets that widen towards a long upper tail. Every step is monotone, so buckets keep the
order of any values whatever; how well they were fitted only decides how evenly they fill.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.grid import finite_part
from samedist.code.grids.sorted_columns import value_counts
from samedist.core.arrays import Array
from samedist.core.compiled import Workers, compiled, in_loops
from samedist.core.noise import slack
from samedist.count.cpu.readings import Kept, TaskSegments, Wanted
from samedist.count.cpu.sorting import sort_lines

LONG_ROWS = 1 << 13
# Work on buckets grows with their number and work on kept values falls with it, so the best
# number grows with the root of the rows.
BUCKETS_PER_ROOT = 24
MOST_BUCKETS = 1 << 15
# One value in this many, at either end of the original, shares the outermost bucket.
OUTERMOST_ONE_IN = 1000
# Ties crowd a few buckets with this many times their share, which must all be kept.
CROWDED_TIMES_SHARE = 32
_MANTISSA_BITS = 52
# Distances from the origin must stay normal numbers, over up to 16 octaves.
_NEAREST = 2.0**-1000
_FARTHEST = 2.0**1000


class Buckets(NamedTuple):
    """A map from values to buckets, fitted to a column of the original. NaN has the last."""

    origin: float
    nearest: float
    farthest: float
    shift: int
    # By bucket: how many of the original's values are before it beyond noise, and how many may be.
    surely_before: Array
    maybe_before: Array
    is_spread: bool

    @classmethod
    def fitted(cls, ascending: Array, size: int) -> "Buckets":
        finite = finite_part(ascending)
        tail = len(finite) // OUTERMOST_ONE_IN
        low, middle, high = finite[[tail, len(finite) // 2, -1 - tail]].tolist()
        # The median is halfway in logarithms if the range spans 2·log2(skew) octaves.
        skew = (high - middle) / (middle - low) if middle > low else 1.0
        doublings = sum(skew > 2 ** (2**k / math.sqrt(2)) for k in range(4))
        nearest = min(max((high - low) / (2**2**doublings - 1), _NEAREST), _FARTHEST)
        shift = _MANTISSA_BITS + doublings - (size.bit_length() - 1)
        first = int(np.float64(nearest).view(np.int64)) >> shift
        distances = (np.arange(first, first + size) << shift).view(np.float64)
        origin = min(max(low, -_FARTHEST), _FARTHEST) - nearest
        starts = origin + distances[1:]
        margin = 2 * slack(starts) + 4 * np.spacing(abs(origin) + distances[1:])
        before = ascending.searchsorted(starts - margin), ascending.searchsorted(starts + margin)
        surely, maybe = (np.concatenate([[0], counts, [len(ascending)]]) for counts in before)
        counts = np.diff(surely)
        is_spread = bool(
            2 * counts[counts > CROWDED_TIMES_SHARE * counts.mean()].sum() < len(ascending)
        )
        return cls(origin, distances[0], distances[-1], shift, surely, maybe, is_spread)


def kept_in_order(
    segments: TaskSegments, wanted: Wanted, panel: Panel, workers: Workers
) -> Iterator[tuple[TaskSegments, Kept]]:
    """Reorder the segments' lines so that each begins with its kept values, in up to two lots."""
    lines = segments.values
    rows = lines.shape[1]
    size = min(1 << round(math.log2(BUCKETS_PER_ROOT * math.sqrt(rows))), MOST_BUCKETS)

    def buckets_of(column: int) -> Buckets:
        fit = partial(Buckets.fitted, panel.grids.host_columns.column(column), size)
        return panel.cached(("buckets", column, size), fit)

    are_thinned = np.zeros(len(segments.chosen), bool)
    if rows >= LONG_ROWS and 4 * (wanted.bounds.shape[1] + (1 << wanted.depth)) <= size:
        are_thinned[:] = [buckets_of(j).is_spread for j in segments.columns.tolist()]

    if len((whole := segments.only(~are_thinned)).chosen):
        sort_lines(lines, whole.chosen, workers)
        counts = value_counts(lines)[whole.chosen]
        yield whole, Kept(lines, np.arange(rows)[None], whole.chosen, counts, counts)
    if len((long := segments.only(are_thinned)).chosen):
        yield long, _thinned(long, wanted, list(map(buckets_of, long.columns.tolist())), workers)


def _thinned(
    segments: TaskSegments, wanted: Wanted, buckets: list[Buckets], workers: Workers
) -> Kept:
    lines, chosen, _ = segments
    rows = lines.shape[1]
    thin = workers.choose(_thin, len(chosen) * rows)
    counts = np.array([rows - np.count_nonzero(np.isnan(lines[line])) for line in chosen])
    kept = Kept(lines, np.empty((len(chosen), rows), np.int64), chosen, counts.copy(), counts)
    ranks = wanted.ranks(counts)
    for i, (line, j) in enumerate(zip(chosen, segments.columns, strict=True)):
        asked = wanted.bounds[j - wanted.first_column], ranks[i % len(ranks)], wanted.exact_ks
        end = thin(lines[line], buckets[i], *asked, kept.ranks[i])
        lines[line, :end].sort()
        kept.sizes[i] = min(end, counts[i])
    return kept


def _keep_all(
    values: Array, buckets: Buckets, bounds: Array, at: Array, exact_ks: bool, ranks: Array
) -> int:
    ranks[:] = np.arange(len(values))
    return len(values)


@compiled(_keep_all, nanoseconds=6)
def _thin(
    values: Array, buckets: Buckets, bounds: Array, at: Array, exact_ks: bool, ranks: Array
) -> int:
    """Move the kept values to the front, list the ranks that they have, and count them."""
    numbers = _numbered(values, buckets)
    before = np.zeros(len(buckets.maybe_before) + 1, np.int64)
    for number in numbers:
        before[number + np.uint16(1)] += 1
    for k in range(1, len(before)):
        before[k] += before[k - 1]

    is_kept = np.zeros(len(before) - 1, np.bool_)
    if exact_ks:
        _keep_largest_gaps(before, buckets, is_kept)
    for rank in at:
        is_kept[_bucket_of_rank(before, rank)] = True
    for number in _numbered(bounds, buckets):
        # With the last value before its bucket, the last one under the bound is surely kept.
        is_kept[number] = is_kept[_bucket_of_rank(before, before[number] - 1)] = True
    is_kept[-1] = False

    end = np.uint64(0)
    for k in range(len(values)):
        values[end] = values[k]
        end += np.uint64(is_kept[numbers[k]])
    place = 0
    for number in range(len(is_kept)):
        for rank in range(before[number], before[number + is_kept[number]]):
            ranks[place] = rank
            place += 1
    return place


@in_loops
def _numbered(values: Array, buckets: Buckets) -> Array:
    numbers = np.empty(len(values), np.uint16)
    first = np.float64(buckets.nearest).view(np.int64)
    for k in range(len(values)):
        distance = min(max(values[k] - buckets.origin, buckets.nearest), buckets.farthest)
        number = np.float64(distance).view(np.int64) - first >> buckets.shift
        numbers[k] = len(buckets.maybe_before) - 1 if np.isnan(values[k]) else number
    return numbers


@in_loops
def _keep_largest_gaps(before: Array, buckets: Buckets, is_kept: Array) -> None:
    """Mark the buckets in which a gap could equal the largest that is sure between two buckets."""
    surely = buckets.surely_before
    maybe = buckets.maybe_before
    n = maybe[-1]
    m = before[-2]
    best = 0
    for k in range(len(maybe)):
        best = max(best, before[k] * n - maybe[k] * m, surely[k] * m - before[k] * n)
    for k in range(len(maybe) - 1):
        most = max(before[k + 1] * n - surely[k] * m, maybe[k + 1] * m - before[k] * n)
        is_kept[k] = most >= best


@in_loops
def _bucket_of_rank(before: Array, rank: int) -> int:
    return max(int(np.searchsorted(before, rank, "right")) - 1, 0)
