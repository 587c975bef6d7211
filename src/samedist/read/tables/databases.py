"""Opens SQLite and DuckDB files, read-only: their tables, and the keys that those declare."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from samedist.core.errors import InputError, imported, listed, quoted
from samedist.read.table import Table, reading
from samedist.read.tables.frames import arrow_table, to_arrow

# `.db` is left out, as it may be anything. It is read where it is named.
DATABASES = (".sqlite", ".sqlite3", ".duckdb", ".ddb")
# So that a view can reach no other file, and nothing is downloaded.
_DUCKDB_SETTINGS = {"enable_external_access": False, "autoinstall_known_extensions": False}
_AS_WRITTEN = "Only this table's rows are written: no other table, and no constraint."


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]


class Database(ABC):
    """An open database. Use it on one thread, inside `open_database`."""

    def __init__(self, connection: Any, label: str) -> None:
        self._connection = connection
        self.label = label

    @abstractmethod
    def tables(self, views: bool = False) -> list[str]:
        """Return the names of its tables in order, or else those of its views."""

    @abstractmethod
    def primary_key(self, table: str) -> tuple[str, ...]:
        """Return the columns of a table's primary key, or none."""

    @abstractmethod
    def foreign_keys(self, table: str) -> list[ForeignKey]: ...

    @abstractmethod
    def _cells(self, table: str) -> pa.Table: ...

    def read(self, table: str) -> Table:
        """Read a table or a view whole. Raises EmptyError if it has no rows."""
        found = arrow_table(self._cells(table), f"{self.label}, table {quoted(table)}")
        return replace(found, as_written=_AS_WRITTEN)

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()


class _Sqlite(Database):
    def tables(self, views: bool = False) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = ? AND name NOT GLOB 'sqlite_*'"
        return sorted(name for (name,) in self._rows(query, "view" if views else "table"))

    def primary_key(self, table: str) -> tuple[str, ...]:
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        return tuple(name for (name,) in self._rows(query, table))

    def foreign_keys(self, table: str) -> list[ForeignKey]:
        query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
        rows = self._rows(query, table)
        # A key may spell its parent in another case, and leave out the parent's columns.
        names = {name.casefold(): name for name in self.tables()}
        keys = []
        for number, spelled in dict.fromkeys(row[:2] for row in rows):
            parent = names.get(spelled.casefold(), spelled)
            own, theirs = zip(*(row[2:] for row in rows if row[0] == number), strict=True)
            keys.append(ForeignKey(own, parent, theirs if theirs[0] else self.primary_key(parent)))
        return keys

    def _cells(self, table: str) -> pa.Table:
        cursor = self._connection.execute(f"SELECT * FROM {_in_quotes(table)}")
        names = [described[0] for described in cursor.description]
        rows = cursor.fetchall()
        columns = [to_arrow(list(map(itemgetter(j), rows))) for j in range(len(names))]
        return pa.table(columns, names)


class _DuckDb(Database):
    # A table outside the main schema is called `schema.table`.
    _NAME = "if({0} = 'main', {1}, {0} || '.' || {1})"

    def tables(self, views: bool = False) -> list[str]:
        return sorted(name for name, _, _, is_view in self._catalogue() if is_view == views)

    def primary_key(self, table: str) -> tuple[str, ...]:
        keys = self._constraints(table, "PRIMARY KEY")
        return tuple(keys[0][0]) if keys else ()

    def foreign_keys(self, table: str) -> list[ForeignKey]:
        names = {name.casefold(): name for name in self.tables()}
        return [
            ForeignKey(tuple(own), names.get(parent.casefold(), parent), tuple(theirs))
            for own, parent, theirs in self._constraints(table, "FOREIGN KEY")
        ]

    def _cells(self, table: str) -> pa.Table:
        path = next(row[1:3] for row in self._catalogue() if row[0] == table)
        ((catalogue,),) = self._rows("SELECT current_database()")
        found = self._connection.sql(f"FROM {'.'.join(map(_in_quotes, (catalogue, *path)))}")
        # Arrow cannot compare intervals, but their text is read as durations.
        columns = [
            f"{name}::VARCHAR AS {name}" if str(kind) == "INTERVAL" else name
            for name, kind in zip(map(_in_quotes, found.columns), found.types, strict=True)
        ]
        return pa.table(found.project(", ".join(columns)))

    def _catalogue(self) -> list[tuple[str, str, str, bool]]:
        """Return each table's name, its schema, its name within that, and whether it is a view."""
        return self._rows(
            f"SELECT {self._NAME.format('table_schema', 'table_name')}, table_schema, table_name, "
            "table_type = 'VIEW' FROM information_schema.tables"
        )

    def _constraints(self, table: str, kind: str) -> list[tuple[list[str], str, list[str]]]:
        return self._rows(
            "SELECT constraint_column_names, "
            f"{self._NAME.format('schema_name', 'referenced_table')}, referenced_column_names "
            f"FROM duckdb_constraints() WHERE {self._NAME.format('schema_name', 'table_name')} = ? "
            "AND constraint_type = ? ORDER BY constraint_index",
            table,
            kind,
        )


def is_database(path: Path) -> bool:
    """Tell by its name whether a file is a database."""
    return path.suffix.lower() in (*DATABASES, ".db")


@contextmanager
def open_database(path: Path, label: str) -> Iterator[Database]:
    """Open a file of either kind. What goes wrong with it inside the block is an InputError."""
    with reading(label, "a database"), path.open("rb") as file:
        head = file.read(18)
    if head.startswith(b"SQLite format 3\0"):
        import sqlite3

        # SQLite would fill out a last page that was cut with zeros. A size of 1 stands for 2^16.
        page_bytes = int.from_bytes(head[16:])
        if path.stat().st_size % (page_bytes if page_bytes > 1 else 1 << 16):
            raise InputError(f"{label} cannot be read as SQLite: it is truncated.")
        with (
            reading(label, "SQLite", sqlite3.Error),
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection,
        ):
            yield _Sqlite(connection, label)
    elif head[8:12] == b"DUCK":
        duckdb = imported("duckdb", "duckdb", f"Reading {label}")
        with (
            reading(label, "DuckDB", duckdb.Error),
            duckdb.connect(path.absolute(), read_only=True, config=_DUCKDB_SETTINGS) as connection,
        ):
            yield _DuckDb(connection, label)
    else:
        raise InputError(f"{label} is neither a SQLite nor a DuckDB database, or is truncated.")


def read_database(path: Path, label: str, wanted: str | None) -> Table:
    """Read the table or view that `--table` names, or else the only table."""
    with open_database(path, label) as database:
        tables = database.tables()
        names = tables + database.tables(views=True)
        if not names:
            raise InputError(f"{label} has no tables.")
        chosen = tables if wanted is None else [n for n in names if n.lower() == wanted.lower()]
        if len(chosen) != 1:
            lacking = "" if wanted is None else f", but not {quoted(wanted)}"
            raise InputError(
                f"{label} has the tables {listed(map(quoted, names), 20)}{lacking}. "
                f"Choose one, as in --table {shlex.quote(f'{path}={names[0]}')}"
            )
        table = database.read(chosen[0])
    if others := [quoted(name) for name in tables if name not in chosen]:
        note = f"{label}: read {quoted(chosen[0])}, and not {listed(others, 20)}."
        return replace(table, messages=(note,))
    return table


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
