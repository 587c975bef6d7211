"""Rules that a column is a signed sum of others, or the product of two, to their last digit.

A regression names the few columns that best predict each one. Every way to add those up is then
tried on a few rows, which dirty rows and empty cells cannot mislead. Products are sums of logs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from typing import ClassVar

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import RULE_LEAST_ROWS
from samedist.count.expressions import Check
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.quantity import Quantity
from samedist.score.rules.real_rows import Sampled, evaluated
from samedist.score.rules.regression import Regression
from samedist.score.rules.rule import Claim, Rule, RuleKind, is_telling, most_exceptions

MOST_TERMS = 5
# So many columns are tried as the terms of each.
PARTNERS = 8
# Rounds of so many rows, of which a sum may miss so many.
PROBES = ((4, 1), (64, 6))
# They are the fullest of so many rows.
PROBE_POOL = 512
# So many of those that are left are tried on the whole sample.
MOST_TRIED = 100
MOST_DECIMALS = 6
# Of a number that was written with six significant digits.
PRINTING_ERROR = 5e-6
# A column of fewer steps than this is exact, as a count is. One of more may have been rounded.
ROUNDED_STEPS = 40


@dataclass(frozen=True)
class Equation(Claim):
    """The target is the sum of the added columns less the taken ones."""

    target: str
    added: tuple[str, ...]
    taken: tuple[str, ...]
    is_rounded: bool  # so a test for plain equality would fail in several real rows
    kind: ClassVar[RuleKind] = "sum"


class Product(Equation):
    """The target is the product of the added columns."""

    kind = "product"


class _Term:
    """A column, and how far its last digit leaves each value open."""

    def __init__(self, sampled: Sampled) -> None:
        self.sampled = sampled
        self.unit = last_digit(sampled.absolute)
        values = sampled.ascending
        tail = len(values) // 100
        is_rounded = values[-1 - tail] >= values[tail] + ROUNDED_STEPS * self.unit
        self.error = self.unit / 2 if is_rounded else 0.0
        self.relative_error = 0.0 if self.unit == 1 or sampled.is_date else PRINTING_ERROR
        self.slack = self.error + (self.relative_error + 1e-12) * np.abs(sampled.absolute)

    def quantity(self, rounded: bool) -> Quantity:
        value, slack = self.sampled.quantity
        if rounded:
            slack += abs(value) * self.relative_error + self.error
        return Quantity(value, slack)


def sums(numbers: Regression, rows: int) -> Iterator[Rule]:
    """Yield the sums among a regression's columns, and then their products."""
    term = cache(_Term)
    yield from _equations(numbers, term, rows)
    factors = [column for column in numbers.columns if not column.is_date]
    if len(factors) > 2:
        yield from _equations(Regression(factors, in_logs=True), term, rows)


def _equations(regression: Regression, term: Callable[[Sampled], _Term], rows: int) -> list[Rule]:
    """Try each predicted column against its partners. Some columns have one equation at most."""
    if not len(regression.predicted):
        return []
    in_logs = regression.in_logs
    terms = list(map(term, regression.columns))
    slack = np.array([term.slack for term in terms])
    if in_logs:
        slack /= np.abs([column.values for column in regression.columns])
    found: dict[frozenset[int], Rule] = {}
    for chosen in regression.with_partners(PARTNERS):
        signs = _signs(regression.values, slack, chosen, _patterns(len(chosen), in_logs))
        if signs is not None:
            one, other = ([terms[i] for i in chosen[signs == sign]] for sign in (1, -1))
            if rule := _rule(one, other, in_logs, rows):
                found.setdefault(frozenset(rule.check.columns), rule)
    return list(found.values())


@cache
def _patterns(columns: int, in_logs: bool) -> Array:
    """Return [column, equation]: signs that sum the columns to 0, the fewest terms first."""
    signs = np.array(list(product((0, -1) if in_logs else (0, -1, 1), repeat=columns - 1)), float)
    terms = np.count_nonzero(signs, axis=1)
    kept = np.flatnonzero(terms == 2 if in_logs else (terms > 0) & (terms <= MOST_TERMS))
    return np.insert(signs[kept[np.argsort(terms[kept], kind="stable")]], 0, 1, axis=1).T.copy()


