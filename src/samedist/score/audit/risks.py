"""The four privacy risks: what each declares, and how an attack's attempts make one number."""

import math
from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.cache import Cache
from samedist.core.thresholds import BLIND_ATTACK_ERROR, RISK_ALPHA_DIVISOR
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.options.settings import Settings
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Flaw, Level, Metric
from samedist.score.audit.attacks import Attacks, Attempt, Clue, Sign
from samedist.score.audit.columns import position_of
from samedist.score.audit.findings import Blind, Stated, obstacle, tainted, unjudged
from samedist.score.audit.intervals import z_of
from samedist.score.audit.people import RealPeople
from samedist.score.family import Batch, Family, Outcome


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
    beside=(_clue("singling_out"),),
)
LINKABILITY = _risk(
    "linkability",
    "links people's records",
    meaning="How often the candidate joins the two halves of a real row, beyond the holdout's "
    "rate, from 0 to 1.",
    least_columns=2,
)
INFERENCE = _risk(
    "inference",
    "gives away people's values",
    meaning="How often a secret column is guessed from the others, beyond the holdout's rate, "
    "from 0 to 1.",
    least_columns=2,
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

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    bound: float = math.nan
    clue: Clue | None = None
    blind: frozenset[Clue] = frozenset()  # the clues by which no attempt could tell

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that give people away, where it is only a few."""
        is_by_few = self.clue and self.clue.sign in (Sign.VALUES, Sign.SECRET)
        return self.clue.columns if self.clue and is_by_few else ()


class _Fitted(NamedTuple):
    salts: Array
    people: Cache  # it takes a batch to make them


class Risks(Family[_Fitted]):
    metrics = (MEMBERSHIP, SINGLING_OUT, LINKABILITY, INFERENCE)
    needs = Needs.HOLDOUT | Needs.CELLS

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Fitted:
        return _Fitted(original.shape.salts if original else np.zeros(1, np.int64), Cache())

    def score(self, fitted: _Fitted, batch: Batch) -> Outcome:
        def prepare() -> RealPeople:
            with batch.workspace.backend.lasting():
                return RealPeople(batch, fitted.salts)

        if why := obstacle(batch.workspace):
            return unjudged(batch, why)
        real = fitted.people.get(None, prepare)
        outcome = tainted(batch)
        for i, single in enumerate(batch.singles()):
            if i in outcome.findings:
                continue
            candidate = real.attacked(batch.workspace, single.samples[0], batch.width)
            for metric, worst, others in _attacked(Attacks(batch.workspace, real, candidate)):
                fields = _fields(metric, worst) | others
                outcome.put(i, len(batch.rows), fields)
                outcome.findings[i] += _findings(metric, fields, worst.columns)
        return outcome


def _attacked(attacks: Attacks) -> Iterable[tuple[Metric, _Worst, dict[str, Any]]]:
    """Yield each risk, its worst attempt, and the fields beside it."""
    original = attacks.workspace.original
    settings = attacks.workspace.settings
    attempts, picked_out = attacks.membership()
    worst = _worst(attempts, settings)
    clue = worst.clue if worst.low else None
    yield MEMBERSHIP, worst, {"membership_picked_out": picked_out, "membership_clue": clue}
    worst = _worst(attacks.singling_out(), settings)
    yield SINGLING_OUT, worst, {"singling_out_clue": worst.clue if worst.low else None}
    if len(attacks.real.columns) < 2:
        return
    yield LINKABILITY, _worst(attacks.linkability(), settings), {}
    secrets = {position_of(name, original, "--secret") for name in settings.secret}
    columns = [j for j in attacks.real.by_information.tolist() if j in secrets or not secrets]
    # Some columns' estimates are very noisy, so the largest would mostly be the noisiest.
    worst = _worst(attacks.inference(np.array(columns)), settings, by_low_end=True)
    if secrets and worst.blind and not worst.bound:  # a secret that was asked about is not safe
        worst = _Worst(blind=worst.blind)
    others = {
        "inferred_column": worst.columns[0] if worst.columns else None,
        "unjudged_secrets": tuple(sorted(clue.columns[0] for clue in worst.blind)),
    }
    yield INFERENCE, worst, others


def _worst(given: Iterable[Attempt], settings: Settings, by_low_end: bool = False) -> _Worst:
    """Choose among attempts, and allow for that in the low end and the bound.

    The high end needs no allowance: it is over the worst risk whenever that one's own is.
    """
    clues, risks = zip(*given, strict=True)

    def limits(tail: float) -> Array:
        return np.array([risk.limits(z_of(tail)) for risk in risks])

    tail = (1 - settings.confidence) / 2
    values = np.array([risk.value for risk in risks])
    lows = limits(tail / len(risks))[:, 0]
    bounds = limits(settings.alpha / RISK_ALPHA_DIVISOR / len(risks))[:, 0]
    is_blind = np.array([risk.chance_error > BLIND_ATTACK_ERROR for risk in risks])
    is_blind &= np.maximum(lows, bounds) <= 0
    blind = frozenset(clues) - set(compress(clues, ~is_blind))
    if is_blind.all():
        return _Worst(blind=blind)
    # An attack that did worse than nothing proves no more than one that did nothing.
    highs = limits(tail)[:, 1] - values.clip(max=0)
    surest = int(np.where(is_blind, -np.inf, lows).argmax())
    value = values[surest] if by_low_end else values[~is_blind].max()
    found = (value, lows.max(), max(value, highs[~is_blind].max()), bounds.max())
    value, low, high, bound = np.clip(found, 0, 1).tolist()
    return _Worst(value, low, high, bound, clues[surest], blind)


def _fields(metric: Metric, worst: _Worst) -> dict[str, Any]:
    """Return a risk's numbers on the metric's own scale, by the names of its fields."""
    names = (field.name for field in (metric.field, *metric.interval, metric.bound))
    shares = (worst.value, worst.low, worst.high, worst.bound)
    return {
        name: metric.best + (metric.worst - metric.best) * share
        for name, share in zip(names, shares, strict=True)
    }


def _findings(metric: Metric, fields: dict[str, Any], columns: tuple[str, ...]) -> list[Finding]:
    name = metric.name
    if math.isnan(fields[name]):
        evidence = Blind(metric.title, fields.get("unjudged_secrets", ()))
        return [Finding(UNJUDGED, name, evidence=evidence)]
    if not metric.shows_flaw(fields.get, 0):
        return []
    amounts = {"risk": fields[name]}
    return [Finding(name, name, columns=columns, amounts=amounts, evidence=Stated(name, fields))]
