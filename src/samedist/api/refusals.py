"""When `clean` writes nothing, and the evidence that it gives."""

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import InputError, NotCleanableError, counted, listed, quoted
from samedist.core.likelihood import effective_size
from samedist.read.table import Table
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.record import Failure, Record
from samedist.score.columns import ks_critical
from samedist.score.copies.findings import GAPS, HOLDOUT_COPIES
from samedist.score.relations import RELATION
from samedist.score.summary import column_distances

MEND = "Mend the generator, and generate the table again."
# Cleaning may move a column this far from the original, or else as far as chance would.
LARGEST_MOVE = 0.02
MOST_EVIDENCE = 2


def require_checked(label: str, record: Record) -> None:
    """Refuse a table of which some part was not compared. Raises InputError."""
    unscored = np.flatnonzero((record.scores.by_column["m"] == 0).any(axis=0))
    causes = [
        finding.text for finding in findings_of(record) if finding.fails and not finding.metric
    ]
    if len(unscored):
        names = listed(quoted(record.column_names[j]) for j in unscored.tolist())
        causes.insert(0, f"It has no value in {names}, so a copy could not be known.")
    if causes:
        raise InputError(" ".join([f"{label} cannot be cleaned.", *causes[:MOST_EVIDENCE]]))


def require_listed(label: str, record: Record, unlisted: set[str]) -> None:
    """Refuse a table with copies that cannot be told from its other rows, or are the holdout's."""
    for finding in (f for f in findings_of(record) if f.kind == HOLDOUT_COPIES):
        problem = (
            f"The generator of {label} saw the holdout. Dropping those rows would hide that from "
            "an audit, whose risks would be too low."
        )
        raise _refusal(problem, finding.text)
    if unlisted:
        problem = (
            f"{label} copies real rows, and the copies cannot be told from its other rows. "
            "Dropping some would hide the rest, or leave gaps that show who is real."
        )
        raise _refusal(problem, *_of_copying(record, unlisted), MEND)
    for finding in (f for f in findings_of(record) if (f.kind, f.metric) == (UNJUDGED, "copied")):
        raise _refusal(f"{label} cannot be cleaned.", finding.text)


def require_half(table: Table, kept: int, reasons: list[str]) -> None:
    if 2 * kept < table.rows:
        problem = (
            f"Cleaning would drop {table.rows - kept:,} of the {counted(table.rows, 'row')} of "
            f"{table.label}, which is over half."
        )
        raise _refusal(problem, *reasons, MEND)


def require_safe(label: str, before: Record, after: Record) -> None:
    """Refuse what is left if it still copies, or if its gaps show who is real."""
    if evidence := _of_copying(after, set(after.names)):
        raise _refusal(f"What would be left of {label} is not safe to release.", *evidence, MEND)
    had_gaps = any(finding.kind == GAPS for finding in findings_of(before))
    for finding in (f for f in findings_of(after) if f.kind == GAPS and not had_gaps):
        raise _refusal(f"Dropping the copies in {label} would open a leak.", finding.text, MEND)


def checked_move(label: str, before: Record, after: Record, reasons: list[str]) -> str:
    """Tell of the column that cleaning moved most, and refuse if it has biased one."""
    same = [before.names.index(name) for name in after.names]
    old = _own_distances(before)[same]
    new = _own_distances(after)
    n, kept = (after.scores.by_column[name].clip(min=1) for name in ("n", "m"))
    critical = ks_critical(after.settings.alpha / len(after.columns), np.array(1))
    # So far would dropping as many rows at random move it.
    noise = critical * np.sqrt(np.abs(1 / kept - 1 / before.scores.by_column["m"][same]))
    is_biased = new - old > np.maximum(LARGEST_MOVE, noise)
    is_biased &= new > critical / np.sqrt(effective_size(n, kept))
    i, j = np.unravel_index(np.argmax(np.abs(new - old) + is_biased), new.shape)
    name = quoted(after.column_names[j])
    told = f"its distance from the original goes from {old[i, j]:.3f} to {new[i, j]:.3f}."
    if is_biased.any():
        raise _refusal(f"Cleaning {label} would bias {name}: {told}", *reasons, MEND)
    return f"Cleaning moves {name} most: {told}"


def new_failure(before: Record, after: Record) -> Failure | None:
    """Return why what is left fails a gate that the table passed, if it does."""
    assert before.gate and after.gate
    return after.gate.failures[0] if before.gate.passed and not after.gate.passed else None


def require_no_worse(label: str, before: Record, after: Record, reasons: list[str]) -> None:
    if failure := new_failure(before, after):
        column = f"{quoted(failure.column)} " if failure.column else ""
        problem = f"{label} passes the gate as it is, and would fail it once cleaned:"
        raise _refusal(problem, f"{column}{failure.cause.rstrip('.')}.", *reasons)


def _own_distances(record: Record) -> Array:
    """Return each column's distance without its rules and relations, which dropping rows mends."""
    others = ("rule_distance", RELATION.name)
    by_column = record.scores.by_column
    return column_distances({k: v for k, v in by_column.items() if k not in others})


def findings_of(record: Record) -> list[Finding]:
    return [finding for found in record.scores.findings.values() for finding in found]


def _of_copying(record: Record, names: set[str]) -> list[str]:
    """Return the sentences on the worst of some candidates that has any."""
    for name in (name for name in reversed(record.ranking) if name in names):
        findings = record.scores.findings.get(name, ())
        if texts := [finding.text for finding in findings if finding.metric == "copied"]:
            return texts[:MOST_EVIDENCE]
    return []


def _refusal(*sentences: str) -> NotCleanableError:
    return NotCleanableError(" ".join(sentences))
