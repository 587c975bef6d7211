"""The columns that a table gets from those linked to it: its children's, and its parent's."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from samedist.code.derived_columns import Ingredients
from samedist.code.joining import EMPTY, ORPHAN, Joined
from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.read.columns.cells import Dialect
from samedist.read.columns.column import Column, first_reading
from samedist.read.schema import Link
from samedist.results.record import DerivedInfo

# A mean keeps so many digits of its column's spread. Later ones would follow the order of the rows,
# or whether they were stored as float32, and so would break ties.
MEAN_DIGITS = 4
# A column's distinct values, and where each one's run ends among the sorted.
Distinct: TypeAlias = tuple[Array, Array]


@dataclass(frozen=True)
class LinkedColumn(ABC):
    """A derived column that needs other tables. It is made first, and joins a table's cells."""

    kind: ClassVar[str]
    column: Column
    link: Link

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def described(self) -> DerivedInfo:
        link = self.link
        return DerivedInfo(self.name, self.kind, (self.made_of,), (link.child, link.parent))

    @property
    def made_of(self) -> str:
        """The column that it is made from, with its table."""
        return f"{self.link.child}.{self.link.key}"

    def values(self, table: Ingredients) -> Array:
        return table.cells(self.name).to_numpy()

    @abstractmethod
    def made_from(self, database: Joined) -> Array:
        """Return a number for each row. Raises LackingError."""


class Count(LinkedColumn):
    """How many children each parent has."""

    kind = "children"

    def made_from(self, database: Joined) -> Array:
        return database.join(self.link).sums(None)


@dataclass(frozen=True)
class Inherited(LinkedColumn):
    """A column of each child's parent."""

    kind = "parent"
    source: Column

    @property
    def made_of(self) -> str:
        return f"{self.link.parent}.{self.source.name}"

    def made_from(self, database: Joined) -> Array:
        values = database.values(self.link.parent, self.source)
        parents = database.join(self.link).parents
        return np.where(parents < 0, np.nan, values[parents.clip(min=0)])


@dataclass(frozen=True)
class Mean(LinkedColumn):
    """The mean of a column over each parent's children, or the share of them that have a label."""

    kind = "mean"
    source: Column | Inherited
    label: float | None  # its code
    decimals: int

    @property
    def made_of(self) -> str:
        if isinstance(self.source, Inherited):
            return self.source.made_of
        return f"{self.link.child}.{self.source.name}"

    def made_from(self, database: Joined) -> Array:
        if isinstance(self.source, Inherited):
            values = self.source.made_from(database)
        else:
            values = database.values(self.link.child, self.source)
        join = database.join(self.link)
        is_empty = np.isnan(values)
        terms = np.where(is_empty, 0, values) if self.label is None else values == self.label
        with np.errstate(all="ignore"):  # a parent with no child has no mean
            means = join.sums(terms) / join.sums(~is_empty if is_empty.any() else None)
            return means.round(self.decimals)


@dataclass(frozen=True)
class Unlinked(LinkedColumn):
    """Whether a child has no parent, for one reason."""

    kind = "unlinked"
    reason: int

    def made_from(self, database: Joined) -> Array:
        return (database.join(self.link).parents == self.reason).astype(float)


class Planner(NamedTuple):
    """Chooses each table's linked columns, once all tables' own columns are prepared."""

    originals: dict[str, Original]
    links: list[Link]
    main_links: dict[str, Link]  # by child: to the parent that its rows count by
    database: Joined

    def columns_of(self, table: str) -> Iterator[LinkedColumn]:
        for link in self.links:
            if link.parent == table:
                yield from self._of_children(link)
            if link.child == table:
                yield from self._of_unlinked(link)
        # Many units would share one value of any other parent, so its means alone relate it.
        if main := self.main_links.get(table):
            yield from (column for column, _ in self._inherited(main))

    def _of_children(self, link: Link) -> Iterator[LinkedColumn]:
        by = self._by(link)
        yield Count(Column(f"number of {link.child}{by}", "numeric", True), link)
        sources: list[tuple[Column | Inherited, Distinct]] = list(self._own(link.child))
        if (main := self.main_links[link.child]) != link:
            sources += self._inherited(main)  # which tell what parents the children bring together
        for source, (values, ends) in sources:
            column = source.column if isinstance(source, Inherited) else source
            name = f"{link.child}.{column.name}{by}"
            if column.labels:
                commonest = float(values[np.diff(ends, prepend=0).argmax()])
                share = Column(f"share of the commonest {name}", "numeric", True)
                yield Mean(share, link, source, commonest, MEAN_DIGITS)
            else:
                mean = replace(column, name=f"mean of {name}")
                yield Mean(mean, link, source, None, _decimals(values))

    def _own(self, table: str) -> Iterator[tuple[Column, Distinct]]:
        """Yield a table's stored columns that vary, each with its distinct values."""
        original = self.originals[table]
        stored = self.database.table(table).by_name
        for j, column in enumerate(original.columns[: original.row_columns]):
            distinct = original.grid(j).distinct
            if stored.alike(column.name) and len(distinct[0]) > 1:
                yield column, distinct

    def _inherited(self, link: Link) -> Iterator[tuple[Inherited, Distinct]]:
        for column, distinct in self._own(link.parent):
            renamed = replace(column, name=f"{column.name} of {link.parent}{self._by(link)}")
            yield Inherited(renamed, link, column), distinct

    def _of_unlinked(self, link: Link) -> Iterator[Unlinked]:
        """Yield a flag for each way to lack a parent that the original has. No other is allowed."""
        for reason, words in ((EMPTY, "is empty"), (ORPHAN, "names no parent")):
            if (self.database.join(link).parents == reason).any():
                flag = Column(f"{link.key} {words}", "categorical", True)
                flag, _ = first_reading(flag, pa.chunked_array([[False, True]]), Dialect())
                yield Unlinked(flag, link, reason)

    def _by(self, link: Link) -> str:
        """Tell apart several links between two tables."""
        alike = [o for o in self.links if (o.child, o.parent) == (link.child, link.parent)]
        return f" by {link.key}" if len(alike) > 1 else ""


def _decimals(distinct: Array) -> int:
    finite = distinct[np.isfinite(distinct)]
    quarter = len(finite) // 4
    half_spread = finite[-1 - quarter] / 2 - finite[quarter] / 2
    return MEAN_DIGITS - math.floor(math.log10(max(half_spread, 1e-300)))
