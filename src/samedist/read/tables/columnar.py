"""Reads Parquet and Feather: whole if they fit, and else a few columns at a time."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.cache import Cache
from samedist.read.table import Table, reading
from samedist.read.tables.frames import arrow_table, index_columns
from samedist.read.tables.stored import Stored

# What a decoded cell takes, at a guess that leaves room for short text.
CELL_BYTES = 16
# Enough to spread the cost of a read, which grows with the width of the file.
WINDOW_COLUMNS = 128
_NANOSECOND_RANGE_MICROS = 2**63 // 1000

ReadColumns = Callable[[range], pa.Table]


def open_parquet(file: Stored, room: int) -> Table:
    from pyarrow import parquet

    @cache
    def opened(int96_unit: str) -> parquet.ParquetFile:
        return parquet.ParquetFile(
            file.open(),
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
            pre_buffer=False,
        )

    def read(span: range) -> pa.Table:
        wanted = [leaf for j in span for leaf in leaves[j]]
        table = opened("us").reader.read_all(wanted, use_threads=False)
        # INT96 holds nanoseconds and any year. Arrow keeps only one of the two, and wraps around.
        for i, j in enumerate(span):
            if _is_int96(opened("us"), table.column(i), leaves[j]) and _fits_ns(table.column(i)):
                exact = opened("ns").reader.read_all(leaves[j], use_threads=False)
                table = table.set_column(i, exact.field(0), exact.column(0))
        return table

    with reading(file.label, "Parquet"):
        schema = opened("us").schema_arrow
        leaves: list[range] = []
        for field in schema:
            start = leaves[-1].stop if leaves else 0
            leaves.append(range(start, start + _leaf_count(field.type)))
        return _table(file.label, "Parquet", schema, opened("us").metadata.num_rows, read, room)


def _leaf_count(kind: pa.DataType) -> int:
    """Count the Parquet columns that store this type, several for a nested one."""
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(i).type) for i in range(kind.num_fields)) or 1


def _is_int96(file: Any, column: pa.ChunkedArray, leaves: range) -> bool:
    is_timestamp = pa.types.is_timestamp(column.type)
    return is_timestamp and file.schema.column(leaves[0]).physical_type == "INT96"


def _fits_ns(micros: pa.ChunkedArray) -> bool:
    return (pc.max(pc.abs(micros.cast(pa.int64()))).as_py() or 0) < _NANOSECOND_RANGE_MICROS


def open_feather(file: Stored, room: int) -> Table:
    """Open Arrow's IPC format: the file, which is Feather, or the stream."""
    with file.open() as stream:
        open_ipc = pa.ipc.open_file if stream.read(6) == b"ARROW1" else pa.ipc.open_stream

    def read(span: range) -> pa.Table:
        options = pa.ipc.IpcReadOptions(included_fields=list(span), use_threads=False)
        with file.open() as stream:
            return open_ipc(stream, options=options).read_all()

    with reading(file.label, "Feather"):
        with file.open() as stream:
            schema = open_ipc(stream).schema
        rows = len(read(range(1))) if len(schema) else 0
        return _table(file.label, "Feather", schema, rows, read, room)


def _table(
    label: str, form: str, schema: pa.Schema, rows: int, read: ReadColumns, room: int
) -> Table:
    def checked(span: range) -> pa.Table:
        with reading(label, form):
            table = read(span)
            table.validate(full=True)
            return table

    every = range(len(schema))
    fitting = room // (CELL_BYTES * max(rows, 1))
    if fitting >= len(every):
        return arrow_table(checked(every).replace_schema_metadata(schema.metadata), label)
    width = max(1, min(WINDOW_COLUMNS, fitting // 2))
    windows = Cache(most=2)  # since threads ask for neighbours out of order
    one_read_at_a_time = threading.Lock()

    def column(j: int) -> pa.ChunkedArray:
        span = every[j - j % width :][:width]
        with one_read_at_a_time:
            if width == 1:  # even one may be more than there is room to keep
                return checked(span).column(0)
            return windows.get(span, lambda: checked(span)).column(j % width)

    return Table(label, schema.names, rows, column, index=index_columns(schema), schema=schema)
