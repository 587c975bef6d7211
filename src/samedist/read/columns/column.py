"""One compared column: its kind, and how any table's cells become its numbers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.errors import InputError, quoted
from samedist.core.thresholds import MOST_WORDS_FOR_MISSING
from samedist.options.settings import Settings
from samedist.read.columns import units
from samedist.read.columns.cells import (
    ColumnError,
    Dialect,
    is_comparable,
    is_text,
    plain,
)
from samedist.read.columns.dates import DAY_SECONDS, NANOS, Instants, read_instants
from samedist.read.columns.labels import Cells, Labels
from samedist.read.columns.large_integers import LargeIntegers
from samedist.read.columns.numbers import ZEROS_ADVICE, first_code, read_numbers
from samedist.read.table import Table
from samedist.results.findings import Finding
from samedist.results.metrics import Kind

# Beyond every range, so that it counts against the candidate, where NaN might pass for missing.
_WRONG_VALUE = np.inf


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind
    declared: bool  # the kind was given, not inferred
    labels: Labels | None = None
    origin: tuple[int, int] | None = None  # the original's earliest instant
    date_format: str | None = None
    unit: str | None = None
    decimal_mark: str | None = None  # as the original's cells show it
    integers: LargeIntegers | None = None

    @property
    def origin_days(self) -> float:
        """The origin in days since 1970, or NaN."""
        return (self.origin[0] + self.origin[1] / NANOS) / DAY_SECONDS if self.origin else np.nan

    def read(
        self,
        table: Table,
        position: int,
        settings: Settings,
        messages: list[str],
        garbled: dict[str, Finding] | None,
    ) -> Array:
        """Return a candidate's column as floats, with NaN for missing.

        Garbled cells are told in `garbled`, by column. Where that is None, the table is real: they
        are refused, and not quoted.
        """
        dialect = dialect_of(table, settings, self.date_format, self.decimal_mark)
        with naming(table, self.name, may_quote=garbled is not None):
            stored = table.column(position)
            cells = plain(stored)
            is_duration = pa.types.is_duration(stored.type)
            if cells.null_count == len(cells):
                return np.full(len(cells), np.nan)
            _require_comparable(cells)
            if self.labels:
                if (codes := self.labels.encode_as_spelled(cells)) is not None:
                    return codes
                keyed = Cells.of(cells, dialect)
                notes = self.labels.doubts(keyed, not settings.missing, not self.declared)
                messages += [f"{table.label}, column {quoted(self.name)}: {note}" for note in notes]
                return self.labels.encode(keyed)
            if garbled is None:
                return self._values(cells, is_duration, dialect)
            values, rows = _read_garbled(cells, lambda c: self._values(c, is_duration, dialect))
        if len(rows):
            text = (
                f"{self.name}: {len(rows):,} cells are garbled, the first in "
                f"{table.locate(int(rows[0]))}, and count as wrong values."
            )
            garbled[self.name] = Finding("garbled", None, text, (self.name,), len(rows), fails=True)
        return values

    def _values(self, cells: pa.ChunkedArray, is_duration: bool, dialect: Dialect) -> Array:
        if self.origin:
            if is_duration and 0 <= self.origin[0] < DAY_SECONDS:  # against times of day
                return Instants.of_seconds(cells.to_numpy()).days_since(self.origin)
            return read_instants(cells, dialect).days_since(self.origin)
        if self.unit == units.DURATION and pa.types.is_time(cells.type):
            cells = cells.cast(pa.large_string())
        numbers = read_numbers(cells, dialect)
        if is_text(cells) and not self.declared and (row := first_code(cells)) is not None:
            problem = "has leading zeros, like a label, but the original holds numbers."
            quoting = f"{quoted(cells[row].as_py())} {problem} {ZEROS_ADVICE}"
            raise ColumnError(f"the cell {problem} {ZEROS_ADVICE}", row, quoting=quoting)
        values = self._converted(numbers.values, units.DURATION if is_duration else numbers.unit)
        return self.integers.encode(cells, values) if self.integers else values

    def _converted(self, values: Array, unit: str | None) -> Array:
        if unit == self.unit:
            return values
        if {unit, self.unit} == {units.PERCENT, units.FRACTION}:
            return values / 100 if unit == units.PERCENT else values * 100
        if unit in units.SECONDS_IN and self.unit in units.SECONDS_IN:
            return values * units.SECONDS_IN[unit] / units.SECONDS_IN[self.unit]
        if unit and self.unit:
            raise ColumnError(
                f"it is in {quoted(unit)}, but the original is in {quoted(self.unit)}. Convert "
                "it or, if the column holds labels, use --categorical."
            )
        if units.PERCENT in (unit, self.unit) and not self.declared and np.nan_to_num(values).any():
            raise ColumnError(
                f"only {'this table' if unit else 'the original'} has % signs, and 12% could be "
                "12 or 0.12. If the other table holds 0.12, write both alike or, if it is an .xls "
                "or .xlsb that shows 12%, save it as .xlsx. If it holds 12, use --numeric."
            )
        return values


def first_reading(column: Column, cells: pa.ChunkedArray, dialect: Dialect) -> tuple[Column, Array]:
    """Read the original's cells, which fix the column's labels, origin or unit."""
    _require_comparable(cells)
    if column.kind == "numeric":
        return _first_numbers(column, cells, dialect)
    if column.kind == "datetime":
        instants = read_instants(cells, dialect)
        origin = instants.earliest() if instants.present.any() else (0, 0)
        return replace(column, origin=origin), instants.days_since(origin)
    keyed = Cells.of(cells, dialect)
    labels = Labels.of(keyed)
    codes = labels.encode(keyed) if labels.keys else np.full(len(cells), np.nan)
    return replace(column, labels=labels), codes


def _first_numbers(
    column: Column, cells: pa.ChunkedArray, dialect: Dialect
) -> tuple[Column, Array]:
    values, unit, mark = read_numbers(cells, dialect)
    if not mark and is_text(cells) and (dialect.file_mark == "." or _shows_a_point(cells)):
        mark = "."
    integers = LargeIntegers.of(cells, values)
    column = replace(column, unit=column.unit or unit, decimal_mark=mark, integers=integers)
    return column, integers.encode(cells, values) if integers else values


def _shows_a_point(text: pa.ChunkedArray) -> bool:
    """Tell whether a cell has a point after its first character: a lone one means missing."""
    places = pc.find_substring(text[:1000], ".")
    return bool(pc.any(pc.greater(places, 0)).as_py())


def dialect_of(
    table: Table, settings: Settings, date_format: str | None, original_mark: str | None = None
) -> Dialect:
    formats = tuple(filter(None, (settings.date_format, date_format)))
    return Dialect(
        settings.missing,
        formats,
        settings.decimal,
        table.decimal_mark,
        original_mark,
        table.percents_are_fractions,
    )


@contextmanager
def comparable_cells(table: Table, position: int) -> Iterator[pa.ChunkedArray]:
    """Yield a column's plain cells, `naming` any fault in them, such as a type of lists."""
    with naming(table, table.names[position]):
        cells = plain(table.column(position))
        _require_comparable(cells)
        yield cells


