"""Columns that no file has: each is made from a table's own cells, and compared like any other.

They follow the columns of a row, and take no part in the search for copies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pyarrow as pa

from samedist.code.units import Units
from samedist.core.arrays import Array


class Ingredients(NamedTuple):
    """What one table, real or not, gives to make a column from."""

    units: Units
    values: Callable[[int], Array]  # a compared column by its place, as numbers in row order
    cells: Callable[[str], pa.ChunkedArray]  # any column by the original's name, as it was stored


class DerivedColumn(Protocol):
    """How to make a numeric column. It is pickled with the original, to reach a cluster."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str:
        """What a result calls such columns, and words their findings by."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The original's columns that it needs. A candidate that lacks one lacks this too."""

    def values(self, table: Ingredients) -> Array:
        """Return a number for each row, or NaN."""


@dataclass(frozen=True)
class RowsPerUnit:
    """How many rows have each row's value of the column that names the units."""

    key: str
    kind = "size"

    @property
    def name(self) -> str:
        return f"rows per {self.key}"

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.key,)

    def values(self, table: Ingredients) -> Array:
        return table.units.sizes[table.units.of_row]
