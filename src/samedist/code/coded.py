"""The coded tables, which are all that the next stage counts: the original's, and a sample's.

Every kind of column is floats, with NaN for missing. A table has one group of rows, or several
that stand side by side as more columns: those of `--within`, or the cases of `paired`.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.grid import Grid
from samedist.code.grids.grids import Grids
from samedist.code.grids.sorted_columns import DeviceColumns, HostColumns
from samedist.code.groups import Layout
from samedist.code.prepared import InMemory, Prepared
from samedist.code.units import Units
from samedist.core.arrays import Array, spans
from samedist.core.cache import Cache
from samedist.core.memory import Budget
from samedist.read.columns.column import Column
from samedist.results.column_list import ColumnList, GridFacts

CACHED_PANELS = 2
_PANEL_LOCK = threading.Lock()


@dataclass(eq=False, kw_only=True)
class CodedOriginal:
    """The original's columns, sorted and cut into bins."""

    rows: int  # of its longest column
    units: Units
    prepared: Prepared
    columns: list[Column]
    described: ColumnList
    lengths: Array | None = None  # by column, where groups are padded with NaN
    layout: Layout | None = None  # where its groups are parts of one table
    # By name, the columns that describe suspected people, and the rows that hold five of those.
    private: dict[str, int] = field(default_factory=dict)
    # What is made of all its columns: for float64 and float32 candidates, on each backend.
    cache: Cache = field(default_factory=lambda: Cache(most=4))
    _panels: dict[Any, Panel] = field(default_factory=dict, init=False)

    @property
    def groups(self) -> int:
        return len(self.layout.groups) if self.layout else 1

    @property
    def is_held(self) -> bool:
        """Whether all its prepared columns are in memory, so that a panel takes no more."""
        return isinstance(self.prepared, InMemory)

    @property
    def device_columns(self) -> DeviceColumns | None:
        return self.prepared.all.device_columns if isinstance(self.prepared, InMemory) else None

    @property
    def fewest_rows(self) -> int:
        """A result shows no smaller count of its rows."""
        return self.units.fewest_rows

    def grid(self, column: int) -> Grid:
        grid = self.prepared.grid(column)
        fewest = self.private.get(self.columns[column].name, 0) if self.private else 0
        return replace(grid, fewest_beyond=fewest) if fewest > grid.fewest_beyond else grid

    def panel(
        self, span: range, is_float32: tuple[bool, ...] | None = None, with_plot_edges: bool = False
    ) -> Panel:
        """Return some columns, rounded where `is_float32` says that candidates store float32."""
        is_float32 = is_float32 or (False,) * len(span)
        with _PANEL_LOCK:
            panel = self._panels.pop((span, is_float32), None)
            while len(self._panels) >= (CACHED_PANELS if self.is_held else 1):
                del self._panels[next(iter(self._panels))]
            if panel is None or (with_plot_edges and not panel.with_plot_edges):
                panel = None  # let go of the old before making the new
                grids = self._grids(span)
                grids = grids.for_float32(np.array(is_float32)) if any(is_float32) else grids
                panel = Panel(grids, with_plot_edges)
            self._panels[span, is_float32] = panel
            return panel

    def _grids(self, span: range) -> Grids:
        grids = self.prepared.grids(span)
        if not self.private:
            return grids
        fewest = [self.private.get(self.columns[j].name, 0) for j in span]
        beyond = np.maximum(grids.traits.fewest_beyond, fewest)
        return replace(grids, traits=grids.traits._replace(fewest_beyond=beyond))

    def spans(self, budget: Budget) -> list[range]:
        """Cut the columns into spans whose panels fit in memory."""
        width = len(self.columns) if self.is_held else max(1, budget.values // self.rows)
        return spans(range(len(self.columns)), width)

    def sorted_columns(self, chosen: Array) -> HostColumns | DeviceColumns:
        """Return some columns, where they are. Unless it `is_held`, ask for one at a time."""
        if isinstance(self.prepared, InMemory):
            return self.prepared.all.columns.only(chosen)
        return self.prepared.grids(range(chosen[0], chosen[-1] + 1)).columns.only(
            chosen - chosen[0]
        )

    def in_row_order(self, column: int, rows: Array | None = None) -> Array:
        """Return a column's values on the host, in all its rows or in some."""
        if not (on_gpu := self.device_columns):
            values = self.prepared.grids(range(column, column + 1)).host_columns.in_row_order[0]
            return values if rows is None else values[rows]
        values = on_gpu.in_row_order[column]
        if rows is not None:
            values = values[on_gpu.device.upload(rows)]
        return on_gpu.device.download(values).astype(np.float64, copy=False)

    def leave_gpu(self) -> None:
        """Bring the values to the host for good, for a run that is not on their GPU."""
        with _PANEL_LOCK:
            if self.device_columns:
                self.prepared = InMemory(self.prepared.grids(range(len(self.columns))).on_host)
                self._panels = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_panels": {}}


@dataclass(frozen=True, eq=False, kw_only=True)
class CodedSample:
    """One candidate's columns on the original's scale, or those of several from one array."""

    names: list[str]
    rows: int  # of its longest column
    units: Units
    # All its columns; or, for a table too large to hold, the means to read some.
    content: Block | Callable[[range], Block]
    absent: list[int] = field(default_factory=list)  # the columns that it lacks
    lengths: Array | None = None  # [candidate, column], where groups are padded with NaN
    layout: Layout | None = None  # where its groups are parts of one table

    @property
    def on_gpu(self) -> bool:
        return isinstance(self.content, Block) and self.content.on_gpu

    def block(self, span: range) -> Block:
        return self.content.columns(span) if isinstance(self.content, Block) else self.content(span)

    def picked(self, columns: list[int]) -> Block:
        """Return any columns. Those of a block are a view of it."""
        if isinstance(block := self.content, Block):
            return replace(
                block,
                picked=tuple(block.picked[j] if block.picked else j for j in columns),
                is_float32=tuple(block.is_float32[j] for j in columns),
            )
        parts = [self.block(range(j, j + 1)) for j in columns]
        values = np.concatenate([part.values().transpose(0, 2, 1) for part in parts], axis=1)
        return Block(values.transpose(0, 2, 1), tuple(part.is_float32[0] for part in parts))

    def only(self, members: list[int]) -> Self:
        """Return some of its candidates, to count again."""
        if len(members) == len(self.names) or not isinstance(block := self.content, Block):
            return self
        names = [self.names[member] for member in members]
        return replace(self, names=names, content=replace(block, source=block.source[members]))


def describe(columns: list[Column], facts: GridFacts) -> ColumnList:
    kinds = ColumnList.codes([column.kind for column in columns])
    return ColumnList([column.name for column in columns], kinds, facts)
