"""A real table's distinct rows, by which a candidate's equal rows are found."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.derived import Derived
from samedist.count.encoded import RARE, DistinctRows, Encoded
from samedist.count.workspace import Workspace

EVERY_COLUMN = -1
INDEX_BYTES_A_ROW = 9


class RealRows:
    """The original's or the holdout's rows, in *comparisons*: on all columns, or all but one."""

    def __init__(
        self,
        workspace: Workspace,
        encoded: Encoded,
        entities: Units | None,
        counts_once: bool = False,
    ) -> None:
        """`encoded` is on the host. With `counts_once`, equal rows are taken for one person's."""
        self.on_host = encoded
        self.entities, self.counts_once = entities, counts_once
        self.rows = int(encoded.shape.rows[0])
        self.columns: list[int] = encoded.shape.row_columns[: encoded.shape.hashed_columns].tolist()
        size = INDEX_BYTES_A_ROW * self.rows * (len(self.columns) + 1)
        self.keeps_all = size <= workspace.budget.working // 8
        self._counted: dict[int, tuple[Array, Array]] = {}
        self._placed = Derived()

    def hashes(self, left_out: int) -> Array:
        hashes = self.on_host.hashes[0, : self.rows]
        if left_out == EVERY_COLUMN:
            return hashes
        return hashes - self.on_host.cell_hashes[0, left_out, : self.rows]

    def distinct(self, left_out: int) -> tuple[Array, Array]:
        """Return a comparison's distinct hashes, and how many people have each."""
        if (found := self._counted.get(left_out)) is None:
            counted = self.first_rows(EVERY_COLUMN) if self.counts_once else slice(None)
            hashes, people = np.unique(self.hashes(left_out)[counted], return_counts=True)
            if self.entities and not self.counts_once:
                places = hashes.searchsorted(self.hashes(left_out))
                people = self.entities.holding(places, len(hashes))
            found = hashes, people.clip(max=255).astype(np.uint8)
            self._counted |= {left_out: found} if self.keeps_all else {}
        return found

    def first_rows(self, left_out: int) -> Array:
        """Return the first row that equals each distinct row."""
        return np.unique(self.hashes(left_out), return_index=True)[1]

    def owners(self, left_out: int) -> Array:
        """Return the first entity that has each distinct row."""
        assert self.entities
        by_entity = self.entities.of_row.argsort()
        firsts = np.unique(self.hashes(left_out)[by_entity], return_index=True)[1]
        return self.entities.of_row[by_entity[firsts]]

    def people_with(self, hashes: Array, left_out: int) -> Array:
        """Count the people who have each of some rows."""
        known, people = self.distinct(left_out)
        places = known[:-1].searchsorted(hashes)
        return people[places] * (known[places] == hashes)

    def has_rows(self, keys: Array) -> Array:
        """Tell which rows it has, rare or not, from hashes less their last two bits."""
        hashes = self.distinct(EVERY_COLUMN)[0]
        return hashes[hashes[:-1].searchsorted(keys << np.uint64(2))] >> np.uint64(2) == keys

    @cached_property
    def rare_rows(self) -> int:
        people = self.distinct(EVERY_COLUMN)[1]
        if self.entities or self.counts_once:
            return int(np.sum(self.people_with(self.hashes(EVERY_COLUMN), EVERY_COLUMN) <= RARE))
        return int(people[people <= RARE].sum())

    def indexes(
        self, workspace: Workspace, comparisons: list[int]
    ) -> Iterator[tuple[list[int], DistinctRows]]:
        """Yield the comparisons with their distinct rows on the backend, as many as fit at once."""
        for some in [comparisons] if self.keeps_all else ([j] for j in comparisons):
            yield some, self._index(workspace, some)

    def places(self, workspace: Workspace, encoded: Encoded, left_out: int) -> Array:
        """Return [candidate, row]: the rare row that it equals, among the distinct ones, or -1."""
        index = self._index(workspace, [left_out])
        return workspace.backend.rows.matches(encoded, index, True).places[0]

    def _index(self, workspace: Workspace, comparisons: list[int]) -> DistinctRows:
        def place() -> DistinctRows:
            with workspace.backend.lasting():
                known = DistinctRows.of(comparisons, list(map(self.distinct, comparisons)))
                return DistinctRows(*map(workspace.backend.rows.place, known))

        if not self.keeps_all:
            return place()
        index = self._placed.get(tuple(comparisons), place)
        self._counted = {EVERY_COLUMN: self.distinct(EVERY_COLUMN)}  # the rest is in the index
        return index


def distinct_pairs(candidates: Array, values: Array) -> tuple[Array, Array]:
    """Keep each candidate's distinct values, which are not negative."""
    span = int(values.max(initial=0)) + 1
    pairs = np.sort(candidates.astype(np.int64) * span + values)
    return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], span)


def count_distinct(candidates: Array, values: Array, count: int) -> Array:
    """Count the distinct values of each of so many candidates."""
    return np.bincount(distinct_pairs(candidates, values)[0], minlength=count)
