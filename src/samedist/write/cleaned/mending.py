"""Changes some of a column's values, and keeps its type or its spelling."""

import re

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.core.errors import InputError
from samedist.options.settings import Settings
from samedist.read.columns.cells import ColumnError, is_text, plain, ticks_a_second
from samedist.read.columns.column import Column, dialect_of
from samedist.read.columns.dates import DAY_SECONDS
from samedist.read.columns.numbers import read_numbers
from samedist.read.table import Table
from samedist.write.cleaned.typed import values_of, with_column

_NUMBER = re.compile(r"[.,]?\d(?:[\d.,'’_ \xa0\u202f\u2009]*\d)?(?:[eE][+-]?\d+)?")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(\s*[ap]\.?m\.?)?", re.IGNORECASE)
# A cell keeps up to so many decimals that have become zeros, as in $12.00.
_KEPT_DECIMALS = 2


def with_values(
    table: Table, position: int, column: Column, values: Array, settings: Settings
) -> Table:
    """Return the table with a column that reads as `values`. A date may only lose its time.

    A cell stays as it is if it cannot be written so, as do an index and a dictionary.
    """
    cells = table.column(position)
    old = values_of(table, position, column, settings)
    is_changed = np.isfinite(old) & np.isfinite(values) & (old != values)
    if not is_changed.any() or position in table.index or pa.types.is_dictionary(cells.type):
        return table
    cells = plain(cells) if pa.types.is_string_view(cells.type) else cells

    def changed_in(rows: Array, new: pa.Array) -> Table:
        places = np.where(rows, len(cells) + np.cumsum(rows) - 1, np.arange(len(cells)))
        return with_column(table, position, pa.chunked_array([*cells.chunks, new]).take(places))

    try:
        if column.kind == "datetime":
            new = _at_midnight(cells.filter(is_changed))
        else:
            dialect = dialect_of(table, settings, None, column.decimal_mark)
            own, _, mark = read_numbers(plain(cells), dialect)
            # The table may have another unit than the original, such as % for fractions.
            ratios = np.divide(own, old, out=np.ones(len(old)), where=is_changed & (old != 0))
            numbers = (values * ratios)[is_changed] + 0.0
            new = _numbers_like(cells.filter(is_changed), numbers, mark or ".")
        found = values_of(changed_in(is_changed, new), position, column, settings)
    except (ColumnError, InputError, pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return table
    is_right = np.isclose(found, values.astype(found.dtype), rtol=1e-12, atol=1e-9)
    return changed_in(is_changed & is_right, new.filter(is_right[is_changed]))


def _at_midnight(cells: pa.ChunkedArray) -> pa.Array:
    def midnight(clock: re.Match[str]) -> str:
        return "12:00 AM" if clock[1] else re.sub(r"\d", "0", clock[0])

    if is_text(cells):
        return pa.array([_CLOCK.sub(midnight, cell, 1) for cell in cells.to_pylist()], cells.type)
    ticks = cells.cast(pa.int64()).to_numpy()
    return pa.array(ticks - ticks % (DAY_SECONDS * ticks_a_second(cells.type))).cast(cells.type)


def _numbers_like(cells: pa.ChunkedArray, numbers: Array, mark: str) -> pa.Array:
    kind = cells.type
    if is_text(cells):
        pairs = zip(cells.to_pylist(), numbers.tolist(), strict=True)
        return pa.array([_respelled(cell, number, mark) for cell, number in pairs], kind)
    if pa.types.is_duration(kind):
        return pa.array(np.rint(numbers * ticks_a_second(kind)).astype(np.int64)).cast(kind)
    return pa.array(np.rint(numbers) if pa.types.is_integer(kind) else numbers).cast(kind, False)


def _respelled(cell: str, number: float, mark: str) -> str:
    """Write another number in a cell, with its sign, unit, decimal mark and groups of digits."""
    if not (old := _NUMBER.search(cell)):
        return cell
    old_whole, _, old_decimals = re.split("[eE]", old[0])[0].partition(mark)
    digits = np.format_float_positional(abs(number), 15, fractional=False, trim="-")
    whole, _, decimals = digits.partition(".")
    if grouping := re.search(r"\D", old_whole):
        whole = f"{int(whole):,}".replace(",", grouping[0])
    if len(old_decimals) <= _KEPT_DECIMALS:
        decimals = decimals.ljust(len(old_decimals), "0")
    before = cell[: old.start()] if number else re.sub("[-−–]", "", cell[: old.start()])
    return before + whole + (mark + decimals if decimals else "") + cell[old.end() :]
