"""The original's sorted columns, asked about a few ranks and bounds at a time.

That is all that grids and codings need, so the values themselves may stay on a GPU.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from samedist.code.grids.gathering import Gathering
from samedist.code.unit_rows import LabelHolders, UnitRows
from samedist.core.arrays import Array, DeviceArray, padded, slices
from samedist.core.device import Device
from samedist.core.search import count_under

# Sums are taken over this many values at a time, which stay in cache.
TILE_VALUES = 1 << 16


class BinPlan(NamedTuple):
    """How to cut some numeric columns. The arrays are by column."""

    finite: Array  # [column, 2]: the ranks where the finite values begin, and where they end
    lo: Array
    hi: Array
    bins: Array  # before equal edges merge
    by_count: Array
    depth: int

    def only(self, chosen: Array) -> "BinPlan":
        finite, lo, hi, bins, by_count = (by_column[chosen] for by_column in self[:5])
        return BinPlan(finite, lo, hi, bins, by_count, self.depth)


class Bins(NamedTuple):
    """Arrays [column, …], on the host or on the GPU."""

    edges: Array | DeviceArray  # padded with at least one +inf
    cumulative: Array | DeviceArray  # the count at or under each of those
    trees: Array | DeviceArray

    def only(self, chosen: Array | slice, width: int) -> "Bins":
        return Bins(self.edges[chosen, :width], self.cumulative[chosen, :width], self.trees[chosen])


class Tails(NamedTuple):
    """Where each column's ends are cut. NaN is a bound under every value, for a cut it lacks."""

    # [column, bound]: two that frame its range, which lies over the first and up to the second;
    # then the cuts of its low tails, and of its high ones.
    bounds: Array | DeviceArray
    counts: Array | DeviceArray  # [column, cut]: the values at or under each; on a GPU, one more


class SortedValues(Protocol):
    """One column, without its missing values. A NumPy array is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, ranks: Array, /) -> Array: ...

    def __array__(self) -> Array: ...


class SortedColumns(Protocol):
    """Several such columns. Queries and answers are arrays [column, …]."""

    @property
    def counts(self) -> Array: ...

    def column(self, j: int) -> SortedValues: ...

    def only(self, chosen: Array | slice) -> "SortedColumns": ...

    def take(self, ranks: Array) -> Array:
        """Return the values at these ranks. A rank that a column lacks counts as its nearest."""

    def count(self, bounds: Array, strictly: bool = False) -> Array:
        """Count the values at or under each bound."""

    def power_sums(self, ranks: Array, scales: Array, centres: Array) -> Array:
        """Sum d, d² and d³ of d = value × scale − centre, from one rank up to another.

        Those ranks must frame the finite values.
        """


class DeviceColumns(SortedColumns, Protocol):
    """Columns that live on a GPU. Both arrays are [column, row]."""

    @property
    def device(self) -> Device: ...

    @property
    def in_row_order(self) -> DeviceArray: ...

    @property
    def ascending(self) -> DeviceArray: ...

    def only(self, chosen: Array | slice) -> "DeviceColumns":
        """Return some columns. Unless they are a slice, they are copied."""

    def remade(self, gathering: Gathering, replacements: dict[int, Array]) -> "DeviceColumns":
        """Gather new columns, put the host's values in some, and sort. An empty one gets one 0."""

    def bins(self, plan: BinPlan) -> tuple[Bins, Array]:
        """Do the work of `bins.bins_of`, and leave the bins on the GPU."""

    def tails(self, numbers: Array, shares: Array) -> Tails:
        """Do the work of `shares.tails_of`, and leave them on the GPU."""

    def unit_moments(self, cuts: Array, units: UnitRows) -> tuple[Array, Array]:
        """Do the work of `design_effects.unit_moments`."""

    def label_holders(self, units: UnitRows) -> LabelHolders: ...

    def least_finite(self, units: UnitRows) -> Array:
        """Return [column, unit]: its least finite value, else inf, or NaN if it has no value."""

    def to_host(self, in_row_order: bool = True) -> "HostColumns":
        """Download the sorted values, and the others too if they are wanted."""


