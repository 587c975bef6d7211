"""Splits one table into the candidates that `--group-by` names."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array, offsets_of
from samedist.read.columns.cells import ColumnError, Dialect
from samedist.read.columns.column import comparable_cells
from samedist.read.columns.labels import Cells
from samedist.read.table import Table, take


def split_groups(table: Table, column: str, values_at_once: int) -> Iterator[tuple[str, Table]]:
    """Yield groups in order of first appearance. Those that fit together share one read."""
    position = table.position(column, "--group-by")
    table = replace(table, index=table.index | {position})
    names, groups = zip(*group_rows(table, position).items(), strict=True)
    bounds = offsets_of(groups)
    rows_at_once = values_at_once // len(table.names)
    first = 0
    while first < len(names):
        stop = max(first + 1, int(bounds.searchsorted(bounds[first] + rows_at_once, "right")) - 1)
        if stop == first + 1:
            yield names[first], table.take(groups[first])
        else:
            window = np.concatenate(groups[first:stop])
            held = [take(table.column(j), window) for j in range(len(table.names))]
            for group in range(first, stop):
                part = table.take(groups[group])
                start = int(bounds[group] - bounds[first])
                yield names[group], replace(part, column=partial(_sliced, held, start, part.rows))
        first = stop


def group_rows(table: Table, position: int) -> dict[str, Array]:
    """Return each group's rows by its name, in order of first appearance."""
    with comparable_cells(table, position) as column:
        # By spelling, and not by value: runs 1.1 and 1.10 are two.
        cells = Cells.of(column, Dialect())
        names = list(dict.fromkeys(text for text in cells.texts if text))
        numbers = {name: i for i, name in enumerate(names)}
        by_value = np.array([numbers[text] if text else -1 for text in cells.texts], np.int64)
        group_of_row = cells.distinct.by_row(by_value, -1)
        if (group_of_row < 0).any():
            raise ColumnError("an empty cell names no group.", int(np.argmin(group_of_row)))
    bounds = np.cumsum(np.bincount(group_of_row))[:-1]
    return dict(zip(names, np.split(np.argsort(group_of_row, kind="stable"), bounds), strict=True))


def _sliced(held: list[pa.ChunkedArray], start: int, rows: int, j: int) -> pa.ChunkedArray:
    return held[j].slice(start, rows)
