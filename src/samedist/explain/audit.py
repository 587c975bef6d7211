"""The sentences of an audit: what each measure came to, and why one could not be made."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, listed
from samedist.core.limits import FEWEST_ATTACKED
from samedist.explain.wording import sentence
from samedist.results.findings import percent
from samedist.score.audit import findings
from samedist.score.audit.attacks import Clue, Sign
from samedist.score.audit.combinations import LONGEST

# Gives a candidate's field by its name.
Value: TypeAlias = Callable[[str], Any]


def statement(metric: str, value: Value) -> str | None:
    """Say what a metric came to, if it is one of an audit's and was measured."""
    if metric not in _STATEMENTS or math.isnan(value(metric)):
        return None
    return _STATEMENTS[metric](value)


def clues(by_candidate: dict[str, Array]) -> dict[str, Array]:
    """Word those of some fields that tell what an attack went by."""
    return {
        name: np.array([sentence(clue) if clue else None for clue in by_candidate[name]], object)
        for name in ("membership_clue", "singling_out_clue")
        if name in by_candidate
    }


def _with_interval(value: Value, name: str, digits: int = 2) -> str:
    middle, low, high = (f"{value(name + end):z.{digits}f}" for end in ("", "_low", "_high"))
    return f"{middle} ({low} to {high})"


def _opening(value: Value, name: str, best: float, found: str, not_found: str) -> str:
    """Say what was found only where a gate with no tolerance would."""
    return found if value(f"{name}_bound") > best else f"{not_found}, beyond chance"


def _by(value: Value, name: str) -> str:
    """Name an attack's clue: in words if it comes from a result, and else as its record."""
    if not (clue := value(f"{name}_clue")):
        return ""
    return f", by {sentence(clue) if isinstance(clue, Clue) else clue}"


def _membership(value: Value) -> str:
    found = f"An attacker can tell who was in the data{_by(value, 'membership')}"
    opening = _opening(value, "membership", 0.5, found, "No attack told who was in the data")
    return (
        f"{opening}: the AUC is {_with_interval(value, 'membership')}, where 0.5 is a coin toss. "
        f"At 1% false alarms, {percent(round(value('membership_picked_out'), 3))} of the real "
        "people are picked out."
    )


def _singling_out(value: Value) -> str:
    found = f"An attacker can single people out{_by(value, 'singling_out')}"
    opening = _opening(value, "singling_out", 0, found, "No attack singled people out")
    return f"{opening}: the risk is {_with_interval(value, 'singling_out')}."


def _linkability(value: Value) -> str:
    halves = "the two halves of people's records"
    found = f"An attacker can link {halves}"
    opening = _opening(value, "linkability", 0, found, f"No attack linked {halves}")
    return f"{opening}: the risk is {_with_interval(value, 'linkability')}."


def _inference(value: Value) -> str:
    found = f"An attacker can infer people's {value('inferred_column')} from other columns"
    opening = _opening(value, "inference", 0, found, "No attack inferred a column from the others")
    blind = value("unjudged_secrets")
    rest = f" Too easily guessed of anyone to be judged: {listed(blind)}." if blind else ""
    return f"{opening}: the worst risk is {_with_interval(value, 'inference')}.{rest}"


def _detection(value: Value) -> str:
    found = "Boosted trees could not tell its rows from real ones"
    if value("detection_low") > 0.5:
        columns = value("detected_columns")
        found = "Boosted trees can tell its rows from real ones"
        found += f", by {listed(columns)}" if columns else ""
    return f"{found}: the AUC is {_with_interval(value, 'detection')}, where 0.5 is a coin toss."


def _utility(value: Value) -> str:
    return (
        f"A model fitted to it has an {value('utility_measure')} of "
        f"{_with_interval(value, 'utility', 3)} on the holdout; one fitted to the original has "
        f"{value('original_utility'):z.3f}."
    )


