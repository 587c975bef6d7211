"""The names of rules, and the sentences about the rows that break them."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from samedist.code.key_rules import KeyRule
from samedist.core.arrays import Array
from samedist.core.errors import listed, quoted
from samedist.explain.derived import key_finding, key_rule_name
from samedist.explain.ranges import End, range_words, value_name
from samedist.explain.wording import sentence, worded
from samedist.results.disclosure import OF_PEOPLE, Disclosure
from samedist.results.findings import FEW_BROKEN, Finding, percent
from samedist.results.record import RuleInfo, Terms
from samedist.score.family import Outcome
from samedist.score.rules.checking import BrokenRule, RuleOutcome, UncheckedRule
from samedist.score.rules.codings import Bound, Numbers, Presence, Values
from samedist.score.rules.combinations import FIRST_BOX_CASE, Combination
from samedist.score.rules.constants import Unchanging
from samedist.score.rules.declared import Declared
from samedist.score.rules.family import Broken, Rulebook
from samedist.score.rules.forms import InSteps, NeverNegative
from samedist.score.rules.keys import BrokenKey
from samedist.score.rules.orders import Order
from samedist.score.rules.rule import Claim, Rule
from samedist.score.rules.sums import Equation
from samedist.score.rules.totals import Total

# A rule's name has so many of the ways to break it.
TOLD_BOXES = 2
# A sentence tells it if fresh rows would break a rule this much more than the original's do.
TOLD_OVERFIT = 0.005
# A total of more columns is named by a few of them.
TOLD_TERMS = 6
LONGEST_LABEL = 60
LONGEST_RULE = 200


class Words(NamedTuple):
    name: str  # such as "age is never negative"
    breach: str = ""  # what a row has that breaks it, such as "age below zero"


def words(claim: Claim) -> Words:
    """Put what a rule says into words."""
    match claim:
        case Declared():
            return Words(" ".join(claim.text.split()))
        case Equation():
            added = (" × " if claim.kind == "product" else " + ").join(claim.added)
            right = " − ".join([added, *claim.taken])
            return _equal(claim.target, f"{right}, rounding aside" if claim.is_rounded else right)
        case Total(columns=names):
            added = " + ".join(names)
            if len(names) > TOLD_TERMS:
                added = f"{names[0]} + {names[1]} + … + {names[-1]} ({len(names)} columns)"
            return _equal(added, f"{claim.total:.15g}")
        case Order(low=low, high=high) if claim.by_day:
            return Words(
                f"{low} is never after the day of {high}", f"{low} after the day of {high}"
            )
        case Order(low=low, high=high) if claim.of_dates:
            return Words(f"{high} is never before {low}", f"{high} before {low}")
        case Order(low=low, high=high):
            return Words(f"{high} is at least {low}", f"{high} below {low}")
        case Unchanging(column=name, unit=unit):
            breach = f"{name} unlike the rest of the same {unit}"
            return Words(f"{name} never changes within one {unit}", breach)
        case NeverNegative(column=name):
            return Words(f"{name} is never negative", f"{name} below zero")
        case InSteps():
            return _in_steps(claim)
        case Combination():
            return _combination(claim)
    raise TypeError(f"{type(claim).__name__} has no wording.")


def _equal(left: str, right: str) -> Words:
    return Words(f"{left} = {right}", f"{left} not equal to {right}")


def _in_steps(claim: InSteps) -> Words:
    name = claim.column
    if claim.of_dates:
        return Words(f"{name} is a whole day", f"a time of day in {name}")
    if claim.step == 1:
        return Words(f"{name} is a whole number", f"a fraction in {name}")
    is_decimal = 10**6 % claim.step.denominator == 0
    step = np.format_float_positional(float(claim.step), trim="-") if is_decimal else claim.step
    return Words(f"{name} is a multiple of {step}", f"{name} not a multiple of {step}")


def _combination(claim: Combination) -> Words:
    first = claim.first.name
    second = claim.second.name
    boxes = len(claim.boxes)
    if claim.mapping and (boxes != TOLD_BOXES or claim.has_unnamed):
        name = "each {} has one {}".format(*claim.mapping)
        if claim.has_unjudged:
            name += ", rare values aside"
    elif boxes:
        told = (_box(claim, k) for k in range(min(boxes, TOLD_BOXES)))
        name = "; ".join(
            f"if {first} is {down}, {second} is never {across}" for down, across in told
        )
        if boxes > TOLD_BOXES or claim.has_unnamed:
            name += "; and more such"
    else:
        name = f"{first} and {second} only go together as in the original"
    return Words(name, f"a combination of {first} and {second} that the original rules out")


def _box(claim: Combination, k: int, strays: tuple[str, ...] = ()) -> tuple[str, str]:
    """Name each column's values in a box, for a table with stray values in some columns."""

    def names() -> tuple[str, str]:
        top, bottom, left, right = claim.boxes[k]
        return (
            _values(claim.first.values(top, bottom, claim.first.name in strays)),
            _values(claim.second.values(left, right, claim.second.name in strays)),
        )

    return claim.cache.get((k, strays), names)


def _values(values: Values) -> str:
    """Name some of a column's values, in words that can follow "is"."""
    if isinstance(values, Presence):
        return "empty" if values is Presence.EMPTY else "filled in"
    if isinstance(values, Numbers):
        low, high = (_end(bound, values.of_dates) for bound in (values.low, values.high))
        return range_words(low, high, values.of_dates)
    return values if len(values) <= LONGEST_LABEL else f"{values[:LONGEST_LABEL]}…"


