"""A table as it was stored, before its columns are given a kind."""

import csv
import lzma
import re
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import pyarrow as pa

from samedist.core.arrays import Array, DeviceArray
from samedist.core.errors import InputError
from samedist.core.limits import MAX_COLUMNS, MAX_ROWS
from samedist.core.names import Names
from samedist.results.findings import Finding

_UNNAMED = re.compile(r"\s*|Unnamed: (\d{1,9})")
# Arrow ends a complaint about a CSV row with that row.
_QUOTED = re.compile(r"""(got \d+: ).*|(?<!\w)b?['"].*['"]""")
_COMPLAINTS = (
    *(OSError, EOFError, ValueError, zlib.error, csv.Error, pa.ArrowException),
    *(SyntaxError, tokenize.TokenError),  # a .npy header is a Python literal
    *(lzma.LZMAError, zipfile.BadZipFile),
    RuntimeError,  # deeply nested JSON, or a zip that is encrypted or packed in a rare way
)


class EmptyError(InputError):
    """A table has no rows, which only one of several parts may."""


class KnownNames(NamedTuple):
    """The original's names, which settle what the first line of a candidate is."""

    names: list[str]
    named: bool  # else they are its columns' positions


def row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    label: str  # how messages name it
    names: list[str]
    rows: int
    column: Callable[[int], pa.ChunkedArray]
    named: bool = True
    flat: bool = False  # given as a 1-D array
    index: frozenset[int] = frozenset()  # columns that are a frame's index
    messages: tuple[str, ...] = ()
    decimal_mark: str | None = None  # the one that a text file as a whole points to
    percents_are_fractions: bool = False  # a sheet stores 0.12 where it shows 12%
    locate: Callable[[int], str] = row_number
    separator: str | None = None  # of a text file
    encoding: str = "utf-8"  # that writes it back as it was, with any byte order mark
    header: tuple[str, ...] = ()  # the names as stored, before blanks and repeats were renamed
    schema: pa.Schema | None = None  # of a table that was stored with types
    holds_nested_text: bool = False  # JSON's lists and objects were not kept
    as_written: str | None = None  # a note on what `clean` makes of its kind of file
    findings: tuple[Finding, ...] = ()  # that it has as a candidate, for how it is stored
    # In a database: its rows that break a rule which needs other tables or columns, by the rule.
    broken_rows: dict[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_shape(self.label, self.rows, len(self.names))
        object.__setattr__(self, "header", self.header or tuple(self.names))
        names = _with_blanks_named(self.names)
        if len(set(map(str.strip, names))) < len(names):
            names = _numbered(names, self.index)
        object.__setattr__(self, "names", names)

    @cached_property
    def by_name(self) -> Names:
        return Names(self.names)

    def position(self, name: str, option: str = "the original") -> int:
        """Find a column, or raise an InputError that tells which option names it."""
        return self.by_name.require(name, option, self.label)

    def take(self, rows: Array) -> "Table":
        """Return some rows, which are read when their columns are."""
        return replace(
            self,
            rows=len(rows),
            column=lambda j: take(self.column(j), rows),
            locate=lambda row: self.locate(int(rows[row])),
        )

    def with_columns(self, added: Mapping[str, pa.ChunkedArray]) -> "Table":
        width = len(self.names)
        cells = list(added.values())
        return replace(
            self,
            names=[*self.names, *added],
            column=lambda j: self.column(j) if j < width else cells[j - width],
        )


def _with_blanks_named(names: list[str]) -> list[str]:
    """Call a blank third name, or pandas' `Unnamed: 2`, `column 3`. The first ones are an index."""
    blanks = list(map(_UNNAMED.fullmatch, names))
    named = list(names)
    index_columns = max(1, len(list(takewhile(bool, blanks))))
    for j, blank in enumerate(blanks):
        if blank and (position := int(blank[1] or j)) >= index_columns:
            named[j] = f"column {position + 1}"
    return named


def take(cells: pa.ChunkedArray, rows: Array) -> pa.ChunkedArray:
    # Arrow cannot take from views.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return (cells.cast(plain[cells.type]) if cells.type in plain else cells).take(rows)


def _numbered(names: list[str], index: frozenset[int]) -> list[str]:
    """Rename repeats of `x` to `x.1` and `x.2`, as pandas does."""
    taken = set(map(str.strip, names))
    repeats: dict[str, int] = {}
    numbered = list(names)
    for j, name in enumerate(map(str.strip, names)):
        if j in index:
            continue
        if name in repeats:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            numbered[j] = f"{name}.{repeats[name]}" if name else f"Unnamed: {j}"
            taken.add(numbered[j])
        repeats.setdefault(name, 1)
    return numbered


@dataclass(frozen=True, eq=False)
class Stack:
    """Tables of one size in one array [candidate, row, column], on the host or the GPU."""

    values: Array | DeviceArray
    names: list[str] | None = None
    many: bool = True  # else it was given as a single table
    flat: bool = False
    is_float32: tuple[bool, ...] | None = None  # columns that were float32 before they were joined
    first: int = 0  # the number of the first candidate, when this is part of a larger array


def check_shape(label: str, rows: int, columns: int) -> None:
    if not columns:
        raise InputError(f"{label} has no columns.")
    if not rows:
        raise EmptyError(f"{label} has no rows.")
    for count, limit, noun in ((columns, MAX_COLUMNS, "columns"), (rows, MAX_ROWS, "rows")):
        if count > limit:
            raise InputError(f"{label} has {count:,} {noun}; the limit is {limit:,}.")


def without_cells(complaint: str) -> str:
    """Shorten a library's message, and take out what it quotes of the table."""
    return _QUOTED.sub(r"\1…", " ".join(complaint.split()))[:300]


@contextmanager
def reading(label: str, form: str, *complaints: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an InputError that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (*_COMPLAINTS, *complaints) as error:
        cause = getattr(error, "strerror", None) or without_cells(str(error))
        raise InputError(f"{label} cannot be read as {form}: {cause}") from None
