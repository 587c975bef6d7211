"""The subgroups of `--within`, and the one that each row of a table is in."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.groups import GroupIds
from samedist.core.arrays import Array, DeviceArray
from samedist.core.cache import Cache
from samedist.core.lookup import Lookup, NoisyLookup
from samedist.results.record import Within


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
class Subgroups:
    within: Within
    columns: list[int]  # those of `within`, among the compared ones
    crossing: Crossing
    of_combination: Array  # the subgroup of each of the crossing's numbers
    ids: GroupIds  # of the original's rows
    cache: Cache = field(default_factory=Cache)  # the subgroups, coded

    def __len__(self) -> int:
        return len(self.within.subgroups)

    def ids_of(
        self, read: Callable[[range], Block], download: Callable[[DeviceArray], Array]
    ) -> GroupIds:
        """Find the subgroup of each row of some tables. Only the columns that say so are read."""
        columns = []
        for j in self.columns:
            block = read(range(j, j + 1))
            values = download(block.values()) if block.on_gpu else block.values()
            columns.append((values.ravel(), block.is_float32[0]))
        of_row = self.of_combination.take(self.crossing(columns))
        return GroupIds(of_row.reshape(block.candidates, -1), len(self))
