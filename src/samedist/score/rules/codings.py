"""The values that a combination is made of: a column's labels, its few numbers, or ranges."""

import math
from abc import ABC, abstractmethod
from typing import Any, cast

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import greatest_equal
from samedist.count.expressions import Check, Expression, cell
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.quantity import Quantity, origin_days
from samedist.score.rules.real_rows import Sampled

RANGES = 16
LONGEST_LABEL = 60
_NOISE = 2.0**-22  # relative; that of float32, and some more
# NumPy's units of time, and how many of each a day has.
TIME_UNITS = {"D": 1, "m": 1440, "s": 86_400, "ms": 86_400_000}


class Coding(ABC):
    """Gives each row a code. The column's values come first, and an empty cell is last."""

    is_ordered: bool
    unjudged: int | None = None  # the code of all rare and unknown labels
    strays: Check | None = None  # finds values that only take the name of the nearest real one

    def __init__(
        self, column: Sampled, codes: Expression, is_range: Array, is_named: Array
    ) -> None:
        """By code, `is_range` marks those of many numbers, and `is_named` those to be told."""
        self.name, self.place, self.codes, self.size = (
            column.name,
            column.place,
            codes,
            len(is_named),
        )
        self.is_range, self.is_named = is_range, is_named

    def told(self, first: int, last: int) -> str:
        """Name the column with the values from one code to another."""
        if first == self.size - 1:
            return f"{self.name} empty"
        if (first, last) == (0, self.size - 2):
            return f"{self.name} filled in"
        return f"{self.name} {self._values(first, last)}"

    @abstractmethod
    def _values(self, first: int, last: int) -> str: ...


class LabelCoding(Coding):
    """The labels with enough rows, commonest first."""

    is_ordered = False

    def __init__(self, column: Sampled) -> None:
        assert column.label_counts and column.column.labels
        (labels, counts), self._labels = column.label_counts, column.column.labels
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_ROWS)]
        self._common, self.unjudged = labels[common], len(common)
        codes = np.append(np.argsort(common), [len(common), len(common) + 1])
        is_named = (counts[common] >= column.fewest_named) & self._labels.may_name(self._common)
        super().__init__(
            column,
            cell(column.place).lookup(
                np.sort(self._common), codes.astype(np.min_scalar_type(len(codes)))
            ),
            np.zeros(len(codes), bool),
            np.append(is_named, [False, True]),
        )

    def _values(self, first: int, last: int) -> str:
        name = self._labels.names[int(np.abs(self._labels.codes - self._common[first]).argmin())]
        return name if len(name) <= LONGEST_LABEL else f"{name[:LONGEST_LABEL]}…"


class NumberCoding(Coding):
    """Each of a few numbers; or else ranges of equal shares, and each number with such a share.

    Any value takes the code of the nearest in the sample.
    """

    is_ordered = True

    def __init__(self, column: Sampled) -> None:
        values, count, fewest = column.ascending, len(column.ascending), column.fewest_named
        is_new = np.ones(count + 1, bool)
        is_new[1:-1] = values[1:] > greatest_equal(values[:-1])
        chosen = bounds = np.flatnonzero(is_new)  # where each distinct value starts, and the end
        if len(bounds) > RANGES + 1:
            runs = bounds.searchsorted(np.arange(RANGES) * count // RANGES, "right") - 1
            is_spike = RANGES * (bounds[runs + 1] - bounds[runs]) >= count
            chosen = bounds[
                sorted({*runs.tolist(), *(runs[is_spike] + 1).tolist(), len(bounds) - 1})
            ]
        lower, upper = values[chosen[1:-1] - 1], values[chosen[1:-1]]
        middles, is_range = lower / 2 + upper / 2, np.diff(bounds.searchsorted(chosen)) > 1
        codes = cell(column.place).step(np.where(middles < upper, middles, lower))
        super().__init__(
            column, codes, np.append(is_range, False), np.full(len(chosen), count >= 2 * fewest)
        )

        self._is_date, self._digits = column.is_date, 7 if column.is_float32 else 15
        self._is_common = (~is_range & (np.diff(chosen) >= fewest)).tolist()
        exact = np.append(np.where(self._is_common, values[chosen[:-1]], np.nan), [np.nan] * 2)
        named = codes.lookup(np.arange(len(chosen) - 1.0), exact)
        is_stray = Quantity(cell(column.place)).differs_from(Quantity(named, abs(named) * _NOISE))
        self.strays = Check(is_stray, (column.place,)) if any(self._is_common) else None
        # No end of a code is among the few lowest or highest values.
        ranks = np.array([chosen[:-1], chosen[1:] - 1]).clip(fewest - 1, count - fewest)
        self._ends = (values.take(ranks.T, mode="clip") + origin_days(column.column)).tolist()

    def _values(self, first: int, last: int) -> str:
        """Name a common number as it is.

        Any other end is rounded, or open if it is the column's.
        """
        less, more, over = (
            ("earlier", "later", "after") if self._is_date else ("less", "more", "over")
        )
        low, high, is_open = self._end(first, 0), self._end(last, 1), last == self.size - 2
        if first == last and self._is_common[first]:
            return low
        if first == 0:
            return f"{high} or {less}"
        if self._is_common[first - 1] and not self._is_common[first]:
            return f"{over} {self._end(first - 1, 0)}" + ("" if is_open else f" and up to {high}")
        if is_open:
            return f"{low} or {more}"
        return low if low == high else f"{low} to {high.removeprefix('about ' * ('about' in low))}"

    def _end(self, code: int, side: int) -> str:
        """Spell a code's lowest or highest value, as finely as the ranges there are wide."""
        value = self._ends[code][side]
        if self._is_common[code]:
            return self._spelled(value, 0)
        widths = (high - low for low, high in self._ends[max(0, code + side - 1) : code + side + 1])
        width = min((width for width in widths if 0 < width < math.inf), default=abs(value) / 10)
        step = 10 ** math.floor(math.log10(width)) if 0 < width < math.inf else 0
        return f"about {self._spelled(value, step)}"

    def _spelled(self, value: float, step: float) -> str:
        if not self._is_date or not math.isfinite(value):
            value = round(value / step, 0) * step if step and abs(value) < 1e15 * step else value
            return f"{value + 0.0:.{self._digits}g}"
        unit = next((unit for unit, count in TIME_UNITS.items() if step * count >= 1), "auto")
        instant = np.array(round(value * TIME_UNITS["ms"]), "M8[ms]")
        text = str(np.datetime_as_string(instant, cast(Any, unit))).replace("T", " ")
        return text.removeprefix("1970-01-01 ")  # of a time of day


def coding_of(column: Sampled) -> Coding | None:
    """Return None for a column with no value that is common enough."""
    if column.label_counts:
        return LabelCoding(column) if column.label_counts[1].max() >= FEWEST_ROWS else None
    return NumberCoding(column) if len(column.ascending) else None
