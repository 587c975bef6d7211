"""Prepares a database's tables, and opens another database's with what their links add."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from samedist.code.identifiers import units_of
from samedist.code.joining import EMPTY, ORPHAN, Joined, LackingError
from samedist.code.linked_columns import LinkedColumn, Planner, Unlinked
from samedist.code.original import Original, unignored, with_made, with_units
from samedist.code.preparing import NothingLeftError, prepare_table
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.errors import InputError, counted, quoted
from samedist.core.names import Names
from samedist.core.thresholds import FEWEST_ANCESTORS
from samedist.options.settings import Settings
from samedist.read.related_tables import RelatedTables
from samedist.read.schema import Link, Schema
from samedist.read.table import KnownNames, Table
from samedist.read.tables.sources import Source
from samedist.results.findings import MISSING_TABLE, Finding


class Ancestry(NamedTuple):
    """Numbers a child's rows by the units that its parent's rows count by."""

    name: str
    link: Link
    of_parent: "str | Ancestry"  # the parent's column that names those

    def made_from(self, database: Joined) -> Array:
        parent = self.link.parent
        if isinstance(self.of_parent, Ancestry):
            units = self.of_parent.made_from(database)
        else:
            position = database.position(parent, self.of_parent)
            units = units_of(database.table(parent), position, database.settings.missing).of_row
        parents = database.join(self.link).parents
        if (parents >= 0).all():
            return units[parents]
        unlinked = units.max() + 1 + database.groups(self.link)
        return np.where(parents < 0, unlinked, units[parents.clip(min=0)])


class EmptyKey(NamedTuple):
    """Marks the rows with no key. It is the one column of a table that has nothing but keys."""

    name: str
    table: str
    key: str

    def made_from(self, database: Joined) -> Array:
        return database.keys(self.table, self.key).is_null().to_numpy()


Added: TypeAlias = LinkedColumn | Ancestry | EmptyKey


@dataclass(frozen=True)
class Plan:
    """What linking adds to one table, and what it checks there."""

    name: str
    own: KnownNames
    first_column: str  # of those that are compared
    added: tuple[Added, ...]
    links: tuple[Link, ...]  # to its parents

    def allows(self, link: Link, reason: int) -> bool:
        """Tell whether children may lack a parent for a reason, as some of the original's do."""
        flags = (column for column in self.added if isinstance(column, Unlinked))
        return any((flag.link, flag.reason) == (link, reason) for flag in flags)


class LinkedOriginal(NamedTuple):
    original: Original
    settings: Settings
    plan: Plan


def prepare_database(
    database: RelatedTables, schema: Schema, settings: Settings
) -> dict[str, LinkedOriginal]:
    """Prepare each table's own columns, parents first, and then add what the links give."""
    joined = Joined(database, settings, {}, is_real=True, tables=dict(schema.tables))
    for link in schema.links:
        if not joined.join(link).has_unique_parents:
            raise InputError(
                f"{link.parent}.{link.parent_key} repeats in {database.label}, so it cannot be "
                f"the parent's key in {link}. A link is written CHILD.COLUMN=PARENT.COLUMN."
            )
    # A child counts by the parent that divides it most finely.
    by_size = sorted(schema.links, key=lambda link: joined.join(link).parents_with_children)
    main_links = {link.child: link for link in by_size}
    found: dict[str, LinkedOriginal] = {}
    for name in schema.tables:
        found[name] = _prepared_alone(name, schema, main_links.get(name), found, joined)

    originals = {name: table.original for name, table in found.items()}
    planner = Planner(originals, schema.links, main_links, joined)
    for name, (original, own_settings, plan) in found.items():
        columns = unignored(original, list(planner.columns_of(name)), own_settings)
        made = ((new, new.column, new.made_from(joined)) for new in columns)
        original = with_made(original, made, own_settings)
        original = replace(original, names=[*original.names, *(new.name for new in columns)])
        plan = replace(plan, added=(*plan.added, *columns))
        found[name] = LinkedOriginal(original, own_settings, plan)
    return found


def _prepared_alone(
    name: str, schema: Schema, main: Link | None, earlier: dict[str, LinkedOriginal], joined: Joined
) -> LinkedOriginal:
    table = schema.tables[name]
    ancestry = _ancestry(main, earlier[main.parent]) if main else None
    units = ancestry.name if ancestry else main and main.key
    settings = schema.settings_of(name, joined.settings, units)
    added: list[Added] = [ancestry] if ancestry else []
    try:
        original = prepare_table(name, _with_added(table, added, joined), settings)
    except NothingLeftError as error:
        if not (keys := schema.keys(name)):
            raise InputError(
                f"{error} To leave it out, give --ignore {shlex.quote(name)}."
            ) from None
        added.append(EmptyKey(f"has no {keys[0]}", name, keys[0]))
        original = prepare_table(name, _with_added(table, added, joined), settings)
    if ancestry:  # whose numbers name nobody
        original.identifiers = [own for own in original.identifiers if own.name != ancestry.name]
    links = tuple(link for link in schema.links if link.child == name)
    if crossed := tuple(Units.of(joined.groups(link)) for link in links if link != main):
        every_column = range(len(original.columns))
        original = with_units(original, replace(original.units, crossed=crossed), every_column)
    for j, column in enumerate(original.columns[: original.row_columns]):
        stored = np.float32 if original.described.facts.is_float32[j] else float
        joined.numbers[name, column.name] = original.in_row_order(j).astype(stored, copy=False)

    own = KnownNames([column.strip() for column in table.names], True)
    plan = Plan(name, own, original.columns[0].name, tuple(added), links)
    return LinkedOriginal(original, settings, plan)


