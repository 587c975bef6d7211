"""Finds the least limits under which a candidate that fails a gate would pass it."""

import bisect
import math
from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import TOLERANCE
from samedist.judge import breaches
from samedist.judge.gate import Gate
from samedist.judge.judging import with_tolerances
from samedist.judge.limits import Limit
from samedist.results.record import Record
from samedist.score.copies.family import COPIED

# Those that are tried: 0.001 to 0.99, with at most two digits.
_TOLERANCES = [step / 1000 for step in (*range(1, 100), *range(100, 1000, 10))]
# With more columns over a general limit, it is raised for all.
MOST_NAMED_COLUMNS = 3


class Passing(NamedTuple):
    gate: Gate
    tolerance: float
    risk_tolerance: float


def may_copy(record: Record, i: int) -> bool:
    """Tell whether a candidate has real rows or identifiers, or that could not be ruled out."""
    findings = record.scores.findings_of(i)
    return any(f.metric == COPIED.name and f.kind != "near_copies" for f in findings)


def least_limits(record: Record, gate: Gate, i: int) -> Passing | None:
    """Loosen each limit that a candidate fails just far enough, unless one is not for loosening.

    No limit on copies is, and none at all for a candidate that `may_copy`.
    """
    if may_copy(record, i) or not record.complete:
        return None
    alone = replace(record, scores=record.scores.take(np.array([i])), holdout=None)
    passing = _within_tolerances(alone, gate)
    if passing or not gate.fail_on_different:
        return passing
    # A lost label or a run of over a tenth of the rows is beyond any tolerance.
    limits = gate.limits
    if not any(limit.metric == "distance" and limit.column is None for limit in limits):
        if (worst := _rounded(alone.scores.by_column["distance"].max())) >= 1:
            return None  # that would pass anything
        limits += (Limit(None, "distance", worst),)
    return _within_tolerances(alone, replace(gate, fail_on_different=False, limits=limits))


def _within_tolerances(alone: Record, gate: Gate) -> Passing | None:
    """Find what passes a record's one candidate, with the gate's own kinds of limit."""
    gate = _loosened(gate, gate.breaches(alone), alone.column_names)

    def left(tolerance: float, risk: float) -> list[breaches.Breach]:
        return gate.breaches(with_tolerances(alone, tolerance, risk))

    tolerance = alone.terms.tolerance
    risk = alone.settings.accepted_risk
    tolerance = _least(tolerance, lambda tried: all(map(_is_risk, left(tried, risk))))
    risk = _least(risk, lambda tried: not any(map(_is_risk, left(tolerance, tried))))
    return None if left(tolerance, risk) else Passing(gate, tolerance, risk)


def _least(given: float, passes: Callable[[float], bool]) -> float:
    """Return the least tolerance from the given one on that passes, or else the given one."""
    larger = [tolerance for tolerance in _TOLERANCES if tolerance > given]
    if not larger or passes(given) or not passes(larger[-1]):
        return given
    return larger[bisect.bisect_left(larger, True, key=passes)]


def _is_risk(breach: breaches.Breach) -> bool:
    """Tell whether `--risk-tolerance` could be suggested for it."""
    if isinstance(breach, breaches.Change):
        return breach.cell is None and breach.metric != COPIED.name
    return isinstance(breach, breaches.BeyondTableLimit) and breach.by_test


def _loosened(gate: Gate, found: list[breaches.Breach], names: list[str]) -> Gate:
    """Move `--max` and `--min` to the values that broke them."""
    # Of two limits on one thing, the stricter holds.
    ordered = sorted(
        gate.limits, key=lambda own: own.value if own.option == "--min" else -own.value
    )
    limits = {(limit.column, limit.metric): limit for limit in ordered}
    of_columns = [breach for breach in found if isinstance(breach, breaches.BeyondColumnLimit)]
    for breach in sorted(of_columns, key=lambda breach: breach.value):
        column: str | None = names[breach.column]
        others = sum(other.metric == breach.metric for other in of_columns)
        if (column, breach.metric) not in limits and others > MOST_NAMED_COLUMNS:
            column = None
        limits[column, breach.metric] = Limit(column, breach.metric, _rounded(breach.value))
    for of_table in found:
        if isinstance(of_table, breaches.BeyondTableLimit) and not of_table.by_test:
            metric = of_table.metric
            if metric is not COPIED and not math.isnan(of_table.value):
                value = _rounded(of_table.value, down=metric.higher_is_better)
                limits[None, metric.name] = Limit(None, metric.name, value)
    rows = [breach.rows for breach in found if isinstance(breach, breaches.TooFewRows)]
    fewest = min(rows, default=gate.fewest_rows)
    return replace(gate, limits=tuple(limits.values()), fewest_rows=fewest)


def _rounded(value: float, down: bool = False) -> float:
    """Round a value away from its limit, to two digits."""
    context = Context(2, ROUND_FLOOR if down else ROUND_CEILING)
    nudge = TOLERANCE / 2 if down else -TOLERANCE / 2
    return float(context.create_decimal_from_float(value + nudge))
