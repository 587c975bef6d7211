"""Tells what separates a text file's cells, from its first lines."""

import csv
import re

from samedist.read.tables.header import Shape, shape_of, usual_width

# On a tie the earlier wins, since commas are the likeliest to stand inside cells.
SEPARATORS = "\t;|,"
_QUOTED_AND_SPACED = re.compile(r'"[^"]*"( "[^"]*")*')
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")


def find_separator(head: list[str]) -> str:
    lines = [line.strip(" \r\n") for line in head]
    if _is_from_write_table(lines):
        return " "
    text = "".join(head)
    marks = [mark for mark in SEPARATORS if mark in text]
    if _is_one_column_of_decimal_commas(lines):
        return ";"
    rows_split = {mark: _rows_split_evenly(head, mark) for mark in marks}
    if any(rows_split.values()):
        return max(rows_split, key=rows_split.__getitem__)
    if in_header := [mark for mark in marks if mark in head[0]]:
        return in_header[0]
    return " " if " " in lines[-1] and _has_spaced_numbers(lines) else ","


def _rows_split_evenly(head: list[str], mark: str) -> int:
    """Score a mark by how many rows have the usual number of cells, if that is more than one."""
    split = list(csv.reader(head, delimiter=mark))
    width = usual_width(split)
    rows = sum(len(row) == width for row in split)
    # A header that this mark splits settles a tie with one that only splits cells.
    in_header = mark in re.sub(r'"[^"]*"', "", head[0])
    return 2 * rows + in_header if width > 1 and (rows > 1 or in_header) else 0


def _is_from_write_table(lines: list[str]) -> bool:
    """Tell whether the names are quoted and stand between spaces, as R writes them."""
    first = next((i for i, line in enumerate(lines) if '"' in line), 0)
    if not _QUOTED_AND_SPACED.fullmatch(lines[first]):
        return False
    if '" "' in lines[first]:
        return True
    return not first and bool(re.match(r'"[^"]*" [^,;|\t]', "".join(lines[1:2])))


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    is_name = shape_of(lines[0]) is Shape.TEXT and not set(lines[0]) & set(SEPARATORS)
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
