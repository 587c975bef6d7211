"""The relations that a report plots, and the two tables' counts for the worst pairs of columns.

Leaving out a small count is not enough, since the columns' own totals would give it away. So all
counts are rounded, and so coarsely that no small one can be worked out from the others.
"""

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
from samedist.results.scores import to_plain
from samedist.score.bands import edge_at, label_set, values_around

_COARSER = (1, 2, 3, 5, 10)
# A small table gets fewer bands, or nearly all of its cells would be hidden. Entities need more.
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
        names, pairs = self._original.described.names, []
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
        fewest = self._original.fewest_rows
        down = self._join(cells.first, cells.original.sum(axis=1))
        across = self._join(cells.second, cells.original.sum(axis=0))
        ours, theirs = (down @ counts @ across.T for counts in (cells.original, cells.candidate))
        if (pair := cells[:2]) not in self._rounded:
            self._rounded[pair] = rounded_counts(ours, 2 * fewest, fewest)
        if not (original := self._rounded[pair]):
            return None
        # A candidate may be the original over again, several times.
        repeats = max(1, round(theirs.sum() / ours.sum()))
        if not (candidate := rounded_counts(theirs, original.unit * repeats, fewest)):
            return None
        first, second = (self._original.columns[j].name for j in (cells.first, cells.second))
        return PairHistogram(first, second, original, candidate)

    def _join(self, j: int, rows: Array) -> Array:
        if j not in self._joins:
            column, grid = self._original.columns[j], self._original.prepared[j][0]
            cells = grid.count * FEWEST_ROWS // (ROWS_PER_CELL * grid.fewest_rows)
            most = MISSING_CELL if column.labels else max(3, math.isqrt(cells))
            up_to = [0, *np.cumsum(rows[:MISSING_CELL]).tolist()]
            starts = _band_starts(up_to, most, grid.fewest_rows)
            band_of_cell = np.searchsorted([*starts, MISSING_CELL], np.arange(CELLS), "right") - 1
            self._joins[j] = (band_of_cell == np.arange(len(starts) + 1)[:, None]).astype(np.int64)
            ranks = [range(up_to[a], up_to[b]) for a, b in pairwise([*starts, MISSING_CELL])]
            if labels := column.labels:
                bands = Bands(labels=[label_names(label_set(labels, grid, band)) for band in ranks])
            else:
                self._cuts[j] = [band.start for band in ranks[1:]]
                around = values_around(self._original, [(j, rank) for rank in self._cuts[j]])
                bands = Bands(edges=[edge_at(grid, r, around[j, r]) for r in self._cuts[j]])
            self.bands[column.name] = bands
        return self._joins[j]


def _band_starts(up_to: list[int], most: int, fewest: int) -> list[int]:
    """Return the first cell of each band. A band holds several of the original's rows."""
    starts = [0]
    for cell in range(1, MISSING_CELL):
        under, over = up_to[cell] - up_to[starts[-1]], up_to[-1] - up_to[cell]
        if min(under, over) >= fewest:
            starts.append(cell)
    while len(starts) > most:
        ends = [up_to[cell] for cell in (*starts, MISSING_CELL)]
        del starts[min(range(1, len(starts)), key=lambda k: ends[k + 1] - ends[k - 1])]
    return starts


def rounded_counts(counts: Array, finest: int, fewest: int = FEWEST_ROWS) -> RoundedCounts | None:
    for unit in (finest * factor for factor in _COARSER):
        if not _gives_away(counts, unit, fewest):
            rounded = (counts + unit // 2) // unit * unit
            return RoundedCounts(
                unit, [[count or None for count in row] for row in rounded.tolist()]
            )
    return None


def _gives_away(counts: Array, unit: int, fewest: int) -> bool:
    """Tell whether a small count is the only one that fits both the rounded table and its totals.

    It is not, if the four corners of some rectangle can trade a row unnoticed.
    """
    rows, columns = np.nonzero((counts > 0) & (counts < fewest))
    if not len(rows):
        return False
    place = (counts + unit // 2) % unit
    can_rise, can_fall = place < unit - 1, (place > 0) & (counts > 0)
    elsewhere = (np.arange(len(counts)) != rows[:, None])[:, :, None]
    elsewhere = elsewhere & (np.arange(counts.shape[1]) != columns[:, None])[:, None, :]
    is_open = np.zeros(len(rows), bool)
    for same, opposite in ((can_rise, can_fall), (can_fall, can_rise)):
        corners = opposite[:, columns].T[:, :, None] & opposite[rows][:, None, :] & same
        is_open |= same[rows, columns] & (corners & elsewhere).any(axis=(1, 2))
    return not is_open.all()
