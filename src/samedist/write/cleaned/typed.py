"""A table in Arrow's types: those that it was stored with, or that its text stands for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.code.matching import match_columns
from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.errors import InputError
from samedist.options.settings import Settings
from samedist.read.columns import units
from samedist.read.columns.cells import ColumnError, is_float, is_text, matches, tidy, try_cast
from samedist.read.columns.column import Column, dialect_of
from samedist.read.columns.numbers import read_numbers
from samedist.read.table import Table

# What text may be, by how all its cells are spelled. Leading zeros and long digits make labels.
_SPELLINGS = (
    (r"-?(0|[1-9]\d*)", pa.int64()),
    (r"-?((0|[1-9]\d{0,14})|(0|[1-9]\d*)(\.\d+|(\.\d+)?e[+-]?\d+)|inf)", pa.float64()),
    ("true|false", pa.bool_()),
    (r"\d{4}-\d\d-\d\d", pa.date32()),
    (r"\d{4}-.*", pa.timestamp("us")),
    (r"\d{4}-.*", pa.timestamp("ns")),
    (r"\d{4}-.*(z|\+00:?00)", pa.timestamp("us", "UTC")),
)


def stored_names(table: Table) -> list[str]:
    """Return the names as they were written, and then those of a folder's partitions."""
    if table.holds_nested_text:
        raise InputError(
            f"{table.label} has lists or objects in its cells, which cannot be written back. "
            "Save it as Parquet first."
        )
    return [*table.header, *table.names[len(table.header) :]]


def compared_columns(table: Table, original: Original) -> dict[int, Column]:
    """Return the original's columns, by their positions in the table."""
    names = table.names if table.named else None
    positions = match_columns(original, table.label, names, len(table.names), table.index)[0]
    return {j: original.columns[place] for place, j in enumerate(positions) if j >= 0}


def with_column(table: Table, position: int, cells: pa.ChunkedArray) -> Table:
    return replace(table, column=lambda j: cells if j == position else table.column(j))


def values_of(table: Table, position: int, column: Column, settings: Settings) -> Array:
    return column.read(table, position, settings, [], {})


def typed(table: Table, original: Original, settings: Settings) -> pa.Table:
    """Return the table with types. Text gets one only where it then reads as it did."""
    names = stored_names(table)
    compared = compared_columns(table, original)
    if not table.schema and len(set(names)) < len(names):
        names = table.names  # pandas cannot read a Parquet file whose names repeat
    stored = list(table.schema or ())
    fields = []
    columns = []
    for j, name in enumerate(names):
        cells = table.column(j)
        if j < len(stored) and stored[j].type == cells.type:
            fields.append(stored[j])
        else:
            cells = _from_text(table, j, compared.get(j), settings) if is_text(cells) else cells
            fields.append(pa.field(name, cells.type))
        columns.append(cells if j in compared else without_unused_labels(cells))
    # Other writers' notes may tell of the rows that were dropped.
    notes = (table.schema and table.schema.metadata) or {}
    schema = pa.schema(fields, {key: note for key, note in notes.items() if key == b"pandas"})
    return pa.table(columns, schema=schema)


def without_unused_labels(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Clear a dictionary of what no row has, as the real key of a dropped row would stay in it."""
    if not pa.types.is_dictionary(kind := cells.type):
        return cells
    whole = cells.combine_chunks()
    used = pc.unique(whole.indices).drop_null().sort()
    indices = pc.index_in(whole.indices, used).cast(kind.index_type)
    labels = whole.dictionary.take(used)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, labels, ordered=kind.ordered)])


def _from_text(table: Table, j: int, column: Column | None, settings: Settings) -> pa.ChunkedArray:
    for cells in _readings(table, j, column, settings):
        if not column:
            return cells
        with suppress(InputError):
            as_text = values_of(table, j, column, settings)
            as_typed = values_of(with_column(table, j, cells), j, column, settings)
            if np.array_equal(as_text, as_typed, equal_nan=True):
                return cells
    return table.column(j)


def _readings(
    table: Table, j: int, column: Column | None, settings: Settings
) -> Iterator[pa.ChunkedArray]:
    """Yield what a column of text could be. A number that stands for a missing value is kept."""
    dialect = dialect_of(table, settings, None, column.decimal_mark if column else None)
    dialect = replace(dialect, missing=tuple(w for w in dialect.missing if not is_float(w)))
    text = tidy(table.column(j), dialect)
    filled = text.drop_null()
    if not len(filled) and not (column and column.kind == "numeric"):
        return
    is_settled = column or dialect.file_mark != ","  # else 1.234 may be over a thousand
    for spelling, kind in _SPELLINGS:
        fits = matches(filled, spelling).all() and (is_settled or kind != pa.float64())
        if fits and (cells := try_cast(text, kind)) is not None:
            yield cells
    if column and column.kind == "numeric" and not column.integers:
        with suppress(ColumnError):
            numbers = read_numbers(text, dialect)
            # A unit would be lost, and so would words such as yes and no.
            if numbers.unit in (None, units.FRACTION) and matches(filled, r".*(\d|inf).*").all():
                yield pa.chunked_array([pa.array(numbers.values, from_pandas=True)])
