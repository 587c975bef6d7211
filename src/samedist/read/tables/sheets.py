"""Chooses a workbook's sheet and saves it as CSV, in a child that loads neither NumPy nor Arrow."""

import csv
import io
import pickle
import shlex
import sys
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from samedist.core.errors import InputError, counted, listed, quoted
from samedist.core.limits import WORKBOOK_BYTES, WORKBOOK_GROWTH
from samedist.core.process_limits import address_limit
from samedist.read.tables.sheet_markup import Area, Place, read_markup

# Excel's day 0, and the first day on which its calendar is right.
_DAY_ZERO = datetime(1899, 12, 31)
_FIRST_TRUE_DAY = "1900-03-01"


class Workbook(NamedTuple):
    content: bytes
    label: str
    path: str  # as the user named it
    sheet: str | None  # as --sheet names it


class SavedSheet(NamedTuple):
    csv: bytes
    messages: list[str]
    has_percent_formats: bool
    unchecked: list[str]  # why it passes no gate


@dataclass
class _Sheet:
    name: str
    rows: dict[int, list[Any]]  # those that are not blank, by number, from column A
    columns: range  # from the first that is not blank to the last
    merged: list[Area]


def serve() -> None:
    """Answer a pickled Workbook on standard input with a SavedSheet or an InputError."""
    workbook = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":
        import resource

        cap = WORKBOOK_BYTES + WORKBOOK_GROWTH * len(workbook.content)
        cap = min(cap, address_limit() or cap)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        pickle.dump(_save(workbook), sys.stdout.buffer)
    except InputError as error:
        pickle.dump(error, sys.stdout.buffer)


def _save(workbook: Workbook) -> SavedSheet:
    label = workbook.label
    is_named = workbook.sheet is not None
    sheets, is_hidden = _load(workbook)
    sheet = _largest([s for s in sheets if is_named or not is_hidden[s.name]], sheets, workbook)
    others = [
        f"{quoted(name)} (hidden)" if is_hidden[name] else quoted(name)
        for name in (is_hidden if is_named else (s.name for s in sheets))
        if name != sheet.name
    ]
    messages = []
    unchecked = []
    if others:
        which = quoted(sheet.name) + ("" if is_named else ", its largest visible sheet")
        messages.append(f"{label}: read {which}, and not {listed(others, 20)}.")
    if others and not is_named:
        unchecked.append(
            f"Its workbook also holds {listed(others, 20)}, which nothing has checked. Delete "
            "every other sheet or, if they are safe to release, give "
            f"{_option(workbook, sheet.name)}."
        )
    markup = read_markup(workbook.content, sheet.name)
    if markup and markup.uncalculated:
        raise InputError(
            f"{label}, line {min(markup.uncalculated)[0] + 1}: a formula was never calculated. "
            "Open the workbook, recalculate all (Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in "
            "LibreOffice) and save it, or write values in place of formulas."
        )
    shown = _without_odd_percents(sheet, markup.shown) if markup else _overflowed_times(sheet)
    for (row, column), value in shown.items():
        if row in sheet.rows and column in sheet.columns:
            sheet.rows[row][column] = value
    if merged := sheet.merged or (markup.merged if markup else []):
        _fill_down(sheet, merged)
        messages.append(
            f"{label} has {counted(len(merged), 'range')} of merged cells. A range's value was "
            "read in each of its rows, in its first column."
        )
    return SavedSheet(_as_csv(sheet), messages, any(map(_is_percent, shown.values())), unchecked)


def _load(workbook: Workbook) -> tuple[list[_Sheet], dict[str, bool]]:
    """Load the sheet that is named, or else all but the blank ones. Tell which are hidden."""
    import python_calamine as calamine

    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(workbook.content))
    tables = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    is_hidden = {s.name: s.visible != calamine.SheetVisibleEnum.Visible for s in tables}
    names = list(is_hidden)
    if workbook.sheet is not None:
        names = [name for name in names if name.casefold() == workbook.sheet.casefold()]
        if tables and not names:
            raise _choose(workbook, list(is_hidden), f"but not {quoted(workbook.sheet)}")

    def load(name: str) -> _Sheet:
        try:
            found = book.get_sheet_by_name(name, load_merged_cells=True)
        except calamine.MergedCellsNotSupported:
            return _trimmed(book.get_sheet_by_name(name, load_merged_cells=False), [])
        return _trimmed(found, found.merged_cell_ranges)

    return [sheet for sheet in map(load, names) if sheet.rows], is_hidden


