"""Sets a candidate beside the release that `--no-worse-than` holds it against."""

import math
from typing import NamedTuple

import numpy as np

from samedist.explain.column_findings import column_findings
from samedist.explain.findings import clause
from samedist.judge.baseline import Change, changes
from samedist.judge.new_faults import DOUBLED, LOST
from samedist.results.record import Record
from samedist.results.view import View

MOST_FINDINGS = 2
# The measures that are no metrics, and so have no name that a user knows.
_IN_WORDS = {
    LOST: "the share of the original that is lost",
    DOUBLED: "the gap in a share that doubled or halved",
    "combination_gap": "the gap in one combination with another column",
    "agreement_gap": "the gap in how often an entity's rows agree",
}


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


def how_it_differs(record: Record, change: Change) -> str:
    """Say how a worse column differs from the original, if it does, to follow `worse_than`."""
    if change.column is None:
        return ""
    view = View.whole(record.terms, record.scores)
    if change.subgroup is not None:
        view = View.subgroup(record.terms, record.scores, change.subgroup)
    j = view.columns.names.index(change.column)
    if view.values["differs"][change.candidate, j] != 1:
        return ""
    [(_, findings)] = column_findings(view, change.candidate, np.array([j]))
    return f". Beside the original: {'; '.join(map(clause, findings[:MOST_FINDINGS]))}"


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
    told = f"{_measure(change)} rose from {_number(change.before)} to {after}, beyond {beyond}"
    if record.within and change.subgroup is not None:
        return f"{record.within.where(change.subgroup)}, it is worse than {release}: {told}"
    return f"worse than {release}: {told}"


def _what(record: Record, change: Change) -> str:
    if change.column is None:
        return change.metric
    what = f"{change.column}: {_measure(change)}"
    if record.within and change.subgroup is not None:
        return f"{record.within.where(change.subgroup)}, {what}"
    return what


def _measure(change: Change) -> str:
    return _IN_WORDS.get(change.metric, change.metric)


def _number(value: float) -> str:
    return "not measured" if math.isnan(value) else f"{value:.4f}"
