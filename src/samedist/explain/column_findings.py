"""Tells all the ways in which a column differs, the plainest first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, quoted
from samedist.explain.relations import REASON_FINDINGS
from samedist.judge.rare import SHARE
from samedist.judge.verdict import BY_G, SHAPE, p_by_part
from samedist.results.findings import Finding, percent, percents
from samedist.results.record import Terms
from samedist.results.view import Cell, View
from samedist.score.columns import LABEL_DISTANCE, LABEL_RUNS, RANGE_RUNS
from samedist.score.shares import REASONS

_SHARE = SHARE + BY_G
_MOST_OF_IT = 0.8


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
        if not cell.value("n"):  # of a subgroup, where having a value at all is the difference
            told = {"missing": float(cell.value("p"))}
        of_tests = [f for f, p in tested if p <= bars[j] and cell.name in f.columns]
        found = [
            *_of_rows(cell, told),
            *of_tests,
            *_of_shares(cell, told),
            *_of_metrics(cell, told),
        ]
        # An older result lacks some of the parts.
        yield cell, found or list(_of_shares(cell, {SHAPE: float(cell.value("p"))}))


def _finding(
    cell: Cell, kind: str, text: str, p: float, rows: float | None = None, **amounts: float
) -> Finding:
    count, amounts = (
        None if rows is None else round(rows),
        {k: float(v) for k, v in amounts.items()},
    )
    return Finding(kind, "distance", f"{cell.name}: {text}.", (cell.name,), count, amounts, p=p)


def _of_rows(cell: Cell, told: dict[str, float]) -> Iterator[Finding]:
    """Tell what anyone can see in the file: empty cells, wild values, and new or lost labels."""
    value = cell.value
    terms = cell.view.terms
    if not value("m"):
        told.clear()
        text = f"could not be scored. {value('note')}".removesuffix(".")
        yield _finding(cell, "missing", text, 0.0)
    if _SHARE in told and REASONS[value("share_of")] == "missing":
        told["missing"] = min(told.pop(_SHARE), told.get("missing", 1))
    if "missing" in told and terms.paired:  # a case's length is not kept
        text = f"its share of missing values is {percent(value('missing'))} off the reference's"
        yield _finding(cell, "missing", text, told["missing"], gap=value("missing"))
    elif "missing" in told:
        rows = cell.rows
        share, usual = 1 - value("m") / rows, 1 - value("n") / cell.original_rows
        text = "{} of its cells are empty, against {} in the original".format(
            *percents(share, usual)
        )
        yield _finding(
            cell,
            "missing",
            text,
            told["missing"],
            rows - value("m"),
            share=share,
            original_share=usual,
        )
    if _SHARE in told and not value("share"):  # a run says the same, but cannot name a label
        if value("share_of") == "label":
            told.pop("lost_label", None)
        elif not told.keys().isdisjoint(RANGE_RUNS[2:]):
            del told[_SHARE]
    if SHAPE in told and value("outside") >= value("distance") and value("labels") > 0:
        text = (
            f"{percent(share := value('outside'))} of its values are labels that the original lacks"
        )
        yield _finding(cell, "labels", text, told.pop(SHAPE), share * value("m"), share=share)
        told.pop("new_label", None)
    for run in (run for run in RANGE_RUNS + LABEL_RUNS if run in told):
        kind, text = "range" if run in RANGE_RUNS else "labels", _run(run, int(value(run)), terms)
        if run == "new_label" and not terms.entity:
            others = value("outside") * value("m") - value(run)
            text += f", and other such labels in {others:,.0f}" if others > 0.5 else ""
        yield _finding(cell, kind, text, told[run], None, **{run: value(run)})


def _run(name: str, count: int, terms: Terms) -> str:
    side, _, other = name.partition("_")
    values = f"values in {terms.units(count)}" if terms.entity else counted(count, "value")
    if other == "original":
        return f"it has {values} {side} all of the original's"
    if other == "candidate":
        end = "lowest" if side == "below" else "highest"
        return f"it has nothing like the original's {end} {values}"
    if side == "new":
        return f"it has a label that the original lacks, in {terms.units(count)}"
    return f"it lacks a label that the original has in {terms.units(count)}"


def _of_shares(cell: Cell, told: dict[str, float]) -> Iterator[Finding]:
    """Tell how the column is spread, and in which label or tail that shows most clearly."""
    value, clauses, amounts, rows = cell.value, [], {}, None
    kind = "labels" if cell.view.columns[cell.column].kind == "categorical" else SHAPE
    if SHAPE in told:
        parts = ("ks", "ks_exact", LABEL_DISTANCE if value(LABEL_DISTANCE) >= 0 else "distance")
        amounts["gap"] = gap = np.fmax.reduce([0, *map(value, parts[: 2 + (kind == "labels")])])
        clauses.append("its distribution differs" if kind == SHAPE else "its labels' shares differ")
        # A share that is as far off says it better.
        if _SHARE not in told or abs(value("share") - value("original_share")) < _MOST_OF_IT * gap:
            size = "by up to" if kind == SHAPE else "in at least"
            clauses[0] += f", {size} {percent(gap)} of the values"
    if _SHARE in told:
        kind = kind if clauses else REASONS[value("share_of")]
        amounts |= {"share": value("share"), "original_share": value("original_share")}
        rows = value("share") * value("m")
        clauses.append(_share(cell))
    if clauses:
        p = min(told.get(name, 1) for name in (SHAPE, _SHARE))
        yield _finding(cell, kind, "; ".join(clauses), p, rows, **amounts)


def _share(cell: Cell) -> str:
    of, name, theirs, ours = map(cell.value, ("share_of", "share_label", "share", "original_share"))
    share, usual = percents(theirs, ours)
    if REASONS[of] == "labels":
        name = "one label that is rare in the original" if name is None else quoted(name)
        name = "not " * (of != "label") + name
    elif name is None:
        end = of.removesuffix("est")
        return (
            f"it has too {'many' if theirs > ours else 'few'} {end} values: {share} are as {end} "
            f"as the original's {of} {usual}"
        )
    return f"{share} of its values are {name}, against {usual} in the original"


def _of_metrics(cell: Cell, told: dict[str, float]) -> Iterator[Finding]:
    for name, explain in REASON_FINDINGS.items():
        found: dict[object, Finding] = {}
        for part in (part for part in (name, name + BY_G) if part in told):
            finding = replace(explain(cell, part != name), p=told[part])
            found.setdefault(finding.subject, finding)
        yield from found.values()
