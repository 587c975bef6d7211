"""The names of rules, and the sentences about the rows that break them."""

from dataclasses import replace
from functools import cache, singledispatch
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from samedist.code.original import Original
from samedist.core.arrays import Array
from samedist.core.errors import counted, listed, quoted
from samedist.explain.ranges import End, rounded_name, rule_range
from samedist.explain.wording import sentence, worded
from samedist.results.findings import Finding, percent
from samedist.results.record import RuleInfo
from samedist.score.family import Outcome
from samedist.score.rules.checking import BrokenRule, RuleOutcome, UncheckedRule
from samedist.score.rules.codings import Bound, Numbers, Presence, Values
from samedist.score.rules.combinations import FIRST_BOX_CASE, Combination
from samedist.score.rules.constants import Unchanging
from samedist.score.rules.declared import Declared
from samedist.score.rules.family import Broken, Rulebook
from samedist.score.rules.forms import InSteps, NeverNegative
from samedist.score.rules.orders import Order
from samedist.score.rules.rule import Claim, Rule
from samedist.score.rules.sums import Equation

# A rule's name has so many of the ways to break it.
TOLD_BOXES = 2
# A sentence tells it if fresh rows would break a rule this much more than the original's do.
TOLD_OVERFIT = 0.005
LONGEST_LABEL = 60
LONGEST_RULE = 200


class Words(NamedTuple):
    name: str  # such as "age is never negative"
    breach: str = ""  # what a row has that breaks it, such as "age below zero"


@singledispatch
def words(claim: Claim) -> Words:
    """Put what a rule says into words."""
    raise TypeError(f"{type(claim).__name__} has no wording.")


@words.register
def _declared(claim: Declared) -> Words:
    return Words(" ".join(claim.text.split()))


@words.register
def _equation(claim: Equation) -> Words:
    added = (" × " if claim.is_product else " + ").join(claim.added)
    right = " − ".join([added, *claim.taken])
    return Words(f"{claim.target} = {right}", f"{claim.target} not equal to {right}")


@words.register
def _order(claim: Order) -> Words:
    low = claim.low
    high = claim.high
    if claim.of_dates:
        return Words(f"{high} is never before {low}", f"{high} before {low}")
    return Words(f"{high} is at least {low}", f"{high} below {low}")


@words.register
def _unchanging(claim: Unchanging) -> Words:
    return Words(
        f"{claim.column} never changes within one {claim.unit}",
        f"{claim.column} unlike the rest of the same {claim.unit}",
    )


@words.register
def _never_negative(claim: NeverNegative) -> Words:
    return Words(f"{claim.column} is never negative", f"{claim.column} below zero")


@words.register
def _in_steps(claim: InSteps) -> Words:
    name = claim.column
    if claim.of_dates:
        return Words(f"{name} is a whole day", f"a time of day in {name}")
    if claim.step == 1:
        return Words(f"{name} is a whole number", f"a fraction in {name}")
    return Words(f"{name} is a multiple of {claim.step}", f"{name} not a multiple of {claim.step}")


@words.register
def _combination(claim: Combination) -> Words:
    both = f"{claim.first.name} and {claim.second.name}"
    boxes = len(claim.boxes)
    if claim.mapping and boxes != TOLD_BOXES:
        name = "each {} has one {}".format(*claim.mapping)
    elif boxes:
        name = "never " + ", nor ".join(_box(claim, k) for k in range(min(boxes, TOLD_BOXES)))
        if boxes > TOLD_BOXES:
            name += ", among others"
    else:
        name = f"{both} only go together as in the original"
    return Words(name, f"a combination of {both} that the original rules out")


def _box(claim: Combination, k: int) -> str:
    """Name the pairs of values in one of a combination's boxes."""

    def name() -> str:
        top, bottom, left, right = claim.boxes[k]
        first = _values(claim.first.values(top, bottom))
        second = _values(claim.second.values(left, right))
        return f"{claim.first.name} {first} with {claim.second.name} {second}"

    return claim.derived.get(k, name)


def _values(values: Values) -> str:
    """Name some of a column's values, in words that follow the column's name."""
    if isinstance(values, Presence):
        return "empty" if values is Presence.EMPTY else "filled in"
    if isinstance(values, Numbers):
        return rule_range(_end(values.low, values), _end(values.high, values), values.of_dates)
    return values if len(values) <= LONGEST_LABEL else f"{values[:LONGEST_LABEL]}…"


