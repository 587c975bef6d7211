"""What a backend counts by unit, where several rows belong to one. Each call takes one table."""

from typing import NamedTuple, Protocol

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.levels import CELLS
from samedist.code.unit_rows import LabelHolders, UnitRows
from samedist.core.arrays import Array
from samedist.count.encoded import Encoded

# `Steps.of` takes a column's sums as [cell, this many].
STEP_SUMS = CELLS + 3


class UnitCounts(NamedTuple):
    """How many units have a value of some kind."""

    with_value: Array  # by column
    varying: Array  # likewise, with values that differ by more than noise
    at_ends: Array  # [column, limit, end]: one at or under the low limit; at or over the high one
    labels: LabelHolders  # of the categorical columns


class Steps(NamedTuple):
    """Weighted sums over the *steps* from one row of a unit to another.

    A step *stays* if both rows are in one cell.
    """

    counts: Array  # [column, cell, next cell]
    rows: Array  # [column, cell]
    stays_squared: Array  # by column: the sum over units of their stays, squared
    stays_by_size: Array  # likewise, times their rows

    @classmethod
    def of(cls, sums: Array) -> "Steps":
        """Take [column, cell, sum]: the fields side by side. The last two are added up by cell."""
        squared, by_size = np.moveaxis(sums[:, :, CELLS + 1 :].sum(axis=1), 1, 0)
        return cls(sums[:, :, :CELLS], sums[:, :, CELLS], squared, by_size)


class UnitOps(Protocol):
    def count(self, block: Block, panel: Panel, units: UnitRows, limits: Array) -> UnitCounts:
        """Count a table's units. `limits` is [column, limit, end], and NaN is met by none."""

    def steps(
        self, encoded: Encoded, table: int, units: UnitRows, weights: Array, in_order: bool
    ) -> Steps:
        """Sum the steps from each row to its unit's next, or else to all its others, by weight."""
