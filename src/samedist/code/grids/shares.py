"""Picks the one share of a column that differs most clearly: a label's, or a tail's.

The distance allows for the noise of a share near one half, which hides any change in a small one.
A share's G, its likelihood ratio, allows for the share's own noise. See docs/gate.md.
"""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.grids import Grids
from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.core.noise import greatest_equal, just_under, least_equal
from samedist.results.detail import largest_entity

# Each end of a numeric column is cut at these shares of the original, while they hold enough rows.
TAIL_SHARES = np.array([0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5])
TAIL_TESTS, FEWEST_IN_TAIL = 2 * len(TAIL_SHARES), 8
# A smaller G decides nothing.
LEAST_G = 12
# With 2·ln(tests) added, this G gives a corrected p of about 0.0001.
CLEAR_G = 24
# More than any G.
DOUBLED = 2.0**40


class Tails(NamedTuple):
    """Arrays [column, cut]. A cut that a column lacks has a bound of NaN, with nothing under it."""

    bounds: Array
    counts: Array  # of the original's values at or under each

    @classmethod
    def of(cls, grids: Grids) -> "Tails":
        counts = (grids.counts * ~grids.categorical)[:, None]
        sizes = (counts * TAIL_SHARES[counts.max() * TAIL_SHARES >= FEWEST_IN_TAIL]).astype(int)
        low, high = np.hsplit(grids.columns.take(np.hstack([sizes, counts - 1 - sizes])), 2)
        bounds = np.hstack([just_under(least_equal(low)), greatest_equal(high)])
        under = grids.columns.count(bounds)
        is_cut = np.tile(sizes >= FEWEST_IN_TAIL, 2) & (under > 0) & (under < counts)
        is_cut &= np.hstack([low, high]) > -np.inf
        return cls(np.where(is_cut, bounds, np.nan), under * is_cut)


def clear_g(grids: Grids) -> Array:
    """Return by column the G from which a share differs, whatever the number of columns."""
    tests = np.where(grids.categorical, grids.bin_counts, TAIL_TESTS)
    return (CLEAR_G + 2 * np.log(tests)) * largest_entity(grids.fewest_rows)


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
    g, n, m = g_of_table(ours, n - ours, theirs, m - theirs), n.astype(float), m.astype(float)
    is_clear = is_doubled(ours * m, theirs * n) & (g > clear)
    ranked = np.where(is_clear, DOUBLED * (1 + np.abs(ours * m - theirs * n) / (n * m)), g)
    return ranked * (g > LEAST_G)


def pick(ours: Array, theirs: Array, n: Array, m: Array, clear: Array) -> dict[str, Array]:
    """Measure segments from counts [segment, share]. The other arrays are [segment, 1].

    `share_place` counts from 1, and is 0 where no share is worth a test.
    """
    both, total = np.add(ours, theirs, dtype=float), np.add(n, m, dtype=float)
    apart = ours * total - both * n
    # G is at most twice Pearson's statistic, which takes no logarithm.
    is_open = apart * apart > both * (total - both) * (LEAST_G / 2 * n * m / total)
    cells = np.nonzero(is_open & (ours > 0) & (ours < n))  # the runs test what the original lacks
    places, counts = np.zeros((2, len(theirs)), np.int64)
    if len(cells[0]):
        ranked = np.zeros(both.shape)
        ranked[cells] = priority(
            *(np.broadcast_to(a, both.shape)[cells] for a in (ours, theirs, n, m, clear))
        )
        some = np.flatnonzero(ranked.any(axis=1))
        best = ranked[some].argmax(axis=1)
        places[some], counts[some] = best + 1, theirs[some, best]
    return {"share_place": places, "share_count": counts}
