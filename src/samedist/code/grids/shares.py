"""Picks the one share of a column that differs most clearly: a label's, or a tail's.

The distance allows for the noise of a share near one half, which hides any change in a small one.
A share's G, its likelihood ratio, allows for the share's own noise. See docs/reference/gate.md.
"""

import numpy as np

from samedist.code.grids.grids import Grids
from samedist.code.grids.sorted_columns import Tails
from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.core.noise import greatest_equal, just_under, least_equal
from samedist.core.thresholds import CLEAR_SHARE_G, FEWEST_IN_A_TAIL, LEAST_SHARE_G, TAIL_SHARES
from samedist.results.detail import largest_unit

TAIL_TESTS = 2 * len(TAIL_SHARES)
# The priority of a clear doubling starts here, above any G.
DOUBLED_PRIORITY = 2.0**40


def tails_of(grids: Grids) -> Tails:
    """Cut the ends of each column, where the columns are."""
    numbers = grids.counts * ~grids.categorical
    shares = np.array([s for s in TAIL_SHARES if numbers.max() * s >= FEWEST_IN_A_TAIL])
    if grids.device_columns:
        return grids.device_columns.tails(numbers, shares)
    numbers = numbers[:, None]
    sizes = (numbers * shares).astype(int)
    values = grids.columns.take(np.hstack([sizes, numbers - 1 - sizes]))
    low, high = np.hsplit(values, 2)
    bounds = np.hstack([just_under(least_equal(low)), greatest_equal(high)])
    under = grids.columns.count(bounds)
    is_cut = np.tile(sizes >= FEWEST_IN_A_TAIL, 2) & (under > 0) & (under < numbers)
    is_cut &= values > -np.inf

    least, greatest = grids.traits.extremes.T
    under_range = np.where(least > -np.inf, just_under(least_equal(least)), np.nan)
    ends = [under_range, greatest_equal(greatest), np.where(is_cut, bounds, np.nan)]
    return Tails(np.column_stack(ends), under * is_cut)


def clear_g(grids: Grids) -> Array:
    """Return by column the G from which a share differs, whatever the number of columns."""
    tests = np.where(grids.categorical, grids.bin_counts, TAIL_TESTS)
    return (CLEAR_SHARE_G + 2 * np.log(tests)) * largest_unit(grids.fewest_rows)


def smaller_side(ours: Array, theirs: Array, n: Array, m: Array) -> tuple[Array, Array]:
    """Return the counts of two shares, or of the rest where that is fewer."""
    is_most = 2 * (ours + theirs) > n + m
    return np.where(is_most, n - ours, ours), np.where(is_most, m - theirs, theirs)


def is_doubled(ours: Array, theirs: Array) -> Array:
    """Mark the shares that doubled or halved."""
    return np.maximum(ours, theirs) >= 2 * np.minimum(ours, theirs)


def priority(ours: Array, theirs: Array, n: Array, m: Array, clear: Array) -> Array:
    """Rank shares, with 0 for one that decides nothing. The twin of kernels/measures.cu's.

    A clear doubling comes first, the wider the better, as it counts under any tolerance that a
    narrower one does. The others go by G.
    """
    ours, theirs = smaller_side(ours, theirs, n, m)
    g = g_of_table(ours, n - ours, theirs, m - theirs)
    n = n.astype(float)
    m = m.astype(float)
    is_clear = is_doubled(ours * m, theirs * n) & (g > clear)
    ranked = np.where(is_clear, DOUBLED_PRIORITY * (1 + np.abs(ours * m - theirs * n) / (n * m)), g)
    return ranked * (g > LEAST_SHARE_G)


def pick(ours: Array, theirs: Array, n: Array, m: Array, clear: Array) -> dict[str, Array]:
    """Measure segments from counts [segment, share]. The other arrays are [segment, 1].

    `share_place` counts from 1, and is 0 where no share is worth a test.
    """
    both = np.add(ours, theirs, dtype=float)
    total = np.add(n, m, dtype=float)
    apart = ours * total - both * n
    # G is at most twice Pearson's statistic, which takes no logarithm.
    is_open = apart * apart > both * (total - both) * (LEAST_SHARE_G / 2 * n * m / total)
    cells = np.nonzero(is_open & (ours > 0) & (ours < n))  # the runs test what the original lacks
    places, counts = np.zeros((2, len(theirs)), np.int64)
    if len(cells[0]):
        ranked = np.zeros(both.shape)
        ranked[cells] = priority(
            *(np.broadcast_to(a, both.shape)[cells] for a in (ours, theirs, n, m, clear))
        )
        some = np.flatnonzero(ranked.any(axis=1))
        best = ranked[some].argmax(axis=1)
        places[some] = best + 1
        counts[some] = theirs[some, best]
    return {"share_place": places, "share_count": counts}
