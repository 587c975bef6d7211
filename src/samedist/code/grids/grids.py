"""The original's columns side by side, prepared for scoring. No step loops over them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samedist.code.grids.bins import bins_of, clear_of_noise, plan_of, trees_of
from samedist.code.grids.gathering import Gathering
from samedist.code.grids.grid import Grid
from samedist.code.grids.runs import Runs
from samedist.code.grids.sorted_columns import Bins, DeviceColumns, HostColumns, finite_extremes
from samedist.code.grids.trees import greatest_depth
from samedist.core.arrays import Array, as_padded, as_slice, padded, widened
from samedist.core.noise import just_under
from samedist.core.thresholds import STEADY_TREE_ZERO_SHARE
from samedist.results.column_list import GridFacts
from samedist.results.detail import FEWEST_ROWS

# A categorical column is scored label by label. Its edges only frame its most frequent labels,
# among those with enough rows. Their counts key a table's random draws, and a report may show them.
SHOWN_LABELS = 30
# A column is not rounded to float32 if that merges one in so many of its distinct values.
MERGED_ONE_IN = 100


class Traits(NamedTuple):
    """Arrays by column. `Grid` says what they mean."""

    extremes: Array
    edge_counts: Array
    categorical: Array
    by_count: Array
    tree_is_steady: Array
    is_float32: Array
    origin_days: Array  # NaN but for dates
    design_effect: Array
    rare_by_unit: Array
    fewest_beyond: Array

    def only(self, chosen: Array | slice) -> "Traits":
        return Traits(*(by_column[chosen] for by_column in self))


@dataclass(frozen=True, eq=False)
class Grids:
    columns: HostColumns | DeviceColumns
    placed: Bins  # where the columns are
    traits: Traits
    fewest_rows: int = FEWEST_ROWS
    unrounded: "Grids | None" = None  # those that `for_float32` made these from
    is_rounded: Array | None = None  # by column, if so

    @classmethod
    def of(cls, grids: list[Grid], in_row_order: list[Array] | None = None) -> "Grids":
        """Put single columns side by side."""
        sizes = np.array([len(grid.edges) for grid in grids])
        bins = Bins(
            padded([grid.edges for grid in grids], sizes.max() + 1, np.inf),
            padded([grid.cumulative for grid in grids], sizes.max() + 1),
            np.array([grid.tree for grid in grids]),
        )
        traits = Traits(
            np.array([grid.extremes for grid in grids], float),
            sizes,
            np.array([grid.categorical for grid in grids]),
            np.array([grid.binning == "count" for grid in grids]),
            np.array([grid.tree_is_steady for grid in grids]),
            np.array([grid.is_float32 for grid in grids]),
            np.array([grid.origin_days for grid in grids], float),
            np.array([grid.design_effect for grid in grids]),
            np.array([grid.rare_by_unit for grid in grids]),
            np.array([grid.fewest_beyond for grid in grids]),
        )
        columns = HostColumns.of([grid.ascending for grid in grids], in_row_order)
        return cls(columns, bins, traits, grids[0].fewest_rows)

    @classmethod
    def joined(cls, parts: list["Grids"]) -> "Grids":
        """Concatenate grids whose columns are lines of one array."""
        if len(parts) == 1:
            return parts[0]
        columns = [part.host_columns for part in parts]
        lines = np.concatenate([some.lines for some in columns])
        counts = np.concatenate([some.counts for some in columns])
        joined = replace(columns[0], lines=lines, counts=counts)
        return cls(joined, *_joined(parts), parts[0].fewest_rows)

    def extended(self, more: "Grids") -> "Grids":
        """Return a copy with more columns, which are on the host, after these."""
        added = more.host_columns
        columns: HostColumns | DeviceColumns
        if isinstance(self.columns, HostColumns):
            ascending = np.concatenate([self.columns.ascending, added.ascending])
            unsorted = np.concatenate([self.columns.in_row_order, added.in_row_order])
            columns = HostColumns.of_sorted(ascending, unsorted)
        else:
            sources = np.arange(len(self) + len(more)) % len(self)
            gathering = Gathering.of_columns(sources, added.stored.shape[1])
            columns = self.columns.remade(gathering, dict(enumerate(added.in_row_order, len(self))))
        bins, traits = _joined([self, more])
        return Grids(columns, _placed(bins, columns), traits, self.fewest_rows)

    def __len__(self) -> int:
        return len(self.counts)

    def __iter__(self) -> Iterator[Grid]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, j: int) -> Grid:
        traits = Traits(*(by_column[j].tolist() for by_column in self.traits))
        size = int(traits.edge_counts)
        binning = "count" if traits.by_count else "width"
        return Grid(
            values=self.columns.column(j),
            extremes=tuple(traits.extremes),
            edges=self.edges[j, :size],
            cumulative=self.cumulative[j, : size + 1],
            tree=self.trees[j],
            binning=None if traits.categorical else binning,
            tree_is_steady=bool(traits.tree_is_steady),
            is_float32=bool(traits.is_float32),
            origin_days=None if math.isnan(traits.origin_days) else float(traits.origin_days),
            design_effect=float(traits.design_effect),
            rare_by_unit=tuple(traits.rare_by_unit),
            fewest_rows=self.fewest_rows,
            fewest_beyond=int(traits.fewest_beyond),
        )

    @property
    def counts(self) -> Array:
        return self.columns.counts

    @property
    def categorical(self) -> Array:
        return self.traits.categorical

    @property
    def width(self) -> int:
        return int(self.placed.edges.shape[1])

    @property
    def edges(self) -> Array:
        return self._bins.edges

    @property
    def cumulative(self) -> Array:
        return self._bins.cumulative

    @property
    def trees(self) -> Array:
        return self._bins.trees

    @property
    def full_depth(self) -> int:
        return int(self.placed.trees.shape[1]).bit_length()

    @cached_property
    def depths(self) -> Array:
        """The depth of each column's tree, and 0 where it has none."""
        return np.minimum(self.full_depth, greatest_depth(self.counts)) * ~self.categorical

    @property
    def bin_counts(self) -> Array:
        if not self.categorical.any():
            return self.traits.edge_counts - 1
        return np.where(self.categorical, self.labels.sizes, self.traits.edge_counts - 1)

    @property
    def facts(self) -> GridFacts:
        return GridFacts(
            binnings=~self.categorical * (1 + self.traits.by_count),
            bins=self.bin_counts,
            depths=self.depths,
            judged_by_median_tree=self.traits.tree_is_steady,
            design_effects=self.traits.design_effect,
            is_float32=self.traits.is_float32,
            counts=self.counts,
        )

    @cached_property
    def labels(self) -> Runs:
        return Runs.of(self.columns, self.categorical)

    @property
    def rare_labels(self) -> Array:
        """Return [column, 2]: how many labels occur once, and how many twice."""
        runs = self.labels
        given = self.traits.rare_by_unit
        found = np.column_stack([runs.how_many(runs.lengths == times) for times in (1, 2)])
        return np.where(given < 0, found, given)

    @property
    def device_columns(self) -> DeviceColumns | None:
        return None if isinstance(self.columns, HostColumns) else self.columns

    @cached_property
    def host_columns(self) -> HostColumns:
        return self.columns if isinstance(self.columns, HostColumns) else self.columns.to_host()

    @property
    def on_host(self) -> "Grids":
        if not self.device_columns:
            return self
        return replace(self, columns=self.host_columns, placed=self._bins)

    @cached_property
    def _bins(self) -> Bins:
        if not self.device_columns:
            return self.placed
        edges, cumulative, trees = map(self.device_columns.device.download, self.placed)
        return Bins(edges, cumulative.astype(np.int64), trees)

    def part(self, span: range) -> "Grids":
        return self if len(span) == len(self) else self.only(as_slice(span))

    def only(self, chosen: Array | slice) -> "Grids":
        """Return some columns, where they are."""
        traits = self.traits.only(chosen)
        columns = self.columns.only(chosen)
        if self.device_columns and isinstance(chosen, slice):
            bins = Bins(*(by_column[chosen] for by_column in self.placed))
        else:
            bins = _placed(self._bins.only(chosen, int(traits.edge_counts.max()) + 1), columns)
        return Grids(columns, bins, traits, self.fewest_rows)

    def for_float32(self, wanted: Array) -> "Grids":
        """Round the `wanted` columns to float32, unless that overflows or merges many values."""
        if not (wanted := wanted & ~self.traits.is_float32 & ~self.categorical).any():
            return self
        exact = self.host_columns
        with np.errstate(over="ignore"):
            rounded = exact.ascending.astype(np.float32)
        distinct = _distinct(exact.ascending)
        wanted &= np.isinf(rounded).sum(axis=1) == np.isinf(exact.ascending).sum(axis=1)
        wanted &= MERGED_ONE_IN * (distinct - _distinct(rounded)) < distinct
        if not wanted.any():
            return self

        def mixed(values: Array, dtype: type = np.float64) -> Array:
            if wanted.all():
                return values.astype(np.float32).astype(dtype, copy=False)
            values = values.copy()
            values[wanted] = values[wanted].astype(np.float32)
            return values

        del rounded
        unsorted = None if exact.unsorted is None else mixed(exact.in_row_order, np.float32)
        columns = HostColumns.of_sorted(mixed(exact.ascending), unsorted)
        changed = columns.only(wanted)
        edges = mixed(self.edges)
        cumulative = self.cumulative.copy()
        trees = self.trees.copy()
        lowest = finite_extremes(changed)[:, 0]
        edges[wanted, 0] = just_under(np.where(np.isfinite(lowest), lowest, 0))
        edges[wanted], cumulative[wanted] = clear_of_noise(edges[wanted], changed)
        trees[wanted] = trees_of(changed, self.full_depth)
        traits = self.traits._replace(extremes=mixed(self.traits.extremes))
        return Grids(
            columns, Bins(edges, cumulative, trees), traits, self.fewest_rows, self.on_host, wanted
        )