def _require_comparable(cells: pa.ChunkedArray) -> None:
    if not is_comparable(cells):
        raise ColumnError(f"values of type {cells.type} cannot be compared.")


@contextmanager
def naming(table: Table, column: str, may_quote: bool = False) -> Iterator[None]:
    """Turn a fault in a column into an InputError that says where it is."""
    try:
        yield
    except (ColumnError, pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError) as error:
        where = ""
        if isinstance(error, ColumnError):
            problem = error.quoting if may_quote else str(error)
            where = "" if error.row is None else f", {table.locate(error.row)}"
        elif may_quote:
            problem = str(error)
        else:  # a library's own words may show a cell too
            problem = (
                "a cell is damaged or out of range for its type. --ignore leaves a column out."
            )
        raise InputError(f"{table.label}{where}, column {quoted(column)}: {problem}") from None


def _read_garbled(
    cells: pa.ChunkedArray, read: Callable[[pa.ChunkedArray], Array]
) -> tuple[Array, Array]:
    """Return the values, with _WRONG_VALUE where `read` refuses a cell, and the rows of those.

    The refusal stands if they have few spellings, or if no more cells are readable than not.
    """
    garbled = np.zeros(len(cells), bool)
    readable = cells
    first_error = None
    while True:
        try:
            values = read(readable)
            break
        except ColumnError as error:
            if error.garbled is None:
                raise
            first_error = first_error or error
            garbled = garbled | error.garbled
            readable = pc.if_else(pa.array(garbled), pa.scalar(None, cells.type), cells)
            if 2 * garbled.sum() >= len(cells) - cells.null_count:
                raise first_error from None
    rows = np.flatnonzero(garbled)
    if first_error:
        is_few = len(cells.take(rows).unique()) <= MOST_WORDS_FOR_MISSING
        if is_few or len(rows) >= np.count_nonzero(~np.isnan(values)):
            raise first_error
        values = np.where(garbled, _WRONG_VALUE, values)
    return values, rows
