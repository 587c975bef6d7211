"""Finds the columns that only lay a table out: a calendar, a panel or a designed experiment.

Every faithful table repeats those, so agreeing on them says nothing. Only the *responses* do.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array, distinct_pairs
from samedist.core.thresholds import (
    DESIGN_EVEN_STEPS_SHARE,
    DESIGN_FORESEEABLE_SHARE,
    DESIGN_GRID_SHARE,
)
from samedist.count.encoded import Encoded

# Months differ in length by this much.
UNEVEN_STEP = 0.12
# A step that is so many times the usual one has skipped a value.
LONGEST_STEP = 1.5
LEAST_ROWS = 12
# Columns are ruled out as axes on this many of their values, before any is counted in full.
PROBES = 257


class Design(NamedTuple):
    responses: Array  # columns
    # By comparison, with the last for all columns: the share of rows whose responses equal those
    # of the next row along some axis. Fresh responses match the real ones about as often.
    lagged: Array


class _Axis(NamedTuple):
    codes: Array  # by row
    ends_in_gap: Array  # by code: the next value is missing, as a day that was held out is

    def is_named_by(self, codes: Array) -> bool:
        """Tell whether some codes match its own, one to one."""
        count = len(self.ends_in_gap)
        return codes.max() + 1 == count and len(distinct_pairs(codes, self.codes)[0]) == count


class _Balanced(NamedTuple):
    """A column whose values are evenly spaced, or about equally common."""

    column: int
    values: int
    longest_step: float


def design_of(original: Original, encoded: Encoded) -> Design | None:
    """Return the table's design, if some of its columns lay it out. `encoded` is on the host."""
    n = original.rows
    columns = encoded.shape.hashed_columns
    if n < LEAST_ROWS or not columns or not (axes := _axes(original, encoded.shape.row_columns)):
        return None
    neighbours = [_neighbours([*axes[k:], *axes[:k]]) for k in range(len(axes))]
    responses = []
    differs = []
    for j in encoded.shape.row_columns.tolist():
        values = np.unique(encoded.cell_hashes[0, j, :n], return_inverse=True)[1]
        if any(axis.is_named_by(values) for axis in axes):
            continue
        if not any(_is_foreseeable(*values[pairs]) for pairs in neighbours):
            responses.append(j)
            differs.append([np.not_equal(*values[pairs]) for pairs in neighbours])
    lagged = np.full(columns + 1, 0.0 if responses else 1.0)
    for along_axis in zip(*differs, strict=True):
        changes = np.sum(along_axis, axis=0)
        shares = np.full(columns + 1, np.mean(changes == 0))
        shares[responses] = [np.mean(changes == in_column) for in_column in along_axis]
        lagged = np.maximum(lagged, shares)
    return Design(np.array(responses, np.int64), lagged)


def _neighbours(axes: list[_Axis]) -> Array:
    """Return [2, pair]: the rows that follow one another, with no gap in the first axis between."""
    order = np.lexsort([axis.codes for axis in axes])
    pairs = np.stack([order[:-1], order[1:]])
    return pairs[:, ~axes[0].ends_in_gap[axes[0].codes[pairs[0]]]]


def _axes(original: Original, columns: Array) -> list[_Axis]:
    """Return the columns whose crossing numbers the rows, if there are such."""
    balanced = sorted(_balanced(original, columns), key=lambda found: -found.values)
    if np.prod([float(found.values) for found in balanced]) < original.rows:
        return []
    axes = []
    cells = np.zeros(original.rows, np.int64)
    for j, count, longest_step in balanced:
        values, codes = np.unique(original.in_row_order(j), return_inverse=True)
        crossed = len(distinct_pairs(cells, codes)[0])
        if crossed >= DESIGN_GRID_SHARE * (cells.max() + 1) * count:
            axes.append(_Axis(codes, np.append(np.diff(values / 2) > longest_step, False)))
            cells = np.unique(cells * count + codes, return_inverse=True)[1]
        if cells.max() + 1 == original.rows:
            return axes
    return []


def _balanced(original: Original, columns: Array) -> Iterator[_Balanced]:
    """Yield the columns that could be axes. Steps are halved, so that none overflows."""
    n = original.rows
    ranks = np.linspace(0, n - 2, min(PROBES, n - 1)).astype(np.int64)
    lower, upper = np.hsplit(original.at_ranks(np.append(ranks, ranks + 1)), 2)
    for j in columns.tolist():
        grid = original.grid(j)
        if grid.count < n or not np.isfinite(grid.extremes).all():
            continue
        steps = upper[j] / 2 - lower[j] / 2
        usual = np.quantile(steps, 0.25, method="lower")  # a holdout may have taken half the days
        if usual and not grid.categorical:
            if (np.abs(steps - usual) <= UNEVEN_STEP * usual).mean() >= DESIGN_EVEN_STEPS_SHARE:
                yield _Balanced(j, len(grid.distinct[0]), LONGEST_STEP * usual)
        elif not steps.all():
            counts = np.diff(grid.distinct[1], prepend=0)
            if len(counts) > 1 and counts.mean() >= DESIGN_GRID_SHARE * counts.max():
                yield _Balanced(j, len(counts), np.inf)


def _is_foreseeable(values: Array, following: Array) -> bool:
    """Tell whether each value nearly always has the same one after it, as a weekday has."""
    span = max(values.max(), following.max()) + 1
    steps = len(values)
    pairs, counts = np.unique(values * span + following, return_counts=True)
    likeliest = np.zeros(span, np.int64)
    np.maximum.at(likeliest, pairs // span, counts)
    # A column that is mostly zero is foreseen as well by always guessing zero.
    guessed = np.bincount(following).max()
    gained = likeliest.sum() - guessed
    return bool(
        2 * np.count_nonzero(likeliest) <= steps
        and gained >= DESIGN_FORESEEABLE_SHARE * (steps - guessed)
    )
