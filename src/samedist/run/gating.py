"""Takes a finished record through a gate: judges it, and words what fails."""

import numpy as np

from samedist.core.errors import InputError
from samedist.explain.failures import failures_of
from samedist.judge.breaches import Breach, FailingFinding
from samedist.judge.fewest_rows import mark_too_few_rows
from samedist.judge.gate import Gate
from samedist.judge.judging import with_tolerances
from samedist.results.record import Record
from samedist.score.summary import worst_columns


def apply_gate(gate: Gate, record: Record) -> None:
    """Record which candidates pass, and why the others fail."""
    breaches = gate.breaches(record)
    failures = failures_of(record, breaches)
    passed = np.full(len(record.names), record.complete)
    passed[[breach.candidate for breach in breaches]] = False
    mark_too_few_rows(record, gate.fewest_rows)
    record.scores.by_candidate["passed"] = passed.astype(float)
    record.gate = gate.outcome(record, passed, failures)
    _mark_worst_columns(record, breaches)


def gated_anew(
    record: Record, given: Gate | None, tolerance: float | None, risk_tolerance: float | None
) -> Record:
    """Return a finished run under another gate or other tolerances, or else under its own."""
    saved = Gate.recorded(record)
    gate = given.in_place_of(saved) if given else saved
    record = with_tolerances(record, tolerance, risk_tolerance)
    if gate:
        if record.complete and not record.names:
            raise InputError("The result has no candidate to gate.")
        apply_gate(gate, record)
    return record


def _mark_worst_columns(record: Record, breaches: list[Breach]) -> None:
    """Make each candidate's `worst_column` one that fails, if any does."""
    fails = record.failing_cells()
    places = {name: j for j, name in enumerate(record.column_names)}
    for breach in breaches:
        if isinstance(breach, FailingFinding):
            named = [places[name] for name in breach.finding.columns if name in places]
            fails[breach.candidate, named] = True
    distances = record.scores.by_column["distance"] + 2.0 * fails  # more than any distance
    worst = worst_columns(distances, record.columns)
    worst[~record.scores.readable] = None
    record.scores.by_candidate["worst_column"] = worst
