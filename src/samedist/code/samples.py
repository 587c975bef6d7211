"""Reads sources as the original's kinds, ready to be scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samedist.code.cases import Cases
from samedist.code.coded import CodedSample
from samedist.code.derived_columns import Ingredients
from samedist.code.grids.blocks import Block
from samedist.code.identifiers import Identifier, Keys, SharedValues, keys_of
from samedist.code.in_place import InPlace
from samedist.code.key_rules import KeyFaults
from samedist.code.matching import is_row_counter, match_columns
from samedist.code.original import Original
from samedist.code.uncompared import Uncompared, lacked_by_original
from samedist.code.units import Units
from samedist.core.arrays import Array, DeviceArray, on_gpu, slices
from samedist.core.errors import InputError, quoted
from samedist.core.memory import Budget
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.keys import is_index_name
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
    # The labels that the original lacks, which could be real keys or texts. It grows as `garbled`.
    new_labels: dict[str, Keys] = field(default_factory=dict)
    key_faults: dict[tuple[str, ...], KeyFaults] = field(default_factory=dict)  # by their columns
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
            for some in slices(len(self.names), candidates)
        ]


@dataclass(frozen=True)
class Unreadable:
    name: str
    position: int
    error: str


class _Stored(NamedTuple):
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

        original = self.original
        array = InPlace(stack, label, original, self.settings, self.budget, self._on_host)
        to_read = array.columns_to_read()
        has_keys = (
            self._identifiers or original.key_rules or not original.units.independent.are_rows
        )
        needs_tables = self._is_grouped(source) or to_read != set() or has_keys
        if needs_tables or array.fills_unread_column():
            for member, name, cells in zip(members, names, stack.values, strict=True):
                own_label = f"Candidate {name}" if stack.many else label
                table = table_of(cells, stack.names, own_label, to_host=self._on_host)
                if self._is_grouped(source):
                    yield from self._from_table(source, table)
                    continue
                stored = None
                if to_read is not None and self.backend and on_gpu(cells) == self.backend.is_gpu:
                    stored = _Stored(array.block(cells[None]), to_read)
                yield self._sample(table, name, source.position(member), source.is_real, stored)
        elif candidates:
            picked, extra = array.matched
            ignored, unchecked = self._sorted_out([(stack.names or [])[j] for j in extra])
            yield Sample(
                names=names,
                rows=rows,
                units=Units(rows),
                content=array.block(stack.values),
                position=source.position(stack.first),
                absent=_absent(picked),
                messages=list(map(_left_out, unchecked)),
                ignored=ignored,
                unchecked=unchecked,
            )

    def _on_host(self, values: Array | DeviceArray) -> Array:
        if self.backend and on_gpu(values):
            return self.backend.download(values)
        return np.asanyarray(values)

    def _sample(
        self,
        table: Table,
        name: str,
        position: int,
        is_real: bool = False,
        stored: _Stored | None = None,
    ) -> Sample | Unreadable:
        try:
            return self._coded(table, name, position, is_real, stored)
        except InputError as error:
            return Unreadable(name, position, str(error))

    def _coded(
        self, table: Table, name: str, position: int, is_real: bool, stored: _Stored | None
    ) -> Sample:
        original = self.original
        given = table.names if table.named else None
        picked, extra = match_columns(original, table.label, given, len(table.names), table.index)
        counters = {table.names[j] for j in extra if is_row_counter(table, j)}
        ignored, unchecked = self._sorted_out([table.names[j] for j in extra])
        messages = [_left_out(name) for name in unchecked if not is_index_name(name)]
        messages += table.messages
        garbled: dict[str, Finding] = {}
        others = Uncompared(original, table, self.settings)
        units = others.units()
        identifiers = others.shared_values(self._identifiers, units)
        could_hide = not all(known.is_counted_off for known in self._identifiers)
        new_labels: dict[str, Keys] = {}
        absent = _absent(picked) + [
            j
            for j, derived in enumerate(original.derived_columns, original.row_columns)
            if any(others.position(source) is None for source in derived.sources)
        ]

        def values(j: int) -> Array:
            if j in absent:
                return np.full(table.rows, np.nan)
            if j < original.row_columns:
                column = original.columns[j]
                unread = None if is_real else garbled
                codes = column.read(table, picked[j], self.settings, messages, unread)
                if column.labels and could_hide and column.name not in identifiers:
                    is_new = column.labels.are_new(codes)
                    missing = self.settings.missing
                    if is_new.any() and (keys := keys_of(table, picked[j], missing, units, is_new)):
                        new_labels[column.name] = keys
                return codes
            ingredients = Ingredients(units, values, others.cells)
            return original.derived_columns[j - original.row_columns].values(ingredients)

        everything = range(len(original.columns))
        fits = self.budget.columns_at_once(table.rows, table.label) >= 2 * len(everything)
        if time := original.time:
            values = cache(values) if fits else values  # steps need each number again
            times = np.full(table.rows, np.nan)
            if time.place is not None:
                times = values(time.place)
            elif (at := others.position(time.column.name)) is not None:
                times = time.column.read(table, at, self.settings, messages, None)
            units = time.ordered(units, times, original.row_values(values))

        def block(span: range) -> Block:
            if stored and self.backend:
                read = {i: values(j) for i, j in enumerate(span) if j in stored.to_read}
                return self.backend.with_columns(stored.block.columns(span), read)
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
            identifiers=identifiers,
            new_labels=new_labels,
            key_faults=others.key_faults() if self.matches_identifiers else {},
            broken_rows=table.broken_rows,
            garbled=garbled,
            ignored=ignored,
            unchecked=tuple(name for name in unchecked if name not in counters),
            own_identifiers=others.identifiers(self._identifiers, units) if is_real else [],
            of_storage=() if is_real else (*table.findings, *others.unread()),
        )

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


def _left_out(name: str) -> str:
    return f"Left out column {quoted(name.strip())}, which the original lacks."


def _absent(picked: list[int]) -> list[int]:
    return [column for column, position in enumerate(picked) if position < 0]
