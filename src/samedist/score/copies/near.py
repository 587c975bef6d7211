"""Rows that are far nearer to one real row than to any other.

A row's *margin* is its second smallest gap to the original's rows, less its smallest.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.core.arrays import Array, as_slice, ceil_div, count_distinct, spans
from samedist.core.cache import Cache
from samedist.core.likelihood import CRITICAL_G
from samedist.core.thresholds import NEAR_CHANCE_SHARES, UNMISTAKABLE_MARGIN_FACTOR
from samedist.count.encoded import FAR, Encoded, Searched
from samedist.count.gaps import gap_tables
from samedist.count.workspace import Workspace
from samedist.score.copies.chance import g_against_twins

# Without copies, the share that is reported is that over this threshold.
REPORTED = NEAR_CHANCE_SHARES.index(0.01)
# A smaller sample of the original would put the highest threshold too low.
FEWEST_FOR_CHANCE = 1000
QUERY_BYTES = 64
# Each step of a search goes through all of the original, which fewer queries would not repay.
FEWEST_A_STEP = 4096

# Told how many further rows were searched.
Advance: TypeAlias = Callable[[int], None]


class Thresholds(NamedTuple):
    margins: Array
    twins: Array  # the rows of a sample that are over each
    rows: int  # of that sample


class Margins(NamedTuple):
    margins: Array
    original_rows: Array  # the nearest
    people: Array  # whose those are

    def only(self, rows: Array | slice) -> "Margins":
        return Margins(*(values[rows] for values in self))


class NearShares(NamedTuple):
    """One candidate's share of near copies."""

    share: float = 0.0
    chance: float = 0.0
    excess: float = 0.0


