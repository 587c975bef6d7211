"""What backends hand back."""

from dataclasses import dataclass
from typing import NamedTuple

from samedist.core.arrays import Array


class Curves(NamedTuple):
    """Arrays [candidate, column, …]. Counts past a column's last bound are of all its values."""

    at_edges: Array  # the values at or under each of `Panel.edges`
    at_plot_edges: Array  # likewise, for `Panel.plot_edges`
    trees: Array  # zeros, unless `median_tree` was measured
    extremes: Array  # the least and the greatest number; zeros where there is none


@dataclass(frozen=True)
class Measures:
    # Arrays [candidate, column] for the catalogue's measures. One is only meaningful where its
    # metric was asked for and applies, and the segment holds a value.
    by_name: dict[str, Array]
    curves: Curves | None


class Contrast(NamedTuple):
    """Arrays [column, replicate], NaN where undefined. A deviation is ‖δ* − δ‖."""

    n: Array
    m: Array
    ks: Array
    ks_deviation: Array
    median_tree: Array
    median_tree_deviation: Array

    def first(self, replicates: int) -> "Contrast":
        return Contrast(*(values[:, :replicates] for values in self))
