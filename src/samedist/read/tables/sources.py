"""Turns whatever was given as `candidates` into named sources, without reading them."""

import copy
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from samedist.core.errors import InputError, counted
from samedist.core.files import identity
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.keys import is_index_name
from samedist.read.table import KnownNames, Stack, Table
from samedist.read.tables import paths
from samedist.read.tables.files import open_file
from samedist.read.tables.frames import (
    drained,
    from_array,
    is_array,
    is_column,
    is_frame,
    is_scalar,
    open_object,
)
from samedist.read.tables.gpu_arrays import Intake
from samedist.read.tables.partitioned import open_parts, part_files, refuse_stale
from samedist.read.tables.stored import STANDARD_INPUT, Piped, as_unicode, is_pipe

_MEMBER_BITS = 32
# How many times its own size it takes to read a file.
_GROWTH = 3
_GROWTH_IF_PACKED = 12


@dataclass(frozen=True, eq=False)
class Source:
    """One file or object. It may hold many candidates: an array of tables, or groups of rows."""

    number: int
    name: str
    label: str
    content: Any
    alone: bool = False  # the only source, so its members' names need no prefix
    is_real: bool = False  # the original or the holdout, which is one table

    def open(
        self, settings: Settings, room: int, expected: KnownNames | None = None
    ) -> Table | Stack:
        """Open it. `expected` holds the original's names, which help to find a file's header."""
        if isinstance(self.content, Table | Stack):
            return self.content
        if isinstance(self.content, Path):
            refuse_stale(self.content, self.label)
        opened: Table | Stack
        if isinstance(self.content, Path) and os.path.isdir(self.content):
            opened = open_parts(self.content, self.label, settings, room, expected)
        elif isinstance(self.content, Path | Piped):
            opened = open_file(self.content, self.label, settings, room, expected)
        else:
            opened = open_object(self.content, self.label)
        if expected and isinstance(opened, Table) and opened.named:
            return _named_by_position(opened, expected, settings.group_by)
        return opened

    def position(self, member: int = 0) -> int:
        """Return a key that orders candidates as they were given, whichever finishes first."""
        return (self.number << _MEMBER_BITS) + member

    def member_names(self, members: Iterable[object]) -> list[str]:
        return list(map(str, members)) if self.alone else [f"{self.name}/{m}" for m in members]

    @cached_property
    def size(self) -> int:
        """Estimate the bytes that reading it takes."""
        if isinstance(self.content, Piped):
            return _GROWTH * self.content.held.size
        if isinstance(self.content, Path):
            with suppress(OSError):  # opening it will tell what is wrong
                files = part_files(self.content) if self.content.is_dir() else [self.content]
                return sum(map(_size_when_read, files))
        content = self.content.values if isinstance(self.content, Stack) else self.content
        if isinstance(content, Mapping):
            return sum(8 * len(column) for column in content.values() if is_column(column))
        if hasattr(content, "shape"):
            return 8 * math.prod(content.shape)
        return getattr(content, "nbytes", 8)


def _named_by_position(table: Table, expected: KnownNames, group_by: str | None) -> Table:
    """Give a table the original's names, if it has none of them, and one of the two has 0, 1, 2."""
    wanted = [name for name in expected.names if not is_index_name(name)]
    apart = {*table.index, *table.by_name.alike(group_by)} if group_by else table.index
    places = [j for j, name in enumerate(table.names) if j not in apart and not is_index_name(name)]
    own = [table.names[j].strip() for j in places]
    if not (_are_positions(wanted) or _are_positions(own)) or any(map(Names(own).alike, wanted)):
        return table
    if len(own) != len(wanted):
        raise InputError(
            f"{table.label} has {counted(len(own), 'column')} and the original has "
            f"{len(wanted)}. Without names, they must match in number."
        )
    names = list(table.names)
    for j, name in zip(places, wanted, strict=True):
        names[j] = name
    messages = table.messages
    if expected.named:
        whose = "the original's" if _are_positions(wanted) else "its"
        messages += (f"{table.label}: columns match by position, as {whose} names are 0, 1, ….",)
    header = (*table.header, *table.names[len(table.header) :])
    return replace(table, names=names, header=header, messages=messages)


def _are_positions(names: list[str]) -> bool:
    return bool(names) and all(name.strip() == str(j) for j, name in enumerate(names))


def source_number(position: int) -> int:
    """Return the number of the source that a candidate's position lies in."""
    return position >> _MEMBER_BITS


def _size_when_read(file: Path) -> int:
    is_packed = file.suffix.lower() not in (".csv", ".tsv", ".npy", ".feather")
    return file.stat().st_size * (_GROWTH_IF_PACKED if is_packed else _GROWTH)


def _file_source(number: int, name: str, path: Path, alone: bool = False) -> Source:
    """Return a file's source. A pipe is drained here: a source may be opened twice, or remotely."""
    label = "Standard input" if str(path) == STANDARD_INPUT else as_unicode(str(path))
    return Source(number, name, label, Piped.drain(path, label) if is_pipe(path) else path, alone)


