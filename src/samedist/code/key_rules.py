"""The rules of keys: that one never repeats, and that it is never empty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.read.columns.cells import Dialect, Distinct, is_text, nan_as_null, tidy
from samedist.read.columns.column import comparable_cells
from samedist.read.table import Table


class KeyFaults(NamedTuple):
    """The rows of one table that break the rules of a key."""

    repeats: Array  # each has the value of an earlier row
    empties: Array

    @classmethod
    def of(cls, table: Table, positions: list[int], missing: tuple[str, ...]) -> "KeyFaults":
        """Read some columns as a database would: keys that differ only in case are distinct."""
        distinct, *others = (_distinct(table, position, missing) for position in positions)
        for other in others:
            has_null = (distinct.index == len(distinct.values)) | (other.index == len(other.values))
            both = distinct.index.astype(np.int64) * len(other.values) + other.index
            distinct = Distinct.of(pa.chunked_array([pa.array(both, mask=has_null)]))
        is_empty = distinct.index == len(distinct.values)
        # Values are numbered as they first appear, so each new one raises the greatest so far.
        greatest = np.maximum.accumulate(np.where(is_empty, -1, distinct.index))
        is_new = np.diff(greatest, prepend=-1) > 0
        return cls(np.flatnonzero(~is_new & ~is_empty), np.flatnonzero(is_empty))


def _distinct(table: Table, position: int, missing: tuple[str, ...]) -> Distinct:
    with comparable_cells(table, position) as cells:
        cells = nan_as_null(cells)
        if missing or is_text(cells):
            cells = tidy(cells.cast(pa.large_string()), Dialect(missing))
    return Distinct.of(cells)


@dataclass(frozen=True)
class KeyRule:
    columns: tuple[str, ...]
    of_repeats: bool  # or else of empty cells
    # Whether one row breaks it. If not, the original may have kept it by luck.
    is_strict: bool
    is_declared: bool  # so a candidate must have the columns