class NearSearch:
    """Measures margins among the original's distinct rows. One person's count as one neighbour."""

    def __init__(
        self, workspace: Workspace, original: Encoded, on_host: Encoded, columns: Array
    ) -> None:
        ops = workspace.backend.rows
        units = workspace.original.units
        self._original = original
        self._on_host = on_host
        self._columns = columns
        # Where nothing else tells whose a row is, equal rows are one person's.
        self._rows, self._people, self._in_hash_order = _distinct(on_host.hashes[0, : units.rows])
        starts = None
        if not units.are_rows:
            keys = units.of_row * len(self._rows) + self._people
            self._rows = np.unique(keys, return_index=True)[1]
            self._people = units.of_row
            bounds = self._people[self._rows].searchsorted(np.arange(len(units) + 1))
            starts = ops.place(bounds.astype(np.uint32))
        counts = ops.level_counts(original)[columns]
        kinds = np.array([column.kind for column in workspace.original.columns])[columns]
        self._gaps = ops.place(gap_tables(counts, kinds == "categorical"))
        levels = ops.take(original, columns, np.zeros(len(self._rows), np.int64), self._rows)
        self._searched = Searched(levels, starts)
        self._thresholds = Cache()

    def margins(
        self,
        workspace: Workspace,
        encoded: Encoded,
        candidates: Array,
        rows: Array,
        advance: Advance,
    ) -> Margins:
        """Measure some rows. Among the original's, no person is their own neighbour."""
        ops = workspace.backend.rows
        found = []
        for some in self._pieces(workspace, len(rows), advance):
            queries = ops.take(encoded, self._columns, candidates[some], rows[some])
            excluded = self._people[rows[some]] if encoded is self._original else None
            found.append(self._measure(workspace, queries, excluded))
        return Margins(*map(np.concatenate, zip(*found, strict=True)))

    def rows_for_chance(self, workspace: Workspace) -> int:
        """Count the rows that `thresholds` has yet to search."""
        size = _sample_for_chance(workspace)
        return 0 if size in self._thresholds else 2 * size

    def thresholds(self, workspace: Workspace, advance: Advance) -> Thresholds:
        """Find the margins that chance gives: to real rows, and to rows of shuffled columns."""
        size = _sample_for_chance(workspace)

        def measure() -> Thresholds:
            sample = workspace.backend.rows.sample(self._original, np.array([size]))
            real = self.margins(workspace, self._original, sample.candidates, sample.rows, advance)
            shuffled = np.concatenate(list(self._of_shuffled(workspace, size, advance)))
            both = np.sort([real.margins, shuffled])
            ranks = [size - 1 - int(share * size) for share in NEAR_CHANCE_SHARES]
            margins = both[:, ranks].max(axis=0)
            return Thresholds(margins, (both[:, :, None] > margins).sum(axis=1).max(axis=0), size)

        return self._thresholds.get(size, measure)

    def _of_shuffled(self, workspace: Workspace, size: int, advance: Advance) -> Iterator[Array]:
        # Drawn from the rows in the order of their hashes, so that no order of theirs matters.
        ordered = self._in_hash_order
        levels = np.empty((1, len(self._columns), size), np.uint8)
        for k, j in enumerate(self._columns.tolist()):
            random = np.random.default_rng(self._on_host.shape.salts[j])
            drawn = random.integers(len(ordered), size=size)
            levels[0, k] = self._on_host.levels[0, j, :].take(ordered.take(drawn))
        for some in self._pieces(workspace, size, advance):
            queries = workspace.backend.rows.place(levels[:, :, some])
            yield self._measure(workspace, queries, None).margins

    def _measure(self, workspace: Workspace, queries: object, excluded: Array | None) -> Margins:
        gaps, places = workspace.backend.rows.nearest(
            queries, self._searched, self._gaps, 2, excluded
        )
        margins = np.where(gaps[:, 1] < FAR, gaps[:, 1] - gaps[:, 0], 0)
        rows = self._rows[places[:, 0]]
        return Margins(margins, rows, self._people[rows])

    def _pieces(self, workspace: Workspace, queries: int, advance: Advance) -> Iterator[slice]:
        """Yield slices of the queries that fit in memory and end soon, and tell when each has."""
        room = workspace.budget.working // (8 * workspace.backend.concurrent_batches)
        size = max(FEWEST_FOR_CHANCE, room // (QUERY_BYTES + len(self._columns)))
        step = workspace.backend.gaps_a_step // math.prod(self._searched.levels.shape)
        steps = max(1, queries // max(step, FEWEST_A_STEP))
        for some in spans(range(queries), min(size, ceil_div(queries, steps))):
            yield as_slice(some)
            advance(len(some))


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


def _sample_for_chance(workspace: Workspace) -> int:
    n = workspace.original.rows
    return min(n, max(workspace.settings.copy_sample or n, FEWEST_FOR_CHANCE))


def judged(found: Margins, sizes: Array, thresholds: Thresholds) -> list[NearShares]:
    """Hold each candidate's margins, given end to end, against each threshold in turn."""
    is_over = found.margins[:, None] > thresholds.margins
    counts = np.add.reduceat(is_over, np.cumsum(sizes) - sizes, dtype=int)
    shares = counts / sizes[:, None]
    chances = thresholds.twins / thresholds.rows
    g = g_against_twins(counts, sizes[:, None], thresholds.twins, thresholds.rows)
    # Rows that crowd around a few real people are as many pieces of evidence as those people. The
    # rows of a table that is shifted or collapsed do, and so do one person's.
    for k in np.flatnonzero((g > CRITICAL_G).any(axis=0)).tolist():
        candidates = np.repeat(np.arange(len(sizes)), sizes)[is_over[:, k]]
        people = count_distinct(candidates, found.people[is_over[:, k]], len(sizes))
        g[:, k] *= people / counts[:, k].clip(min=1)
    # The excess starts from 0 at the critical value, so that it does not jump.
    excesses = (shares - chances) / (1 - chances) * (1 - CRITICAL_G / np.maximum(g, CRITICAL_G))
    best = np.where(excesses.max(axis=1) > 0, excesses.argmax(axis=1), REPORTED)
    each = np.arange(len(sizes))
    excesses = excesses[each, best].clip(min=0) + 0.0
    return list(
        map(NearShares, shares[each, best].tolist(), chances[best].tolist(), excesses.tolist())
    )


def copies_among(found: Margins, thresholds: Thresholds) -> tuple[Array, bool]:
    """Mark one table's near copies, and tell whether those are all of them.

    They are if their margins thin out well above the highest threshold, and the rows under it
    look like chance.
    """

    def are_beyond_chance(some: Margins) -> bool:
        size = len(some.margins)
        return bool(size and judged(some, np.array([size]), thresholds)[0].excess)

    margins = found.margins
    highest = thresholds.margins[-1]
    if not are_beyond_chance(found):
        return margins > UNMISTAKABLE_MARGIN_FACTOR * highest, True
    over = margins > highest
    low, middle = np.quantile(margins[over], [0.1, 0.5]) if over.any() else (0, 0)
    return over, bool(low - (middle - low) > highest and not are_beyond_chance(found.only(~over)))
