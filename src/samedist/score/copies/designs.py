"""Finds the columns that only lay a table out: a calendar, a panel or a designed experiment.

Every faithful table repeats those, so agreeing on them says nothing. Only the *responses* do.
"""

from typing import NamedTuple

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.count.encoded import Encoded

# How much of a grid must be there, of a calendar's steps be even, and of a column be foreseeable.
MOST_OF_A_GRID, EVEN_STEPS, FORESEEABLE = 0.8, 0.4, 0.9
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


def design_of(original: Original, encoded: Encoded) -> Design | None:
    n, columns = original.rows, encoded.shape.hashed_columns
    if n < LEAST_ROWS or not columns or not (axes := _axes(original, encoded.shape.row_columns)):
        return None
    neighbours = [_neighbours([*axes[k:], *axes[:k]]) for k in range(len(axes))]
    responses, differs = [], []
    for j in encoded.shape.row_columns.tolist():
        values = np.unique(encoded.cell_hashes[0, j, :n], return_inverse=True)[1]
        count = values.max() + 1
        is_axis = any(_pairs(values, axis.codes) == len(axis.ends_in_gap) == count for axis in axes)
        if not is_axis and not any(_is_foreseeable(*values[pairs]) for pairs in neighbours):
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
    n, balanced = original.rows, []
    ranks = np.linspace(0, n - 2, min(PROBES, n - 1)).astype(np.int64)
    lower, upper = np.hsplit(original.at_ranks(np.append(ranks, ranks + 1)), 2)
    for j in columns.tolist():
        grid = original.prepared[j][0]
        if grid.count < n or not np.isfinite(grid.extremes).all():
            continue
        steps = upper[j] / 2 - lower[j] / 2
        usual = np.quantile(steps, 0.25, method="lower")  # a holdout may have taken half the days
        if usual and not grid.categorical:
            if (np.abs(steps - usual) <= UNEVEN_STEP * usual).mean() >= EVEN_STEPS:
                balanced.append((len(grid.distinct[0]), j, LONGEST_STEP * usual))
        elif not steps.all():
            counts = np.diff(grid.distinct[1], prepend=0)
            if len(counts) > 1 and counts.mean() >= MOST_OF_A_GRID * counts.max():
                balanced.append((len(counts), j, np.inf))
    balanced.sort(key=lambda entry: -entry[0])
    if np.prod([float(count) for count, _, _ in balanced]) < n:
        return []
    axes, cells = [], np.zeros(n, np.int64)
    for count, j, longest in balanced:
        values, codes = np.unique(original.in_row_order(j), return_inverse=True)
        if _pairs(cells, codes) >= MOST_OF_A_GRID * (cells.max() + 1) * count:
            axes.append(_Axis(codes, np.append(np.diff(values / 2) > longest, False)))
            cells = np.unique(cells * count + codes, return_inverse=True)[1]
        if cells.max() + 1 == n:
            return axes
    return []


def _pairs(first: Array, second: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(first * (second.max() + 1) + second))))


def _is_foreseeable(values: Array, following: Array) -> bool:
    """Tell whether each value nearly always has the same one after it, as a weekday has."""
    span, steps = max(values.max(), following.max()) + 1, len(values)
    pairs, counts = np.unique(values * span + following, return_counts=True)
    likeliest = np.zeros(span, np.int64)
    np.maximum.at(likeliest, pairs // span, counts)
    # A column that is mostly zero is foreseen as well by always guessing zero.
    guessed = np.bincount(following).max()
    gained = likeliest.sum() - guessed
    return bool(
        2 * np.count_nonzero(likeliest) <= steps and gained >= FORESEEABLE * (steps - guessed)
    )
