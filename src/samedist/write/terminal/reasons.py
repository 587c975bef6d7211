"""What is wrong with each candidate, in words."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from samedist.core.errors import counted, listed
from samedist.explain import summary
from samedist.explain.entries import Entry
from samedist.explain.gate_message import Advice, by_candidate, worst_first
from samedist.explain.standings import excess
from samedist.results.record import Failure, Record
from samedist.score import catalogue
from samedist.write.terminal.cells import Bullet, Footnote, Piece

MOST_EXPLAINED = 8
# For each of several candidates, and for one alone.
FEW_REASONS = 3
MANY_REASONS = 10


def reasons(record: Record, entries: list[Entry], in_full: bool) -> Iterator[Piece]:
    """Explain the few that matter most. What is true of them all is told once."""
    failures = by_candidate(record.gate.failures if record.gate else [])
    chosen = _that_matter([entry for entry in entries if entry.is_readable], failures)
    entries = [entry for entry in entries if entry in chosen[:MOST_EXPLAINED]]
    untold = chosen[MOST_EXPLAINED:]
    most = None if in_full else FEW_REASONS if len(entries) > 1 else MANY_REASONS
    found = [
        list(islice(_reasons(entry, failures[entry.name], in_full), most and most + MANY_REASONS))
        for entry in entries
    ]
    times = Counter(text for texts in found for text in dict.fromkeys(texts))
    advice = Advice()
    if shared := [text for text in times if times[text] == len(entries) > 1][:most]:
        yield from ("", f"In each of the {len(entries)} below:")
        yield from (Bullet(advice.without(text)) for text in shared)
    for entry, texts in zip(entries, found, strict=True):
        texts = [text for text in texts if text not in shared]
        yield from ("", _heading(entry, in_full))
        yield from (Bullet(advice.without(text)) for text in texts[:most])
        if most and len(texts) > most:
            yield Bullet(f"There is more: --show {shlex.quote(entry.name)}")
    if untold:
        what = "fail or differ" if record.gate else "differ"
        names = listed(entry.name for entry in untold)
        yield from ("", f"These {what} too: {names}. --show NAME says why.")
    for failure in (failure for entry in entries for failure in failures[entry.name]):
        advice.without(failure.cause)
    yield from map(Footnote, advice.taken)


def _that_matter(entries: list[Entry], failures: dict[str, list[Failure]]) -> list[Entry]:
    """List those with something to tell: first the best, then those that fail or have a flaw."""
    found = [
        entry
        for entry in entries
        if len(entries) == 1
        or failures.get(entry.name)
        or entry.differs.any()
        or entry.name in entry.scores.findings
        or entry.value("p_value") <= entry.record.settings.alpha
    ]
    return sorted(found, key=lambda e: (e is not entries[0], not failures.get(e.name), not e.flaws))


def _heading(entry: Entry, in_full: bool) -> str:
    settings = entry.record.settings
    names = entry.record.described.names
    differing = np.flatnonzero(entry.differs)
    differing = differing[np.argsort(-entry.by_column("distance")[differing], kind="stable")]
    if len(differing):
        total = counted(len(names), "case" if entry.record.paired else "column")
        which = listed((names[j] for j in differing.tolist()), 30 if in_full else 5)
        verb = "differs" if len(differing) == 1 else "differ"
        found = f"{len(differing):,} of {total} {verb}: {which}"
    else:
        found = "no column differs beyond chance"
        if settings.tolerance:
            found += " and the tolerance"
        elif (p := entry.value("p_value")) <= settings.alpha:
            found += f", but the table as a whole does (p = {p:.3f})"
    return " ".join([f"{entry.name}: {found}.", *summary.of_subgroups(entry)])


def _reasons(entry: Entry, failures: list[Failure], in_full: bool) -> Iterator[str]:
    """Yield the limits that it did not meet, and then the findings that those did not tell.

    Unless all are wanted, those that add least to what was told come last.
    """
    failures = [f for f in worst_first(entry, failures) if not _is_a_finding(entry, f)]
    limits = list(_limits(failures, in_full))
    yield from limits
    names = entry.record.described.names
    named = set[str]()
    later = []
    told = " ".join(limits)
    distances = dict(zip(names, entry.by_column("distance").tolist(), strict=True))
    for finding in entry.findings():
        if finding.text.removesuffix(".") in told:
            continue
        is_minor = bool(finding.columns) and named >= {*finding.columns}
        if "gap" in finding.amounts:
            is_minor |= 2 * finding.amounts["gap"] < min(
                map(distances.__getitem__, finding.columns)
            )
        if is_minor and not (in_full or finding.fails or finding.subgroups):
            later.append(finding.text)
        else:
            named.update(finding.columns)
            yield finding.text
    yield from later


def _is_a_finding(entry: Entry, failure: Failure) -> bool:
    """Tell whether a failure says no more than the candidate's findings do."""
    if failure.kind != "over_limit" or failure.column is not None:
        return failure.kind in ("differs", "unscored", "finding")
    metric = catalogue.metrics().get(failure.metric or "")
    is_usual = (
        metric
        and metric.flaw
        and failure.limit == metric.tolerated(entry.record.settings.tolerance)
    )
    saved = entry.scores.findings.get(entry.name, ())
    return bool(is_usual) and any(finding.metric == failure.metric for finding in saved)


def _limits(failures: list[Failure], in_full: bool) -> Iterator[str]:
    yield from (_sentence(f.cause) for f in failures if f.column is None)
    if not (of_columns := [f for f in failures if f.column is not None]):
        return
    worst, *others = of_columns
    text = _sentence(f"{worst.column}: {worst.cause}")
    if in_full:
        yield text
        yield from (f"{f.column}: {excess(f) or f.cause}." for f in others)
    else:
        rest = list(dict.fromkeys(f.column or "" for f in others if f.column != worst.column))
        yield f"{text} A limit is also missed in {listed(rest, 5)}." if rest else text


def _sentence(cause: str) -> str:
    return f"{cause.removesuffix('.')}."
