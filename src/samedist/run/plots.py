"""Takes the counts for the plots of a batch's few chosen candidates, once they are scored."""

from itertools import chain

import numpy as np

from samedist.code.grids.levels import MISSING_CELL
from samedist.code.references import paired_original
from samedist.core.arrays import Array
from samedist.count.batch import CodedBatch
from samedist.count.counting import count_columns
from samedist.count.encoded import Pairs
from samedist.count.pair_distances import PairDistances
from samedist.count.plot_counts import Cut, PairCells, PairPlots, PlotCounts
from samedist.count.workspace import Needs
from samedist.explain.plots import choice
from samedist.explain.plots.detail import detail_of
from samedist.results.detail import Detail
from samedist.results.scores import Scores
from samedist.run.batches import Room
from samedist.run.measuring import measure_pairs
from samedist.score import catalogue
from samedist.score.bands import plainest_edges
from samedist.score.family import Batch

# The metrics whose counts a plot shows.
_PLOTTED_METRICS = ("ks", "median_tree")


def plot_counts(batch: Batch, scores: Scores, room: Room) -> list[PlotCounts]:
    """Take the counts of the batch's plotted candidates. Curves that it lacks are counted now."""
    original = batch.workspace.original
    ranked_by = scores.by_candidate["score"]
    distances = scores.by_column["distance"]
    columns = choice.plotted_columns(original)
    shown = batch.workspace.settings.show
    chosen = sorted(choice.plotted(ranked_by, scores.names, columns, shown, distances))
    plots = [_plot(batch, i, ranked_by[i], distances[i].copy()) for i in chosen]
    if original.is_paired:
        return [
            plot._replace(cases=_worst_cases(batch, i, plot.distances, room))
            for i, plot in zip(chosen, plots, strict=True)
        ]
    few: CodedBatch = batch
    places = chosen
    if not batch.curves.slabs:
        few = batch.only(chosen)
        places = list(range(len(chosen)))
        _count_curves(few, Needs.NOTHING)
    plots = [
        plot._replace(columns=few.curves.for_plots(place))
        for plot, place in zip(plots, places, strict=True)
    ]
    if not batch.pairs:
        return plots
    of_pairs = _pair_plots(few, places, batch.pairs, chosen, scores.by_column)
    return [plot._replace(pairs=pairs) for plot, pairs in zip(plots, of_pairs, strict=True)]


def plotted_alone(batch: CodedBatch) -> Detail:
    """Plot all of a few columns of one candidate, with nothing counted yet, as a table."""
    needs = catalogue.needs(batch.metrics)
    batch.with_plot_edges = True
    has_values = _count_curves(batch, needs)
    plot = _plot(batch, 0, 0.0, np.empty(0))._replace(columns=batch.curves.for_plots(0))
    if pairs := measure_pairs(batch, needs, has_values):
        plot = plot._replace(pairs=_pair_plots(batch, [0], pairs, [0], {})[0])
    return detail_of(batch.original, batch.workspace.settings, [], [plot])


def _plot(batch: CodedBatch, candidate: int, score: float, distances: Array) -> PlotCounts:
    k, member = batch.locate(candidate)
    sample = batch.samples[k]
    rows = sample.rows if sample.lengths is None else sample.lengths[member]
    return PlotCounts(score, batch.names[candidate], distances, rows, sample.units.fewest_rows)


def _count_curves(batch: CodedBatch, needs: Needs) -> Array:
    """Count a batch's curves, and mark each [candidate, column] that has a value."""
    batch.metrics = tuple(name for name in batch.metrics if name in _PLOTTED_METRICS)
    counts = []
    for slab, measures in count_columns(batch, needs, with_curves=True):
        counts.append(measures.by_name["count"])
        del slab, measures  # before the next columns are read
    return np.hstack(counts) > 0


def _worst_cases(batch: Batch, candidate: int, distances: Array, room: Room) -> Detail:
    workspace = batch.workspace
    sample = batch.samples[candidate]
    ours = workspace.original.cases
    theirs = sample.cases
    assert ours and theirs
    fitting = max(1, workspace.host.values // (2 * (ours.rows + theirs.rows)))
    chosen = choice.worst_cases(distances, fitting)
    names = [batch.original.described.names[j] for j in chosen.tolist()]
    download = workspace.backend.to_host
    original = paired_original(ours.only(chosen, download), names, workspace.settings, None)
    samples = [theirs.only(chosen, download).coded(sample.names)]
    return plotted_alone(
        CodedBatch(
            workspace=workspace,
            original=original,
            samples=samples,
            metrics=batch.metrics,
            width=room.width(original, samples)[0],
        )
    )


def _pair_plots(
    few: CodedBatch,
    in_few: list[int],
    pairs: PairDistances,
    candidates: list[int],
    fields: dict[str, Array],
) -> list[PairPlots]:
    """Count the pairs of some of a batch's candidates. `few` has their values, at those places."""
    original = few.original
    worst = []
    for relations in pairs.relations[candidates]:
        order = np.argsort(-relations, kind="stable")
        worst.append(order[~np.isnan(relations[order])])
    shown = [np.sort(columns[: choice.PLOTTED_COLUMNS]) for columns in worst]
    matrices = pairs.matrices(candidates, shown)
    plots = [PairPlots(*both, [], {}) for both in zip(shown, matrices, strict=True)]
    chosen = []
    for place, i in enumerate(candidates):
        named = choice.named_pairs(fields, original.described.names, i, worst[place])
        chosen += [(place, *pair) for pair in choice.worst_pairs(plots[place], named)]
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
                cuts[j] = [] if original.columns[j].labels else [(j, rank) for rank in ranks]
    edges = plainest_edges(few, chain(*cuts.values()), pairs.original.bands)
    for place, first, second in chosen:
        for cut in cuts[first] + cuts[second]:
            plots[place].edges[cut] = edges[cut][in_few[place]]
    return plots
