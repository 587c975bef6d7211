"""All that is wrong with a candidate: what its families found, and why its columns differ."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge

import numpy as np

from samedist.core.arrays import TOLERANCE
from samedist.core.errors import counted
from samedist.explain.column_findings import column_findings
from samedist.explain.relations import REASON_FINDINGS
from samedist.judge.subgroup_verdict import one_subgroup, whole_table
from samedist.results.findings import Finding
from samedist.results.record import Cell, Record
from samedist.results.scores import Scores

TOLD_SUBGROUPS = 5


def findings_of(record: Record, scores: Scores, i: int) -> Iterator[Finding]:
    """Yield one candidate's findings, worst first. One about several columns is told once."""
    if record.within:
        whole = whole_table(record, scores)
        yield from findings_of(whole, whole.scores, i)
        yield from (finding for _, finding in in_subgroups(record, scores, i))
        return
    saved = scores.findings.get(scores.names[i], [])
    yield from (finding for finding in saved if finding.fails or not finding.test)
    # A finding with a test of its own is told in any case. It ranks no higher than its columns.
    distances = scores.by_column["distance"][i]
    by_name = dict(zip(record.column_names, distances.tolist(), strict=True)) if saved else {}
    of_tests = [
        (min(f.test.size, max(map(by_name.__getitem__, f.columns))), f)
        for f in saved
        if f.test and not f.fails
    ]
    of_tests.sort(key=lambda found: -found[0])
    differing = np.flatnonzero(scores.by_column["differs"][i] == 1)
    differing = differing[np.argsort(-distances[differing], kind="stable")]
    of_columns = (
        (cell.value("distance"), finding)
        for cell, findings in column_findings(record, scores, i, differing)
        for finding in findings
        if not finding.test
    )
    told = set[object]()
    for _, finding in merge(of_tests, of_columns, key=lambda found: -found[0]):
        if finding.subject not in told:
            told.add(finding.subject)
            yield finding


def in_subgroups(
    record: Record, scores: Scores, i: int, column: int | None = None
) -> Iterator[tuple[Cell, Finding]]:
    """Yield why subgroups differ, strongest evidence first: the worst few for each column."""
    assert record.within
    within, cells, told = record.within, scores.in_subgroups, set[object]()
    others = within.others(record.described.names)
    differs = (cells["differs"][i] == 1) & (scores.by_subgroup["rows"][i, :, None] > 0)
    differs &= (scores.by_column["m"][i, others] > 0) & (column is None or others == column)
    groups, columns = np.nonzero(differs)
    counts, untold = differs.sum(axis=0).tolist(), [TOLD_SUBGROUPS] * len(others)
    order = np.lexsort((-cells["distance"][i][differs], cells["p"][i][differs]))
    for g, k in zip(groups[order].tolist(), columns[order].tolist(), strict=True):
        untold[k] -= 1
        if untold[k] >= 0:
            alone = one_subgroup(record, scores, i, g)
            [(cell, findings)] = column_findings(alone, alone.scores, 0, np.array([k]))
            if not untold[k] and (more := counts[k] - TOLD_SUBGROUPS):
                text = (
                    f"{findings[-1].text} {cell.name} differs in {counted(more, 'more subgroup')}."
                )
                findings[-1] = replace(findings[-1], text=text)
            for finding in findings:
                text = f"{within.where(g)}, {finding.text}"
                finding = replace(finding, text=text, subgroups=(within.subgroups[g],))
                if finding.subject not in told:
                    told.add(finding.subject)
                    yield cell, finding


def why_columns_differ(record: Record, scores: Scores, i: int) -> dict[int, list[Finding]]:
    """Return all the findings of each column that differs: the whole table's, then subgroups'."""
    whole = whole_table(record, scores)
    differing = np.flatnonzero(whole.scores.by_column["differs"][i] == 1)
    found = {cell.column: told for cell, told in column_findings(whole, whole.scores, i, differing)}
    for j in np.flatnonzero(scores.by_column["differs"][i] == 1).tolist() if record.within else ():
        found.setdefault(j, []).extend(f for _, f in in_subgroups(record, scores, i, j))
    return found


def _tested(cell: Cell) -> Iterator[tuple[float, Finding]]:
    """Yield a column's findings that have a test, each after its size."""
    name = cell.name
    for finding in cell.scores.findings.get(cell.scores.names[cell.candidate], ()):
        if finding.test and name in finding.columns:
            yield finding.test.size, finding


def largest_part(cell: Cell, name: str) -> Finding | None:
    """Explain a column's value of a metric, if a family's finding is what makes it."""
    if cell.is_mean(name):
        return None
    cell = cell._replace(scores=cell.scores.of_whole_table())
    for size, finding in _tested(cell):
        if name in (finding.metric, "distance") and abs(size - cell.value(name)) <= TOLERANCE:
            return finding
    for part, explain in REASON_FINDINGS.items():
        if name in (part, "distance") and cell.value(part) >= cell.value(name) - TOLERANCE:
            return explain(cell, False)
    return None


def clause(finding: Finding) -> str:
    """Return a finding's sentence for a place that names its column already."""
    prefix = f"{finding.columns[0]}: " if len(finding.columns) == 1 else ""
    return finding.text.removeprefix(prefix).removesuffix(".")
