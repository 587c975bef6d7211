"""The values that a combination is made of: a column's labels, its few numbers, or ranges."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import without_noise
from samedist.count.expressions import FLOAT32_NOISE, Check, Expression, cell
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.cuts import Cuts, cuts_of
from samedist.score.rules.quantity import Quantity, origin_days
from samedist.score.rules.real_rows import Sampled


class Presence(Enum):
    EMPTY = auto()
    FILLED = auto()


class Bound(NamedTuple):
    """One end of a range. Dates are days since 1970."""

    value: float
    is_included: bool = True


class Numbers(NamedTuple):
    """A range of a column's numbers or dates. None is an open end."""

    low: Bound | None
    high: Bound | None
    of_dates: bool


Values: TypeAlias = Presence | Numbers | str  # the last is a label


class Coding(ABC):
    """Gives each row a code. The column's values come first, and an empty cell is last."""

    is_ordered: bool
    unjudged: int | None = None  # the code of all rare and unknown labels

    def __init__(
        self, column: Sampled, codes: Expression, is_range: Array, is_named: Array
    ) -> None:
        """By code, `is_range` marks those of many numbers, and `is_named` those to be told."""
        self.name = column.name
        self.place = column.place
        self.codes = codes
        self.size = len(is_named)
        self.is_range = is_range
        self.has_ranges = bool(is_range.any())
        self.is_named = is_named

    @cached_property
    def strays(self) -> Check | None:
        """Finds other values that have the code of a common one."""
        return None

    @cached_property
    def touching(self) -> Array:
        """[code, code]: 1 for the same code and for adjacent ranges, and else 0."""
        after = np.eye(self.size, k=1, dtype=np.float32) * self.is_range * self.is_range[:, None]
        return after + after.T + np.eye(self.size, dtype=np.float32)

    def tellable_edges(self, shares: Array) -> list[bool]:
        """Mark the edges that may be stated: the one before each code, and then the last.

        A code of too few people has no share.
        """
        return [True] * (self.size + 1)

    def values(self, first: int, last: int, has_strays: bool = False) -> Values:
        """Return the values from one code to another, in a table with or without `strays`."""
        if first == self.size - 1:
            return Presence.EMPTY
        if (first, last) == (0, self.size - 2):
            return Presence.FILLED
        return self._values(first, last, has_strays)

    @abstractmethod
    def _values(self, first: int, last: int, has_strays: bool) -> Values: ...


class LabelCoding(Coding):
    """The labels with enough rows, commonest first."""

    is_ordered = False

    def __init__(self, column: Sampled) -> None:
        assert column.label_counts and column.column.labels
        labels, counts = column.label_counts
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_ROWS)]
        self._labels = column.column.labels
        self._common = labels[common]
        self.unjudged = len(common)
        codes = np.append(np.argsort(common), [len(common), len(common) + 1])
        codes = codes.astype(np.min_scalar_type(len(codes)))
        is_named = (counts[common] >= column.fewest_named) & self._labels.may_name(self._common)
        super().__init__(
            column,
            cell(column.place).lookup(np.sort(self._common), codes),
            np.zeros(len(codes), bool),
            np.append(is_named, [False, True]),
        )

    def _values(self, first: int, last: int, has_strays: bool) -> str:
        return self._labels.names[int(np.abs(self._labels.codes - self._common[first]).argmin())]


class NumberCoding(Coding):
    """The numbers or dates between two of a column's `Cuts`."""

    is_ordered = True

    def __init__(self, column: Sampled, cuts: Cuts) -> None:
        self._cuts = cuts
        self._is_date = column.is_date
        self._is_float32 = column.is_float32
        self._origin = origin_days(column.column)
        codes = cell(column.place).step(cuts.bounds)
        may_name = len(column.ascending) >= 2 * column.fewest_named and not column.is_private
        is_named = np.full(len(cuts.common) + 1, may_name)
        super().__init__(column, codes, np.append(cuts.is_range, False), is_named)

    @cached_property
    def strays(self) -> Check | None:
        common = self._cuts.common
        if np.isnan(common).all():
            return None
        named = self.codes.lookup(np.arange(float(len(common))), np.append(common, [np.nan] * 2))
        nearest = Quantity(named, abs(named) * FLOAT32_NOISE)
        return Check(Quantity(cell(self.place)).differs_from(nearest), (self.place,))

    def tellable_edges(self, shares: Array) -> list[bool]:
        cuts = self._cuts
        is_tellable = np.isfinite(cuts.values) & ((cuts.lenders < 0) | (shares[cuts.lenders] > 0))
        return [True, *is_tellable.tolist(), True, True]

    def _values(self, first: int, last: int, has_strays: bool) -> Numbers:
        is_plain = ~np.isnan(self._cuts.common) & (not has_strays)
        if first == last and is_plain[first]:
            only = self._common(first, True)
            return Numbers(only, only, self._is_date)
        low = self._end(first, first - 1, is_plain) if first else None
        high = self._end(last, last + 1, is_plain) if last < self.size - 2 else None
        return Numbers(low, high, self._is_date)

    def _end(self, inside: int, outside: int, is_plain: Array) -> Bound:
        """State the cut between two codes: by a common value on either side, if there is one."""
        for code in (inside, outside):
            if is_plain[code]:
                return self._common(code, code == inside)
        k = min(inside, outside)
        is_included = bool(self._cuts.closes[k]) == (k == inside)
        return Bound(self._tidy(self._cuts.values[k]), is_included)

    def _common(self, code: int, is_included: bool) -> Bound:
        return Bound(self._tidy(self._cuts.common[code] + self._origin), is_included)

    def _tidy(self, value: float) -> float:
        return float(value) if self._is_date else without_noise(float(value), self._is_float32)


def codings_of(columns: list[Sampled]) -> dict[Coding, Sampled]:
    """Code the columns that have a value which is common enough."""
    numbers = [column for column in columns if not column.label_counts and len(column.ascending)]
    cuts = dict(zip(numbers, cuts_of(numbers), strict=True))
    found: dict[Coding, Sampled] = {}
    for column in columns:
        if column in cuts:
            found[NumberCoding(column, cuts[column])] = column
        elif column.label_counts and column.label_counts[1].max() >= FEWEST_ROWS:
            found[LabelCoding(column)] = column
    return found
