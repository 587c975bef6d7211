"""The distance between two tables' counts of a pair of columns.

docs/reference/metrics.md defines it.
Counts are [first's cell, second's cell, …], so that every step works on long runs of pairs.
"""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array

# Rounding moves the quick form of the allowance by less than this.
_QUICK_ERROR = 1e-5


class PairMeasures(NamedTuple):
    """What a backend makes of each pair of columns."""

    distance: Array
    # The largest of the cells' gaps, each squared and over its own variance. It finds the pairs
    # whose combinations are worth a test.
    surprise: Array
    # The distance of a very large candidate whose columns are independent.
    if_shuffled: Array


def dependence(counts: Array) -> Array:
    """Return each cell's share, less what independent columns would give it."""
    shares = counts.astype(np.float64)
    firsts = shares.sum(axis=1, keepdims=True)
    seconds = shares.sum(axis=0, keepdims=True)
    rows = firsts.sum(axis=0, keepdims=True)
    shares /= rows
    shares -= (firsts / rows) * (seconds / rows)
    return shares


def allowance(original: Array, candidate: Array) -> Array:
    """Return the sum of differences that chance alone would give."""
    n = original.sum(axis=(0, 1))
    m = candidate.sum(axis=(0, 1))
    both = np.add(original, candidate, dtype=np.float64)
    total = n + m
    firsts = both.sum(axis=1, keepdims=True)
    seconds = both.sum(axis=0, keepdims=True)
    u = firsts / total
    w = seconds / total
    mean = both / total - u * w
    # Four weighted squares: the expanded polynomial would cancel.
    squares = both * ((1 - u) * (1 - w) - mean) ** 2
    squares += (firsts - both) * ((1 - u) * w + mean) ** 2
    squares += (seconds - both) * (u * (1 - w) + mean) ** 2
    squares += (total - firsts - seconds + both) * (u * w - mean) ** 2
    return np.sqrt(squares).sum(axis=(0, 1)) / (2 * np.sqrt(n * m.astype(np.float64)))


def pair_noise(design_effects: Array, firsts: Array, seconds: Array) -> Array:
    """Return how many times larger some pairs' allowances are where rows share a unit."""
    return np.sqrt(np.minimum(design_effects[firsts], design_effects[seconds]))


def pair_distance(gaps: Array, allowed: Array) -> Array:
    """Return the distance from the difference of two dependences, which it overwrites."""
    widest, summed = _widest_and_summed(gaps)
    return np.maximum(widest, summed - allowed)


def measure_pairs(original: Array, candidate: Array, noise: Array | float = 1.0) -> PairMeasures:
    """Compare two tables' counts. The allowance is exact wherever it may decide the distance."""
    n = original.sum(axis=(0, 1), dtype=float)
    m = candidate.sum(axis=(0, 1), dtype=float)
    usual = dependence(original)
    variances = _quick_variances(original, candidate, n + m)
    gaps = usual - dependence(candidate)
    inverse_size = 1 / n + 1 / m
    surprise = surprises(np.abs(gaps), variances, n, m).max(axis=(0, 1))
    spread = noise * np.sqrt(variances, out=variances).sum(axis=(0, 1)) / 2
    if_shuffled = np.abs(usual).sum(axis=(0, 1)) / 2 - spread / np.sqrt(n)
    widest, summed = _widest_and_summed(gaps)
    matters = summed - spread * np.sqrt(inverse_size) + noise * _QUICK_ERROR > widest
    if matters.any():
        cells = len(candidate)
        chosen = np.flatnonzero(matters)
        sides = (x.reshape(cells, cells, -1) for x in np.broadcast_arrays(original, candidate))
        allowed = allowance(*(side.take(chosen, axis=2) for side in sides))
        widest[matters] = np.maximum(
            widest[matters],
            summed[matters] - allowed * np.broadcast_to(noise, widest.shape)[matters],
        )
    # Backends round differently, and must still agree on which pairs are equal.
    return PairMeasures(widest, surprise.astype(np.float32), if_shuffled.clip(min=0))


def surprises(gaps: Array, variances: Array, n: Array, m: Array) -> Array:
    """Square gaps over their variances, raised for small counts as in Bernstein's bound."""
    inverse_size = 1 / n + 1 / m
    scale = variances * inverse_size
    scale += gaps * (np.abs(1 / n - 1 / m) / 3)
    scale += inverse_size * inverse_size / 16
    return np.divide(gaps * gaps, scale, out=scale)


def correlation(products: Array, first_squares: Array, second_squares: Array) -> Array:
    """Return the correlation from sums over centred ranks, or NaN where a column is constant."""
    spread = np.sqrt(first_squares * second_squares)
    return np.clip(products / np.where(spread > 0, spread, np.nan), -1, 1)


def _quick_variances(original: Array, candidate: Array, rows: Array) -> Array:
    both = np.add(original, candidate, dtype=float)
    both /= rows
    return cell_variances(both, both.sum(axis=1, keepdims=True), both.sum(axis=0, keepdims=True))


def cell_variances(both: Array, u: Array, w: Array) -> Array:
    """Return the variance of a row's part in each dependence. It overwrites the shares `both`.

    It is the expanded form of `allowance`'s sum, and takes a third of the operations.
    """
    both -= u * w
    variance = (1 - 2 * u) * (1 - 2 * w)
    variance -= both
    variance *= both
    variance += np.multiply(u * (1 - u), w * (1 - w), out=both)
    return np.abs(variance, out=variance)


def _widest_and_summed(gaps: Array) -> tuple[Array, Array]:
    summed = np.abs(gaps).sum(axis=(0, 1)) / 2
    for cell in range(1, len(gaps)):
        gaps[cell] += gaps[cell - 1]
    for cell in range(1, len(gaps)):
        gaps[:, cell] += gaps[:, cell - 1]
    return np.abs(gaps, out=gaps).max(axis=(0, 1)), summed
