"""The subgroups in a saved result: how they are written, loaded and checked."""

from collections.abc import Callable
from types import GenericAlias
from typing import Any

import numpy as np

from samedist.core.errors import quoted
from samedist.results.detail import Detail
from samedist.results.record import Header, Record, Within
from samedist.results.scores import WHOLE, Scores
from samedist.score.fields import Fields
from samedist.write.agreement import check_detail, check_ranges, check_reasons, require
from samedist.write.levels import loaded_level, saved_level


def add_to_saved(entries: list[dict[str, Any]], record: Record, scores: Scores) -> None:
    if not (within := record.within):
        return
    fields = Fields.of(record).within
    columns = within.compared(record.described).names
    overall = saved_level(fields.by_subgroup, scores.by_subgroup)
    cells = saved_level(fields.in_subgroups, scores.in_subgroups)
    for i, is_readable in enumerate(scores.readable):
        entries[i]["subgroups"] = [
            {"name": name, **overall[i, g], "columns": dict(zip(columns, cells[i, g], strict=True))}
            for g, name in enumerate(within.subgroups if is_readable else ())
        ]


def saved_types(fields: Fields, struct: Callable[..., Any]) -> dict[str, Any]:
    """Return what they add to a candidate's entry. `struct` makes the type of an object."""
    if not (own := fields.within).by_subgroup:
        return {}
    columns = GenericAlias(dict, (str, struct(own.in_subgroups)))
    return {"subgroups": GenericAlias(list, struct(own.by_subgroup, name=str, columns=columns))}


def add_to_loaded(scores: Scores, entries: list[Any], header: Header) -> None:
    if not (within := header.within):
        return
    fields = Fields.of(header).within
    columns = within.compared(header.described).names
    count = len(within.subgroups)
    overall: list[Any] = []
    for entry in entries:
        if entry.error is None:
            are_right = [own.name for own in entry.subgroups] == within.subgroups
            are_right &= all(own.columns.keys() == set(columns) for own in entry.subgroups)
            require(are_right, f"candidate {quoted(entry.name)} has other subgroups")
        overall += entry.subgroups if entry.error is None else [None] * count
    cells = [own and own.columns[name] for own in overall for name in columns]
    readable = scores.readable
    scores.by_subgroup = loaded_level(fields.by_subgroup, overall, readable, (count,))
    scores.in_subgroups = loaded_level(fields.in_subgroups, cells, readable, (count, len(columns)))


def check_header(header: Header) -> None:
    if not (within := header.within):
        return
    columns = set(within.columns)
    count = len(within.subgroups)
    require(
        0 < len(columns) == len(within.columns) and columns < set(header.column_names),
        "its subgroups have no column",
    )
    require(0 < count == len(set(within.subgroups)), "its subgroups need names of their own")
    require(
        (within.entities is None) == (header.entity is None), "its subgroups' entities are wrong"
    )
    for sizes in (within.rows, within.rows if within.entities is None else within.entities):
        require(
            len(sizes) == count
            and 0 < min(sizes) <= sum(sizes) <= min(header.original.rows, 2**53),
            "its subgroups' sizes are wrong",
        )
    require(not within.pool or 0 <= within.pool.leeway <= 1, "its pool's leeway is out of range")


def check_record(record: Record) -> None:
    for scores in filter(None, (record.scores, record.holdout)):
        if record.within:
            _check_scores(record, record.within, scores.take(np.flatnonzero(scores.readable)))
    if record.detail:
        _check_close_ups(record, record.detail)


def _check_scores(record: Record, within: Within, scores: Scores) -> None:
    cells = scores.in_subgroups
    overall = scores.by_subgroup
    others = within.others(record.column_names)
    n = cells["n"]
    m = cells["m"]
    rows = overall["rows"]
    require((n <= np.array(within.rows)[:, None]).all(), "a subgroup's n is wrong")
    require((m <= rows[:, :, None]).all(), "a subgroup's m is over its rows")
    require((rows.sum(axis=1) <= scores.by_candidate["rows"]).all(), "a subgroup's rows are wrong")
    require(not np.isnan(overall.get("entities", rows)).any(), "a subgroup's entities are null")
    check_ranges(scores.by_column, overall, cells)
    for name in ("distance", "missing"):
        require(not np.isnan(cells[name][n + m > 0]).any(), f"a subgroup's {name} is null")
    require(not np.isnan(cells["ks"][n * m > 0]).any(), "a subgroup's ks is null")
    require(not np.isnan(cells["p"][rows > 0]).any(), "a subgroup's p is null")
    check_reasons(cells | {"differs": cells["differs"] * (rows > 0)[:, :, None]})
    differs = scores.by_column[WHOLE + "differs"] == 1
    differs[:, others] |= ((cells["differs"] == 1) & (rows > 0)[:, :, None]).any(axis=1)
    require(
        (differs == (scores.by_column["differs"] == 1)).all(),
        "a column's verdict is not its subgroups'",
    )


def _check_close_ups(record: Record, detail: Detail) -> None:
    names = record.within.subgroups if record.within else []
    for close_up in (own for plots in detail.candidates for own in plots.subgroups or ()):
        own = close_up.detail
        require(close_up.subgroup in names, "it plots no subgroup of its own")
        require(len(own.candidates) == 1, "a subgroup's plots are of several candidates")
        check_detail(record, own)
        _check_close_ups(record, own)
