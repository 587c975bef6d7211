"""The plot edges of many columns, and the bounds at which their values are counted."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samedist.code.grids.grids import Grids
from samedist.code.grids.plot_edges import (
    NO_EDGES,
    CommonValues,
    PlotEdges,
    PlottedColumn,
    as_days,
    bounds_of,
    plot_edges_of,
    probed_ranks,
)
from samedist.core.arrays import Array, as_padded, widened

SEARCH_ROUNDS = 3


class PlotBounds(NamedTuple):
    edges: list[PlotEdges]  # by column; a categorical one has none
    bounds: Array  # [column, bound], padded with at least one +inf

    @classmethod
    def of(cls, grids: Grids) -> "PlotBounds":
        """Choose them. Columns that were rounded to float32 keep the edges that they had."""
        traits = grids.traits
        edges = _round_edges(grids.unrounded or grids)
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
    counts = grids.counts.tolist()
    is_float32 = grids.traits.is_float32.tolist()
    origins = _origins(grids)
    fewest = grids.traits.fewest_beyond
    is_plotted = ~grids.categorical & (grids.counts >= 2 * fewest)
    columns = {
        j: PlottedColumn(counts[j], is_float32[j], origins[j], int(fewest[j]))
        for j in np.flatnonzero(is_plotted).tolist()
    }
    probes = _probes(grids)
    repeating = {j: column for j, column in columns.items() if len(set(probes[j])) < len(probes[j])}
    common = _common_values(grids, repeating, probes)
    edges = [NO_EDGES] * len(grids)
    for j, column in columns.items():
        edges[j] = plot_edges_of(column, probes[j], common.get(j, {}))
    return edges


def _probes(grids: Grids) -> list[list[float]]:
    """Return each column's finite values at its distinct `probed_ranks`, as they are shown."""
    ranks = probed_ranks(grids.counts, grids.traits.fewest_beyond[:, None])
    probes = grids.columns.take(ranks)
    origins = grids.traits.origin_days
    are_dates = ~np.isnan(origins)
    probes[are_dates] = as_days(probes[are_dates], origins[are_dates, None])
    is_kept = (np.diff(ranks, prepend=-1) > 0) & np.isfinite(probes)
    flat = probes[is_kept].tolist()
    ends = np.cumsum(is_kept.sum(axis=1)).tolist()
    return [flat[start:stop] for start, stop in pairwise([0, *ends])]


def _common_values(
    grids: Grids, columns: dict[int, PlottedColumn], probes: list[list[float]]
) -> dict[int, dict[float, int]]:
    """Count the rows of some columns' common values. Each round asks the original twice."""
    searches = {j: CommonValues(column) for j, column in columns.items()}
    added = {j: probes[j] for j in columns}
    for _ in range(SEARCH_ROUNDS):
        bounds = {j: searches[j].bounds_with(values) for j, values in added.items()}
        counts = _ask(grids.columns.count, len(grids), bounds)
        ranks = {j: np.array(searches[j].next_ranks(counts[j].tolist()), int) for j in counts}
        values = _ask(grids.columns.take, len(grids), {j: r for j, r in ranks.items() if len(r)})
        added = {j: columns[j].shown(found) for j, found in values.items()}
    return {j: search.rows for j, search in searches.items()}


def _ask(
    question: Callable[[Array], Array], columns: int, queries: dict[int, Array]
) -> dict[int, Array]:
    """Put some columns' queries, of any lengths, in one question to all the columns."""
    if not queries:
        return {}
    sizes = np.zeros(columns, np.int64)
    sizes[list(queries)] = list(map(len, queries.values()))
    answers = question(as_padded(np.concatenate(list(queries.values())), sizes, sizes.max(), 0))
    return {j: answers[j, : len(asked)] for j, asked in queries.items()}
