"""Codes some groups of a table side by side, so that each of their columns is counted as one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from samedist.code.coded import CodedOriginal, CodedSample
from samedist.code.design_effects import for_units
from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.gathering import Gathering
from samedist.code.grids.grids import Grids, grids_of
from samedist.code.grids.sorted_columns import DeviceColumns, HostColumns
from samedist.code.groups import GroupIds, Layout
from samedist.code.prepared import OnDemand, sorted_grids
from samedist.code.unit_rows import UnitRows
from samedist.code.units import Units
from samedist.core.arrays import Array, as_slice, slices
from samedist.options.settings import Settings

# Makes a block from another's cells, as a backend does.
Gather: TypeAlias = Callable[[Block, Gathering], Block]


class Layouts:
    """Lays out any of the original's groups, in any of some columns."""

    def __init__(self, original: CodedOriginal, ids: GroupIds, columns: Array) -> None:
        self._ids = ids
        self._columns = columns
        described = original.described.only(columns)
        are_dates = described.are("datetime")
        asked = np.flatnonzero(are_dates | (described.facts.counts < original.rows))
        least = np.zeros((len(columns), ids.count + 1))
        for some in slices(len(asked), len(columns) if original.device_columns else 1):
            held = original.sorted_columns(columns[asked[some]])
            least[asked[some]] = least_finite(held, ids.of_row[0], ids.count + 1)
        least = least[:, :-1].T  # without the rows in no group
        self.is_empty = np.isnan(least)
        self._origins = np.where(are_dates & np.isfinite(least), least, 0)

    def of(self, groups: Array, some: Array | slice = slice(None)) -> Layout:
        return Layout(
            groups,
            self._columns[some],
            self._ids.rows(groups),
            self.is_empty[groups][:, some],
            self._origins[groups][:, some],
        )


def least_finite(columns: HostColumns | DeviceColumns, groups: Array, count: int) -> Array:
    """Return [column, group]: its least finite value, else inf, or NaN if it has no value."""
    least = np.full((len(columns.counts), count), np.nan)
    if isinstance(columns, HostColumns):
        for found, values in zip(least, columns.in_row_order, strict=True):
            np.fmin.at(found, groups, np.where(values == -np.inf, np.inf, values))
    else:
        arranged = Units.of(groups).arranged(range(len(least)))
        least[:, np.flatnonzero(np.bincount(groups))] = columns.least_finite(arranged)
    return least


def _gathered(
    content: Block | Callable[[range], Block], gathering: Gathering, gather: Gather
) -> Block:
    """Gather from a table. One that is too large to hold is read a column at a time."""
    if isinstance(content, Block):
        return gather(content, gathering)
    tables, width = gathering.rows.sizes.shape
    lines = np.empty((tables, width, gathering.rows.height))
    is_float32 = np.empty(width, bool)
    for j in np.unique(gathering.columns).tolist():
        places = np.flatnonzero(gathering.columns == j)
        of_column = Gathering(gathering.rows.only(places), 0 * places, gathering.origins[places])
        block = gather(content(range(j, j + 1)), of_column)
        lines[:, places] = block.values().transpose(0, 2, 1)
        is_float32[places] = block.is_float32
    return Block(lines.transpose(0, 2, 1), tuple(is_float32.tolist()))


@dataclass(frozen=True, eq=False, kw_only=True)
class _PlacedUnits(Units):
    layout: Layout

    def arranged(self, span: range) -> UnitRows:
        groups = np.arange(span.start, span.stop) // len(self.layout.columns)
        rows = self.layout.rows.numbers(slice(groups[0], groups[-1] + 1))[0]
        return UnitRows.of(np.where(rows < 0, -1, self.of_row[rows])).only(groups - groups[0])


def _placed(units: Units, layout: Layout) -> Units:
    blocks = None if units.blocks is None else _placed(units.blocks, layout)
    return _PlacedUnits(units.rows, units.ids, name=units.name, blocks=blocks, layout=layout)


def original_side_by_side(
    whole: CodedOriginal, layout: Layout, settings: Settings, gather: Gather
) -> CodedOriginal:
    """Code groups of the original, where it is. `gather` must serve one on the host, and there.

    A column with no value gets one 0, to have a grid.
    """
    columns = [whole.columns[j] for j in layout.columns.tolist()]
    described = whole.described.only(layout.columns)
    origins = (layout.origins + [column.origin_days for column in columns]).ravel()
    units = _placed(whole.units, layout)
    gathering = layout.gathering(np.zeros_like(layout.is_empty))

    def read(span: range) -> Block:
        return Panel(whole.prepared.grids(span)).block()

    def in_row_order(span: range) -> Array:
        content = read(range(len(whole.columns))) if whole.is_held else read
        lines = np.ascontiguousarray(_gathered(content, gathering.part(span), gather).source[0].T)
        lines[layout.is_empty.ravel()[as_slice(span)], 0] = 0
        return lines

    def prepare(span: range) -> Grids:
        traits = (
            layout.spread(described.facts.is_float32, span),
            layout.spread(described.are("categorical"), span),
            origins[as_slice(span)],
        )
        if whole.device_columns:
            made = whole.device_columns.remade(gathering.part(span), {})
            grids = grids_of(made, settings.binning, settings.depth, *traits)
        else:
            again = partial(in_row_order, span)
            grids = sorted_grids(again(), settings, *traits, again)
        if units.independent.are_rows:
            return grids
        return for_units(grids, units.independent.arranged(span), whole.fewest_rows)

    prepared = OnDemand(prepare, len(origins), len(columns))
    return CodedOriginal(
        rows=layout.rows.height,
        units=units,
        prepared=prepared,
        columns=columns * len(layout.groups),
        described=described.repeated(len(layout.groups), prepared.facts),
        lengths=layout.lengths[0],
        private=whole.private,
        layout=layout,
    )


def sample_side_by_side(whole: CodedSample, layout: Layout, gather: Gather) -> CodedSample:
    """Code groups of some candidates, with no value where the original has none."""
    gathering = layout.gathering(layout.is_empty)
    return CodedSample(
        names=whole.names,
        rows=layout.rows.height,
        units=_placed(whole.units, layout),
        content=lambda span: _gathered(whole.content, gathering.part(span), gather),
        lengths=layout.lengths,
        layout=layout,
    )
