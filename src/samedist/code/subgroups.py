"""Finds the subgroups of `--within` in the original, and each row's subgroup in any table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.units import Units
from samedist.core.arrays import Array, slices
from samedist.core.concurrency import run_all
from samedist.core.derived import Derived
from samedist.core.noise import greatest_equal, least_equal, round_to_float32
from samedist.results.record import Within

# Integers that span no more than this are looked up in a table, a tile of rows at a time.
TABLE_SPAN, TILE_ROWS = 1 << 22, 1 << 16
THREAD_ROWS = 1 << 20


class Lookup:
    """Numbers values by their place among some known ones. Then come NaN, and all others."""

    def __init__(self, distinct: Array, is_float32: bool = False) -> None:
        is_first = np.append(True, distinct[1:] > greatest_equal(distinct[:-1]))
        self.values, self._is_float32 = distinct[is_first], is_float32
        self._least, self._greatest = self.values, distinct[np.append(is_first[1:], True)]
        self._table = None
        if distinct[-1] / 2 < distinct[0] / 2 + TABLE_SPAN / 2 and not (distinct % 1).any():
            self._table = np.zeros(
                int(distinct[-1] - distinct[0]) + 1, np.min_scalar_type(len(self))
            )
            self._table[(self.values - distinct[0]).astype(np.intp)] = np.arange(len(self.values))
            self._by_place = self.values[self._table]

    def __len__(self) -> int:
        return len(self.values) + 2

    def __call__(self, values: Array, is_float32: bool = False, threads: int = 1) -> Array:
        codes = np.empty(len(values), np.min_scalar_type(len(self)))

        def look_up(part: slice) -> None:
            for tile in slices(part.stop - part.start, TILE_ROWS):
                self._fill(codes[part][tile], values[part][tile], is_float32)

        run_all(look_up, slices(len(values), THREAD_ROWS), threads)
        return codes

    def _fill(self, codes: Array, values: Array, is_float32: bool) -> None:
        if self._table is None:
            codes[:] = self._searched(values, is_float32)
            return
        with np.errstate(invalid="ignore", over="ignore"):
            places = (values - self.values[0]).astype(np.intp)
        self._table.take(places, mode="clip", out=codes)
        if len(others := np.flatnonzero(self._by_place.take(places, mode="clip") != values)):
            codes[others] = self._searched(values[others], is_float32)

    def _searched(self, values: Array, is_float32: bool) -> Array:
        values = round_to_float32(values) if self._is_float32 else values
        least, greatest = self._least, self._greatest
        places = greatest_equal(greatest).searchsorted(values)
        is_known = (places < len(least)) & (least_equal(least).take(places, mode="clip") <= values)
        if is_float32:
            rounded = round_to_float32(least)
            nearest = rounded.searchsorted(values)
            is_rounded = ~is_known & (rounded.take(nearest, mode="clip") == values)
            places, is_known = np.where(is_rounded, nearest, places), is_known | is_rounded
        return np.where(is_known, places, len(least) + ~np.isnan(values))


@dataclass(frozen=True, eq=False)
class Crossing:
    """Numbers the original's combinations of some columns' values, and then all others."""

    by_column: list[Lookup]
    by_step: list[Lookup]  # of the combinations so far, with each column after the first

    def __len__(self) -> int:
        return len([self.by_column[0], *self.by_step][-1])

    def __call__(self, columns: list[tuple[Array, bool]]) -> Array:
        """Take each column's values, and whether they were stored as float32."""
        codes = self.by_column[0](*columns[0])
        for lookup, step, column in zip(self.by_column[1:], self.by_step, columns[1:], strict=True):
            codes = step(codes * float(len(lookup)) + lookup(*column))
        return codes

    @classmethod
    def of(
        cls, by_column: list[Lookup], columns: list[Array], threads: int
    ) -> tuple["Crossing", Array]:
        """Return the original's crossing, and its rows' numbers."""
        codes, by_step = by_column[0](columns[0], threads=threads), []
        for lookup, values in zip(by_column[1:], columns[1:], strict=True):
            keys = codes * float(len(lookup)) + lookup(values)
            by_step.append(Lookup(np.unique(keys)))
            codes = by_step[-1](keys)
        return cls(by_column, by_step), codes


