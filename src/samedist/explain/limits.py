"""Says under which limits a candidate that fails would pass, as options to paste."""

import shlex

from samedist.judge.gate import Gate
from samedist.judge.least_limits import Passing, least_limits, may_copy
from samedist.results.record import Record, default_risk_tolerance
from samedist.score import catalogue

# The best so many of the candidates that fail are told what would pass.
MOST_TOLD = 3


def limit_lines(record: Record) -> list[str]:
    """Return the lines that a gate's message ends with."""
    passed = record.scores.by_candidate["passed"]
    readable = record.scores.readable
    failing = [
        record.names[i] for i in record.scores.listing_order() if readable[i] and not passed[i]
    ]
    sentences = {name: would_pass(record, name) for name in failing[:MOST_TOLD]}
    return [f"{name}: {sentence}" for name, sentence in sentences.items() if sentence]


def would_pass(record: Record, name: str) -> str | None:
    """Return a sentence that ends in the options. It is None if it passes, or if none would do."""
    gate = Gate.recorded(record)
    i = record.names.index(name)
    fields = record.scores.by_candidate
    if not gate or not record.complete or fields["passed"][i] == 1 or fields["error"][i]:
        return None
    if passing := least_limits(record, gate, i):
        options = shlex.join(_options(record, passing))
        kept = ", and with the same --no-worse-than" if gate.baseline else ""
        return f"The least limits that it would pass, in place of the gate's{kept}: {options}"
    if may_copy(record, i) or ("copied" in fields and fields["copied"][i] > 0):
        return "No limits are suggested, as any that passed it could let real people through."
    return None


def _options(record: Record, passing: Passing) -> list[str]:
    gate = passing.gate
    words = []
    if record.gate and record.gate.fail_on_different:
        words.append("--fail-on-different" if gate.fail_on_different else "--no-fail-on-different")
    if passing.tolerance:
        words += ["--tolerance", str(passing.tolerance)]
    is_needed = passing.risk_tolerance > default_risk_tolerance(passing.tolerance)
    applies = gate.baseline or catalogue.audited(record.settings.metrics)
    if applies and (is_needed or record.settings.risk_tolerance_given):
        words += ["--risk-tolerance", str(passing.risk_tolerance)]
    for option in ("--max", "--min"):
        words += [word for limit in gate.spelled(option) for word in (option, limit)]
    return words
