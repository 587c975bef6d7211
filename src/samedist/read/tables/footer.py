"""Finds the rows of totals and remarks that end a text file's table."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.read.columns.cells import ColumnError, Dialect
from samedist.read.columns.numbers import read_numbers
from samedist.read.tables.header import REMARK
from samedist.read.tables.store import ColumnStore

_TOTALS = re.compile(
    r"((grand|overall) )?(tota+l(s|e|es)?|sum(me|a)?|(ins)?gesamt|итого|合計|合计|总计)\b.{0,20}"
    r"|all",
    re.IGNORECASE,
)
# A label stands at the left.
_LABELLED_COLUMNS = 50


def footer_rows(store: ColumnStore, names: list[str], missing: tuple[str, ...]) -> list[str]:
    """Describe each row below the data, from the top."""
    rows = store.rows
    while rows > 1 and _is_remark(store, rows - 1):
        rows -= 1
    remarks = ["a remark"] * (store.rows - rows)
    has_totals = rows > 1 and _holds_totals(store, names, missing, rows - 1)
    return ["totals", *remarks] if has_totals else remarks


def _is_remark(store: ColumnStore, row: int) -> bool:
    first = store.cell(row, 0)
    if not REMARK.match(first) or (store.width == 1 and not first.startswith("```")):
        return False
    return not any(store.cell(row, j).strip() for j in range(1, store.width))


def _holds_totals(store: ColumnStore, names: list[str], missing: tuple[str, ...], row: int) -> bool:
    """Tell whether only this row is labelled a total, and a number in it sums those above."""
    labels = {j: store.cell(row, j) for j in range(min(store.width, _LABELLED_COLUMNS))}
    if not any(
        _TOTALS.fullmatch(label.strip()) and pc.index(store.column(j), label).as_py() == row
        for j, label in labels.items()
    ):
        return False
    return any(
        _ends_in_its_sum(store.column(j)[: row + 1], missing)
        for j, name in enumerate(names)
        if name and any(map(str.isdigit, store.cell(row, j)))
    )


def _ends_in_its_sum(cells: pa.ChunkedArray, missing: tuple[str, ...]) -> bool:
    for mark in ".,":
        with suppress(ColumnError), np.errstate(over="ignore", invalid="ignore"):
            numbers = read_numbers(cells, Dialect(missing, decimal=mark, file_mark=mark)).values
            # A sheet rounds what it shows.
            if numbers[-1] and math.isclose(np.nansum(numbers[:-1]), numbers[-1], rel_tol=1e-3):
                return True
    return False
