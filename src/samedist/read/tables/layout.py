"""Where a text file's table starts, what its columns are called, and on which line a row stands."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from samedist.core.errors import InputError, counted
from samedist.core.limits import MAX_CELL_BYTES, MAX_LINE_BYTES
from samedist.options.settings import Settings
from samedist.read.table import EmptyError, KnownNames, check_shape
from samedist.read.tables.header import (
    COMMENT,
    REMARK,
    Head,
    Shape,
    could_be_data,
    shape_of,
    usual_width,
)
from samedist.read.tables.text_file import TextFile, TextRecord

_HEAD_RECORDS = 50
_SAMPLED_CELLS = 2000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE | re.ASCII)
_CLEAR_DECIMAL = r"(?m)^ *-?(\d*{0}(\d\d?|\d{{4,}})|(0|\d{{4,}}){0}\d+)([eE][+-]?\d+)? *$"
_POINT_DECIMAL = re.compile(_CLEAR_DECIMAL.format(r"\."))
_COMMA_DECIMAL = re.compile(_CLEAR_DECIMAL.format(","))

# On a tie the earlier wins, since commas are the likeliest to stand inside cells.
_SEPARATORS = "\t;|,"
_QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")*')
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")


@dataclass(frozen=True)
class TextLayout:
    file: TextFile
    separator: str
    first_line: int  # of the header, or of the first row if there is none
    lines_above: int  # above the first row
    names: list[str]  # one for each cell of a row
    named: bool
    may_be_data: bool  # nothing in the first lines shows that the names are names
    decimal_mark: str | None
    spaced_quotes: bool  # as in `1, "a"`
    messages: tuple[str, ...]

    def locate(self, row: int) -> str:
        record = next(islice(self._rows(), row, None), None)
        return f"row {row + 1}" + (f" (line {record.lines.start})" if record else "")

    def fault(self, strict: bool = False) -> InputError | None:
        """Return an error for the first row that does not fit the table."""
        label = self.file.label
        line = self.lines_above + 1
        try:
            for lines, cells in self._rows(strict):
                if sum(map(len, cells)) + len(cells) > MAX_LINE_BYTES + 64 * len(self.names):
                    return InputError(f"{label}, line {lines.start}: the row is over 1 MB long.")
                if len(cells) != len(self.names):
                    return InputError(
                        f"{label}, line {lines.start}: {counted(len(cells), 'cell')}, but line "
                        f"{self.first_line} has {len(self.names)}. Look for a note outside the "
                        "table, a stray quote or separator, or a truncated file. The separator "
                        f"was taken to be {self.separator!r}; --separator sets it."
                    )
                line = lines.stop
        except csv.Error:
            return InputError(
                f"{label}, line {line}: a quote is never closed, or a cell is over the limit of "
                f"{MAX_CELL_BYTES:,} bytes."
            )
        return None

    def _rows(self, strict: bool = False) -> Iterator[TextRecord]:
        for record in self.file.records(self.separator, self.lines_above, strict):
            cells = record.cells
            if len(cells) == len(self.names) or (cells != [""] and not REMARK.match(cells[0])):
                yield record


def first_lines(file: TextFile) -> tuple[int, list[str]]:
    """Return how many lines are certainly above the table, and the first ones after those."""
    above = 0
    last = 0
    head: list[str] = []
    for number, line in enumerate(file.lines(), 1):
        if not line.strip(_SEPARATORS + " \r\n"):
            continue
        # Of a run of comments, only the last may be the header.
        if len(head) == 1 and COMMENT.match(head[0]) and COMMENT.match(line):
            above = last
            head = []
        last = number
        head.append(line)
        if len(head) == _HEAD_RECORDS:
            break
    if not head:
        raise EmptyError(f"{file.label} is empty.")
    if "\0" in head[0]:
        raise UnicodeError("it holds NUL bytes")
    return above, head


def separator_of(head: list[str], given: str | None) -> str:
    hint = _EXCEL_HINT.fullmatch(head[0])
    if hint and hint[1].isascii() and hint[1] not in '"\r':
        return given or hint[1]
    return given or _find_separator(head[1:] if COMMENT.match(head[0]) and head[1:] else head)


def find_layout(
    file: TextFile, above: int, separator: str, settings: Settings, expected: KnownNames | None
) -> TextLayout:
    """Find the table in a file. `expected` holds the original's names, for a candidate."""
    label = file.label
    messages = []
    records = list(islice(file.records(separator, above), _HEAD_RECORDS))
    if records and _EXCEL_HINT.fullmatch(separator.join(records[0].cells)):
        del records[0]
    check_shape(label, len(records), len(records[0].cells) if records else 1)
    head = Head(records, expected, settings.missing)
    # One name over R's row names and a column of text looks like a title.
    start = 0 if separator == " " and head.width == 2 and not head.typed else head.titles()
    first = records[start]
    if start or above:
        messages.append(f"{label}: left out the text above line {first.lines[0]}.")

    is_header = head.is_header(start) if settings.header is None else settings.header
    named = is_header is not False
    rows = records[start + 1 :] if named else records[start:]
    check_shape(label, len(rows), len(first.cells))
    lines_above = first.lines[-1] if named else first.lines[0] - 1
    if settings.header is None and not named:
        messages.append(
            f"{label}: line {first.lines[0]} reads like the rows below it, so it is data, and "
            "columns match by position. If it is a header, give --header."
        )
    elif settings.header is None and could_be_data(first.cells):
        messages.append(
            f"{label}: the numbers on line {first.lines[0]} were taken for column names. "
            "If they are data, give --no-header."
        )
    if named and len(rows) > 1 and head.is_units(start + 1):
        units = rows.pop(0).lines
        lines_above = units[-1]
        messages.append(f"{label}: left out line {units[0]}, which holds units.")

    names = [str(j) for j in range(len(first.cells))]
    if named:
        names = _names(first.cells, [row.cells for row in rows], separator)
        if _has_row_names(file, separator, len(names), rows):
            names = ["", *names]

    sample = [row.cells for row in rows[: 2 + _SAMPLED_CELLS // len(names)]]
    cells = "\n".join("\n".join(row) for row in (first.cells, *sample))
    if spaced_quotes := cells.startswith(' "') or '\n "' in cells:
        names = [name.strip().strip('"') for name in names]
    mark = _decimal_mark(cells, separator)
    return TextLayout(
        file,
        separator,
        first.lines[0],
        lines_above,
        names,
        named,
        is_header is None,
        mark,
        spaced_quotes,
        tuple(messages),
    )


def _names(header: list[str], rows: list[list[str]], separator: str) -> list[str]:
    """Fit the header to the rows: a trailing separator may stand on either alone."""
    names = list(header)
    width = len(rows[0])
    if names[0] == "#" and separator == " " and len(names) > width:  # from NumPy's savetxt
        del names[0]
    if width > len(names) > 1 and not any("".join(row[len(names) :]).strip() for row in rows):
        return names + [""] * (width - len(names))
    return names if "".join(names[width:]).strip() else names[:width]


def _has_row_names(file: TextFile, separator: str, named: int, rows: list[TextRecord]) -> bool:
    """Tell whether rows start with R's row names, which it leaves out of the header."""
    row_names = [row.cells[0] for row in rows]
    if any(len(row.cells) != named + 1 for row in rows) or len(set(row_names)) < len(rows):
        return False
    if separator in " \t" or row_names == [str(number + 1) for number in range(len(rows))]:
        return True
    # Else only quotes tell them from a stray separator in every row.
    return next(islice(file.lines(), rows[0].lines[0] - 1, None), "").startswith('"')


def _decimal_mark(cells: str, separator: str) -> str | None:
    if "." in cells and _POINT_DECIMAL.search(cells):
        return "."
    return "," if separator == ";" or ("," in cells and _COMMA_DECIMAL.search(cells)) else None


def _find_separator(head: list[str]) -> str:
    lines = [line.strip(" \r\n") for line in head]
    if _is_from_write_table(lines):
        return " "
    text = "".join(head)
    marks = [mark for mark in _SEPARATORS if mark in text]
    if _is_one_column_of_decimal_commas(lines):
        return ";"
    rows_split = {mark: _rows_split_evenly(head, mark) for mark in marks}
    if any(rows for rows, _ in rows_split.values()):
        return max(rows_split, key=rows_split.__getitem__)
    if in_header := [mark for mark in marks if mark in head[0]]:
        return in_header[0]
    return " " if " " in lines[-1] and _has_spaced_numbers(lines) else ","


def _rows_split_evenly(head: list[str], mark: str) -> tuple[int, bool]:
    """Score a mark by how many rows have the usual number of cells, if that is more than one."""
    split = list(csv.reader(head, delimiter=mark))
    width = usual_width(split)
    rows = sum(len(row) == width for row in split)
    # A header that this mark splits settles a tie with one that only splits cells.
    in_header = mark in re.sub(r'"[^"]*"', "", head[0])
    if width < 2 or (rows < 2 and not in_header):
        return 0, False
    return rows, in_header


def _is_from_write_table(lines: list[str]) -> bool:
    """Tell whether the names are quoted and stand between spaces, as R writes them."""
    first = next((i for i, line in enumerate(lines) if '"' in line), 0)
    if not _QUOTED_AND_SPACED.fullmatch(lines[first]):
        return False
    if '" "' in lines[first]:
        return True
    return not first and bool(re.match(r'"[^"]*" [^,;|\t]', "".join(lines[1:2])))


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    is_name = shape_of(lines[0]) is Shape.TEXT and not set(lines[0]) & set(_SEPARATORS)
    numbers = [line for line in lines[1:] if shape_of(line)] if is_name else []
    return "," in "".join(numbers) and all(map(_COMMA_NUMBER.fullmatch, numbers))


def _has_spaced_numbers(lines: list[str]) -> bool:
    """Tell whether spaces part two columns of numbers. One proves nothing: cells hold spaces."""
    first, *rows = csv.reader(lines, delimiter=" ", skipinitialspace=True)
    if len({len(row) for row in rows}) != 1 or abs(len(rows[0]) - len(first)) > 1:
        return False
    if shape_of(lines[-1]) is Shape.DATE or (len(first) == 1 and len(rows[0]) == 2):
        return False
    shapes = [set(map(shape_of, column)) - {None} for column in zip(*rows, strict=True)]
    return shapes.count({Shape.NUMBER}) >= 2
