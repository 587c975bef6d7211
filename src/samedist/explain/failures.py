"""Says why candidates fail a gate."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from samedist.core.errors import counted, listed, quoted
from samedist.core.thresholds import RARE_TOLERANCE_DIVISOR
from samedist.explain import within
from samedist.explain.changes import as_worse
from samedist.explain.column_findings import column_findings
from samedist.explain.derived import why_unscored
from samedist.explain.entries import Entry
from samedist.explain.findings import clause, largest_part
from samedist.explain.relations import relation_finding
from samedist.explain.wording import beyond_chance
from samedist.judge import breaches
from samedist.judge.limits import option_for
from samedist.results.record import Failure, FailureKind, Record
from samedist.results.view import Cell
from samedist.score import catalogue
from samedist.score.copies.family import COPIED

INCOMPLETE = "The result is incomplete, so it passes no gate."
SHARED_TABLE_ADVICE = "If a table is public, and the same on purpose, give --ignore TABLE."
NOISE_ADVICE = "--fail-on-different --tolerance, in place of --max, allows for chance"


def failures_of(record: Record, found: Iterable[breaches.Breach]) -> list[Failure]:
    """Word a gate's breaches, by the candidates' ranks and then by column."""
    tables = record.by_table() | {None: record}
    failures: list[Failure] = []
    for breach in found:
        own = tables[breach.table]
        for failure in _failures(breach, Entry(own, own.scores, breach.candidate)):
            failures.append(failure if own is record else replace(failure, table=own.original.name))
    order = {record.names[i]: place for place, i in enumerate(record.scores.listing_order())}
    columns = {name: j for j, name in enumerate([None, *record.column_names])}
    return sorted(failures, key=lambda failure: (order[failure.candidate], columns[failure.column]))


def over_limit(metric: str, value: float, limit: float) -> str:
    """Say that a value is over its limit, or under its floor, with enough digits to show it."""
    spellings = (f"{value:.{digits}g}" for digits in range(4, 18))
    shown = next(
        (text for text in spellings if (float(text) - limit) * (value - limit) > 0), f"{value:g}"
    )
    return f"{metric} {shown} is {'under' if value < limit else 'over'} the limit {limit:g}"


def as_differing(cell: Cell, why: str) -> Failure:
    """Make the failure of a column that differs. Its limit is what Holm's method held it to."""
    view = cell.view
    i = cell.candidate
    p = float(cell.value("p"))
    clearer = (view.values["p"][i] < p) & (view.values["m"][i] > 0)
    limit = view.alpha / (len(view.columns) - int(clearer.sum()))
    cause = f"{why} (distance {cell.value('distance'):.4g}, p = {p:.2g}{_criterion(cell)})"
    return Failure("differs", view.names[i], cell.name, "p", p, limit, cause)


def rare_criterion(tolerance: float) -> str:
    share = _in_percent(tolerance / RARE_TOLERANCE_DIVISOR)
    return f"a wild, lost, doubled or halved value counts from {share} of the rows"


def rule_criterion(tolerance: float) -> str:
    return f"a rule counts from {_in_percent(tolerance)} of the rows"


def _in_percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _criterion(cell: Cell) -> str:
    """Name the test that failed a column whose distance is within the tolerance."""
    tolerance = cell.view.tolerance
    if not tolerance or not cell.value("distance") <= tolerance:
        return ""
    if cell.value("reason") == "rule":
        return f"; {rule_criterion(tolerance)}"
    if cell.value("reason") in catalogue.metrics().keys() - {"missing"}:
        return f"; this gap alone is over the tolerance of {tolerance:g}"
    return f"; {rare_criterion(tolerance)}"


def _failures(breach: breaches.Breach, entry: Entry) -> Iterator[Failure]:
    name = entry.name
    view = entry.view
    match breach:
        case breaches.Unreadable():
            cause = f"could not be read: {entry.value('error')}"
            yield Failure("unreadable", name, None, None, None, None, cause)
        case breaches.Unscored():
            cell = view.cell(entry.place, breach.column)
            cause = f"could not be scored. {why_unscored(cell)}"
            yield Failure("unscored", name, cell.name, "distance", 1.0, None, cause)
        case breaches.FailingFinding(finding=finding):
            limit = 0.0 if finding.fails else None
            rows = None if finding.rows is None else float(finding.rows)
            yield Failure("finding", name, None, finding.kind, rows, limit, finding.text)
        case breaches.HiddenByTolerance():
            why = clause(relation_finding(view.cell(entry.place, breach.column), by_g=True))
            size = entry.record.units(breach.size)
            cause = f"{why}. {size} are too few to show that this is within the tolerance"
            yield Failure("too_few_rows", name, None, "rows", breach.size, None, cause)
        case breaches.RulesAddUp():
            yield _rules_add_up(breach, entry)
        case breaches.ColumnsDiffer():
            for cell, findings in column_findings(view, entry.place, breach.columns):
                yield as_differing(cell, "; ".join(map(clause, findings)))
        case breaches.PartsDiffer():
            for cell, finding in within.findings(entry, breach.cells):
                yield within.located(as_differing(cell, clause(finding)), cell.view)
        case breaches.BeyondTableLimit():
            yield _beyond_table_limit(breach, entry)
        case breaches.BeyondColumnLimit():
            yield _beyond_column_limit(breach, entry)
        case breaches.TooFewRows():
            yield _too_few_rows(breach, entry)
        case breaches.Change():
            yield as_worse(entry, breach)
        case _:
            raise TypeError(f"{type(breach).__name__} has no wording.")