def _trimmed(found: Any, merged: list[Area]) -> _Sheet:
    def is_filled(cell: Any) -> bool:
        return not isinstance(cell, str) or bool(cell.strip())

    top, left = found.start or (0, 0)
    rows = {
        number: row
        for number, row in enumerate(found.to_python(preserve_errors=True), top)
        if any(map(is_filled, row))
    }
    filled = [j for j in range(found.width) if any(is_filled(row[j]) for row in rows.values())]
    columns = range(left + filled[0], left + filled[-1] + 1) if filled else range(0)
    return _Sheet(found.name, {n: [""] * left + row for n, row in rows.items()}, columns, merged)


def _largest(sheets: list[_Sheet], filled: list[_Sheet], workbook: Workbook) -> _Sheet:
    if filled and not sheets:
        raise _choose(workbook, [s.name for s in filled], "but no visible one with data")
    if not sheets:
        part = "" if workbook.sheet is None else f", sheet {quoted(workbook.sheet)},"
        raise InputError(f"{workbook.label}{part} is empty.")
    largest = max(sheets, key=lambda sheet: len(sheet.rows) * len(sheet.columns))
    if len(alike := [s.name for s in sheets if len(s.columns) == len(largest.columns)]) > 1:
        raise _choose(workbook, alike, "and any could be the table")
    return largest


def _choose(workbook: Workbook, names: list[str], problem: str) -> InputError:
    return InputError(
        f"{workbook.label} has the sheets {listed(map(quoted, names))}, {problem}. "
        f"Choose one, as in {_option(workbook, names[0])}"
    )


def _option(workbook: Workbook, name: str) -> str:
    return f"--sheet {shlex.quote(f'{workbook.path}={name}')}"


def _is_percent(value: object) -> bool:
    return isinstance(value, str) and value.endswith("%")


def _without_odd_percents(sheet: _Sheet, shown: dict[Place, Any]) -> dict[Place, Any]:
    """Keep a column's % formats only if all its numbers have one. The first may be a name."""
    odd = set()
    for j in {j for (_, j), value in shown.items() if _is_percent(value) and j in sheet.columns}:
        numbers = [number for number, row in sheet.rows.items() if type(row[j]) in (int, float)]
        if not all(_is_percent(shown.get((number, j))) for number in numbers[1:]):
            odd.add(j)
    return {at: value for at, value in shown.items() if at[1] not in odd or not _is_percent(value)}


def _overflowed_times(sheet: _Sheet) -> dict[Place, Any]:
    """Return the durations that calamine, without their format, takes for early days of 1900."""
    durations = {}
    for j in sheet.columns:
        days = {number: row[j] for number, row in sheet.rows.items() if isinstance(row[j], date)}
        if all(str(day) < _FIRST_TRUE_DAY for day in days.values()):
            for number, day in days.items():
                durations[number, j] = datetime.fromisoformat(str(day)) - _DAY_ZERO
    return durations


def _fill_down(sheet: _Sheet, merged: list[Area]) -> None:
    """Copy each range's value down. Not across, where it would make a header of a title."""
    last = max(sheet.rows)
    for (top, left), (bottom, _) in merged:
        if top in sheet.rows and left in sheet.columns:
            for row in filter(None, map(sheet.rows.get, range(top + 1, min(bottom, last) + 1))):
                if row[left] != "":  # in .ods, pandas writes ranges that reach into the next
                    break
                row[left] = sheet.rows[top][left]


def _as_csv(sheet: _Sheet) -> bytes:
    """Write each row on the line of its number. In one column, a blank is a missing value."""
    text = io.StringIO()
    columns = sheet.columns
    writer = csv.writer(text)
    line = min(sheet.rows)
    text.write("\n" * line)
    for number, row in sheet.rows.items():
        text.write(("\n" if len(columns) > 1 else '""\n') * (number - line))
        writer.writerow(map(_text, row[columns.start : columns.stop]))
        line = number + 1
    return text.getvalue().encode()


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):  # with its days, so that it is no time of day
        return f"{cell.days} days {cell - timedelta(cell.days)}"
    return str(getattr(cell, "value", cell))  # an error such as #N/A has a value
