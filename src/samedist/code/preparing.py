"""Prepares the original: reads its columns, sorts them and makes their grids, many at a time."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from samedist.code.coded import describe
from samedist.code.grids.grids import Grids, grids_of
from samedist.code.grids.sorted_columns import (
    DeviceColumns,
    HostColumns,
    SortedColumns,
    finite_extremes,
    value_counts,
)
from samedist.code.original import Original
from samedist.code.prepared import THREADED_VALUES, InMemory, OnDisk
from samedist.code.roles.entities import note_ambiguity
from samedist.code.roles.groupings import find_groupings
from samedist.code.roles.settling import with_roles
from samedist.code.units import Units
from samedist.code.within import find_subgroups
from samedist.core.arrays import Array, DeviceArray, as_slice, ceil_div, on_gpu, spans
from samedist.core.concurrency import ordered_map
from samedist.core.errors import InputError, listed, quoted
from samedist.core.memory import Budget
from samedist.core.names import Names
from samedist.core.thresholds import LEAST_ISSUED_NUMBER
from samedist.options.settings import Settings
from samedist.read.columns.column import Column
from samedist.read.columns.keys import may_be_issued
from samedist.read.declarations import Declaration, Declarations, declarations
from samedist.read.kinds import type_column
from samedist.read.table import Stack, Table, check_shape
from samedist.read.tables.frames import table_of
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Source, real_source
from samedist.results.column_list import GridFacts
from samedist.results.record import Skipped

# Sorts an array [row, column] on its GPU, unless it would not fit there.
SortOnGpu: TypeAlias = Callable[[DeviceArray], DeviceColumns | None]

# A column is kept in row order, and sorted.
KEPT_BYTES_PER_VALUE = 16
THREADED_ROWS = 20_000
GROUP_COLUMNS = 256
SORTED_STEP = 1000
TILE_VALUES = 1 << 14
# An integer this large may be a date in eight digits, or too long for a float.
MAY_NEED_READING = 1e7


def prepare_original(
    given: Any, settings: Settings, intake: Intake, sort_on_gpu: SortOnGpu
) -> Original:
    budget, source = Budget.on_host(settings.memory_limit), real_source(given, "original", intake)
    opened, numbers = source.open(settings, budget.for_reading), None
    if isinstance(opened, Table):
        return _from_table(source, opened, numbers, settings, budget)
    if opened.many:
        raise InputError(f"{source.label} has 3 dimensions, but must be one table.")
    values = opened.values[0]
    check_shape(source.label, *values.shape)
    if on_gpu(values):
        if original := _on_gpu(source, opened, settings, sort_on_gpu):
            return original
        values = intake.open_device().download(values)
    table = table_of(values, None, source.label, opened.flat)
    return _from_table(
        source, table, values if _is_plain(opened, settings) else None, settings, budget
    )


def _is_plain(stack: Stack, settings: Settings) -> bool:
    """Tell whether the columns can be taken as they are, but for those that options name."""
    is_masked = isinstance(stack.values, np.ma.MaskedArray)
    return stack.values.dtype.kind in "fiu" and not (is_masked or settings.missing)


def _need_reading(columns: SortedColumns) -> Array:
    extremes = finite_extremes(columns)
    is_odd = (np.abs(extremes) >= MAY_NEED_READING) & (extremes == np.rint(extremes))
    return (is_odd | ~np.isfinite(extremes)).any(axis=1)


def _on_gpu(
    source: Source, stack: Stack, settings: Settings, sort_on_gpu: SortOnGpu
) -> Original | None:
    """Prepare a plain array where it is, on the GPU. Return None for any other."""
    options = (settings.ignore, settings.categorical, settings.datetime, settings.numeric)
    if (
        not _is_plain(stack, settings)
        or any(options)
        or any((settings.metadata, settings.within, settings.entity))
    ):
        return None
    device_columns = sort_on_gpu(stack.values[0])
    if not device_columns or not device_columns.counts.all() or _need_reading(device_columns).any():
        return None
    _, rows, columns = stack.values.shape
    names, is_float32 = list(map(str, range(columns))), stack.values.dtype.char in "ef"
    grids = grids_of(device_columns, settings.binning, settings.depth, is_float32)
    typed = [Column(name, "numeric", False) for name in names]
    original = Original(
        name=source.name,
        rows=rows,
        units=Units(rows),
        names=names,
        named=False,
        flat=stack.flat,
        prepared=InMemory(grids),
        columns=typed,
        described=describe(typed, grids.facts),
    )
    groupings = find_groupings(original, None, Declarations(Names([]), {}), settings)
    note_ambiguity(original, groupings, settings)
    return original


def _from_table(
    source: Source, table: Table, numbers: Array | None, settings: Settings, budget: Budget
) -> Original:
    """Prepare a table. `numbers` is the same as a plain array [row, column], if it is one."""
    columns, at_once = len(table.names), budget.columns_at_once(table.rows, table.label)
    declared, messages = declarations(table, source.name, settings)
    fits = table.rows * columns * KEPT_BYTES_PER_VALUE <= budget.working // 2
    # One allocation gets huge pages; faulting in small ones costs more than the sorts.
    storage = np.empty((2, columns, table.rows)) if fits else None
    preparer = _Preparer(table, numbers, declared.by_position, settings, storage)
    # An array needs no reading, which holds the GIL, so its short columns are worth threads too.
    is_large = table.rows >= THREADED_ROWS or (
        numbers is not None and numbers.size >= THREADED_VALUES
    )
    threads = min(settings.threads, max(1, at_once // 2)) if is_large else 1
    width = max(1, min(GROUP_COLUMNS, at_once // (2 * threads), ceil_div(columns, threads)))

    outcomes, issued = list[Column | str](), list[str]()
    held, on_disk, facts = list[Grids](), None if fits else OnDisk(), list[GridFacts]()
    with closing(ordered_map(preparer.prepare, spans(range(columns), width), threads)) as groups:
        for group in groups:
            outcomes += group.outcomes
            issued += group.issued
            if group.grids:
                facts.append(group.grids.facts)
                (on_disk.extend if on_disk else held.append)(group.grids)
    named = zip(table.names, outcomes, strict=True)
    skipped = [Skipped(name.strip(), reason) for name, reason in named if isinstance(reason, str)]
    if not (compared := [outcome for outcome in outcomes if isinstance(outcome, Column)]):
        raise _nothing_left(table, skipped)
    original = Original(
        name=source.name,
        path=source.content if isinstance(source.content, Path) else None,
        rows=table.rows,
        units=Units(table.rows),
        names=[name.strip() for j, name in enumerate(table.names) if j not in table.index],
        named=table.named,
        flat=table.flat,
        prepared=on_disk or InMemory(Grids.joined(held)),
        columns=compared,
        described=describe(compared, GridFacts.joined(facts)),
        messages=[*table.messages, *messages],
        skipped=skipped,
    )
    original = with_roles(original, table, declared, issued, settings)
    if not original.row_columns:
        raise _nothing_left(table, original.skipped)
    if settings.within:
        original.subgroups = find_subgroups(original, table, settings)
    return original


def _nothing_left(table: Table, skipped: list[Skipped]) -> InputError:
    reasons = listed(f"{quoted(skip.name)} ({skip.reason})" for skip in skipped)
    return InputError(f"{table.label} has no column left to compare. Skipped: {reasons}.")


class _Group(NamedTuple):
    """Some adjacent columns of the table, prepared."""

    outcomes: list[Column | str]  # each column, or the reason to skip it
    grids: Grids | None  # of those not skipped
    issued: list[str]  # the names of those whose numbers may have been issued to people


class _Kept(NamedTuple):
    column: Column
    is_float32: bool


@dataclass(frozen=True)
class _Preparer:
    table: Table
    numbers: Array | None
    declared: dict[int, Declaration]
    settings: Settings
    storage: Array | None

    def prepare(self, span: range) -> _Group:
        """Prepare some columns, in copies: users may change theirs."""
        storage, first = self.storage, span.start
        if storage is None:
            storage, first = np.empty((2, len(span), self.table.rows)), 0
        in_row_order, ascending = storage[:, first : first + len(span)]
        plain = self._copy_plain(span, in_row_order, ascending)
        read = [
            copied or self._read(position, in_row_order[j], ascending[j])
            for j, (position, copied) in enumerate(zip(span, plain, strict=True))
        ]
        kept = {j: typed for j, typed in enumerate(read) if isinstance(typed, _Kept)}
        outcomes = [typed if isinstance(typed, str) else typed.column for typed in read]
        if not kept:
            return _Group(outcomes, None, [])
        chosen = np.array(list(kept))
        columns = HostColumns(
            storage[1], first + chosen, value_counts(ascending)[chosen], storage[0]
        )
        grids = grids_of(
            columns,
            self.settings.binning,
            self.settings.depth,
            np.array([typed.is_float32 for typed in kept.values()]),
            np.array([typed.column.labels is not None for typed in kept.values()]),
            np.array([typed.column.origin_days for typed in kept.values()]),
        )
        issued = [
            column.name
            for k in np.flatnonzero(grids.traits.extremes[:, 1] >= LEAST_ISSUED_NUMBER).tolist()
            if (column := kept[chosen[k]].column).kind == "numeric"
            and may_be_issued(columns.column(k))
        ]
        return _Group(outcomes, grids, issued)

    def _copy_plain(self, span: range, in_row_order: Array, ascending: Array) -> list[_Kept | None]:
        if self.numbers is None:
            return [None] * len(span)
        for rows in map(as_slice, spans(range(self.table.rows), max(64, TILE_VALUES // len(span)))):
            in_row_order[:, rows] = self.numbers[rows, as_slice(span)].T
        ascending[...] = in_row_order
        ascending.sort()
        are_odd, is_float32 = (
            _need_reading(HostColumns.of_sorted(ascending)),
            self.numbers.dtype.char in "ef",
        )
        return [
            None
            if is_odd or position in self.declared
            else _Kept(Column(self.table.names[position], "numeric", False), is_float32)
            for position, is_odd in zip(span, are_odd.tolist(), strict=True)
        ]

    def _read(self, position: int, in_row_order: Array, ascending: Array) -> _Kept | str:
        declared = self.declared.get(position, Declaration())
        typed = type_column(self.table, position, declared, self.settings)
        if isinstance(typed, str):
            return typed
        column, values = typed
        in_row_order[:] = ascending[:] = values
        # Long tables often come sorted by a column, which NumPy's sort does not notice.
        if not all((part[1:] >= part[:-1]).all() for part in (ascending[::SORTED_STEP], ascending)):
            ascending.sort()
        return _Kept(column, values.dtype == np.float32)
