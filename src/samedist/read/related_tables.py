"""Lists the tables of a database: a folder of files, a SQLite or DuckDB file, or a dict."""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from samedist.core.errors import InputError, quoted
from samedist.core.files import identity
from samedist.core.memory import Budget
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.table import KnownNames, Table
from samedist.read.tables import paths
from samedist.read.tables.databases import is_database, open_database
from samedist.read.tables.frames import drained, is_column, is_frame
from samedist.read.tables.partitioned import is_parts_folder
from samedist.read.tables.sources import Source
from samedist.read.tables.stored import as_unicode


@dataclass(frozen=True, eq=False)
class RelatedTables:
    """A database's tables, none of them read yet. It is pickled to reach a cluster."""

    name: str
    label: str  # how messages name it
    sources: dict[str, Source] = field(default_factory=dict)
    file: Path | None = None  # that holds them all
    messages: list[str] = field(default_factory=list)
    error: str | None = None  # why they could not be listed

    @classmethod
    def of(cls, given: Any, name: str, label: str, settings: Settings) -> "RelatedTables":
        """List a database's tables. A path gives it a `name` and a `label` of its own."""
        if not paths.is_path(given):
            return cls._of_dict(given, name, label)
        label = as_unicode(paths.local(given))
        path = Path(os.path.abspath(paths.local(given)))
        name = as_unicode(paths.stem(path))
        if not path.exists():
            raise InputError(f"{label} does not exist.")
        if not _is_database(path):
            raise InputError(
                f"{label} is no database: a folder of tables, or a SQLite or DuckDB file. "
                "For single tables, use samedist compare."
            )
        if path.is_file():
            with open_database(path, label) as database:
                sources = {table: Source(0, table, label, path) for table in database.tables()}
            return cls(name, label, sources, path)
        messages: list[str] = []
        taken = set(map(identity, paths.inputs_among(settings.metadata)))
        files = paths.find_tables(given, taken, messages)
        sources = {
            as_unicode(table): Source(0, table, as_unicode(str(file)), file.absolute())
            for file, table in paths.short_names(files).items()
        }
        return cls(name, label, sources, messages=messages)

    @classmethod
    def _of_dict(cls, given: Any, name: str, label: str) -> "RelatedTables":
        if not _is_database(given):
            raise InputError(
                f"{label} is no database. Give a dict of tables by name, a folder of tables, or a "
                "SQLite or DuckDB file."
            )
        sources = {}
        for table, content in given.items():
            own_label = f"{label}, table {quoted(str(table))}"
            if paths.is_path(content):
                content = Path(paths.local(content)).absolute()
            sources[str(table)] = Source(0, str(table), own_label, drained(content, own_label))
        return cls(name, label, sources)

    @property
    def files(self) -> list[Path]:
        contents = (source.content for source in self.sources.values())
        return list(dict.fromkeys(path for path in contents if isinstance(path, Path)))

    @property
    def size(self) -> int:
        """Estimate the bytes that reading all its tables takes."""
        sizes = [source.size for source in self.sources.values()]
        return max(sizes, default=0) if self.file else sum(sizes)

    def open(self, name: str, settings: Settings, expected: KnownNames | None = None) -> Table:
        """Open one table. Raises EmptyError if it has no rows."""
        if self.file:
            with open_database(self.file, self.label) as database:
                return database.read(name)
        source = self.sources[name]
        table = source.open(settings, Budget.on_host(settings.memory_limit).for_reading, expected)
        if not isinstance(table, Table) or not table.named:
            raise InputError(f"{source.label} has no column names, so its keys cannot be found.")
        return table


def candidate_databases(
    given: Any, tables: list[str], real: list[Path], settings: Settings
) -> list[RelatedTables]:
    """List each candidate's tables. One that is no database keeps its place, with its error.

    A dict is one database if it has any of the original's `tables`. A glob leaves out `real` ones.
    """
    entries: list[tuple[str | None, Any]]
    if isinstance(given, Mapping) and not any(
        Names(tables).alike(str(name)) and not _is_database(table) for name, table in given.items()
    ):
        entries = [(str(name), database) for name, database in given.items()]
    elif isinstance(given, Iterable) and not (isinstance(given, str | Mapping) or is_frame(given)):
        entries = [(None, database) for item in given for database in _matches(item, real)]
    else:
        entries = [(None, database) for database in _matches(given, real)]
    short = paths.short_names({Path(path): 0 for _, path in entries if paths.is_path(path)})
    found: dict[str, RelatedTables] = {}
    for number, (name, database) in enumerate(entries):
        name = name or (short[Path(database)] if paths.is_path(database) else str(number))
        name = as_unicode(f"{name}#{number}" if name in found else name)
        try:
            listed = RelatedTables.of(database, name, f"Candidate {name}", settings)
            found[name] = replace(listed, name=name)
        except InputError as error:
            found[name] = RelatedTables(name, name, error=str(error))
    return list(found.values())


def _matches(given: Any, real: list[Path]) -> list[Any]:
    if not paths.is_path(given) or os.path.exists(pattern := os.path.expanduser(given)):
        return [given]
    taken = set(map(identity, real))
    found = (path for path in sorted(glob.glob(pattern)) if identity(Path(path)) not in taken)
    return list(filter(_is_database, found)) or [given]


def _is_database(given: Any) -> bool:
    if paths.is_path(given):
        path = paths.as_input(given)
        return not is_parts_folder(path) if path.is_dir() else is_database(path)
    return isinstance(given, Mapping) and not all(map(is_column, given.values()))
