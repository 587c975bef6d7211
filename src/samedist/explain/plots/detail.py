"""The histograms and trees that a report plots.

Originals are often confidential. So the end bins are open, no edge follows a few people, and trees
are cut and rounded. The counts here are exact, and `disclosure` rounds those of real tables.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import compress
from typing import TypeAlias

import numpy as np

from samedist.code.coded import CodedOriginal
from samedist.code.grids.grid import Grid
from samedist.code.grids.grids import Grids
from samedist.code.grids.plot_edges import PlotEdges, as_days
from samedist.code.grids.trees import greatest_depth
from samedist.core.arrays import Array, as_slice, widened
from samedist.core.memory import Budget
from samedist.count.plot_counts import PlotCounts
from samedist.explain.plots.choice import with_close_ups
from samedist.explain.plots.pair_detail import PairDetail
from samedist.options.settings import Settings
from samedist.read.columns.labels import Labels
from samedist.results.detail import FEWEST_ROWS, CandidateDetail, Detail, Histogram, Outside
from samedist.results.disclosure import Disclosure
from samedist.results.saving import Absent

# Makes some columns' histograms, by name: the original's, and then each table's.
Binning: TypeAlias = Callable[[], dict[str, list[Histogram]]]


class Histograms(Mapping[str, Histogram]):
    """One table's. They are made when first looked at, which for a wide table is seldom."""

    def __init__(self, make: Callable[[], dict[str, Histogram]]) -> None:
        self._make = make

    @cached_property
    def _made(self) -> dict[str, Histogram]:
        return self._make()

    def __getitem__(self, name: str) -> Histogram:
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Histogram]]]:
        return dict, (self._made,)


def detail_of(
    original: CodedOriginal, settings: Settings, holdout: list[PlotCounts], ranked: list[PlotCounts]
) -> Detail:
    """Make the plots of the holdout, if there is one, and of some candidates."""
    plots = holdout + ranked
    tables: list[Mapping[str, Histogram]]
    if cases := [plot.cases for plot in plots if plot.cases]:
        tables = [{name: ours for some in cases for name, ours in some.original.items()}]
        tables += [dict(some.candidates[0].columns) for some in cases]
    else:
        spans = original.spans(Budget.on_host(settings.memory_limit)) if plots else []
        has_trees = "median_tree" in settings.metrics
        binnings = [_binning(original, span, plots, has_trees) for span in spans]
        tables = [
            Histograms(partial(_of_table, binnings, k, original.fewest_rows))
            for k in range(len(plots) + 1)
        ]
    pairs = PairDetail(original)
    # Other candidates have close-ups too if their batches were small, which must not matter.
    kept = with_close_ups(
        np.array([plot.score for plot in ranked]), [plot.name for plot in ranked], settings.show
    )
    shown = {*range(len(holdout)), *(len(holdout) + i for i in kept)}
    candidates = [
        CandidateDetail(
            plot.name,
            i < len(holdout),
            tables[i + 1],
            pairs.of(plot.pairs),
            plot.close_ups if i in shown else None,
        )
        for i, plot in enumerate(plots)
    ]
    return Detail(tables[0], candidates, pairs.bands or None)


def _of_table(binnings: list[Binning], table: int, fewest: int) -> dict[str, Histogram]:
    return {
        name: each[table]
        for binning in binnings
        for name, each in binning().items()
        if each and sum(each[table].counts) >= fewest
    }


