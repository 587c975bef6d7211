"""Takes a finished record through a gate: judges it, and words what fails."""

import numpy as np

from samedist.explain.failures import failures_of
from samedist.judge.fewest_rows import mark_too_few_rows
from samedist.judge.gate import Gate
from samedist.results.record import GateOutcome, Record


def apply_gate(gate: Gate, record: Record) -> None:
    """Record which candidates pass, and why the others fail."""
    breaches = gate.breaches(record)
    passed = np.full(len(record.names), record.complete)
    passed[[breach.candidate for breach in breaches]] = False
    mark_too_few_rows(record, gate.fewest_rows)
    record.scores.by_candidate["passed"] = passed.astype(float)
    record.gate = GateOutcome(
        max=gate.spelled("--max"),
        fail_on_different=gate.fail_on_different,
        passed=record.complete and not breaches,
        failures=failures_of(record, breaches),
        could_miss=gate.could_miss(record, passed),
        could_miss_in_subgroup=gate.could_miss_in_subgroup(record, passed),
        min=gate.spelled("--min") or None,
    )