def _end(bound: Bound | None, of_dates: bool) -> End | None:
    return End(value_name(bound.value, of_dates), bound.is_included) if bound else None


def _broken_rule(found: BrokenRule, terms: Terms) -> str:
    rule = found.rule
    if isinstance(rule.claim, Declared):
        rows = terms.own_disclosure.words(found.rows, "row").capitalize()
        verb = "breaks" if rows == "1 row" else "break"
        usual = "the original keeps it"
        if rule.original_rows:
            usual = f"so does the original, in {terms.disclosure.words(rule.original_rows)}"
        return f"{rows} {verb} the rule {_quoted(rule)}; {usual}."
    text = f"{_breach(found, terms.own_disclosure)}; {_in_original(rule, terms)}."
    if found.is_too_few:
        text += " That is too few to fail it."
    return text


def _breach(found: BrokenRule, disclosure: Disclosure) -> str:
    """Say what the rows have, with the commonest case where the rule tells cases apart."""
    claim = found.rule.claim
    rows = disclosure.words(found.rows, "row")
    text = f"{rows.capitalize()} {'has' if rows == '1 row' else 'have'} {words(claim).breach}"
    if not isinstance(claim, Combination):
        return text
    if not disclosure.rounded(found.case_rows):
        if found.strays:
            text += f", taking each {' and '.join(found.strays)} as the nearest real value"
        return text
    down, across = _box(claim, found.case - FIRST_BOX_CASE, found.strays)
    case = f"{claim.first.name} is {down} and {claim.second.name} is {across}"
    if found.case_rows == found.rows:
        return f"In {rows}, {case}"
    return f"{text} (in {disclosure.words(found.case_rows)} of them, {case})"


def _in_original(rule: Rule, terms: Terms) -> str:
    disclosure = terms.disclosure
    if disclosure.rounded(rule.original_rows):
        text = f"the original has {disclosure.words(rule.original_rows)}"
    elif disclosure != OF_PEOPLE and not OF_PEOPLE.rounded(rule.chance_units):
        text = f"the original has that in fewer than {terms.units(OF_PEOPLE.unit)}, if any"
    else:
        text = f"the original has {disclosure.words(0)}, if any"
    chance = _chance(rule, terms)
    if chance and rule.overfit >= TOLD_OVERFIT * terms.original_rows:
        text += f", and fresh real rows would give {percent(chance)}"
    return text


def _chance(rule: Rule, terms: Terms) -> float:
    return float(terms.disclosure.rounded(rule.chance_rows) / terms.original_rows)


@sentence.register
def _unchecked_rule(found: UncheckedRule) -> str:
    return (
        f"The rule {_quoted(found.rule)} could not be checked, as there is no value in "
        f"{listed(found.lacking)}."
    )


def _quoted(rule: Rule) -> str:
    return quoted(words(rule.claim).name, LONGEST_RULE)


def described(book: Rulebook, terms: Terms) -> list[RuleInfo]:
    """List the rules as a result gives them."""
    of_keys = [RuleInfo(key_rule_name(rule), "key", rule.columns, 0, 0.0) for rule in book.of_keys]
    of_columns = [
        RuleInfo(
            words(rule.claim).name,
            rule.claim.kind,
            tuple(terms.columns.names[j] for j in rule.check.columns),
            int(terms.disclosure.rounded(rule.original_rows)),
            _chance(rule, terms),
        )
        for rule in book.rules
    ]
    return of_columns + of_keys


def notes(book: Rulebook, terms: Terms) -> list[str]:
    """Tell where a `--rule` may not be what its author meant."""
    found = []
    for rule in book.declared:
        assert isinstance(rule.claim, Declared)
        given = quoted(rule.claim.text, LONGEST_RULE)
        for column, label in rule.claim.unknown_labels:
            found.append(f"--rule {given}: the original's {column} has no label {quoted(label)}.")
        if rule.original_rows:
            rows = terms.disclosure.words(rule.original_rows, "row")
            found.append(f"The original breaks --rule {_quoted(rule)} too, in {rows}.")
    return found


def with_rule_names(outcome: Outcome, terms: Terms) -> Outcome:
    """Name the rules in an outcome's findings and listed rows, and put the worst finding first."""
    if not isinstance(outcome, RuleOutcome):
        return outcome

    @cache
    def name_of(rule: Rule | KeyRule | str) -> str:
        if isinstance(rule, str):
            return rule
        return key_rule_name(rule) if isinstance(rule, KeyRule) else words(rule.claim).name

    def named(finding: Finding) -> Finding:
        found = finding.evidence
        if isinstance(found, UncheckedRule):
            return replace(worded(finding), rule=name_of(found.rule))
        if isinstance(found, BrokenKey):
            return key_finding(finding, found, terms)
        assert isinstance(found, BrokenRule)
        rows = int(terms.own_disclosure.rounded(found.rows))
        original_rows = float(terms.disclosure.rounded(found.rule.original_rows))
        return replace(
            finding,
            text=_broken_rule(found, terms),
            rows=rows,
            amounts={"share": rows / found.table_rows, "original_rows": original_rows},
            rule=None if found.is_too_few else name_of(found.rule),
            evidence=None,
        )

    findings = {}
    for i, found in outcome.findings.items():
        # A real table's few odd rows are people, and no fault of a generator.
        if told := [f for f in map(named, found) if f.kind != FEW_BROKEN or not terms.of_holdout]:
            findings[i] = sorted(told, key=lambda f: (not f.fails, -(f.rows or 0), f.text))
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
