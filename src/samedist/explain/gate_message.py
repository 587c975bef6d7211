"""Tells why a gate failed in a few lines: the worst first, and each cause and advice once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from samedist.core.errors import counted, listed
from samedist.explain.column_findings import column_findings
from samedist.explain.copies import NEAR_ADVICE
from samedist.explain.entries import Entry
from samedist.explain.failures import INCOMPLETE, NOISE_ADVICE, SHARED_TABLE_ADVICE, as_differing
from samedist.explain.findings import clause, largest_part
from samedist.explain.limits import limit_lines
from samedist.explain.wording import joined
from samedist.judge.limits import option_for
from samedist.results.findings import Finding
from samedist.results.record import Failure, Record, by_candidate
from samedist.score import catalogue
from samedist.score.copies.family import COPIED

# The causes that are told in all, and of one candidate among several.
MOST_CAUSES = 10
FEW_CAUSES = 2


class Advice:
    """Takes the advice out of sentences, so that it can be given once, after them."""

    def __init__(self) -> None:
        of_flaws = (m.flaw.advice for m in catalogue.metrics().values() if m.flaw)
        self._known = [NEAR_ADVICE, SHARED_TABLE_ADVICE, f"{NOISE_ADVICE}."]
        self._known += [advice + end for advice in of_flaws for end in (".", " in its place.")]
        self._taken: dict[str, None] = {}

    def without(self, text: str) -> str:
        for advice in (advice for advice in self._known if f" {advice}" in text):
            text = text.replace(f" {advice}", "")
            self._taken[advice] = None
        return text

    @property
    def taken(self) -> list[str]:
        """All that was taken out. Advice that differs only in its option makes one sentence."""
        options = defaultdict(list)
        for advice in self._taken:
            opening, give, option = advice.removesuffix(".").partition(" give ")
            options[opening + give].append(option)
        return [f"{opening}{' '.join(ends)}." for opening, ends in options.items()]


def worst_first(entry: Entry, failures: list[Failure]) -> list[Failure]:
    """Order one candidate's failures: those of the whole table, and then by column's distance."""
    distances = entry.distances if failures else {}
    return sorted(failures, key=lambda f: (-distances.get(f.column or "", 2), f.kind == "differs"))


def merged(entry: Entry, failures: list[Failure]) -> list[Failure]:
    """Order them so, and make one of the metrics that could not be measured for one reason."""
    failures = worst_first(entry, failures)
    saved = entry.saved_findings
    why = [finding.text for finding in saved if finding.leaves_unjudged]
    with_own_reason = {COPIED.name, *(finding.metric for finding in saved)}
    alike = [f for f in failures if f.kind == "unjudged" and f.metric not in with_own_reason]
    if len(alike) < 2:
        return failures
    metrics = [catalogue.metrics()[failure.metric or ""] for failure in alike]
    names = joined([metric.name for metric in metrics])
    options = " ".join(f"{option_for(m)} {m.name}={m.worst:g}" for m in metrics)
    cause = [f"{names} could not be measured.", *why, f"To do without them, give {options}."]
    one = replace(alike[0], cause=" ".join(cause))
    return [one if f is alike[0] else f for f in failures if f not in alike[1:]]


def failure_lines(record: Record, failures: list[Failure]) -> list[str]:
    """Return the message of a gate that failed, or no line if it passed."""
    lines = [] if record.complete else [INCOMPLETE]
    advice = Advice()
    failing = list(by_candidate(failures).items())
    most = MOST_CAUSES if len(failing) == 1 else FEW_CAUSES
    for name, of_candidate in failing[:MOST_CAUSES]:
        entry = Entry(record, record.scores, record.names.index(name))
        ordered = merged(entry, of_candidate)
        # No cause of the whole table is left out, as no column's name would stand for it.
        of_table = min(MOST_CAUSES, sum(failure.column is None for failure in ordered))
        told = list(islice(_new_causes(entry, ordered), max(most, of_table + 1)))
        lines += [advice.without(failure.message) for failure in told]
        named = {None, *(failure.column for failure in told)}
        if rest := list(dict.fromkeys(f.column or "" for f in ordered if f.column not in named)):
            more = counted(len(rest), "more column")
            lines.append(f"{name}: it fails in {more}: {listed(rest, 5)}.")
    if rest := [name for name, _ in failing[MOST_CAUSES:]]:
        lines.append(f"It failed for {counted(len(rest), 'more candidate')}: {listed(rest)}.")
    return ["The gate failed:", *lines, *advice.taken, *limit_lines(record)] if lines else []


def _new_causes(entry: Entry, failures: list[Failure]) -> Iterator[Failure]:
    """Yield the failures that tell something new. A column that differs tells one finding.

    That is the one behind its distance, or else the plainest. A pair of columns is told once.
    """
    pairs: set[frozenset[str]] = set()

    def is_new(finding: Finding) -> bool:
        columns = frozenset(finding.columns)
        was_told = columns in pairs
        if len(columns) > 1:
            pairs.add(columns)
        return not was_told

    for failure in failures:
        if failure.column is None or not failure.is_of_all_rows:
            yield failure
            continue
        j = entry.record.described.names.index(failure.column)
        if failure.kind == "differs":
            [(cell, findings)] = column_findings(entry.view, entry.place, np.array([j]))
            largest = largest_part(cell, "distance")
            findings.sort(key=lambda found: not largest or found.subject != largest.subject)
            if new := next(filter(is_new, findings), None):
                yield as_differing(cell, clause(new))
            continue
        metric = failure.metric or ""
        largest = None
        if failure.kind == "over_limit" and not entry.scores.is_mean(metric, entry.place, j):
            largest = largest_part(entry.view.cell(entry.place, j), metric)
        if not largest or is_new(largest):
            yield failure
