"""Tells titles, the header and data apart, among a text file's first records."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import dropwhile, pairwise

import pyarrow as pa

from samedist.core.names import fold
from samedist.read.columns.cells import NA_WORDS
from samedist.read.columns.keys import are_unguessable
from samedist.read.columns.units import is_unit
from samedist.read.table import KnownNames
from samedist.read.tables.text_file import TextRecord

COMMENT = re.compile(r"#(#|\s|$)|```")
# A line below or among the rows that is plainly not one of them.
REMARK = re.compile(r'"?(```|# |(sources?|notes?):|\(\d+ rows?( affected)?\))', re.IGNORECASE)
_YEARS = range(1700, 2201)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.:])\d\d?\1\d{{1,4}}([ T:.].*)?|\d\d?:\d\d|\d\d?[- ]?{_MONTH}[- ]?\d\d.*"
    rf"|{_MONTH} \d\d?,? \d{{4}}.*",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+−]?[$€£]?-?(\d[\d.,]*|[.,]\d+|inf)(e[+-]?\d+)? ?[%€]?", re.IGNORECASE)
_INTEGER = re.compile(r"\s*\d{1,18}\s*", re.ASCII)


class Shape(Enum):
    NUMBER = auto()
    DATE = auto()
    TRUTH = auto()
    TEXT = auto()


def shape_of(cell: str) -> Shape | None:
    """Return what a cell looks like, or None if it tells nothing: empty, `NA` or `?`."""
    text = cell.strip(' "').lower()
    if text in NA_WORDS or not any(map(str.isalnum, text)):
        return None
    if _DATE.fullmatch(text):
        return Shape.DATE
    if _NUMBER.fullmatch(text):
        return Shape.NUMBER
    return Shape.TRUTH if text in ("true", "false") else Shape.TEXT


def usual_width(rows: list[list[str]]) -> int:
    """Return the number of cells in most rows. A few rows of numbers outweigh any titles."""
    table = list(dropwhile(lambda row: len(row) == 1, rows))
    if 1 < len(table) < len(rows) and len({len(row) for row in table}) == 1:
        has_numbers = [Shape.NUMBER in map(shape_of, row) for row in (table[0], table[-1])]
        rows = table if has_numbers == [False, True] else rows
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


@dataclass(frozen=True)
class Head:
    records: list[TextRecord]
    expected: KnownNames | None  # when this is a candidate
    missing: tuple[str, ...]

    @cached_property
    def width(self) -> int:
        return usual_width([record.cells for record in self.records])

    @cached_property
    def _body(self) -> list[list[str]]:
        """Return the rows that are far enough down to be data."""
        rows = self._below(0)
        return rows[len(rows) // 2 :]

    @cached_property
    def typed(self) -> dict[int, Shape]:
        """Return the shapes of the columns that do not hold text, as names do."""
        typed: dict[int, Shape] = {}
        for j, column in enumerate(zip(*self._body[:9], strict=True)):
            shapes = Counter(filter(None, map(self._shape, column)))
            if shapes and (usual := shapes.most_common(1)[0][0]) is not Shape.TEXT:
                typed[j] = usual
        return typed

    def titles(self) -> int:
        """Count the records that stand above the table."""
        count = 0
        while count + 2 < len(self.records) and self._is_title(count):
            count += 1
        return count

    def is_header(self, index: int) -> bool | None:
        """Tell whether the table's first record is names or data. None if it may be either."""
        cells = self.records[index].cells
        if len(cells) != self.width or self._is_expected(index):
            return True
        values, words = self._values_and_words(cells)
        if len(self.records) == 1:
            return Shape.TEXT in map(self._shape, cells)
        if values and not words and not self._numbers_are_names(index):
            return False
        if words > values:
            return True
        return False if self._has_a_key(index) else None

    def is_units(self, index: int) -> bool:
        filled = [cell.strip() for cell in self.records[index].cells if cell.strip()]
        if not filled or not all(is_unit(cell) and cell not in self.missing for cell in filled):
            return False
        cells = self.records[index].cells
        over_numbers = [cells[j].strip() for j in self.typed if j < len(cells)]
        return any(cell.strip("-") for cell in over_numbers) or (
            over_numbers.count("-") > 1 and not any("-" in row for row in self._body)
        )

    def _has_a_key(self, index: int) -> bool:
        """Tell whether a record has an address, a UUID or a token, over a column of such."""
        columns = zip(self.records[index].cells, *self._below(index), strict=True)
        are_keys = (are_unguessable(pa.array(map(str.strip, cells))) for cells in columns)
        return any(found[0] and found[1:].any() for found in are_keys)

    def _shape(self, cell: str) -> Shape | None:
        return None if cell.strip() in self.missing else shape_of(cell)

    def _is_expected(self, index: int) -> bool:
        """Tell whether these are the original's names. Numbers must all match, not just a few."""
        cells = self.records[index].cells
        if not self.expected or len(cells) != self.width:
            return False
        names = [fold(cell) for cell in cells if cell.strip()]
        if not self.expected.named:  # pandas writes the positions, but so may a row
            positions = [name for name in names if shape_of(name) is not Shape.TEXT]
            return positions == self.expected.names and cells not in self._below(index)
        wanted = set(map(fold, self.expected.names)) - {""}
        if any(shape_of(name) is Shape.TEXT for name in wanted.intersection(names)):
            return 2 * len(wanted.intersection(names)) > len(names)
        return sorted(names) == sorted(wanted)

    def _below(self, index: int) -> list[list[str]]:
        return [cells for _, cells in self.records[index + 1 :] if len(cells) == self.width]

    def _values_and_words(self, cells: list[str]) -> tuple[int, int]:
        """Count the cells that look like their column, and those that do not."""
        shapes = [(self._shape(cells[j]), usual) for j, usual in self.typed.items()]
        alike = [shape is usual for shape, usual in shapes if shape]
        return sum(alike), len(alike) - sum(alike)

    def _is_title(self, index: int) -> bool:
        (lines, cells), following, third = self.records[index : index + 3]
        if self._is_expected(index) or self._is_expected(index + 1):
            return not self._is_expected(index)
        filled = sum(bool(cell.strip()) for cell in cells)
        is_comment = bool(COMMENT.match(cells[0])) and cells[0].strip() != "#"
        stands_apart = following.lines.start > lines.stop and (
            third.lines.start == following.lines.stop
        )
        if filled == len(cells) == self.width and not is_comment and not stands_apart:
            return False
        if not self.typed:
            unnamed_first = len(cells) == self.width and not cells[0].strip()
            is_narrow = 2 * filled <= self.width or len(cells) + 1 < self.width
            return is_comment or (is_narrow and not unnamed_first)
        if len(cells) == self.width and self._looks_like_a_row(index):
            return False
        is_over_an_index = len(cells) == self.width and not cells[0] and bool(cells[-1])
        could_be_names = 2 * filled > self.width or is_over_an_index
        if could_be_names and len(following.cells) == self.width:
            values, words = self._values_and_words(following.cells)
            if values and not words:  # even if they happen to be 0, 1, 2
                return False
        # Names are the last thing above the data.
        return not self._looks_like_a_row(index + 1) and not self.is_units(index + 1)

    def _looks_like_a_row(self, index: int) -> bool:
        cells = self.records[index].cells
        above = self.records[index - 1].cells
        if len(cells) != self.width:
            return False
        values, words = self._values_and_words(cells)
        if not values:
            # A row whose numbers are all missing, or a title that is padded with separators.
            return not words and index > 0 and 2 * sum(map(bool, above)) > self.width
        years = sum(int(cell) in _YEARS for cell in cells if _INTEGER.fullmatch(cell))
        is_word_and_years = words and years >= values > 1
        return values >= words and not is_word_and_years and not self._numbers_are_names(index)

    def _numbers_are_names(self, index: int) -> bool:
        """Tell whether the record's numbers name columns: 0, 1, 2, years, or a matrix's scale."""
        cells = self.records[index].cells
        rows = self._below(index)
        if self.expected and not self.expected.named:
            return False
        if not cells[0] and _heads_a_matrix(cells[1:], [row[0] for row in rows]):
            return True
        places = [j for j, cell in enumerate(cells) if shape_of(cell) not in (Shape.TEXT, None)]
        if not (numbers := _ascending([cells[j] for j in places])):
            return False
        alike = [_ascending([row[j] for j in places]) for row in rows]
        if all(number in _YEARS for number in numbers):
            return 2 * sum(bool(row) and row[0] in _YEARS for row in alike) <= len(rows)
        if len(numbers) > 2 and numbers[0] < 2 and numbers[-1] - numbers[0] < len(numbers):
            return True
        if Shape.TEXT in map(shape_of, cells):
            return False
        is_odd = len(numbers) > 1 and 2 * sum(map(bool, alike)) <= len(rows)
        return numbers in ([0], [0, 1]) or (is_odd and not self.expected)


def could_be_data(names: list[str]) -> bool:
    """Tell whether a header holds only integers, and not the 0, 1, 2 or years of tools."""
    numbers = _ascending(names)
    is_usual = len(numbers) > 2 and numbers[-1] == len(numbers) - 1
    return not is_usual and not all(number in _YEARS for number in numbers)


def _ascending(cells: list[str]) -> list[int]:
    """Return the cells' numbers, or none unless they are ascending integers."""
    numbers = list(map(int, cells)) if all(map(_INTEGER.fullmatch, cells)) else []
    return numbers if all(a < b for a, b in pairwise(numbers)) else []


def _heads_a_matrix(top: list[str], left: list[str]) -> bool:
    """Tell whether an empty corner has row numbers below it, or a scale beside it."""
    if left == list(map(str, range(len(left)))):
        return True
    try:
        scale = list(map(float, top))
    except ValueError:
        return False
    return len(scale) > 3 and sorted(set(scale)) in (scale, scale[::-1])
