"""Where an original's prepared columns wait: side by side, on disk, or nowhere until needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from samedist.code.grids.grid import Grid
from samedist.code.grids.grids import Grids, grids_of
from samedist.code.grids.sorted_columns import HostColumns, Lines, value_counts
from samedist.core.arrays import Array, as_slice, ceil_div, slices, spans
from samedist.core.cache import Cache
from samedist.core.concurrency import run_all
from samedist.core.disk_list import DiskList
from samedist.options.settings import Settings
from samedist.results.column_list import GridFacts

# Values are sorted while they are still in cache from being copied.
SORTED_VALUES = 1 << 16
# A thread takes at least so many values, and at most so many columns at a time.
THREADED_VALUES = 1 << 18
TASK_COLUMNS = 1024


class Prepared(ABC):
    @abstractmethod
    def grids(self, span: range) -> Grids: ...

    @abstractmethod
    def grid(self, j: int) -> Grid: ...

    def kept_values(self, j: int) -> Array | None:
        """Return a column's values in row order, if they are kept on the host."""
        return None


@dataclass(eq=False)
class InMemory(Prepared):
    """On the host, or on the GPU."""

    all: Grids
    _singles: dict[int, Grid] = field(default_factory=dict)

    def grids(self, span: range) -> Grids:
        return self.all.part(span)

    def grid(self, j: int) -> Grid:
        if j not in self._singles:
            self._singles[j] = self.all[j]
        return self._singles[j]

    def kept_values(self, j: int) -> Array | None:
        if self.all.device_columns or (columns := self.all.host_columns).unsorted is None:
            return None
        return columns.unsorted[columns.lines[j]]

    def __reduce__(self) -> tuple[type, tuple[Grids]]:
        return InMemory, (self.all,)


class OnDisk(Prepared):
    def __init__(self) -> None:
        self._columns = DiskList[tuple[Grid, Array]]()

    def extend(self, grids: Grids) -> None:
        for both in zip(grids, grids.host_columns.in_row_order, strict=True):
            self._columns.append(both)

    def grids(self, span: range) -> Grids:
        grids, in_row_order = zip(*map(self._columns.__getitem__, span), strict=True)
        return Grids.of(list(grids), list(in_row_order))

    def grid(self, j: int) -> Grid:
        return self._columns[j][0]

    def kept_values(self, j: int) -> Array:
        return self._columns[j][1]


class OnDemand(Prepared):
    """Columns that are prepared as they are scored, from values that are held anyway."""

    def __init__(self, prepare: Callable[[range], Grids], columns: int, width: int) -> None:
        self._prepare = prepare
        self._width = width
        self._facts = GridFacts(
            *(np.zeros(columns, kind) for kind in (int, int, int, bool, float, bool, int))
        )
        # The last columns that were asked for, whose panel holds them anyway.
        self._last: tuple[range, InMemory] | None = None

    def grids(self, span: range) -> Grids:
        self._last = None  # before the next are made
        grids = self._prepare(span)
        for known, found in zip(self._facts, grids.facts, strict=True):
            known[as_slice(span)] = found
        self._last = span, InMemory(grids)
        return grids

    def grid(self, j: int) -> Grid:
        if (last := self._last) and j in last[0]:
            return last[1].grid(j - last[0].start)
        return self._prepare(range(j, j + 1))[0]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}

    def facts(self) -> GridFacts:
        """Describe every column. Those not yet scored here are prepared, `width` at a time."""
        for span in spans(range(len(self._facts.bins)), self._width):
            if not self._facts.bins[as_slice(span)].all():
                self.grids(span)
        return self._facts


class _Deferred:
    def __init__(self, make: Callable[[], Array]) -> None:
        self._make = make
        self._made = Cache()

    def __getitem__(self, lines: Any) -> Array:
        return self._made.get(None, self._make)[lines]


def sorted_grids(
    lines: Array,
    settings: Settings,
    is_float32: Array | bool,
    categorical: Array | bool = False,
    origin_days: Array | float = np.nan,
    again: Callable[[], Array] | None = None,
) -> Grids:
    """Sort columns [column, row] on threads, and make their grids. `lines` is kept, not copied.

    If it can be made `again`, it is sorted in place, which spares the memory for most runs.
    """
    stored = lines if again else np.empty(lines.shape)
    count = len(lines)
    unsorted: Lines = _Deferred(again) if again else lines
    traits = [
        np.broadcast_to(by_column, count) for by_column in (is_float32, categorical, origin_days)
    ]

    def prepare(some: slice) -> Grids:
        for tile in slices(some.stop - some.start, max(1, SORTED_VALUES // lines.shape[1])):
            if not again:
                stored[some][tile] = lines[some][tile]
            stored[some][tile].sort()
        columns = HostColumns(stored, np.arange(count)[some], value_counts(stored[some]), unsorted)
        return grids_of(columns, settings.binning, settings.depth, *(a[some] for a in traits))

    tasks = min(count, ceil_div(lines.size, THREADED_VALUES), settings.threads)
    tasks *= ceil_div(count, tasks * TASK_COLUMNS)
    return Grids.joined(run_all(prepare, slices(count, ceil_div(count, tasks)), settings.threads))
