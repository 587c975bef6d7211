"""The one verdict on each column, which every output and `--fail-on-different` use."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.judge.rare import SHARE, at, g_tests, run_tests, where
from samedist.judge.subgroup_verdict import judge_subgroups
from samedist.results.column_list import ColumnInfo, ColumnList
from samedist.results.findings import ColumnTest
from samedist.results.record import Record, RunSettings
from samedist.results.scores import Scores
from samedist.score import catalogue
from samedist.score.columns import (
    compact,
    independent_values,
    ks_p_value,
)
from samedist.score.shares import REASONS

# A test passes what it cannot see, so it needs this many rows, or half the original's.
MIN_TESTED_ROWS = 50


class TestedCell(NamedTuple):
    """A column of a candidate, with the test of one of its findings."""

    candidate: int
    column: int
    test: ColumnTest
    reason: str


def tested_cells(scores: Scores, columns: Sequence[ColumnInfo]) -> Iterator[TestedCell]:
    if not scores.findings:
        return
    places = {name: j for j, name in enumerate(ColumnList.of(columns).names)}
    for i, name in enumerate(scores.names):
        for finding in scores.findings.get(name, ()):
            if test := finding.test:
                yield from (TestedCell(i, places[c], test, finding.kind) for c in finding.columns)


def judge(record: Record) -> None:
    """Give each column of the candidates and the holdout its `p`, `differs` and `reason`."""
    if record.within:
        judge_subgroups(record, judge)
        return
    for scores in (record.scores, record.holdout):
        if scores is not None:
            tested = tested_cells(scores, record.columns)
            scores.by_column |= verdict(scores.by_column, record.columns, record.settings, tested)


def with_tolerance(record: Record, tolerance: float) -> Record:
    """Return the same run, judged anew. It has no gate yet."""

    def unjudged(scores: Scores) -> Scores:
        by_candidate = {name: v for name, v in scores.by_candidate.items() if name != "passed"}
        return replace(scores, by_candidate=by_candidate, by_column=dict(scores.by_column))

    record = replace(
        record,
        settings=replace(record.settings, tolerance=tolerance),
        scores=unjudged(record.scores),
        holdout=record.holdout and unjudged(record.holdout),
        gate=None,
    )
    judge(record)
    return record


def distance_p_values(distances: Array, values: dict[str, Array], tolerance: float) -> Array:
    """Bound the chance of each column's distance, or of one of its parts."""
    excess = np.maximum(distances - tolerance, 0) if tolerance else distances
    return ks_p_value(excess, *independent_values(values))


def formula_p_values(values: dict[str, Array], tolerance: float) -> Array:
    """Return each column's `p` without permutations or findings."""
    p = _by_distance_or_run(values, tolerance)[0]
    for _, cells, chances in g_tests(values, tolerance):
        p[cells] = np.minimum(p[cells], chances)
    return p


def _by_distance_or_run(values: dict[str, Array], tolerance: float) -> tuple[Array, Array]:
    """Return the smaller `p` of those two, and whether a run gave it."""
    p = distance_p_values(values["distance"], values, tolerance)
    by_run = np.zeros(p.shape, bool)
    for _, cells, chances in run_tests(values, tolerance):
        smaller = chances < p[cells]
        cells = (cells[0][smaller], cells[1][smaller])
        p[cells], by_run[cells] = chances[smaller], True
    np.copyto(p, 0, where=compact(values["m"]) == 0)
    return p, by_run


def verdict(
    values: dict[str, Array],
    columns: Sequence[ColumnInfo],
    settings: RunSettings,
    tested: Iterable[TestedCell] = (),
) -> dict[str, Array]:
    """Return `p`, `differs` and `reason`. All are null for a candidate that could not be read."""
    tolerance = settings.tolerance or 0.0
    p, by_run = _by_distance_or_run(values, tolerance)
    by_shuffling = np.zeros(p.shape, bool)
    if "ks_perm_p" in values and not tolerance:
        by_shuffling = values["ks_perm_p"] < p
        p = np.where(by_shuffling, values["ks_perm_p"], p)
    decided = _add_tests(p, values["distance"], by_run, tested, settings)
    decided |= _add_g_tests(p, values, settings)
    unscored = compact(values["m"]) == 0
    differs = (
        holm(np.where(unscored, np.nan, p) if unscored.any() else p, settings.alpha) | unscored
    )

    cells = where(differs)
    distance, is_label = (
        values["distance"][cells],
        ColumnList.of(columns).are("categorical"),
    )
    usual = np.where(is_label[cells[1]], "labels", "shape")
    parts: list[tuple[Array, Array | str]] = [
        (at(unscored, cells), "missing"),
        (by_shuffling[cells], usual),
        (by_run[cells], np.where(is_label[cells[1]], "labels", "range")),
        *(
            (values[name][cells] >= distance - TOLERANCE, name)
            for name in ("missing", *(m.name for m in catalogue.metrics().values() if m.is_reason))
            if name in values
        ),
    ]
    reason = np.empty(p.shape, object)
    reason[cells] = np.select([found for found, _ in parts], [name for _, name in parts], usual)
    for cell, name in decided.items():
        reason[cell] = name if differs[cell] else None
    flags = differs.astype(np.float32)
    flags[np.isnan(p[:, 0])] = np.nan
    return {"p": p, "differs": flags, "reason": reason}


def _add_g_tests(
    p: Array, values: dict[str, Array], settings: RunSettings
) -> dict[tuple[int, int], str]:
    """Lower `p` by the G tests, and return the reason of each cell that needs one to differ."""
    decided = {}
    for name, cells, chances in g_tests(values, settings.tolerance or 0.0):
        is_needed = (p[cells] > np.maximum(chances, settings.alpha / p.shape[1])) & (
            chances <= settings.alpha
        )
        for cell in zip(*(axis[is_needed].tolist() for axis in cells), strict=True):
            decided[cell] = REASONS[values["share_of"][cell]] if name == SHARE else name
        p[cells] = np.minimum(p[cells], chances)
    return decided


def _add_tests(
    p: Array, distances: Array, by_run: Array, tested: Iterable[TestedCell], settings: RunSettings
) -> dict[tuple[int, int], str]:
    """Lower `p` by the findings' own tests, and return the reason of each cell that one decides.

    It does so unless the column's distance is larger, and would have decided by itself.
    """
    tolerance, bar = settings.tolerance or 0.0, settings.alpha / p.shape[1]
    least: dict[tuple[int, int], float] = {}
    largest: dict[tuple[int, int], tuple[float, str]] = {}
    for i, j, test, reason in tested:
        if (chance := test.p_beyond(tolerance)) < 1:
            least[i, j] = min(chance, least.get((i, j), 1))
            largest[i, j] = max((test.size, reason), largest.get((i, j), (0, "")))
    decided = {}
    for cell, (size, reason) in largest.items():
        if size >= distances[cell] - TOLERANCE or by_run[cell] or p[cell] > max(bar, least[cell]):
            decided[cell] = reason
        p[cell] = min(p[cell], least[cell])
    return decided


def holm(p_values: Array, alpha: float) -> Array:
    """Mark the tests that Holm's method rejects, along each row. NaN never is."""
    rejected, count = np.zeros(p_values.shape, bool), p_values.shape[1]
    rows = np.unique(np.flatnonzero(p_values <= alpha / count) // count)
    ascending = np.sort(p_values[rows], axis=1)
    passed = np.logical_and.accumulate(ascending <= alpha / np.arange(count, 0, -1), axis=1)
    rejected[rows] = p_values[rows] <= np.where(passed, ascending, 0).max(axis=1, keepdims=True)
    return rejected
