"""The record of a run: all that a result holds. docs/reference/results.md describes each part."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, quoted
from samedist.core.thresholds import LARGEST_DEFAULT_RISK, LEAST_WHOLE_SHARE
from samedist.results.column_list import ColumnInfo, ColumnList
from samedist.results.detail import FEWEST_ROWS, Detail
from samedist.results.disclosure import EXACT, Disclosure
from samedist.results.saving import SPARSE, Absent
from samedist.results.scores import Scores

FORMAT_VERSION = 5
Command: TypeAlias = Literal["compare", "bootstrap", "power", "audit", "related"]


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class OriginalInfo:
    name: str
    rows: int
    entities: int | None = field(default=None, metadata=SPARSE)
    blocks: int | None = field(default=None, metadata=SPARSE)  # of time, if it is one series


@dataclass(frozen=True)
class DerivedInfo:
    """A compared column that no file has."""

    name: str
    kind: str  # such as "size", "gap" or "length"
    sources: tuple[str, ...]  # the columns that it is made from
    link: tuple[str, str] | None = field(default=None, metadata=SPARSE)  # a child, and its parent


@dataclass(frozen=True)
class TableInfo:
    """One table of a database, with what a run of that table alone would say of it."""

    original: OriginalInfo
    columns: int  # so many of the result's, after those of the tables before it
    entity: str | None
    time: str | None
    count_unit: int | None
    links: tuple[str, ...]  # to its parents

    @classmethod
    def of(cls, header: "Header", links: tuple[str, ...]) -> Self:
        columns = len(header.columns)
        return cls(header.original, columns, header.entity, header.time, header.count_unit, links)


@dataclass(frozen=True)
class RuleInfo:
    """Something that every candidate's rows were held to."""

    rule: str
    kind: str
    columns: tuple[str, ...]
    original_rows: int  # that break it
    chance: float  # the share of fresh real rows that would


@dataclass(frozen=True)
class Pool:
    """The last subgroup, where it holds all those that are too small to be named."""

    # Which subgroups it holds follows the original's luck. That alone may move so large a share.
    leeway: float


@dataclass(frozen=True)
class Within:
    """The subgroups of `--within`, with the original's size of each."""

    columns: tuple[str, ...]
    subgroups: list[str]
    rows: list[int]
    entities: list[int] | None = field(default=None, metadata=SPARSE)
    pool: Pool | None = field(default=None, metadata=SPARSE)

    @property
    def unit(self) -> str:
        """What sizes count, in the plural."""
        return "entities" if self.entities else "rows"

    @property
    def whole_share(self) -> float:
        """The whole table's share of alpha."""
        return max(1 / (len(self.subgroups) + 1), LEAST_WHOLE_SHARE)

    @property
    def subgroup_share(self) -> float:
        """Each subgroup's share of alpha."""
        return (1 - self.whole_share) / len(self.subgroups)

    def is_pool(self, g: int) -> bool:
        return bool(self.pool) and g == len(self.subgroups) - 1

    def others(self, names: Sequence[str]) -> Array:
        """Return the places of the columns that are compared in each subgroup."""
        return np.flatnonzero([name not in self.columns for name in names])

    def compared(self, columns: ColumnList) -> ColumnList:
        """Return those columns."""
        return columns.only(self.others(columns.names))

    def where(self, g: int) -> str:
        """Name a subgroup, as the start of a sentence."""
        if self.is_pool(g):
            return "In the pool of small subgroups"
        verb = "is" if len(self.columns) == 1 else "are"
        return f"Where {' and '.join(self.columns)} {verb} {self.subgroups[g]}"


