"""The report's first screen: the candidates by rank, each with the cause of its verdict."""

from typing import NamedTuple

from samedist.explain.entries import Entry
from samedist.explain.gate_message import Advice, merged
from samedist.explain.limits import would_pass
from samedist.explain.reasons import first_clause, in_a_sentence, reasons_of
from samedist.explain.standings import Standing, standing
from samedist.results.findings import Finding
from samedist.results.record import Failure, Record
from samedist.write.report.links import Link, Links

# These are shared out among the candidates: the reasons on the first screen, those that are folded
# under them, and the failures in full.
FIRST_REASONS = 6
MOST_REASONS = 2000
MOST_FAILURES = 5000
FEWEST_EACH = 3
# A folded list shows so many of the best, and so many of the others in trouble.
LEADING = 5
# The least limits take a search, so only so many of the best are told theirs.
MOST_WITH_LIMITS = 20


class Line(NamedTuple):
    text: str
    links: list[Link]


class Verdict(NamedTuple):
    entry: Entry
    standing: Standing
    first: list[Line]  # what is read at once
    folded: list[Line]
    would_pass: str | None  # the least limits under which it would
    has_more: bool  # reasons than those
    failures: list[Failure]  # all, worst first
    in_full: list[Line]  # the first of them


def verdicts_of(
    record: Record, entries: list[Entry], links: Links, most: int = MOST_REASONS
) -> list[Verdict]:
    """Give each entry's verdict, with about `most` reasons among them all."""
    failing = len(record.gate.by_candidate) if record.gate else 0
    candidates = max(1, sum(not entry.is_holdout for entry in entries))
    most_first = max(1, FIRST_REASONS // candidates)
    most_reasons = max(FEWEST_EACH, most // candidates)
    most_failures = max(FEWEST_EACH, MOST_FAILURES // max(1, failing))

    def verdict(i: int, entry: Entry) -> Verdict:
        advice = Advice()

        def line(text: str, source: Finding | Failure) -> Line:
            return Line(advice.without(text), links.of_reason(i, source))

        own = entry.failures if entry.is_readable else []
        stands = standing(entry)
        reasons = reasons_of(entry, own, most_reasons)
        lines = [line(reason.text, reason.source) for reason in reasons[:most_reasons]]
        overall = Line(stands.sentence, [])
        causes = min(most_first, sum(reason.is_cause for reason in reasons))
        if entry.is_holdout:
            first = [overall]
            folded = lines
        elif causes and entry.value("passed") != 1:
            first = [cause._replace(text=first_clause(cause.text)) for cause in lines[:causes]]
            folded = [overall, *(reason for reason in lines if reason not in first)]
        else:
            first = [overall, *lines[: min(most_first, FEWEST_EACH)]]
            folded = lines[len(first) - 1 :]
        own = merged(entry, own)
        in_full = [line(in_a_sentence(failure), failure) for failure in own[:most_failures]]
        folded += [Line(text, []) for text in advice.taken]
        limits = would_pass(record, entry.name) if own and i < MOST_WITH_LIMITS else None
        has_more = len(reasons) > len(lines)
        return Verdict(entry, stands, first, folded, limits, has_more, own, in_full)

    return [verdict(i, entry) for i, entry in enumerate(entries)]


def leading(verdicts: list[Verdict]) -> set[int]:
    """Choose what a folded list shows: the best few, and the first few in trouble."""
    rest = range(LEADING, len(verdicts))
    troubled = [i for tone in ("bad", "warning") for i in rest if verdicts[i].standing.tone == tone]
    return {*range(LEADING), *troubled[:LEADING]}
