"""What is wrong with one candidate, in the order in which the terminal and the report tell it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from samedist.core.errors import counted, listed
from samedist.explain import summary
from samedist.explain.entries import Entry
from samedist.explain.gate_message import merged, worst_first
from samedist.explain.standings import excess
from samedist.explain.wording import in_table
from samedist.results.findings import Finding
from samedist.results.metrics import Level
from samedist.results.record import Failure
from samedist.score import catalogue

# The few that are told are chosen among so many more.
SPARE_FINDINGS = 10
# A reason that is longer is cut to its first clause, of at least so many words.
LONGEST_LINE = 110
FEWEST_WORDS = 6
# What is quoted or in brackets is passed over.
_CLAUSE_END = re.compile(r"(?<!\w)'.*?'(?!\w)|\(.*?\)|(?P<end>: |\. (?=[A-Z]))")


class Reason(NamedTuple):
    text: str
    source: Finding | Failure
    is_cause: bool  # of the candidate's failure or, if it has none, of its difference or flaw


def differences(entry: Entry, most: int = 5) -> str:
    """Name the columns that differ, worst first, and the subgroups. It starts in lower case."""
    settings = entry.record.settings
    names = entry.record.described.names
    differing = np.flatnonzero(entry.differs)
    differing = differing[np.argsort(-entry.by_column("distance")[differing], kind="stable")]
    if len(differing):
        total = counted(len(names), "case" if entry.record.paired else "column")
        verb = "differs" if len(differing) == 1 else "differ"
        which = listed((names[j] for j in differing.tolist()), most)
        found = f"{len(differing):,} of {total} {verb}: {which}"
    else:
        found = "no column differs beyond chance"
        if settings.tolerance:
            found += " and the tolerance"
        elif (p := entry.value("p_value")) <= settings.alpha:
            found += f", but the table as a whole does (p = {p:.3f})"
    return " ".join([f"{found}.", *summary.of_subgroups(entry)])


def reasons_of(entry: Entry, failures: list[Failure], most: int | None) -> list[Reason]:
    """List the limits that a candidate did not meet, and the findings that those do not tell.

    Causes come first, and what adds little to an earlier reason last. There may be more than
    `most`, which only bounds the work. None asks for all.
    """
    if not entry.is_readable:
        return []
    failures = merged(entry, worst_first(entry, failures))
    untold = [failure for failure in failures if not _is_a_finding(entry, failure)]
    limits = list(_limits(untold, in_full=most is None))
    told = " ".join(reason.text for reason in limits)
    findings = islice(entry.findings(), most and most + SPARE_FINDINGS)
    new = [finding for finding in findings if finding.text.removesuffix(".") not in told]
    return [*limits, *_ordered(entry, new, failures)]


def _ordered(entry: Entry, findings: list[Finding], failures: list[Failure]) -> list[Reason]:
    names = entry.record.described.names
    distances = dict(zip(names, entry.by_column("distance").tolist(), strict=True))
    decisive = _Decisive.of(entry, failures)
    of_audit = {metric.name for metric in catalogue.audited(entry.record.settings.metrics)}
    named = set[str]()
    first = []
    later = []
    for finding in findings:
        reason = Reason(finding.text, finding, decisive.is_explained_by(finding))
        is_minor = bool(finding.columns) and named >= {*finding.columns}
        if "gap" in finding.amounts:
            least = min(distances[name] for name in finding.columns)
            is_minor |= 2 * finding.amounts["gap"] < least
        is_of_table = not (finding.test or finding.p is not None)
        if reason.is_cause and (is_of_table or finding.fails or finding.subgroups or not is_minor):
            first.append(reason)
            named.update(() if is_of_table else finding.columns)
        else:
            later.append((not reason.is_cause, finding.metric in of_audit, reason))
    return first + [reason for *_, reason in sorted(later, key=lambda found: found[:2])]


class _Decisive(NamedTuple):
    """What a candidate fails by or, if it does not fail, what is wrong with it."""

    metrics: set[str | None]  # of the whole table, and the kinds of findings that fail
    columns: set[str | None]
    saved: list[Finding]  # by its families. The others say why a column differs.

    @classmethod
    def of(cls, entry: Entry, failures: list[Failure]) -> "_Decisive":
        saved = entry.scores.findings.get(entry.name, [])
        if failures:
            metrics = {failure.metric for failure in failures if failure.column is None}
            return cls(metrics, {failure.column for failure in failures}, saved)
        flaws = entry.flaws
        of_tables = catalogue.of_families(entry.record.settings.metrics, Level.TABLE)
        names = entry.record.described.names
        return cls(
            {metric.name for metric in of_tables if metric.flaw in flaws},
            {names[j] for j in np.flatnonzero(entry.differs).tolist()},
            saved,
        )

    def is_explained_by(self, finding: Finding) -> bool:
        if finding.fails or finding.leaves_unjudged:
            return True
        if finding.test or finding not in self.saved:
            return not self.columns.isdisjoint(finding.columns)
        return finding.kind in self.metrics or finding.metric in self.metrics - {None}


def _is_a_finding(entry: Entry, failure: Failure) -> bool:
    """Tell whether a failure says no more than the candidate's findings do."""
    if failure.kind != "over_limit" or failure.column is not None:
        return failure.kind in ("differs", "unscored", "finding")
    metric = catalogue.metrics().get(failure.metric or "")
    is_usual = (
        metric
        and metric.flaw
        and failure.limit == metric.tolerated(entry.record.settings.accepted_risk)
    )
    saved = entry.scores.findings.get(entry.name, ())
    return bool(is_usual) and any(finding.metric == failure.metric for finding in saved)


def _limits(failures: list[Failure], in_full: bool) -> Iterator[Reason]:
    yield from (Reason(in_a_sentence(f), f, True) for f in failures if f.column is None)
    if not (of_columns := [f for f in failures if f.column is not None]):
        return
    worst, *others = of_columns
    text = in_a_sentence(worst)
    rest = list(dict.fromkeys(f.column or "" for f in others if f.column != worst.column))
    if rest and not in_full:
        text += f" A limit is also missed in {listed(rest, 5)}."
    yield Reason(text, worst, True)
    if in_full:
        yield from (Reason(f"{f.column}: {excess(f) or f.cause}.", f, True) for f in others)


def first_clause(text: str) -> str:
    """Cut a long reason to what says what is wrong. The rest is its evidence."""
    for found in _CLAUSE_END.finditer(text) if len(text) > LONGEST_LINE else ():
        clause = text[: found.start()]
        if found["end"] and len(clause.split()) >= FEWEST_WORDS:
            return f"{clause}."
    return text


def in_a_sentence(failure: Failure) -> str:
    """Tell a failure's cause after its column, for a place that names the candidate."""
    cause = f"{failure.cause.removesuffix('.')}."
    return (
        in_table(failure.table, cause) if failure.column is None else f"{failure.column}: {cause}"
    )