def _coefficients(value: Value) -> str:
    changed = value("changed_coefficients") or ()
    total = len(value("coefficients") or ())
    overlap = percent(round(value("coefficient_overlap"), 2))
    return (
        f"The intervals of a linear model's {counted(total, 'coefficient')} overlap the original's "
        f"by {overlap} on average, where fresh rows give about 70%. Changes of sign or "
        f"significance: {len(changed)}."
    )


_STATEMENTS = {
    "membership": _membership,
    "singling_out": _singling_out,
    "linkability": _linkability,
    "inference": _inference,
    "detection": _detection,
    "utility": _utility,
    "coefficient_overlap": _coefficients,
}


@sentence.register
def _stated(found: findings.Stated) -> str:
    return _STATEMENTS[found.metric](found.fields.get)


@sentence.register
def _clue(clue: Clue) -> str:
    """Name what an attack on membership, or one that singles people out, goes by."""
    columns = listed(clue.columns, LONGEST)
    return {
        Sign.NEARNESS: "rows that lie near theirs" + (f" in {columns}" if clue.columns else ""),
        Sign.ABSENCE: "the absence of rows near theirs, unless the generator saw the holdout",
        Sign.VALUES: f"their exact values of {columns}",
        Sign.CONDITIONS: "conditions on a few columns",
    }[clue.sign]


@sentence.register
def _overlap(found: findings.Overlap) -> str:
    return (
        f"The holdout overlaps the original: {found.how}. That would hide a leak, so nothing was "
        "measured against it. Give a holdout of people whom the original lacks."
    )


@sentence.register
def _too_small(found: findings.TooSmall) -> str:
    return (
        f"The {found.role} is too small to tell: an audit needs {FEWEST_ATTACKED} {found.noun} in "
        f"each real table, and it has {found.size}. So nothing was measured against the holdout."
    )


@sentence.register
def _tainted(found: findings.Tainted) -> str:
    return (
        "It holds rows or keys of the holdout, so its risks cannot be measured against that. "
        "Fit the generator to the original alone."
    )


@sentence.register
def _blind(found: findings.Blind) -> str:
    what = f" on {listed(found.secrets)}" if found.secrets else ""
    return (
        f"The holdout is too small to tell the risk of {found.risk.lower()}: the attack{what} "
        "nearly always succeeds, also on people whom the generator never saw."
    )


@sentence.register
def _no_detector(found: findings.NoDetector) -> str:
    return "It has too few different rows or entities to fit a detector to."


@sentence.register
def _no_model(found: findings.NoModel) -> str:
    if found.role == "holdout":
        return f"The holdout has too few different values of {found.target} to score a model on."
    if found.role == "candidate":
        return f"It has no value of {found.target} to fit a model to."
    return (
        f"No linear model of {found.target} could be fitted to the original: it has too few rows, "
        "or other columns determine it."
    )


@sentence.register
def _utility_loss(found: findings.UtilityLoss) -> str:
    text = (
        f"{found.within.where(found.worst)}, a model fitted to it predicts {found.target} worse "
        f"than one fitted to the original: {found.utility:z.3f} against "
        f"{found.original_utility:z.3f}."
    )
    return f"{text} So it does in {listed(found.others, 5)}." if found.others else text


@sentence.register
def _changed_terms(found: findings.ChangedTerms) -> str:
    clauses = []
    if found.moved:
        moved = (f"{term} ({change})" for term, change in found.moved)
        clauses.append(f"these change beyond chance: {listed(moved, 5)}")
    if found.lost:
        clauses.append(f"these cannot be fitted: {listed(found.lost, 5)}")
    return f"In a linear model of {found.target}, {'; and '.join(clauses)}."


@sentence.register
def _terms_left_out(found: findings.TermsLeftOut) -> str:
    return (
        f"The linear model of {found.target} has no room for {counted(found.count, 'term')} of the "
        "last columns. To choose its columns, give --ignore for the others."
    )
