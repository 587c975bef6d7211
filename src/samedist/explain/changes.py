"""Sets a candidate beside the release that `--no-worse-than` holds it against."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from samedist.explain import within
from samedist.explain.column_findings import column_findings
from samedist.explain.entries import Entry
from samedist.explain.findings import clause
from samedist.explain.wording import beyond_chance
from samedist.judge.baseline import changes
from samedist.judge.breaches import Change
from samedist.judge.new_faults import DOUBLED, LOST
from samedist.results.record import Failure, Record

_OF_FEW_ROWS = (LOST, DOUBLED, "outside")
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
    return [BeforeAndAfter(_what(c), _number(c.before), _number(c.after), c.fails) for c in found]


def as_worse(entry: Entry, change: Change) -> Failure:
    """Say by how much a measure got worse, and how its column differs from the original."""
    settings = entry.record.settings
    cell = change.cell
    release = change.release
    beyond = beyond_chance(settings.accepted_risk, "risk tolerance")
    if cell:
        noun = "tolerance for few rows" if change.metric in _OF_FEW_ROWS else "tolerance"
        beyond = beyond_chance(settings.tolerance, noun)
    after = _number(change.after)
    if math.isnan(change.before):
        before = None
        cause = f"{change.metric} is {after}, {beyond}, and was not measured in {release}"
    else:
        before = change.before
        opening = f"{cell.view.where}, it is " if cell and cell.view.where else ""
        cause = f"{opening}worse than {release}: {_measure(change)} rose from {_number(before)} "
        cause += f"to {after}, {beyond}"
    failure = Failure(
        "worse", entry.name, None, change.metric, change.after, None, cause, before=before
    )
    if not cell:
        return failure
    view = within.as_reported(entry, cell.view)
    if view.values["differs"][entry.place, cell.column] == 1:
        [(_, findings)] = column_findings(view, entry.place, np.array([cell.column]))
        cause += f". How it differs: {clause(findings[0])}"
    return within.located(replace(failure, column=cell.name, cause=cause), view)


def _what(change: Change) -> str:
    if not (cell := change.cell):
        return change.metric
    return ", ".join(filter(None, [cell.view.where, f"{cell.name}: {_measure(change)}"]))


def _measure(change: Change) -> str:
    return _IN_WORDS.get(change.metric, change.metric)


def _number(value: float) -> str:
    return "not measured" if math.isnan(value) else f"{value:.4f}"
