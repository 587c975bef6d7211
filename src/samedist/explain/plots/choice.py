"""Chooses what is plotted: a few candidates, their worst pairs, and their worst groups of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.thresholds import MANY_LABELS
from samedist.count.plot_counts import PairPlots
from samedist.results.column_list import ColumnList
from samedist.results.detail import CLOSE_UP_COLUMNS, CLOSE_UP_GROUPS, WORST_PAIRS

# The best and the worst candidates, and the worst one in each of the worst columns.
BEST_CANDIDATES = 15
WORST_CANDIDATES = 5
WORST_COLUMNS = 10
MOST_PLOTS = 3000
PLOTTED_COLUMNS = 30
PLOTTED_PAIRS = 30
PLOTTED_CASES = 100


def plotted_columns(original: Original) -> int:
    columns = len(original.columns)
    return min(columns, PLOTTED_CASES) if original.is_paired else columns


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
    share = min(1.0, MOST_PLOTS / ((BEST_CANDIDATES + WORST_CANDIDATES) * columns))
    best = max(1, int(BEST_CANDIDATES * share))
    worst = int(WORST_CANDIDATES * share)

    def in_order(chosen: Array) -> list[int]:
        return sorted(np.flatnonzero(chosen).tolist(), key=lambda i: (scores[i], names[i]))

    if len(scores) <= best + worst:
        return in_order(np.ones(len(scores), bool))
    bars = np.partition(scores, [best - 1, len(scores) - max(worst, 1)])
    near = in_order((scores <= bars[best - 1]) | (scores >= bars[-max(worst, 1)]))
    chosen = np.zeros(len(scores), bool)
    chosen[near[:best] + near[len(near) - worst :]] = True
    if shown is not None and shown in names:
        chosen[names.index(shown)] = True
    if distances is not None:
        largest = distances.max(axis=0)
        for j in np.argsort(-largest, kind="stable")[: int(WORST_COLUMNS * share)].tolist():
            chosen[in_order(distances[:, j] == largest[j])[-1]] = True
    return in_order(chosen)


def with_close_ups(scores: Array, names: list[str], shown: str | None) -> list[int]:
    """Choose the fewer candidates whose worst groups are plotted: the best 7 and the worst 2."""
    return plotted(scores, names, 2 * MOST_PLOTS // (BEST_CANDIDATES + WORST_CANDIDATES), shown)


class WorstCells(NamedTuple):
    group: int
    columns: Array
    has_pair: bool  # a column's distance is that of a pair, so its partner is among them


def worst_cells(cells: dict[str, Array], columns: ColumnList) -> Iterator[WorstCells]:
    """Yield one candidate's worst groups with their worst columns, from fields [group, column]."""
    # A group may have few of a column's many labels, and each may still be a person's.
    can_show = ~columns.are("categorical") | (columns.facts.bins <= MANY_LABELS)
    is_shown = can_show & (cells["n"] > 0) & (cells["m"] > 0)
    p = np.where(is_shown, cells["p"], np.inf)
    distances = np.where(is_shown, cells["distance"], 0)
    is_pair = cells.get("relation", np.nan) >= cells["distance"]
    for g in np.lexsort((-distances.max(axis=1), p.min(axis=1)))[:CLOSE_UP_GROUPS].tolist():
        worst = set(np.lexsort((-distances[g], p[g]))[:CLOSE_UP_COLUMNS].tolist())
        partners = {columns.names.index(cells["related_to"][g, j]) for j in worst if is_pair[g, j]}
        if chosen := [j for j in sorted(worst | partners) if is_shown[g, j]]:
            yield WorstCells(g, np.array(chosen), bool(partners))


def worst_cases(distances: Array, most: int) -> Array:
    """Return the places of the largest distances, ascending. The earlier wins a tie."""
    most = min(most, PLOTTED_CASES, len(distances))
    near = np.flatnonzero(distances >= np.partition(distances, -most)[-most])
    return np.sort(near[np.argsort(-distances[near], kind="stable")[:most]])


def named_pairs(
    fields: dict[str, Array], names: Sequence[str], candidate: int, worst: Array
) -> list[tuple[int, int]]:
    """List the pairs that findings may name: those of the columns with a telling combination."""
    if "combined_with" not in fields:
        return []
    partners = (fields["related_to"][candidate], fields["combined_with"][candidate])
    telling = [j for j in worst.tolist() if partners[1][j] is not None][: 2 * PLOTTED_PAIRS]
    return [(j, names.index(by_column[j])) for j in telling for by_column in partners]


def worst_pairs(plots: PairPlots, named: list[tuple[int, int]]) -> list[tuple[int, int]]:
    down, across = np.triu_indices(len(plots.columns), 1)
    distances = plots.distances[down, across].round(12)
    worst = np.argsort(-distances, kind="stable")[:WORST_PAIRS]
    worst = worst[~np.isnan(distances[worst])]
    found = zip(*(plots.columns[side[worst]].tolist() for side in (down, across)), strict=True)
    return list(dict.fromkeys((min(p), max(p)) for p in (*found, *named)))[:PLOTTED_PAIRS]
