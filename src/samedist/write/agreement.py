"""Checks what a gate and the outputs assume of a saved result, and its types cannot say."""

from dataclasses import replace
from itertools import product

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import InputError
from samedist.judge.gate import Gate
from samedist.judge.verdict import tested_cells
from samedist.results.detail import Detail
from samedist.results.record import GateOutcome, Record, StudyRow, TableInfo
from samedist.results.scores import Scores
from samedist.results.view import View
from samedist.score import catalogue


def require(holds: object, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def require_agreement(record: Record) -> None:
    require(0 < record.original.rows <= 2**53, "its original has no rows")
    require(record.count_unit is None or 0 < record.count_unit <= 2**53, "its count_unit is wrong")
    require(len(set(record.names)) == len(record.names), "two candidates share a name")
    require(not record.holdout or record.holdout.readable[0], "its holdout has an error")
    ranks = record.scores.by_candidate["rank"]
    require((np.isnan(ranks) != record.scores.readable).all(), "a candidate's rank is wrong")
    for scores in filter(None, (record.scores, record.holdout)):
        scores = scores.take(np.flatnonzero(scores.readable))
        _check_scores(record, scores.of_whole_table())
    if record.tables:
        _check_tables(record, record.tables)
    if record.gate:
        _check_gate(record, record.gate)
    if record.study:
        _check_study(record, record.study)
    if record.detail:
        check_detail(record, record.detail)


def _check_scores(record: Record, scores: Scores) -> None:
    overall = scores.by_candidate
    values = scores.by_column
    n = values["n"]
    m = values["m"]
    names = set(record.column_names)
    require(((n > 0) & (n <= record.original.rows)).all(), "a column's n is wrong")
    require((m <= overall["rows"][:, None]).all(), "a column's m is over its candidate's rows")
    require(set(overall["worst_column"]) <= names, "a worst_column is no column")
    check_ranges(overall, values)
    for metric in (metric for name, metric in catalogue.metrics().items() if name in overall):
        for field in (*metric.interval, metric.bound) if metric.is_tested else metric.interval:
            is_alike = np.isnan(overall[field.name]) == np.isnan(overall[metric.name])
            require(is_alike.all(), f"a {field.name} is null, or its {metric.name} is")
    require(not np.isnan(values["ks"][m > 0]).any(), "a column's ks is null")
    for finding in (f for findings in scores.findings.values() for f in findings if f.test):
        require(finding.columns and names.issuperset(finding.columns), "a finding has no column")
    reasons = values["reason"].copy()
    for cell, _, reason in tested_cells(View.whole(record.terms, scores)):
        reasons[cell] = "shape" if reasons[cell] == reason else reasons[cell]
    check_reasons(values | {"reason": reasons})


def _check_tables(record: Record, tables: list[TableInfo]) -> None:
    require(len(set(record.table_names)) == len(tables), "two tables share a name")
    widths = [table.columns for table in tables]
    require(min(widths) > 0 and sum(widths) == len(record.columns), "its tables have other columns")
    readable = record.scores.take(np.flatnonzero(record.scores.readable))
    for own in replace(record, scores=readable).by_table().values():
        require(0 < own.original.rows <= record.original.rows, "a table's rows are wrong")
        for scores in filter(None, (own.scores, own.holdout)):
            fields = scores.by_candidate
            has_error = fields["error"].astype(bool)
            require((has_error != (fields["rows"] > 0)).all(), "a table needs rows or an error")
            require(not (scores.by_column["m"][has_error] > 0).any(), "a lost table has values")
            scores = scores.take(np.flatnonzero(~has_error))
            require((scores.by_candidate[own.unit] > 0).all(), "a table's size is wrong")
            _check_scores(own, scores)


def check_ranges(*levels: dict[str, Array]) -> None:
    for name, metric in catalogue.metrics().items():
        for held in (fields[name] for fields in levels if name in fields):
            least = min(0, metric.worst)
            most = 2 * max(metric.best, metric.worst)
            require(not ((held < least) | (held > most)).any(), f"a {name} is out of range")


def check_reasons(values: dict[str, Array]) -> None:
    reasons = np.where(values["differs"] == 1, values["reason"], "shape")
    for reason in set(reasons.flat) - {"shape", "labels", "range", "tail"}:
        has_it = np.broadcast_to(values.get(reason, np.nan), reasons.shape)[reasons == reason]
        require(not np.isnan(has_it).any(), "a column's reason is wrong")


def _check_gate(record: Record, gate: GateOutcome) -> None:
    require(Gate.recorded(record), "its gate asks for nothing")
    failed = {failure.candidate for failure in gate.failures}
    require(set(record.errors) <= failed <= set(record.names), "its gate names other candidates")
    named = {failure.column for failure in gate.failures}
    require(named <= {None, *record.column_names}, "its gate names another column")
    expected = [record.complete and name not in failed for name in record.names]
    require(
        record.scores.by_candidate["passed"].tolist() == expected
        and gate.passed == (bool(expected) and all(expected)),
        "its gate's verdicts are not those of its failures",
    )


def _check_study(record: Record, study: list[StudyRow]) -> None:
    metrics = catalogue.metrics()
    settings = record.settings
    rows = product(set(settings.sizes or ()), catalogue.resampled(settings.metrics), record.columns)
    expected = [
        (size, m, column.name) for size, m, column in rows if column.kind in metrics[m].kinds
    ]
    found = sorted((row.size, row.metric, row.column) for row in study)
    require(found == sorted(expected) and found[0][0] > 0, "its study has the wrong rows")
    shares = (share for row in study for share in (*row.power.values(), row.holdout_power))
    require(all(0 <= s <= 1 for s in shares if isinstance(s, float)), "a power is out of range")


def check_detail(record: Record, detail: Detail) -> None:
    kinds = {column.name: column.kind for column in record.columns}
    bands = detail.bands or {}
    require({*detail.original, *bands} <= set(kinds), "its detail names no column")
    for name, ours in detail.original.items():
        bins = ours.labels if kinds[name] == "categorical" else ours.edges
        require((ours.labels is None) != (ours.edges is None), "a histogram has two sets of bins")
        require(sorted(ours.edges or ()) == (ours.edges or []), "edges are out of order")
        for histogram in (ours, *(c.columns[name] for c in detail.candidates if name in c.columns)):
            counts = histogram.counts
            trees = (histogram.tree, ours.tree)
            require(len(counts) == len(bins or ()) + 1 > 1, "a histogram has the wrong bins")
            require(min(counts) >= 0 and 0 < sum(counts) <= 2**53, "a histogram's counts are wrong")
            require(0 <= (histogram.empty or 0) <= 2**53, "a histogram's empty cells are wrong")
            for beyond, end in ((histogram.below, counts[0]), (histogram.above, counts[-1])):
                require(not beyond or 0 < beyond.rows <= end, "a bin has too few values")
            sizes = [len(tree) + 1 for tree in trees if isinstance(tree, list)]
            require(
                sizes == sorted(sizes) and all(s.bit_count() == 1 for s in sizes), "a tree is cut"
            )
    for relations in filter(None, (entry.relations for entry in detail.candidates)):
        lengths = {len(relations.distances), *map(len, relations.distances)}
        require(lengths == {len(relations.columns)} != {1}, "its relations are not square")
        require(set(relations.columns) <= set(kinds), "its relations name no column")
        for name, edges in (relations.edges or {}).items():
            require(name in bands and len(bands[name]) == len(edges) + 1, "edges have no bands")
        for pair in relations.pairs:
            require({pair.first, pair.second} <= set(bands), "a plotted pair has no bands")
            down, across = (len(bands[name]) + 1 for name in (pair.first, pair.second))
            for table in (pair.original, pair.candidate):
                require(list(map(len, table.counts)) == [across] * down, "a pair's cells are wrong")
                counts = [count or 0 for row in table.counts for count in row]
                require(0 <= min(counts) <= max(counts) <= 2**53, "a pair's counts are wrong")
