"""Writes a table's rows to a file."""

import io
import re
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.code.original import Original
from samedist.core.errors import InputError, quoted
from samedist.core.files import atomic
from samedist.options.settings import Settings
from samedist.read.columns.cells import ticks_a_second
from samedist.read.columns.dates import DAY_SECONDS, NANOS
from samedist.read.table import Table
from samedist.write.cleaned.typed import stored_names, typed

SUFFIXES = (".csv", ".tsv", ".parquet")
ROWS_AT_ONCE = 10_000
_TEXT = pa.large_string()


def save_rows(table: Table, path: Path, original: Original, settings: Settings) -> None:
    """Write Parquet, or text with the separator and the encoding of the file that was read."""
    with atomic(path) as file:
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            try:
                parquet.write_table(typed(table, original, settings), file)
            except pa.ArrowNotImplementedError as error:
                raise InputError(f"Parquet cannot hold {table.label}: {error}") from None
        elif path.suffix.lower() == ".tsv":
            _write_text(table, file, "\t")
        else:
            _write_text(table, file, (table.separator or "").strip() or ",")


def _write_text(table: Table, file: IO[bytes], separator: str) -> None:
    names = stored_names(table)
    columns = [_as_text(table, j) for j in range(len(names))]
    text = io.TextIOWrapper(file, table.encoding, newline="")
    try:
        if table.named:
            text.write(_lines([pa.array([name or None], _TEXT) for name in names], separator))
        for start in range(0, table.rows, ROWS_AT_ONCE):
            text.write(_lines([cells.slice(start, ROWS_AT_ONCE) for cells in columns], separator))
    except UnicodeEncodeError:
        problem = f"{table.label} has characters that {table.encoding} lacks. Write .parquet."
        raise InputError(problem) from None
    finally:
        text.detach()


def _lines(columns: list[pa.ChunkedArray], separator: str) -> str:
    """Join cells into lines. The csv module would not quote a lone CR, nor tell "" from null."""
    is_alone = len(columns) == 1
    # Alone, an empty or blank cell would make a blank line, and any separator a second column.
    special = r'^\s*$|[",;|\s]' if is_alone else rf'^$|^ |["\r\n{re.escape(separator)}]'
    quote = pa.scalar('"', _TEXT)
    nothing = pa.scalar("", _TEXT)

    def written(cells: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = cells.fill_null(nothing) if is_alone else cells
        doubled = pc.replace_substring(cells, '"', '""')
        in_quotes = pc.binary_join_element_wise(quote, doubled, quote, nothing)
        return pc.if_else(pc.match_substring_regex(cells, special), in_quotes, cells)

    between = pa.scalar(separator, _TEXT)
    lines = pc.binary_join_element_wise(*map(written, columns), between, null_handling="replace")
    return "\n".join([*lines.to_pylist(), ""])


def _as_text(table: Table, j: int) -> pa.ChunkedArray:
    cells = table.column(j)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if pa.types.is_duration(kind):
        return _spans_as_text(cells)
    if isinstance(kind, pa.UuidType):
        return pa.chunked_array([[key and str(key) for key in cells.to_pylist()]], _TEXT)
    field = table.schema.field(j) if table.schema and j < len(table.schema) else None
    # The storage of an extension, such as pandas' periods, is not what its cells mean.
    is_extension = isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.JsonType)
    is_extension |= b"ARROW:extension:name" in ((field and field.metadata) or {})
    try:
        text = None if is_extension else cells.cast(_TEXT)
    except pa.ArrowException:
        text = None
    if text is None:
        name = quoted(table.names[j])
        raise InputError(f"{table.label}: text cannot hold the column {name}. Write .parquet.")
    if pa.types.is_floating(kind):  # so that it is not read back as integers
        return pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    return text


def _spans_as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell durations as pandas does: `2 days 03:00:00`, or `-1 days +23:00:00`."""
    a_second = ticks_a_second(cells.type)
    days, rest = np.divmod(cells.cast(pa.int64()).fill_null(0).to_numpy(), DAY_SECONDS * a_second)
    clock = pa.array(rest * (NANOS // a_second), pa.time64("ns")).cast(_TEXT)
    text = pc.binary_join_element_wise(
        pa.array(days, mask=np.asarray(cells.is_null())).cast(_TEXT),
        pc.replace_substring_regex(clock, r"(\.000000000|000000|000)$", ""),
        pa.array(np.where(days < 0, " days +", " days "), _TEXT),
    )
    return pa.chunked_array([text])