def _binning(
    original: CodedOriginal, span: range, tables: list[PlotCounts], has_trees: bool
) -> Binning:
    """Take what some columns' histograms need, so that none of their values is kept."""
    panel = original.panel(span, with_plot_edges=True)
    some = as_slice(span)
    grids = panel.grids
    plot_edges, bounds = panel.plot_bounds
    names = original.described.names[some]
    width = bounds.shape[1]
    unit = Disclosure.of_rows(grids.fewest_rows).unit
    fewest = np.maximum(grids.traits.fewest_beyond, unit)
    plots = [table.columns for table in tables if table.columns]
    theirs = np.array([widened(p.at_plot_edges[some, :width], width) for p in plots], np.int64)
    of_labels = {
        j: _of_labels(labels, grids[j], theirs[:, j, : grids.traits.edge_counts[j] + 1], unit)
        for j in np.flatnonzero(grids.categorical).tolist()
        if (labels := original.columns[span[j]].labels)
    }
    # Arrays are [table, column, …]. Those that have the original start with it.
    up_to = np.concatenate([grids.columns.count(bounds)[None], theirs])
    our_rows = original.rows if original.lengths is None else original.lengths
    lengths = (our_rows, *(table.rows for table in tables))
    rows = np.array([np.broadcast_to(length, len(original.columns))[some] for length in lengths])
    trees = np.array([grids.trees, *(plot.trees[some] for plot in plots)]) if has_trees else None
    origins = grids.traits.origin_days
    outside = np.array([plot.outside[some] for plot in plots], np.int64)
    extremes = _tellable(outside, np.array([plot.extremes[some] for plot in plots]), grids)

    @cache
    def binning() -> dict[str, list[Histogram]]:
        found = dict(of_labels)
        if chosen := [j for j, edges in enumerate(plot_edges) if edges.values]:
            edges = [plot_edges[j] for j in chosen]
            cut = None
            if trees is not None:
                rounded = _rounded_trees(trees[:, chosen], edges, origins[chosen, None])
                cut = _cut_trees(rounded, up_to[:, chosen, -1], fewest[chosen])
            kept = _safe_edges(up_to[0, chosen], fewest[chosen], unit)
            found.update(zip(chosen, _of_numbers(edges, up_to[:, chosen], cut, kept), strict=True))
        for k, j in np.argwhere(rows > up_to[:, :, -1]).tolist():
            if found.get(j):
                found[j][k] = replace(found[j][k], empty=int(rows[k, j] - up_to[k, j, -1]))
        for k, j, end in np.argwhere(outside).tolist():
            if found.get(j) and (edges_of_plot := found[j][0].edges):
                extreme = _rounded_extreme(extremes[k, j, end], edges_of_plot[-end], origins[j])
                beyond = Outside(int(outside[k, j, end]), extreme)
                held = found[j][k + 1]
                found[j][k + 1] = (
                    replace(held, above=beyond) if end else replace(held, below=beyond)
                )
        return {names[j]: found[j] for j in sorted(found)}

    return binning


def _tellable(outside: Array, extremes: Array, grids: Grids) -> Array:
    """Blank the extremes [table, column, end] that could be a real row's with a little noise."""
    real = grids.traits.extremes
    with np.errstate(all="ignore"):
        is_far = np.abs(extremes - real) > (real[:, 1:] - real[:, :1])
    return np.where(is_far | (outside >= grids.traits.fewest_beyond[:, None]), extremes, np.nan)


def _rounded_extreme(value: float, edge: float, origin: float) -> float | None:
    """Round to two digits of how far it lies from the plot's outermost edge."""
    value = float(value if math.isnan(origin) else value + origin)
    if not 0 < (far := abs(value - edge)) < 1e300:
        return None
    digits = 1 - math.floor(math.log10(far))
    return round(value, min(digits, 0) if edge.is_integer() and value.is_integer() else digits)


def _of_labels(labels: Labels, grid: Grid, theirs: Array, unit: int) -> list[Histogram]:
    up_to = np.array([grid.cumulative, *theirs])
    counts = up_to[:, 1:-1:2] - up_to[:, 0:-1:2]
    is_named = (counts[0] >= max(grid.fewest_named, unit)) & labels.may_name(grid.edges[1::2])
    names = [labels.names[i] for i in labels.codes.searchsorted(grid.edges[1::2][is_named])]
    if not names:
        return []
    counts = counts[:, is_named]
    ours, *others = np.column_stack([counts, up_to[:, -1] - counts.sum(axis=1)]).tolist()
    return [Histogram(labels=names, counts=ours), *(Histogram(counts=row) for row in others)]


