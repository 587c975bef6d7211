"""How a database's tables are linked, by `--link`, SDV's metadata and its own foreign keys."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from samedist.core.checks import flag
from samedist.core.errors import InputError, listed, quoted, suggestion
from samedist.core.names import Names
from samedist.options.commands import OF_COLUMNS, OF_ONE_COLUMN
from samedist.options.settings import Settings
from samedist.read.declarations import loaded_metadata
from samedist.read.related_tables import RelatedTables
from samedist.read.table import EmptyError, Table
from samedist.read.tables.databases import open_database


class Link(NamedTuple):
    """A foreign key: each row of the child names a row of the parent."""

    child: str
    key: str
    parent: str
    parent_key: str

    def __str__(self) -> str:
        return f"{self.child}.{self.key}={self.parent}.{self.parent_key}"

    @property
    def rule(self) -> str:
        return f"every {self.child}.{self.key} is in {self.parent}.{self.parent_key}"


class _Declared(NamedTuple):
    """A foreign key as its source spells it."""

    source: str
    child: str
    keys: Sequence[str]
    parent: str
    parent_keys: Sequence[str]


@dataclass(frozen=True)
class Schema:
    """The original's tables, opened, with their keys."""

    tables: dict[str, Table]  # parents before their children
    links: list[Link]
    primary_keys: dict[str, tuple[str, ...]]
    described: dict[str, Mapping[str, Any]]  # each table's entry in SDV's metadata
    messages: list[str]

    @classmethod
    def of(cls, database: RelatedTables, links: Sequence[str], settings: Settings) -> "Schema":
        """Open the tables and gather the links. Raises InputError."""
        tables = {}
        messages = list(database.messages)
        for name in database.sources:
            try:
                if not Names(settings.ignore).alike(name):
                    tables[name] = database.open(name, settings)
            except EmptyError:
                messages.append(f"Left out the table {quoted(name)}, which has no rows.")
        schema = cls(tables, [], {}, {}, messages)
        declared = [_parsed(text, list(database.sources)) for text in links]
        declared += [*schema._of_file(database), *schema._of_metadata(settings)]
        if not declared:
            raise InputError(
                f"Nothing says how the tables {listed(map(quoted, database.sources))} are linked. "
                "Give --link CHILD.COLUMN=PARENT.COLUMN for each foreign key, or --metadata."
            )
        found = (schema._resolved(link, database, settings) for link in declared)
        followed = sorted(set(filter(None, found)))
        order = _parents_first(sorted(tables), followed)
        return replace(schema, tables={name: tables[name] for name in order}, links=followed)

    def _of_file(self, database: RelatedTables) -> Iterator[_Declared]:
        if database.file:
            with open_database(database.file, database.label) as opened:
                for name in self.tables:
                    self.primary_keys[name] = opened.primary_key(name)
                    for key in opened.foreign_keys(name):
                        yield _Declared("a foreign key", name, *key)

    def _of_metadata(self, settings: Settings) -> Iterator[_Declared]:
        if settings.metadata is None:
            return
        metadata, label = loaded_metadata(settings.metadata)
        names = list(self.tables)
        try:
            for name, entry in metadata["tables"].items():
                if (place := Names(names).find(name)) is not None:
                    self.described[names[place]] = {**entry, "columns": {**entry["columns"]}}
                    if key := entry.get("primary_key"):
                        self.primary_keys[names[place]] = _columns(key)
            for link in metadata.get("relationships") or ():
                yield _Declared(
                    "the metadata",
                    str(link["child_table_name"]),
                    _columns(link["child_foreign_key"]),
                    str(link["parent_table_name"]),
                    _columns(link["parent_primary_key"]),
                )
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{label} is not SDV's metadata of a database. It needs 'tables', each with "
                "'columns', and any 'relationships' must name both tables and both keys."
            ) from None

    def _resolved(
        self, link: _Declared, database: RelatedTables, settings: Settings
    ) -> Link | None:
        """Spell a link as the tables do. It is not followed if a part of it is left out."""
        known = list(database.sources)
        ends = []
        for spelled, keys in ((link.child, link.keys), (link.parent, link.parent_keys)):
            if Names(settings.ignore).alike(spelled):
                return None
            if (place := Names(known).find(spelled)) is None:
                lacking = f"has no table {quoted(spelled)}, which {link.source} names"
                raise InputError(f"{database.label} {lacking}.{suggestion(spelled, known)}")
            name = known[place]
            if name not in self.tables:
                return None
            ignored = self._own(name, settings.ignore)
            if any(Names(ignored).alike(key) for key in keys):
                self.messages.append(
                    f"The link from {link.child} to {link.parent} is not checked, as a column of "
                    "its key is ignored."
                )
                return None
            ends.append((name, [self.column(name, key, link.source) for key in keys]))
        (child, keys), (parent, parent_keys) = ends
        if len(keys) != 1 or len(parent_keys) != 1:
            raise InputError(
                f"The link from {child} ({listed(keys)}) to {parent} ({listed(parent_keys)}) needs "
                "one column on each side: a composite key cannot be followed. Join its columns "
                f"into one or, to do without the link, give {_ignoring(child, keys[-1:])}."
            )
        return Link(child, keys[0], parent, parent_keys[0])

    def column(self, name: str, column: str, source: str) -> str:
        """Spell a column as its table does. Raises InputError if there is none."""
        table = self.tables[name]
        return table.names[table.position(column, source)].strip()

    def keys(self, name: str) -> list[str]:
        """List a table's columns that links go through."""
        own = [link.key for link in self.links if link.child == name]
        return own + [link.parent_key for link in self.links if link.parent == name]

    def _own(self, name: str, given: Sequence[str]) -> list[str]:
        """Choose the columns that are meant for a table: its own, and those with no table."""
        located = (_located(text, list(self.tables)) for text in given)
        return [column for table, column in located if table in (name, None)]

    def _metadata(self, name: str, units: str | None) -> dict[str, Any] | None:
        """Describe a table as SDV would, with its keys declared."""
        entry = {"columns": {}, **self.described.get(name, {})}
        primary = self.primary_keys.get(name, ())
        keys = self.keys(name)
        if len(primary) == 1:
            keys.append(self.column(name, primary[0], "its primary key"))
        entry["primary_key"] = keys[-1] if len(primary) == 1 else list(primary)
        referenced = [link.parent_key for link in self.links if link.parent == name]
        entry["alternate_keys"] = [*entry.get("alternate_keys", ()), *referenced]
        if units:
            keys.append(units)
            entry["sequence_key"] = units
        entry["columns"] = entry["columns"] | {key: {"sdtype": "id"} for key in keys}
        return entry if entry["columns"] or primary else None

    def settings_of(self, name: str, settings: Settings, units: str | None) -> Settings:
        """Return the options for one table, whose rows count by the column `units`, if any."""
        columns = self.tables[name].by_name
        changes: dict[str, Any] = {"metadata": self._metadata(name, units)}
        for option in (*OF_COLUMNS, *OF_ONE_COLUMN):
            given = getattr(settings, option) or ()
            given = given.split(",") if isinstance(given, str) else given
            own = self._own(name, given)
            if option != "ignore":  # which may name a candidate's column
                self._require_known(option, given)
                own = list(filter(columns.alike, own))
            if option in OF_ONE_COLUMN:
                if len(own) > 1:
                    raise InputError(f"{flag(option)} names several columns of {name}.")
                changes[option] = next(iter(own), None)
                continue
            for key in filter(Names(own).alike, self.keys(name)):
                raise InputError(f"{flag(option)} cannot take {name}.{key}, the key of a link.")
            changes[option] = tuple(own)
        rules = (self._rule(text) for text in settings.rule)
        return replace(settings, rule=tuple(r for table, r in rules if table == name), **changes)

    def _require_known(self, option: str, given: Sequence[str]) -> None:
        for text in given:
            owns = ((table, self._own(name, [text])) for name, table in self.tables.items())
            if not any(own and table.by_name.alike(own[0]) for table, own in owns):
                known = (f"{name}.{c}" for name, table in self.tables.items() for c in table.names)
                hint = suggestion(text, known)
                raise InputError(f"No table has the column {quoted(text)} of {flag(option)}.{hint}")

    def _rule(self, text: str) -> tuple[str, str]:
        table, rule = _located(text, list(self.tables), ":")
        if table is None:
            example = shlex.quote(f"{next(iter(self.tables))}: {text}")
            raise InputError(f"A rule must start with its table, as in --rule {example}")
        return table, rule.strip()


