"""The relations that a report plots, and the two tables' counts for the worst pairs of columns."""

import math
from itertools import pairwise

import numpy as np

from samedist.code.coded import CodedOriginal
from samedist.code.grids.levels import CELLS, MISSING_CELL
from samedist.core.arrays import Array
from samedist.count.plot_counts import PairCells, PairPlots
from samedist.explain.bands import label_names
from samedist.results.detail import (
    FEWEST_ROWS,
    Bands,
    Edge,
    PairHistogram,
    Relations,
    RoundedCounts,
)
from samedist.results.disclosure import PAIR_UNITS, Disclosure, is_blurred
from samedist.results.scores import to_plain
from samedist.score.bands import edge_at, label_set, values_around

# A small table gets fewer bands, or nearly all of its cells would be hidden.
ROWS_PER_CELL = 16


class PairDetail:
    def __init__(self, original: CodedOriginal) -> None:
        self._original = original
        self._joins: dict[int, Array] = {}  # by column: [band, cell], 1 where it holds that cell
        self._cuts: dict[int, list[int]] = {}  # of numbers: the rank where each later band starts
        self._rounded: dict[tuple[int, int], RoundedCounts | None] = {}  # the original's, by pair
        self.bands: dict[str, Bands] = {}

    def of(self, plots: PairPlots | None) -> Relations | None:
        if plots is None or not len(plots.columns):
            return None
        self._add_bands(plots.worst)
        names = self._original.described.names
        pairs = []
        plainer: dict[str, list[Edge | None]] = {}
        for cells in plots.worst:
            if pair := self._histogram(cells):
                pairs.append(pair)
                for j in (j for j in (cells.first, cells.second) if j in self._cuts):
                    edges = [plots.edges[j, rank] for rank in self._cuts[j]]
                    plainer |= {names[j]: edges} if edges != self.bands[names[j]].edges else {}
        columns = [names[j] for j in plots.columns.tolist()]
        return Relations(columns, to_plain(plots.distances.round(4)), pairs, plainer or None)

    def _histogram(self, cells: PairCells) -> PairHistogram | None:
        rule = Disclosure.of_rows(self._original.fewest_rows)
        down = self._joins[cells.first]
        across = self._joins[cells.second]
        ours, theirs = (down @ counts @ across.T for counts in (cells.original, cells.candidate))
        if (pair := cells[:2]) not in self._rounded:
            self._rounded[pair] = rounded_counts(ours, rule)
        if not (original := self._rounded[pair]):
            return None
        # A candidate may be the original over again, several times.
        repeats = max(1, round(theirs.sum() / ours.sum()))
        if not (candidate := rounded_counts(theirs, Disclosure(rule.unit * repeats))):
            return None
        first, second = (self._original.columns[j].name for j in (cells.first, cells.second))
        return PairHistogram(first, second, original, candidate)

    def _add_bands(self, pairs: list[PairCells]) -> None:
        """Band the columns that are new. An original on a GPU is asked once for them all."""
        added: dict[int, list[range]] = {}
        for cells in pairs:
            for j, axis in ((cells.first, 1), (cells.second, 0)):
                if j not in self._joins:
                    added[j] = self._join(j, cells.original.sum(axis=axis))
        cuts = [(j, rank) for j in added for rank in self._cuts.get(j, ())]
        around = values_around(self._original, cuts)
        for j, ranks in added.items():
            column = self._original.columns[j]
            grid = self._original.grid(j)
            if labels := column.labels:
                bands = Bands(labels=[label_names(label_set(labels, grid, band)) for band in ranks])
            else:
                bands = Bands(edges=[edge_at(grid, r, around[j, r]) for r in self._cuts[j]])
            self.bands[column.name] = bands

    def _join(self, j: int, rows: Array) -> list[range]:
        """Join a column's cells into bands, and return the original's ranks in each."""
        grid = self._original.grid(j)
        cells = grid.count * FEWEST_ROWS // (ROWS_PER_CELL * grid.fewest_rows)
        most = MISSING_CELL if grid.categorical else max(3, math.isqrt(cells))
        up_to = [0, *np.cumsum(rows[:MISSING_CELL]).tolist()]
        starts = _band_starts(up_to, most, grid.fewest_beyond)
        band_of_cell = np.searchsorted([*starts, MISSING_CELL], np.arange(CELLS), "right") - 1
        self._joins[j] = (band_of_cell == np.arange(len(starts) + 1)[:, None]).astype(np.int64)
        ranks = [range(up_to[a], up_to[b]) for a, b in pairwise([*starts, MISSING_CELL])]
        if not grid.categorical:
            self._cuts[j] = [band.start for band in ranks[1:]]
        return ranks


def _band_starts(up_to: list[int], most: int, fewest: int) -> list[int]:
    """Return the first cell of each band. A band holds several of the original's rows."""
    starts = [0]
    for cell in range(1, MISSING_CELL):
        under = up_to[cell] - up_to[starts[-1]]
        over = up_to[-1] - up_to[cell]
        if min(under, over) >= fewest:
            starts.append(cell)
    while len(starts) > most:
        ends = [up_to[cell] for cell in (*starts, MISSING_CELL)]
        del starts[min(range(1, len(starts)), key=lambda k: ends[k + 1] - ends[k - 1])]
    return starts


def rounded_counts(counts: Array, rule: Disclosure) -> RoundedCounts | None:
    """Round a pair's counts, or give None if that would leave too little of them."""
    rounded = rule.rounded(counts, PAIR_UNITS)
    if is_blurred(rounded, counts):
        return None
    shown = [[count or None for count in row] for row in rounded.tolist()]
    return RoundedCounts(PAIR_UNITS * rule.unit, shown)
