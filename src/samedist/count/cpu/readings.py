"""Reads all that the measures need from the sorted values of numeric segments.

With y the candidate's sorted values, the exact KS statistic's numerator is the largest of
(i + 1)·n − #{x ≤ y[i]}·m and #{x < y[i]}·m − i·n, where an x within noise of y[i] counts as equal
to it. Ties need no care: inside a run of them both terms only get smaller.
"""

import math
from typing import NamedTuple

import numpy as np

from samedist.code.grids.sorted_columns import HostColumns
from samedist.code.grids.trees import median_ranks
from samedist.core.arrays import Array, slices
from samedist.core.compiled import Workers, compiled, in_loops
from samedist.core.noise import LARGEST_NOISE, RELATIVE_NOISE, greatest_equal, least_equal
from samedist.core.search import as_rows

# The exact KS looks at so many values for a gap to beat, and then at stretches of values.
PROBED_VALUES = 8
STRETCH = 16
VALUES_AT_ONCE = 1 << 16
# NumPy's calls for one segment cost as much as this many of its values.
VALUES_A_CALL = 600


class TaskSegments(NamedTuple):
    """Some of a task's segments: each is one candidate's values in one column."""

    values: Array  # [segment, row] of the entire task, with NaN for missing
    chosen: Array  # which of those these are
    columns: Array  # the panel's column for each of the chosen, in rising order

    def only(self, some: Array | slice) -> "TaskSegments":
        return TaskSegments(self.values, self.chosen[some], self.columns[some])


class Wanted(NamedTuple):
    bounds: Array  # [column, bound]; the edges come first
    first_column: int  # of those, in the panel
    edges: int
    depth: int  # 0 for no tree
    exact_ks: bool

    def ranks(self, counts: Array) -> Array:
        """Return [segment, rank], or one row for all: both ends, lower middles, upper middles."""
        counts = as_rows(counts)
        ends = np.maximum(counts - 1, 0)[:, None] * [0, 1]
        return np.hstack([ends, *median_ranks(counts, self.depth)]) if self.depth else ends


class Readings(NamedTuple):
    counts: Array
    at_bounds: Array  # [segment, bound]: how many values are at or under it
    at_ranks: Array  # [segment, rank]: the value there
    exact_ks: Array  # over n·m


class Kept(NamedTuple):
    """Segments' values in order: all of them, or those that can matter to the readings."""

    values: Array  # [line, place]
    ranks: Array  # likewise, among all values of the segment; or one line for all
    lines: Array  # by segment, as are the rest
    sizes: Array  # how many are kept
    counts: Array  # how many there were, but for the missing


def read(
    kept: Kept, columns: Array, wanted: Wanted, original: HostColumns, workers: Workers
) -> Readings:
    bounds = wanted.bounds
    ranks = wanted.ranks(kept.counts)
    count = len(columns)
    out = Readings(
        kept.counts,
        np.empty((count, bounds.shape[1]), np.int64),
        np.empty((count, ranks.shape[1]), kept.values.dtype),
        np.zeros(count, np.int64),
    )
    steps = count * (VALUES_A_CALL + bounds.shape[1]) + wanted.exact_ks * int(kept.sizes.sum())
    # Where no exact KS is wanted, the original is as good as empty.
    sizes = original.counts[columns] * wanted.exact_ks
    places = np.column_stack([columns - wanted.first_column, original.lines[columns], sizes])
    workers.choose(_read, steps)(kept, bounds, ranks, original.stored, places, out)
    return out


def _read_plainly(
    kept: Kept, bounds: Array, at: Array, original: Array, columns: Array, out: Readings
) -> None:
    for i, (j, line, n) in enumerate(columns):
        size = kept.sizes[i]
        m = kept.counts[i]
        values = kept.values[kept.lines[i], :size]
        ranks = kept.ranks[i % len(kept.ranks), :size]
        places = values.searchsorted(bounds[j], "right") * ~np.isnan(bounds[j])
        out.at_bounds[i] = np.where(places, ranks[places - 1] + 1, 0) if size else 0
        out.at_ranks[i] = values[ranks.searchsorted(at[i % len(at)])] if size else np.nan
        for some in slices(size if n else 0, VALUES_AT_ONCE):
            up_to = original[line, :n].searchsorted(greatest_equal(values[some]), "right")
            below = original[line, :n].searchsorted(least_equal(values[some]))
            gaps = np.maximum((ranks[some] + 1) * n - up_to * m, below * m - ranks[some] * n)
            out.exact_ks[i] = gaps.max(initial=out.exact_ks[i])


