"""The counts that plots are made from."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.core.arrays import Array, widened
from samedist.count.measures import Curves, Measures
from samedist.results.detail import CloseUp, Detail, Edge

_OUTSIDE = ("below_original", "above_original")
# A column, and the rank of the original's value before which it is cut.
Cut: TypeAlias = tuple[int, int]


class ColumnCounts(NamedTuple):
    """What one candidate's plots show of its columns, as arrays [column, …]."""

    at_plot_edges: Array  # the count at or under each, and then of all
    trees: Array
    outside: Array  # its values below the original's range, and above it
    extremes: Array


@dataclass
class ColumnCurves:
    """A batch's curves, slab by slab. The last count of a column is of all its values."""

    slabs: list[Curves] = field(default_factory=list)
    edge_counts: list[int] = field(default_factory=list)  # by column
    # By slab, [candidate, column, end]: the values below and above the original's range.
    outside: list[Array] = field(default_factory=list)

    def extend(self, measures: Measures, panel: Panel) -> None:
        if measures.curves:
            self.slabs.append(measures.curves)
            self.outside.append(np.dstack([measures.by_name[name] for name in _OUTSIDE]))
            self.edge_counts += panel.grids.traits.edge_counts.tolist()

    def bin_counts(self) -> list[Array]:
        """Return the first candidate's counts at each column's edges."""
        by_column = (counts for slab in self.slabs for counts in slab.at_edges[0])
        return [
            counts[: size + 1] for counts, size in zip(by_column, self.edge_counts, strict=True)
        ]

    def for_plots(self, candidate: int) -> ColumnCounts:
        width = max(slab.at_plot_edges.shape[2] for slab in self.slabs)
        by_slab = (
            (
                widened(slab.at_plot_edges[candidate], width),
                slab.trees[candidate],
                outside[candidate],
                slab.extremes[candidate],
            )
            for slab, outside in zip(self.slabs, self.outside, strict=True)
        )
        return ColumnCounts(*map(np.concatenate, zip(*by_slab, strict=True)))


class PairCells(NamedTuple):
    """Two columns, and each table's rows by [first's cell, second's cell]."""

    first: int
    second: int
    original: Array
    candidate: Array


class PairPlots(NamedTuple):
    columns: Array  # ascending: those whose relations are worst
    distances: Array  # [column, column] among them; NaN for two that are not paired
    worst: list[PairCells]  # worst first
    edges: dict[Cut, Edge | None]  # between their cells


class PlotCounts(NamedTuple):
    """One candidate's."""

    score: float
    name: str
    distances: Array  # by column
    rows: Array | int  # by column, where its groups' lengths differ
    fewest_rows: int  # that always hold five of its people
    columns: ColumnCounts | None = None
    pairs: PairPlots | None = None
    cases: Detail | None = None  # in `paired`, its worst ones stand in for those counts
    close_ups: list[CloseUp] | None = None