class Lines(Protocol):
    """An array [line, row], or something that stands in for one until it is needed."""

    def __getitem__(self, lines: Any, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class HostColumns:
    """Columns that are some lines of an array [line, row], so that choosing them copies nothing."""

    stored: Array  # each line ascends, and ends in its NaN
    lines: Array  # by column
    counts: Array
    unsorted: Lines | None = None  # the same lines in row order, if they are kept

    @classmethod
    def of_sorted(cls, stored: Array, unsorted: Array | None = None) -> "HostColumns":
        lines = np.arange(len(stored))
        return cls(stored, lines, value_counts(stored), unsorted)

    @classmethod
    def of(cls, ascending: list[Array], unsorted: list[Array] | None = None) -> "HostColumns":
        """Put separate columns side by side. A single one is not copied."""

        def stacked(parts: list[Array]) -> Array:
            if len(parts) == 1:
                return np.ascontiguousarray(parts[0][None], float)
            return padded([np.asarray(p, float) for p in parts], max(map(len, parts)), np.nan)

        return cls.of_sorted(stacked(ascending), stacked(unsorted) if unsorted else None)

    @property
    def ascending(self) -> Array:
        return self.stored[self._chosen]

    @property
    def in_row_order(self) -> Array:
        assert self.unsorted is not None
        return self.unsorted[self._chosen]

    @property
    def _chosen(self) -> Array | slice:
        if len(self.lines) and (np.diff(self.lines) == 1).all():
            return slice(self.lines[0], self.lines[-1] + 1)
        return self.lines

    def only(self, chosen: Array | slice) -> "HostColumns":
        return HostColumns(self.stored, self.lines[chosen], self.counts[chosen], self.unsorted)

    def label_holders(self, units: UnitRows) -> LabelHolders:
        return LabelHolders.of(self.in_row_order, units)

    def column(self, j: int) -> Array:
        return self.stored[self.lines[j], : self.counts[j]]

    def take(self, ranks: Array) -> Array:
        places = np.minimum(ranks, self.counts[:, None] - 1)
        np.maximum(places, 0, out=places)
        places += self.lines[:, None] * self.stored.shape[1]
        return self.stored.take(places)

    def count(self, bounds: Array, strictly: bool = False) -> Array:
        return count_under(self.stored, self.lines[:, None], bounds, strictly)

    def power_sums(self, ranks: Array, scales: Array, centres: Array) -> Array:
        sums = np.zeros((len(ranks), 3))
        rows = self.stored.shape[1]
        is_adjacent = isinstance(self._chosen, slice)
        is_scaled = (scales != 1).any()
        scratch = np.empty((2, min(TILE_VALUES, len(ranks) * rows)))
        for some in slices(len(ranks), max(1, TILE_VALUES // rows)):
            lines = self.lines[some]
            firsts, stops = ranks[some].T
            chosen = slice(lines[0], lines[-1] + 1) if is_adjacent else lines
            all_finite = range(firsts.max(), stops.min() + 1)
            for tile in slices(int(stops.max()), TILE_VALUES):
                values = self.stored[chosen, tile]
                gaps, squares = scratch[:, : values.size].reshape(2, *values.shape)
                values = values * scales[some, None] if is_scaled else values
                np.subtract(values, centres[some, None], out=gaps)
                if tile.start not in all_finite or tile.stop not in all_finite:
                    gaps[~np.isfinite(gaps)] = 0
                sums[some, 0] += np.einsum("ij->i", gaps)
                sums[some, 1] += np.einsum("ij->i", np.square(gaps, out=squares))
                sums[some, 2] += np.einsum("ij,ij->i", squares, gaps)
        return sums

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the other lines behind."""
        unsorted = None if self.unsorted is None else self.in_row_order
        return HostColumns, (self.ascending, np.arange(len(self.lines)), self.counts, unsorted)


def value_counts(ascending: Array) -> Array:
    """Count the values before the NaN in each sorted line."""
    if np.isnan(ascending[:, -1]).any():
        return count_under(ascending, np.arange(len(ascending)), np.array(np.inf))
    return np.full(len(ascending), ascending.shape[1])


def finite_ranks(columns: SortedColumns) -> Array:
    """Return [column, 2]: where the finite values begin, and where they end."""
    bounds = np.array([-np.inf, np.finfo(float).max])
    return columns.count(np.tile(bounds, (len(columns.counts), 1)))


def finite_extremes(columns: SortedColumns) -> Array:
    """Return [column, 2]: the least and greatest finite value, if a column has one."""
    return columns.take(finite_ranks(columns) - [0, 1])
