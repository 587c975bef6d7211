"""The description of each compared column, kept as arrays, since there may be 100,000."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.limits import MAX_DEPTH
from samedist.results.metrics import EVERY_KIND, Kind

_BINNINGS = (None, "width", "count")


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    kind: Kind
    # A result leaves these two null, since they follow the original's extremes.
    binning: str | None
    bins: int | None
    depth: int | None
    judged_by_median_tree: bool


class GridFacts(NamedTuple):
    """Arrays by column, with 0 for null."""

    binnings: Array  # places in `_BINNINGS`
    bins: Array
    depths: Array
    judged_by_median_tree: Array
    design_effects: Array
    is_float32: Array
    counts: Array

    @classmethod
    def joined(cls, parts: list["GridFacts"]) -> "GridFacts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Numerals(Sequence[str]):
    """The names "0", "1", …, each made only when it is asked for."""

    def __init__(self, count: int) -> None:
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._numbers)

    def __getitem__(self, j: Any) -> Any:
        return list(map(str, self._numbers[j])) if isinstance(j, slice) else str(self._numbers[j])


class ColumnList(Sequence[ColumnInfo]):
    """`facts` may be a function, for columns whose grids are made only as they are scored."""

    def __init__(
        self, names: Sequence[str], kinds: Array, facts: GridFacts | Callable[[], GridFacts]
    ) -> None:
        self.names = names
        self._kinds = kinds
        self._facts = facts
        self._given: Sequence[ColumnInfo] | None = None  # as a saved result had them

    @staticmethod
    def codes(kinds: list[Kind]) -> Array:
        """Return the kinds in the form that the constructor takes."""
        return np.fromiter(map(EVERY_KIND.index, kinds), np.int8, len(kinds))

    @classmethod
    def of(cls, columns: Sequence[ColumnInfo]) -> "ColumnList":
        """Return a result's columns as arrays.

        Of the facts, a result keeps only those of the trees.
        """
        if isinstance(columns, ColumnList):
            return columns
        depths = np.array([min(abs(column.depth or 0), MAX_DEPTH) for column in columns], np.int64)
        steady = np.array([column.judged_by_median_tree for column in columns], bool)
        names = [c.name for c in columns]
        kinds = cls.codes([c.kind for c in columns])
        nulls = 0 * depths
        found = cls(names, kinds, GridFacts(nulls, nulls, depths, steady, nulls, nulls, nulls))
        found._given = columns
        return found

    @property
    def facts(self) -> GridFacts:
        if not isinstance(self._facts, GridFacts):
            self._facts = self._facts()
        return self._facts

    def are(self, *kinds: Kind) -> Array:
        return np.array([kind in kinds for kind in EVERY_KIND])[self._kinds]

    def only(self, chosen: Array) -> "ColumnList":
        facts = GridFacts(*(by_column[chosen] for by_column in self.facts))
        return ColumnList([self.names[j] for j in chosen.tolist()], self._kinds[chosen], facts)

    def repeated(
        self, times: int, facts: GridFacts | Callable[[], GridFacts] | None = None
    ) -> "ColumnList":
        facts = facts or GridFacts(*(np.tile(by_column, times) for by_column in self.facts))
        return ColumnList(list(self.names) * times, np.tile(self._kinds, times), facts)

    def without_bins(self) -> "ColumnList":
        nulls = np.zeros(len(self), np.int8)
        return ColumnList(self.names, self._kinds, self.facts._replace(binnings=nulls, bins=nulls))

    @property
    def _fields(self) -> tuple[Array, ...]:
        return self._kinds, *self.facts[:4]

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[ColumnInfo]:
        if self._given is not None:
            return iter(self._given)
        return map(_info, self.names, *(a.tolist() for a in self._fields))

    def __getitem__(self, j: Any) -> Any:
        if self._given is not None:
            return self._given[j]
        if isinstance(j, slice):
            return list(self)[j]
        return _info(self.names[j], *(a[j].item() for a in self._fields))


def _info(name: str, kind: int, binning: int, bins: int, depth: int, steady: bool) -> ColumnInfo:
    return ColumnInfo(
        name, EVERY_KIND[kind], _BINNINGS[binning], bins or None, depth or None, steady
    )
