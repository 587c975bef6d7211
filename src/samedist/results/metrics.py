"""What the declaration of a metric says."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from samedist.core.arrays import TOLERANCE, Array

Kind: TypeAlias = Literal["numeric", "datetime", "categorical"]
ORDERED_KINDS: tuple[Kind, ...] = ("numeric", "datetime")
LABELS: tuple[Kind, ...] = ("categorical",)
EVERY_KIND = (*ORDERED_KINDS, *LABELS)


class Level(Enum):
    """What a metric has a value for: each column of a candidate, or the candidate."""

    COLUMN = auto()
    TABLE = auto()


class DType(Enum):
    FLOAT = auto()
    INTEGER = auto()
    BOOL = auto()
    TEXT = auto()
    NAMES = auto()
    RECORDS = auto()  # a list of tuples, each with a value for every one of the field's `parts`


@dataclass(frozen=True)
class Field:
    """One entry of a result, for a candidate or for each of its columns."""

    name: str
    title: str
    meaning: str
    dtype: DType = DType.FLOAT
    never_null: bool = False  # for a candidate that could be read
    is_share: bool = False  # so it is shown as a percentage
    parts: tuple["Field", ...] = ()


class Bound(Enum):
    """The most that a measure can be, so that a backend may hold it in few bytes."""

    M = auto()
    N = auto()
    TWICE_NM = auto()
    REAL = auto()  # it is no whole number


@dataclass(frozen=True)
class Measure:
    """A number to which every backend reduces each segment of some kinds."""

    name: str
    bound: Bound
    kinds: tuple[Kind, ...] = EVERY_KIND

    @property
    def is_integer(self) -> bool:
        return self.bound is not Bound.REAL


class Measured(Protocol):
    """Arrays [candidate, column]: the values on each side, and a backend's measures by name."""

    @property
    def n(self) -> Array: ...

    @property
    def m(self) -> Array: ...

    def __getitem__(self, name: str) -> Array: ...


class GTest(NamedTuple):
    """The fields by which a metric's clearest difference in a column joins the verdict."""

    g: str  # its likelihood-ratio statistic
    gap: str  # its size, as a distance
    tests: Callable[[int], int]  # how many it was picked among, in a table of so many columns


class Flaw(NamedTuple):
    """The words for a metric that every gate holds to its best, unless `--max` allows more."""

    badge: str  # Copies
    verb: str  # copies real data
    noun: str  # copying
    advice: str


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    title: str
    meaning: str
    level: Level = Level.COLUMN
    best: float = 0.0  # if that is over the worst, `--min` limits it in place of `--max`
    worst: float = 1.0
    is_share: bool = False
    kinds: tuple[Kind, ...] = EVERY_KIND
    least_columns: int = 1  # it does not apply to a narrower table
    ranks: bool = True
    gates: bool = True
    resampled: bool = False
    always: bool = False  # --metrics cannot leave it out
    derived: bool = False  # made of the other metrics, whichever they are
    needs_steady_tree: bool = False  # else a column is reported, but not judged
    # A column's `distance` is the largest of its parts, and `score` the sum of its own.
    part_of: Literal["distance", "score"] | None = None
    part: str | None = None  # the field that counts there, if it is one `beside` the metric's own
    g_test: GTest | None = None  # a part of `distance` that has one is a `reason` of its own
    flaw: Flaw | None = None
    has_interval: bool = False  # in the fields NAME_low and NAME_high
    # It is noisy, so it shows its flaw only where its `bound` is beyond the tolerance.
    is_tested: bool = False
    caveat: str = ""  # stands under its numbers in the report
    measures: tuple[Measure, ...] = ()
    formula: Callable[[Measured], Array] | None = None  # where measures alone give the value
    beside: tuple[Field, ...] = ()
    of_subgroups: tuple[Field, ...] = ()  # of a metric of tables: what `--within` gives for each
    of_candidate: tuple[Field, ...] = ()  # more fields, where the metric is of columns

    @property
    def field(self) -> Field:
        return Field(self.name, self.title, self.meaning, DType.FLOAT, self.derived, self.is_share)

    @property
    def fields(self) -> tuple[Field, ...]:
        bound = [self.bound] if self.is_tested else []
        return (self.field, *self.interval, *bound, *self.beside)

    @property
    def interval(self) -> tuple[Field, ...]:
        ends = ("low", "high") if self.has_interval else ()
        return tuple(
            Field(f"{self.name}_{e}", e.title(), f"The {e} end of its interval.") for e in ends
        )

    @property
    def bound(self) -> Field:
        meaning = "The least that it can be, at alpha shared among all such tests."
        return Field(f"{self.name}_bound", "At least", meaning)

    @property
    def higher_is_better(self) -> bool:
        return self.best > self.worst

    def tolerated(self, tolerance: float | None) -> float:
        """Return the most that is no flaw. A risk tolerance is a share of the way to the worst."""
        share = tolerance if tolerance and self.is_tested else 0.0
        return self.best + share * (self.worst - self.best)

    def shows_flaw(self, value: Callable[[str], Any], tolerance: float | None) -> Any:
        """Tell whether one candidate does, or each of an array, from what gives their fields."""
        judged = value(self.bound.name if self.is_tested else self.name)
        return bool(self.flaw) & (judged > self.tolerated(tolerance) + TOLERANCE)