def _of_numbers(
    columns: list[PlotEdges],
    up_to: Array,
    trees: list[list[list[float] | None]] | None,
    kept: Array,
) -> Iterator[list[Histogram]]:
    """Yield each column's histograms, from counts [table, column, edge] that end in their total."""
    ends = np.maximum.accumulate(np.where(kept, up_to, 0), axis=2)
    ours, *theirs = np.diff(ends, prepend=0)[:, kept].tolist()
    no_trees = [Absent.KEY] * len(up_to)
    stop = 0
    for k, (column, is_kept) in enumerate(zip(columns, kept.tolist(), strict=True)):
        edges = list(compress(column.values, is_kept))
        start = stop
        stop += len(edges) + 1
        excluded = [sum(is_kept[:place]) for place in column.excluded if is_kept[place]]
        tree, *others = trees[k] if trees else no_trees
        shown = Histogram(
            scale=column.scale,
            edges=edges,
            excluded=excluded or None,
            tree=tree,
            counts=ours[start:stop],
        )
        rest = zip(others, theirs, strict=True)
        yield (
            [shown, *[Histogram(tree=t, counts=row[start:stop]) for t, row in rest]]
            if edges
            else []
        )


def _safe_edges(up_to: Array, fewest: Array, unit: int) -> Array:
    """Mark the edges that leave several rows in each end bin, and join thin bins until they have.

    A bin with next to no rows stays apart from a full one. It makes no difference whether it has
    none or a few, so a missing edge does not tell of those.
    """
    kept = np.minimum(up_to, up_to[:, -1:] - up_to) >= fewest[:, None]
    is_before_full = np.diff(up_to, append=up_to[:, -1:]) >= fewest[:, None]
    next_to_none = max(FEWEST_ROWS, unit // 2)
    last = np.zeros(len(up_to), np.int64)
    for counts, is_kept, is_apart in zip(up_to.T, kept.T, is_before_full.T, strict=True):
        is_kept &= (counts - last >= fewest) | (is_apart & (counts - last < next_to_none))
        last = np.where(is_kept, counts, last)
    kept[:, -1] = True
    return kept


def _rounded_trees(trees: Array, columns: list[PlotEdges], origin: Array) -> Array:
    """Round the trees [table, column, slot], with NaN where a median cannot be shown."""
    precision, first, last, is_log = np.array(
        [(m.precision, m.values[0], m.values[-1], m.scale == "log") for m in columns], float
    ).T[:, :, None]
    with np.errstate(all="ignore"):
        trees = np.where(np.isnan(origin), trees, as_days(trees, origin))
        # Where values lie far apart, a fine step would give away one row's. Two digits do not.
        far = np.where(is_log, abs(trees), np.maximum(first - trees, trees - last).clip(0))
        steps = np.maximum(precision, 10 ** (np.floor(np.log10(far)) - 1))
        multiples = np.rint(trees / steps)
        rounded = np.where(steps < 1, multiples / np.rint(1 / steps), multiples * steps)
    return np.where(np.isfinite(rounded), rounded + 0.0, np.nan)


def _cut_trees(trees: Array, totals: Array, fewest: Array) -> list[list[list[float] | None]]:
    """Cut each column's trees to a depth that leaves several rows between medians."""
    slots = np.arange(1, trees.shape[2] + 1)
    full_depth = len(slots).bit_length()
    least = np.minimum(totals, totals[0])
    depths = np.minimum(greatest_depth((least + 1) // (fewest + 1)) - 1, full_depth).clip(0)
    spacings = 1 << (full_depth - depths)
    is_complete = ~(np.isnan(trees) & (slots % spacings[:, :, None] == 0)).any(axis=2) & (
        depths > 0
    )
    by_column = (part.swapaxes(0, 1).tolist() for part in (trees, spacings * is_complete))
    return [
        [tree[step - 1 :: step] if step else None for tree, step in zip(*column, strict=True)]
        for column in zip(*by_column, strict=True)
    ]
