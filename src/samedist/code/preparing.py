"""Prepares the original: reads its columns, sorts them and makes their grids, many at a time."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.code.coded import describe
from samedist.code.grids.gathering import Gathering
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
from samedist.code.roles.settling import with_roles
from samedist.code.units import Units
from samedist.code.within import divide
from samedist.core.arrays import Array, DeviceArray, as_slice, ceil_div, on_gpu, slices, spans
from samedist.core.concurrency import THREADED_ROWS, ordered_map
from samedist.core.errors import InputError, listed, quoted
from samedist.core.memory import Budget
from samedist.core.thresholds import LEAST_ISSUED_NUMBER
from samedist.options.settings import Settings
from samedist.read.columns.column import Column
from samedist.read.columns.keys import may_be_issued
from samedist.read.declarations import Declaration, declarations
from samedist.read.kinds import type_column
from samedist.read.table import Stack, Table, check_shape
from samedist.read.tables.frames import table_of
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.sources import Source
from samedist.results.column_list import GridFacts
from samedist.results.record import Skipped

# Sorts an array [row, column] on its GPU, unless it would not fit there.
SortOnGpu: TypeAlias = Callable[[DeviceArray], DeviceColumns | None]

# A column is kept in row order, and sorted.
KEPT_BYTES_PER_VALUE = 16
GROUP_COLUMNS = 256
SORTED_STEP = 1000
TILE_VALUES = 1 << 14
FEWEST_TILE_ROWS = 64
# An integer this large may be a date in eight digits, or too long for a float.
MAY_NEED_READING = 1e7


class NothingLeftError(InputError):
    """A table has no column to compare."""


def prepare_original(
    source: Source, settings: Settings, intake: Intake, sort_on_gpu: SortOnGpu
) -> Original:
    table = source.open(settings, Budget.on_host(settings.memory_limit).for_reading)
    numbers = None
    if isinstance(table, Stack):
        if table.many:
            raise InputError(f"{source.label} has 3 dimensions, but must be one table.")
        table, numbers = _of_array(table, source.label, settings, intake, sort_on_gpu)
    original = prepare_table(source.name, table, settings, numbers)
    original.path = source.content if isinstance(source.content, Path) else None
    return original


def _of_array(
    stack: Stack, label: str, settings: Settings, intake: Intake, sort_on_gpu: SortOnGpu
) -> tuple[Table, Array | DeviceColumns | None]:
    """Return an array's table, and its numbers if they can be taken as they are."""
    values = stack.values[0]
    check_shape(label, *values.shape)
    is_masked = isinstance(values, np.ma.MaskedArray)
    is_plain = values.dtype.kind in "fiu" and not (is_masked or settings.missing)
    if on_gpu(values):
        download = intake.open_device().download
        if is_plain and (columns := sort_on_gpu(values)):
            table = table_of(values, None, label, stack.flat, download)
            return replace(table, column=cache(table.column)), columns
        values = download(values)
    return table_of(values, None, label, stack.flat), values if is_plain else None


def _need_reading(columns: SortedColumns) -> Array:
    extremes = finite_extremes(columns)
    is_odd = (np.abs(extremes) >= MAY_NEED_READING) & (extremes == np.rint(extremes))
    return (is_odd | ~np.isfinite(extremes)).any(axis=1)


def prepare_table(
    name: str, table: Table, settings: Settings, numbers: Array | DeviceColumns | None = None
) -> Original:
    """Prepare a table. If it is plain, `numbers` is the same as [row, column], or on its GPU."""
    budget = Budget.on_host(settings.memory_limit)
    declared, messages = declarations(table, name, settings)
    reading = _Reading(table, declared.by_position, settings)
    size = table.rows * len(table.names) * KEPT_BYTES_PER_VALUE
    on_disk = None
    if numbers is None or isinstance(numbers, np.ndarray):
        on_disk = OnDisk() if size > budget.working // 2 else None
        groups = _on_host(reading, numbers, budget, is_held=on_disk is None)
    else:
        groups = _on_gpu(reading, numbers)

    outcomes: list[Column | str] = []
    issued: list[str] = []
    held: list[Grids] = []
    facts: list[GridFacts] = []
    with closing(groups):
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
        name=name,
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
    original = with_roles(original, declared, issued, settings)
    if not original.row_columns:
        raise _nothing_left(table, original.skipped)
    if settings.within:
        divide(original, table, settings)
    return original


def _nothing_left(table: Table, skipped: list[Skipped]) -> InputError:
    reasons = listed(f"{quoted(skip.name)} ({skip.reason})" for skip in skipped)
    return NothingLeftError(f"{table.label} has no column left to compare. Skipped: {reasons}.")


class _Group(NamedTuple):
    """Some adjacent columns of the table, prepared."""

    outcomes: list[Column | str]  # each column, or the reason to skip it
    grids: Grids | None  # of those not skipped
    issued: list[str]  # the names of those whose numbers may have been issued to people


class _Kept(NamedTuple):
    column: Column
    is_float32: bool


