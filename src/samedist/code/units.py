"""The independent units of a table: its rows, or the entities that they belong to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samedist.code.unit_rows import UnitRows
from samedist.core.arrays import Array, count_distinct, distinct_pairs
from samedist.results.detail import FEWEST_ROWS


class Holders(NamedTuple):
    """A column's distinct values, ascending, with the rows and the units that have each."""

    values: Array
    rows: Array
    units: Array


class Timeline(NamedTuple):
    """A table's rows in the order of time."""

    times: Array  # by row
    order: Array  # the rows, by unit and then by time
    next_rows: Array  # by row: the next of its unit, or -1

    def changes(self, values: Array) -> Array:
        """Return how much a column changes from each row to the next, or NaN."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.append(values.astype(float), np.nan)[self.next_rows] - values


@dataclass(frozen=True, eq=False)
class Units:
    """What counts as one observation in a test, a resample or a count that is shown.

    Every table has them, so no metric asks whether the run has an entity.
    """

    rows: int
    ids: Array | None = None  # each row's, numbered from 0; None where each row is one
    name: str = field(default="", kw_only=True)  # of the original's column that tells them apart
    # Other ways in which the rows go together, such as by a second parent.
    crossed: tuple["Units", ...] = field(default=(), kw_only=True)
    timeline: Timeline | None = field(default=None, kw_only=True)
    # Stretches of time, where the table is one series. They are no people, so a row is still the
    # unit of copies, of the floor and of what may be shown.
    blocks: "Units | None" = field(default=None, kw_only=True)

    @classmethod
    def of(cls, ids: Array) -> "Units":
        return cls(len(ids), ids)

    @property
    def are_rows(self) -> bool:
        return self.ids is None

    @property
    def independent(self) -> "Units":
        """Those that chance gives one by one, for a test or a resample."""
        return self if self.blocks is None else self.blocks

    @property
    def block_rows(self) -> int:
        """The most rows in a block of time, or 1 if there are no blocks."""
        return 1 if self.blocks is None else self.blocks.largest

    def in_blocks(self, rows: int) -> "Units":
        """Cut one series into equal blocks of about so many rows, whatever period it covers."""
        assert self.timeline
        ids = np.empty(self.rows, np.int64)
        ids[self.timeline.order] = np.arange(self.rows) * max(self.rows // rows, 1) // self.rows
        return replace(self, blocks=Units.of(ids))

    @property
    def noun(self) -> str:
        """What a sentence calls them."""
        return "rows" if self.ids is None else "entities"

    @property
    def of_row(self) -> Array:
        return np.arange(self.rows) if self.ids is None else self.ids

    @cached_property
    def sizes(self) -> Array:
        """Each one's number of rows."""
        if self.ids is None:
            return np.broadcast_to(np.int64(1), self.rows)
        return np.bincount(self.ids)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def largest(self) -> int:
        """The most rows that one has."""
        return 1 if self.ids is None else int(self.sizes.max())

    @cached_property
    def fewest_rows(self) -> int:
        """So many rows always hold enough units to be shown."""
        if self.ids is None:
            return FEWEST_ROWS
        own = int(np.sort(self.sizes)[1 - FEWEST_ROWS :].sum()) + 1
        others = (other.fewest_rows for other in self.crossed if len(other) >= FEWEST_ROWS)
        return max([own, *others])

    def pooled_with(self, other: "Units") -> "Units":
        """Return those of two tables, end to end."""
        if self.are_rows:
            blocks = self.blocks and self.blocks.pooled_with(other.independent)
            return Units(self.rows + other.rows, blocks=blocks)
        return Units.of(np.append(self.of_row, other.of_row + len(self)))

    def count_among(self, rows: Array) -> int:
        """Count the units that some rows belong to."""
        return len(np.unique(self.of_row[rows]))

    def holding(self, codes: Array, size: int) -> Array:
        """Count the units that have each code, from each row's. Codes from `size` on are none."""
        if self.ids is not None:
            codes = distinct_pairs(codes, self.ids)[0]
        return np.bincount(codes, minlength=size)[:size]

    def holders(self, values: Array) -> Holders:
        """Count the rows and the units that have each distinct value. NaN has no sure count."""
        distinct, rows = np.unique(values, return_counts=True)
        if self.ids is None or len(distinct) == len(values):
            return Holders(distinct, rows, rows)
        repeated = distinct[rows > 1]
        places = repeated[:-1].searchsorted(values)
        is_repeat = repeated[places] == values
        units = rows.copy()
        units[rows > 1] = count_distinct(places[is_repeat], self.ids[is_repeat], len(repeated))
        return Holders(distinct, rows, units)

    def arranged(self, span: range) -> UnitRows:
        """Return the rows of some columns, arranged by unit."""
        return self._arranged.only(np.zeros(len(span), np.intp))

    @cached_property
    def _arranged(self) -> UnitRows:
        return UnitRows.of(self.of_row[None])
