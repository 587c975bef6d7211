"""Tells all the ways in which a column differs, the plainest first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, quoted
from samedist.explain.relations import REASON_FINDINGS
from samedist.judge.rare import SHARE
from samedist.judge.verdict import BY_G, SHAPE, p_by_part
from samedist.results.findings import Finding, percent, percents
from samedist.results.view import Cell, View
from samedist.score.columns import LABEL_DISTANCE, LABEL_RUNS, RANGE_RUNS
from samedist.score.shares import REASONS

_SHARE = SHARE + BY_G
# A share whose gap is this much of the column's tells that better than the gap does.
_MOST_OF_THE_GAP = 0.8

# The parts of a column's verdict that are to be told, each with its p.
Parts: TypeAlias = dict[str, float]


def column_findings(view: View, i: int, columns: Array) -> Iterator[tuple[Cell, list[Finding]]]:
    """Yield some columns of a table that differ, each with its findings.

    A part of the verdict is told if it would make the column differ by itself.
    """
    values = {name: by_column[i : i + 1] for name, by_column in view.values.items()}
    bars = np.maximum(values["p"][0] * (1 + 1e-9), view.alpha / len(view.columns))
    parts = p_by_part(values, view.tolerance) if len(columns) else {}
    tested = [(f, f.test.p_beyond(view.tolerance)) for f in view.findings_of(i) if f.test]
    for j in columns.tolist():
        cell = Cell(view, i, j)
        told = {name: float(p[j]) for name, p in parts.items() if p[j] <= bars[j]}
        if not cell.value("n"):  # so having a value at all is the difference
            told = {"missing": float(cell.value("p"))}
        of_tests = [f for f, p in tested if p <= bars[j] and cell.name in f.columns]
        if cell.value("m"):
            found = list(_findings(cell, _each_once(cell, told), of_tests))
        else:
            text = f"could not be scored. {cell.value('note')}".removesuffix(".")
            found = [_finding(cell, "missing", text, 0.0), *of_tests]
        # An older result lacks some of the parts.
        yield cell, found or [_of_spread(cell, {SHAPE: float(cell.value("p"))})]


def _each_once(cell: Cell, told: Parts) -> Parts:
    """Of two parts that say the same, keep the one that says it better."""
    told = dict(told)
    if _SHARE in told and REASONS[cell.value("share_of")] == "missing":
        told["missing"] = min(told.pop(_SHARE), told.get("missing", 1))
    if _SHARE in told and not cell.value("share"):
        if cell.value("share_of") == "label":  # which a run cannot name
            told.pop("lost_label", None)
        elif "below_candidate" in told or "above_candidate" in told:
            del told[_SHARE]
    if (
        SHAPE in told
        and cell.value("outside") >= cell.value("distance")
        and cell.value("labels") > 0
    ):
        told["outside"] = told.pop(SHAPE)
        told.pop("new_label", None)
    return told


def _findings(cell: Cell, told: Parts, of_tests: list[Finding]) -> Iterator[Finding]:
    """Start with what anyone can see in the file: empty cells, wild values, and odd labels."""
    if "missing" in told:
        yield _of_empty_cells(cell, told["missing"])
    if "outside" in told:
        share = cell.value("outside")
        text = f"{percent(share)} of its values are labels that the original lacks"
        yield _finding(cell, "labels", text, told["outside"], share * cell.value("m"), share=share)
    yield from (_of_run(cell, run, told[run]) for run in RANGE_RUNS + LABEL_RUNS if run in told)
    yield from of_tests
    if SHAPE in told or _SHARE in told:
        yield _of_spread(cell, told)
    for name, explain in REASON_FINDINGS.items():
        found: dict[object, Finding] = {}
        for part in (part for part in (name, name + BY_G) if part in told):
            finding = replace(explain(cell, part != name), p=told[part])
            found.setdefault(finding.subject, finding)
        yield from found.values()


def _finding(
    cell: Cell, kind: str, text: str, p: float, rows: float | None = None, **amounts: float
) -> Finding:
    count = None if rows is None else round(rows)
    amounts = {name: float(amount) for name, amount in amounts.items()}
    return Finding(kind, "distance", f"{cell.name}: {text}.", (cell.name,), count, amounts, p=p)


def _of_empty_cells(cell: Cell, p: float) -> Finding:
    if cell.view.terms.paired:  # a case's length is not kept
        gap = cell.value("missing")
        text = f"its share of missing values is {percent(gap)} off the reference's"
        return _finding(cell, "missing", text, p, gap=gap)
    share = 1 - cell.value("m") / cell.rows
    usual = 1 - cell.value("n") / cell.original_rows
    text = "{} of its cells are empty, against {} in the original".format(*percents(share, usual))
    rows = cell.rows - cell.value("m")
    return _finding(cell, "missing", text, p, rows, share=share, original_share=usual)


def _of_run(cell: Cell, run: str, p: float) -> Finding:
    terms = cell.view.terms
    count = int(cell.value(run))
    side, _, other = run.partition("_")
    values = f"values in {terms.units(count)}" if terms.entity else counted(count, "value")
    if other == "original":
        text = f"it has {values} {side} all of the original's"
    elif other == "candidate":
        end = "lowest" if side == "below" else "highest"
        text = f"it has nothing like the original's {end} {values}"
    elif side == "lost":
        text = f"it lacks a label that the original has in {terms.units(count)}"
    else:
        text = f"it has a label that the original lacks, in {terms.units(count)}"
        others = cell.value("outside") * cell.value("m") - count
        if others > 0.5 and not terms.entity:
            text += f", and other such labels in {others:,.0f}"
    kind = "range" if run in RANGE_RUNS else "labels"
    return _finding(cell, kind, text, p, None, **{run: count})


def _of_spread(cell: Cell, told: Parts) -> Finding:
    """Tell how the column is spread, and in which label or tail that shows most clearly."""
    of_labels = cell.view.columns[cell.column].kind == "categorical"
    p = min(told.get(name, 1) for name in (SHAPE, _SHARE))
    share = cell.value("share")
    usual = cell.value("original_share")
    rows = share * cell.value("m")
    if SHAPE not in told:
        kind = REASONS[cell.value("share_of")]
        return _finding(cell, kind, _share(cell), p, rows, share=share, original_share=usual)

    gap = np.fmax.reduce([0, cell.value("ks"), cell.value("ks_exact")])
    if of_labels:
        has_own = cell.value(LABEL_DISTANCE) >= 0
        gap = np.fmax(gap, cell.value(LABEL_DISTANCE if has_own else "distance"))
    kind = "labels" if of_labels else SHAPE
    text = "its labels' shares differ" if of_labels else "its distribution differs"
    if _SHARE not in told or abs(share - usual) < _MOST_OF_THE_GAP * gap:
        text += f", {'in at least' if of_labels else 'by up to'} {percent(gap)} of the values"
    if _SHARE not in told:
        return _finding(cell, kind, text, p, gap=gap)
    text += f"; {_share(cell)}"
    return _finding(cell, kind, text, p, rows, gap=gap, share=share, original_share=usual)


def _share(cell: Cell) -> str:
    of = cell.value("share_of")
    name = cell.value("share_label")
    theirs = cell.value("share")
    ours = cell.value("original_share")
    share, usual = percents(theirs, ours)
    if REASONS[of] == "labels":
        name = "one label that is rare in the original" if name is None else quoted(name)
        name = name if of == "label" else f"not {name}"
    elif name is None:
        end = of.removesuffix("est")
        return (
            f"it has too {'many' if theirs > ours else 'few'} {end} values: {share} are as {end} "
            f"as the original's {of} {usual}"
        )
    return f"{share} of its values are {name}, against {usual} in the original"
