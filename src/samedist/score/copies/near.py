"""The search for rows that are far nearer to one real row than to any other.

Measuring a row's margin takes a pass over the real table, so only some rows are measured: a
sample, and the *close* rows, which are nearer to a look-alike than nearly any real row is to its.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.core.arrays import Array, as_slice, ceil_div, spans
from samedist.core.cache import Cache
from samedist.count.encoded import FAR, Encoded, Searched, SketchIndex
from samedist.count.gaps import gap_tables, gaps_between
from samedist.count.sketches import Sketches
from samedist.count.workspace import Workspace
from samedist.score.copies import margins
from samedist.score.copies.margins import Margins, NearShares, Thresholds
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows
from samedist.score.copies.sketching import sketched

# A smaller sample of the real rows would put the highest threshold too low.
FEWEST_FOR_CHANCE = 1000
# The real table has so many close rows, and of a candidate's at most so many are measured.
REAL_CLOSE_ROWS = 24
MOST_CLOSE_ROWS = 1000
QUERY_BYTES = 64
# Each step of a search goes through all the real rows, which fewer queries would not repay.
FEWEST_A_STEP = 4096

# Told how many further rows were searched.
Advance: TypeAlias = Callable[[int], None]


class Rows(NamedTuple):
    """Some rows of a batch."""

    candidates: Array
    rows: Array


NO_ROWS = Rows(np.zeros(0, np.intp), np.zeros(0, np.intp))


class Measured(NamedTuple):
    """A batch's margins, and those that chance gives."""

    sample: Margins
    close: Margins
    for_sample: Thresholds
    for_close: Thresholds

    def judged(self, sizes: Array, rows: Array, is_real: bool) -> list[NearShares]:
        """Judge each candidate, of which so many among so many rows were sampled."""
        tests = [margins.judged(self.close, rows, self.for_close)]
        if not is_real:  # real people are now and then entered twice
            tests.append(margins.judged_singly(self.close, rows, self.for_close))
        found = []
        of_samples = margins.judged(self.sample, sizes, self.for_sample)
        for of_sample, *of_close in zip(of_samples, *tests, strict=True):
            closest = max(of_close, key=lambda shares: shares.excess)
            is_more = closest.excess > of_sample.excess
            found.append(closest._replace(is_least=True) if is_more else of_sample)
        return found