def _located(text: str, tables: list[str], mark: str = ".") -> tuple[str | None, str]:
    """Split off the table that a text starts with, if any. Either part may hold the mark too."""
    for place in reversed([k for k, letter in enumerate(text) if letter == mark]):
        if (found := Names(tables).find(text[:place])) is not None:
            return tables[found], text[place + 1 :]
    return None, text


def _parsed(text: str, tables: list[str]) -> _Declared:
    (child, key), (parent, parent_key) = (_located(s, tables) for s in text.partition("=")[::2])
    if child is None or parent is None:
        raise InputError(
            f"--link {quoted(text)} must be CHILD.COLUMN=PARENT.COLUMN. The tables are "
            f"{listed(map(quoted, tables), 20)}."
        )
    return _Declared("--link", child, key.split(","), parent, parent_key.split(","))


def _columns(key: Any) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else tuple(map(str, key))


def _parents_first(tables: list[str], links: list[Link]) -> list[str]:
    parents = {name: [link.parent for link in links if link.child == name] for name in tables}
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1]
        link = next(link for link in links if [link.parent, link.child] == cycle[:2])
        raise InputError(
            f"The links form a cycle, {' > '.join(cycle)}, which cannot be followed. To do without "
            f"one of them, give {_ignoring(link.child, [link.key])}."
        ) from None


def _ignoring(table: str, columns: list[str]) -> str:
    return " ".join(f"--ignore {shlex.quote(f'{table}.{column}')}" for column in columns)
