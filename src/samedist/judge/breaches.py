"""The ways in which a candidate can fail a gate, as numbers. `explain.failures` words them."""

from dataclasses import dataclass, field

from samedist.core.arrays import Array
from samedist.results.findings import Finding
from samedist.results.metrics import Metric
from samedist.results.view import Cell


@dataclass(frozen=True)
class Breach:
    candidate: int  # its place in the scores
    # The place of a database's table, if it is of that table's own run: see `Record.of_table`.
    table: int | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Unreadable(Breach):
    """Its table could not be read."""


@dataclass(frozen=True)
class Unscored(Breach):
    """It has no value in a column."""

    column: int


@dataclass(frozen=True)
class FailingFinding(Breach):
    finding: Finding


@dataclass(frozen=True)
class BeyondTableLimit(Breach):
    """A metric of the whole table is beyond its limit, or is null."""

    metric: Metric
    value: float
    limit: float
    by_test: bool  # no limit was given, and the least that it can be is beyond the tolerance


@dataclass(frozen=True)
class BeyondColumnLimit(Breach):
    column: int
    metric: str
    value: float  # as it is judged: a null counts as the worst
    limit: float
    could_be_chance: bool


@dataclass(frozen=True)
class TooFewRows(Breach):
    case: int | None  # of a paired run
    size: int  # in the floor's units
    needed: int
    unit: str
    rows: int  # what `--min rows` would count
    is_given: bool  # by `--min rows`


@dataclass(frozen=True)
class HiddenByTolerance(Breach):
    """It lost a column's relation, and the tables are too small to tell by how much."""

    column: int
    size: float


@dataclass(frozen=True)
class RulesAddUp(Breach):
    """It breaks several rules, each within the tolerance, but together beyond it."""

    rules: list[str]  # the most broken first
    share: float  # of the rows that break any, beyond chance


@dataclass(frozen=True)
class ColumnsDiffer(Breach):
    columns: Array  # their places


@dataclass(frozen=True)
class PartsDiffer(Breach):
    """It differs in some columns of the parts that `--within` makes."""

    cells: Array  # flags [part, column]


@dataclass(frozen=True)
class Change(Breach):
    """A measure beside an earlier release's. A gate lists only those that fail."""

    release: str  # its name
    metric: str
    before: float  # NaN where the release lacks it
    after: float
    fails: bool
    cell: Cell | None = None  # as the tests take it. A measure of whole rows has none.
