"""Splits one table into the candidates that `--group-by` names."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.core.names import Names
from samedist.read.columns.cells import ColumnError, Dialect
from samedist.read.columns.column import comparable_cells, naming
from samedist.read.columns.labels import Cells
from samedist.read.table import Table, take


def split_groups(table: Table, column: str, values_at_once: int) -> Iterator[tuple[str, Table]]:
    """Yield groups in order of first appearance. Those that fit together share one read."""
    position = Names(table.names).require(column, "--group-by", table.label)
    names, group_of_row = group_numbers(table, position)
    order = np.argsort(group_of_row, kind="stable")
    bounds = np.cumsum([0, *np.bincount(group_of_row)])
    rows_at_once = values_at_once // len(table.names)
    first = 0
    while first < len(names):
        stop = max(first + 1, int(bounds.searchsorted(bounds[first] + rows_at_once, "right")) - 1)
        window = order[bounds[first] : bounds[stop]]
        if stop > first + 1:
            held = [take(table.column(j), window) for j in range(len(table.names))]
        for group in range(first, stop):
            part = table.take(order[bounds[group] : bounds[group + 1]])
            if stop > first + 1:
                start = int(bounds[group] - bounds[first])
                part = replace(part, column=_sliced(held, start, part.rows))
            yield names[group], replace(part, index=table.index | {position})
        first = stop


def group_numbers(table: Table, position: int) -> tuple[list[str], Array]:
    """Return the groups' names, in order of first appearance, and each row's group."""
    column = comparable_cells(table, position)
    with naming(table, table.names[position]):
        # By spelling, and not by value: runs 1.1 and 1.10 are two.
        cells = Cells.of(column, Dialect())
        names = list(dict.fromkeys(text for text in cells.texts if text))
        numbers = {name: i for i, name in enumerate(names)}
        by_value = np.array([numbers[text] if text else -1 for text in cells.texts], np.int64)
        group_of_row = cells.distinct.by_row(by_value, -1)
        if (group_of_row < 0).any():
            raise ColumnError("an empty cell names no group.", int(np.argmin(group_of_row)))
    return names, group_of_row


def _sliced(held: list[pa.ChunkedArray], start: int, rows: int) -> Callable[[int], pa.ChunkedArray]:
    return lambda j: held[j].slice(start, rows)
