"""What a backend does with encoded tables: makes them, and measures their pairs and rows.

Encoding keeps a few bytes of each value. `code.grids.levels` says what they mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.core.arrays import Array, DeviceArray, as_slice, offsets_of
from samedist.count.sketches import Sketches

# In a wider table, the search for near copies sees a row with one cell changed.
MOST_HASHED_COLUMNS = 32
# A row that stands more often in the original is nobody's in particular.
RARE = 4
# `multiplicities` counts up to this many equal rows, in the original and in a candidate.
MOST_IN_ORIGINAL = RARE + 2
MOST_IN_CANDIDATE = 11
# It tells rows apart by the other bits of their hashes.
SPARE_BITS = 14
FAR = 1 << 30  # the gap to a neighbour that does not exist

# Columns of which every two are a pair. They ascend.
ColumnGroup: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class BatchShape:
    """The size of a batch's codes."""

    rows: Array  # by candidate
    salts: Array  # by column: what its values are hashed with, in any order of columns; or -1
    for_rows: bool  # else it is for pairs alone
    room: int  # the bytes that the codes may take in memory; the rest waits on disk

    @property
    def size(self) -> int:
        """Return the bytes that the codes take."""
        of_rows = 8 + 8 * self.hashed_columns if self.for_rows else 0
        return len(self.rows) * int(self.rows.max()) * (2 * len(self.salts) + of_rows)

    @property
    def row_columns(self) -> Array:
        """The columns that make up a row, in the order of their salts."""
        return self.salts.argsort()[np.count_nonzero(self.salts < 0) :]

    @property
    def hashed_columns(self) -> int:
        """How many columns keep the hashes of their cells: all, or none."""
        is_narrow = np.count_nonzero(self.salts >= 0) <= MOST_HASHED_COLUMNS
        return len(self.salts) if self.for_rows and is_narrow else 0


@dataclass(frozen=True, eq=False)
class Encoded:
    """A batch's codes, where the backend computes. Past a table's rows, all cells are missing."""

    shape: BatchShape
    rows: Array | DeviceArray  # the shape's
    cells: Array | DeviceArray  # uint8 [candidate, column, row]
    levels: Array | DeviceArray  # likewise
    cell_hashes: Array | DeviceArray  # uint64 [candidate, hashed column, row]
    hashes: Array | DeviceArray  # uint64 [candidate, row], for rows: the sum of its cells'

    def only(self, candidates: range) -> "Encoded":
        """Return a view of some candidates."""
        if len(candidates) == len(self.shape.rows):
            return self
        some = as_slice(candidates)
        arrays = (self.rows, self.cells, self.levels, self.cell_hashes, self.hashes)
        shape = replace(self.shape, rows=self.shape.rows[some])
        return Encoded(shape, *(array[some] for array in arrays))

    def levels_in(self, columns: Array, candidates: Array, rows: Array) -> Iterator[Array]:
        """Yield some rows' levels, a column at a time. The codes must be on the host."""
        levels = self.levels
        _, width, pitch = levels.shape
        on_disk = not isinstance(levels, np.ndarray)
        places = candidates * (width * pitch) + rows
        for column in columns.tolist():
            line = levels[0, column, :] if on_disk else levels.reshape(-1)[column * pitch :]
            yield line.take(places)

    def split(self, rows: Array, placed: Array | DeviceArray) -> "Encoded":
        """View tables that stand side by side as so many candidates, with these rows, for pairs."""
        if len(rows) == len(self.shape.rows):
            return replace(self, shape=replace(self.shape, rows=rows), rows=placed)
        cells, levels = (a.reshape(len(rows), -1, a.shape[2]) for a in (self.cells, self.levels))
        shape = replace(self.shape, rows=rows, salts=self.shape.salts[: cells.shape[1]])
        return replace(self, shape=shape, rows=placed, cells=cells, levels=levels)


class Encoder(Protocol):
    def blank(self, shape: BatchShape) -> Encoded:
        """Allocate the codes of a batch."""

    def staged(self, blocks: list[Block], panel: Panel) -> list[Block]:
        """Move the values to where the backend computes, so that several passes need one upload."""

    def encode(self, blocks: list[Block], panel: Panel, span: range, into: Encoded) -> None:
        """Fill in the codes of some columns."""


class Pairs(NamedTuple):
    """Some pairs of columns, each of one candidate. The three arrays are of one length."""

    candidates: Array
    firsts: Array
    seconds: Array

    def pieces(self, size: int) -> list["Pairs"]:
        starts = range(0, len(self.firsts), size)
        return [Pairs(*(part[start : start + size] for part in self)) for start in starts]


class Partners(NamedTuple):
    """Arrays [candidate, column]: the largest pair distance or NaN, and the first to have it."""

    distances: Array
    columns: Array


