"""Reads sources as the original's kinds, ready to be scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from samedist.code.cases import Cases
from samedist.code.grids.blocks import Block
from samedist.code.identifiers import Identifier, SharedValues, entities_of, keys_of, pooled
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
from samedist.read.columns.keys import is_index_name
from samedist.read.columns.units import PERCENT
from samedist.read.groups import split_groups
from samedist.read.table import Stack, Table, check_shape
from samedist.read.tables.frames import table_of
from samedist.read.tables.sources import Source, as_candidates
from samedist.results.findings import Finding


@dataclass(frozen=True, eq=False)
class Sample:
    """One candidate, or consecutive ones from an array."""

    names: list[str]
    position: int
    rows: int
    absent: list[int]  # compared columns that it lacks
    messages: list[str]
    # All its columns; or, for a table too large to hold, the means to read some.
    content: Block | Callable[[range], Block]
    identifiers: dict[str, SharedValues] = field(
        default_factory=dict
    )  # those of the original it has
    # The cells that could not be read, by column. Like `messages`, it grows as `content` is called.
    garbled: dict[str, Finding] = field(default_factory=dict)
    ignored: frozenset[str] = frozenset()  # the names given to --ignore that it alone has
    unchecked: tuple[str, ...] = ()  # its other columns that the original lacks
    entities: Units | None = None  # if the original has them
    own_identifiers: list[Identifier] = field(default_factory=list)  # if it is the holdout
    of_storage: tuple[Finding, ...] = ()  # what else it holds that nothing checks
    lengths: Array | None = None  # [candidate, column], where its columns have rows of their own
    cases: Cases | None = None  # in `paired`

    @property
    def units(self) -> Units:
        return self.entities or Units(self.rows)

    @property
    def on_gpu(self) -> bool:
        return isinstance(self.content, Block) and self.content.on_gpu

    @property
    def findings(self) -> list[Finding]:
        """What reading found. Ask once all its columns have been read."""
        return [*self.of_storage, *map(lacked_by_original, self.unchecked), *self.garbled.values()]

    def block(self, span: range) -> Block:
        return self.content.columns(span) if isinstance(self.content, Block) else self.content(span)

    def only(self, members: list[int]) -> "Sample":
        """Return some of its candidates, to measure again. They lose their positions."""
        if len(members) == len(self.names) or not isinstance(block := self.content, Block):
            return self
        names = [self.names[member] for member in members]
        return replace(self, names=names, content=replace(block, source=block.source[members]))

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


@dataclass(frozen=True)
class Reader:
    original: Original
    settings: Settings
    budget: Budget
    download: Callable[[DeviceArray], Array]  # from the GPU that the run is on
    matches_identifiers: bool = True

    def read(self, source: Source) -> Iterator[Sample | Unreadable]:
        """Yield the source's candidates. One that cannot be read costs only itself."""
        try:
            if isinstance(source.content, Cases):
                yield _of_cases(source, source.content)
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

        if self._is_grouped(source) or not self._can_score_in_place(stack, label):
            values = stack.values
            values = self.download(values) if on_gpu(values) else values
            for member, name, cells in zip(members, names, values, strict=True):
                if stack.many:
                    table = table_of(cells, stack.names, f"Candidate {name}")
                    yield self._sample(table, name, source.position(member))
                else:
                    yield from self._from_table(source, table_of(cells, stack.names, label))
        elif candidates:
            picked, extra = match_columns(self.original, label, stack.names, width)
            ignored, unchecked = self._sorted_out([(stack.names or [])[j] for j in extra])
            is_float32 = stack.is_float32 or (stack.values.dtype.char in "ef",) * width
            block = Block(
                stack.values,
                tuple(is_float32[j] for j in picked),
                None if picked == list(range(width)) else tuple(picked),
                Dialect(self.settings.missing).missing_numbers,
            )
            position, messages = source.position(stack.first), list(map(_left_out, unchecked))
            sample = Sample(names, position, rows, _absent(picked), messages, block)
            yield replace(sample, ignored=ignored, unchecked=unchecked)

    def _can_score_in_place(self, stack: Stack, label: str) -> bool:
        dtype = stack.values.dtype
        if dtype.kind not in "fiub" or self._identifiers or self.original.entity:
            return False
        if self._fills_unread_column(stack):
            return False
        for column in self.original.columns:
            if column.origin:
                return False
            if column.integers and not (dtype.kind == "f" and column.integers.leaves_floats_alone):
                return False
            if column.unit == PERCENT and not column.declared:
                return False
            if labels := column.labels:
                exact = labels.codes.astype(np.float32) == labels.codes
                if not labels.codes_are_values or (dtype.char in "ef" and not exact.all()):
                    return False
        return dtype.kind != "f" or dtype.char in "ef" or not self._has_noisy_labels(stack, label)

    def _fills_unread_column(self, stack: Stack) -> bool:
        """Tell whether a candidate has numbers where the original has none to compare."""
        for skip in never_read(self.original):
            position = Names(stack.names or self.original.names).find(skip.name)
            if position is not None and position < stack.values.shape[2]:
                values = stack.values[:, :, position : position + 1]
                if np.isfinite(self.download(values) if on_gpu(values) else values).any():
                    return True
        return False

    def _has_noisy_labels(self, stack: Stack, label: str) -> bool:
        """Tell whether labels differ by noise: a backend would not take 0.1 + 0.2 for 0.3."""
        candidates, rows, width = stack.values.shape
        if not any(column.labels for column in self.original.columns):
            return False
        picked, _ = match_columns(self.original, label, stack.names, width)
        columns = zip(self.original.columns, picked, strict=True)
        labels = {j: column.labels for column, j in columns if column.labels and j >= 0}
        at_once = max(1, self.budget.values // (2 * rows * max(1, len(labels))))
        for some in spans(range(candidates if labels else 0), at_once):
            values = stack.values[as_slice(some)][:, :, list(labels)]
            values = self.download(values) if on_gpu(values) else np.asarray(values)
            if any(known.holds_noise(values[:, :, k]) for k, known in enumerate(labels.values())):
                return True
        return False

    def _sample(
        self, table: Table, name: str, position: int, is_real: bool = False
    ) -> Sample | Unreadable:
        columns, garbled = self.original.columns, dict[str, Finding]()

        def read(span: range) -> Block:
            values, is_float32 = np.full((1, len(span), table.rows), np.nan), [False] * len(span)
            for i, j in enumerate(span):
                if picked[j] >= 0:
                    values[0, i] = cells = columns[j].read(
                        table, picked[j], self.settings, messages, None if is_real else garbled
                    )
                    is_float32[i] = cells.dtype == np.float32
                elif entities and j == len(columns) - 1 and j not in absent:
                    values[0, i] = entities.sizes[entities.of_row]
            return Block(values.transpose(0, 2, 1), tuple(is_float32))

        try:
            given = table.names if table.named else None
            picked, extra = match_columns(
                self.original, table.label, given, len(table.names), table.index
            )
            others = [table.names[j] for j in extra]
            counters = {table.names[j] for j in extra if is_row_counter(table, j)}
            ignored, unchecked = self._sorted_out(others)
            messages = [_left_out(name) for name in unchecked if not is_index_name(name)]
            messages += table.messages
            entities, absent = None, _absent(picked)
            if entity := self.original.entity:
                named = self._position(table, entity.name)
                entities, picked[-1] = entities_of(table, named, self.settings.missing), -1
                absent = _absent([*picked[:-1], -1 if named is None else named])
            fits = self.budget.columns_at_once(table.rows, table.label) >= 2 * len(columns)
            content = read(range(len(columns))) if fits else read
            units = entities or Units(table.rows)
            identifiers = self._matched_identifiers(table, units)
            own = self._own_identifiers(table, units) if is_real else []
        except InputError as error:
            return Unreadable(name, position, str(error))
        unchecked = tuple(name for name in unchecked if name not in counters)
        of_storage = () if is_real else (*table.findings, *self._unread(table))
        found = (identifiers, garbled, ignored, unchecked, entities, own, of_storage)
        return Sample([name], position, table.rows, absent, messages, content, *found)

    def _unread(self, table: Table) -> Iterator[Finding]:
        for skip in never_read(self.original):
            position = self._position(table, skip.name)
            yield from filled_but_not_read(skip, table, position, self.settings)

    def _sorted_out(self, extra: list[str]) -> tuple[frozenset[str], tuple[str, ...]]:
        """Of the columns that the original lacks, return those ignored, and the others' names."""
        names, settings = Names(extra), self.settings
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

    def _own_identifiers(self, table: Table, units: Units) -> list[Identifier]:
        """Read a real table's values in the original's columns of identifiers."""
        found = []
        for name in (identifier.name for identifier in self._identifiers):
            position, missing = self._position(table, name), self.settings.missing
            if position is not None and (own := Identifier.of(table, position, missing, units)):
                found.append(replace(own, name=name))
        return pooled(found)

    def _position(self, table: Table, name: str) -> int | None:
        """Find one of the original's columns that is not compared."""
        if table.named:
            return Names(table.names).find(name)
        data = [j for j in range(len(table.names)) if j not in table.index]
        return by_position(self.original, table.label, data).get(name)


def _of_cases(source: Source, cases: Cases) -> Sample:
    sample = Sample([source.name], source.position(), cases.rows, [], [], cases.block, cases=cases)
    if cases.is_ragged:
        return replace(sample, lengths=cases.lengths[None])
    return replace(sample, content=cases.block(range(len(cases.lengths))))


def _left_out(name: str) -> str:
    return f"Left out column {quoted(name.strip())}, which the original lacks."


def _absent(picked: list[int]) -> list[int]:
    return [column for column, position in enumerate(picked) if position < 0]
