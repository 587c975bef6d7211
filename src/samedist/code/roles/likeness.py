"""Measures how alike the rows are that share a value.

Rows that share a measurement are alike too, but hardly more than rows whose measurements lie next
to each other. Rows that share a key are. So each group of rows is held against the next one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.thresholds import (
    CONSTANT_GROUP_SHARE,
    LEAST_TELLING_GROUPS,
    LIKENESS_STANDARD_ERRORS,
    ONE_VALUE_SHARE,
)
from samedist.results.detail import FEWEST_ROWS

# Each column's sorted values are looked at in so many places.
_PROBES = 257
_MOST_COMPARED_COLUMNS = 64
_ROWS_A_GROUP = 16
# A number's cell is its place at or between seven cuts, and the last cell is for empty ones.
_CELLS = 16
_STEPS = np.abs(np.arange(_CELLS) - np.arange(_CELLS)[:, None]).astype(float)
_DISTANCES = np.array([_STEPS, _STEPS > 0])  # between cells of numbers, and of labels


class Probes(NamedTuple):
    """The original's sorted values at evenly spaced ranks, as [column, probe]."""

    values: Array
    is_first: Array  # it differs from the probe before
    is_tied: Array  # it is the first, and another row has it too

    @classmethod
    def of(cls, original: Original) -> "Probes":
        ranks = np.linspace(0, original.rows - 2, _PROBES).astype(np.int64)
        lower, upper = np.hsplit(original.at_ranks(np.append(ranks, ranks + 1)), 2)
        is_first = np.c_[np.ones(len(lower), bool), lower[:, 1:] != lower[:, :-1]]
        return cls(lower, is_first, (lower == upper) & is_first)

    def varied_columns(self) -> list[int]:
        """Return some of the columns in which no value has nearly every row."""
        run = int(ONE_VALUE_SHARE * _PROBES)
        varied = np.flatnonzero((self.values[:, run:] != self.values[:, :-run]).all(axis=1))
        return list(varied[:: 1 + len(varied) // _MOST_COMPARED_COLUMNS].tolist())


class Groups(NamedTuple):
    """Some groups of rows that share a value, in the order of those values."""

    rows: Array  # group after group
    sizes: Array

    @classmethod
    def of(cls, values: Array, distinct: Array, sizes: Array, most_rows: int) -> "Groups":
        """Sample the groups of a column in which some value repeats, given each one's rows."""
        random = np.random.default_rng(0)
        chosen = np.flatnonzero(sizes > 1)
        pairs = most_rows // _ROWS_A_GROUP // 2
        if len(chosen) > 2 * pairs:
            runs_of_groups = chosen[: len(chosen) // pairs * pairs].reshape(pairs, -1)
            chosen = runs_of_groups[:, :2].ravel()
        wanted = np.minimum(1, most_rows / len(chosen) / sizes[chosen])
        # Where groups are large, a few of the table's rows hold enough of each.
        share = min(1.0, 2 * float(np.median(wanted)))
        count = int(share * len(values))
        rows = np.arange(count) if share == 1 else random.choice(len(values), count, replace=False)
        places = pc.index_in(values[rows] + 0.0, value_set=pa.array(distinct[chosen] + 0.0))
        rows = rows[np.asarray(places.is_valid())]
        group = places.drop_null().to_numpy()
        is_kept = random.random(len(rows)) * share < wanted[group]
        kept = np.bincount(group[is_kept], minlength=len(chosen))
        is_kept &= kept[group] > 1
        rows = rows[is_kept][np.argsort(group[is_kept], kind="stable")]
        return cls(rows, kept[kept > 1])


class Likeness(NamedTuple):
    """What some groups of rows have in common. Arrays are by probed column."""

    columns: Array  # their places in the original
    # How much closer two rows of one group are than rows of adjacent groups: from 0, which it is
    # unless that is clear, to 1.
    strength: Array
    is_constant: Array  # within groups, other than those whose rows are mere duplicates

    @property
    def is_half_constant(self) -> bool:
        return bool(self.is_constant.sum() >= max(2, len(self.columns) / 2))


def likenesses(
    original: Original, probes: Probes, groups: list[Groups], places: list[int | None]
) -> list[Likeness]:
    """Measure several columns' groups. `places` says where each is among the compared columns."""
    columns = np.array(probes.varied_columns(), int)
    rows = np.concatenate([some.rows for some in groups])
    sizes = np.concatenate([some.sizes for some in groups])
    starts = np.cumsum(sizes) - sizes
    are_labels = original.described.are("categorical")[columns]
    cells = np.zeros((len(columns), len(rows)), np.uint8)
    varies = np.zeros((len(columns), len(sizes)), bool)
    for k, j in enumerate(columns.tolist()):
        if not len(rows):
            break
        values = original.in_row_order(j, rows)
        cells[k] = _cells(values, None if are_labels[k] else probes.values[j])
        values = np.nan_to_num(values, nan=np.pi)
        varies[k] = np.logical_or.reduceat(values != np.repeat(values[starts], sizes), starts)
    found = []
    for some, place in zip(groups, places, strict=True):
        own_cells, cells = np.hsplit(cells, [len(some.rows)])
        own_varies, varies = np.hsplit(varies, [len(some.sizes)])
        others = columns != place
        strength = _strength(own_cells[others], are_labels[others], some.sizes)
        found.append(Likeness(columns[others], strength, _is_constant(own_varies[others])))
    return found


def _cells(values: Array, probes: Array | None) -> Array:
    if probes is None:  # so that labels which are sorted side by side do not share one
        cells = np.nan_to_num(values).clip(-1e15, 1e15).astype(int) % (_CELLS - 1)
    else:
        cuts = probes[_PROBES // 8 : -1 : _PROBES // 8]
        cells = cuts.searchsorted(values) + cuts.searchsorted(values, "right")
    return np.where(np.isnan(values), _CELLS - 1, cells)


def _strength(cells: Array, are_labels: Array, sizes: Array) -> Array:
    """Return by column how much closer rows are within a group than across adjacent ones."""
    if len(sizes) < 3 or not len(cells):
        return np.zeros(len(cells))
    shape = (len(cells), len(sizes), _CELLS)
    group = np.repeat(np.arange(len(sizes)), sizes)
    keys = (np.arange(len(cells))[:, None] * len(sizes) + group) * _CELLS + cells
    shares = np.bincount(keys.ravel(), minlength=np.prod(shape)).reshape(shape) / sizes[:, None]
    to_cell = shares @ _DISTANCES[are_labels.astype(int)]
    # These are mean distances between two rows.
    within = (to_cell * shares).sum(axis=2) * sizes / (sizes - 1)
    adjacent = (to_cell[:, :-1] * shares[:, 1:]).sum(axis=2)
    anywhere = (to_cell.mean(axis=1) * shares.mean(axis=1)).sum(axis=1)

    gains = adjacent - (within[:, :-1] + within[:, 1:]) / 2
    gain = gains.mean(axis=1)
    error = gains.std(axis=1) / np.sqrt(len(sizes) - 2)
    # Along a measurement, most of the likeness reaches the adjacent group too.
    is_clear = (gain > LIKENESS_STANDARD_ERRORS * error) & (
        2 * gain > anywhere - within.mean(axis=1)
    )
    return np.where(is_clear, gain / np.maximum(anywhere, 1e-9), 0).clip(max=1)


def _is_constant(varies: Array) -> Array:
    """Tell by column whether it is constant, from the groups [column, group] in which it varies."""
    telling = varies[:, varies.any(axis=0)]
    groups = telling.shape[1]
    is_enough = groups >= max(FEWEST_ROWS, min(LEAST_TELLING_GROUPS, varies.shape[1]))
    return (telling.sum(axis=1) <= (1 - CONSTANT_GROUP_SHARE) * groups) & is_enough
