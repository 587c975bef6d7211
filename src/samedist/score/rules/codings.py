"""The values that a combination is made of: a column's labels, its few numbers, or ranges."""

import math
from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.lookup import cuts_between
from samedist.core.noise import greatest_equal
from samedist.count.expressions import FLOAT32_NOISE, Check, Expression, cell
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.quantity import Quantity, origin_days
from samedist.score.rules.real_rows import Sampled

RANGES = 16


class Presence(Enum):
    EMPTY = auto()
    FILLED = auto()


class Bound(NamedTuple):
    """One end of a range, as it may be told. Dates are days since 1970."""

    value: float
    is_rounded: bool = False
    step: float = 0  # that it is rounded to, unless this is 0
    is_included: bool = True


class Numbers(NamedTuple):
    """A range of a column's numbers or dates. None is an open end."""

    low: Bound | None
    high: Bound | None
    of_dates: bool
    digits: int  # that the column's type holds


Values: TypeAlias = Presence | Numbers | str  # the last is a label


class Coding(ABC):
    """Gives each row a code. The column's values come first, and an empty cell is last."""

    is_ordered: bool
    unjudged: int | None = None  # the code of all rare and unknown labels
    strays: Check | None = None  # finds values that only take the name of the nearest real one

    def __init__(
        self, column: Sampled, codes: Expression, is_range: Array, is_named: Array
    ) -> None:
        """By code, `is_range` marks those of many numbers, and `is_named` those to be told."""
        self.name = column.name
        self.place = column.place
        self.codes = codes
        self.size = len(is_named)
        self.is_range = is_range
        self.is_named = is_named

    def values(self, first: int, last: int) -> Values:
        """Return what may be told of the values from one code to another."""
        if first == self.size - 1:
            return Presence.EMPTY
        if (first, last) == (0, self.size - 2):
            return Presence.FILLED
        return self._values(first, last)

    @abstractmethod
    def _values(self, first: int, last: int) -> Values: ...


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

    def _values(self, first: int, last: int) -> str:
        return self._labels.names[int(np.abs(self._labels.codes - self._common[first]).argmin())]


class NumberCoding(Coding):
    """Each of a few numbers; or else ranges of equal shares, and each number with such a share.

    Any value takes the code of the nearest in the sample.
    """

    is_ordered = True

    def __init__(self, column: Sampled) -> None:
        values = column.ascending
        count = len(values)
        fewest = column.fewest_named
        starts, is_range = _code_starts(values)
        codes = cell(column.place).step(
            cuts_between(values[starts[1:-1] - 1], values[starts[1:-1]])
        )
        is_named = np.full(len(starts), count >= 2 * fewest)
        super().__init__(column, codes, np.append(is_range, False), is_named)

        self._is_date = column.is_date
        self._digits = 7 if column.is_float32 else 15
        self._is_common = (~is_range & (np.diff(starts) >= fewest)).tolist()
        if any(self._is_common):
            exact = np.append(np.where(self._is_common, values[starts[:-1]], np.nan), [np.nan] * 2)
            named = codes.lookup(np.arange(len(starts) - 1.0), exact)
            nearest = Quantity(named, abs(named) * FLOAT32_NOISE)
            self.strays = Check(Quantity(cell(column.place)).differs_from(nearest), (column.place,))
        # No end of a code is among the few lowest or highest values.
        ranks = np.array([starts[:-1], starts[1:] - 1]).clip(fewest - 1, count - fewest)
        self._ends = (values.take(ranks.T, mode="clip") + origin_days(column.column)).tolist()

    def _values(self, first: int, last: int) -> Numbers:
        """Give a common number as it is. Any other end is rounded, or open if it is outermost."""
        low: Bound | None = self._end(first, 0)
        high: Bound | None = self._end(last, 1)
        if first == last and self._is_common[first]:
            return Numbers(low, low, self._is_date, self._digits)
        if first == 0:
            low = None
        elif self._is_common[first - 1] and not self._is_common[first]:
            low = self._end(first - 1, 0)._replace(is_included=False)
        if last == self.size - 2:
            high = None
        return Numbers(low, high, self._is_date, self._digits)

    def _end(self, code: int, side: int) -> Bound:
        """Return a code's lowest or highest value, as finely as the ranges there are wide."""
        value = self._ends[code][side]
        if self._is_common[code]:
            return Bound(value)
        widths = (high - low for low, high in self._ends[max(0, code + side - 1) : code + side + 1])
        width = min((width for width in widths if 0 < width < math.inf), default=abs(value) / 10)
        step = 10 ** math.floor(math.log10(width)) if 0 < width < math.inf else 0
        return Bound(value, is_rounded=True, step=step)


def _code_starts(ascending: Array) -> tuple[Array, Array]:
    """Return where each code starts, and then the end; and which codes have several values."""
    count = len(ascending)
    is_new = np.ones(count + 1, bool)
    is_new[1:-1] = ascending[1:] > greatest_equal(ascending[:-1])
    bounds = np.flatnonzero(is_new)  # the same, of the distinct values
    chosen = np.arange(len(bounds))
    if len(bounds) > RANGES + 1:
        runs = bounds.searchsorted(np.arange(RANGES) * count // RANGES, "right") - 1
        is_spike = RANGES * (bounds[runs + 1] - bounds[runs]) >= count
        chosen = np.array(sorted({*runs.tolist(), *(runs[is_spike] + 1).tolist(), len(bounds) - 1}))
    return bounds[chosen], np.diff(chosen) > 1


def coding_of(column: Sampled) -> Coding | None:
    """Return None for a column with no value that is common enough."""
    if column.label_counts:
        return LabelCoding(column) if column.label_counts[1].max() >= FEWEST_ROWS else None
    return NumberCoding(column) if len(column.ascending) else None