@compiled(_read_plainly, nanoseconds=40)
def _read(
    kept: Kept, bounds: Array, at: Array, original: Array, columns: Array, out: Readings
) -> None:
    """`columns` has each segment's in `bounds`, and its line and length in the sorted original."""
    among_kept = np.empty(at.shape[1], np.int64)
    for i in range(len(columns)):
        j, line, n = columns[i]
        size = kept.sizes[i]
        m = kept.counts[i]
        values = kept.values[kept.lines[i], :size]
        ranks = kept.ranks[i % len(kept.ranks), :size]
        places = out.at_bounds[i]
        _count_each(values, bounds[j], places)
        for k, place in enumerate(places):
            places[k] = ranks[place - 1] + 1 if place else 0
        places = at[i % len(at)]
        if size < m:
            _count_each(ranks, places - 1, among_kept)
            places = among_kept
        for k, place in enumerate(places):
            out.at_ranks[i, k] = values[place] if size else np.nan
        if n:
            out.exact_ks[i] = _largest_gap(values, ranks, m, original[line, :n])


@in_loops
def _count_each(ascending: Array, bounds: Array, counts: Array) -> None:
    """Count the values at or under each bound. The searches go in step, so none waits."""
    counts[:] = 0
    size = len(ascending)
    for bit in range(math.frexp(float(size))[1] - 1, -1, -1):
        for k in range(len(bounds)):
            value = ascending[np.uint64(min(counts[k] + (1 << bit), size) - 1)]
            counts[k] += np.int64(value <= bounds[k]) << bit
    for k in range(len(bounds)):
        counts[k] = min(counts[k], size)


@in_loops
def _largest_gap(values: Array, ranks: Array, m: int, original: Array) -> int:
    """Search the original only for a value that beats the best gap so far.

    Both ECDFs rise, so the ends of a stretch of values bound every gap inside it.
    """
    size = len(values)
    best = 0
    for k in range(size // PROBED_VALUES // 2, size, size // PROBED_VALUES + 1):
        best = _with_gaps_at(values[k], ranks[k], m, original, best)
    for first in range(0, size, STRETCH):
        last = min(first + STRETCH, size) - 1
        if _could_lead(values[first], ranks[last], m, original, best) or _could_lag(
            values[last], ranks[first], m, original, best
        ):
            for k in range(first, last + 1):
                best = _with_gaps_at(values[k], ranks[k], m, original, best)
    return best


@in_loops
def _with_gaps_at(value: float, rank: int, m: int, original: Array, best: int) -> int:
    n = len(original)
    slack = min(abs(np.float64(value)) * RELATIVE_NOISE, LARGEST_NOISE)
    if _could_lead(value, rank, m, original, best):
        best = max(best, (rank + 1) * n - _count(original, value + slack, False) * m)
    if _could_lag(value, rank, m, original, best):
        best = max(best, _count(original, value - slack, True) * m - rank * n)
    return best


@in_loops
def _could_lead(value: float, rank: int, m: int, original: Array, best: int) -> bool:
    """Tell whether the candidate's ECDF could be above the original's by over `best` there."""
    short_of = (rank + 1) * len(original) - best - 1
    return short_of >= 0 and original[np.uint64(short_of) // np.uint64(m)] > value


@in_loops
def _could_lag(value: float, rank: int, m: int, original: Array, best: int) -> bool:
    past = rank * len(original) + best
    return past < len(original) * m and original[np.uint64(past) // np.uint64(m)] < value


@in_loops
def _count(ascending: Array, bound: float, strictly: bool) -> int:
    count = 0
    size = len(ascending)
    for bit in range(math.frexp(float(size))[1] - 1, -1, -1):
        value = ascending[np.uint64(min(count + (1 << bit), size) - 1)]
        count += int(value < bound if strictly else value <= bound) << bit
    return min(count, size)
