"""Plots the worst of very many cases or subgroups, by scoring those few again as small tables."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from samedist.code.grids.grid import MANY_LABELS
from samedist.code.references import paired_original
from samedist.code.samples import Sample
from samedist.count.workspace import Workspace
from samedist.explain.plots.detail import detail_of
from samedist.results.detail import CLOSE_UP_COLUMNS, CLOSE_UP_SUBGROUPS, CloseUp, Detail
from samedist.results.scores import Scores
from samedist.run.plots import PLOTTED_CASES, PlotCounts, with_close_ups
from samedist.run.subgroup_pass import SubgroupPass
from samedist.score.family import Batch

# Scores one candidate, and returns its counts.
Plotter: TypeAlias = Callable[[Workspace, Sample], PlotCounts]


def with_worst_cases(
    plots: list[PlotCounts], batch: Batch, scores: Scores, count: Plotter
) -> list[PlotCounts]:
    workspace, ours = batch.workspace, batch.workspace.original.cases

    def worst_cases(i: int) -> Detail:
        theirs, distances = batch.samples[i].cases, scores.by_column["distance"][i]
        assert ours and theirs
        room = max(1, workspace.host.values // (2 * (ours.rows + theirs.rows)))
        most = min(PLOTTED_CASES, room, len(distances))
        near = np.flatnonzero(distances >= np.partition(distances, -most)[-most])
        chosen = np.sort(near[np.argsort(-distances[near], kind="stable")[:most]])
        real, given = (cases.only(chosen, workspace.backend.to_host) for cases in (ours, theirs))
        original = replace(paired_original(real, workspace.settings, None), cases=None)
        original.described.names = [workspace.original.described.names[j] for j in chosen.tolist()]
        sample = Sample([scores.names[i]], 0, given.rows, [], [], given.block(range(most)))
        metrics = tuple({"ks", "median_tree"} & set(workspace.settings.metrics))
        settings = replace(workspace.settings, metrics=metrics, rank_by="distance")
        return _detail(replace(workspace, original=original, settings=settings), sample, count)

    return [plot._replace(cases=worst_cases(scores.names.index(plot.name))) for plot in plots]


def with_worst_subgroups(
    plots: list[PlotCounts],
    subgroups: SubgroupPass,
    scores: Scores,
    shown: str | None,
    count: Plotter,
) -> list[PlotCounts]:
    within, described = subgroups.within, subgroups.described
    # A subgroup may have few of a column's many labels, and each may still be a person's.
    can_show = ~described.are("categorical") | (described.facts.bins <= MANY_LABELS)

    def worst_subgroups(i: int) -> list[CloseUp]:
        cells = {name: values[i] for name, values in scores.in_subgroups.items()}
        is_shown = can_show & (cells["n"] > 0) & (cells["m"] > 0)
        p = np.where(is_shown, cells["p"], np.inf)
        distances = np.where(is_shown, cells["distance"], 0)
        found = []
        for g in np.lexsort((-distances.max(axis=1), p.min(axis=1)))[:CLOSE_UP_SUBGROUPS].tolist():
            worst = set(np.lexsort((-distances[g], p[g]))[:CLOSE_UP_COLUMNS].tolist())
            if "related_to" in cells:
                partners = (cells["related_to"][g, j] for j in list(worst))
                worst |= {described.names.index(name) for name in partners if name is not None}
            if columns := [j for j in sorted(worst) if is_shown[g, j]]:
                workspace, sample = subgroups.alone(i, g, np.array(columns))
                found.append(CloseUp(within.subgroups[g], _detail(workspace, sample, count)))
        return found

    places = with_close_ups(scores.by_candidate["score"], scores.names, shown)
    chosen = {scores.names[i]: i for i in places}
    return [
        plot._replace(subgroups=worst_subgroups(chosen[plot.name])) if plot.name in chosen else plot
        for plot in plots
    ]


def _detail(workspace: Workspace, sample: Sample, count: Plotter) -> Detail:
    return detail_of(workspace.original, workspace.settings, [], [count(workspace, sample)])
