"""Hashes of exact values. Those of some columns add up to a key for their combination."""

from collections.abc import Iterable

import numpy as np

from samedist.core.arrays import Array
from samedist.core.disk_list import DiskList
from samedist.core.hashing import mixed
from samedist.core.lookup import Lookup, NoisyLookup
from samedist.core.memory import Budget

KEY_BITS = 32


class Keys:
    """A key for each row of some columns. Those that do not fit in memory wait on disk."""

    def __init__(self, rows: int, budget: Budget) -> None:
        self._fitting = budget.working // (rows * KEY_BITS)  # they take an eighth of it
        self._held: dict[int, Array] = {}
        self._places: dict[int, int] = {}
        self._on_disk: DiskList[Array] | None = None

    def put(self, column: int, keys: Array) -> None:
        if len(self._held) < self._fitting:
            self._held[column] = keys
            return
        self._on_disk = self._on_disk or DiskList()
        self._places[column] = len(self._places)
        self._on_disk.append(keys)

    def __getitem__(self, column: int) -> Array:
        if self._on_disk and column in self._places:
            return self._on_disk[self._places[column]]
        return self._held[column]

    def together(self, columns: Iterable[int]) -> Array:
        """Return each row's key for the combination of some columns."""
        first, *rest = columns
        return sum((self[j] for j in rest), self[first])


class RealKeys(Keys):
    """The real people's keys, and the means to give a candidate's values the same ones."""

    def __init__(self, rows: int, budget: Budget) -> None:
        super().__init__(rows, budget)
        self._distinct = Keys(2 * rows, budget)
        self._salts: dict[int, Array] = {}

    def __contains__(self, column: int) -> bool:
        return column in self._salts

    def add(self, column: int, values: Array, salt: int) -> None:
        self._distinct.put(column, np.unique(values[~np.isnan(values)]))
        self._salts[column] = np.array([salt])
        self.put(column, self.of(column, values))

    def of(self, column: int, values: Array) -> Array:
        """Hash a column's values. All those that no real row has share one key."""
        distinct = self._distinct[column]
        lookup = NoisyLookup(distinct) if len(distinct) else Lookup(distinct)
        order = np.argsort(values)  # as they are found faster in order
        codes = np.empty(len(values), np.uint64)
        codes[order] = lookup(values[order])
        codes = (codes + 2) % len(lookup)  # the unknown and the missing come first
        return mixed(codes, self._salts[column]).astype(np.uint32)
