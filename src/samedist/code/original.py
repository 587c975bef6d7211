"""The original, prepared once: the kind, grid and sorted values of every compared column."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from samedist.code.cases import Cases
from samedist.code.grids.blocks import Panel
from samedist.code.grids.sorted_columns import DeviceColumns
from samedist.code.identifiers import Identifier
from samedist.code.prepared import InMemory, Prepared
from samedist.code.subgroups import Subgroups
from samedist.code.units import Units
from samedist.core.arrays import Array, spans
from samedist.core.derived import Derived
from samedist.core.memory import Budget
from samedist.read.columns.column import Column
from samedist.read.table import KnownNames
from samedist.results.column_list import ColumnList, GridFacts
from samedist.results.record import Skipped

CACHED_PANELS = 2
_PANEL_LOCK = threading.Lock()


@dataclass(frozen=True)
class EntityColumn:
    """The last of an original's compared columns is then the size of each row's entity."""

    name: str
    entities: Units
    time: int | None  # the compared column that orders an entity's rows


@dataclass(eq=False)
class Original:
    name: str
    path: Path | None
    rows: int
    names: list[str]  # of all its columns but a frame's index
    named: bool
    flat: bool
    prepared: Prepared
    columns: list[Column]
    described: ColumnList
    messages: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    identifiers: list[Identifier] = field(default_factory=list)
    # What the passes make of all its columns: for float64 and float32 candidates, on each backend.
    derived: Derived = field(default_factory=lambda: Derived(most=4))
    entity: EntityColumn | None = None
    ambiguity: str | None = None  # why no gate can be judged
    # Where its columns are samples of their own, which are padded with NaN: the rows of each.
    lengths: Array | None = None
    references: int = 1  # how many such tables stand side by side, each with every column
    subgroups: Subgroups | None = None
    cases: Cases | None = None  # the references of `paired`, as they were given
    _panels: dict[Any, Panel] = field(default_factory=dict, init=False)

    @property
    def is_paired(self) -> bool:
        return self.cases is not None

    @property
    def is_held(self) -> bool:
        """Whether all its prepared columns are in memory, so that a panel takes no more."""
        return isinstance(self.prepared, InMemory)

    @property
    def device_columns(self) -> DeviceColumns | None:
        return self.prepared.all.device_columns if isinstance(self.prepared, InMemory) else None

    @property
    def known_names(self) -> KnownNames:
        return KnownNames(self.names, self.named)

    @property
    def units(self) -> Units:
        return self.entity.entities if self.entity else Units(self.rows)

    @property
    def row_columns(self) -> int:
        """How many of the compared columns make up a row. The derived ones follow them."""
        return len(self.columns) - bool(self.entity)

    @property
    def fewest_rows(self) -> int:
        """A result shows no smaller count of its rows."""
        return self.units.fewest_rows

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
                grids = self.prepared.grids(span)
                grids = grids.for_float32(np.array(is_float32)) if any(is_float32) else grids
                panel = Panel(grids, with_plot_edges)
            self._panels[span, is_float32] = panel
            return panel

    def spans(self, budget: Budget) -> list[range]:
        """Cut the columns into spans whose panels fit in memory."""
        width = len(self.columns) if self.is_held else max(1, budget.values // self.rows)
        return spans(range(len(self.columns)), width)

    def in_row_order(self, column: int) -> Array:
        return self.prepared.grids(range(column, column + 1)).host_columns.in_row_order[0]

    def at_ranks(self, ranks: Array) -> Array:
        """Return every column's sorted values at these ranks. One past its last counts as that."""
        if isinstance(self.prepared, InMemory):
            return self.prepared.all.columns.take(np.tile(ranks, (len(self.columns), 1)))
        grids = (self.prepared[j][0] for j in range(len(self.columns)))
        return np.array([grid.ascending.take(ranks, mode="clip") for grid in grids])

    def leave_gpu(self) -> None:
        """Bring the values to the host for good, for a run that is not on their GPU."""
        with _PANEL_LOCK:
            if self.device_columns:
                everything = self.prepared.grids(range(len(self.columns)))
                self.prepared, self._panels = InMemory(everything.on_host), {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_panels": {}}


def described(columns: list[Column], facts: GridFacts) -> ColumnList:
    kinds = ColumnList.codes([column.kind for column in columns])
    return ColumnList([column.name for column in columns], kinds, facts)
