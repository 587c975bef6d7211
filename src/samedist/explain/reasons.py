"""What is wrong with one candidate, in the order in which the terminal and the report tell it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from samedist.core.errors import listed
from samedist.explain.entries import Entry
from samedist.explain.findings import findings_of
from samedist.explain.gate_message import merged
from samedist.explain.standings import excess
from samedist.explain.wording import in_table
from samedist.results.findings import Finding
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


def reasons_of(entry: Entry, failures: list[Failure], most: int | None) -> list[Reason]:
    """List the limits that a candidate did not meet, and the findings that those do not tell.

    Causes come first, and what adds little to an earlier reason last. There may be more than
    `most`, which only bounds the work. None asks for all.
    """
    if not entry.is_readable:
        return []
    failures = merged(entry, failures)
    untold = [failure for failure in failures if not _is_a_finding(entry, failure)]
    limits = list(_limits(untold, in_full=most is None))
    told = " ".join(reason.text for reason in limits)
    findings = islice(findings_of(entry), most and most + SPARE_FINDINGS)
    new = [finding for finding in findings if finding.text.removesuffix(".") not in told]
    return [*limits, *_ordered(entry, new, failures)]


def _ordered(entry: Entry, findings: list[Finding], failures: list[Failure]) -> list[Reason]:
    of_audit = {metric.name for metric in catalogue.audited(entry.record.settings.metrics)}
    named = set[str]()
    first = []
    later = []
    for finding, is_cause in zip(findings, _causes(entry, findings, failures), strict=True):
        reason = Reason(finding.text, finding, is_cause)
        is_minor = bool(finding.columns) and named >= {*finding.columns}
        if "gap" in finding.amounts:
            least = min(entry.distances[name] for name in finding.columns)
            is_minor |= 2 * finding.amounts["gap"] < least
        is_of_table = not (finding.test or finding.p is not None)
        is_minor &= finding.is_of_all_rows and not finding.fails
        if is_cause and (is_of_table or not is_minor):
            first.append(reason)
            named.update(() if is_of_table else finding.columns)
        else:
            later.append((not is_cause, finding.metric in of_audit, reason))
    return first + [reason for *_, reason in sorted(later, key=lambda found: found[:2])]


def _causes(entry: Entry, findings: list[Finding], failures: list[Failure]) -> Iterator[bool]:
    """Tell of each finding if it explains a failure or, with none, a flaw or a difference."""
    # The metrics of the whole table, and the kinds of findings that fail.
    metrics = {failure.metric for failure in failures if failure.column is None}
    columns = {failure.column for failure in failures}
    if not failures:
        metrics = {metric.name for metric in entry.flawed}
        columns = set(entry.differing)
    for finding in findings:
        if finding.fails or finding.leaves_unjudged:
            yield True
        elif finding.test or finding not in entry.saved_findings:
            yield not columns.isdisjoint(finding.columns)
        else:
            yield finding.kind in metrics or finding.metric in metrics - {None}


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
    return bool(is_usual) and any(f.metric == failure.metric for f in entry.saved_findings)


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
