"""Opens a file by its extension."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from samedist.core.errors import InputError
from samedist.options.file_rules import name_for
from samedist.options.settings import Settings
from samedist.read.table import EmptyError, KnownNames, Stack, Table, reading
from samedist.read.tables.columnar import open_feather, open_parquet
from samedist.read.tables.databases import DATABASES, read_database
from samedist.read.tables.delimited import read_delimited
from samedist.read.tables.frames import from_array
from samedist.read.tables.json_lines import read_json_lines
from samedist.read.tables.statistical import STATISTICAL, read_statistical
from samedist.read.tables.stored import COMPRESSED, Piped, Stored, unpacked
from samedist.read.tables.text_file import as_text

TEXT = (".csv", ".tsv", ".tab", ".psv")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
FEATHER = (".feather", ".arrow", ".arrows", ".ipc")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = {
    "an SPSS portable file": (".por",),
    "a SAS catalogue of formats": (".sas7bcat",),
    "an ARFF file": (".arff",),
    "an R data file": (".rds", ".rda", ".rdata"),
    "a pickle": (".pkl", ".pickle"),
    "an archive of arrays": (".npz",),
    "an archive": (".tar", ".tgz", ".7z", ".rar"),
    "an HDF5 file": (".h5", ".hdf5"),
    "an ORC or Avro file": (".orc", ".avro"),
    "a web page": (".html",),
}
# Those that make a file in a folder a candidate.
SUFFIXES = (
    *(suffix + packing for suffix in (*TEXT, *JSON_LINES) for packing in ("", *COMPRESSED)),
    *(*PARQUET, *FEATHER, *WORKBOOKS, *STATISTICAL, *DATABASES, ".npy", ".zip"),
)


def open_file(
    given: Path | Piped,
    label: str,
    settings: Settings,
    room: int,
    expected: KnownNames | None = None,
    suffix: str | None = None,
) -> Table | Stack:
    """Open a table. One larger than `room` bytes is read a few columns at a time.

    `suffix` stands in for the file's own.
    """
    with reading(label, "a table"):
        file = _stored(given, label)
        file = replace(file, suffix=suffix or file.suffix)
        for form, suffixes in _UNREAD.items():
            if file.suffix in suffixes:
                raise InputError(
                    f"{label} is {form}, which is not read. Save it as CSV or Parquet."
                )
        if file.suffix in PARQUET:
            return open_parquet(file.seekable(), room)
        if file.suffix in FEATHER:
            return open_feather(file.seekable(), room)
        if file.suffix in WORKBOOKS:
            from samedist.read.tables.workbooks import open_workbook

            return open_workbook(file.seekable(), settings, room, expected)
        if file.suffix in STATISTICAL:
            return read_statistical(file.seekable(), settings)
        if file.suffix in (*DATABASES, ".db"):
            if file.codec or file.held is not None:
                raise InputError(f"{label} holds a database, which must be a file. Unpack it.")
            return read_database(file.path, label, name_for(file.path, settings.table))
        if file.suffix in (*JSON_LINES, ".json"):
            with as_text(file, settings, "JSON lines") as text:
                return read_json_lines(text)
        if file.suffix == ".npy":
            return _read_array(file.seekable())
    return read_delimited(file, settings, room, expected)


def _stored(given: Path | Piped, label: str) -> Stored:
    if isinstance(given, Piped):
        if not given.held.size:
            raise InputError(f"{label} is empty. A pipe can be read only once.")
        return unpacked(given.path, label, given.held)
    if not given.exists():
        raise InputError(f"{label} does not exist.")
    if not given.is_file():
        raise InputError(f"{label} is neither a regular file nor a pipe.")
    if not given.stat().st_size:
        raise EmptyError(f"{label} is empty.")
    return unpacked(given, label)


def _read_array(file: Stored) -> Table | Stack:
    with reading(file.label, "a NumPy array (pickles are never loaded)"):
        if file.held is None:
            return from_array(np.lib.format.open_memmap(file.path, mode="r"), file.label)
        return from_array(np.lib.format.read_array(file.open()), file.label)
