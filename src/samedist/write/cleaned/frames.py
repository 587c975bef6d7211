"""Returns some of a candidate's rows as the kind of object that it was given as."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.options.settings import Settings, TableLike
from samedist.read.table import Table
from samedist.read.tables.frames import is_column, is_frame, is_lazy, is_of
from samedist.write.cleaned.typed import compared_columns, typed, without_unused_labels


def as_given(
    candidate: TableLike,
    table: Table,
    kept: Array,
    changed: Collection[int],
    original: Original,
    settings: Settings,
) -> TableLike:
    """Return the `kept` rows, which `table` holds with its `changed` columns mended.

    A file, or a kind of object that cannot be made anew, gives an Arrow table.
    """
    mended = {j: table.column(j) for j in changed}
    if is_lazy(candidate) and is_of("polars", candidate):
        # Its query is not run again, as it may give other rows than those that were checked.
        schema = candidate.collect_schema()
        columns = [without_unused_labels(table.column(j)) for j in range(len(schema))]
        return type(candidate)(pa.table(columns, schema.names())).cast(schema)
    if fields := getattr(getattr(candidate, "dtype", None), "names", None):
        records = candidate[kept]
        for j, cells in mended.items():
            _fill(records[fields[j]], cells)
        return records
    if is_column(candidate):
        return _column(candidate, kept, mended.get(0))
    if isinstance(candidate, Mapping):
        named = enumerate(candidate.items())
        return {name: _column(column, kept, mended.get(j)) for j, (name, column) in named}
    if isinstance(candidate, list | tuple):
        rows = [candidate[row] for row in kept.tolist()]
        for j, cells in mended.items():
            pairs = zip(rows, cells.to_pylist(), strict=True)
            rows = [row if cell is None else [*row[:j], cell, *row[j + 1 :]] for row, cell in pairs]
        return rows
    if is_of("pandas", candidate):
        frame = candidate.iloc[kept].copy()
        compared = compared_columns(table, original)
        for j, (_, column) in enumerate(candidate.items()):
            if j in mended:
                frame.isetitem(j, _column(column, kept, mended[j]).array)
            elif j not in compared and column.dtype == "category":  # they may be real keys
                frame.isetitem(j, frame.iloc[:, j].array.remove_unused_categories())
        return frame
    if is_of("polars", candidate):
        return type(candidate)([_column(c, kept, mended.get(j)) for j, c in enumerate(candidate)])
    if hasattr(candidate, "shape") and not is_frame(candidate):
        array = candidate[kept.tolist()]
        for j, cells in mended.items():
            _fill(array[:, j], cells)
        return array
    whole = typed(table, original, settings)
    return whole.combine_chunks().to_batches()[0] if type(candidate) is pa.RecordBatch else whole


def _column(given: Any, kept: Array, mended: pa.ChunkedArray | None) -> Any:
    if isinstance(given, pa.Array | pa.ChunkedArray):
        if mended is None:
            return given.take(kept)
        return mended.combine_chunks() if isinstance(given, pa.Array) else mended
    if isinstance(given, list | tuple | range):
        cells = [given[row] for row in kept.tolist()]
        if mended is None:
            return cells
        pairs = zip(cells, mended.to_pylist(), strict=True)
        return [old if new is None else new for old, new in pairs]
    column = given.iloc[kept] if hasattr(given, "iloc") else given[kept.tolist()]
    if mended is None:
        return column
    if hasattr(given, "iloc"):
        column = column.copy()
        column.iloc[np.flatnonzero(mended.is_valid())] = mended.drop_null().to_pylist()
    elif hasattr(given, "to_arrow"):
        column = type(given)(given.name, mended).cast(given.dtype)
    else:
        _fill(column, mended)
    return column


def _fill(line: Any, cells: pa.ChunkedArray) -> None:
    """Overwrite the values of an array of NumPy, CuPy or PyTorch."""
    library = sys.modules[type(line).__module__.partition(".")[0]]
    values = library.asarray(np.array(cells.drop_null().to_numpy()))
    values = values.to(line.device) if hasattr(values, "to") else values
    line[np.flatnonzero(cells.is_valid()).tolist()] = values
