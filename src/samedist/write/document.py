"""The saved form of a result. docs/results.md describes it, and `loading` reads it."""

from dataclasses import fields
from typing import Any

from samedist.explain.findings import findings_of
from samedist.results.record import Header, Record, Within
from samedist.results.saving import plain
from samedist.results.scores import Scores, records_to_plain, to_plain
from samedist.score.fields import Fields

_BULKY = ("gate", "study", "detail")


def as_plain(record: Record) -> dict[str, Any]:
    saved = plain(Header(**{entry.name: getattr(record, entry.name) for entry in fields(Header)}))
    last = {key: saved.pop(key) for key in _BULKY if key in saved}
    candidates = _entries(record, record.scores)
    saved["candidates"] = [candidates[i] for i in record.scores.listing_order()]
    if record.holdout:
        saved["holdout"] = _entries(record, record.holdout)[0]
    return saved | last


def _entries(record: Record, scores: Scores) -> list[dict[str, Any]]:
    declared, columns = Fields.of(record), record.column_names
    by_candidate, by_column = (
        {name: to_plain(held[name], field.dtype) for name, field in level.items() if name in held}
        for level, held in (
            (declared.by_candidate, scores.by_candidate),
            (declared.by_column, scores.by_column),
        )
    )
    entries = []
    for i, (name, readable) in enumerate(zip(scores.names, scores.readable.tolist(), strict=True)):
        cells = (
            zip(columns, *(rows[i] for rows in by_column.values()), strict=True) if readable else ()
        )
        entry = {"name": name} | {field: values[i] for field, values in by_candidate.items()}
        for field in (field for field in declared.by_candidate.values() if field.parts):
            entry[field.name] = records_to_plain(entry[field.name], field)
        entry["findings"] = plain(list(findings_of(record, scores, i)))
        entry["columns"] = {
            column: dict(zip(by_column, row, strict=True)) for column, *row in cells
        }
        if record.within:
            entry["subgroups"] = _subgroups(record, record.within, scores, i) if readable else []
        entries.append(entry)
    return entries


def _subgroups(record: Record, within: Within, scores: Scores, i: int) -> list[dict[str, Any]]:
    declared, names = (
        Fields.of(record),
        record.described.only(within.others(record.column_names)).names,
    )
    overall, cells = (
        {name: to_plain(held[name][i], field.dtype) for name, field in level.items()}
        for level, held in (
            (declared.by_subgroup, scores.by_subgroup),
            (declared.in_subgroups, scores.in_subgroups),
        )
    )
    entries = []
    for g, name in enumerate(within.subgroups):
        rows = zip(names, *(values[g] for values in cells.values()), strict=True)
        columns = {column: dict(zip(cells, row, strict=True)) for column, *row in rows}
        entries.append(
            {"name": name, **{f: values[g] for f, values in overall.items()}, "columns": columns}
        )
    return entries