def real_source(table: Any, role: str, intake: Intake) -> Source:
    """Return the source of the original or the holdout, which must each be one table."""
    if paths.is_path(table):
        path = Path(paths.local(table))
        return replace(_file_source(0, as_unicode(paths.stem(path)), path), is_real=True)
    label = f"The {role}"
    return Source(0, role, label, intake.take(drained(table, label)), is_real=True)


@dataclass
class Candidates:
    """The candidates' sources. An iterator that the user gave advances only as they are taken."""

    given: Any
    flat: bool  # the original is 1-D
    intake: Intake
    not_candidates: list[Path]
    messages: list[str] = field(default_factory=list)
    # Those given, and the tables found by them. An iterator's are known only once they are taken.
    inputs: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._taken = set(map(identity, self.not_candidates))
        self._uses: Counter[str] = Counter()
        self._depths: dict[Path, int] = {}
        entries = self._entries()
        self._sources: list[Source] | None = None
        if entries is not None:
            entries = [file for entry in entries for file in self._expanded(*entry)]
            short = paths.short_names(self._depths)
            self._sources = []
            for number, (name, content) in enumerate(entries, 1):
                if name is None and isinstance(content, Path):
                    name = short[content]
                self._sources.append(self._source(number, name, content, len(entries) == 1))

    @property
    def files(self) -> list[Path]:
        return [s.content for s in self._sources or () if isinstance(s.content, Path)]

    @property
    def count(self) -> int | None:
        """Return how many candidates there seem to be, if that is known."""
        if self._sources is None:
            return None
        return sum(
            len(source.content.values) if isinstance(source.content, Stack) else 1
            for source in self._sources
        )

    def __iter__(self) -> Iterator[Source]:
        if self._sources is not None:
            yield from self._sources
            return
        entries = (file for table in self.given for file in self._expanded(None, table))
        for number, (_, content) in enumerate(entries, 1):
            name = None
            if isinstance(content, Path):
                name = paths.short_names({content: self._depths[content]})[content]
            yield self._source(number, name, _snapshot(content), alone=False)

    def _entries(self) -> list[tuple[str | None, Any]] | None:
        """Return each thing that was given with its name, if any, or None for an iterator."""
        given = self.given
        if given is None:
            return []
        if isinstance(given, Mapping):
            if given and not self.flat and all(map(is_column, given.values())):
                return [(None, given)]
            return [(str(name), table) for name, table in given.items()]
        if isinstance(given, list | tuple):
            return [(None, table) for table in ([given] if self._is_one_table(given) else given)]
        if paths.is_path(given) or is_frame(given) or is_array(given) or is_column(given):
            return [(None, given)]
        if isinstance(given, Iterable):
            return None
        raise InputError(f"The candidates are of type {type(given).__name__}, not tables.")

    def _is_one_table(self, items: list[Any] | tuple[Any, ...]) -> bool:
        if not items:
            return False
        first = items[0]
        if isinstance(first, str) and self.flat:
            return not (paths.is_table_file(first) or (os.sep in first and os.path.isdir(first)))
        if isinstance(first, list | tuple):
            return not self.flat and is_column(first)
        return is_scalar(first) and not paths.is_path(first)

    def _expanded(self, name: str | None, table: Any) -> list[tuple[str | None, Any]]:
        if not paths.is_path(table):
            return [(name, table)]
        files = paths.find_tables(table, self._taken, self.messages)
        self._depths |= files
        self.inputs += [paths.as_input(table), *files]
        if name is None or len(files) == 1:
            return [(name, file) for file in files]
        return [(f"{name}/{short}", file) for file, short in paths.short_names(files).items()]

    def _source(self, number: int, name: str | None, content: Any, alone: bool) -> Source:
        name = str(number - 1) if name is None else as_unicode(name)
        while self._uses[name]:
            self._uses[name] += 1
            name = f"{name}#{self._uses[name]}"
        self._uses[name] = 1
        if isinstance(content, Path):
            return _file_source(number, name, content, alone)
        label = f"Candidate {name}"
        content = self.intake.take(drained(content, label))
        if is_array(content) and len(content.shape) in (2, 3):
            stack = from_array(content, label)
            if isinstance(stack, Stack):
                content = as_candidates(stack, self.flat and (alone or content.shape[1] > 1))
        return Source(number, name, label, content, alone)


def as_candidates(stack: Stack, flat: bool) -> Stack:
    """Take a 2-D array as [candidate, value] if the original is 1-D."""
    if flat and not stack.many and not stack.flat:
        return replace(stack, values=stack.values[0][:, :, None], many=True)
    return stack


def _snapshot(table: Any) -> Any:
    """Copy a table, since an iterator may refill its buffer while the table waits in a batch."""
    if isinstance(table, Mapping):
        return {name: _snapshot(column) for name, column in table.items()}
    if isinstance(table, list):
        return copy.deepcopy(table)
    for method in ("copy", "clone"):
        if hasattr(table, method) and not isinstance(table, Path):
            return getattr(table, method)()
    return table
