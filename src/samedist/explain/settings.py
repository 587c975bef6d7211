"""Spells a run's settings as the options that would set them."""

import shlex

from samedist.core.checks import flag
from samedist.results.record import Record
from samedist.results.saving import plain


def options_in_force(record: Record) -> list[str]:
    """List every option that the numbers or the gate depend on, with files by their names."""
    settings = plain(record.settings)
    settings.pop("risk_tolerance_given", None)
    for name in settings.keys() & {"metrics", "sizes"}:
        settings[name] = ",".join(map(str, settings[name]))
    # A result of an older format has only what these say of its other options.
    found = {
        "entity": record.entity,
        "within": record.within and list(record.within.columns),
        "rule": [rule.rule for rule in record.rules or () if rule.kind == "declared"],
    }
    values = settings | found | (record.options or {})
    if gate := record.gate:
        values["fail_on_different"] = gate.fail_on_different or None
        values["max"] = gate.max
        values["min"] = gate.min
        values["no_worse_than"] = gate.baseline and gate.baseline.name
    return [
        _spelled(name, value)
        for name, held in values.items()
        for value in (held if isinstance(held, list) else [held])
        if value is not None
    ]


def _spelled(name: str, value: object) -> str:
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {shlex.quote(str(value))}"
