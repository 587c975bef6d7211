"""The gap between two rows: how little their agreement says.

docs/reference/copies.md defines it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from samedist.code.grids.levels import LEVELS
from samedist.core.arrays import Array

# Beside the levels and the missing value, there is a code for labels that the original lacks.
CODES = LEVELS + 2
GAP_PER_BIT = 4
LARGEST_GAP = 24  # of one column, whose reach is then all 64 levels
# The linear gap is so much for a standard deviation, and for labels all or nothing.
GAP_PER_DEVIATION = 5
UNORDERED_GAPS = np.where(np.eye(CODES), 0, LARGEST_GAP).astype(np.uint8)


def gap_tables(counts: Array, categorical: Array) -> Array:
    """Return the gaps [column, query's code, other's code], from the original's counts."""
    codes = np.arange(CODES)
    apart = np.minimum(2 * np.abs(codes[:, None] - codes) + 1, LEVELS)
    unordered = np.where(codes[:, None] == codes, 1, LEVELS)
    apart[LEVELS:] = unordered[LEVELS:]
    apart[:, LEVELS:] = unordered[:, LEVELS:]
    shares = (-(-LEVELS * counts // counts.sum(axis=1, keepdims=True))).clip(min=1)
    gap_of = np.rint(GAP_PER_BIT * np.log2(np.arange(LEVELS + 1).clip(min=1))).astype(np.uint8)
    by_kind = np.where(categorical[:, None, None], gap_of[unordered], gap_of[apart])
    return np.maximum(by_kind, gap_of[shares][:, :, None])


def gaps_between(tables: Array, queries: Iterable[Array], others: Iterable[Array]) -> Array:
    """Add up the gap from each query to its other row, given their levels a column at a time."""
    by_column = (
        table.take(query * np.uint16(CODES) + other)
        for table, query, other in zip(tables, queries, others, strict=True)
    )
    return sum(by_column, np.zeros(1, np.int32))


class LinearScale(NamedTuple):
    """Where a numeric column's real values lie, for gaps in proportion to the values' own."""

    low: float
    high: float
    deviation: float  # as a share of the largest magnitude, like the means: squares could overflow
    means: Array  # by code, and NaN for one that holds no finite value

    @classmethod
    def of(cls, values: Array, levels: Array) -> "LinearScale":
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
        deviation = np.std(finite / (max(-low, high) or 1)) if len(finite) else 0
        return cls(low, high, float(deviation or 1), _level_means(values, levels, low, high))

    def gaps_to(self, values: Array, levels: Array) -> Array:
        """Return the gaps [real code, candidate's code].

        A level stands for the mean of the candidate's own values in it. Noise on a column of
        zeros and large amounts moves many a zero into the next level, but not near its amounts.
        """
        theirs = _level_means(values, levels, self.low, self.high)
        apart = GAP_PER_DEVIATION * np.abs(self.means[:, None] - theirs) / self.deviation
        gaps = np.where(np.isnan(apart), UNORDERED_GAPS, np.rint(apart).clip(max=LARGEST_GAP))
        return gaps.astype(np.uint8)


def _level_means(values: Array, levels: Array, low: float, high: float) -> Array:
    """Average each level's values, within the real range, so that a wild one moves no mean."""
    is_finite = np.isfinite(values)
    shares = values[is_finite].astype(float).clip(low, high) / (max(-low, high) or 1)
    sums, counts = (np.bincount(levels[is_finite], weights, CODES) for weights in (shares, None))
    return np.divide(sums, counts, out=np.full(CODES, np.nan), where=counts > 0)