def _joined(parts: list[Grids]) -> tuple[Bins, Traits]:
    """Concatenate bins, on the host, and traits."""
    width = max(part.width for part in parts)
    bins = Bins(
        np.concatenate([widened(part.edges, width) for part in parts]),
        np.concatenate([widened(part.cumulative, width) for part in parts]),
        np.concatenate([part.trees for part in parts]),
    )
    return bins, Traits(*map(np.concatenate, zip(*(part.traits for part in parts), strict=True)))


def _placed(bins: Bins, columns: HostColumns | DeviceColumns) -> Bins:
    """Move bins from the host to where their columns are."""
    if isinstance(columns, HostColumns):
        return bins
    bins = bins._replace(cumulative=bins.cumulative.astype(np.uint32))
    with columns.device.lasting():
        return Bins(*map(columns.device.upload, bins))


def _distinct(ascending: Array) -> Array:
    return 1 + (ascending[:, 1:] > ascending[:, :-1]).sum(axis=1)


def grids_of(
    columns: HostColumns | DeviceColumns,
    binning: str,
    depth: int,
    is_float32: Array | bool = False,
    categorical: Array | bool = False,
    origin_days: Array | float = math.nan,
) -> Grids:
    """Make the grid of each column, which must hold a value."""
    categorical = np.broadcast_to(categorical, len(columns.counts))
    if not categorical.any():
        grids = _of_numbers(columns, binning, depth)
    else:
        parts = [_of_labels(columns.only(categorical), depth)]
        if not categorical.all():
            parts.insert(0, _of_numbers(columns.only(~categorical), binning, depth))
        bins, traits = _joined(parts)
        places = places_when_last(categorical)
        bins = bins.only(places, int(traits.edge_counts.max()) + 1)
        grids = Grids(columns, _placed(bins, columns), traits.only(places))
    traits = grids.traits._replace(
        is_float32=is_float32 & ~categorical, origin_days=np.full(len(grids), origin_days)
    )
    return replace(grids, traits=traits)


