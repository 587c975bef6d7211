"""A real table's distinct rows, by which a candidate's equal rows are found."""

from functools import cached_property

import numpy as np

from samedist.code.units import Holders, Units
from samedist.core.arrays import Array
from samedist.core.cache import Cache
from samedist.count.encoded import DistinctRows, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.whole_units import RealUnits

EVERY_COLUMN = -1
INDEX_BYTES_A_ROW = 9


class RealRows:
    """The original's or the holdout's rows, in *comparisons*: on all columns, or all but one."""

    def __init__(
        self, workspace: Workspace, encoded: Encoded, units: Units, counts_once: bool = False
    ) -> None:
        """`encoded` is on the host. With `counts_once`, equal rows are taken for one person's."""
        self.on_host = encoded
        self.units = units
        self.counts_once = counts_once
        self.rows = units.rows
        self.columns: list[int] = encoded.shape.row_columns[: encoded.shape.hashed_columns].tolist()
        size = INDEX_BYTES_A_ROW * self.rows * (len(self.columns) + 1)
        self.keeps_all = size <= workspace.budget.working // 8
        self._counted: dict[int, tuple[Array, Array]] = {}
        self._placed = Cache()

    def hashes(self, left_out: int) -> Array:
        """Return each row's hash in a comparison."""
        hashes = self.on_host.hashes[0, : self.rows]
        if left_out == EVERY_COLUMN:
            return hashes
        return hashes - self.on_host.cell_hashes[0, left_out, : self.rows]

    def holders(self, left_out: int) -> Holders:
        """Count the rows, and the people up to 255, that have each distinct hash."""
        hashes, rows, people = self.units.holders(self.hashes(left_out))
        if self.counts_once:
            people = np.unique(self.hashes(left_out)[self._unrepeated], return_counts=True)[1]
        people = people.clip(max=255).astype(np.uint8)
        if self.keeps_all:
            self._counted[left_out] = hashes, people
        return Holders(hashes, rows, people)

    def distinct(self, left_out: int) -> tuple[Array, Array]:
        """Return a comparison's distinct hashes, and how many people have each."""
        if known := self._counted.get(left_out):
            return known
        hashes, _, people = self.holders(left_out)
        return hashes, people

    def first_rows(self, left_out: int) -> Array:
        """Return the first row that equals each distinct row."""
        return np.unique(self.hashes(left_out), return_index=True)[1]

    @cached_property
    def whole_units(self) -> RealUnits:
        return RealUnits.of(self.hashes(EVERY_COLUMN), self.units)

    @cached_property
    def _unrepeated(self) -> Array:
        return self.first_rows(EVERY_COLUMN)

    def owners(self, left_out: int) -> Array:
        """Number the first unit that has each distinct row."""
        if self.units.are_rows:  # no two have the same
            return np.arange(len(self.distinct(left_out)[0]), dtype=np.uint32)
        by_unit = self.units.of_row.argsort()
        firsts = np.unique(self.hashes(left_out)[by_unit], return_index=True)[1]
        return self.units.of_row[by_unit[firsts]]

    def people_with(self, hashes: Array, left_out: int) -> Array:
        """Count the people who have each of some rows."""
        known, people = self.distinct(left_out)
        places = known[:-1].searchsorted(hashes)
        return people[places] * (known[places] == hashes)

    def has_rows(self, keys: Array) -> Array:
        """Tell which rows it has, rare or not, from hashes less their last two bits."""
        hashes = self.distinct(EVERY_COLUMN)[0]
        return hashes[hashes[:-1].searchsorted(keys << np.uint64(2))] >> np.uint64(2) == keys

    def places(self, workspace: Workspace, encoded: Encoded, left_out: int) -> Array:
        """Return [candidate, row]: the rare row that it equals, among the distinct ones, or -1."""
        index = self.index(workspace, [left_out])
        return workspace.backend.rows.matches(encoded, index, True).places[0]

    def index(self, workspace: Workspace, comparisons: list[int]) -> DistinctRows:
        """Place their distinct rows on the backend. Unless it `keeps_all`, ask for one."""

        def place() -> DistinctRows:
            with workspace.backend.lasting():
                known = DistinctRows.of(comparisons, list(map(self.distinct, comparisons)))
                return DistinctRows(*map(workspace.backend.rows.place, known))

        if not self.keeps_all:
            return place()
        index = self._placed.get(tuple(comparisons), place)
        self._counted = {EVERY_COLUMN: self.distinct(EVERY_COLUMN)}  # the rest is in the index
        return index
