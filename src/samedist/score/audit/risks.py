"""The four privacy risks: what each declares, and how an attack's attempts make one number."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.derived import Derived
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.options.settings import Settings
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Flaw, Level, Metric
from samedist.score.audit import wording
from samedist.score.audit.attacks import Attacks, Attempt
from samedist.score.audit.columns import position_of
from samedist.score.audit.intervals import z_of
from samedist.score.audit.people import RealPeople
from samedist.score.audit.unjudged import obstacle, tainted, unjudged
from samedist.score.family import Batch, Family, Outcome

# An attempt with a larger standard error could not tell a risk of a half from none.
BLIND_ERROR = 0.25


def _risk(name: str, verb: str, **declared: Any) -> Metric:
    advice = f"Mend the generator or, to accept a risk, give --max {name}=VALUE"
    return Metric(
        name=name,
        title=name.replace("_", " ").capitalize(),
        level=Level.TABLE,
        flaw=Flaw("At risk", verb, "privacy risk", advice),
        has_interval=True,
        is_tested=True,
        caveat="An attack gives a lower bound on the risk, and no guarantee.",
        **declared,
    )


def _clue(name: str) -> Field:
    return Field(f"{name}_clue", "By", "What the attack that worked goes by.", DType.TEXT)


MEMBERSHIP = _risk(
    "membership",
    "shows who was in the data",
    meaning="The AUC with which an attacker tells people in the original from the holdout's. "
    "0.5 is a coin toss.",
    best=0.5,
    statement=wording.membership,
    beside=(
        Field(
            "membership_picked_out",
            "Picked out",
            "The share of the original's people who can be, at 1% false alarms.",
            is_share=True,
        ),
        _clue("membership"),
    ),
)
SINGLING_OUT = _risk(
    "singling_out",
    "singles people out",
    meaning="How often a condition taken from the candidate fits exactly one person of the "
    "original, beyond the holdout's rate, from 0 to 1.",
    statement=wording.singling_out,
    beside=(_clue("singling_out"),),
)
LINKABILITY = _risk(
    "linkability",
    "links people's records",
    meaning="How often the candidate joins the two halves of a real row, beyond the holdout's "
    "rate, from 0 to 1.",
    least_columns=2,
    statement=wording.linkability,
)
INFERENCE = _risk(
    "inference",
    "gives away people's values",
    meaning="How often a secret column is guessed from the others, beyond the holdout's rate, "
    "from 0 to 1.",
    least_columns=2,
    statement=wording.inference,
    beside=(
        Field(
            "inferred_column", "Secret", "The column whose risk is most surely high.", DType.TEXT
        ),
        Field(
            "unjudged_secrets",
            "Not judged",
            "Columns that are so easily guessed of anyone that no risk could show.",
            DType.NAMES,
        ),
    ),
)


class _Worst(NamedTuple):
    """The worst of an attack's attempts, from 0 to 1."""

    value: float
    low: float
    high: float
    bound: float
    clue: str
    blind: tuple[str, ...]  # the clues by which no attempt could tell
    columns: tuple[str, ...] = ()


class _Fitted(NamedTuple):
    salts: Array
    people: Derived  # it takes a batch to make them


class Risks(Family[_Fitted]):
    metrics = (MEMBERSHIP, SINGLING_OUT, LINKABILITY, INFERENCE)
    needs = Needs.HOLDOUT | Needs.CELLS

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Fitted:
        return _Fitted(original.shape.salts if original else np.zeros(1, np.int64), Derived())

    def score(self, fitted: _Fitted, batch: Batch) -> Outcome:
        def prepare() -> RealPeople:
            with batch.workspace.backend.lasting():
                return RealPeople(batch, fitted.salts)

        if why := obstacle(batch.workspace):
            return unjudged(batch, why)
        real, outcome = fitted.people.get(None, prepare), Outcome()
        outcome.findings |= (left_out := tainted(batch))
        for i, single in enumerate(batch.singles()):
            if i in left_out:
                continue
            attacks = Attacks(batch.workspace, real, real.attacked(single))
            for metric, worst, others in _attacked(attacks):
                fields = _fields(metric, worst) | others
                outcome.put(i, len(batch.rows), fields)
                outcome.findings[i] += _findings(metric, fields, worst.columns)
        return outcome


