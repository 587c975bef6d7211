"""The saved form of a result. docs/results.md describes it, and `loading` reads it."""

from dataclasses import fields
from typing import Any

from samedist.core.arrays import Array
from samedist.explain.findings import findings_of
from samedist.results.metrics import Field
from samedist.results.record import Header, Record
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
    declared = Fields.of(record)
    by_candidate = _plain_fields(declared.by_candidate, scores.by_candidate)
    by_column = _plain_fields(declared.by_column, scores.by_column)
    by_subgroup = _plain_fields(declared.by_subgroup, scores.by_subgroup)
    in_subgroups = _plain_fields(declared.in_subgroups, scores.in_subgroups)
    by_table = _plain_fields(declared.by_table, scores.by_table)
    columns = record.column_names
    entries = []
    for i, (name, readable) in enumerate(zip(scores.names, scores.readable.tolist(), strict=True)):
        entry = {"name": name} | _at(by_candidate, i)
        for field in (field for field in declared.by_candidate.values() if field.parts):
            entry[field.name] = records_to_plain(entry[field.name], field)
        entry["findings"] = plain(list(findings_of(record, scores, i)))
        entry["columns"] = _by_name(columns, _at(by_column, i)) if readable else {}
        if record.tables:
            tables = [table.original.name for table in record.tables]
            entry["tables"] = _by_name(tables, _at(by_table, i)) if readable else {}
        if within := record.within:
            others = [columns[j] for j in within.others(columns)]
            overall = _at(by_subgroup, i)
            cells = _at(in_subgroups, i)
            entry["subgroups"] = [
                {"name": subgroup, **_at(overall, g), "columns": _by_name(others, _at(cells, g))}
                for g, subgroup in enumerate(within.subgroups if readable else ())
            ]
        entries.append(entry)
    return entries


def _plain_fields(declared: dict[str, Field], held: dict[str, Array]) -> dict[str, Any]:
    return {name: to_plain(held[name], f.dtype) for name, f in declared.items() if name in held}


def _at(lists: dict[str, Any], place: int) -> dict[str, Any]:
    return {name: values[place] for name, values in lists.items()}


def _by_name(names: list[str], lists: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Turn a list for each field into the fields of each name."""
    rows = zip(names, *lists.values(), strict=True)
    return {name: dict(zip(lists, row, strict=True)) for name, *row in rows}