@dataclass(frozen=True)
class _Reading:
    """What preparing does alike, wherever the columns are sorted."""

    table: Table
    declared: dict[int, Declaration]
    settings: Settings

    def as_stored(self, span: range, columns: SortedColumns, dtype: np.dtype) -> list[_Kept | None]:
        """Return the columns of a plain array that need no reading, and None for the others."""
        return [
            None
            if is_odd or position in self.declared
            else _Kept(Column(self.table.names[position], "numeric", False), dtype.char in "ef")
            for position, is_odd in zip(span, _need_reading(columns).tolist(), strict=True)
        ]

    def read(self, position: int, store: Callable[[Array], None]) -> _Kept | str:
        """Read a column and store its values, or return the reason to skip it."""
        declared = self.declared.get(position, Declaration())
        typed = type_column(self.table, position, declared, self.settings)
        if isinstance(typed, str):
            return typed
        column, values = typed
        store(values)
        return _Kept(column, values.dtype == np.float32)

    def group(
        self, read: list[_Kept | str], sort: Callable[[Array], HostColumns | DeviceColumns]
    ) -> _Group:
        """Make the grids of the columns that are kept. `sort` gives them, by their places."""
        outcomes = [typed if isinstance(typed, str) else typed.column for typed in read]
        kept = [typed for typed in read if isinstance(typed, _Kept)]
        if not kept:
            return _Group(outcomes, None, [])
        columns = sort(np.flatnonzero([isinstance(typed, _Kept) for typed in read]))
        grids = grids_of(
            columns,
            self.settings.binning,
            self.settings.depth,
            np.array([typed.is_float32 for typed in kept]),
            np.array([typed.column.labels is not None for typed in kept]),
            np.array([typed.column.origin_days for typed in kept]),
        )
        greatest = grids.traits.extremes[:, 1]
        could_be_issued = (greatest >= LEAST_ISSUED_NUMBER) & (greatest == np.rint(greatest))
        issued = [
            kept[k].column.name
            for k in np.flatnonzero(could_be_issued).tolist()
            if kept[k].column.kind == "numeric" and may_be_issued(np.asarray(columns.column(k)))
        ]
        return _Group(outcomes, grids, issued)


def _on_gpu(reading: _Reading, stored: DeviceColumns) -> Generator[_Group, None, None]:
    """Prepare an array on its GPU. Only the columns that need reading come to the host."""
    everything = range(len(stored.counts))
    replacements: dict[int, Array] = {}
    read = [
        typed or reading.read(j, partial(replacements.__setitem__, j))
        for j, typed in enumerate(reading.as_stored(everything, stored, stored.in_row_order.dtype))
    ]

    def sort(kept: Array) -> DeviceColumns:
        if not replacements and len(kept) == len(everything):
            return stored
        by_place = {k: replacements[j] for k, j in enumerate(kept.tolist()) if j in replacements}
        return stored.remade(Gathering.of_columns(kept, reading.table.rows), by_place)

    yield reading.group(read, sort)


def _on_host(
    reading: _Reading, numbers: Array | None, budget: Budget, is_held: bool
) -> Generator[_Group, None, None]:
    """Prepare a few columns at a time, on threads, and in copies: users may change theirs."""
    table = reading.table
    columns = len(table.names)
    at_once = budget.columns_at_once(table.rows, table.label)
    # One allocation gets huge pages; faulting in small ones costs more than the sorts.
    everything = np.empty((2, columns, table.rows)) if is_held else None

    def prepare(span: range) -> _Group:
        storage = np.empty((2, len(span), table.rows)) if everything is None else everything
        first = 0 if everything is None else span.start
        in_row_order, ascending = storage[:, first : first + len(span)]
        plain: list[_Kept | None] = [None] * len(span)
        if numbers is not None:
            _copy_columns(numbers[:, as_slice(span)], in_row_order, ascending)
            plain = reading.as_stored(span, HostColumns.of_sorted(ascending), numbers.dtype)
        read = [
            typed or reading.read(span[j], partial(_store, in_row_order[j], ascending[j]))
            for j, typed in enumerate(plain)
        ]

        def sort(kept: Array) -> HostColumns:
            return HostColumns(storage[1], first + kept, value_counts(ascending)[kept], storage[0])

        return reading.group(read, sort)

    # An array needs no reading, which holds the GIL, so its short columns are worth threads too.
    is_wide = numbers is not None and numbers.size >= THREADED_VALUES
    threads = 1
    if table.rows >= THREADED_ROWS or is_wide:
        threads = min(reading.settings.threads, max(1, at_once // 2))
    width = max(1, min(GROUP_COLUMNS, at_once // (2 * threads), ceil_div(columns, threads)))
    return ordered_map(prepare, spans(range(columns), width), threads)


def _copy_columns(numbers: Array, in_row_order: Array, ascending: Array) -> None:
    """Transpose [row, column] in tiles that stay in cache, and sort a second copy."""
    for rows in slices(len(numbers), max(FEWEST_TILE_ROWS, TILE_VALUES // len(ascending))):
        in_row_order[:, rows] = numbers[rows].T
    ascending[...] = in_row_order
    ascending.sort()


def _store(in_row_order: Array, ascending: Array, values: Array) -> None:
    in_row_order[:] = values
    ascending[:] = values
    # Long tables often come sorted by a column, which NumPy's sort does not notice.
    if not all((part[1:] >= part[:-1]).all() for part in (ascending[::SORTED_STEP], ascending)):
        ascending.sort()
