"""A table's rows, arranged by unit for counting, and the units that hold each of its labels."""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, count_distinct
from samedist.core.lookup import Lookup

_ROW_BITS = 32
_LONG_RUN = 1000


class UnitRows(NamedTuple):
    """Each column's units. Columns that have the same ones share a *line* of them."""

    ids: Array  # [line, row]: numbered from 0 in each line; -1 for a row that only pads
    lines: Array  # by column
    order: Array  # the rows, unit after unit and line after line
    starts: Array  # of each unit in that order, and then the end
    spans: Array  # [column, 2]: its first unit in `starts`, and the one after its last

    @classmethod
    def of(cls, ids: Array) -> "UnitRows":
        """Arrange the rows, from each one's unit as [line, row]. Each line is one column's."""
        # Sorting each row's number under its unit is faster than a stable `argsort`.
        keys = ids.astype(np.int64) << _ROW_BITS | np.arange(ids.shape[1])
        # Tables often come sorted by unit, and only the stable sort makes use of long runs.
        has_long_runs = _LONG_RUN * np.count_nonzero(ids[:, 1:] < ids[:, :-1]) < ids.size
        keys.sort(kind="stable" if has_long_runs else None)
        rows = keys & ((1 << _ROW_BITS) - 1)
        is_first = np.diff(keys >> _ROW_BITS, prepend=-1) > 0
        numbers = np.cumsum(is_first, axis=1) - 1
        renumbered = np.empty_like(numbers)
        np.put_along_axis(renumbered, rows, numbers, axis=1)

        is_row = keys >= 0
        starts = np.flatnonzero(np.append(is_first[is_row], True))
        ends = np.append(0, np.cumsum(numbers[:, -1] + 1))
        spans = np.column_stack([ends[:-1], ends[1:]])
        return cls(renumbered, np.arange(len(ids)), rows[is_row].astype(np.uint32), starts, spans)

    @property
    def most(self) -> int:
        """The most units that a column has, but at least 1."""
        return int(np.diff(self.spans).max(initial=1))

    @property
    def rows(self) -> int:
        return int(self.ids.shape[1])

    @property
    def slots(self) -> Array:
        """Each cell's place in an array [column, 1 + `most`]. Rows that pad take the first."""
        firsts = 1 + (self.most + 1) * np.arange(len(self.lines))
        return self.ids[self.lines] + firsts[:, None]

    def only(self, columns: Array | slice) -> "UnitRows":
        return self._replace(lines=self.lines[columns], spans=self.spans[columns])


class LabelHolders(NamedTuple):
    """Each label of some columns, in any order, with how many rows and units have it."""

    columns: Array
    labels: Array
    rows: Array
    units: Array

    @classmethod
    def of(cls, values: Array, units: UnitRows) -> "LabelHolders":
        """Count them with NumPy, in values [column, row]."""
        is_present = ~np.isnan(values)
        columns = np.repeat(np.arange(len(values)), is_present.sum(axis=1))
        values = values[is_present].astype(np.float64, copy=False)
        labels = np.unique(values)
        keys = columns * float(len(labels)) + Lookup(labels)(values)
        distinct = np.unique(keys)
        places = Lookup(distinct)(keys)
        holders = count_distinct(places, units.ids[units.lines][is_present], len(distinct))
        columns, codes = np.divmod(distinct.astype(np.int64), max(1, len(labels)))
        return cls(columns, labels[codes], np.bincount(places), holders)

    @classmethod
    def joined(cls, parts: list["LabelHolders"]) -> "LabelHolders":
        nothing = cls(*np.empty((len(cls._fields), 0), np.int64))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def rare(self, columns: int) -> Array:
        """Return [column, 2]: what stands in for the counts of labels that occur once and twice."""
        rows = [
            np.bincount(self.columns, self.rows * (self.units == holders), columns) // holders
            for holders in (1, 2)
        ]
        return np.column_stack(rows).astype(np.int64)

    def most_without(self, other: "LabelHolders", columns: int) -> Array:
        """Return by column the most units that have one label which the other lacks."""
        most = np.zeros(columns, np.int64)
        is_lacked = ~np.isin(self._keys, other._keys)
        np.maximum.at(most, self.columns[is_lacked], self.units[is_lacked])
        return most

    @property
    def _keys(self) -> Array:
        """One number for each column and label."""
        return np.stack([self.columns, self.labels], axis=1, dtype=float).view(complex)[:, 0]
