"""Chooses the few candidates that are plotted, and takes their counts once they are scored."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from samedist.code.grids.levels import MISSING_CELL
from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.count.encoded import Pairs
from samedist.results.detail import WORST_PAIRS, CloseUp, Detail, Edge
from samedist.results.scores import Scores
from samedist.run.column_pass import ColumnCounts, ColumnCurves
from samedist.score.bands import Cut, plainest_edges
from samedist.score.family import Batch
from samedist.score.pairs import PairDistances

# The best and the worst candidates, and the worst one in each of the worst columns.
BEST, WORST, WORST_COLUMNS = 15, 5, 10
MAX_PLOTS = 3000
PLOTTED_COLUMNS, PLOTTED_PAIRS = 30, 30
PLOTTED_CASES = 100
# Up to this many candidates, counting curves for all costs less than a second look at a few.
FEW_CANDIDATES = 40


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
    columns: ColumnCounts | None
    pairs: PairPlots | None
    cases: Detail | None = None  # in `paired`, its worst ones stand in for those counts
    subgroups: list[CloseUp] | None = None


def plotted_columns(original: Original) -> int:
    return (
        min(len(original.columns), PLOTTED_CASES) if original.is_paired else len(original.columns)
    )


def plotted(
    scores: Array,
    names: list[str],
    columns: int,
    shown: str | None,
    distances: Array | None = None,
) -> list[int]:
    """Choose the best and the worst few, `shown`, and the worst in the worst columns, by score.

    A run's are among those of its batches. `distances` are [candidate, column].
    """
    share = min(1.0, MAX_PLOTS / ((BEST + WORST) * columns))
    best, worst = max(1, int(BEST * share)), int(WORST * share)

    def in_order(chosen: Array) -> list[int]:
        return sorted(np.flatnonzero(chosen).tolist(), key=lambda i: (scores[i], names[i]))

    if len(scores) <= best + worst:
        return in_order(np.ones(len(scores), bool))
    bars = np.partition(scores, [best - 1, len(scores) - max(worst, 1)])
    near = in_order((scores <= bars[best - 1]) | (scores >= bars[-max(worst, 1)]))
    chosen = np.zeros(len(scores), bool)
    chosen[near[:best] + near[len(near) - worst :]] = True
    chosen[[names.index(shown)] if shown in names else []] = True
    if distances is not None:
        largest = distances.max(axis=0)
        for j in np.argsort(-largest, kind="stable")[: int(WORST_COLUMNS * share)].tolist():
            chosen[in_order(distances[:, j] == largest[j])[-1]] = True
    return in_order(chosen)


def with_close_ups(scores: Array, names: list[str], shown: str | None) -> list[int]:
    """Choose the fewer candidates whose worst subgroups are plotted: the best 7 and the worst 2."""
    return plotted(scores, names, 2 * MAX_PLOTS // (BEST + WORST), shown)


def plot_counts(
    batch: Batch, scores: Scores, curves: ColumnCurves, pairs: PairDistances | None
) -> list[PlotCounts]:
    """Take the counts of the batch's plotted candidates. Empty `curves` are counted now."""
    original, shown = batch.workspace.original, batch.workspace.settings.show
    ranked_by, distances = scores.by_candidate["score"], scores.by_column["distance"]
    chosen = sorted(plotted(ranked_by, scores.names, plotted_columns(original), shown, distances))
    plots = [
        PlotCounts(ranked_by[i], scores.names[i], distances[i].copy(), None, None) for i in chosen
    ]
    if original.is_paired:
        return plots
    places = chosen
    if not curves.slabs:
        batch, places = _only(batch, chosen), list(range(len(chosen)))
        curves = _count_curves(batch)
    of_pairs = _pair_plots(batch, places, scores, pairs, chosen) if pairs else [None] * len(chosen)
    return [
        plot._replace(columns=curves.for_plots(place), pairs=pair_plots)
        for plot, place, pair_plots in zip(plots, places, of_pairs, strict=True)
    ]


def _only(batch: Batch, chosen: list[int]) -> Batch:
    samples, first = [], 0
    for sample in batch.samples:
        if members := [i - first for i in chosen if 0 <= i - first < len(sample.names)]:
            samples.append(sample.only(members))
        first += len(sample.names)
    return Batch.of(batch.workspace, samples, batch.width)


def _count_curves(batch: Batch) -> ColumnCurves:
    workspace, curves = batch.workspace, ColumnCurves()
    metrics = tuple(name for name in workspace.settings.metrics if name in ("ks", "median_tree"))
    for slab in batch.slabs():
        curves.extend(workspace.backend.measure(slab.blocks, slab.panel, metrics, True), slab.panel)
        del slab
    return curves


def _pair_plots(
    few: Batch, in_few: list[int], scores: Scores, pairs: PairDistances, candidates: list[int]
) -> list[PairPlots]:
    """Count the pairs of some of a batch's candidates. `few` has their values, at those places."""
    worst = [np.argsort(-pairs.relations[i], kind="stable") for i in candidates]
    worst = [j[~np.isnan(pairs.relations[i, j])] for i, j in zip(candidates, worst, strict=True)]
    shown = [np.sort(columns[:PLOTTED_COLUMNS]) for columns in worst]
    matrices = pairs.matrices(candidates, shown)
    plots = [PairPlots(*both, [], {}) for both in zip(shown, matrices, strict=True)]
    names = few.workspace.original.described.names
    chosen = [
        (place, *pair)
        for place, i in enumerate(candidates)
        for pair in _worst_pairs(plots[place], _named_pairs(scores, names, i, worst[place]))
    ]
    if not chosen:
        return plots
    places, firsts, seconds = np.array(chosen).T
    counts = pairs.counts(Pairs(np.array(candidates)[places], firsts, seconds))
    cuts: dict[int, list[Cut]] = {}
    for (place, first, second), ours, theirs in zip(chosen, *counts, strict=True):
        plots[place].worst.append(PairCells(first, second, ours, theirs))
        for j, axis in ((first, 1), (second, 0)):
            if j not in cuts:
                ranks = ours.sum(axis=axis)[: MISSING_CELL - 1].cumsum().tolist()
                cuts[j] = (
                    [] if few.workspace.original.columns[j].labels else [(j, r) for r in ranks]
                )
    edges = plainest_edges(few, chain(*cuts.values()), pairs.original.band_names)
    for place, first, second in chosen:
        plots[place].edges.update(
            (cut, edges[cut][in_few[place]]) for cut in cuts[first] + cuts[second]
        )
    return plots


def _named_pairs(
    scores: Scores, names: Sequence[str], i: int, worst: Array
) -> list[tuple[int, int]]:
    """List the pairs that findings may name: those of the columns with a telling combination."""
    if (combined := scores.by_column.get("combined_with")) is None:
        return []
    telling = [j for j in worst.tolist() if combined[i, j] is not None][: 2 * PLOTTED_PAIRS]
    partners = (scores.by_column["related_to"][i], combined[i])
    return [(j, names.index(by_column[j])) for j in telling for by_column in partners]


def _worst_pairs(plots: PairPlots, named: list[tuple[int, int]]) -> list[tuple[int, int]]:
    down, across = np.triu_indices(len(plots.columns), 1)
    distances = plots.distances[down, across].round(12)
    worst = np.argsort(-distances, kind="stable")[:WORST_PAIRS]
    worst = worst[~np.isnan(distances[worst])]
    found = zip(*(plots.columns[side[worst]].tolist() for side in (down, across)), strict=True)
    return list(dict.fromkeys((min(p), max(p)) for p in (*found, *named)))[:PLOTTED_PAIRS]
