"""What a backend does for the audit's attacks, beside the search for nearest rows.

Queries and levels are as `RowOps.take` gives them. No result holds a value of a searched row.
"""

from typing import Any, NamedTuple, Protocol

from samedist.code.grids.blocks import Block, Panel
from samedist.core.arrays import Array, DeviceArray


class Secrets(NamedTuple):
    columns: Array
    slack: Array  # by secret: how many levels a right guess may be off


class Fitting(NamedTuple):
    """Arrays by query: for how many columns in turn some person's row agrees with it."""

    longest: Array
    person: Array  # the lowest whose row agrees that long
    second: Array  # the longest of any other person


class AttackOps(Protocol):
    def guess(
        self, queries: Any, levels: Any, gaps: Any, secrets: Secrets, least_gaps: Array
    ) -> Array:
        """Mark [secret, query] where the row nearest in all other columns has the query's level.

        `least_gaps` are to each query's nearest row in all columns. The earlier row wins a tie.
        """

    def fit(self, queries: Any, orders: Array, levels: Any, people: Array | DeviceArray) -> Fitting:
        """Find who agrees longest with each query, in the columns of `orders[query % k]`.

        `people` is a uint32 for each searched row, where the backend computes.
        """

    def find(self, block: Block, panel: Panel, known: list[Array]) -> Array:
        """Mark which of each column's ascending values one table holds, end to end."""
