"""Describes a block that is made from another's cells, such as its groups of rows side by side."""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, as_slice


class GroupRows(NamedTuple):
    """Some groups of rows, each a stretch of `order`. Rows are numbered through all the tables."""

    order: Array | None  # None where the rows stand in that order
    starts: Array  # [table, group]
    sizes: Array  # likewise
    height: int  # what the groups are padded to

    def numbers(self, groups: Array | slice = slice(None)) -> Array:
        """Return the groups' rows as [table, group, place], padded with -1."""
        places = np.arange(self.height)
        sizes = self.sizes[:, groups, None]
        rows = self.starts[:, groups, None] + places
        if self.order is not None:
            rows = self.order.take(rows, mode="clip")
        if sizes.min() < self.height:
            rows[places >= sizes] = -1
        return rows

    def only(self, groups: Array | slice) -> "GroupRows":
        return self._replace(starts=self.starts[:, groups], sizes=self.sizes[:, groups])


class Gathering(NamedTuple):
    """Where each column of a new block comes from. Past its rows, it holds NaN."""

    rows: GroupRows  # with a group for each new column
    columns: Array  # by new column: the old one
    origins: Array  # by new column: what is subtracted from it

    @classmethod
    def side_by_side(
        cls, rows: GroupRows, columns: Array, origins: Array, is_blank: Array
    ) -> "Gathering":
        """Make column `g·C + c` from the c-th of C `columns`, in the rows of group g.

        `origins` and `is_blank` are [group, c]. A blank column gets no value.
        """
        groups = rows.sizes.shape[1]
        spread = rows.only(np.repeat(np.arange(groups), len(columns)))
        spread = spread._replace(sizes=np.where(is_blank.ravel(), 0, spread.sizes))
        return cls(spread, np.tile(columns, groups), origins.ravel())

    @classmethod
    def of_columns(cls, columns: Array, rows: int, tables: int = 1) -> "Gathering":
        """Take whole columns of some tables."""
        starts = rows * np.arange(tables)[:, None]
        every_row = GroupRows(None, starts, np.full_like(starts, rows), rows)
        return cls(every_row.only(np.zeros_like(columns)), columns, np.zeros(len(columns)))

    def part(self, span: range) -> "Gathering":
        """Return the gathering of some of the new columns."""
        some = as_slice(span)
        return Gathering(self.rows.only(some), self.columns[some], self.origins[some])

    def spread(self, flags: tuple[bool, ...]) -> tuple[bool, ...]:
        """Give each new column its old one's flag."""
        return tuple(np.array(flags)[self.columns].tolist())
