"""The one rule by which a count of real rows is shown.

docs/reference/results.md says what is left.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from samedist.core.arrays import Array, ceil_div
from samedist.core.errors import counted
from samedist.results.detail import FEWEST_ROWS

# The cells of a pair of columns add up to each column's bars, so they are rounded to more units.
PAIR_UNITS = 2
# A plot is left out where rounding hides or moves more than this share of a table's rows.
MOST_BLURRED = 0.25


class Disclosure(NamedTuple):
    """Shows a count as a multiple of `unit`, and as 0 if it is less than that.

    All plots and sentences of a run share one unit, so no two of them differ by one person. None
    and a few look alike, or a 0 would tell where those few are not.
    """

    unit: int = FEWEST_ROWS

    @classmethod
    def of_rows(cls, fewest_rows: int) -> Self:
        """Return the rule for tables in which so many rows always hold five people."""
        return cls(ceil_div(fewest_rows, FEWEST_ROWS) * FEWEST_ROWS)

    def rounded(self, counts: ArrayLike, coarser: int = 1) -> Array:
        """Round counts to the nearest multiple of the unit, or of so many units."""
        step = coarser * self.unit
        counts = np.rint(counts).astype(np.int64)
        return np.where(counts < self.unit, 0, (counts + step // 2) // step * step)

    def rounded_in_order(self, counts: ArrayLike) -> Array:
        """Round a column's bins, each by less than a unit, so that their errors do not add up."""
        shown = np.where(np.less(counts, self.unit), 0, counts)
        return np.diff(self.rounded(shown.cumsum()), prepend=0)

    def share(self, share: float, total: float) -> float:
        """Round a share of some rows. Of a large share, it is the rest that may be few."""
        if share > 0.5:
            return 1 - self.share(1 - share, total)
        return float(self.rounded(share * total) / total) if share else 0.0

    def words(self, count: float, noun: str = "") -> str:
        """Spell a count, as in "about 35 rows" or "fewer than 5"."""
        shown = int(self.rounded(count))
        number = shown if self == EXACT else max(shown, self.unit)
        told = counted(number, noun) if noun else f"{number:,}"
        if self == EXACT:
            return told
        return f"about {told}" if shown else f"fewer than {told}"


# For a synthetic table's counts, and for counts of people.
EXACT = Disclosure(1)
OF_PEOPLE = Disclosure()


def is_blurred(rounded: Array, counts: Array) -> bool:
    return bool(np.abs(rounded - counts).sum() > MOST_BLURRED * counts.sum())