class NearSearch:
    """Measures margins among a real table's distinct rows. One person's are one neighbour."""

    def __init__(
        self, workspace: Workspace, real: Encoded, table: RealRows, columns: Array
    ) -> None:
        ops = workspace.backend.rows
        units = table.units
        self.columns = columns
        self._real = real
        self._table = table
        # Where nothing else tells whose a row is, equal rows are one person's.
        self._rows, self._people, self._in_hash_order = _distinct(table.hashes(EVERY_COLUMN))
        starts = None
        if not units.are_rows:
            keys = units.of_row * len(self._rows) + self._people
            self._rows = np.unique(keys, return_index=True)[1]
            self._people = units.of_row
            bounds = self._people[self._rows].searchsorted(np.arange(len(units) + 1))
            starts = ops.place(bounds.astype(np.uint32))
        is_label = workspace.original.described.are("categorical")[columns]
        gaps = gap_tables(ops.level_counts(real)[columns], is_label)
        self._gaps = ops.place(gaps)
        levels = ops.take(real, columns, np.zeros(len(self._rows), np.int64), self._rows)
        self._searched = Searched(levels, starts)
        self._thresholds = Cache()
        self._index = None
        self._close = NO_ROWS
        if found := sketched(table.on_host, columns, is_label, self._in_hash_order, self._people):
            self._close, under = _closest(table.on_host, columns, gaps, found.look_alikes)
            sketches = Sketches(*map(ops.place, found.sketches))
            self._index = SketchIndex(sketches, real, columns, self._gaps, under)

    def measure(self, workspace: Workspace, encoded: Encoded, sizes: Array) -> Measured:
        """Measure the close rows and a sample of so many, but for those that equal a real row."""
        sample = workspace.backend.rows.sample(encoded, sizes)
        is_new = ~self._table.has_rows(sample.hashes)
        sampled = Rows(sample.candidates[is_new], sample.rows[is_new])
        close = self._close_rows(workspace, encoded)
        size = min(self._table.rows, max(workspace.settings.copy_sample or FAR, FEWEST_FOR_CHANCE))
        for_chance = 0 if size in self._thresholds else 2 * size + len(self._close.rows)
        with workspace.searching(for_chance + len(sampled.rows) + len(close.rows)) as advance:
            usual = self._thresholds.get(size, lambda: self._by_chance(workspace, size, advance))
            return Measured(*self._margins(workspace, encoded, sampled, close, advance), *usual)

    def _close_rows(self, workspace: Workspace, encoded: Encoded) -> Rows:
        """Find each candidate's closest rows, whatever order they are in."""
        if not self._index:
            return NO_ROWS
        candidates, rows, gaps, hashes = workspace.backend.rows.close_rows(encoded, self._index)
        kept = np.flatnonzero(~self._table.has_rows(hashes))
        kept = kept[np.lexsort((rows[kept], hashes[kept], gaps[kept], candidates[kept]))]
        ranks = np.arange(len(kept)) - candidates[kept].searchsorted(candidates[kept])
        kept = kept[ranks < MOST_CLOSE_ROWS]
        return Rows(candidates[kept], rows[kept])

    def _margins(
        self, workspace: Workspace, encoded: Encoded, sample: Rows, close: Rows, advance: Advance
    ) -> tuple[Margins, Margins]:
        """Measure both in one search. Among the real rows, no person is their own neighbour."""
        ops = workspace.backend.rows
        candidates, rows = map(np.concatenate, zip(sample, close, strict=True))
        found, nearest = np.zeros((2, len(rows)), np.int64)
        for some in self._pieces(workspace, len(rows), advance):
            queries = ops.take(encoded, self.columns, candidates[some], rows[some])
            excluded = self._people[rows[some]] if encoded is self._real else None
            found[some], nearest[some] = self._search(workspace, queries, excluded)
        both = Margins(candidates, rows, found, nearest, self._people[nearest])
        return both.only(slice(len(sample.rows))), both.only(slice(len(sample.rows), None))

    def _by_chance(
        self, workspace: Workspace, size: int, advance: Advance
    ) -> tuple[Thresholds, Thresholds]:
        """Find the margins that chance gives to a sample, and to the close rows."""
        drawn = workspace.backend.rows.sample(self._real, np.array([size]))
        sampled = Rows(drawn.candidates, drawn.rows)
        sample, close = self._margins(workspace, self._real, sampled, self._close, advance)
        shuffled = np.concatenate(list(self._of_shuffled(workspace, size, advance)))
        for_sample = Thresholds.of_sample(sample.margins, shuffled)
        return for_sample, for_sample.of_close_rows(close.margins, self._table.rows)

    def _of_shuffled(self, workspace: Workspace, size: int, advance: Advance) -> Iterator[Array]:
        # Drawn from the rows in the order of their hashes, so that no order of theirs matters.
        ordered = self._in_hash_order
        on_host = self._table.on_host
        levels = np.empty((1, len(self.columns), size), np.uint8)
        for k, j in enumerate(self.columns.tolist()):
            random = np.random.default_rng(on_host.shape.salts[j])
            drawn = random.integers(len(ordered), size=size)
            levels[0, k] = on_host.levels[0, j, :].take(ordered.take(drawn))
        for some in self._pieces(workspace, size, advance):
            yield self._search(workspace, workspace.backend.rows.place(levels[:, :, some]), None)[0]

    def _search(
        self, workspace: Workspace, queries: object, excluded: Array | None
    ) -> tuple[Array, Array]:
        """Return each query's margin, and its nearest real row."""
        gaps, places = workspace.backend.rows.nearest(
            queries, self._searched, self._gaps, 2, excluded
        )
        return np.where(gaps[:, 1] < FAR, gaps[:, 1] - gaps[:, 0], 0), self._rows[places[:, 0]]

    def _pieces(self, workspace: Workspace, queries: int, advance: Advance) -> Iterator[slice]:
        """Yield slices of the queries that fit in memory and end soon, and tell when each has."""
        room = workspace.budget.working // (8 * workspace.backend.concurrent_batches)
        size = max(FEWEST_FOR_CHANCE, room // (QUERY_BYTES + len(self.columns)))
        step = workspace.backend.gaps_a_step // math.prod(self._searched.levels.shape)
        steps = max(1, queries // max(step, FEWEST_A_STEP))
        for some in spans(range(queries), max(1, min(size, ceil_div(queries, steps)))):
            yield as_slice(some)
            advance(len(some))


def _closest(real: Encoded, columns: Array, gaps: Array, look_alikes: Array) -> tuple[Rows, int]:
    """Return the real rows closest to their look-alikes, and the gap that they are under."""
    rows = np.flatnonzero(look_alikes >= 0)
    table = np.zeros_like(rows)
    ours, theirs = (real.levels_in(columns, table, some) for some in (rows, look_alikes[rows]))
    found = gaps_between(gaps, ours, theirs)
    under = int(np.sort(np.append(found, FAR))[: REAL_CLOSE_ROWS + 1][-1])
    close = rows[found < under]
    return Rows(np.zeros_like(close), close), under


def _distinct(hashes: Array) -> tuple[Array, Array, Array]:
    """Return each distinct hash's first row, each row's distinct hash, and the rows by hash.

    `np.unique` would take three times the memory.
    """
    order = hashes.argsort().astype(np.uint32)
    hashes = hashes[order]
    is_new = np.concatenate([[True], hashes[1:] != hashes[:-1]])
    groups = np.empty_like(order)
    groups[order] = is_new.cumsum(dtype=np.uint32) - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), groups, order
