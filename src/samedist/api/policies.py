"""Settles the options of a command or a call: those that it was given, over a policy's."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from samedist.core.checks import comma_list, flag, several
from samedist.core.errors import InputError, listed
from samedist.judge.limits import parse_limits
from samedist.options.commands import TAKEN
from samedist.options.policy import Policy
from samedist.options.settings import Settings
from samedist.results.record import Record
from samedist.score import catalogue


def with_policy(command: str, given: Mapping[str, Any], of_audit: bool = False) -> dict[str, Any]:
    """Return the options in force. `of_audit` is for a command that works on an audit's result."""
    policy = Policy.of(given.get("policy"))
    if not policy:
        return dict(given)
    taken = {*TAKEN[command], "show", "detail", "format", "output"}
    if command == "power":  # which studies whole tables
        taken.remove("within")
    options = {name: value for name, value in policy.options.items() if name in taken}
    if command != "audit" and not of_audit:
        options = _without_audit(options)
    explicit = {name: value for name, value in given.items() if value is not None}
    return options | explicit | {"policy": policy}


def resolved(settings: Settings, command: str) -> Settings:
    """Spell out the metrics. A database's rule starts with its table, and is checked with that."""
    checked = replace(settings, rule=()) if command == "related" else settings
    return replace(catalogue.resolved(checked, command == "audit"), rule=settings.rule)


def require_checked(policy: Policy, record: Record) -> None:
    """Refuse to gate a finished run by a policy whose checks need the data, and were not made."""
    wanted = Settings().updated(policy.options)
    made: dict[str, object] = {
        "entity": record.entity,
        "time": record.time,
        "secret": record.settings.secret or wanted.secret,  # by default, every column is one
        "known": record.settings.known or (),
        **(record.options or {}),
    }
    names = ["rule", "within", "entity", "time"] + ["secret", "known"] * (record.command == "audit")
    lacking = [
        f"{flag(name)} {shlex.quote(value)}"
        for name in names
        for value in map(str, several(getattr(wanted, name) or ()))
        if value not in map(str, several(made.get(name, ())))
    ]
    if "holdout" in policy.options and not record.holdout:
        lacking.append("--holdout")
    if lacking:
        raise InputError(
            f"The result was made without {listed(lacking)}, which {policy.path.name} asks for and "
            "which cannot be checked without the data. Run it again with the policy."
        )


def _without_audit(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out the limits and metrics that belong to `audit`, as its keys are."""
    audited = {metric.name for metric in catalogue.audited(catalogue.metrics())}
    changed: dict[str, Any] = {}
    for name in options.keys() & {"max", "min"}:
        limits = parse_limits(options[name], are_floors=name == "min")
        changed[name] = [str(limit) for limit in limits if limit.metric not in audited] or None
    if "metrics" in options:
        words = comma_list("metrics", options["metrics"])
        changed["metrics"] = [word for word in words if word not in audited] or None
    if options.get("rank_by") in audited:
        changed["rank_by"] = None
    return options | changed