def _attacked(attacks: Attacks) -> Iterable[tuple[Metric, _Worst, dict[str, Any]]]:
    """Yield each risk, its worst attempt, and the fields beside it."""
    original, settings = attacks.workspace.original, attacks.workspace.settings
    attempts, picked_out = attacks.membership()
    worst = _worst(attempts, settings)
    others: dict[str, Any] = {
        "membership_picked_out": picked_out,
        "membership_clue": worst.clue if worst.low else None,
    }
    yield MEMBERSHIP, worst, others
    worst = _worst(attacks.singling_out(), settings)
    others = {"singling_out_clue": worst.clue if worst.low else None}
    yield SINGLING_OUT, worst, others
    if len(attacks.real.columns) < 2:
        return
    yield LINKABILITY, _worst(attacks.linkability(), settings), {}
    secrets = {position_of(name, original, "--secret") for name in settings.secret}
    columns = [j for j in attacks.real.by_information.tolist() if j in secrets or not secrets]
    # Some columns' estimates are very noisy, so the largest would mostly be the noisiest.
    worst = _worst(attacks.inference(np.array(columns)), settings, by_low_end=True)
    if secrets and worst.blind and not worst.bound:  # a secret that was asked about is not safe
        worst = _Worst(math.nan, math.nan, math.nan, math.nan, "", worst.blind)
    others = {"inferred_column": worst.clue or None, "unjudged_secrets": worst.blind}
    yield INFERENCE, worst, others


def _worst(given: Iterable[Attempt], settings: Settings, by_low_end: bool = False) -> _Worst:
    """Choose among attempts, and allow for that in the low end and the bound.

    The high end needs no allowance: it is over the worst risk whenever that one's own is.
    """
    attempts, tail = list(given), (1 - settings.confidence) / 2
    risks = [attempt.risk for attempt in attempts]
    tails = (tail, settings.alpha / len(Risks.metrics))
    lows, bounds = (
        np.array([risk.limits(z_of(tail / len(risks)))[0] for risk in risks]) for tail in tails
    )
    values = np.array([risk.value for risk in risks])
    is_blind = np.array([risk.chance_error > BLIND_ERROR for risk in risks])
    is_blind &= np.maximum(lows, bounds) <= 0
    seeing = {a.clue for a, is_so in zip(attempts, is_blind, strict=True) if not is_so}
    blind = tuple(sorted({attempt.clue for attempt in attempts} - seeing))
    if is_blind.all():
        return _Worst(math.nan, math.nan, math.nan, math.nan, "", blind)
    # An attack that did worse than nothing proves no more than one that did nothing.
    highs = np.array([risk.limits(z_of(tail))[1] for risk in risks]) - values.clip(max=0)
    surest = int(np.where(is_blind, -np.inf, lows).argmax())
    value = values[surest] if by_low_end else values[~is_blind].max()
    found = (value, lows.max(), max(value, highs[~is_blind].max()), bounds.max())
    value, low, high, bound = np.clip(found, 0, 1).tolist()
    return _Worst(value, low, high, bound, attempts[surest].clue, blind, attempts[surest].columns)


def _fields(metric: Metric, worst: _Worst) -> dict[str, Any]:
    names = (field.name for field in (metric.field, *metric.interval, metric.bound))
    return {
        name: metric.best + (metric.worst - metric.best) * share
        for name, share in zip(names, worst[:4], strict=True)
    }


def _findings(metric: Metric, fields: dict[str, Any], columns: tuple[str, ...]) -> list[Finding]:
    assert metric.statement
    if math.isnan(fields[metric.name]):
        return [Finding(UNJUDGED, metric.name, wording.blind(metric, fields.get))]
    if not metric.shows_flaw(fields.get, 0):
        return []
    text, amounts = metric.statement(fields.get), {"risk": fields[metric.name]}
    return [Finding(metric.name, metric.name, text, columns, None, amounts)]
