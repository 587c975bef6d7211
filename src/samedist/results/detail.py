"""What a result keeps for its plots.

docs/reference/results.md says what it does and does not reveal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from samedist.results.saving import SPARSE, Absent

# No count of the original's rows is shown that lies between 0 and this.
FEWEST_ROWS = 5
# So many of a candidate's worst subgroups are plotted, each in so many of its worst columns.
CLOSE_UP_GROUPS = 3
CLOSE_UP_COLUMNS = 2
# So many of a candidate's worst pairs are plotted, besides those that its findings may name.
WORST_PAIRS = 10

# How a column's bins are laid out: value by value, in even steps, or in even ratios.
Scale: TypeAlias = Literal["values", "linear", "log"]


@dataclass(frozen=True)
class Outside:
    """A candidate's values beyond one end of the original's range. The end bin has them too."""

    rows: int
    extreme: float | None  # the furthest, rounded; null where it may be a real row's


@dataclass(frozen=True)
class Edge:
    """Where one band of numbers ends and the next begins. Either value may stand alone."""

    last: float | None  # the band under it holds nothing larger
    first: float | None  # the band over it holds nothing smaller
    is_exact: bool = True  # else it was rounded, past a few rows


# The open end of the lowest band, or of the highest.
OPEN = Edge(None, None)


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """One table's column. Only the original's says what the bins are: labels, or edges.

    There is one more count than there are of those: the other labels, or what is past all edges.
    """

    labels: list[str] | None = field(default=None, metadata=SPARSE)
    # Before format 5: a label that is counted with the others, as they were too few to show.
    pooled: str | None = field(default=None, metadata=SPARSE)
    # Format 1 rounded its edges to this after counting, so its shares are only approximate.
    step: float | None = field(default=None, metadata=SPARSE)
    scale: Scale | None = field(default=None, metadata=SPARSE)
    edges: list[float] | None = field(default=None, metadata=SPARSE)
    # The places of those edges whose own value belongs to the bin after them.
    excluded: list[int] | None = field(default=None, metadata=SPARSE)
    tree: list[float] | Absent | None = Absent.KEY  # null where none can be shown
    counts: list[int]
    # Its empty cells. Before format 5, they are the rest of the table's rows.
    empty: int | None = field(default=None, metadata=SPARSE)
    # Of a real table: its counts are multiples of this, and 0 stands for any fewer.
    unit: int | None = field(default=None, metadata=SPARSE)
    below: Outside | None = field(default=None, metadata=SPARSE)
    above: Outside | None = field(default=None, metadata=SPARSE)


@dataclass(frozen=True, kw_only=True)
class Bands:
    """How a column is divided where it is plotted against another. Empty cells come after these."""

    labels: list[str] | None = field(default=None, metadata=SPARSE)
    # Between each two, true of any table. Null is one that cannot be told.
    edges: list[Edge | None] | None = field(default=None, metadata=SPARSE)
    # In place of those, format 2 has a round value in the middle of each band, or null.
    typical: list[float | None] | None = field(default=None, metadata=SPARSE)

    def __len__(self) -> int:
        return len(self.labels or self.typical or ()) if self.edges is None else len(self.edges) + 1


@dataclass(frozen=True)
class RoundedCounts:
    """Rows by [first's band, second's band], to the nearest `unit`. Null is under half of it."""

    unit: int
    counts: list[list[int | None]]


@dataclass(frozen=True)
class PairHistogram:
    first: str
    second: str
    original: RoundedCounts
    candidate: RoundedCounts


@dataclass(frozen=True)
class Relations:
    columns: list[str]  # those whose relations are worst
    distances: list[list[float | None]]  # of each pair among them
    pairs: list[PairHistogram]  # worst first
    # By column, where this candidate's values allow plainer edges than those of the `Bands`.
    edges: dict[str, list[Edge | None]] | None = field(default=None, metadata=SPARSE)


@dataclass(frozen=True)
class CloseUp:
    """The worst columns of one subgroup, plotted as if its rows were the whole tables."""

    subgroup: str
    detail: "Detail"


@dataclass(frozen=True)
class CandidateDetail:
    name: str
    holdout: bool
    columns: Mapping[str, Histogram]
    relations: Relations | None = field(default=None, metadata=SPARSE)
    subgroups: list[CloseUp] | None = field(default=None, metadata=SPARSE)  # worst first


@dataclass(frozen=True)
class Detail:
    original: Mapping[str, Histogram]
    candidates: list[CandidateDetail]
    bands: dict[str, Bands] | None = field(default=None, metadata=SPARSE)


def largest_unit(fewest_rows: int) -> float:
    """Return the mean size of the few largest units, from which a rare share may all come."""
    return (fewest_rows - 1) / (FEWEST_ROWS - 1)
