"""Tells which columns of an array of candidates can be counted as they are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.matching import match_columns
from samedist.code.original import Original
from samedist.code.uncompared import never_read
from samedist.core.arrays import Array, DeviceArray, slices
from samedist.core.memory import Budget
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.cells import Dialect
from samedist.read.columns.column import Column
from samedist.read.columns.units import PERCENT
from samedist.read.table import Stack


@dataclass(frozen=True, eq=False)
class InPlace:
    """An array of candidates, beside the original."""

    stack: Stack
    label: str
    original: Original
    settings: Settings
    budget: Budget
    to_host: Callable[[Array | DeviceArray], Array]

    @cached_property
    def matched(self) -> tuple[list[int], list[int]]:
        """Each compared column's position, or -1, and those that the original lacks."""
        width = self.stack.values.shape[2]
        return match_columns(self.original, self.label, self.stack.names, width)

    def block(self, values: Array | DeviceArray) -> Block:
        """View some of its candidates in the original's columns, the derived ones absent."""
        width = values.shape[2]
        picked = self.matched[0] + [-1] * len(self.original.derived_columns)
        is_float32 = self.stack.is_float32 or (values.dtype.char in "ef",) * width
        return Block(
            values,
            tuple(is_float32[j] for j in picked),
            None if picked == list(range(width)) else tuple(picked),
            Dialect(self.settings.missing).missing_numbers,
        )

    def columns_to_read(self) -> set[int] | None:
        """List the columns that cannot be counted as they are stored. None stands for all."""
        original = self.original
        dtype = self.stack.values.dtype
        if dtype.kind not in "fiub":
            return None
        found = {j for j, column in enumerate(original.columns) if not _is_as_stored(column, dtype)}
        found |= set(range(original.row_columns, len(original.columns)))
        labels = {j for j, column in enumerate(original.columns) if column.labels}
        is_float64 = dtype.kind == "f" and dtype.char not in "ef"
        if is_float64 and labels - found and self._has_noisy_labels():
            found |= labels
        return found

    def fills_unread_column(self) -> bool:
        """Tell whether a candidate has numbers where the original has none to compare."""
        stack = self.stack
        for skip in never_read(self.original):
            position = Names(stack.names or self.original.names).find(skip.name)
            if position is not None and position < stack.values.shape[2]:
                values = self.to_host(stack.values[:, :, position : position + 1])
                if np.isfinite(values).any():
                    return True
        return False

    def _has_noisy_labels(self) -> bool:
        """Tell whether labels differ by noise: a backend would not take 0.1 + 0.2 for 0.3."""
        candidates, rows, _ = self.stack.values.shape
        columns = zip(self.original.columns, self.matched[0], strict=False)
        labels = {j: column.labels for column, j in columns if column.labels and j >= 0}
        at_once = max(1, self.budget.values // (2 * rows * max(1, len(labels))))
        for some in slices(candidates if labels else 0, at_once):
            values = np.asarray(self.to_host(self.stack.values[some][:, :, list(labels)]))
            if any(known.holds_noise(values[:, :, k]) for k, known in enumerate(labels.values())):
                return True
        return False


def _is_as_stored(column: Column, dtype: np.dtype[Any]) -> bool:
    """Tell whether an array's numbers are on the original's scale already, in one column."""
    if column.origin or (column.unit == PERCENT and not column.declared):
        return False
    if column.integers and not (dtype.kind == "f" and column.integers.leaves_floats_alone):
        return False
    if not (labels := column.labels):
        return True
    are_exact = dtype.char not in "ef" or (labels.codes.astype(np.float32) == labels.codes).all()
    return bool(labels.codes_are_values and are_exact)
