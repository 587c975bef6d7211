"""Sets a candidate beside the release that `--no-worse-than` holds it against."""

import math
from typing import NamedTuple

import numpy as np

from samedist.judge.baseline import Change, changes
from samedist.results.record import Record


class BeforeAndAfter(NamedTuple):
    what: str
    before: str
    after: str
    fails: bool


def changes_of(record: Record, name: str) -> list[BeforeAndAfter]:
    """List a candidate's measures, those that fail first and then by how much they rose."""
    if not record.gate or not record.gate.baseline:
        return []
    scores = record.scores.take(np.array([record.names.index(name)]))
    found = changes(record, scores, record.gate.baseline)
    found.sort(key=lambda change: (not change.fails, np.nan_to_num(change.before) - change.after))
    return [
        BeforeAndAfter(_what(record, c), _number(c.before), _number(c.after), c.fails)
        for c in found
    ]


def worse_than(record: Record, change: Change, release: str) -> str:
    """Say by how much a measure got worse. The column is named elsewhere."""
    settings = record.settings
    tolerance = settings.tolerance if change.column else settings.accepted_risk
    beyond = "chance"
    if tolerance:
        beyond += " and the tolerance" if change.column else " and the risk tolerance"
    after = _number(change.after)
    if math.isnan(change.before):
        return f"{change.metric} is {after}, beyond {beyond}, and was not measured in {release}"
    told = f"{change.metric} rose from {_number(change.before)} to {after}, beyond {beyond}"
    if record.within and change.subgroup is not None:
        return f"{record.within.where(change.subgroup)}, it is worse than {release}: {told}"
    return f"worse than {release}: {told}"


def _what(record: Record, change: Change) -> str:
    if change.column is None:
        return change.metric
    what = f"{change.column}: {change.metric}"
    if record.within and change.subgroup is not None:
        return f"{record.within.where(change.subgroup)}, {what}"
    return what


def _number(value: float) -> str:
    return "not measured" if math.isnan(value) else f"{value:.4f}"
