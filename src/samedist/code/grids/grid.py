"""One column of the original, prepared for scoring. `Grids` holds many, and gives these out."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from samedist.code.grids.plot_edges import PlottedColumn
from samedist.code.grids.sorted_columns import SortedValues
from samedist.core.arrays import Array
from samedist.core.thresholds import MANY_LABELS, NAMED_LABEL_SHARE


@dataclass(frozen=True, eq=False)
class Grid:
    """One column's bins, which close on the right. If numeric, the first edge is just under it."""

    values: SortedValues
    extremes: tuple[float, float]  # infinities too
    edges: Array
    cumulative: Array  # the count at or under each edge, and then the count of all values
    tree: Array
    binning: str | None  # None for a categorical column
    # R jumps on flags and on columns of nearly all zeros, so they are not judged by it.
    tree_is_steady: bool
    is_float32: bool  # so candidates are rounded to match
    origin_days: float | None  # where a date column's 0 lies, in days since 1970
    # These three differ where several rows belong to one unit.
    design_effect: float  # how many times noisier a share is than among independent rows
    rare_by_unit: tuple[int, int]  # stands in for the labels that occur once and twice; or -1
    fewest_rows: int  # a result shows no smaller count
    # A result tells of no value with fewer rows at or beyond it. It is the larger where the column
    # describes people who are only suspected.
    fewest_beyond: int

    @property
    def ascending(self) -> Array:
        """Return all the values, on the host."""
        return np.asarray(self.values)

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def categorical(self) -> bool:
        return self.binning is None

    @property
    def plotted(self) -> PlottedColumn:
        return PlottedColumn(self.count, self.is_float32, self.origin_days, self.fewest_beyond)

    @property
    def fewest_named(self) -> int:
        labels = len(self.distinct[0]) if self.categorical else 0
        return fewest_named(self.count, labels, self.fewest_rows)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """Return the distinct values, and the count at or under each."""
        return runs(self.ascending)


def runs(ascending: Array) -> tuple[Array, Array]:
    ends = np.append(np.flatnonzero(ascending[1:] != ascending[:-1]) + 1, len(ascending))
    return ascending[ends - 1], ends


def fewest_named(values: int, labels: int, fewest_rows: int) -> int:
    """Return the fewest rows that a label must have for a result to name it."""
    if labels <= MANY_LABELS:
        return fewest_rows
    return max(fewest_rows, math.ceil(NAMED_LABEL_SHARE * values))


def finite_part(ascending: Array) -> Array:
    return ascending[ascending.searchsorted(-np.inf, "right") : ascending.searchsorted(np.inf)]