def _end(bound: Bound | None, numbers: Numbers) -> End | None:
    if not bound:
        return None
    name = rounded_name(bound.value, bound.step, numbers.of_dates, numbers.digits)
    return End(name, bound.is_included, bound.is_rounded)


@sentence.register
def _broken_rule(found: BrokenRule) -> str:
    rule = found.rule
    rows = counted(found.rows, "row")
    count = rule.original_rows
    if isinstance(rule.claim, Declared):
        verb = "breaks" if found.rows == 1 else "break"
        usual = f"so does the original, in {count:,}" if count else "the original keeps it"
        return f"{rows} {verb} the rule {_quoted(rule)}; {usual}."
    breach = _breach(found)
    if found.nearest:
        breach += f", taking each {' and '.join(found.nearest)} as the nearest real value"
    usual = f"the original has {count:,}" if count else "the original has none"
    if rule.overfit >= TOLD_OVERFIT * found.original_size:
        usual += (
            f", and fresh real rows would give {percent(rule.chance_rows / found.original_size)}"
        )
    return f"{rows} {'has' if found.rows == 1 else 'have'} {breach}; {usual}."


def _breach(found: BrokenRule) -> str:
    """Say what the rows have, with the commonest case where the rule tells cases apart."""
    claim = found.rule.claim
    if not isinstance(claim, Combination) or not found.case_rows:
        return words(claim).breach
    case = _box(claim, found.case - FIRST_BOX_CASE)
    if found.case_rows == found.rows:
        return case
    return f"{words(claim).breach}, such as {case} ({counted(found.case_rows, 'row')})"


@sentence.register
def _unchecked_rule(found: UncheckedRule) -> str:
    return (
        f"The rule {_quoted(found.rule)} could not be checked, as there is no value in "
        f"{listed(found.lacking)}."
    )


def _quoted(rule: Rule) -> str:
    return quoted(words(rule.claim).name, LONGEST_RULE)


def described(book: Rulebook, original: Original) -> list[RuleInfo]:
    """List the rules as a result gives them."""
    return [
        RuleInfo(
            words(rule.claim).name,
            rule.claim.kind,
            tuple(original.columns[j].name for j in rule.check.columns),
            rule.original_rows,
            rule.chance_rows / original.rows,
        )
        for rule in book.rules
    ]


def notes(book: Rulebook) -> list[str]:
    """Tell where a `--rule` may not be what its author meant."""
    found = []
    for rule in book.declared:
        assert isinstance(rule.claim, Declared)
        given = quoted(rule.claim.text, LONGEST_RULE)
        for column, label in rule.claim.unknown_labels:
            found.append(f"--rule {given}: the original's {column} has no label {quoted(label)}.")
        if rule.original_rows:
            rows = counted(rule.original_rows, "row")
            found.append(f"The original breaks --rule {_quoted(rule)} too, in {rows}.")
    return found


def with_rule_names(outcome: Outcome) -> Outcome:
    """Name the rules in an outcome's findings and listed rows, and put the worst finding first."""
    if not isinstance(outcome, RuleOutcome):
        return outcome
    name_of = cache(lambda rule: words(rule.claim).name)

    def named(finding: Finding) -> Finding:
        assert isinstance(finding.evidence, BrokenRule | UncheckedRule)
        return replace(worded(finding), rule=name_of(finding.evidence.rule))

    findings = {
        i: sorted(map(named, found), key=lambda f: (not f.fails, -(f.rows or 0), f.text))
        for i, found in outcome.findings.items()
    }
    flagged = {
        i: _listing([(name_of(rule), rows) for rule, rows in by_rule.items()])
        for i, by_rule in outcome.rows.items()
    }
    return Outcome(outcome.by_candidate, outcome.by_column, findings, flagged)


def _listing(parts: list[tuple[str, Array]]) -> pa.Table:
    """List the rows that break each of some rules, by row and then by rule."""
    names, rows = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
    rules = pa.array(names).take(np.repeat(range(len(rows)), list(map(len, rows))))
    return pa.table([np.concatenate(rows), rules], schema=Broken.flag_schema).sort_by("row")
