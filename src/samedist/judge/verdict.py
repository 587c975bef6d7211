"""The one verdict on each column, which every output and `--fail-on-different` use."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.judge.rare import SHARE, at, g_tests, run_tests, where
from samedist.results.findings import ColumnTest
from samedist.results.view import View
from samedist.score import catalogue
from samedist.score.columns import LABEL_DISTANCE, compact, independent_values, ks_p_value
from samedist.score.shares import REASONS

SHAPE = "shape"
BY_G = "_g"  # after the name of a part that a G test found
# The reasons of some cells, by table and column.
Reasons: TypeAlias = dict[tuple[int, int], str]


def verdict(view: View) -> dict[str, Array]:
    """Return `p`, `differs` and `reason`. All are null for a candidate that could not be read."""
    values = view.values
    p, by_run = _by_distance_or_run(values, view.tolerance)
    by_shuffling = np.zeros(p.shape, bool)
    if "ks_perm_p" in values and not view.tolerance:
        by_shuffling = values["ks_perm_p"] < p
        p = np.where(by_shuffling, values["ks_perm_p"], p)
    decided = _add_findings_tests(p, view, by_run)
    decided |= _add_g_tests(p, view)

    unscored = compact(values["m"]) == 0
    tested = np.where(unscored, np.nan, p) if unscored.any() else p
    differs = holm(tested, view.alpha) | unscored
    cells = where(differs)
    reason = np.empty(p.shape, object)
    reason[cells] = _reasons(view, cells, by_shuffling[cells], by_run[cells])
    for cell, name in decided.items():
        reason[cell] = name if differs[cell] else None
    flags = differs.astype(np.float32)
    flags[np.isnan(p[:, 0])] = np.nan
    return {"p": p, "differs": flags, "reason": reason}


def _reasons(view: View, cells: tuple[Array, Array], by_shuffling: Array, by_run: Array) -> Array:
    """Name what made some cells differ: the test that did, or else the distance's largest part."""
    values = view.values
    is_label = view.columns.are("categorical")[cells[1]]
    usual = np.where(is_label, "labels", SHAPE)
    conditions = [at(compact(values["m"]), cells) == 0, by_shuffling, by_run]
    names: list[Array | str] = ["missing", usual, np.where(is_label, "labels", "range")]
    for name in _named_parts(values):
        conditions.append(values[name][cells] >= values["distance"][cells] - TOLERANCE)
        names.append(name)
    return np.select(conditions, names, usual)


def _named_parts(values: dict[str, Array]) -> list[str]:
    """Name the parts of the distance that are each a `reason` of their own."""
    tested = (metric.name for metric in catalogue.metrics().values() if metric.g_test)
    return [name for name in ("missing", *tested) if name in values]


def p_by_part(values: dict[str, Array], tolerance: float) -> dict[str, Array]:
    """Return one table's `p` by each part of the verdict, and by column."""
    distances = {name: values[name] for name in _named_parts(values)}
    shapes = [values[name] for name in ("ks", "ks_exact", LABEL_DISTANCE) if name in values]
    distances[SHAPE] = np.fmax.reduce(shapes)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {n: distance_p_values(d, values, tolerance)[0] for n, d in distances.items()}
    if "ks_perm_p" in values and not tolerance:
        found[SHAPE] = np.fmin(found[SHAPE], values["ks_perm_p"][0])
    for suffix, tests in (("", run_tests), (BY_G, g_tests)):
        for name, (_, columns), p in tests(values, tolerance):
            found[name + suffix] = np.ones(values["p"].shape[1])
            found[name + suffix][columns] = p
    return found


def distance_p_values(distances: Array, values: dict[str, Array], tolerance: float) -> Array:
    """Bound the chance of each column's distance, or of one of its parts."""
    excess = np.maximum(distances - tolerance, 0) if tolerance else distances
    return ks_p_value(excess, *independent_values(values))


def formula_p_values(values: dict[str, Array], tolerance: float) -> Array:
    """Return each column's `p` without permutations or findings."""
    p, _ = _by_distance_or_run(values, tolerance)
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
        p[cells] = chances[smaller]
        by_run[cells] = True
    np.copyto(p, 0, where=compact(values["m"]) == 0)
    return p, by_run


def _add_g_tests(p: Array, view: View) -> Reasons:
    """Lower `p` by the G tests, and return the reason of each cell that needs one to differ."""
    decided = {}
    bar = view.alpha / len(view.columns)
    for name, cells, chances in g_tests(view.values, view.tolerance):
        is_needed = (p[cells] > np.maximum(chances, bar)) & (chances <= view.alpha)
        for cell in zip(*(axis[is_needed].tolist() for axis in cells), strict=True):
            decided[cell] = REASONS[view.values["share_of"][cell]] if name == SHARE else name
        p[cells] = np.minimum(p[cells], chances)
    return decided


def tested_cells(view: View) -> Iterator[tuple[tuple[int, int], ColumnTest, str]]:
    """Yield each cell that a finding has a test of, with that test and the finding's kind."""
    if not view.findings:
        return
    places = {name: j for j, name in enumerate(view.columns.names)}
    for i in range(len(view.rows)):
        for finding in view.findings_of(i):
            if test := finding.test:
                yield from (((i, places[c]), test, finding.kind) for c in finding.columns)


def _add_findings_tests(p: Array, view: View, by_run: Array) -> Reasons:
    """Lower `p` by the findings' own tests, and return the reason of each cell that one decides.

    It does so unless the column's distance is larger, and would have decided by itself.
    """
    least: dict[tuple[int, int], float] = {}
    largest: dict[tuple[int, int], tuple[float, str]] = {}
    for cell, test, reason in tested_cells(view):
        if (chance := test.p_beyond(view.tolerance)) < 1:
            least[cell] = min(chance, least.get(cell, 1))
            largest[cell] = max((test.size, reason), largest.get(cell, (0, "")))
    decided = {}
    bar = view.alpha / len(view.columns)
    for cell, (size, reason) in largest.items():
        is_largest = size >= view.values["distance"][cell] - TOLERANCE
        if is_largest or by_run[cell] or p[cell] > max(bar, least[cell]):
            decided[cell] = reason
        p[cell] = min(p[cell], least[cell])
    return decided


def holm(p_values: Array, alpha: float) -> Array:
    """Mark the tests that Holm's method rejects, along each row. NaN never is."""
    count = p_values.shape[1]
    rows = np.unique(np.flatnonzero(p_values <= alpha / count) // count)
    ascending = np.sort(p_values[rows], axis=1)
    passed = np.logical_and.accumulate(ascending <= alpha / np.arange(count, 0, -1), axis=1)
    rejected = np.zeros(p_values.shape, bool)
    rejected[rows] = p_values[rows] <= np.where(passed, ascending, 0).max(axis=1, keepdims=True)
    return rejected
