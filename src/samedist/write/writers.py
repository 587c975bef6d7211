"""Writes a result in the format that a path's extension names."""

import json
from pathlib import Path
from typing import IO

import pyarrow as pa

from samedist.core.files import atomic, check_outputs
from samedist.core.signals import uninterrupted
from samedist.results.record import Record
from samedist.write.document import as_plain
from samedist.write.tabular import to_arrow, write_csv, write_parquet

TABLE_SUFFIXES = (".csv", ".parquet")
SUFFIXES = (".json", *TABLE_SUFFIXES, ".html", ".xml")


def save(record: Record, path: Path, inputs: list[Path]) -> None:
    check_outputs([path], inputs, SUFFIXES)
    with uninterrupted(), atomic(path) as file:
        write(record, path.suffix.lower().removeprefix("."), file)


def save_table(table: pa.Table, path: Path) -> None:
    with uninterrupted(), atomic(path) as file:
        (write_csv if path.suffix.lower() == ".csv" else write_parquet)(table, file)


def write(record: Record, form: str, file: IO[bytes]) -> None:
    if form == "json":
        file.write(json.dumps(as_plain(record), allow_nan=False).encode() + b"\n")
    elif form == "csv":
        write_csv(to_arrow(record), file)
    elif form == "parquet":
        write_parquet(to_arrow(record), file)
    elif form == "xml":
        from samedist.write.junit import junit_xml

        file.write(junit_xml(record))
    else:
        from samedist.write.report import html_report

        file.write(html_report(record).encode())
