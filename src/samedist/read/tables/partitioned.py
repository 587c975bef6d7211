"""Reads a folder of parts, as Spark, Dask and Arrow write them, as one table."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from samedist.core.disk_list import DiskList
from samedist.core.errors import InputError, listed, quoted
from samedist.options.settings import Settings
from samedist.read.columns.cells import plain
from samedist.read.table import EmptyError, KnownNames, Table, reading
from samedist.read.tables.files import PARQUET, SUFFIXES, open_file
from samedist.read.tables.stored import as_unicode
from samedist.results.findings import Finding

_MARKERS = {"_SUCCESS", "_metadata", "_common_metadata"}
_LAKE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi"}
_ICEBERG_METADATA = re.compile(r"(v\d+|\d{5}-.*)(\.gz)?\.metadata\.json(\.gz)?")
_UNFINISHED = "_temporary"
_JOB_MARKER = re.compile(rf"{_UNFINISHED}|_spark_metadata|_(started|committed)_.*")
_PART = re.compile(r"part([-._]\d|-).*|\d+\.part(\.\w+)?")
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_parts_folder(path: Path) -> bool:
    if not os.path.isdir(path):
        return False
    try:
        names = os.listdir(path)
    except OSError:
        return True  # so that it is a candidate with an error, and does not vanish
    if path.suffix.lower() in PARQUET or not _MARKERS.isdisjoint(names) or _why_stale(path):
        return True
    found = []
    for name in filter(_is_data, names):
        if os.path.isdir(path / name):
            found.append(_PARTITION.fullmatch(name))
        elif name.lower().endswith(SUFFIXES) or _PART.fullmatch(name):
            found.append(_PART.fullmatch(name))
    return bool(found) and all(found)


def refuse_stale(path: Path, label: str) -> None:
    """Raise InputError for a folder, or a part in one, whose files may not be the table's rows."""
    is_folder = os.path.isdir(path)
    if is_folder or path.suffix.lower() in PARQUET or _PART.fullmatch(path.name):
        real = Path(os.path.realpath(path))
        if cause := _why_stale(real if is_folder else real.parent):
            raise InputError(f"{label} belongs to {cause}")


def _why_stale(folder: Path) -> str | None:
    """Name the kind of table that the folder is or lies in, if only a log tells its true rows."""
    folder = Path(os.path.realpath(folder))
    lineage = [folder, *folder.parents]
    for form in filter(None, map(_lake_format, lineage)):
        return (
            f"{form} table, which is not read, as its files also hold deleted rows. "
            "Export it as Parquet."
        )
    # A job marks the folder that it writes, and any partition in it.
    partitions = len(list(takewhile(lambda above: _PARTITION.fullmatch(above.name), lineage)))
    markers = {_UNFINISHED} & set(folder.parts)
    for above in lineage[: partitions + 1]:
        with suppress(OSError):
            markers |= _job_markers(above, above.stat().st_mtime_ns)
    if _UNFINISHED in markers:
        return (
            f"a job that failed or is still running, as the folder {_UNFINISHED} shows, so its "
            f"parts may be old or too few. Run the job again or, if it did finish, delete "
            f"{_UNFINISHED}."
        )
    if markers:
        return (
            f"a folder with {quoted(min(markers))}, where only Spark's log tells the current parts "
            "from stale ones. Read it with Spark, and save the rows as one file in another folder."
        )
    return None


def _lake_format(folder: Path) -> str | None:
    for log, form in _LAKE_LOGS.items():
        if os.path.isdir(folder / log):
            return form
    with suppress(OSError):
        if any(map(_ICEBERG_METADATA.fullmatch, os.listdir(folder / "metadata"))):
            return "an Iceberg"
    return None


@lru_cache(64)  # a glob asks for each file of a folder
def _job_markers(folder: Path, modified: int) -> frozenset[str]:
    return frozenset(filter(_JOB_MARKER.fullmatch, os.listdir(folder)))


def _is_data(name: str) -> bool:
    return not name.startswith((".", "_")) or ("=" in name and name[0] == "_")


