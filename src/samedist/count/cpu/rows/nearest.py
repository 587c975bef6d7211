"""The nearest rows, by an exact sum of gaps: the twin of kernels/nearest.cu.

For a team of queries, a table [column, code, query] holds every gap as a byte. A searched row
picks one line of it for each column, and ten columns' lines add up within a byte.
"""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np

from samedist.core.arrays import Array, ceil_div, ranges_of, slices
from samedist.core.compiled import Workers, compiled, in_loops
from samedist.core.concurrency import run_all
from samedist.count.cpu.scratch import aligned_zeros
from samedist.count.encoded import FAR, Neighbours, Searched
from samedist.count.gaps import CODES, LARGEST_GAP

# A team's table stays in cache, and its lines are whole vectors.
TABLE_BYTES = 1_700_000
VECTOR_BYTES = 64
LARGEST_TEAM = 512
TILE_ROWS = 8192
PLAIN_ROWS = 128
COLUMNS_A_BYTE = 255 // LARGEST_GAP
# A wider table would not stay in cache, so all rows go through so many columns at a time.
CACHED_COLUMNS = 16 * COLUMNS_A_BYTE
# Queries are looked at one by one only in a group of this many that has a near row.
LANES = 32
# Less work than this, in gaps between values, is not shared between threads.
THREADED_GAPS = 1 << 24
# A neighbour is one number: its gap, over its place.
PLACE_BITS = 32
NO_NEIGHBOUR = FAR << PLACE_BITS


def nearest(
    queries: Any, among: Searched, gaps: Array, count: int, excluded: Array | None, workers: Workers
) -> Neighbours:
    search = Search(queries, among, gaps, workers)
    keep_nearest = workers.choose(_keep_nearest, search.steps)
    best = np.full((search.ways, search.asked, count), NO_NEIGHBOUR)
    left_out = np.full(search.asked, -1) if excluded is None else excluded.astype(np.int64)

    def visit(table: Array, team: slice, way: int, levels: Array, start: int) -> None:
        groups = np.arange(start, start + levels.shape[1])
        if among.starts is not None:
            groups = among.starts.searchsorted(groups, "right") - 1
        sums = np.empty(table.shape[1], search.sum_type)
        keep_nearest(table, levels, start, groups, left_out[team], sums, best[way, team])

    search.run(visit)
    best = np.sort(np.hstack(list(best)), axis=1)[:, :count]
    return Neighbours(best >> PLACE_BITS, best & ((1 << PLACE_BITS) - 1))


def nearest_without(
    queries: Any, levels: Any, gaps: Array, columns: Array, least_gaps: Array, workers: Workers
) -> Array:
    """Return [query, column]: the place of the nearest row in all other columns."""
    search = Search(queries, Searched(levels, None), gaps, workers)
    keep_nearest = workers.choose(_keep_nearest_without, search.steps)
    best = np.full((search.ways, search.asked, len(columns)), NO_NEIGHBOUR)
    # Only a row within one column's gap of the nearest can be that.
    beyond = least_gaps + LARGEST_GAP + 1

    def visit(table: Array, team: slice, way: int, levels: Array, start: int) -> None:
        sums, reach = np.zeros((2, table.shape[1]), search.sum_type)
        reach[: team.stop - team.start] = beyond[team]
        keep_nearest(table, levels, start, columns.astype(np.int64), reach, sums, best[way, team])

    search.run(visit)
    return best.min(axis=0) & ((1 << PLACE_BITS) - 1)