class Terms(NamedTuple):
    """What a run's scores are judged by. All of it is known before any candidate is read."""

    columns: ColumnList
    within: Within | None
    alpha: float
    tolerance: float
    original_rows: int
    entity: str | None
    paired: bool
    count_unit: int | None = None  # None in a result from before counts were rounded
    of_holdout: bool = False  # so the scored table is real too
    tables: Sequence[TableInfo] = ()  # of a database
    time: str | None = None
    derived: Sequence[DerivedInfo] = ()

    def table_at(self, column: int) -> int:
        """Return the place of the table that a database's column is in."""
        ends = np.cumsum([table.columns for table in self.tables])
        return int(ends.searchsorted(column, "right"))

    def in_table(self, t: int) -> Self:
        """Return the terms with the sizes of one of a database's tables."""
        table = self.tables[t]
        return self._replace(
            original_rows=table.original.rows,
            entity=table.entity,
            time=table.time,
            count_unit=table.count_unit,
        )

    @property
    def disclosure(self) -> Disclosure:
        """The rule for counts of the original's rows."""
        return Disclosure(self.count_unit or FEWEST_ROWS)

    @property
    def own_disclosure(self) -> Disclosure:
        """The rule for counts of the scored table's rows."""
        return self.disclosure if self.of_holdout else EXACT

    @property
    def independent(self) -> str:
        """What a run of values is counted in."""
        return "entity" if self.entity else "time block" if self.time else "row"

    def units(self, count: float) -> str:
        """Say so many rows or, if they belong to entities, so many of those."""
        return counted(int(count), "entity" if self.entity else "row")


@dataclass(frozen=True)
class Input:
    name: str
    role: Literal["original", "holdout", "candidate"]
    rows: int | None  # null if it could not be read
    sha256: str | None  # null if it is no file, or changed during the run
    file: str | None = field(default=None, metadata=SPARSE)  # its name, with no folders


@dataclass(frozen=True)
class PolicyInfo:
    name: str  # of its file, with no folders
    sha256: str