def _signs(values: Array, slack: Array, chosen: Array, patterns: Array) -> Array | None:
    """Return the first equation of the `chosen` columns that nearly all rows keep."""
    probed = (np.abs(values[chosen[0]]) > 0).nonzero()[0][:PROBE_POOL]
    if len(probed) < RULE_LEAST_ROWS:
        return None
    missing = np.isnan(values[chosen].take(probed, axis=1)).sum(axis=0, dtype=np.uint8)
    probed = probed[np.argsort(missing, kind="stable")]
    for count, allowed in PROBES:
        # Here an empty cell counts as 0, and every column lends its slack.
        some = values[chosen, probed[:count, None]]
        bounds = slack[chosen, probed[:count, None]]
        is_empty = np.isnan(some)
        some[is_empty] = 0
        bounds[is_empty] = 0
        is_off = np.abs(some @ patterns) > bounds.sum(axis=1, keepdims=True)
        patterns = patterns[:, is_off.sum(axis=0, dtype=np.uint8) <= allowed]
        if not patterns.size:
            return None
    for signs in patterns.T[:MOST_TRIED]:
        used = chosen[signs != 0]
        gaps = np.abs(signs[signs != 0] @ values[used]) - slack[used].sum(axis=0)
        applicable = np.count_nonzero(~np.isnan(gaps))
        exceptions = np.count_nonzero(gaps > 0)
        if applicable >= RULE_LEAST_ROWS and exceptions <= most_exceptions(applicable):
            return signs
    return None


def _solved(one: list[_Term], other: list[_Term]) -> tuple[_Term, list[_Term], list[_Term]]:
    """Solve an equation for one column, and return it with those added and those taken away.

    The fewest minus signs read best, and a date before its days. Names decide the rest.
    """

    def place(term: _Term) -> tuple[bool, str]:
        return not term.sampled.is_date, term.sampled.name

    sides = (sorted(side, key=place) for side in (one, other))
    (target, *taken), added = sorted(sides, key=lambda side: (len(side), place(side[0])))
    return target, added, taken


def _rule(one: list[_Term], other: list[_Term], is_product: bool, rows: int) -> Rule | None:
    """Make the rule that two sides are equal: exactly, or else to each column's rounding."""
    dates = [sum(term.sampled.is_date for term in side) for side in (one, other)]
    if not other or dates[0] != dates[1]:  # 1970 must cancel
        return None
    target, added, taken = _solved(one, other)
    used = [*one, *other]
    columns = [term.sampled for term in used]
    applicable = np.count_nonzero(~np.isnan([column.values for column in columns]).any(axis=0))
    for rounded in (False, True):
        combine = Quantity.times if is_product else Quantity.plus
        total = reduce(combine, (term.quantity(rounded) for term in added))
        total = reduce(Quantity.minus, (term.quantity(rounded) for term in taken), total)
        breaks = target.quantity(rounded).differs_from(total, min(t.unit for t in used) / 2)
        exceptions = np.count_nonzero(evaluated(breaks, columns))
        if exceptions <= most_exceptions(applicable):
            break
    else:
        return None
    shuffled = evaluated(breaks, columns, shuffled=True).mean()
    if not is_telling(shuffled, exceptions / len(target.slack), rows):
        return None
    check = Check(breaks, tuple(term.sampled.place for term in (target, *added, *taken)))
    unequal = np.count_nonzero(evaluated(target.quantity(False).differs_from(total), columns))
    is_rounded = rounded or bool(unequal >= exceptions + FEWEST_ROWS)
    claim = Product if is_product else Equation
    return Rule(claim(target.sampled.name, _names(added), _names(taken), is_rounded), check)


def _names(terms: list[_Term]) -> tuple[str, ...]:
    return tuple(term.sampled.name for term in terms)


def last_digit(values: Array) -> float:
    """Return the largest power of ten, up to 1, of which nearly all are multiples; or else 0."""
    values = values[np.abs(values) > 0][:256]
    for decimals in range(MOST_DECIMALS + 1):
        scaled = values * 10.0**decimals
        is_off = np.abs(scaled - np.rint(scaled)) > np.minimum(np.abs(scaled) * 2e-7, 0.01)
        if np.count_nonzero(is_off) <= 2 * most_exceptions(len(values)):
            return 10.0**-decimals
    return 0.0
