"""The plot edges of many columns, and the bounds at which their values are counted."""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.grids import Grids
from samedist.code.grids.plot_edges import (
    NO_EDGES,
    PlotEdges,
    PlottedColumn,
    as_days,
    bounds_of,
    plot_edges_of,
    probed_ranks,
)
from samedist.core.arrays import Array, as_padded, widened


class PlotBounds(NamedTuple):
    edges: list[PlotEdges]  # by column; a categorical one has none
    bounds: Array  # [column, bound], padded with at least one +inf

    @classmethod
    def of(cls, grids: Grids) -> "PlotBounds":
        """Choose them. Columns that were rounded to float32 keep the edges that they had."""
        traits, edges = grids.traits, _round_edges(grids.unrounded or grids)
        as_float32 = traits.is_float32 | (False if grids.is_rounded is None else grids.is_rounded)
        parts = list(map(bounds_of, edges, as_float32.tolist(), _origins(grids)))
        sizes = np.fromiter(map(len, parts), np.int64, len(parts))
        bounds = as_padded(np.concatenate(parts), sizes, sizes.max() + 1, np.inf)
        if (are_labels := grids.categorical).any():
            frames = grids.edges[are_labels, : traits.edge_counts[are_labels].max() + 1]
            bounds = widened(bounds, max(bounds.shape[1], frames.shape[1]))
            bounds[are_labels, : frames.shape[1]] = frames
        return cls(edges, bounds)


def _origins(grids: Grids) -> list[float | None]:
    origins = grids.traits.origin_days
    return np.where(np.isnan(origins), np.array(None), origins).tolist()


def _round_edges(grids: Grids) -> list[PlotEdges]:
    origins, ranks = (
        grids.traits.origin_days[:, None],
        probed_ranks(grids.counts, grids.fewest_rows),
    )
    probes = grids.columns.take(ranks)
    if (are_dates := ~np.isnan(origins[:, 0])).any():
        probes[are_dates] = as_days(probes[are_dates], origins[are_dates])
    is_new = np.diff(ranks, prepend=-1) > 0
    flat, ends = probes[is_new].tolist(), np.cumsum(is_new.sum(axis=1)).tolist()
    edges, column = [NO_EDGES] * len(grids), grids.columns.column
    starts, is_float32, days = [0, *ends], grids.traits.is_float32.tolist(), _origins(grids)
    for j in np.flatnonzero(~grids.categorical).tolist():
        plotted = PlottedColumn(column(j), is_float32[j], days[j], grids.fewest_rows)
        edges[j] = plot_edges_of(plotted, flat[starts[j] : ends[j]])
    return edges
