"""Finds the columns that only lay a table out: a calendar, a panel or a designed experiment.

Every faithful table repeats those, so agreeing on them says nothing. Only the *responses* do.
"""

from typing import NamedTuple

import numpy as np

from samedist.backends.encoded import Encoded
from samedist.core.arrays import Array
from samedist.reading.original import Original

# How much of a grid must be there, of a calendar's steps be even, and of a column be foreseeable.
MOST_OF_A_GRID, EVEN_STEPS, FORESEEABLE = 0.8, 0.4, 0.9
# Months differ in length by this much.
UNEVEN_STEP = 0.12
LEAST_ROWS = 12
# Columns are ruled out as axes on this many of their values, before any is counted in full.
PROBES = 257


class Design(NamedTuple):
    responses: Array  # columns
    # By comparison, with the last for all columns: the share of rows whose responses equal those
    # of the next row along some axis. Fresh responses match the real ones about as often.
    lagged: Array


def design_of(original: Original, encoded: Encoded) -> Design | None:
    n, columns = original.rows, encoded.shape.hashed_columns
    if n < LEAST_ROWS or not columns or not (axes := _axes(original, encoded.shape.row_columns)):
        return None
    orders = [np.lexsort([*axes[k:], *axes[:k]]) for k in range(len(axes))]
    responses, differs = [], []
    for j in encoded.shape.row_columns.tolist():
        values = np.unique(encoded.cell_hashes[0, j, :n], return_inverse=True)[1]
        is_axis = any(_pairs(values, axis) == axis.max() + 1 == values.max() + 1 for axis in axes)
        if not is_axis and not any(_is_foreseeable(values[order]) for order in orders):
            responses.append(j)
            differs.append([np.diff(values[order]) != 0 for order in orders])
    changes = np.sum(differs, axis=0) if differs else np.zeros((1, 1))
    lagged = np.full(columns + 1, (changes == 0).mean(axis=1).max())
    for j, in_column in zip(responses, differs, strict=True):
        lagged[j] = (changes == in_column).mean(axis=1).max()
    return Design(np.array(responses, np.int64), lagged)


def _axes(original: Original, columns: Array) -> list[Array]:
    """Return the codes of the columns whose crossing numbers the rows, if there are such."""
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
                balanced.append((len(grid.distinct[0]), j))
        elif not steps.all():
            counts = np.diff(grid.distinct[1], prepend=0)
            if len(counts) > 1 and counts.mean() >= MOST_OF_A_GRID * counts.max():
                balanced.append((len(counts), j))
    balanced.sort(key=lambda entry: -entry[0])
    if np.prod([float(count) for count, _ in balanced]) < n:
        return []
    axes, cells = [], np.zeros(n, np.int64)
    for count, j in balanced:
        codes = np.unique(original.in_row_order(j), return_inverse=True)[1]
        if _pairs(cells, codes) >= MOST_OF_A_GRID * (cells.max() + 1) * count:
            axes.append(codes)
            cells = np.unique(cells * count + codes, return_inverse=True)[1]
        if cells.max() + 1 == n:
            return axes
    return []


def _pairs(first: Array, second: Array) -> int:
    return len(np.unique(first * (second.max() + 1) + second))


def _is_foreseeable(values: Array) -> bool:
    """Tell whether each value nearly always has the same one after it, as a weekday has."""
    distinct = values.max() + 1
    pairs, counts = np.unique(values[:-1] * distinct + values[1:], return_counts=True)
    likeliest = np.zeros(distinct, np.int64)
    np.maximum.at(likeliest, pairs // distinct, counts)
    # A column that is mostly zero is foreseen as well by always guessing zero.
    guessed, steps = np.bincount(values[1:]).max(), len(values) - 1
    gained = likeliest.sum() - guessed
    return bool(2 * distinct <= len(values) and gained >= FORESEEABLE * (steps - guessed))