class PairOps(Protocol):
    def working_bytes(self, columns: int, rows: int) -> int:
        """Return the memory that `distances` takes for each candidate."""

    def tables(self, original: Encoded, group: ColumnGroup) -> Any:
        """Count the cells of all pairs in a group of columns, as `distances` wants them."""

    def distances(
        self,
        tables: Any,
        encoded: Encoded,
        group: ColumnGroup,
        design_effects: Array,
        references: Array,
    ) -> Array | DeviceArray:
        """Return the `PairMeasures` as [measure, candidate, column, column], on the backend.

        `references` is each candidate's among the `tables`. The effects are [reference, column].
        """

    def partners(self, distances: Array | DeviceArray, scored: Array) -> Partners:
        """Find each `scored` column's worst partner in the group, by each measure."""

    def counts(self, encoded: Encoded, pairs: Pairs) -> Array:
        """Count rows by [pair, first's cell, second's cell]."""

    def correlations(self, encoded: Encoded, pairs: Pairs) -> Array:
        """Return Spearman's correlation of the levels, over the rows that have both, or NaN."""

    def as_block(self, encoded: Encoded, pairs: Pairs) -> Block:
        """Turn each pair into a column of `CELLS` × first's cell + second's, padding and all."""

    def replicates(self, original: Any, candidate: Any, allowances: Array) -> Array:
        """Return distances [pair, replicate], from two `Tally.cumulative` of such columns.

        `allowances` is what chance gave each pair, as observed. NaN is a replicate with no row.
        """


class DistinctRows(NamedTuple):
    """The original's distinct rows in some *comparisons*, each on all columns or all but one."""

    left_out: Array | DeviceArray  # by comparison: a column, or -1
    starts: Array | DeviceArray  # of each comparison's rows, and then the end
    hashes: Array | DeviceArray  # ascending within a comparison
    counts: Array | DeviceArray  # how often each stands, up to 255

    @classmethod
    def of(cls, left_out: list[int], distinct: list[tuple[Array, Array]]) -> "DistinctRows":
        """Join each comparison's hashes and their counts."""
        hashes, counts = zip(*distinct, strict=True)
        clipped = [times.clip(max=255).astype(np.uint8) for times in counts]
        return cls(np.array(left_out), offsets_of(clipped), *map(np.concatenate, (hashes, clipped)))


class Matched(NamedTuple):
    """A batch's rows that equal a rare row of the original."""

    counts: Array  # [comparison, candidate]
    places: Array  # if asked for, [comparison, candidate, row]: among its distinct rows, or -1


class SampledRows(NamedTuple):
    candidates: Array
    rows: Array
    hashes: Array  # without their last two bits


class Searched(NamedTuple):
    """Rows to search among. Those of one group are adjacent, and count as one neighbour."""

    levels: Any  # [0, column, place]
    starts: Array | DeviceArray | None  # of each group, and then the end; None for single rows


class SketchIndex(NamedTuple):
    """A real table, where the backend computes. A row's *look-alike* in it shares a sketch."""

    sketches: Sketches
    real: Encoded
    columns: Array
    gaps: Array | DeviceArray  # of those columns
    close_under: int  # a row is close if its gap to its look-alike is under this


class CloseRows(NamedTuple):
    """Some rows of a batch, in any order."""

    candidates: Array
    rows: Array
    gaps: Array  # to their look-alikes
    hashes: Array  # without their last two bits


class Neighbours(NamedTuple):
    """Arrays [query, neighbour], nearest first. Of equal gaps, the earlier place comes first."""

    gaps: Array
    places: Array


class RowOps(Protocol):
    def place(self, array: Array) -> Array | DeviceArray:
        """Move an array to where the backend computes."""

    def on_host(self, encoded: Encoded) -> Encoded: ...

    def level_counts(self, encoded: Encoded) -> Array:
        """Count the rows of the first table by [column, level]."""

    def matches(self, encoded: Encoded, known: DistinctRows, listing: bool) -> Matched: ...

    def multiplicities(
        self, encoded: Encoded, known: DistinctRows, comparisons: Array, candidates: Array
    ) -> Array:
        """Count the distinct rows of some candidates, each in one of the comparisons.

        The counts are [candidate, times in the original, times in the candidate].
        """

    def sample(self, encoded: Encoded, sizes: Array) -> SampledRows:
        """Choose so many of each table's rows, whatever order they are in.

        The i-th of s among m rows has place (2i + 1)·m // 2s in the order of their hashes.
        """

    def take(self, encoded: Encoded, columns: Array, candidates: Array, rows: Array) -> Any:
        """Gather some rows' levels as [0, column, place], where the backend computes."""

    def close_rows(self, encoded: Encoded, index: SketchIndex) -> CloseRows:
        """List the rows that are close to the look-alike of their first sketch that has one."""

    def nearest(
        self, queries: Any, among: Searched, gaps: Any, count: int, excluded: Array | None = None
    ) -> Neighbours:
        """Find each query's nearest rows, but none in its `excluded` group.

        `queries` are as `take` gives them, and `gaps` as `count.gaps.gap_tables` does.
        """