class SubgroupRows(NamedTuple):
    """Some subgroups' rows, each a stretch of all rows in an order.

    The arrays are [table, subgroup].
    """

    order: Array | None  # None where the rows stand in that order
    starts: Array
    sizes: Array
    height: int  # what they are padded to

    def numbers(self, subgroups: Array | slice = slice(None)) -> Array:
        """Return [table, subgroup, place], padded with -1."""
        places, sizes = np.arange(self.height), self.sizes[:, subgroups, None]
        rows = self.starts[:, subgroups, None] + places
        if self.order is not None:
            rows = self.order.take(rows, mode="clip")
        if sizes.min() < self.height:
            rows[places >= sizes] = -1
        return rows


@dataclass(frozen=True, eq=False)
class Members:
    """The rows of some tables of one size, by subgroup. Rows are numbered through all of them."""

    of_row: Array  # [table, row]; `count` for a row in no subgroup
    count: int
    counted: Array | None = None  # the rows by table and subgroup, and in none, if that is known

    @cached_property
    def _keys(self) -> Array:
        if len(self.of_row) == 1:
            return self.of_row[0]
        return (self.of_row + (self.count + 1) * np.arange(len(self.of_row))[:, None]).ravel()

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
        # Sorting each row's number under its key is twice as fast as a stable `argsort`.
        order = np.empty(len(keys), np.int64)
        for tile in slices(len(keys), TILE_ROWS):
            order[tile] = keys[tile].astype(np.int64) << 32 | np.arange(tile.start, tile.stop)
        order.sort()
        order &= 2**32 - 1
        return order

    @property
    def sizes(self) -> Array:
        """Return [table, subgroup]."""
        return self._sizes.reshape(len(self.of_row), -1)[:, :-1]

    def rows(self, subgroups: Array) -> SubgroupRows:
        starts = (np.cumsum(self._sizes) - self._sizes).reshape(len(self.of_row), -1)[:, subgroups]
        sizes = self.sizes[:, subgroups]
        return SubgroupRows(self._order, starts, sizes, max(1, int(sizes.max())))

    def units(self, entities: Units | None, marked: Array | None = None) -> Array:
        """Count [table, subgroup]: the rows or else the entities, or those that are `marked`."""
        if not entities and marked is None:
            return self.sizes
        keys = self._keys if marked is None else self._keys[marked]
        if entities:
            owners = entities.of_row if marked is None else entities.of_row[marked]
            keys = np.unique(keys.astype(np.int64) * len(entities) + owners) // len(entities)
        return np.bincount(keys, minlength=len(self._sizes)).reshape(len(self.of_row), -1)[:, :-1]


@dataclass(frozen=True, eq=False)
class Subgroups:
    within: Within
    columns: list[int]  # those of `within`, among the compared ones
    crossing: Crossing
    of_combination: Array  # the subgroup of each of the crossing's numbers
    members: Members  # the original's
    references: Derived = field(default_factory=Derived)  # the subgroups, prepared

    def __len__(self) -> int:
        return len(self.within.subgroups)

    def of_rows(self, read: Callable[[range], Block] | None = None) -> Array:
        """Return the subgroup of each row, as [table, row]. `len(self)` stands for none.

        `read` is the `block` of a candidate's or the holdout's sample. Without it, these are the
        original's rows. The subgroups' names are `within.subgroups`.
        """
        if read is None:
            return self.members.of_row
        blocks = [read(range(j, j + 1)) for j in self.columns]
        codes = self.crossing([(block.values().ravel(), block.is_float32[0]) for block in blocks])
        return self.of_combination.take(codes).reshape(blocks[0].candidates, -1)