def places_when_last(is_last: Array) -> Array:
    """Return where each column stands once the marked ones have moved behind the others."""
    return np.argsort(np.argsort(is_last, kind="stable"))


def numeric_grid(ascending: Array, binning: str, depth: int, is_float32: bool = False) -> Grid:
    return grids_of(HostColumns.of([ascending]), binning, depth, is_float32)[0]


def categorical_grid(ascending: Array, depth: int) -> Grid:
    return _of_labels(HostColumns.of([ascending]), depth)[0]


def _traits(columns: HostColumns | DeviceColumns, edge_counts: Array) -> Traits:
    count = len(edge_counts)
    never = np.zeros(count, bool)
    return Traits(
        extremes=columns.take(np.column_stack([np.zeros(count, np.int64), columns.counts - 1])),
        edge_counts=edge_counts,
        categorical=never,
        by_count=never,
        tree_is_steady=never,
        is_float32=never,
        origin_days=np.full(count, np.nan),
        design_effect=np.ones(count),
        rare_by_unit=np.full((count, 2), -1),
        fewest_beyond=np.full(count, FEWEST_ROWS),
    )


def _of_numbers(columns: HostColumns | DeviceColumns, binning: str, depth: int) -> Grids:
    plan = plan_of(columns, binning, depth)
    bins, sizes = bins_of(columns, plan) if isinstance(columns, HostColumns) else columns.bins(plan)
    traits = _traits(columns, sizes)
    bounds = np.zeros((len(sizes), 4))
    bounds[:, 0] = just_under(0.0)
    bounds[:, 2] = traits.extremes[:, 0]
    bounds[:, 3] = just_under(traits.extremes[:, 1])
    under_zero, up_to_zero, up_to_least, under_greatest = columns.count(bounds).T
    has_many_zeros = (up_to_zero - under_zero) / columns.counts.clip(min=1) > STEADY_TREE_ZERO_SHARE
    steady = (under_greatest > up_to_least) & ~has_many_zeros
    return Grids(columns, bins, traits._replace(by_count=plan.by_count, tree_is_steady=steady))


def _of_labels(columns: HostColumns | DeviceColumns, depth: int) -> Grids:
    everyone = np.ones(len(columns.counts), bool)
    runs = Runs.of(columns, everyone)
    common = np.flatnonzero(runs.lengths >= FEWEST_ROWS)
    owners = runs.owners[common]
    places = np.arange(len(common)) - owners.searchsorted(owners)
    shown = np.sort(common[np.lexsort((-runs.lengths[common], owners))][places < SHOWN_LABELS])
    labels = runs.values[shown]
    up_to = runs.up_to[shown]
    sizes = 2 * runs.how_many(shown)
    edges = np.column_stack([just_under(labels), labels]).ravel()
    counts = np.column_stack([up_to - runs.lengths[shown], up_to]).ravel()
    bins = Bins(
        as_padded(edges, sizes, sizes.max() + 1, np.inf),
        as_padded(counts, sizes, sizes.max() + 1, columns.counts[:, None]),
        np.zeros((len(sizes), (1 << depth) - 1)),
    )
    traits = _traits(columns, sizes)._replace(categorical=everyone)
    return Grids(columns, _placed(bins, columns), traits)