class Search:
    """Brings each team of queries to each tile of rows. Few teams split the tiles several ways."""

    def __init__(self, queries: Any, among: Searched, gaps: Array, workers: Workers) -> None:
        _, columns, rows = among.levels.shape
        self._queries = queries
        self._levels = among.levels
        self._gaps = gaps
        self.asked = queries.shape[2]
        self.steps = self.asked * rows * columns
        self.sum_type = np.promote_types(np.min_scalar_type((columns + 2) * LARGEST_GAP), np.uint16)
        self._tabulate = workers.choose(_tabulate, self.asked * columns * CODES)
        self._threads = min(workers.threads, 1 + self.steps // THREADED_GAPS)

        vectors = max(1, min(LARGEST_TEAM, TABLE_BYTES // (CODES * columns)) // VECTOR_BYTES)
        self._teams = slices(self.asked, vectors * VECTOR_BYTES)
        bounds = np.linspace(0, rows, ceil_div(rows, TILE_ROWS) + 1).astype(np.int64)
        if among.starts is not None:  # a group lies within one tile
            bounds = np.unique(among.starts[among.starts.searchsorted(bounds)])
        self._tiles = list(pairwise(bounds.tolist()))
        self.ways = max(1, min(len(self._tiles), self._threads // max(1, len(self._teams))))

    def run(self, visit: Callable[[Array, slice, int, Array, int], None]) -> None:
        def of_task(task: tuple[slice, int]) -> None:
            team, way = task
            table = self._table(np.ascontiguousarray(self._queries[0, :, team]))
            for start, stop in self._tiles[way :: self.ways]:
                visit(table, team, way, np.ascontiguousarray(self._levels[0, :, start:stop]), start)

        run_all(of_task, list(product(self._teams, range(self.ways))), self._threads)

    def _table(self, queries: Array) -> Array:
        """Return [column and code, query], and then a line of zeros."""
        columns, asked = queries.shape
        shape = (columns * CODES + 1, ceil_div(asked, VECTOR_BYTES) * VECTOR_BYTES)
        table = aligned_zeros(shape, np.uint8)
        self._tabulate(queries, self._gaps, table)
        return table


def _tabulate_plainly(queries: Array, gaps: Array, table: Array) -> None:
    columns, asked = queries.shape
    by_query = gaps[np.arange(columns)[:, None], queries]
    table[:-1, :asked] = by_query.swapaxes(1, 2).reshape(-1, asked)


@compiled(_tabulate_plainly, nanoseconds=1)
def _tabulate(queries: Array, gaps: Array, table: Array) -> None:
    for column in range(len(queries)):
        for code in range(CODES):
            for query in range(queries.shape[1]):
                table[column * CODES + code, query] = gaps[column, queries[column, query], code]


def _summed(table: Array, levels: Array, sums: Array) -> Array:
    """Return the gaps [query, row]."""
    first_lines = np.arange(len(levels))[:, None] * CODES
    summed = np.zeros((len(sums), levels.shape[1]), sums.dtype)
    for rows in slices(levels.shape[1], PLAIN_ROWS):
        lines = levels[:, rows] + first_lines
        tens = (lines[some] for some in slices(len(lines), COLUMNS_A_BYTE))
        parts = (table.take(ten, axis=0).sum(axis=0, dtype=np.uint8) for ten in tens)
        summed[:, rows] = sum(parts, np.zeros_like(sums)).T
    return summed


@in_loops
def _add_gaps(table: Array, levels: Array, row: int, start: int, stop: int, sums: Array) -> None:
    """Add to `sums` one row's gap from each query, in some columns."""
    for first in range(start, stop, COLUMNS_A_BYTE):
        lines = _five_lines(levels, row, first) + _five_lines(levels, row, first + 5)
        for query in range(len(sums)):
            gap = np.uint8(0)
            for line in lines:
                gap = np.uint8(gap + table[line, query])
            sums[query] += gap


@in_loops
def _five_lines(levels: Array, row: int, j: int) -> tuple[Any, ...]:
    """Return the lines of five columns as a tuple, which stays in registers."""
    return (
        _line(levels, row, j),
        _line(levels, row, j + 1),
        _line(levels, row, j + 2),
        _line(levels, row, j + 3),
        _line(levels, row, j + 4),
    )


@in_loops
def _line(levels: Array, row: int, column: int) -> Any:
    if column < len(levels):
        return np.uint64(column * CODES + levels[column, row])
    return np.uint64(len(levels) * CODES)


@in_loops
def _any_near(sums: Array, reach: Array, first: int, count: int) -> bool:
    is_near = False
    for query in range(np.uint64(first), np.uint64(first + count)):
        is_near |= sums[query] < reach[query]
    return is_near


def _keep_nearest_plainly(
    table: Array,
    levels: Array,
    start: int,
    groups: Array,
    left_out: Array,
    sums: Array,
    best: Array,
) -> None:
    gaps = _summed(table, levels, sums)[: len(best)]
    beyond = np.iinfo(gaps.dtype).max
    found = []
    for _ in range(best.shape[1]):
        firsts, ends = groups.searchsorted([left_out, left_out + 1])
        gaps.put(ranges_of(firsts + np.arange(len(gaps)) * len(groups), ends - firsts), beyond)
        rows = gaps.argmin(axis=1)
        least = gaps[np.arange(len(gaps)), rows].astype(np.int64)
        left_out = groups[rows]
        found.append(np.where(least < beyond, least << PLACE_BITS | rows + start, NO_NEIGHBOUR))
    best[...] = np.sort(np.column_stack([best, *found]))[:, : best.shape[1]]


@compiled(_keep_nearest_plainly, nanoseconds=0.15)
def _keep_nearest(
    table: Array,
    levels: Array,
    start: int,
    groups: Array,
    left_out: Array,
    sums: Array,
    best: Array,
) -> None:
    """Bring each query's `best` up to date with a tile, but for the group that is `left_out`."""
    reach = np.zeros_like(sums)
    beyond = np.iinfo(sums.dtype).max
    for query in range(len(best)):
        reach[query] = min(best[query, -1] >> PLACE_BITS, beyond)
    last = (len(levels) - 1) // CACHED_COLUMNS * CACHED_COLUMNS
    earlier = np.zeros((levels.shape[1] if last else 0, len(sums)), sums.dtype)
    for first in range(0, last, CACHED_COLUMNS):
        for row in range(levels.shape[1]):
            _add_gaps(table, levels, row, first, first + CACHED_COLUMNS, earlier[row])
    for row in range(levels.shape[1]):
        sums[:] = 0
        for query in range(len(sums) if last else 0):
            sums[query] = earlier[row, query]
        _add_gaps(table, levels, row, last, len(levels), sums)
        if not _any_near(sums, reach, 0, len(sums)):
            continue
        for first in range(0, len(sums), LANES):
            if not _any_near(sums, reach, first, LANES):
                continue
            for query in range(np.uint64(first), np.uint64(first + LANES)):
                if sums[query] < reach[query] and groups[row] != left_out[query]:
                    _insert(best, query, np.int64(sums[query]), row, start, groups)
                    reach[query] = min(best[query, -1] >> PLACE_BITS, beyond)


@in_loops
def _insert(best: Array, query: int, gap: Any, row: int, start: int, groups: Array) -> None:
    """Put a row among a query's neighbours, in place of its own group's or else of the last."""
    key = gap << PLACE_BITS | start + row
    k = best.shape[1] - 1
    for earlier in range(k):
        its_row = (best[query, earlier] & ((1 << PLACE_BITS) - 1)) - start
        if best[query, earlier] < NO_NEIGHBOUR and its_row >= 0 and groups[its_row] == groups[row]:
            k = earlier
    if key > best[query, k]:
        return
    while k and best[query, k - 1] > key:
        best[query, k] = best[query, k - 1]
        k -= 1
    best[query, k] = key


def _keep_nearest_without_plainly(
    table: Array, levels: Array, start: int, columns: Array, reach: Array, sums: Array, best: Array
) -> None:
    summed = _summed(table, levels, sums)
    queries, rows = np.nonzero(summed < reach[:, None])
    for k, j in enumerate(columns):
        gaps = summed[queries, rows] - table[j * CODES + levels[j, rows], queries]
        np.minimum.at(best[:, k], queries, gaps.astype(np.int64) << PLACE_BITS | rows + start)


@compiled(_keep_nearest_without_plainly, nanoseconds=0.5)
def _keep_nearest_without(
    table: Array, levels: Array, start: int, columns: Array, reach: Array, sums: Array, best: Array
) -> None:
    without = np.empty_like(sums)
    to_beat = np.zeros((len(columns), len(sums)), sums.dtype)
    for query in range(len(best)):
        for k in range(len(columns)):
            to_beat[k, query] = min(best[query, k] >> PLACE_BITS, reach[query] - LARGEST_GAP)
    for row in range(levels.shape[1]):
        sums[:] = 0
        _add_gaps(table, levels, row, 0, len(levels), sums)
        if not _any_near(sums, reach, 0, len(sums)):
            continue
        for k, j in enumerate(columns):
            line = _line(levels, row, j)
            is_nearer = False
            for query in range(len(sums)):
                without[query] = sums[query] - table[line, query]
                is_nearer |= without[query] < to_beat[k, query]
            for query in range(len(best) if is_nearer else 0):
                if without[query] < to_beat[k, query]:
                    to_beat[k, query] = without[query]
                    best[query, k] = np.int64(without[query]) << PLACE_BITS | start + row
