"""Reads sources as the original's kinds, ready to be scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from samedist.code.cases import Cases
from samedist.code.coded import CodedSample
from samedist.code.derived_columns import Ingredients
from samedist.code.grids.blocks import Block
from samedist.code.identifiers import Identifier, SharedValues, keys_of, pooled, units_of
from samedist.code.key_rules import KeyFaults
from samedist.code.matching import by_position, is_row_counter, match_columns
from samedist.code.original import Original
from samedist.code.unchecked import filled_but_not_read, lacked_by_original, never_read
from samedist.code.units import Units
from samedist.core.arrays import Array, DeviceArray, as_slice, on_gpu, spans
from samedist.core.errors import InputError, quoted
from samedist.core.memory import Budget
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.cells import Dialect
from samedist.read.columns.column import Column
from samedist.read.columns.keys import is_index_name
from samedist.read.columns.units import PERCENT
from samedist.read.groups import split_groups
from samedist.read.table import Stack, Table, check_shape
from samedist.read.tables.frames import table_of
from samedist.read.tables.sources import Source, as_candidates
from samedist.results.findings import Finding


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(CodedSample):
    """One candidate, or consecutive ones from an array, with what reading it found."""

    position: int
    messages: list[str] = field(default_factory=list)
    # Its matches in those of the original's columns of identifiers that it has.
    identifiers: dict[str, SharedValues] = field(default_factory=dict)
    key_faults: dict[str, KeyFaults] = field(default_factory=dict)  # of the keys that it has
    broken_rows: dict[str, Array] = field(default_factory=dict)  # as its `Table` has them
    # The cells that could not be read, by column. Like `messages`, it grows as `content` is called.
    garbled: dict[str, Finding] = field(default_factory=dict)
    ignored: frozenset[str] = frozenset()  # the names given to --ignore that it alone has
    unchecked: tuple[str, ...] = ()  # its other columns that the original lacks
    own_identifiers: list[Identifier] = field(default_factory=list)  # if it is the holdout
    of_storage: tuple[Finding, ...] = ()  # what else it holds that nothing checks
    cases: Cases | None = None  # in `paired`

    @property
    def findings(self) -> list[Finding]:
        """What reading found. Ask once all its columns have been read."""
        return [*self.of_storage, *map(lacked_by_original, self.unchecked), *self.garbled.values()]

    def pieces(self, candidates: int) -> list["Sample"]:
        if len(self.names) <= candidates or not isinstance(block := self.content, Block):
            return [self]
        return [
            replace(
                self,
                names=self.names[some],
                position=self.position + some.start,
                content=replace(block, source=block.source[some]),
            )
            for some in map(as_slice, spans(range(len(self.names)), candidates))
        ]


@dataclass(frozen=True)
class Unreadable:
    name: str
    position: int
    error: str


class _InPlace(NamedTuple):
    """A candidate whose columns are counted as they are stored, but for some."""

    block: Block
    to_read: set[int]


class BackendAccess(NamedTuple):
    """What reading asks of the backend, so that an array can stay where it is counted."""

    is_gpu: bool
    download: Callable[[DeviceArray], Array]
    # Copies a block, with the host's values in some of its columns.
    with_columns: Callable[[Block, dict[int, Array]], Block]


@dataclass(frozen=True)
class Reader:
    original: Original
    settings: Settings
    budget: Budget
    matches_identifiers: bool = True
    backend: BackendAccess | None = None

    def read(self, source: Source) -> Iterator[Sample | Unreadable]:
        """Yield the source's candidates. One that cannot be read costs only itself."""
        try:
            if isinstance(source.content, Cases):
                coded = source.content.coded([source.name])
                yield Sample(**vars(coded), position=source.position(), cases=source.content)
                return
            opened = source.open(self.settings, self.budget.for_reading, self.original.known_names)
            if isinstance(opened, Stack):
                yield from self._from_stack(source, opened)
            else:
                yield from self._from_table(source, opened)
        except InputError as error:
            yield Unreadable(source.name, source.position(), str(error))
        except MemoryError:
            problem = "does not fit in memory. Save it as Parquet, and lower --memory-limit."
            yield Unreadable(source.name, source.position(), f"{source.label} {problem}")

    def _is_grouped(self, source: Source) -> bool:
        return self.settings.group_by is not None and not source.is_real

    def _from_table(self, source: Source, table: Table) -> Iterator[Sample | Unreadable]:
        if not self._is_grouped(source):
            yield self._sample(table, source.name, source.position(), source.is_real)
            return
        groups = split_groups(table, self.settings.group_by or "", self.budget.values // 2)
        for member, (value, rows) in enumerate(groups):
            yield self._sample(rows, source.member_names([value])[0], source.position(member))

    def _from_stack(self, source: Source, stack: Stack) -> Iterator[Sample | Unreadable]:
        if isinstance(source.content, Path) and stack.values.shape[2] > 1:
            stack = as_candidates(stack, self.original.flat)
        candidates, rows, width = stack.values.shape
        label = "The array of candidates" if stack.many and source.alone else source.label
        check_shape(label, rows, width)
        if stack.many and (source.is_real or self._is_grouped(source)):
            raise InputError(f"{source.label} is an array of many tables, but must be one.")
        members = range(stack.first, stack.first + candidates)
        names = source.member_names(members) if stack.many else [source.name]

        to_read = self._columns_to_read(stack, label)
        if self._is_grouped(source) or to_read is None or to_read or self._needs_table(stack):
            for member, name, cells in zip(members, names, stack.values, strict=True):
                own_label = f"Candidate {name}" if stack.many else label
                table = table_of(cells, stack.names, own_label, to_host=self._on_host)
                if self._is_grouped(source):
                    yield from self._from_table(source, table)
                    continue
                in_place = None
                if to_read is not None and self.backend and on_gpu(cells) == self.backend.is_gpu:
                    in_place = _InPlace(self._block(stack, cells[None], label), to_read)
                position = source.position(member)
                yield self._sample(table, name, position, source.is_real, in_place)
        elif candidates:
            picked, extra = match_columns(self.original, label, stack.names, width)
            ignored, unchecked = self._sorted_out([(stack.names or [])[j] for j in extra])
            yield Sample(
                names=names,
                rows=rows,
                units=Units(rows),
                content=self._block(stack, stack.values, label),
                position=source.position(stack.first),
                absent=_absent(picked),
                messages=list(map(_left_out, unchecked)),
                ignored=ignored,
                unchecked=unchecked,
            )

    def _on_host(self, values: Array | DeviceArray) -> Array:
        return (
            self.backend.download(values)
            if self.backend and on_gpu(values)
            else np.asanyarray(values)
        )

    def _block(self, stack: Stack, values: Array | DeviceArray, label: str) -> Block:
        """View some of a stack's candidates in the original's columns, the derived ones absent."""
        width = values.shape[2]
        picked = match_columns(self.original, label, stack.names, width)[0]
        picked += [-1] * len(self.original.derived_columns)
        is_float32 = stack.is_float32 or (values.dtype.char in "ef",) * width
        return Block(
            values,
            tuple(is_float32[j] for j in picked),
            None if picked == list(range(width)) else tuple(picked),
            Dialect(self.settings.missing).missing_numbers,
        )

    def _needs_table(self, stack: Stack) -> bool:
        """Tell whether something must be read beside the compared columns."""
        original = self.original
        has_keys = (
            self._identifiers or original.key_rules or not original.units.independent.are_rows
        )
        return bool(has_keys) or self._fills_unread_column(stack)

    def _columns_to_read(self, stack: Stack, label: str) -> set[int] | None:
        """List the columns that cannot be counted as they are stored. None stands for all."""
        original = self.original
        dtype = stack.values.dtype
        if dtype.kind not in "fiub":
            return None
        found = {j for j, column in enumerate(original.columns) if not _is_as_stored(column, dtype)}
        found |= set(range(original.row_columns, len(original.columns)))
        labels = {j for j, column in enumerate(original.columns) if column.labels}
        is_float64 = dtype.kind == "f" and dtype.char not in "ef"
        if is_float64 and labels - found and self._has_noisy_labels(stack, label):
            found |= labels
        return found

    def _fills_unread_column(self, stack: Stack) -> bool:
        """Tell whether a candidate has numbers where the original has none to compare."""
        for skip in never_read(self.original):
            position = Names(stack.names or self.original.names).find(skip.name)
            if position is not None and position < stack.values.shape[2]:
                values = self._on_host(stack.values[:, :, position : position + 1])
                if np.isfinite(values).any():
                    return True
        return False

    def _has_noisy_labels(self, stack: Stack, label: str) -> bool:
        """Tell whether labels differ by noise: a backend would not take 0.1 + 0.2 for 0.3."""
        candidates, rows, width = stack.values.shape
        picked, _ = match_columns(self.original, label, stack.names, width)
        columns = zip(self.original.columns, picked, strict=False)
        labels = {j: column.labels for column, j in columns if column.labels and j >= 0}
        at_once = max(1, self.budget.values // (2 * rows * max(1, len(labels))))
        for some in spans(range(candidates if labels else 0), at_once):
            values = np.asarray(self._on_host(stack.values[as_slice(some)][:, :, list(labels)]))
            if any(known.holds_noise(values[:, :, k]) for k, known in enumerate(labels.values())):
                return True
        return False

    def _sample(
        self,
        table: Table,
        name: str,
        position: int,
        is_real: bool = False,
        in_place: _InPlace | None = None,
    ) -> Sample | Unreadable:
        try:
            return self._coded(table, name, position, is_real, in_place)
        except InputError as error:
            return Unreadable(name, position, str(error))

    def _coded(
        self, table: Table, name: str, position: int, is_real: bool, in_place: _InPlace | None
    ) -> Sample:
        original = self.original
        given = table.names if table.named else None
        picked, extra = match_columns(original, table.label, given, len(table.names), table.index)
        counters = {table.names[j] for j in extra if is_row_counter(table, j)}
        ignored, unchecked = self._sorted_out([table.names[j] for j in extra])
        messages = [_left_out(name) for name in unchecked if not is_index_name(name)]
        messages += table.messages
        garbled: dict[str, Finding] = {}
        units = self._units(table)
        absent = _absent(picked) + [
            j
            for j, derived in enumerate(original.derived_columns, original.row_columns)
            if any(self._position(table, source) is None for source in derived.sources)
        ]

        def values(j: int) -> Array:
            if j in absent:
                return np.full(table.rows, np.nan)
            if j < original.row_columns:
                unread = None if is_real else garbled
                return original.columns[j].read(table, picked[j], self.settings, messages, unread)
            ingredients = Ingredients(units, values, partial(self._cells, table))
            return original.derived_columns[j - original.row_columns].values(ingredients)

        everything = range(len(original.columns))
        fits = self.budget.columns_at_once(table.rows, table.label) >= 2 * len(everything)
        if time := original.time:
            values = cache(values) if fits else values  # steps need each number again
            times = np.full(table.rows, np.nan)
            if time.place is not None:
                times = values(time.place)
            elif (at := self._position(table, time.column.name)) is not None:
                times = time.column.read(table, at, self.settings, messages, None)
            units = time.ordered(units, times, original.row_values(values))

        def block(span: range) -> Block:
            if in_place and self.backend:
                read = {i: values(j) for i, j in enumerate(span) if j in in_place.to_read}
                return self.backend.with_columns(in_place.block.columns(span), read)
            lines = np.empty((1, len(span), table.rows))
            is_float32 = []
            for line, column in zip(lines[0], map(values, span), strict=True):
                line[:] = column
                is_float32.append(column.dtype == np.float32)
            return Block(lines.transpose(0, 2, 1), tuple(is_float32))

        return Sample(
            names=[name],
            rows=table.rows,
            units=units,
            content=block(everything) if fits else block,
            position=position,
            absent=absent,
            messages=messages,
            identifiers=self._matched_identifiers(table, units),
            key_faults=self._key_faults(table),
            broken_rows=table.broken_rows,
            garbled=garbled,
            ignored=ignored,
            unchecked=tuple(name for name in unchecked if name not in counters),
            own_identifiers=self._own_identifiers(table, units) if is_real else [],
            of_storage=() if is_real else (*table.findings, *self._unread(table)),
        )

    def _units(self, table: Table) -> Units:
        if self.original.units.are_rows:
            return Units(table.rows)
        position = self._position(table, self.original.units.name)
        return units_of(table, position, self.settings.missing)

    def _cells(self, table: Table, name: str) -> pa.ChunkedArray:
        position = self._position(table, name)
        assert position is not None
        return table.column(position)

    def _unread(self, table: Table) -> Iterator[Finding]:
        for skip in never_read(self.original):
            position = self._position(table, skip.name)
            yield from filled_but_not_read(skip, table, position, self.settings)

    def _sorted_out(self, extra: list[str]) -> tuple[frozenset[str], tuple[str, ...]]:
        """Of the columns that the original lacks, return those ignored, and the others' names."""
        names = Names(extra)
        settings = self.settings
        ignored = frozenset(name for name in settings.ignore if names.alike(name))
        # The index of the original's frame is none of its columns, but is tested as a key.
        checked = (*ignored, settings.group_by, *(known.name for known in self._identifiers))
        known = {j for name in checked if name for j in names.alike(name)}
        return ignored, tuple(name for j, name in enumerate(extra) if j not in known)

    @property
    def _identifiers(self) -> list[Identifier]:
        return self.original.identifiers if self.matches_identifiers else []

    def _matched_identifiers(self, table: Table, units: Units) -> dict[str, SharedValues]:
        found = {}
        for identifier in self._identifiers:
            if (position := self._position(table, identifier.name)) is None:
                continue
            if keys := keys_of(table, position, self.settings.missing, units):
                found[identifier.name] = identifier.shared(keys)
        return found

    def _key_faults(self, table: Table) -> dict[str, KeyFaults]:
        names = dict.fromkeys(rule.column for rule in self.original.key_rules)
        return {
            name: KeyFaults.of(table, position, self.settings.missing)
            for name in names
            if self.matches_identifiers and (position := self._position(table, name)) is not None
        }

    def _own_identifiers(self, table: Table, units: Units) -> list[Identifier]:
        """Read a real table's values in the original's columns of identifiers."""
        found = []
        for known in self._identifiers:
            position = self._position(table, known.name)
            missing = self.settings.missing
            if position is not None and (own := Identifier.of(table, position, missing, units)):
                found.append(replace(own, name=known.name, is_text=known.is_text))
        return pooled(found)

    def _position(self, table: Table, name: str) -> int | None:
        """Find one of the original's columns that is not compared."""
        if table.named:
            return Names(table.names).find(name)
        data = [j for j in range(len(table.names)) if j not in table.index]
        return by_position(self.original, table.label, data).get(name)


def _is_as_stored(column: Column, dtype: np.dtype[Any]) -> bool:
    """Tell whether an array's numbers are on the original's scale already, in one column."""
    if column.origin or (column.unit == PERCENT and not column.declared):
        return False
    if column.integers and not (dtype.kind == "f" and column.integers.leaves_floats_alone):
        return False
    if not (labels := column.labels):
        return True
    are_exact = dtype.char not in "ef" or (labels.codes.astype(np.float32) == labels.codes).all()
    return bool(labels.codes_are_values and are_exact)


def _left_out(name: str) -> str:
    return f"Left out column {quoted(name.strip())}, which the original lacks."


def _absent(picked: list[int]) -> list[int]:
    return [column for column, position in enumerate(picked) if position < 0]
