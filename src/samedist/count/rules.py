"""What a backend does for rules: it marks and counts the rows that meet a condition."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from samedist.code.grids.blocks import Block
from samedist.core.arrays import Array, DeviceArray
from samedist.core.cache import Cache
from samedist.count.expressions import Check

# Mixes each value into its row's hash, which orders the rows for sampling.
HASH_FACTOR = 0x9E3779B97F4A7C15


@dataclass(frozen=True, eq=False)
class Program:
    """Checks that are run together."""

    checks: list[Check]
    columns: list[int]  # of the original: those that the blocks hold, in order
    cache: Cache = field(default_factory=Cache)  # what a backend makes of it


class Tables(NamedTuple):
    """The candidates of a batch, in a program's columns."""

    blocks: list[Block]
    rows: Array  # by candidate
    is_float32: tuple[bool, ...]  # by column: so its values have that much noise


class Breaches(NamedTuple):
    """Arrays [candidate, check]."""

    rows: Array  # in any case
    commonest: Array  # the case after the first that has most rows; the earliest, on a tie
    commonest_rows: Array
    marks: Array | DeviceArray  # with one more axis, of a bit for each row, the lowest first


class RuleOps(Protocol):
    def check(self, program: Program, tables: Tables) -> Breaches:
        """Mark and count the rows. The marks stay where the backend computes."""

    def unite(
        self, marks: Array | DeviceArray, chosen: Array, united: Array | DeviceArray | None
    ) -> tuple[Array | DeviceArray, Array]:
        """Add the marks of the `chosen` [candidate, check] to `united`, which None starts.

        Return it, and how many rows each candidate gained.
        """

    def tally(self, program: Program, table: Tables) -> list[tuple[Array, Array]]:
        """Return, for each check, the cases that one table has and the rows of each."""

    def sample(self, parts: Iterable[Array | DeviceArray], rows: int, size: int) -> Array:
        """Choose rows of a table, whatever their order. Its `parts` are arrays [column, row].

        The i-th has place (2i + 1)·rows // (2·size) in the order of the rows' hashes. Of equal
        rows, any may be chosen.
        """
