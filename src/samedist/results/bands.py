"""Parts of a column that a field names, before they are put into words."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from samedist.results.detail import Edge


class LabelSet(NamedTuple):
    """The labels of a band that a result may name."""

    names: list[str]
    has_others: bool


@dataclass(frozen=True, eq=False)
class EmptyBand:
    column: str
    has_new_labels: bool


@dataclass(frozen=True, eq=False)
class LabelBand:
    column: str
    labels: LabelSet


@dataclass(frozen=True, eq=False)
class RareBand:
    """Numbers or dates that too few of the original's rows have for their range to be told."""

    column: str


@dataclass(frozen=True, eq=False)
class RangeBand:
    column: str
    low: Edge | None  # None is an edge that may not be told
    high: Edge | None
    of_dates: bool


# Some adjacent cells of a column.
Band: TypeAlias = EmptyBand | LabelBand | RareBand | RangeBand


@dataclass(frozen=True, eq=False)
class Combination:
    first: Band
    second: Band


@dataclass(frozen=True, eq=False)
class TailCut:
    """The values on one side of a cut."""

    value: float
    is_exact: bool
    is_included: bool
    is_high: bool
    of_dates: bool
