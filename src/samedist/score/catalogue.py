"""Every metric, in the order in which results give them."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from samedist.code.original import Original
from samedist.core.checks import flag, one_of
from samedist.core.errors import InputError
from samedist.count.workspace import Needs
from samedist.options.settings import Settings
from samedist.results.column_metrics import COLUMN_METRICS, COMPUTED
from samedist.results.metrics import Level, Metric
from samedist.score.audit.coefficients import Coefficients
from samedist.score.audit.detection import Detection
from samedist.score.audit.risks import Risks
from samedist.score.audit.utility import Utility
from samedist.score.coherence import Coherence
from samedist.score.copies.family import Copied
from samedist.score.family import Family, GroupFamily
from samedist.score.relations import Relation
from samedist.score.repeats import Repeated
from samedist.score.rules.family import Broken
from samedist.score.rules.syntax import parse

FAMILIES: list[Family[Any]] = [
    Relation(),
    Coherence(),
    Copied(),
    Broken(),
    Repeated(),
    Risks(),
    Detection(),
    Utility(),
    Coefficients(),
]
SCORE: Metric = Metric(
    name="score",
    title="Score",
    meaning="What the ranking goes by: distance plus copied, by default. Lower is better.",
    level=Level.TABLE,
    worst=2.0,
    gates=False,
    derived=True,
)


def metrics() -> dict[str, Metric]:
    of_families = (metric for family in FAMILIES for metric in family.metrics)
    return {metric.name: metric for metric in (*COLUMN_METRICS, *of_families, SCORE)}


def families(names: Iterable[str]) -> list[Family[Any]]:
    """Return the families that a run with these `--metrics` has."""
    return [family for family in FAMILIES if family.name in names]


def needs(names: Iterable[str]) -> Needs:
    found = Needs.NOTHING
    for family in families(names):
        found |= family.needs
    return found


def reported(names: Iterable[str], level: Level) -> list[Metric]:
    """Return the metrics of one level that a run with these `--metrics` has."""
    return [m for m in metrics().values() if m.level is level and (m.derived or m.name in names)]


def of_families(names: Iterable[str], level: Level) -> list[Metric]:
    return [m for family in families(names) for m in family.metrics if m.level is level]


def of_groups(names: Iterable[str], columns: float = math.inf) -> tuple[str, ...]:
    """Return those among these `--metrics` that are measured in groups of rows of such a width."""
    whole = {m.name for f in FAMILIES if not isinstance(f, GroupFamily) for m in f.metrics}
    declared = metrics()
    return tuple(n for n in names if n not in whole and declared[n].least_columns <= columns)


def audited(names: Iterable[str]) -> list[Metric]:
    """Return those of the metrics that need a holdout, and that only an audit has."""
    return [
        m for family in families(names) if Needs.HOLDOUT in family.needs for m in family.metrics
    ]


def beside_distance(names: Iterable[str]) -> list[Metric]:
    """Return the other metrics of whole tables that a leaderboard has room for."""
    return [metric for metric in of_families(names, Level.TABLE) if metric not in audited(names)]


def resampled(names: Iterable[str]) -> list[str]:
    return [metric.name for metric in reported(names, Level.COLUMN) if metric.resampled]


def selected(given: Iterable[str]) -> tuple[str, ...]:
    """Return the metrics that the words of `--metrics` stand for. Raises InputError."""
    computed = [metric for metric in metrics().values() if not metric.derived]
    words = {field.name: [m.name] for m in metrics().values() for field in m.fields}
    for family in FAMILIES:
        names = [metric.name for metric in family.metrics]
        words |= {field.name: names for metric in family.metrics for field in metric.fields}
    of_audits = audited(metrics())
    words |= {"per_column": list(COMPUTED), "all": [m.name for m in computed if m not in of_audits]}
    chosen = {name for word in given for name in words[one_of(*words)("metrics", word)]}
    return tuple(metric.name for metric in computed if metric.name in chosen or metric.always)


def resolved(settings: Settings, is_audit: bool = False) -> Settings:
    """Spell out the settings' metrics, and check what needs them. Raises InputError."""
    names = _of_audit(settings) if is_audit else selected(settings.metrics)
    for metric in () if is_audit else audited(names):
        require_computed(metric.name, (), f"--metrics {metric.name}")
    require_ranking(settings.rank_by, names)
    for rule in settings.rule:
        require_computed("broken", names, "--rule")
        parse(rule)
    return replace(settings, metrics=names)


def _of_audit(settings: Settings) -> tuple[str, ...]:
    """Add every metric of an audit, unless some are named. `copied` tells a holdout's overlap."""
    named = selected(settings.metrics)
    idle = [f for f in FAMILIES if f.option and getattr(settings, f.option) is None]
    for family in (family for family in idle if family.name in named):
        raise InputError(f"--metrics {family.name} needs {flag(family.option or '')}.")
    added = [f.name for f in FAMILIES if Needs.HOLDOUT in f.needs and f not in idle]
    return selected([*named, Copied().name, *([] if audited(named) else added)])


def for_original(settings: Settings, original: Original) -> Settings:
    """Leave out the families that do not apply. Raises InputError if one of them ranks."""
    idle = {
        m.name for family in FAMILIES if not family.applies_to(original) for m in family.metrics
    }
    if settings.rank_by in idle:
        raise InputError(f"--rank-by {settings.rank_by} does not apply to this original.")
    return replace(settings, metrics=tuple(name for name in settings.metrics if name not in idle))


def require_ranking(name: str, names: Iterable[str]) -> None:
    one_of(*(metric.name for metric in metrics().values() if metric.ranks))("rank_by", name)
    require_computed(name, names, f"--rank-by {name}")


def require_computed(name: str, names: Iterable[str], option: str) -> None:
    if metrics()[name].derived or name in names:
        return
    family = next((f for f in FAMILIES if metrics()[name] in f.metrics), None)
    if not family or Needs.HOLDOUT not in family.needs:
        raise InputError(f"{option} needs {name} among --metrics.")
    given = f" and {flag(family.option)}" if family.option else ""
    raise InputError(f"{option} needs samedist audit{given}, with {name} among any --metrics.")
