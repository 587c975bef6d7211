"""Judges a run's tables: as it ends, and anew under other tolerances."""

from dataclasses import replace

from samedist.judge import ranking, within
from samedist.judge.fewest_rows import mark_too_few_rows
from samedist.judge.verdict import verdict
from samedist.results.record import Record, Terms
from samedist.results.scores import Scores
from samedist.results.view import View


def judge(scores: Scores, terms: Terms) -> None:
    """Give each column its `p`, `differs` and `reason`. The scores may be a run's or a batch's."""
    scores.by_column |= verdict(View.whole(terms, scores))
    within.add_verdicts(scores, terms)


def judge_record(record: Record) -> None:
    """Add all that needs no gate: the ranks, the verdicts, and who has too few rows."""
    record.scores.by_candidate["rank"] = ranking.ranks(record.scores)
    record.generators = ranking.generators(record.scores, record.settings.confidence)
    judge(record.scores, record.terms)
    if record.holdout:
        judge(record.holdout, record.terms)
    mark_too_few_rows(record)


def with_tolerances(record: Record, tolerance: float | None, risk: float | None) -> Record:
    """Return the same run with no gate yet, and judged anew if there is a `tolerance`."""
    record = replace(record, settings=record.settings.with_tolerances(tolerance, risk), gate=None)

    def anew(scores: Scores) -> Scores:
        by_candidate = {name: v for name, v in scores.by_candidate.items() if name != "passed"}
        scores = replace(scores, by_candidate=by_candidate, by_column=dict(scores.by_column))
        if tolerance is not None:
            judge(scores, record.terms)
        return scores

    return replace(
        record, scores=anew(record.scores), holdout=record.holdout and anew(record.holdout)
    )
