"""All that is wrong with a candidate: what its families found, and why its columns differ."""

from collections.abc import Iterator
from heapq import merge

import numpy as np

from samedist.core.arrays import TOLERANCE
from samedist.explain import within
from samedist.explain.column_findings import column_findings
from samedist.explain.entries import Entry
from samedist.explain.relations import REASON_FINDINGS
from samedist.results.findings import FEW_BROKEN, Finding
from samedist.results.view import Cell, View


def findings_of(entry: Entry) -> Iterator[Finding]:
    """Yield one candidate's findings, worst first. One about several columns is told once."""
    yield from _of_table(entry.view, entry.place)
    yield from (finding for _, finding in within.findings(entry))
    yield from (finding for finding in entry.saved_findings if finding.kind == FEW_BROKEN)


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


def why_columns_differ(entry: Entry) -> dict[int, list[Finding]]:
    """Return all the findings of each column that has any, first those of the whole table."""
    differing = np.flatnonzero(entry.view.values["differs"][entry.place] == 1)
    found = {
        cell.column: told for cell, told in column_findings(entry.view, entry.place, differing)
    }
    for j, finding in within.findings_by_column(entry):
        found.setdefault(j, []).append(finding)
    for finding in entry.saved_findings:
        for name in finding.columns if finding.kind == FEW_BROKEN else ():
            found.setdefault(entry.record.described.names.index(name), []).append(finding)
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
