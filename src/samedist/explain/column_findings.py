"""Tells all the ways in which a column differs, the plainest first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import quoted
from samedist.explain.derived import Phrases, phrases, why_unscored
from samedist.explain.disclosure import compared_shares
from samedist.explain.ranges import value_name
from samedist.explain.relations import REASON_FINDINGS
from samedist.judge.rare import SHARE
from samedist.judge.verdict import BY_G, SHAPE, p_by_part
from samedist.results.column_metrics import LOST_VALUES
from samedist.results.disclosure import EXACT, OF_PEOPLE, Disclosure
from samedist.results.findings import Finding, percent
from samedist.results.view import Cell, View
from samedist.score.columns import LABEL_DISTANCE, LABEL_RUNS, RANGE_RUNS
from samedist.score.shares import REASONS

_SHARE = SHARE + BY_G
# A share whose gap is this much of the column's tells that better than the gap does.
_MOST_OF_THE_GAP = 0.8
# By a tail, and whether it is of dates: what it holds.
_ENDS = {
    ("lowest", False): ("values", "low"),
    ("highest", False): ("values", "high"),
    ("lowest", True): ("dates", "early"),
    ("highest", True): ("dates", "late"),
}

# The parts of a column's verdict that are to be told, each with its p.
Parts: TypeAlias = dict[str, float]


class _Shares(NamedTuple):
    """A share in the table and in the original, each with the count that it is a share of."""

    theirs: float
    their_total: float
    ours: float
    our_total: float

    @property
    def rows(self) -> float:
        return self.theirs * self.their_total

    def amounts(self, cell: Cell) -> dict[str, float]:
        terms = cell.view.terms
        return {
            "share": terms.own_disclosure.share(self.theirs, self.their_total),
            "original_share": terms.disclosure.share(self.ours, self.our_total),
        }


def column_findings(view: View, i: int, columns: Array) -> Iterator[tuple[Cell, list[Finding]]]:
    """Yield some columns of a table that differ, each with its findings.

    A part of the verdict is told if it would make the column differ by itself.
    """
    values = {name: by_column[i : i + 1] for name, by_column in view.values.items()}
    bars = np.maximum(values["p"][0] * (1 + 1e-9), view.alpha / len(view.columns))
    parts = p_by_part(values, view.tolerance) if len(columns) else {}
    tested = [(f, f.test.p_beyond(view.tolerance)) for f in view.findings_of(i) if f.test]
    for j in columns.tolist():
        cell = view.cell(i, j)
        told = {name: float(p[j]) for name, p in parts.items() if p[j] <= bars[j]}
        if not cell.value("n"):  # so having a value at all is the difference
            told = {"missing": float(cell.value("p"))}
        of_tests = [f for f, p in tested if p <= bars[j] and cell.name in f.columns]
        if cell.value("m"):
            found = list(_findings(cell, _each_once(cell, told), of_tests))
        else:
            text = f"could not be scored. {why_unscored(cell)}".removesuffix(".")
            found = [_finding(cell, "missing", text, 0.0), *of_tests]
        # An older result lacks some of the parts.
        yield cell, found or [_of_spread(cell, {SHAPE: float(cell.value("p"))})]


def _each_once(cell: Cell, told: Parts) -> Parts:
    """Of two parts that say the same, keep the one that says it better."""
    told = dict(told)
    if SHAPE in told and phrases(cell) != Phrases():
        told = {part: p for part, p in told.items() if part not in RANGE_RUNS}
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
        shares = _Shares(cell.value("outside"), cell.value("m"), 0.0, cell.value("n"))
        here, _ = compared_shares(cell.view.terms, *shares)
        text = f"{here} of its values are labels that the original lacks"
        share = shares.amounts(cell)["share"]
        yield _finding(cell, "labels", text, told["outside"], shares.rows, share=share)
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
    count = None if rows is None else int(cell.view.terms.own_disclosure.rounded(rows))
    amounts = {name: float(amount) for name, amount in amounts.items()}
    return Finding(kind, "distance", f"{cell.name}: {text}.", (cell.name,), count, amounts, p=p)


def _of_empty_cells(cell: Cell, p: float) -> Finding:
    if cell.view.terms.paired:  # a case's length is not kept
        gap = cell.value("missing")
        text = f"its share of missing values is {percent(gap)} off the reference's"
        return _finding(cell, "missing", text, p, gap=gap)
    shares = _Shares(
        1 - cell.value("m") / cell.rows,
        cell.rows,
        1 - cell.value("n") / cell.original_rows,
        cell.original_rows,
    )
    here, there = compared_shares(cell.view.terms, *shares)
    text = f"{here} {phrases(cell).empty}, against {there} in the original"
    return _finding(cell, "missing", text, p, shares.rows, **shares.amounts(cell))


def _of_run(cell: Cell, run: str, p: float) -> Finding:
    terms = cell.view.terms
    side, _, other = run.partition("_")
    is_original_s = other == "candidate" or side == "lost"
    rule = OF_PEOPLE if is_original_s or terms.of_holdout else EXACT
    count = cell.value(run)
    people = rule.words(count, terms.independent)
    if side == "lost":
        text = f"it lacks a label that the original has in {people}"
    elif side == "new":
        text = f"it has a label that the original lacks, in {people}"
        others = cell.value("outside") * cell.value("m") - count
        if others > 0.5 and terms.independent == "row":
            text += f", and other such labels in {rule.words(others)}"
    else:
        text = _beyond_range(cell, run, rule)
    kind = "range" if run in RANGE_RUNS else "labels"
    return _finding(cell, kind, text, p, None, **{run: int(rule.rounded(count))})


def _beyond_range(cell: Cell, run: str, rule: Disclosure) -> str:
    """Tell of one table's values that lie beyond all of the other's."""
    side, _, other = run.partition("_")
    count = cell.value(run)
    of_dates = _has_dates(cell)
    noun = "date" if of_dates else "value"
    beyond = {"below": "before", "above": "after"}[side] if of_dates else side
    values = rule.words(count, noun)
    if (unit := cell.view.terms.independent) != "row":
        values = f"{rule.words(count, unit)} with a {noun}"
    if other == "original":
        return f"it has {values} {beyond} all of the original's"
    lost = cell.value(LOST_VALUES[run])
    if np.isnan(lost):
        return f"the original has {values} {beyond} all of this table's"
    if lost == 0 and not of_dates and unit == "row":
        return f"the original has {rule.words(count, 'zero')}, and this has none"
    people = rule.words(count, unit)
    name = value_name(lost, of_dates)
    return f"the original has the {noun} {name} in {people}, and this never does"


def _has_dates(cell: Cell) -> bool:
    return cell.view.columns[cell.column].kind == "datetime"


def _of_spread(cell: Cell, told: Parts) -> Finding:
    """Tell how the column is spread, and in which label or tail that shows most clearly."""
    of_labels = cell.view.columns[cell.column].kind == "categorical"
    p = min(told.get(name, 1) for name in (SHAPE, _SHARE))
    shares = _Shares(*map(cell.value, ("share", "m", "original_share", "n")))
    if SHAPE not in told:
        kind = REASONS[cell.value("share_of")]
        return _finding(cell, kind, _share(cell, shares), p, shares.rows, **shares.amounts(cell))

    gap = np.fmax.reduce([0, cell.value("ks"), cell.value("ks_exact")])
    if of_labels:
        has_own = cell.value(LABEL_DISTANCE) >= 0
        gap = np.fmax(gap, cell.value(LABEL_DISTANCE if has_own else "distance"))
    kind = "labels" if of_labels else SHAPE
    text = "its labels' shares differ" if of_labels else phrases(cell).differs
    if _SHARE not in told or abs(shares.theirs - shares.ours) < _MOST_OF_THE_GAP * gap:
        text += f", {'in at least' if of_labels else 'by up to'} {percent(gap)} of the values"
    if _SHARE not in told:
        return _finding(cell, kind, text, p, gap=gap)
    text += f"; {_share(cell, shares)}"
    return _finding(cell, kind, text, p, shares.rows, gap=gap, **shares.amounts(cell))


def _share(cell: Cell, shares: _Shares) -> str:
    terms = cell.view.terms
    of = cell.value("share_of")
    name = cell.value("share_label")
    here, there = compared_shares(terms, *shares)
    if REASONS[of] == "labels":
        name = "one label that is rare in the original" if name is None else quoted(name)
        name = name if of == "label" else f"not {name}"
    elif name is None:
        noun, end = _ENDS[of, _has_dates(cell)]
        how = "many" if shares.theirs > shares.ours else "few"
        return (
            f"it has too {how} {end} {noun}: {here} of its {noun} are as {end} as {there} of the "
            "original's"
        )
    if name in ("0", "under 1") and (zero := phrases(cell).zero):
        return f"{here} of the rows {zero}, against {there} in the original"
    if terms.entity:  # lest it be read as a share of the entities
        is_full = shares.their_total == cell.rows and shares.our_total == cell.original_rows
        rows = "rows" if is_full else "rows with a value"
        return f"it is {name} in {here} of the {rows}, against {there} in the original"
    return f"{here} of its values are {name}, against {there} in the original"
