"""A result as one long table, for Arrow, pandas, CSV and Parquet."""

from typing import IO

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.explain.entries import Entry
from samedist.explain.findings import findings_of
from samedist.results.metrics import DType
from samedist.results.record import Record, StudyRow
from samedist.results.saving import plain
from samedist.results.scores import Scores
from samedist.score.fields import Fields
from samedist.write.text import spreadsheet_safe

_STUDY_SCHEMA = pa.schema(
    {
        "size": pa.int64(),
        "column": pa.string(),
        "metric": pa.string(),
        "threshold": pa.float64(),
        "candidate": pa.string(),
        "power": pa.float64(),
        "holdout_power": pa.float64(),
    }
)


def to_arrow(record: Record) -> pa.Table:
    if record.study is not None:
        table = _study_table(record.study)
        table = table if record.holdout else table.drop_columns("holdout_power")
    else:
        table = _score_table(record, record.scores)
        if record.holdout:
            parts = [(table, False), (_score_table(record, record.holdout), True)]
            marked = [
                rows.append_column("holdout", pa.repeat(mark, len(rows))) for rows, mark in parts
            ]
            table = pa.concat_tables(marked, promote_options="default")
    if not record.complete:
        table = table.append_column("complete", pa.repeat(False, len(table)))
    return table


def write_csv(table: pa.Table, file: IO[bytes]) -> None:
    from pyarrow import csv

    for j, column in enumerate(table.columns):
        if column.type == pa.string():
            encoded = column.combine_chunks().dictionary_encode()
            safe = pa.array(map(spreadsheet_safe, encoded.dictionary.to_pylist()), pa.string())
            table = table.set_column(j, table.column_names[j], safe.take(encoded.indices))
    csv.write_csv(table, file)


def write_parquet(table: pa.Table, file: IO[bytes]) -> None:
    from pyarrow import parquet

    parquet.write_table(table, file)


def _score_table(record: Record, scores: Scores) -> pa.Table:
    """Make a row for each candidate and column; or one, with its error, if it was not read."""
    order = np.array(scores.listing_order(), np.intp)
    readable = scores.readable
    scored = order[readable[order]]
    unread = order[~readable[order]]
    width = len(record.columns)
    declared = Fields.of(record)
    rows = np.concatenate([np.repeat(scored, width), unread])
    columns = np.concatenate([np.tile(np.arange(width), len(scored)), np.zeros_like(unread)])
    of_column = pa.array(columns, mask=~readable[rows])
    fields = {
        "candidate": pa.array(scores.names, pa.string()).take(rows),
        "column": pa.array(record.column_names, pa.string()).take(of_column),
        "kind": pa.array([column.kind for column in record.columns]).take(of_column),
    }
    fields |= {
        name: _array(declared.by_column[name].dtype, values[rows, columns])
        for name, values in scores.by_column.items()
    }
    for name, values in scores.by_candidate.items():
        field = declared.by_candidate[name]
        if not field.parts:
            heading = f"candidate_{name}" if name in fields else name
            fields[heading] = _array(field.dtype, values[rows])
    told = _findings(record, scores)[rows, columns]
    return pa.table(fields | {"findings": pa.array(told, pa.string())})


def _findings(record: Record, scores: Scores) -> Array:
    """Return [candidate, column]: the sentences about that column, or about the whole table."""
    told = np.full((len(scores), len(record.columns)), None)
    places = {name: j for j, name in enumerate(record.column_names)}
    has_any = (scores.by_column["differs"] == 1).any(axis=1).tolist()
    for i in (i for i, name in enumerate(scores.names) if has_any[i] or name in scores.findings):
        for finding in findings_of(Entry(record, scores, i)):
            named = [places[name] for name in finding.columns if name in places]
            for j in named or places.values():
                told[i, j] = f"{told[i, j]} {finding.text}" if told[i, j] else finding.text
    return told


def _array(dtype: DType, values: Array) -> pa.Array:
    if dtype is DType.NAMES:
        return pa.array(
            [None if names is None else ", ".join(names) for names in values], pa.string()
        )
    if dtype is DType.TEXT:
        return pa.array(values, pa.string())
    kind = {DType.INTEGER: pa.int64(), DType.BOOL: pa.bool_(), DType.FLOAT: pa.float64()}[dtype]
    return pa.array(values, from_pandas=True).cast(kind)


def _study_table(study: list[StudyRow]) -> pa.Table:
    rows = [
        {**plain(entry), "candidate": name, "power": power}
        for entry in study
        for name, power in ([*entry.power.items()] if entry.power else [(None, None)])
    ]
    return pa.Table.from_pylist(rows, _STUDY_SCHEMA)
