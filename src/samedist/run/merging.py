"""Makes one record of a database, from those of its tables."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from samedist.code.joining import ORPHAN
from samedist.code.linked_columns import LinkedColumn
from samedist.code.linking import Plan
from samedist.core.arrays import Array
from samedist.explain.plots.choice import PLOTTED_COLUMNS
from samedist.explain.plots.detail import Histograms
from samedist.explain.wording import in_table
from samedist.judge.judging import judge_record
from samedist.results.column_list import ColumnInfo
from samedist.results.detail import CandidateDetail, Detail, Histogram, Relations
from samedist.results.findings import MISSING_TABLE, Finding
from samedist.results.metrics import Field, Level
from samedist.results.record import DerivedInfo, Header, Record, RuleInfo, Skipped, TableInfo
from samedist.results.scores import OBJECTS, Scores, nulls
from samedist.score import catalogue
from samedist.score.fields import Fields, in_units
from samedist.score.summary import summarise

Value = TypeVar("Value")
# The fields whose values are names of columns.
_NAMING = ("related_to", "combined_with", "worst_column", "changed_column", "copied_identifiers")


def qualified(table: str, columns: Sequence[ColumnInfo]) -> list[ColumnInfo]:
    return [replace(column, name=f"{table}.{column.name}") for column in columns]


def merged(header: Header, tables: dict[str, Record], plans: dict[str, Plan]) -> Record:
    """Join the tables' records under the database's own header, and judge all columns together.

    A candidate counts as finished once all its tables are.
    """
    records = list(tables.values())
    header = replace(
        header,
        tables=[
            TableInfo.of(record, tuple(map(str, plans[name].links)))
            for name, record in tables.items()
        ],
        count_unit=math.gcd(*(record.count_unit or 0 for record in records)),
        columns=[c for name, record in tables.items() for c in qualified(name, record.columns)],
        derived=[made for name, record in tables.items() for made in _derived(record, plans[name])],
        skipped=[
            Skipped(f"{name}.{skip.name}", skip.reason)
            for name, record in tables.items()
            for skip in record.skipped
        ],
        messages=header.messages
        + [in_table(name, text) for name, record in tables.items() for text in record.messages],
        rules=[rule for name, record in tables.items() for rule in _rules(record, plans[name])],
        detail=_detail({name: r.detail for name, r in tables.items() if r.detail}),
    )
    holdouts = {name: record.holdout for name, record in tables.items() if record.holdout}
    record = Record(
        **vars(header),
        scores=_scores(header, {name: record.scores for name, record in tables.items()}),
        holdout=_scores(header, holdouts) if len(holdouts) == len(tables) else None,
    )
    judge_record(record)
    return record


def _derived(record: Record, plan: Plan) -> Iterator[DerivedInfo]:
    linked = {new.name: new.described for new in plan.added if isinstance(new, LinkedColumn)}
    for made in record.derived or ():
        made = linked.get(made.name) or replace(made, sources=_named(plan.name, made.sources))
        yield replace(made, name=f"{plan.name}.{made.name}")


def _rules(record: Record, plan: Plan) -> Iterator[RuleInfo]:
    name = plan.name
    for link in plan.links:
        if not plan.allows(link, ORPHAN):
            yield RuleInfo(link.rule, "link", _named(name, [link.key]), 0, 0.0)
    for rule in record.rules or ():
        yield replace(rule, rule=f"{name}: {rule.rule}", columns=_named(name, rule.columns))


def _named(table: str, columns: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{table}.{column}" for column in columns)


def _finding(table: str, finding: Finding) -> Finding:
    """Make a table's finding say which table it is about, unless it does."""
    if finding.table:
        return finding
    starts_with_column = any(finding.text.startswith(f"{name}: ") for name in finding.columns)
    return replace(
        finding,
        text=f"{table}.{finding.text}" if starts_with_column else in_table(table, finding.text),
        columns=_named(table, finding.columns),
        rule=finding.rule and f"{table}: {finding.rule}",
        table=table,
    )


def _scores(header: Header, tables: dict[str, Scores]) -> Scores:
    finished = set.intersection(*(set(scores.names) for scores in tables.values()))
    parts = [
        _of_table(name, scores.take(np.flatnonzero([own in finished for own in scores.names])))
        for name, scores in tables.items()
    ]
    names = parts[0].names
    fields = Fields.of(header)
    by_table = _side_by_side(fields.by_table, [part.by_candidate for part in parts], "rows")
    by_column = _side_by_side(fields.by_column, [in_units(part.by_column) for part in parts], "m")
    findings = {name: [f for part in parts for f in part.findings.get(name, ())] for name in names}

    errors = np.array([next(filter(None, own), None) for own in by_table["error"]], object)
    for i, name in enumerate(names):
        lost = {f.table: f.text for f in findings[name] if f.kind == MISSING_TABLE}
        for t, table in enumerate(tables):
            if table in lost:  # its scores are of a stand-in
                _set_null(by_table, (i, t))
                by_table["error"][i, t] = lost[table]
        if len(lost) == len(tables):
            errors[i] = f"{name} has rows in none of the original's tables."

    scores = Scores(names, _overall(header, fields, by_table), by_column, {}, by_table=by_table)
    summarise(scores, header.columns, header.settings.rank_by)
    is_unread = errors.astype(bool)
    for level in (scores.by_candidate, by_table, by_column):
        _set_null(level, is_unread)
    scores.by_candidate["error"] = errors
    scores.findings = {
        name: sorted(findings[name], key=lambda finding: not finding.fails)
        for name, error in zip(names, errors, strict=True)
        if findings[name] and not error
    }
    return scores


