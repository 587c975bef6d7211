"""Likelihood-ratio statistics of counts. Each is chi-squared with one degree of freedom."""

import numpy as np
from numpy.typing import ArrayLike

from samedist.core.arrays import Array

# Chance exceeds this once in 1,000 times.
CRITICAL_G = 10.83


def g_of_table(a: ArrayLike, b: ArrayLike, c: ArrayLike, d: ArrayLike) -> Array:
    """Return G for the 2 × 2 table [[a, b], [c, d]]."""
    first = np.add(a, b)
    second = np.add(c, d)
    pooled = np.add(a, c) / np.maximum(first + second, 1e-300)
    return g_of_share(a, first, pooled) + g_of_share(c, second, pooled)


def g_of_share(count: ArrayLike, total: ArrayLike, share: ArrayLike) -> Array:
    """Return G for a count among a total, against a known share."""
    expected = np.multiply(total, share)
    return _term(count, expected) + _term(np.subtract(total, count), np.subtract(total, expected))


def _term(seen: ArrayLike, expected: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.where(np.greater(seen, 0), np.multiply(2, seen) * np.log(seen / expected), 0.0)


def effective_size(n: Array, m: Array) -> Array:
    """Return the size of one sample whose shares are as noisy as the gap between two samples'."""
    return n * m / (n + m)
