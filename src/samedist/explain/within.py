"""All that is said of subgroups: which differ and why, and how a sentence names one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, listed
from samedist.explain.column_findings import column_findings
from samedist.explain.entries import Entry
from samedist.explain.wording import ANY_SHARE, how_many_differ, rows_in, sentence
from samedist.judge.within import Shortfall, view_of
from samedist.results.findings import Finding
from samedist.results.metrics import Metric
from samedist.results.record import Failure, GateOutcome, Record
from samedist.results.view import Cell, View

# So many of those in which one column differs are told.
MOST_TOLD = 5
AS_A_MEAN = "as the mean over subgroups, where small ones add their noise"


def described(record: Record) -> list[str]:
    if not (within := record.within):
        return []
    return [
        f"Subgroups of {' and '.join(within.columns)}: {listed(within.subgroups, 12)}. "
        "The other columns' metrics are means over them, so small ones add their noise."
    ]


def differing(entry: Entry) -> list[str]:
    """Say which of a candidate's subgroups differ, worst first, if the run has any."""
    if not (within := entry.record.within):
        return []
    fields = entry.scores.by_subgroup
    order = np.argsort(-fields["distance"][entry.place], kind="stable")
    names = [within.subgroups[g] for g in order if fields["differs"][entry.place, g] == 1]
    if not names:
        return ["No subgroup differs."]
    return [f"{how_many_differ(len(names), len(within.subgroups), 'subgroup')}: {listed(names)}."]


def measured(entry: Entry, metric: Metric) -> list[tuple[Any, ...]]:
    """List each subgroup's name and `of_subgroups` fields where it has them, worst first."""
    if not entry.record.within or not metric.of_subgroups:
        return []
    columns = [entry.scores.by_subgroup[field.name][entry.place] for field in metric.of_subgroups]
    rows = zip(entry.record.within.subgroups, *(c.tolist() for c in columns), strict=True)
    known = (row for row in rows if not np.isnan(row[1]))
    return sorted(known, key=lambda row: row[1], reverse=not metric.higher_is_better)


def findings(entry: Entry, chosen: Array | bool = True) -> Iterator[tuple[Cell, Finding]]:
    """Yield why subgroups differ, strongest evidence first: the worst few for each column.

    Only the `chosen` cells are told, which broadcast to [subgroup, column].
    """
    if not (within := entry.record.within):
        return
    scores = entry.scores
    i = entry.place
    cells = scores.in_subgroups
    others = within.others(entry.record.described.names)
    differs = (cells["differs"][i] == 1) & (scores.by_subgroup["rows"][i, :, None] > 0)
    differs &= (scores.by_column["m"][i, others] > 0) & chosen
    groups, columns = np.nonzero(differs)
    order = np.lexsort((-cells["distance"][i][differs], cells["p"][i][differs]))
    untold = differs.sum(axis=0) - MOST_TOLD
    seen = Counter[int]()
    told = set[object]()
    for g, k in zip(groups[order].tolist(), columns[order].tolist(), strict=True):
        seen[k] += 1
        if seen[k] > MOST_TOLD:
            continue
        view = view_of(entry.view.terms, scores, g)
        [(cell, found)] = column_findings(view, i, np.array([k]))
        if seen[k] == MOST_TOLD and untold[k]:
            more = f"{cell.name} differs in {counted(untold[k], 'more subgroup')}."
            found[-1] = replace(found[-1], text=f"{found[-1].text} {more}")
        for finding in found:
            text = f"{view.where}, {finding.text}"
            finding = replace(finding, text=text, subgroups=(within.subgroups[g],))
            if finding.subject not in told:
                told.add(finding.subject)
                yield cell, finding


def findings_by_column(entry: Entry) -> Iterator[tuple[int, Finding]]:
    """Yield the same with each column's place. Both columns of a pair tell of it."""
    if within := entry.record.within:
        others = within.others(entry.record.described.names)
        for j in np.flatnonzero(entry.differs).tolist():
            yield from ((j, finding) for _, finding in findings(entry, others == j))


def as_reported(entry: Entry, tested: View) -> View:
    """Return a view with the fields that a result has, in place of those that the tests take."""
    group = tested.group
    return tested if group is None else view_of(tested.terms, entry.scores, group)


def located(failure: Failure, view: View) -> Failure:
    """Give a failure the name of the subgroup that it was found in, if it was."""
    if not view.terms.within or view.group is None:
        return failure
    return replace(failure, subgroup=view.terms.within.subgroups[view.group])


def blind_spot(gate: GateOutcome) -> list[str]:
    if (largest := gate.could_miss_in_subgroup) is None:
        return []
    size = "{:,} in {:,}".format(*rows_in(largest)) if largest < ANY_SHARE else "of any size"
    which = "the smallest" if gate.fail_on_different else "one"
    return [f"In {which} subgroup, it could be {size}."]


@sentence.register
def _shortfall(found: Shortfall) -> str:
    count = counted(len(found.subgroups), "subgroup")
    which = f"{count} of {' and '.join(found.within.columns)} ({listed(found.subgroups)})"
    if not found.are_absent:
        few = f"too few {found.within.unit}"
        return f"It has {few} to test in {which}: under half of the original's share."
    if found.is_beyond_chance:
        return f"It has no row in {which}."
    return (
        f"It has no row in {which}. At its size that could be chance, but nothing there was "
        "checked."
    )
