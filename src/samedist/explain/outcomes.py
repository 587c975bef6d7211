"""Puts into words what a family made of a batch."""

from dataclasses import replace

from samedist.explain import audit, copies, relations, rules, within  # noqa: F401 (to register)
from samedist.results.record import Terms
from samedist.score.family import Outcome


def in_words(outcome: Outcome, terms: Terms) -> Outcome:
    """Return the outcome with its rules named, and its clues as text."""
    outcome = rules.with_rule_names(outcome, terms)
    return replace(
        outcome,
        by_candidate=outcome.by_candidate | audit.clues(outcome.by_candidate),
    )
