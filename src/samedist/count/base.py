"""What a backend takes and gives. NumPy and CUDA each implement all of it."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from samedist.code.grids.blocks import Block, Panel
from samedist.code.grids.gathering import Gathering
from samedist.code.units import Units
from samedist.core.arrays import Array, DeviceArray, offsets_of
from samedist.core.memory import Budget
from samedist.count.attacks import AttackOps
from samedist.count.by_unit import UnitOps
from samedist.count.encoded import Encoder, PairOps, RowOps
from samedist.count.measures import Contrast, Measures
from samedist.count.rules import RuleOps

# Replicates are laid out in groups of this many, one 128-bit load of byte weights.
REPLICATE_GROUP = 16
MAX_STRETCH = 64
# A Philox block is four 64-bit words, and each gives two random numbers.
NUMBERS_PER_BLOCK = 8


class Draw(NamedTuple):
    """`size` of `rows` rows in each replicate, from the Philox stream with this key."""

    key: tuple[int, int]
    rows: int
    size: int
    replace: bool
    # Whose rows share a weight. They are then what `rows` and `size` count.
    units: Units | None = None

    @property
    def weight_type(self) -> type[np.unsignedinteger[Any]]:
        # With a mean weight of at most 1, a stretch sums to 256 with a chance under 1e-70.
        # Rows of one unit share their weight. With up to five of them, it is under 1e-14.
        are_few = not self.replace or not self.units or self.units.largest <= 5
        return np.uint8 if self.size <= self.rows and are_few else np.uint32

    @property
    def sources(self) -> Array | None:
        """Each row's place among the drawn weights, and then the 0's; None for single rows."""
        if not self.units or self.units.are_rows:
            return None
        return np.append(self.units.of_row, self.rows)


class Ordered(NamedTuple):
    """A table's sorted values and their rows, both [column, length].

    `length` is a multiple of `stretch`. After a column's values come NaN, and the row
    number `rows`, whose weight is always 0.
    """

    ascending: Any
    order: Any
    rows: int
    stretch: int


class Frame(NamedTuple):
    """The edges and tree depths that all replicates of a pair share. Depth 0 means no tree."""

    edges: Any  # every column's, each ending in +inf
    edge_offsets: Any
    edge_columns: Any
    depths: Any
    depth: int

    @classmethod
    def of(cls, edges: list[Array], depths: Array) -> "Frame":
        closed = [np.append(column, np.inf) for column in edges]
        offsets = offsets_of(closed)
        columns = np.repeat(np.arange(len(edges), dtype=np.int64), np.diff(offsets))
        deepest = max(1, int(depths.max()))
        return cls(np.concatenate(closed), offsets, columns, depths.astype(np.int64), deepest)

    def on(self, backend: "Backend") -> "Frame":
        """Move it to where a backend computes."""
        edges, offsets, columns, depths = map(backend.rows.place, self[:-1])
        return Frame(edges, offsets, columns, depths, self.depth)


class Tally(NamedTuple):
    """Cumulative counts [edge, replicate] and trees [column, slot, replicate]."""

    cumulative: Any
    trees: Any
    observed: bool  # of the data as it is: the first replicate stands for all


class Resampler(Protocol):
    """Counts replicates under weights [row, replicate], which have one more row that is all 0."""

    def arrange(self, block: Block, panel: Panel) -> Ordered:
        """Sort each column of a block that holds one candidate."""

    def pool(self, first: Ordered, second: Ordered) -> Ordered:
        """Merge two tables, numbering the second's rows after the first's."""

    def weights(self, draw: Draw, replicates: range) -> Any: ...

    def tally(self, ordered: Ordered, frame: Frame, weights: Any = None) -> Tally:
        """Find each replicate's counts and trees. Without weights, every row counts once."""

    def tally_both(self, ordered: Ordered, frame: Frame, chosen: Any) -> tuple[Tally, Tally]:
        """Tally the rows with weight 0, and those with weight 1."""

    def contrast(
        self, pair: tuple[Tally, Tally], frame: Frame, observed: tuple[Tally, Tally] | None = None
    ) -> Contrast:
        """Measure the distances between two tallies.

        Without `observed`, deviations mean nothing.
        """


class Backend(Protocol):
    name: str
    cuda_device: str  # as other libraries name it: "cpu", or such as "cuda:1"
    place: object  # equal for backends that can use each other's arrays
    # How many batches, and how many chunks of replicates, to have under way at once.
    concurrent_batches: int
    gaps_a_step: int  # between values, that a search of nearest rows adds up before it reports
    concurrent_chunks: int

    @property
    def resampler(self) -> Resampler: ...

    @property
    def encoder(self) -> Encoder: ...

    @property
    def pairs(self) -> PairOps: ...

    @property
    def rows(self) -> RowOps: ...

    @property
    def rules(self) -> RuleOps: ...

    @property
    def attacks(self) -> AttackOps: ...

    @property
    def units(self) -> UnitOps: ...

    def budget(self, limit: int | None) -> Budget: ...

    def stream(self) -> AbstractContextManager[Any]:
        """Run the work inside in order on this thread, and finish it on leaving."""

    def lasting(self) -> AbstractContextManager[Any]:
        """Allocate arrays that outlive the run. Any stream may read them after it is left."""

    def close(self) -> None:
        """Give back the memory that was kept for reuse, at the end of a run."""

    def to_host(self, array: Array | DeviceArray) -> Array:
        """Download an array if it is on the GPU. Any thread may ask."""

    def gather(self, block: Block, gathering: Gathering) -> Block:
        """Copy cells of a block into a new one of float64, where the backend computes."""

    def measure(
        self, blocks: list[Block], panel: Panel, metrics: tuple[str, ...], with_curves: bool
    ) -> Measures:
        """Measure the columns of the blocks' candidates, in order, into new arrays."""

    def replicates_at_once(self, rows: int) -> int:
        """Return the chunk size that runs fastest, memory permitting."""


def with_columns(backend: Backend, block: Block, replacements: dict[int, Array]) -> Block:
    """Copy a block to where the backend computes, with other values in some of its columns.

    The replacements are on the host, by column, as floats [row] or [candidate, row].
    """
    columns = np.arange(len(block.is_float32))
    copy = backend.gather(block, Gathering.of_columns(columns, block.rows, block.candidates))
    is_float32 = list(copy.is_float32)
    for j, values in replacements.items():
        copy.source[:, :, j] = backend.rows.place(values.astype(np.float64, copy=False))
        is_float32[j] = values.dtype == np.float32
    return Block(copy.source, tuple(is_float32))


def stretch_padded(rows: int, stretch: int) -> int:
    return (rows // stretch + 1) * stretch


def renumbered(backend: Backend, ordered: Ordered, numbers: Array, rows: int) -> Ordered:
    """Make its columns parts of a table of `rows` rows, so that they take that table's weights.

    `numbers` is [column, row]: each row's number there, or -1 for one that only pads.
    """
    order = backend.to_host(ordered.order)
    numbers = np.pad(np.where(numbers < 0, rows, numbers), ((0, 0), (0, 1)), constant_values=rows)
    order = np.take_along_axis(numbers.astype(order.dtype), order, axis=1)
    return ordered._replace(order=backend.rows.place(order), rows=rows)
