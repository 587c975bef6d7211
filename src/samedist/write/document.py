"""The saved form of a result. docs/reference/results.md describes it, and `loading` reads it."""

from dataclasses import fields
from typing import Any

from samedist.core.arrays import Array
from samedist.explain.entries import Entry
from samedist.explain.findings import findings_of
from samedist.results.record import Header, Record
from samedist.results.saving import plain
from samedist.results.scores import Scores
from samedist.score.fields import Fields
from samedist.write import within
from samedist.write.levels import saved_level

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
    by_candidate = saved_level(declared.by_candidate, scores.by_candidate)
    entries = [
        {
            "name": name,
            **by_candidate[i],
            "findings": plain(list(findings_of(Entry(record, scores, i)))),
        }
        for i, name in enumerate(scores.names)
    ]

    def add(key: str, names: list[str], level: Array) -> None:
        for entry, own, is_readable in zip(entries, level, scores.readable, strict=True):
            entry[key] = dict(zip(names, own, strict=True)) if is_readable else {}

    add("columns", record.column_names, saved_level(declared.by_column, scores.by_column))
    if record.tables:
        add("tables", record.table_names, saved_level(declared.by_table, scores.by_table))
    within.add_to_saved(entries, record, scores)
    return entries
