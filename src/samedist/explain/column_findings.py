"""Tells all the ways in which a column differs, the plainest first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, quoted
from samedist.explain.relations import REASON_FINDINGS
from samedist.judge.rare import SHARE, g_tests, run_tests
from samedist.judge.verdict import distance_p_values
from samedist.results.findings import Finding, percent, percents
from samedist.results.record import Cell, Record
from samedist.results.scores import Scores
from samedist.score.columns import LABEL_DISTANCE, LABEL_RUNS, RANGE_RUNS
from samedist.score.shares import REASONS

_BY_G = "_g"  # after the name of a part that a G test found
_SHAPE, _SHARE = "shape", SHARE + _BY_G
_MOST_OF_IT = 0.8


def column_findings(
    record: Record, scores: Scores, i: int, columns: Array
) -> Iterator[tuple[Cell, list[Finding]]]:
    """Yield some columns that differ, in a run with no subgroups, each with its findings.

    A part of the verdict is told if it would make the column differ by itself.
    """
    tolerance, saved = record.settings.tolerance or 0.0, scores.findings.get(scores.names[i], ())
    values = {name: by_column[i : i + 1] for name, by_column in scores.by_column.items()}
    bars = np.maximum(values["p"][0] * (1 + 1e-9), record.settings.alpha / len(record.columns))
    parts = _p_values(values, tolerance) if len(columns) else {}
    tested = [(f, f.test.p_beyond(tolerance)) for f in saved if f.test]
    for j in columns.tolist():
        cell = Cell(record, scores, i, j)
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
        yield cell, found or list(_of_shares(cell, {_SHAPE: float(cell.value("p"))}))


def _p_values(values: dict[str, Array], tolerance: float) -> dict[str, Array]:
    """Return one candidate's `p` by each part of the verdict, and by column."""
    shapes = [values[name] for name in ("ks", "ks_exact", LABEL_DISTANCE) if name in values]
    explained = [name for name in REASON_FINDINGS if name in values]
    distances = {name: values[name] for name in ("missing", *explained)}
    distances[_SHAPE] = np.fmax.reduce(shapes)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {n: distance_p_values(d, values, tolerance)[0] for n, d in distances.items()}
    if "ks_perm_p" in values and not tolerance:
        found[_SHAPE] = np.fmin(found[_SHAPE], values["ks_perm_p"][0])
    for suffix, tests in (("", run_tests), (_BY_G, g_tests)):
        for name, (_, columns), p in tests(values, tolerance):
            found[name + suffix] = np.ones(values["p"].shape[1])
            found[name + suffix][columns] = p
    return found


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
    value, record = cell.value, cell.record
    if not value("m"):
        told.clear()
        text = f"could not be scored. {value('note')}".removesuffix(".")
        yield _finding(cell, "missing", text, 0.0)
    if _SHARE in told and REASONS[value("share_of")] == "missing":
        told["missing"] = min(told.pop(_SHARE), told.get("missing", 1))
    if "missing" in told and record.paired:  # a case's length is not kept
        text = f"its share of missing values is {percent(value('missing'))} off the reference's"
        yield _finding(cell, "missing", text, told["missing"], gap=value("missing"))
    elif "missing" in told:
        rows = cell.scores.by_candidate["rows"][cell.candidate]
        share, usual = 1 - value("m") / rows, 1 - value("n") / record.original.rows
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
    if _SHAPE in told and value("outside") >= value("distance") and value("labels") > 0:
        text = (
            f"{percent(share := value('outside'))} of its values are labels that the original lacks"
        )
        yield _finding(cell, "labels", text, told.pop(_SHAPE), share * value("m"), share=share)
        told.pop("new_label", None)
    for run in (run for run in RANGE_RUNS + LABEL_RUNS if run in told):
        kind, text = "range" if run in RANGE_RUNS else "labels", _run(run, int(value(run)), record)
        if run == "new_label" and not record.entity:
            others = value("outside") * value("m") - value(run)
            text += f", and other such labels in {others:,.0f}" if others > 0.5 else ""
        yield _finding(cell, kind, text, told[run], None, **{run: value(run)})


def _run(name: str, count: int, record: Record) -> str:
    side, _, other = name.partition("_")
    values = f"values in {record.units(count)}" if record.entity else counted(count, "value")
    if other == "original":
        return f"it has {values} {side} all of the original's"
    if other == "candidate":
        end = "lowest" if side == "below" else "highest"
        return f"it has nothing like the original's {end} {values}"
    if side == "new":
        return f"it has a label that the original lacks, in {record.units(count)}"
    return f"it lacks a label that the original has in {record.units(count)}"


def _of_shares(cell: Cell, told: dict[str, float]) -> Iterator[Finding]:
    """Tell how the column is spread, and in which label or tail that shows most clearly."""
    value, clauses, amounts, rows = cell.value, [], {}, None
    kind = "labels" if cell.record.columns[cell.column].kind == "categorical" else _SHAPE
    if _SHAPE in told:
        parts = ("ks", "ks_exact", LABEL_DISTANCE if value(LABEL_DISTANCE) >= 0 else "distance")
        amounts["gap"] = gap = np.fmax.reduce([0, *map(value, parts[: 2 + (kind == "labels")])])
        clauses.append(
            "its distribution differs" if kind == _SHAPE else "its labels' shares differ"
        )
        # A share that is as far off says it better.
        if _SHARE not in told or abs(value("share") - value("original_share")) < _MOST_OF_IT * gap:
            size = "by up to" if kind == _SHAPE else "in at least"
            clauses[0] += f", {size} {percent(gap)} of the values"
    if _SHARE in told:
        kind = kind if clauses else REASONS[value("share_of")]
        amounts |= {"share": value("share"), "original_share": value("original_share")}
        rows = value("share") * value("m")
        clauses.append(_share(cell))
    if clauses:
        p = min(told.get(name, 1) for name in (_SHAPE, _SHARE))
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
        for part in (part for part in (name, name + _BY_G) if part in told):
            finding = replace(explain(cell, part != name), p=told[part])
            found.setdefault(finding.subject, finding)
        yield from found.values()
