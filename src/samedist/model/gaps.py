"""The gap between two rows: how little their agreement says. docs/copies.md defines it."""

import numpy as np

from samedist.core.arrays import Array
from samedist.model.levels import LEVELS

# Beside the levels and the missing value, there is a code for labels that the original lacks.
CODES = LEVELS + 2
GAP_PER_BIT = 4
LARGEST_GAP = 24  # of one column, whose reach is then all 64 levels
GAP_PER_DEVIATION = 5


def gap_tables(counts: Array, categorical: Array) -> Array:
    """Return the gaps [column, query's code, other's code], from the original's counts."""
    codes = np.arange(CODES)
    apart = np.minimum(2 * np.abs(codes[:, None] - codes) + 1, LEVELS)
    unordered = np.where(codes[:, None] == codes, 1, LEVELS)
    apart[LEVELS:], apart[:, LEVELS:] = unordered[LEVELS:], unordered[:, LEVELS:]
    shares = (-(-LEVELS * counts // counts.sum(axis=1, keepdims=True))).clip(min=1)
    gap_of = np.rint(GAP_PER_BIT * np.log2(np.arange(LEVELS + 1).clip(min=1))).astype(np.uint8)
    by_kind = np.where(categorical[:, None, None], gap_of[unordered], gap_of[apart])
    return np.maximum(by_kind, gap_of[shares][:, :, None])


def linear_gaps(values: Array, levels: Array, is_label: bool) -> Array:
    """Return one column's gaps [query's code, other's code], in proportion to the values' own.

    Noise that is added to a value moves it this far, however crowded the levels are there.
    """
    gaps = np.where(np.eye(CODES), 0, LARGEST_GAP).astype(np.uint8)
    is_finite = np.isfinite(values)
    if is_label or not is_finite.any():
        return gaps
    values, levels = values[is_finite], levels[is_finite]
    values = values / (np.abs(values).max() or 1)  # their squares could overflow
    counts = np.bincount(levels)
    used = np.flatnonzero(counts)
    means = np.bincount(levels, values)[used] / counts[used]
    apart = GAP_PER_DEVIATION * np.abs(means[:, None] - means) / (values.std() or 1)
    gaps[np.ix_(used, used)] = np.rint(apart).clip(max=LARGEST_GAP)
    return gaps
