"""One database as it is read: its tables, their columns as numbers, and each child's parent."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.errors import InputError
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.cells import Dialect, Distinct, is_text, nan_as_null, tidy, try_cast
from samedist.read.columns.column import Column, comparable_cells
from samedist.read.related_tables import RelatedTables
from samedist.read.schema import Link
from samedist.read.table import EmptyError, KnownNames, Table

# In place of a child's parent: its key is empty, or no parent has it.
EMPTY = -1
ORPHAN = -2


class LackingError(Exception):
    """A candidate lacks a table or a column, which the message names."""


@dataclass(frozen=True, eq=False)
class Join:
    """Where a key repeats among the parents, its first row stands for all that have it."""

    parents: Array  # by child: a row, EMPTY or ORPHAN
    firsts: Array  # by parent: the first row with its key, or its own if that is empty

    @cached_property
    def _slots(self) -> Array:
        return np.where(self.parents < 0, len(self.firsts), self.parents).astype(np.intp)

    @property
    def has_unique_parents(self) -> bool:
        return bool((self.firsts == np.arange(len(self.firsts))).all())

    @property
    def parents_with_children(self) -> int:
        return int(np.count_nonzero(self.sums(None)))

    def sums(self, values: Array | None) -> Array:
        """Add up each parent's children's values, or else count the children."""
        return np.bincount(self._slots, values, len(self.firsts))[self.firsts].astype(float)


@dataclass(eq=False)
class Joined:
    """A table is asked for by each that it is linked to, so what has been read is kept."""

    database: RelatedTables
    settings: Settings
    expected: Mapping[str, KnownNames]  # the original's columns, by table
    is_real: bool
    keeps: bool = False  # all that it reads, for its other tables' runs
    tables: dict[str, Table] = field(default_factory=dict)
    numbers: dict[tuple[str, str], Array] = field(default_factory=dict)  # by table and column
    joins: dict[Link, Join] = field(default_factory=dict)

    def for_one_table(self) -> "Joined":
        """Return it, or else a copy that is let go of with all that it has read."""
        return self if self.keeps else replace(self, tables={}, numbers={}, joins={})

    def table(self, name: str) -> Table:
        """Open a table. Raises LackingError if there is none, or it has no rows."""
        if name not in self.tables:
            known = list(self.database.sources)
            if (place := Names(known).find(name)) is None:
                raise self._lacking(f"the table {name}")
            try:
                table = self.database.open(known[place], self.settings, self.expected.get(name))
            except EmptyError:
                raise self._lacking(f"rows in {name}") from None
            self.tables[name] = replace(table, column=cache(table.column)) if self.keeps else table
        return self.tables[name]

    def _lacking(self, what: str) -> Exception:
        if self.is_real:
            return InputError(f"{self.database.label} lacks {what}. Give one that has all.")
        return LackingError(what)

    def position(self, name: str, column: str) -> int:
        if (position := self.table(name).by_name.find(column)) is None:
            raise self._lacking(f"the column {name}.{column}")
        return position

    def values(self, name: str, column: Column) -> Array:
        """Read a column on the original's scale. Its own table's run tells what is wrong in it."""
        if (name, column.name) not in self.numbers:
            position = self.position(name, column.name)
            garbled = None if self.is_real else {}  # type: ignore[var-annotated]
            values = column.read(self.table(name), position, self.settings, [], garbled)
            self.numbers[name, column.name] = values
        return self.numbers[name, column.name]

    def join(self, link: Link) -> Join:
        if link not in self.joins:
            ours = self.keys(link.parent, link.parent_key)
            theirs = self.keys(link.child, link.key)
            if ours.type != theirs.type:
                ours, theirs = (keys.cast(pa.large_string()) for keys in (ours, theirs))
            both = pa.chunked_array([*ours.chunks, *theirs.chunks])
            rows = pc.index_in(both, ours.combine_chunks(), skip_nulls=True).fill_null(ORPHAN)
            firsts, parents = np.split(rows.to_numpy(), [len(ours)])
            if theirs.null_count:
                parents = np.where(theirs.is_null().to_numpy(), EMPTY, parents)
            self.joins[link] = Join(parents, np.where(firsts < 0, np.arange(len(ours)), firsts))
        return self.joins[link]

    def keys(self, name: str, column: str) -> pa.ChunkedArray:
        """Read a key, so that 7, 7.0 and the text of either are one."""
        with comparable_cells(self.table(name), self.position(name, column)) as cells:
            cells = nan_as_null(cells)
            if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
                if (whole := try_cast(cells, pa.int64())) is not None:
                    cells = whole
                if not self.settings.missing:
                    return cells
            has_points = is_text(cells) and pc.any(pc.ends_with(cells, ".0")).as_py()
            text = tidy(cells.cast(pa.large_string()), Dialect(self.settings.missing))
            return pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1") if has_points else text

    def groups(self, link: Link) -> Array:
        """Number the children by their keys, orphans too. One with no key is alone."""
        distinct = Distinct.of(self.keys(link.child, link.key))
        is_empty = distinct.index == len(distinct.values)
        return np.where(is_empty, len(distinct.values) + np.cumsum(is_empty) - 1, distinct.index)
