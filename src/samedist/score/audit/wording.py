"""Each measure of an audit in a sentence, from a function that gives a candidate's fields."""

from collections.abc import Callable
from typing import Any, TypeAlias

from samedist.core.errors import counted, listed
from samedist.results.findings import percent
from samedist.results.metrics import Metric

Value: TypeAlias = Callable[[str], Any]


def _with_interval(value: Value, name: str, digits: int = 2) -> str:
    middle, low, high = (f"{value(name + end):z.{digits}f}" for end in ("", "_low", "_high"))
    return f"{middle} ({low} to {high})"


def _opening(value: Value, name: str, best: float, found: str, not_found: str) -> str:
    """Say what was found only where a gate with no tolerance would."""
    return found if value(f"{name}_bound") > best else f"{not_found}, beyond chance"


def _by(value: Value, name: str) -> str:
    return f", by {clue}" if (clue := value(f"{name}_clue")) else ""


def membership(value: Value) -> str:
    found = f"An attacker can tell who was in the data{_by(value, 'membership')}"
    opening = _opening(value, "membership", 0.5, found, "No attack told who was in the data")
    return (
        f"{opening}: the AUC is {_with_interval(value, 'membership')}, where 0.5 is a coin toss. "
        f"At 1% false alarms, {percent(round(value('membership_picked_out'), 3))} of the real "
        "people are picked out."
    )


def singling_out(value: Value) -> str:
    found = f"An attacker can single people out{_by(value, 'singling_out')}"
    opening = _opening(value, "singling_out", 0, found, "No attack singled people out")
    return f"{opening}: the risk is {_with_interval(value, 'singling_out')}."


def linkability(value: Value) -> str:
    halves = "the two halves of people's records"
    found, not_found = f"An attacker can link {halves}", f"No attack linked {halves}"
    opening = _opening(value, "linkability", 0, found, not_found)
    return f"{opening}: the risk is {_with_interval(value, 'linkability')}."


def inference(value: Value) -> str:
    found = f"An attacker can infer people's {value('inferred_column')} from other columns"
    opening = _opening(value, "inference", 0, found, "No attack inferred a column from the others")
    blind = value("unjudged_secrets")
    rest = f" Too easily guessed of anyone to be judged: {listed(blind)}." if blind else ""
    return f"{opening}: the worst risk is {_with_interval(value, 'inference')}.{rest}"


def blind(metric: Metric, value: Value) -> str:
    """Say why an attack could not tell."""
    what = f" on {listed(secrets)}" if (secrets := value("unjudged_secrets")) else ""
    return (
        f"The holdout is too small to tell the risk of {metric.title.lower()}: the attack{what} "
        "nearly always succeeds, also on people whom the generator never saw."
    )


def detection(value: Value) -> str:
    found = "Boosted trees could not tell its rows from real ones"
    if value("detection_low") > 0.5:
        columns = value("detected_columns")
        found = "Boosted trees can tell its rows from real ones"
        found += f", by {listed(columns)}" if columns else ""
    return f"{found}: the AUC is {_with_interval(value, 'detection')}, where 0.5 is a coin toss."


def utility(value: Value) -> str:
    return (
        f"A model fitted to it has an {value('utility_measure')} of "
        f"{_with_interval(value, 'utility', 3)} on the holdout; one fitted to the original has "
        f"{value('original_utility'):z.3f}."
    )


def coefficients(value: Value) -> str:
    changed, total = value("changed_coefficients") or (), len(value("coefficients") or ())
    overlap = percent(round(value("coefficient_overlap"), 2))
    return (
        f"The intervals of a linear model's {counted(total, 'coefficient')} overlap the original's "
        f"by {overlap} on average, where fresh rows give about 70%. Changes of sign or "
        f"significance: {len(changed)}."
    )
