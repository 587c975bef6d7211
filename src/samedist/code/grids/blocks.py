"""The two sides of a batch: blocks of candidates, and a panel of the original's columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from samedist.code.grids.grids import Grids
from samedist.code.grids.plot_bounds import PlotBounds
from samedist.code.grids.shares import clear_g, tails_of
from samedist.code.grids.sorted_columns import Tails
from samedist.code.grids.trees import greatest_depth
from samedist.core.arrays import Array, DeviceArray, as_slice, on_gpu
from samedist.core.cache import Cache

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Block:
    """Candidates with the same number of rows, as a view of [candidate, row, column]."""

    source: Array | DeviceArray
    is_float32: tuple[bool, ...]  # by column: the values were stored as float32
    picked: tuple[int, ...] | None = None  # columns of `source`; -1 for one that is absent
    missing: tuple[float, ...] = ()  # numbers that stand for a missing value
    ascending: DeviceArray | None = None  # [column, row], for one table that is sorted already

    @property
    def candidates(self) -> int:
        return int(self.source.shape[0])

    @property
    def rows(self) -> int:
        return int(self.source.shape[1])

    @property
    def on_gpu(self) -> bool:
        return on_gpu(self.source)

    @property
    def dtype(self) -> type[np.floating[Any]]:
        return np.float32 if self.source.dtype.char in "ef" else np.float64

    def columns(self, span: range) -> "Block":
        some = as_slice(span)
        if self.picked is None:
            return replace(self, source=self.source[:, :, some], is_float32=self.is_float32[some])
        return replace(self, picked=self.picked[some], is_float32=self.is_float32[some])

    def values(self) -> Array | DeviceArray:
        """Return floats with NaN for missing. A plain float array is returned uncopied."""
        values = self.source
        if self.picked is not None:
            values = values[:, :, [max(column, 0) for column in self.picked]]
        values = values.astype(self.dtype, copy=bool(self.missing))
        if isinstance(values, np.ma.MaskedArray):
            values = values.filled(np.nan)
        for number in self.missing:
            values[values == number] = np.nan
        if self.picked and -1 in self.picked:
            values[:, :, [j for j, column in enumerate(self.picked) if column < 0]] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class Panel:
    """The columns of the original that one batch is scored against."""

    grids: Grids
    with_plot_edges: bool = True  # they take time to choose, and only plots need them
    _cache: Cache = field(default_factory=Cache)

    @property
    def depth(self) -> int:
        return self.grids.full_depth

    @property
    def edges(self) -> Array:
        """Return [column, edge], padded with at least one +inf."""
        return self.grids.edges

    @property
    def plot_bounds(self) -> PlotBounds:
        return self.cached("plot bounds", lambda: PlotBounds.of(self.grids))

    @cached_property
    def plot_edges(self) -> Array:
        """Return [column, plot edge], padded with at least one +inf."""
        if self.with_plot_edges:
            return self.plot_bounds.bounds
        return np.full((len(self.grids), 1), np.inf)

    @property
    def placed_tails(self) -> Tails:
        """Return the tails where the columns are."""
        return self.cached(Tails, lambda: tails_of(self.grids))

    @cached_property
    def tails(self) -> Tails:
        if not (columns := self.grids.device_columns):
            return self.placed_tails
        bounds, counts = map(columns.device.download, self.placed_tails)
        return Tails(bounds, counts[:, :-1].astype(np.int64))

    @cached_property
    def clear_g(self) -> Array:
        return clear_g(self.grids)

    def pair_depths(self, counts: Array | int) -> Array:
        """Return [..., column]: the depth that both sides allow, and 0 where there is no tree."""
        return np.minimum(self.grids.depths, greatest_depth(counts))

    def cached(self, key: object, make: Callable[[], Made]) -> Made:
        """Return what `make` derives from these columns, cached for the next batch."""
        return self._cache.get(key, make)

    def block(self) -> Block:
        """Return the original's own values."""
        columns = self.grids.columns
        is_float32 = (False,) * len(self.grids)
        ascending = columns.ascending if self.grids.device_columns else None
        return Block(columns.in_row_order.transpose(1, 0)[None], is_float32, ascending=ascending)
