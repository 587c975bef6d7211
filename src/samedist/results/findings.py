"""What was found wrong with a candidate, as a record that carries its own sentence."""

from dataclasses import dataclass, field

import numpy as np

from samedist.core.arrays import TOLERANCE
from samedist.results.saving import SPARSE

# The kind of a finding that says why a metric is null.
UNJUDGED = "unjudged"
# The kind of a finding that says which of its tables a database lacks.
MISSING_TABLE = "missing_table"
# The kind of a finding that tells of rows which break a rule, and are too few to fail a gate.
FEW_BROKEN = "few_broken"


@dataclass(frozen=True)
class ColumnTest:
    """A finding's own test, which joins the verdict on each of its columns.

    It is saved, so a result can be judged anew. The finding's kind is then a column's `reason`.
    """

    p: float  # corrected for the other such tests of a column
    size: float  # as a distance

    def __post_init__(self) -> None:
        if not (0 <= self.p <= 1 and 0 <= self.size <= 1):
            raise ValueError("a test's p and size must lie between 0 and 1")

    def p_beyond(self, tolerance: float) -> float:
        return self.p if self.size > tolerance + TOLERANCE else 1.0


@dataclass(frozen=True)
class Finding:
    """Code reads the other fields, and never `text`, which does not name the candidate."""

    kind: str
    metric: str | None  # the one that it explains
    text: str = ""  # a sentence, once `explain` has worded the evidence
    columns: tuple[str, ...] = ()
    rows: int | None = None  # of the candidate
    amounts: dict[str, float] = field(default_factory=dict)
    fails: bool = False  # it fails every gate, whatever the limits
    test: ColumnTest | None = field(default=None, metadata=SPARSE)
    rule: str | None = field(default=None, metadata=SPARSE)  # the one that it breaks
    subgroups: tuple[str, ...] | None = field(default=None, metadata=SPARSE)
    table: str | None = field(default=None, metadata=SPARSE)  # of a database
    # Of a finding that explains a column's verdict. It is made anew when the tolerance changes.
    p: float | None = field(default=None, metadata=SPARSE)
    # A typed record of the numbers that the sentence is made from. It is gone once that is made.
    evidence: object = field(default=None, metadata=SPARSE)

    @property
    def leaves_unjudged(self) -> bool:
        """Whether it says why several metrics are null."""
        return self.kind == UNJUDGED and self.metric is None

    @property
    def is_of_all_rows(self) -> bool:
        return not self.subgroups

    @property
    def subject(self) -> object:
        """What it is about. Both columns of a pair tell of it, perhaps in different words."""
        return (self.columns, self.subgroups) if self.kind == "relation" else self.text


def percent(share: float) -> str:
    """Format a share, never as 0% or 100% unless it is that."""
    digits = 0 if share in (0, 1) or 0.0095 <= share < 0.995 else 1
    while 0 < share < 1 and float(f"{100 * share:.{digits}f}") in (0, 100):
        digits += 1
    return f"{share:.{digits}%}"


def percents(*shares: float) -> list[str]:
    """Format shares that are to be compared: with two digits each, or more to tell them apart."""
    for digits in range(2, 13):
        shown = [float(f"{100 * share:.{digits}g}") for share in shares]
        if len({*shown, 100}) == len({*(round(share, 12) for share in shares), 1}):
            break
    return [f"{np.format_float_positional(value, trim='-')}%" for value in shown]
