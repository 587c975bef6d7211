"""The runs of equal values in sorted columns, such as each categorical column's labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from samedist.code.grids.sorted_columns import DeviceColumns, HostColumns
from samedist.core.arrays import Array, as_padded, ranges_of, slices

VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Runs:
    """The first three are by run, with the columns end to end."""

    values: Array
    up_to: Array  # the column's values at or under it
    lengths: Array
    sizes: Array  # by column: how many runs it has

    @classmethod
    def of(cls, columns: HostColumns | DeviceColumns, wanted: Array) -> "Runs":
        """Find the runs of the `wanted` columns. The others get none."""
        if not wanted.any():
            nothing = np.empty(0, np.int64)
            return cls(np.empty(0), nothing, nothing, np.zeros(len(wanted), np.int64))
        chosen = columns.only(wanted)
        if not isinstance(chosen, HostColumns):
            chosen = chosen.to_host(in_row_order=False)
        rows = chosen.stored.shape[1]
        found = [np.empty(0, np.intp)]
        for some in slices(len(chosen.lines), max(1, VALUES_AT_ONCE // rows)):
            ascending = chosen.only(some).ascending
            is_last = ascending == ascending
            is_last[:, :-1] &= ascending[:, :-1] != ascending[:, 1:]
            found.append(np.flatnonzero(is_last) + some.start * rows)
        owners, lasts = np.divmod(np.concatenate(found), rows)
        is_first = np.diff(owners, prepend=-1) > 0
        lengths = np.where(is_first, lasts + 1, np.diff(lasts, prepend=0))
        sizes = np.zeros(len(wanted), np.int64)
        sizes[wanted] = np.bincount(owners, minlength=len(chosen.lines))
        return cls(chosen.stored[chosen.lines[owners], lasts], lasts + 1, lengths, sizes)

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def owners(self) -> Array:
        """Each run's column."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def how_many(self, marked: Array) -> Array:
        """Count each column's marked runs."""
        return np.bincount(self.owners[marked], minlength=len(self.sizes))

    def padded(self, columns: Array) -> tuple[Array, Array]:
        """Return some columns' `values` and `up_to` as [column, run], padded with NaN and 0."""
        sizes = self.sizes[columns]
        runs = ranges_of(self.starts[columns], sizes)
        width = int(sizes.max())
        values = as_padded(self.values[runs], sizes, width, np.nan)
        return values, as_padded(self.up_to[runs], sizes, width, 0)
