"""Finds the ends of a band: some adjacent cells of a column, given by ranks in the original.

Cells are cut midway between two of the original's values, as at 37.5. A name says "37 or less"
only once it is known that the candidate has nothing between 37 and that cut.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from samedist.code.coded import CodedOriginal
from samedist.code.grids.grid import Grid
from samedist.code.grids.plot_edges import DAY_MILLISECONDS, tidy
from samedist.core.arrays import Array
from samedist.core.cache import Cache
from samedist.core.noise import slack
from samedist.count.batch import CodedBatch
from samedist.count.expressions import Check, Op, cell
from samedist.count.plot_counts import Cut
from samedist.count.programs import are_met
from samedist.read.columns.labels import Labels
from samedist.results.bands import Band, EmptyBand, LabelBand, LabelSet, RangeBand, RareBand
from samedist.results.detail import OPEN, Edge


class _Choice(NamedTuple):
    """A plainer edge. It is true of a table with no value over `low` and up to `high`."""

    edge: Edge
    low: float
    high: float


def values_around(original: CodedOriginal, cuts: list[Cut]) -> dict[Cut, Array]:
    """Return six ascending values around each cut. An original on a GPU is asked only once."""
    by_column = defaultdict[int, list[int]](list)
    for j, rank in cuts:
        by_column[j].append(rank)

    def wanted(j: int, count: int) -> Array:
        ranks = by_column[j]
        few = max(original.fewest_rows, original.private.get(original.columns[j].name, 0))
        reach = max(few // 2, count // 100)
        return np.add.outer(ranks, [-1 - reach, -few, -1, 0, few - 1, reach]).clip(0, count - 1)

    if cuts and (on_gpu := original.device_columns):
        asked = np.zeros((len(on_gpu.counts), max(map(len, by_column.values())), 6), np.int64)
        for j, ranks in by_column.items():
            asked[j, : len(ranks)] = wanted(j, int(on_gpu.counts[j]))
        found = dict(enumerate(on_gpu.take(asked.reshape(len(asked), -1)).reshape(asked.shape)))
    else:
        grids = ((j, original.grid(j)) for j in by_column)
        found = {j: grid.values[wanted(j, grid.count)] for j, grid in grids}
    return {(j, r): found[j][k] for j, ranks in by_column.items() for k, r in enumerate(ranks)}


def edge_at(grid: Grid, rank: int, around: Array) -> Edge | None:
    """Return the cut before the value at a rank, rounded. Dates are days since 1970.

    Rounding moves it past about one row in 2,000 at most. It is None where it would tell of a few
    extreme rows.
    """
    if min(rank, grid.count - rank) < grid.fewest_beyond:
        return None
    before, _, lower, upper, _, after = grid.plotted.shown(around)
    scale = max(upper - lower, min(lower - before, after - upper)) / 10
    if not 0 < scale < math.inf:
        return None
    step = 10.0 ** math.floor(math.log10(scale) + 1e-6)
    cut = lower / 2 + upper / 2
    rounded = float(f"{round(cut / step) * step:.15g}")
    return Edge(rounded, None, abs(rounded - cut) <= min(step / 1e6, abs(cut) * 1e-12))


def _choices(grid: Grid, rank: int, around: Array) -> tuple[Edge | None, list[_Choice]]:
    """Return the edge that is true of any table, and the plainer ones, the plainest first.

    Those name a value that several rows share, or the whole numbers beside an exact cut.
    """
    if not (edge := edge_at(grid, rank, around)) or abs(edge.last or 0) >= 1e12:
        return edge, []
    plotted = grid.plotted
    before, lower, upper, after = (tidy(plotted, v) for v in plotted.shown(around[1:5]))
    last = lower if before == lower else None
    first = upper if after == upper else None
    edges = [] if last is first is None else [Edge(last, first)]
    if edge.is_exact and lower.is_integer() and upper.is_integer():
        whole = (lower + upper) // 2
        both = Edge(whole if last is None else last, whole + 1 if first is None else first)
        edges = [both, Edge(whole, whole + 1)]
    origin = grid.origin_days or 0.0
    cut = float(around[2] / 2 + around[3] / 2)

    def beside(value: float | None, sign: int) -> float:
        """Return the bound just past a value and its noise, on the side of the cut."""
        if value is None:
            return cut
        noise = 0.5 / DAY_MILLISECONDS if grid.origin_days is not None else slack(np.array(value))
        stored = float(np.float32(value)) if grid.is_float32 else value
        return stored - origin + sign * max(float(noise), 1e-300)

    return edge, [_Choice(e, beside(e.last, 1), beside(e.first, -1)) for e in dict.fromkeys(edges)]


def plainest_edges(batch: CodedBatch, cuts: Iterable[Cut], known: Cache) -> dict[Cut, Array]:
    """Return by candidate the plainest edge that is true of it at each cut. `known` is a cache."""
    original = batch.original
    cuts = sorted(set(cuts))
    around = cache(lambda: values_around(original, cuts))

    def find(j: int, rank: int) -> tuple[Edge | None, list[_Choice]]:
        return _choices(original.grid(j), rank, around()[j, rank])

    found = {cut: known.get(cut, partial(find, *cut)) for cut in cuts}
    choices = [(cut, choice) for cut, (_, plainer) in found.items() for choice in plainer]
    checks = [
        Check(cell(j).apply(Op.GREATER, low) & ~cell(j).apply(Op.GREATER, high), (j,))
        for (j, _), (_, low, high) in choices
    ]
    holds = ~are_met(checks, batch)
    edges = {cut: np.full(len(batch.rows), edge, object) for cut, (edge, _) in found.items()}
    for (cut, choice), is_true in zip(choices[::-1], holds[::-1], strict=True):
        edges[cut][is_true] = choice.edge
    return edges


def label_set(labels: Labels, grid: Grid, ranks: range) -> LabelSet:
    """Return a band's labels, but only those that the column's own plot may show."""
    codes = grid.edges[1::2]
    starts = grid.cumulative[0:-1:2]
    stops = grid.cumulative[1::2]
    is_inside = (starts >= ranks.start) & (stops <= ranks.stop)
    is_inside &= (stops - starts >= grid.fewest_named) & labels.may_name(codes)
    names = [labels.names[i] for i in labels.codes.searchsorted(codes[is_inside])]
    return LabelSet(names, has_others=bool((stops - starts)[is_inside].sum() < len(ranks)))


class BandPlace(NamedTuple):
    """A band of one candidate's column, by its ranks in the original."""

    candidate: int
    column: int
    start: int
    stop: int
    is_empty: bool  # it is the cell of missing values


