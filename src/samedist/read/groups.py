"""Splits one table into the candidates that `--group-by` names."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.core.names import Names
from samedist.read.columns.cells import ColumnError, Dialect, plain
from samedist.read.columns.column import naming, require_comparable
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
        held = None
        if stop > first + 1:
            held = [take(table.column(j), window) for j in range(len(table.names))]
        for group in range(first, stop):
            rows, start = order[bounds[group] : bounds[group + 1]], bounds[group] - bounds[first]
            yield names[group], _group(table, position, rows, held, int(start))
        first = stop


def group_numbers(table: Table, position: int) -> tuple[list[str], Array]:
    """Return the groups' names, in order of first appearance, and each row's group."""
    with naming(table, table.names[position]):
        require_comparable(column := plain(table.column(position)))
        # By spelling, and not by value: runs 1.1 and 1.10 are two.
        cells = Cells.of(column, Dialect())
        names = list(dict.fromkeys(text for text in cells.texts if text))
        numbers = {name: i for i, name in enumerate(names)}
        by_value = np.array([numbers[text] if text else -1 for text in cells.texts], np.int64)
        group_of_row = cells.distinct.by_row(by_value, -1)
        if (group_of_row < 0).any():
            raise ColumnError("an empty cell names no group.", int(np.argmin(group_of_row)))
    return names, group_of_row


def _group(
    table: Table, position: int, rows: Array, held: list[pa.ChunkedArray] | None, start: int
) -> Table:
    group = replace(table.take(rows), index=table.index | {position})
    return replace(group, column=lambda j: held[j].slice(start, len(rows))) if held else group