def part_files(folder: Path) -> list[Path]:
    """List the parts in the order of their numbers. In a Parquet folder they need no extension."""

    def fail(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = filter(_is_data, folders)
        files += [
            Path(parent, name)
            for name in filter(_is_data, names)
            if name.lower().endswith(SUFFIXES)
            or _PART.fullmatch(name)
            or ("." not in name and folder.suffix.lower() in PARQUET)
        ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def open_parts(
    folder: Path, label: str, settings: Settings, room: int, expected: KnownNames | None
) -> Table:
    """Open the parts as one table. Cells beyond `room` bytes wait on disk, column by column."""
    if not is_parts_folder(folder):
        raise InputError(f"{label} is a folder, but not of one table's parts. Name a file in it.")
    joined = _Joined(room // 2)
    with reading(label, "a folder of parts"):
        files = part_files(folder)
    for file in files:
        inner = file.relative_to(folder)
        part_label = os.path.join(label, as_unicode(str(inner)))
        suffix = folder.suffix.lower() if not file.suffix else None
        refuse_stale(file.parent, part_label)
        try:
            part = open_file(file, part_label, settings, room // 2, expected, suffix)
        except EmptyError:
            continue
        if not isinstance(part, Table):
            raise InputError(f"{part_label} is an array, which cannot be part of a table.")
        joined.add(_with_partitions(part, inner))
        expected = KnownNames(part.names, part.named) if part.named or not expected else expected
    if not joined.parts:
        raise InputError(f"{label} has no part with rows.")
    table = joined.table(label)
    return replace(table, findings=(*table.findings, *_unchecked(folder, files)))


def _unchecked(folder: Path, parts: list[Path]) -> Iterator[Finding]:
    """Tell of tables that are no part, as their names hide them, but would be released too."""
    found = {
        Path(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name.lower().endswith(SUFFIXES) and not name.startswith("._")  # as macOS leaves
    }
    if others := sorted(str(file.relative_to(folder)) for file in found.difference(parts)):
        text = (
            f"Its folder also holds {listed(map(quoted, others))}, which nothing has checked, as "
            "a name that starts with _ or . marks no part. Move that out of the folder."
        )
        yield Finding("unchecked_file", None, text, fails=True)


def _with_partitions(part: Table, inner: Path) -> Table:
    """Add a column for each folder `key=value`, unless the file has it too."""
    matches = filter(None, map(_PARTITION.fullmatch, inner.parent.parts))
    values = {unquote(m[1]): unquote(m[2]) for m in matches if unquote(m[1]) not in part.names}
    added = {}
    for name, value in values.items():
        cell = pa.scalar(None if value == _NO_VALUE else value, pa.string())
        added[name] = pa.chunked_array([pa.repeat(cell, part.rows)])
    return part.with_columns(added)


class _Joined:
    """The parts that were read so far. Their cells move to disk once they pass `room` bytes."""

    def __init__(self, room: int) -> None:
        self.parts: list[Table] = []
        self._starts = [0]
        self._room = room
        self._pieces: list[pa.ChunkedArray] | DiskList[pa.ChunkedArray] = []

    def add(self, part: Table) -> None:
        first = self.parts[0] if self.parts else part
        if odd := set(part.names) ^ set(first.names):
            raise InputError(
                f"{part.label} and {first.label} are parts of one table, but only one has the "
                f"column {quoted(min(odd))}. If they are separate candidates, name each file."
            )
        place = {name: j for j, name in enumerate(part.names)}
        for name in first.names:
            self._keep(part.column(place[name]))
        self._starts.append(self._starts[-1] + part.rows)
        # Only what describes it is kept, so that its file closes and its cells are freed.
        self.parts.append(replace(part, names=first.names, column=self._column))

    def table(self, label: str) -> Table:
        marks = {part.decimal_mark for part in self.parts}
        return replace(
            self.parts[0],
            label=label,
            rows=self._starts[-1],
            messages=tuple(message for part in self.parts for message in part.messages),
            findings=tuple(finding for part in self.parts for finding in part.findings),
            holds_nested_text=any(part.holds_nested_text for part in self.parts),
            decimal_mark=next((mark for mark in ".," if mark in marks), None),
            locate=self._locate,
        )

    def _keep(self, piece: pa.ChunkedArray) -> None:
        self._room -= piece.get_total_buffer_size()
        if self._room < 0 and isinstance(self._pieces, list):
            self._pieces = DiskList(self._pieces)
        self._pieces.append(piece)

    def _column(self, j: int) -> pa.ChunkedArray:
        width = len(self.parts[0].names)
        pieces = [self._pieces[k] for k in range(j, len(self._pieces), width)]
        if len({piece.type for piece in pieces}) > 1:
            # A writer types each part alone. As text, all are read like one CSV file.
            pieces = [plain(piece).cast(pa.large_string()) for piece in pieces]
        return pa.chunked_array([c for piece in pieces for c in piece.chunks], pieces[0].type)

    def _locate(self, row: int) -> str:
        number = bisect_right(self._starts, row) - 1
        part = self.parts[number]
        return f"{part.locate(row - self._starts[number])} of {part.label}"
