"""Reads JSON lines. Values stay text until their column has a kind, as in a CSV file.

Arrow's reader refuses the NaN that Python writes, and a column that holds both 1 and "NA".
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from samedist.core.errors import InputError
from samedist.core.limits import MAX_CELLS_PER_VALUE, MAX_SPARSE_CELLS
from samedist.core.process_limits import free_memory
from samedist.read.table import Table, check_shape
from samedist.read.tables.text_file import LINE_CHARACTERS, TextFile

BATCH_ROWS = 2000
_BLOCK = 1 << 16  # characters read at once
_BYTES_PER_CHARACTER = 16  # once it is decoded
_ADVICE = (
    "Write one whole object on each line, one for each row, as pandas does with "
    "to_json(orient='records', lines=True, date_format='iso')."
)
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(file: TextFile) -> Table:
    objects = _objects(file)
    batches: list[pa.Table] = []
    keys: set[str] = set()
    nested: set[str] = set()
    rows_read = 0
    values = 0
    while rows := list(islice(objects, BATCH_ROWS)):
        names = dict.fromkeys(name for row in rows for name in row)
        keys.update(names)
        rows_read += len(rows)
        values += sum(map(len, rows))
        if rows_read * len(keys) > max(MAX_SPARSE_CELLS, MAX_CELLS_PER_VALUE * values):
            raise InputError(
                f"{file.label}: the first {rows_read:,} objects have {len(keys):,} different keys, "
                "and each has few of them. Give every object the same keys, one for each column."
            )
        columns = {}
        for name in names:
            cells = [row.get(name) for row in rows]
            if not {list, dict}.isdisjoint(map(type, cells)):
                nested.add(name)
            columns[name] = pa.array([c if c is None else str(c) for c in cells], pa.string())
        batches.append(pa.table(columns))
    check_shape(file.label, rows_read, len(keys) or 1)
    if rows_read == 1 and nested:
        raise InputError(f"{file.label} is one object of lists or objects, not rows. {_ADVICE}")
    table = pa.concat_tables(batches, promote_options="default")

    def column(j: int) -> pa.ChunkedArray:
        if table.field(j).name in nested:  # so that it is treated like a nested column of Parquet
            return pa.chunked_array([pa.repeat(pa.scalar([], pa.list_(pa.string())), len(table))])
        return table.column(j)

    return Table(
        file.label,
        table.column_names,
        len(table),
        column,
        decimal_mark=".",
        holds_nested_text=bool(nested),
    )


def _objects(file: TextFile) -> Iterator[dict[str, Any]]:
    # pandas writes its records as one array, unless it is told otherwise.
    most = LINE_CHARACTERS
    if file.stored.suffix == ".json":
        most = max(most, free_memory() // _BYTES_PER_CHARACTER)
    with file.open() as text:
        for number, line in enumerate(iter(lambda: text.readline(most), ""), 1):
            if line.strip() == "[":
                line += "".join(islice(iter(lambda: text.read(_BLOCK), ""), most // _BLOCK + 1))
            if len(line) >= most:
                raise InputError(
                    f"{file.label}, line {number} is over {most:,} characters long. {_ADVICE}"
                )
            if not line.strip() or line.startswith(("```", "//")):
                continue
            try:
                value = _DECODER.decode(line)
            except json.JSONDecodeError:
                value = None
            for row in value if isinstance(value, list) else [value]:
                if not isinstance(row, dict):
                    raise InputError(f"{file.label}, line {number} is not a JSON object. {_ADVICE}")
                yield row