def _ancestry(link: Link, parent: LinkedOriginal) -> Ancestry | None:
    """Look past a parent whose own rows go together, unless they do so in too few units."""
    units = parent.original.units
    if len(units) == units.rows or len(units) < FEWEST_ANCESTORS:
        return None
    further = (new for new in parent.plan.added if isinstance(new, Ancestry))
    of_parent = next((new for new in further if new.name == units.name), units.name)
    return Ancestry(f"{units.name} of {link.parent}", link, of_parent)


def _with_added(table: Table, added: Iterable[Added], database: Joined) -> Table:
    """Put columns after a table's own. One that needs what the database lacks is left out."""
    made = {}
    for new in added:
        if table.by_name.alike(new.name):
            raise InputError(
                f"{table.label} has a column {quoted(new.name)}, which is the name of one that is "
                "derived from its links. Rename it."
            )
        with suppress(LackingError):
            made[new.name] = pa.chunked_array([new.made_from(database)])
    return table.with_columns(made)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkedSource(Source):
    """One table of a candidate or of the holdout. Its `content` is the database."""

    content: Joined
    plan: Plan

    @classmethod
    def of(cls, number: int, joined: Joined, plan: Plan) -> "LinkedSource":
        name = joined.database.name
        label = joined.database.label
        return cls(number, name, label, content=joined, is_real=joined.is_real, plan=plan)

    @cached_property
    def size(self) -> int:
        return self.content.database.size

    def open(self, settings: Settings, room: int, expected: KnownNames | None = None) -> Table:
        database = self.content.for_one_table()
        if error := database.database.error:
            raise InputError(error)
        try:
            table = database.table(self.plan.name)
        except LackingError:
            return self._stand_in()
        table = _with_added(table, self.plan.added, database)
        if self.is_real:
            return table
        faults = list(self._of_links(database))
        return replace(
            table,
            findings=(*table.findings, *(finding for finding, _ in faults)),
            broken_rows={finding.rule: rows for finding, rows in faults if finding.rule},
        )

    def _stand_in(self) -> Table:
        """Return a table with no value, in which every column fails as one that was lost."""
        name = self.plan.name
        text = f"It has no table {quoted(name)}, or no rows in it."
        finding = Finding(MISSING_TABLE, None, text, fails=True, table=name)
        empty = pa.chunked_array([pa.nulls(1)])
        return Table(self.label, [self.plan.first_column], 1, lambda _: empty, findings=(finding,))

    def _of_links(self, database: Joined) -> Iterator[tuple[Finding, Array]]:
        """Yield each link's finding, if it has one, with the rows that it is about."""
        for link in self.plan.links:
            try:
                parents = database.join(link).parents
            except LackingError as error:
                text = f"It lacks {error}, so the link {link} cannot be checked."
                finding = Finding("unchecked_link", None, text, fails=True, table=link.child)
                yield finding, np.zeros(0, np.int64)
                continue
            is_checked = (parents != EMPTY) | (not self.plan.allows(link, EMPTY))
            rows = np.flatnonzero(is_checked & (parents < 0))
            if not len(rows):
                continue
            # Where the original has some too, a column holds their share to that.
            fails = not all(self.plan.allows(link, why) for why in np.unique(parents[rows]))
            verb = "is an orphan" if len(rows) == 1 else "are orphans"
            usual = "some too" if self.plan.allows(link, ORPHAN) else "none"
            text = (
                f"{counted(len(rows), 'row')} of {link.child} {verb}, whose {link.key} names no "
                f"row of {link.parent}; the original has {usual}."
            )
            key = (f"{link.child}.{link.key}",)
            amounts = {"share": float(len(rows) / is_checked.sum())}
            finding = Finding(
                "orphans", None, text, key, len(rows), amounts, fails, table=link.child
            )
            yield replace(finding, rule=link.rule if fails else None), rows


def unchecked_tables(
    database: RelatedTables, known: list[str], settings: Settings
) -> Iterator[Finding]:
    """Tell of a candidate's tables that hold rows, and that nothing is compared with."""
    names = list(database.sources)
    checked = {Names(names).find(name) for name in known}
    for place, name in enumerate(names):
        if place in checked or Names(settings.ignore).alike(name):
            continue
        try:
            Joined(database, settings, {}, is_real=False).table(name)
        except LackingError:
            continue
        except InputError:
            pass
        text = (
            f"It has rows in a table {quoted(name)}, and the original has none, so nothing has "
            "checked them. Remove it or, if it is safe to release, give --ignore "
            f"{shlex.quote(name)}."
        )
        yield Finding("unchecked_table", None, text, fails=True, table=name)
