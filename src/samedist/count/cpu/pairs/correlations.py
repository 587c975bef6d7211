"""Spearman's correlation of two columns' levels, over the rows that have both."""

from functools import partial

import numpy as np

from samedist.code.grids.levels import LEVELS, MISSING_LEVEL
from samedist.core.arrays import Array
from samedist.core.compiled import Workers
from samedist.core.concurrency import run_all
from samedist.count.cpu.pairs.counting import histograms, joint_counts
from samedist.count.encoded import Encoded, Pairs
from samedist.count.gaps import CODES
from samedist.count.relations import correlation

# Fewer rows than this cost less than the bins of their joint histogram.
SHORT_ROWS = 1024
VALUES_AT_ONCE = 1 << 18


def correlations(encoded: Encoded, pairs: Pairs, workers: Workers) -> Array:
    rows = encoded.levels.shape[2]
    sums = _by_rows if rows < SHORT_ROWS else partial(_by_histogram, workers=workers)
    bins = LEVELS if rows < SHORT_ROWS else LEVELS**2
    pieces = pairs.pieces(max(1, VALUES_AT_ONCE // max(rows, bins)))
    found = run_all(lambda some: correlation(*sums(encoded.levels, some)), pieces, workers.threads)
    return np.concatenate(found)


def _by_histogram(levels: Array, pairs: Pairs, workers: Workers) -> tuple[Array, Array, Array]:
    counts = joint_counts(levels, pairs, CODES, workers)[:, :LEVELS, :LEVELS]
    (a, first_squares), (b, second_squares) = (
        _ranks(np.einsum(margin, counts)) for margin in ("pij->pi", "pij->pj")
    )
    products = (np.einsum("pij,pj->pi", counts, b).astype(float) * a).sum(axis=1)
    return products, first_squares, second_squares


def _by_rows(levels: Array, pairs: Pairs) -> tuple[Array, Array, Array]:
    sides = levels[pairs.candidates, pairs.firsts, :], levels[pairs.candidates, pairs.seconds, :]
    missing = (sides[0] | sides[1]) & MISSING_LEVEL
    starts = np.arange(len(missing))[:, None] * (LEVELS + 1)
    by_row = []
    squares = []
    for side in sides:
        np.maximum(side, missing, out=side)
        counts = histograms(side, LEVELS + 1)
        counts[:, MISSING_LEVEL] = 0
        ranks, summed = _ranks(counts)
        ranks[:, MISSING_LEVEL] = 0
        by_row.append(ranks.take(side + starts))
        squares.append(summed)
    return np.einsum("pr,pr->p", *by_row).astype(float), squares[0], squares[1]


def _ranks(counts: Array) -> tuple[Array, Array]:
    """Return twice each level's mid-rank less their mean, and its squares summed over the rows."""
    up_to = counts.cumsum(axis=1)
    ranks = 2 * up_to - counts - up_to[:, -1:]
    return ranks, np.einsum("pi,pi->p", (counts * ranks).astype(float), ranks.astype(float))