def _of_table(table: str, scores: Scores) -> Scores:
    """Put the table's name before those of its columns."""

    def renamed(value: str | Sequence[str] | None) -> object:
        return f"{table}.{value}" if isinstance(value, str) else value and _named(table, value)

    def level(fields: dict[str, Array]) -> dict[str, Array]:
        rename: Callable[[Array], Array] = np.frompyfunc(renamed, 1, 1)
        return fields | {name: rename(fields[name]) for name in _NAMING if name in fields}

    findings = {}
    for name, own in scores.findings.items():
        is_lost = any(finding.kind == MISSING_TABLE for finding in own)  # the rest are a stand-in's
        findings[name] = [_finding(table, f) for f in own if f.table or not is_lost]
    return Scores(scores.names, level(scores.by_candidate), level(scores.by_column), findings)


def _side_by_side(
    fields: dict[str, Field], parts: list[dict[str, Array]], shaped_as: str
) -> dict[str, Array]:
    """Join the tables' fields as [candidate, any]. One that a table lacks is null there."""
    return {
        name: np.column_stack(
            [part.get(name, nulls(f.dtype in OBJECTS, part[shaped_as].shape)) for part in parts]
        )
        for name, f in fields.items()
    }


def _set_null(fields: dict[str, Array], where: Array | tuple[int, int]) -> None:
    for name, values in fields.items():
        fields[name] = values = values.astype(np.result_type(values, np.float32), copy=False)
        values[where] = None


def _overall(header: Header, fields: Fields, by_table: dict[str, Array]) -> dict[str, Array]:
    """Sum up each candidate. A metric of whole rows is that of the table in which it is worst."""
    count = len(by_table["rows"])
    found = {name: nulls(f.dtype in OBJECTS, (count,)) for name, f in fields.by_candidate.items()}
    found["rows"] = np.nansum(by_table["rows"], axis=1)
    for metric in catalogue.of_families(header.settings.metrics, Level.TABLE):
        worst = np.nan_to_num(by_table[metric.name], nan=-1).argmax(axis=1)
        found |= {f.name: by_table[f.name][np.arange(count), worst] for f in metric.fields}
    found["possible_copy"] = (found.get("copied", np.zeros(count)) > 0).astype(float)
    return found


def _detail(tables: dict[str, Detail]) -> Detail | None:
    """Join the plots, of those candidates that every table has kept."""
    if not tables:
        return None
    kept = [{(c.name, c.holdout): c for c in detail.candidates} for detail in tables.values()]
    candidates = []
    for key in (key for key in kept[0] if all(key in others for others in kept)):
        own = {table: plots[key] for table, plots in zip(tables, kept, strict=True)}
        columns = _histograms({table: plots.columns for table, plots in own.items()})
        relations = {table: plots.relations for table, plots in own.items() if plots.relations}
        candidates.append(CandidateDetail(*key, columns, _relations(relations)))
    original = _histograms({table: detail.original for table, detail in tables.items()})
    bands = _by_column({table: detail.bands or {} for table, detail in tables.items()})
    return Detail(original, candidates, bands or None)


def _by_column(tables: dict[str, Mapping[str, Value]]) -> dict[str, Value]:
    return {f"{table}.{name}": v for table, own in tables.items() for name, v in own.items()}


def _histograms(tables: dict[str, Mapping[str, Histogram]]) -> Histograms:
    return Histograms(partial(_by_column, tables))


def _relations(tables: dict[str, Relations]) -> Relations | None:
    """Join the tables' pairs. Columns of two tables make none."""
    if not tables:
        return None
    rows = _by_column(
        {
            table: {
                name: dict(zip(_named(table, own.columns), row, strict=True))
                for name, row in zip(own.columns, own.distances, strict=True)
            }
            for table, own in tables.items()
        }
    )
    worst = sorted(rows, key=lambda name: -max(filter(None, rows[name].values()), default=0))
    columns = [name for name in rows if name in worst[:PLOTTED_COLUMNS]]
    pairs = [
        replace(pair, first=f"{table}.{pair.first}", second=f"{table}.{pair.second}")
        for table, own in tables.items()
        for pair in own.pairs
    ]
    pairs.sort(key=lambda pair: -(rows.get(pair.first, {}).get(pair.second) or 0))
    edges = _by_column({table: own.edges or {} for table, own in tables.items()})
    distances = [[rows[first].get(second) for second in columns] for first in columns]
    return Relations(columns, distances, pairs, edges or None)
