"""The column pass: every metric that looks at one column at a time."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.core.arrays import Array, widened
from samedist.count.measures import Curves, Measures
from samedist.results.scores import nulls
from samedist.score.columns import ABSENT, RANGE_RUNS, column_metrics
from samedist.score.family import Batch, Slab
from samedist.score.shares import share_fields
from samedist.score.unit_counts import in_units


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
            self.outside.append(np.dstack([measures.by_name[name] for name in RANGE_RUNS[:2]]))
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


class ColumnPass:
    def __init__(self, batch: Batch, with_curves: bool) -> None:
        self._batch, self._with_curves = batch, with_curves
        self._pieces: list[dict[str, Array]] = []
        self.curves = ColumnCurves()

    def add(self, slab: Slab) -> None:
        workspace, settings = self._batch.workspace, self._batch.workspace.settings
        measures = workspace.backend.measure(
            slab.blocks, slab.panel, settings.metrics, self._with_curves
        )
        self.curves.extend(measures, slab.panel)
        measures = in_units(measures, self._batch, slab)
        rows = self._batch.lengths(slab.span)
        fields = column_metrics(measures, slab.panel, *rows, settings)
        self._pieces.append(fields | share_fields(measures, self._batch, slab))

    def by_column(self) -> dict[str, Array]:
        fields, *more = self._pieces
        if more:
            # A piece has no field that none of its columns could hold.
            are_objects = {name: v.dtype == object for p in self._pieces for name, v in p.items()}
            fields = {
                name: np.hstack([p.get(name, nulls(objects, p["m"].shape)) for p in self._pieces])
                for name, objects in are_objects.items()
            }
        if any(sample.absent for sample in self._batch.samples):
            fields["note"] = fields["note"].copy()
        first = 0
        for sample in self._batch.samples:
            if sample.absent:
                fields["note"][first : first + len(sample.names), sample.absent] = ABSENT
            first += len(sample.names)
        return fields