def default_risk_tolerance(tolerance: float) -> float:
    return min(tolerance, LARGEST_DEFAULT_RISK)


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Those that the numbers depend on."""

    alpha: float
    depth: int
    rank_by: str
    binning: str
    metrics: tuple[str, ...]
    tolerance: float | None = field(default=None, metadata=SPARSE)
    # The one in force, and whether that is the user's own or follows from the tolerance.
    risk_tolerance: float | None = field(default=None, metadata=SPARSE)
    risk_tolerance_given: bool | None = field(default=None, metadata=SPARSE)
    copy_sample: int | Literal["all"] | None = field(default=None, metadata=SPARSE)
    replicates: int | None = field(default=None, metadata=SPARSE)
    seed: int | None = field(default=None, metadata=SPARSE)
    confidence: float | None = field(default=None, metadata=SPARSE)
    sizes: tuple[int, ...] | None = field(default=None, metadata=SPARSE)
    attacks: int | Literal["all"] | None = field(default=None, metadata=SPARSE)
    secret: tuple[str, ...] | None = field(default=None, metadata=SPARSE)
    known: tuple[str, ...] | None = field(default=None, metadata=SPARSE)
    target: str | None = field(default=None, metadata=SPARSE)

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise ValueError("alpha must lie between 0 and 1")
        if not (0 <= (self.tolerance or 0) < 1 and 0 <= self.accepted_risk < 1):
            raise ValueError("a tolerance must lie between 0 and 1")

    @property
    def accepted_risk(self) -> float:
        return self.risk_tolerance or 0.0

    @property
    def searched_rows(self) -> float:
        """The most rows that a share of near copies rests on."""
        return self.copy_sample if isinstance(self.copy_sample, int) else float("inf")

    def with_tolerances(self, tolerance: float | None, risk: float | None) -> Self:
        """Apply `--tolerance` and `--risk-tolerance`. None keeps what was given before."""
        if tolerance is None:
            tolerance = self.tolerance or 0.0
        if risk is None and self.risk_tolerance_given:
            risk = self.risk_tolerance
        return replace(
            self,
            tolerance=tolerance,
            risk_tolerance=default_risk_tolerance(tolerance) if risk is None else risk,
            risk_tolerance_given=risk is not None or None,
        )


FailureKind: TypeAlias = Literal[
    "unreadable",
    "unscored",
    "unjudged",
    "over_limit",
    "under_limit",
    "too_few_rows",
    "differs",
    "worse",
    "finding",
]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    candidate: str
    column: str | None
    metric: str | None
    value: float | None
    limit: float | None
    cause: str
    message: str = ""  # the cause, after the names of the candidate and the column
    subgroup: str | None = field(default=None, metadata=SPARSE)
    before: float | None = field(default=None, metadata=SPARSE)  # the value that it is worse than
    table: str | None = field(default=None, metadata=SPARSE)  # of a database, if all of it fails

    def __post_init__(self) -> None:
        column = "" if self.column is None else f", column {quoted(self.column, 200)}"
        table = "" if self.table is None else f", table {quoted(self.table, 200)}"
        object.__setattr__(self, "message", f"{self.candidate}{table}{column}: {self.cause}")

    @property
    def is_of_all_rows(self) -> bool:
        return self.subgroup is None


@dataclass(frozen=True)
class Numbers:
    """Some fields of a table and of its columns, by name. Those that are null are left out."""

    fields: dict[str, float]
    columns: dict[str, dict[str, float]]

    def __post_init__(self) -> None:
        for fields in (self.fields, *self.columns.values()):
            if not all(0 <= value <= 2**53 for value in fields.values()):
                raise ValueError("a number of the earlier release is out of range")


@dataclass(frozen=True)
class Baseline:
    """The earlier release of `--no-worse-than`. With it, a result can be gated anew."""

    name: str
    sha256: str | None  # of the file that was named: the table, or the saved result
    original_rows: int
    whole: Numbers
    within: tuple[str, ...]
    subgroups: dict[str, Numbers]


@dataclass
class GateOutcome:
    max: list[str]
    fail_on_different: bool
    passed: bool
    failures: list[Failure]
    # In a candidate that passed, a column's true distance may be up to about this.
    could_miss: float | None = field(default=None, metadata=SPARSE)
    could_miss_in_subgroup: float | None = field(default=None, metadata=SPARSE)
    min: list[str] | None = field(default=None, metadata=SPARSE)
    baseline: Baseline | None = field(default=None, metadata=SPARSE)

    @cached_property
    def by_candidate(self) -> dict[str, list[Failure]]:
        return by_candidate(self.failures)


def by_candidate(failures: list[Failure]) -> dict[str, list[Failure]]:
    found: dict[str, list[Failure]] = {}
    for failure in failures:
        found.setdefault(failure.candidate, []).append(failure)
    return found


@dataclass(frozen=True)
class Generator:
    """The candidates named `name/…`: their mean score, and its t interval."""

    name: str
    runs: int
    score: float
    score_low: float | None
    score_high: float | None


@dataclass(frozen=True)
class StudyRow:
    size: int
    column: str
    metric: str
    threshold: float | None
    power: dict[str, float | None]  # by candidate
    holdout_power: float | Absent | None = Absent.KEY


@dataclass(eq=False, kw_only=True)
class Header:
    """All but the scores, whose saved form is by candidate, and not by field."""

    format_version: int = FORMAT_VERSION
    version: str | None = field(default=None, metadata=SPARSE)  # of samedist
    date: str | None = field(default=None, metadata=SPARSE)  # of an audit, in UTC
    command: Command
    complete: bool
    device: str
    settings: RunSettings
    # The values of the options that were given on reading and on rules, by their names in Python.
    options: dict[str, bool | list[str]] | None = field(default=None, metadata=SPARSE)
    policy: PolicyInfo | None = field(default=None, metadata=SPARSE)
    original: OriginalInfo
    inputs: list[Input] | None = field(default=None, metadata=SPARSE)
    entity: str | None = None
    time: str | None = field(default=None, metadata=SPARSE)  # the column that orders the rows
    derived: list[DerivedInfo] | None = field(default=None, metadata=SPARSE)  # among `columns`
    # Counts of real rows are shown as multiples of this, and 0 stands for any fewer.
    count_unit: int | None = field(default=None, metadata=SPARSE)
    within: Within | None = field(default=None, metadata=SPARSE)
    paired: bool | None = field(default=None, metadata=SPARSE)  # its columns are cases
    tables: list[TableInfo] | None = field(default=None, metadata=SPARSE)  # of a database
    # Why the input is too ambiguous for any gate.
    ambiguity: str | None = field(default=None, metadata=SPARSE)
    columns: Sequence[ColumnInfo]
    skipped: list[Skipped]
    messages: list[str]
    rules: list[RuleInfo] | None = field(default=None, metadata=SPARSE)
    generators: list[Generator] | None = field(default=None, metadata=SPARSE)
    gate: GateOutcome | None = field(default=None, metadata=SPARSE)
    study: list[StudyRow] | None = field(default=None, metadata=SPARSE)
    detail: Detail | None = field(default=None, metadata=SPARSE)

    def __post_init__(self) -> None:
        self.columns = ColumnList.of(self.columns)

    @property
    def described(self) -> ColumnList:
        return ColumnList.of(self.columns)

    @property
    def unit(self) -> str:
        """What sizes count, in the plural."""
        return "rows" if self.entity is None else "entities"

    def units(self, count: float) -> str:
        return self.terms.units(count)

    @property
    def terms(self) -> Terms:
        return Terms(
            self.described,
            self.within,
            self.settings.alpha,
            self.settings.tolerance or 0.0,
            self.original.rows,
            self.entity,
            bool(self.paired),
            self.count_unit,
            time=self.time,
            derived=self.derived or (),
            tables=self.tables or (),
        )

    @property
    def row_columns(self) -> int:
        """How many columns a row has: all but the derived ones."""
        return len(self.columns) - len(self.derived or ())

    @property
    def column_names(self) -> list[str]:
        return list(self.described.names)

    @property
    def table_names(self) -> list[str]:
        return [table.original.name for table in self.tables or ()]


@dataclass(eq=False, kw_only=True)
class Record(Header):
    scores: Scores
    holdout: Scores | None = None

    def terms_of(self, scores: Scores) -> Terms:
        """Return the terms of the candidates' scores, or of the holdout's."""
        return self.terms._replace(of_holdout=scores is self.holdout)

    def of_table(self, t: int) -> "Record":
        """Return one table of a database as a run of its own, with its columns' share of alpha.

        A candidate that lacks the table has an error there.
        """
        assert self.tables
        table = self.tables[t]
        name = table.original.name
        start = sum(earlier.columns for earlier in self.tables[:t])
        span = slice(start, start + table.columns)
        names = set(self.described.names[span])
        alpha = self.settings.alpha * table.columns / len(self.columns)
        return replace(
            self,
            settings=replace(self.settings, alpha=alpha),
            original=table.original,
            entity=table.entity,
            time=table.time,
            derived=[made for made in self.derived or () if made.name in names],
            count_unit=table.count_unit,
            tables=None,
            columns=self.columns[span],
            scores=self.scores.of_table(t, name, span),
            holdout=self.holdout and self.holdout.of_table(t, name, span),
        )

    @property
    def row_columns(self) -> int:
        """In a database, those of its widest table."""
        tables = range(len(self.tables or ()))
        return max((self.of_table(t).row_columns for t in tables), default=super().row_columns)

    def by_table(self) -> dict[int | None, "Record"]:
        """Return each table's run by its place. A run that is of no database has the place None."""
        return {t: self.of_table(t) for t in range(len(self.tables or ()))} or {None: self}

    @property
    def names(self) -> list[str]:
        return self.scores.names

    @property
    def ranking(self) -> list[str]:
        readable = self.scores.readable
        return [self.names[i] for i in self.scores.listing_order() if readable[i]]

    def failing_cells(self) -> Array:
        """Mark each [candidate, column] that fails the gate."""
        rows = {name: i for i, name in enumerate(self.names)}
        columns = {name: j for j, name in enumerate(self.column_names)}
        fails = np.zeros((len(rows), len(columns)), bool)
        for failure in self.gate.failures if self.gate else ():
            if failure.column is not None:
                fails[rows[failure.candidate], columns[failure.column]] = True
        return fails

    @property
    def errors(self) -> dict[str, str]:
        causes = self.scores.by_candidate["error"]
        return {self.names[i]: causes[i] for i in np.flatnonzero(~self.scores.readable)}
