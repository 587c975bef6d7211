"""All that is wrong with a candidate: what its families found, and why its columns differ."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from heapq import merge

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.core.errors import counted
from samedist.explain.column_findings import column_findings
from samedist.explain.relations import REASON_FINDINGS
from samedist.results.findings import FEW_BROKEN, Finding
from samedist.results.record import Record
from samedist.results.scores import Scores
from samedist.results.view import Cell, View

TOLD_SUBGROUPS = 5


def findings_of(record: Record, scores: Scores, i: int) -> Iterator[Finding]:
    """Yield one candidate's findings, worst first. One about several columns is told once."""
    yield from _of_table(View.whole(record.terms_of(scores), scores), i)
    if record.within:
        yield from (finding for _, finding in in_subgroups(record, scores, i))
    yield from _too_few_to_fail(scores, i)


def _too_few_to_fail(scores: Scores, i: int) -> list[Finding]:
    return [f for f in scores.findings.get(scores.names[i], ()) if f.kind == FEW_BROKEN]


def _of_table(view: View, i: int) -> Iterator[Finding]:
    saved = [finding for finding in view.findings_of(i) if finding.kind != FEW_BROKEN]
    yield from (finding for finding in saved if finding.fails or not finding.test)
    # A finding with a test of its own is told in any case. It ranks no higher than its columns.
    distances = view.values["distance"][i]
    by_name = dict(zip(view.columns.names, distances.tolist(), strict=True)) if saved else {}
    of_tests = [
        (min(f.test.size, max(map(by_name.__getitem__, f.columns))), f)
        for f in saved
        if f.test and not f.fails
    ]
    of_tests.sort(key=lambda found: -found[0])
    differing = np.flatnonzero(view.values["differs"][i] == 1)
    differing = differing[np.argsort(-distances[differing], kind="stable")]
    of_columns = (
        (cell.value("distance"), finding)
        for cell, findings in column_findings(view, i, differing)
        for finding in findings
        if not finding.test
    )
    told = set[object]()
    for _, finding in merge(of_tests, of_columns, key=lambda found: -found[0]):
        if finding.subject not in told:
            told.add(finding.subject)
            yield finding


def in_subgroups(
    record: Record, scores: Scores, i: int, chosen: Array | bool = True
) -> Iterator[tuple[Cell, Finding]]:
    """Yield why subgroups differ, strongest evidence first: the worst few for each column.

    Only the `chosen` cells are told, which broadcast to [subgroup, column].
    """
    assert record.within
    within = record.within
    cells = scores.in_subgroups
    others = within.others(record.described.names)
    differs = (cells["differs"][i] == 1) & (scores.by_subgroup["rows"][i, :, None] > 0)
    differs &= (scores.by_column["m"][i, others] > 0) & chosen
    groups, columns = np.nonzero(differs)
    order = np.lexsort((-cells["distance"][i][differs], cells["p"][i][differs]))
    untold = differs.sum(axis=0) - TOLD_SUBGROUPS
    seen = Counter[int]()
    told = set[object]()
    for g, k in zip(groups[order].tolist(), columns[order].tolist(), strict=True):
        seen[k] += 1
        if seen[k] > TOLD_SUBGROUPS:
            continue
        view = View.subgroup(record.terms_of(scores), scores, g)
        [(cell, findings)] = column_findings(view, i, np.array([k]))
        if seen[k] == TOLD_SUBGROUPS and untold[k]:
            more = f"{cell.name} differs in {counted(untold[k], 'more subgroup')}."
            findings[-1] = replace(findings[-1], text=f"{findings[-1].text} {more}")
        for finding in findings:
            text = f"{within.where(g)}, {finding.text}"
            finding = replace(finding, text=text, subgroups=(within.subgroups[g],))
            if finding.subject not in told:
                told.add(finding.subject)
                yield cell, finding


def why_columns_differ(record: Record, scores: Scores, i: int) -> dict[int, list[Finding]]:
    """Return all the findings of each column that has any: the whole table's, then subgroups'."""
    whole = View.whole(record.terms_of(scores), scores)
    differing = np.flatnonzero(whole.values["differs"][i] == 1)
    found = {cell.column: told for cell, told in column_findings(whole, i, differing)}
    if record.within:
        others = record.within.others(record.described.names)
        for j in np.flatnonzero(scores.by_column["differs"][i] == 1).tolist():
            told = in_subgroups(record, scores, i, others == j)
            found.setdefault(j, []).extend(finding for _, finding in told)
    for finding in _too_few_to_fail(scores, i):
        for name in finding.columns:
            found.setdefault(record.described.names.index(name), []).append(finding)
    return found


def largest_part(cell: Cell, name: str) -> Finding | None:
    """Explain a column's value of a metric, if a family's finding is what makes it."""
    for finding in cell.view.findings_of(cell.candidate):
        is_part = cell.name in finding.columns and name in (finding.metric, "distance")
        if is_part and finding.test and abs(finding.test.size - cell.value(name)) <= TOLERANCE:
            return finding
    for part, explain in REASON_FINDINGS.items():
        if name in (part, "distance") and cell.value(part) >= cell.value(name) - TOLERANCE:
            return explain(cell, False)
    return None


def clause(finding: Finding) -> str:
    """Return a finding's sentence for a place that names its column already."""
    prefix = f"{finding.columns[0]}: " if len(finding.columns) == 1 else ""
    return finding.text.removeprefix(prefix).removesuffix(".")
