"""The coding that pairs and rows are measured on. It is made from the original alone."""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.blocks import Panel
from samedist.code.grids.grids import Grids, grids_of, places_when_last
from samedist.code.grids.sorted_columns import HostColumns, SortedColumns, finite_extremes
from samedist.core.arrays import Array, ranges_of
from samedist.core.lookup import cuts_between
from samedist.core.noise import greatest_equal, least_equal

LEVELS = 64
MISSING_LEVEL = LEVELS
UNKNOWN_LEVEL = LEVELS + 1  # of a label that the original lacks
# A column's cells are its levels merged into 8, and one for missing values and unknown labels.
CELLS = 9
MISSING_CELL = CELLS - 1
PAIR_LABELS = np.arange(float(CELLS * CELLS))
# A row's hash leaves out a number's last bits, which noise may have changed.
_NOISY_BITS = 22
_MANY_RARE_LABELS = 20


class Codings(NamedTuple):
    """A value's *bin code* picks its cell and its level.

    A number's is how many of its column's cuts lie under it; NaN has the last. A label's is its
    place among the cuts, which are the original's labels; then comes one code for all unknown
    labels, and one for NaN. So a column has two codes more than cuts.
    """

    # By bin code, with the columns end to end.
    cuts: Array  # each column's end in two that are +inf
    cells: Array
    levels: Array
    # By column.
    sizes: Array  # how many bin codes it has
    categorical: Array  # rows compare labels by their bin codes
    noisy_bits: Array
    # An unknown label takes the cell of the next known one, or of the last, but not its bin code.
    expects_unknown: Array

    @property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    def only(self, columns: Array) -> "Codings":
        codes = ranges_of(self.starts[columns], self.sizes[columns])
        return Codings(*(a[codes] for a in self[:3]), *(a[columns] for a in self[3:]))


def codings(panel: Panel) -> Codings:
    return panel.cached("codings", lambda: _codings(panel.grids))


def pair_panel(pairs: int) -> Panel:
    """Return a panel in which each pair is a categorical column of its cells, for resampling."""
    columns = HostColumns.of([PAIR_LABELS], [PAIR_LABELS]).only(np.zeros(pairs, np.intp))
    return Panel(grids_of(columns, "auto", 1, categorical=True))


def _codings(grids: Grids) -> Codings:
    if not (categorical := grids.categorical).any():
        return _of_numbers(grids.columns)
    if categorical.all():
        return _of_labels(grids)
    parts = zip(_of_numbers(grids.columns.only(~categorical)), _of_labels(grids), strict=True)
    both = Codings(*map(np.concatenate, parts))
    return both.only(places_when_last(categorical))


def _of_labels(grids: Grids) -> Codings:
    """Code the categorical columns. Where labels are many, neighbours share a cell or a level."""
    runs = grids.labels
    chosen = grids.categorical
    owners = runs.owners
    ends = np.repeat(np.cumsum(runs.sizes[chosen]), 2)  # where each column's last two codes go
    places = np.arange(len(owners)) - runs.starts[owners]

    def steps(count: int, unknown: int, missing: int) -> Array:
        shared = count * (2 * runs.up_to - runs.lengths) // (2 * grids.counts[owners])
        found = np.where(runs.sizes[owners] > count, shared, places)
        return np.insert(found, ends, np.resize([unknown, missing], len(ends))).astype(np.uint8)

    # Fresh rows bring about as many new labels as the original has rare ones. In a cell that the
    # original leaves empty, they would look like a changed relation.
    once = grids.rare_labels[chosen, 0]
    return Codings(
        np.insert(runs.values, ends, np.inf),
        steps(MISSING_CELL, MISSING_CELL, MISSING_CELL),
        steps(LEVELS, UNKNOWN_LEVEL, MISSING_LEVEL),
        runs.sizes[chosen] + 2,
        chosen[chosen],
        np.zeros(len(once), np.int64),
        (once >= _MANY_RARE_LABELS) & (4 * once**2 >= grids.counts[chosen]),
    )


def _of_numbers(columns: SortedColumns) -> Codings:
    counts = columns.counts[:, None]

    def ends(ranks: Array) -> tuple[Array, Array, Array]:
        """Return where the values that equal each of these begin and end, and their level."""
        values = columns.take(ranks)
        below = columns.count(least_equal(values), strictly=True)
        up_to = columns.count(greatest_equal(values))
        return below, up_to, LEVELS * (below + up_to) // (2 * counts)

    # A level begins with the value at its quantile, or else with the next.
    wanted = np.arange(LEVELS)
    below, up_to, reached = ends(wanted * counts // LEVELS)
    starts = np.maximum.accumulate(np.where(reached >= wanted, below, up_to), axis=1)
    has_few = np.zeros(len(counts), bool)
    if (_start_bins(starts, counts).sum(axis=1) <= MISSING_CELL).any():
        distinct = _first_distinct(columns)
        has_few = distinct[:, -1] == columns.counts
        starts[has_few] = counts[has_few]
        starts[has_few, :CELLS] = distinct[has_few]

    levels = ends(starts)[2]
    cells = np.where(has_few[:, None], wanted, levels * MISSING_CELL // LEVELS)
    lower, upper = np.hsplit(columns.take(np.hstack([starts - 1, starts])), 2)
    cuts = cuts_between(lower, upper)
    # Fewer bits are left out where that would merge integers.
    exponents = np.frexp(np.abs(finite_extremes(columns)).max(axis=1))[1]
    noisy_bits = np.clip(48 - exponents, 0, _NOISY_BITS)

    def with_missing(by_bin: Array, missing: int, dtype: type) -> Array:
        return np.pad(by_bin, ((0, 0), (0, 1)), constant_values=missing).astype(dtype)

    used = with_missing(_start_bins(starts, counts), True, bool)
    # A cut is kept with the bin under it.
    cuts = np.roll(np.pad(cuts, ((0, 0), (0, 1)))[used], -1)
    sizes = used.sum(axis=1)
    cuts[np.cumsum(sizes)[:, None] - [2, 1]] = np.inf
    cells = with_missing(cells, MISSING_CELL, np.uint8)[used]
    levels = with_missing(levels, MISSING_LEVEL, np.uint8)[used]
    no = np.zeros(len(sizes), bool)
    return Codings(cuts, cells, levels, sizes, no, noisy_bits.astype(np.int64), no)


def _start_bins(starts: Array, counts: Array) -> Array:
    return (np.diff(starts, prepend=-1) > 0) & (starts < counts)


def _first_distinct(columns: SortedColumns) -> Array:
    """Return [column, 9]: where the first distinct values begin, or the count once they run out."""
    starts = [np.zeros((len(columns.counts), 1), np.int64)]
    for _ in range(MISSING_CELL):
        starts.append(columns.count(greatest_equal(columns.take(starts[-1]))))
    return np.hstack(starts)
