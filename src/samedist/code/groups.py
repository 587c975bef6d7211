"""Rows by group, and the layout in which some groups are counted side by side."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from samedist.code.grids.gathering import Gathering, GroupRows
from samedist.code.units import Units
from samedist.core.arrays import Array, slices
from samedist.core.lookup import Lookup, NoisyLookup

TILE_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Crossing:
    """Numbers the original's combinations of some columns' values, and then all others."""

    by_column: list[NoisyLookup]
    by_step: list[Lookup]  # of the combinations so far, with each column after the first

    @classmethod
    def of(cls, by_column: list[NoisyLookup], columns: list[Array]) -> tuple["Crossing", Array]:
        """Return the original's crossing, and its rows' numbers."""
        codes = by_column[0](columns[0])
        by_step = []
        for lookup, values in zip(by_column[1:], columns[1:], strict=True):
            keys = codes * float(len(lookup)) + lookup(values)
            by_step.append(Lookup(np.unique(keys)))
            codes = by_step[-1](keys)
        return cls(by_column, by_step), codes

    def __len__(self) -> int:
        return len(self.by_step[-1] if self.by_step else self.by_column[0])

    def __call__(self, columns: list[tuple[Array, bool]]) -> Array:
        """Take each column's values, and whether they were stored as float32."""
        codes, *others = (
            lookup.of_float32(values) if is_float32 else lookup(values)
            for lookup, (values, is_float32) in zip(self.by_column, columns, strict=True)
        )
        for lookup, step, other in zip(self.by_column[1:], self.by_step, others, strict=True):
            codes = step(codes * float(len(lookup)) + other)
        return codes


@dataclass(frozen=True, eq=False)
class GroupIds:
    """The group of each row of some tables of one size. Rows are numbered through all of them."""

    of_row: Array  # [table, row]; `count` for a row in no group
    count: int
    counted: Array | None = None  # the rows by table and group, and in none, if that is known

    @cached_property
    def _keys(self) -> Array:
        if len(self.of_row) == 1:
            return self.of_row[0]
        size = len(self.of_row) * (self.count + 1)
        firsts = np.arange(0, size, self.count + 1, dtype=np.min_scalar_type(size))
        return (self.of_row + firsts[:, None]).ravel()

    @cached_property
    def _sizes(self) -> Array:
        if self.counted is not None:
            return self.counted
        size = len(self.of_row) * (self.count + 1)
        tiles = slices(len(self._keys), max(TILE_ROWS, 8 * size))  # `bincount` widens its input
        return reduce(np.add, (np.bincount(self._keys[tile], minlength=size) for tile in tiles))

    @cached_property
    def _order(self) -> Array | None:
        keys = self._keys
        if not (keys[1:] < keys[:-1]).any():
            return None
        if keys.itemsize == 1:  # NumPy sorts bytes by counting them
            return keys.argsort(kind="stable")
        # Sorting each row's number under its key is twice as fast as a stable `argsort`.
        order = np.empty(len(keys), np.int64)
        for tile in slices(len(keys), TILE_ROWS):
            order[tile] = keys[tile].astype(np.int64) << 32 | np.arange(tile.start, tile.stop)
        order.sort()
        order &= 2**32 - 1
        return order

    def _by_table(self, by_key: Array) -> Array:
        return by_key.reshape(len(self.of_row), -1)[:, :-1]

    @property
    def sizes(self) -> Array:
        """The rows of each [table, group]."""
        return self._by_table(self._sizes)

    def only(self, table: int) -> "GroupIds":
        return self if len(self.of_row) == 1 else GroupIds(self.of_row[table, None], self.count)

    def rows(self, groups: Array) -> GroupRows:
        starts = self._by_table(np.cumsum(self._sizes) - self._sizes)[:, groups]
        sizes = self.sizes[:, groups]
        return GroupRows(self._order, starts, sizes, max(1, int(sizes.max())))

    def count_rows(self, marked: Array) -> Array:
        """Count the marked rows by [table, group]."""
        return self._by_table(np.bincount(self._keys[marked], minlength=len(self._sizes)))

    def count_units(self, units: Units, marked: Array | None = None) -> Array:
        """Count by [table, group] the units that have a row there, or a marked row."""
        if units.are_rows:
            return self.sizes if marked is None else self.count_rows(marked)
        keys = self._keys if marked is None else np.where(marked, self._keys, len(self._sizes))
        return self._by_table(units.holding(keys, len(self._sizes)))


@dataclass(frozen=True, eq=False)
class Layout:
    """Some groups side by side: column g·C + c is the c-th of C columns in the g-th of them."""

    groups: Array  # their numbers
    columns: Array  # among the compared ones
    rows: GroupRows
    # What reading the original's groups alone would have found, by [group, column].
    is_empty: Array  # it has no value there
    origins: Array  # a date column counts days from its earliest; 0 for any other

    @property
    def lengths(self) -> Array:
        """The rows of each [table, column]."""
        return np.repeat(self.rows.sizes, len(self.columns), axis=1)

    def rows_of(self, span: range) -> Array:
        """Return one table's row in each cell of some columns, as [column, place]."""
        return self.rows.numbers(np.array(span) // len(self.columns))[0]

    def gathering(self, is_blank: Array) -> Gathering:
        return Gathering.side_by_side(self.rows, self.columns, self.origins, is_blank)

    def spread(self, of_column: Array, span: range) -> Array:
        """Repeat for some columns what is given once for each of `columns`."""
        return of_column[np.arange(span.start, span.stop) % len(self.columns)]