def bands_at(batch: CodedBatch, places: list[BandPlace], known: Cache) -> Iterator[Band]:
    """Describe some bands, each as plainly as is true of its candidate. `known` is a cache."""
    are_labels = batch.original.described.are("categorical").tolist()
    are_ranges = [not are_labels[place.column] and not place.is_empty for place in places]
    cuts = ((p.column, rank) for p in compress(places, are_ranges) for rank in (p.start, p.stop))
    edges = plainest_edges(batch, cuts, known)
    for (i, j, start, stop, is_empty), is_range in zip(places, are_ranges, strict=True):
        ends = None
        if is_range:
            ends = _Ends(
                edges[j, start][i],
                edges[j, stop][i],
                not batch.by_column["below_original"][i, j],
                not batch.by_column["above_original"][i, j],
            )
        key = j, range(start, stop), is_empty, ends
        yield known.get((start, *key), partial(_band, batch.original, *key))


class _Ends(NamedTuple):
    low: Edge | None
    high: Edge | None
    # Whether the candidate keeps to each end of the original's range.
    keeps_to_least: bool
    keeps_to_greatest: bool


def _band(
    original: CodedOriginal, j: int, ranks: range, is_empty: bool, ends: _Ends | None
) -> Band:
    column = original.columns[j]
    if is_empty:
        return EmptyBand(column.name, has_new_labels=bool(column.labels))
    grid = original.grid(j)
    if column.labels:
        return LabelBand(column.name, label_set(column.labels, grid, ranks))
    if not ends or len(ranks) < grid.fewest_beyond:
        return RareBand(column.name)
    # A band at either end is open, unless it is one value in both tables.
    least, greatest = (tidy(grid.plotted, v) for v in grid.plotted.shown(np.array(grid.extremes)))
    low, high = ends.low, ends.high
    if not ranks.start:
        is_one_value = ends.keeps_to_least and high == Edge(least, high.first if high else None)
        low = Edge(None, least) if is_one_value else OPEN
    if ranks.stop == grid.count:
        is_one_value = ends.keeps_to_greatest and low == Edge(low.last if low else None, greatest)
        high = Edge(greatest, None) if is_one_value and ranks.start else OPEN
    return RangeBand(column.name, low, high, column.kind == "datetime")
