"""The evidence of an audit's findings, and when nothing can be measured.

`explain.audit` words them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from samedist.core.limits import FEWEST_ATTACKED
from samedist.count.workspace import Workspace
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.record import Within
from samedist.score.copies.findings import HOLDOUT_COPIES
from samedist.score.family import Batch, Outcome


@dataclass(frozen=True)
class Stated:
    """A metric shows a flaw, which its own fields tell."""

    metric: str
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Overlap:
    """The holdout has the original's people."""

    how: str


@dataclass(frozen=True)
class TooSmall:
    """A real table has too few units to attack."""

    role: str
    size: int
    noun: str


@dataclass(frozen=True)
class Tainted:
    """The candidate holds the holdout's rows or keys."""


@dataclass(frozen=True)
class Blind:
    """An attack succeeds so often by chance that it could not show a risk."""

    risk: str  # the metric's title
    secrets: tuple[str, ...]


@dataclass(frozen=True)
class NoDetector:
    """Some half of a table has too few different units."""


@dataclass(frozen=True)
class NoModel:
    """A model of the target could not be fitted to one table, or scored on it."""

    target: str
    role: Literal["original", "holdout", "candidate"]


@dataclass(frozen=True)
class UtilityLoss:
    """A candidate's model is worse than the original's in some parts of the holdout."""

    target: str
    within: Within
    worst: int  # the part with the largest loss, which the two scores are of
    utility: float
    original_utility: float
    others: tuple[str, ...]


@dataclass(frozen=True)
class ChangedTerms:
    """A linear model tells another story in the candidate."""

    target: str
    moved: tuple[tuple[str, str], ...]  # each term, and what of it changed
    lost: tuple[str, ...]


@dataclass(frozen=True)
class TermsLeftOut:
    """A linear model has no room for some terms."""

    target: str
    count: int


def obstacle(workspace: Workspace) -> Finding | None:
    """Return why nothing can be measured against this holdout, if that is so."""
    holdout = workspace.holdout
    assert holdout
    if holdout.overlap:
        return Finding(UNJUDGED, None, evidence=Overlap(holdout.overlap))
    for role, units in (("holdout", holdout.units), ("original", workspace.original.units)):
        if len(units) < FEWEST_ATTACKED:
            return Finding(UNJUDGED, None, evidence=TooSmall(role, len(units), units.noun))
    return None


def unjudged(batch: Batch, why: Finding) -> Outcome:
    """Leave every field null, and give the reason for each candidate and for the run."""
    return Outcome(findings={i: [why] for i in range(len(batch.rows))}, notes=[why.evidence])


def tainted(batch: Batch) -> Outcome:
    """Begin an outcome, with a finding on each candidate that holds the holdout's rows or keys."""
    outcome = Outcome()
    for i, findings in batch.findings.items():
        if any(finding.kind == HOLDOUT_COPIES for finding in findings):
            outcome.findings[i].append(Finding(UNJUDGED, None, evidence=Tainted()))
    return outcome