def _rules_add_up(breach: breaches.RulesAddUp, entry: Entry) -> Failure:
    tolerance = entry.view.tolerance
    rules = listed(map(quoted, breach.rules), 3)
    cause = (
        f"it breaks {len(breach.rules)} rules, each within the tolerance of "
        f"{_in_percent(tolerance)}, but together in {_in_percent(breach.share)} more of its rows "
        f"than chance would: {rules}. samedist clean drops such rows."
    )
    return Failure("over_limit", entry.name, None, "broken_rows", breach.share, tolerance, cause)


def _beyond_table_limit(breach: breaches.BeyondTableLimit, entry: Entry) -> Failure:
    metric = breach.metric
    findings = entry.saved_findings
    found = [finding.text for finding in findings if finding.metric == metric.name]
    if math.isnan(breach.value):
        found += [finding.text for finding in findings if finding.leaves_unjudged]
        cause = f"{metric.name} could not be measured on these tables, so its limit is not met."
        if metric is not COPIED:  # as that limit would let real people through
            option = f"{option_for(metric)} {metric.name}={metric.worst:g}"
            found.append(f"To do without it, give {option}.")
        cause = " ".join([cause, *found])
        return Failure("unjudged", entry.name, None, metric.name, None, breach.limit, cause)
    cause = over_limit(metric.name, breach.value, breach.limit)
    if breach.by_test:
        beyond = beyond_chance(entry.record.settings.risk_tolerance, "risk tolerance")
        cause = f"{metric.name} {breach.value:.4g} is {beyond}"
    cause = " ".join([f"{cause}.", *found])
    if metric.flaw and breach.table is not None:
        cause += f" {SHARED_TABLE_ADVICE}"
    elif metric.flaw:
        replaces = metric.is_tested and breach.limit and not breach.by_test
        cause += f" {metric.flaw.advice}{' in its place' if replaces else ''}."
    kind: FailureKind = "under_limit" if metric.higher_is_better else "over_limit"
    return Failure(kind, entry.name, None, metric.name, breach.value, breach.limit, cause)


def _beyond_column_limit(breach: breaches.BeyondColumnLimit, entry: Entry) -> Failure:
    cell = entry.view.cell(entry.place, breach.column)
    cause = over_limit(breach.metric, breach.value, breach.limit)
    finding = None
    if breach.value != entry.by_column(breach.metric)[cell.column]:
        cause += f", as a value that is null or has too few rows counts as {breach.value:g}"
    elif entry.scores.is_mean(breach.metric, entry.place, cell.column):
        cause += f", {within.AS_A_MEAN}"
    elif finding := largest_part(cell, breach.metric):
        cause += f": {clause(finding)}"
    if breach.could_be_chance and not (finding and finding.test):
        cause += (
            f". With {cell.value('n'):,.0f} and {cell.value('m'):,.0f} values, chance alone often "
            f"exceeds this limit. {NOISE_ADVICE}."
        )
    return Failure(
        "over_limit", entry.name, cell.name, breach.metric, breach.value, breach.limit, cause
    )


def _too_few_rows(breach: breaches.TooFewRows, entry: Entry) -> Failure:
    told = counted(breach.size, breach.unit)
    if entry.value("repeated") > 0:
        told += ", with repeats counted once,"
    cause = f"{told} {'is' if breach.size == 1 else 'are'} too few: "
    if breach.is_given:
        cause += f"--min rows asks for {breach.needed:,}"
    else:
        cause += (
            f"a pass needs {breach.needed:,}, or it could miss a large fault. To release fewer on "
            f"purpose, give --min rows={breach.rows}"
        )
    return Failure(
        "too_few_rows",
        entry.name,
        None if breach.case is None else entry.record.described.names[breach.case],
        "rows" if breach.case is None else "m",
        float(breach.size),
        float(breach.needed),
        cause,
    )
