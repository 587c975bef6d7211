"""Opens a saved result of any format version that was ever released.

msgspec checks each value against the record's types and the catalogue's fields. What it cannot
see, whether the parts agree with each other, is left to `agreement`.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import InputError, quoted
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field
from samedist.results.record import FORMAT_VERSION, Header, Record, Within
from samedist.results.scores import Scores, from_plain
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.write import migration
from samedist.write.agreement import require, require_agreement, require_subgroups

_TYPES: dict[DType, Any] = {
    DType.FLOAT: Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)],
    DType.INTEGER: Annotated[int, msgspec.Meta(ge=0, le=2**53)],
    DType.BOOL: bool,
    DType.TEXT: str,
    DType.NAMES: list[str],
}


class _Versioned(msgspec.Struct):
    format_version: Annotated[int, msgspec.Meta(ge=1)]


def is_result(path: Path) -> bool:
    """Tell a saved result from a table, which may be JSON too."""
    if path.suffix.lower() != ".json":
        return False
    try:
        msgspec.json.decode(path.read_text("utf-8-sig"), type=_Versioned)
    except (OSError, ValueError, RecursionError):
        return False
    return True


def load(path: Path) -> Record:
    try:
        saved = msgspec.json.decode(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read as a saved JSON result: {cause}") from None
    try:
        version = msgspec.convert(saved, _Versioned).format_version
    except msgspec.ValidationError:
        raise InputError(f"{path} is not a samedist result: it has no format_version.") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this samedist reads up to "
            f"{FORMAT_VERSION}. Upgrade samedist to open it."
        )
    try:
        migration.upgrade_header(saved, version)
        record = _record(saved)
        require_agreement(record)
        migration.upgrade(record)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{path} is a damaged result: {error}") from None
    return record


def _type(field: Field) -> Any:
    if not field.parts:
        return _TYPES[field.dtype]
    # A part may be a coefficient, in any unit.
    types = _TYPES | {DType.FLOAT: float}
    parts = [(part.name, types[part.dtype] | None) for part in field.parts]
    return GenericAlias(list, msgspec.defstruct("Part", parts))


def _record(saved: dict[str, Any]) -> Record:
    header = msgspec.convert(saved, Header)
    names = header.column_names
    metrics = header.settings.metrics
    require(names and len(set(names)) == len(names), "its columns need names of their own")
    require(metrics == catalogue.selected(metrics), "these are not the metrics of a run")
    catalogue.require_ranking(header.settings.rank_by, metrics)
    within = header.within
    if within:
        require_subgroups(header, within)
    lacking = migration.lacking(header.format_version)

    def struct(fields: Iterable[Field], *others: tuple[Any, ...]) -> Any:
        held = [(f.name, _type(f) | None) for f in fields if f.name not in lacking]
        return msgspec.defstruct("Entry", [*held, *others])

    def scores(entries: object, fields: Fields) -> Scores:
        cell = struct(fields.by_column.values())
        findings = ("findings", list[Finding], list[Finding]())
        columns = ("columns", GenericAlias(dict, (str, cell)))
        others: list[tuple[Any, ...]] = [("name", str), columns]
        if within:
            of_cell = ("columns", GenericAlias(dict, (str, struct(fields.in_subgroups.values()))))
            subgroup = struct(fields.by_subgroup.values(), ("name", str), of_cell)
            others.append(("subgroups", GenericAlias(list, subgroup)))
        if header.tables:
            others.append(("tables", GenericAlias(dict, (str, struct(fields.by_table.values())))))
        entry = struct(fields.by_candidate.values(), *others, findings)
        typed = msgspec.convert(entries, GenericAlias(list, entry))
        found = _scores(typed, fields, names, lacking)
        if within:
            _add_subgroups(found, typed, fields, within, [names[j] for j in within.others(names)])
        if header.tables:
            _add_tables(found, typed, fields, [table.original.name for table in header.tables])
        return found

    record = Record(**vars(header), scores=scores(saved.get("candidates"), Fields.of(header)))
    if saved.get("holdout") is not None:
        record.holdout = scores([saved["holdout"]], Fields.of(replace(header, gate=None)))
    return record


def _scores(entries: list[Any], fields: Fields, columns: list[str], lacking: set[str]) -> Scores:
    cells = []
    for entry in entries:
        where = f"candidate {quoted(entry.name)}"
        require((entry.rows is None) != (entry.error is None), f"{where} needs rows or an error")
        if entry.error is None:
            require(entry.columns.keys() == set(columns), f"{where} has other columns")
            require(entry.rows, f"{where} has no rows")
        cells += [entry.columns.get(column) if entry.error is None else None for column in columns]
    readable = np.array([entry.error is None for entry in entries], bool)

    def values(holders: list[Any], field: Field, *extent: int) -> Array:
        return _values(holders, field, readable, extent, field.name in lacking)

    kept = {entry.name: [f for f in entry.findings if f.p is None] for entry in entries}
    return Scores(
        [entry.name for entry in entries],
        {name: values(entries, field) for name, field in fields.by_candidate.items()},
        {name: values(cells, field, len(columns)) for name, field in fields.by_column.items()},
        {name: findings for name, findings in kept.items() if findings},
    )


def _values(
    holders: list[Any],
    field: Field,
    readable: Array,
    extent: tuple[int, ...],
    is_lacking: bool = False,
) -> Array:
    found = [getattr(holder, field.name, None) for holder in holders]
    if field.parts:
        found = [records and list(map(msgspec.structs.astuple, records)) for records in found]
    values = from_plain(found, field.dtype).reshape(len(readable), *extent)
    if field.never_null and not is_lacking:
        held = values[readable].ravel()
        has_null = None in held.tolist() if held.dtype == object else np.isnan(held).any()
        require(not has_null, f"a candidate's {field.name} is null")
    return values


def _add_tables(scores: Scores, entries: list[Any], fields: Fields, names: list[str]) -> None:
    for entry in entries:
        are_right = sorted(entry.tables) == sorted(names)
        require(are_right or entry.error, f"candidate {quoted(entry.name)} has other tables")
    tables = [entry.tables.get(name) for entry in entries for name in names]
    for name, field in fields.by_table.items():
        scores.by_table[name] = _values(tables, field, scores.readable, (len(names),))


def _add_subgroups(
    scores: Scores, entries: list[Any], fields: Fields, within: Within, columns: list[str]
) -> None:
    subgroups: list[Any] = []
    count = len(within.subgroups)
    for entry in entries:
        are_right = [subgroup.name for subgroup in entry.subgroups] == within.subgroups and all(
            subgroup.columns.keys() == set(columns) for subgroup in entry.subgroups
        )
        require(
            are_right or entry.error is not None,
            f"candidate {quoted(entry.name)} has other subgroups",
        )
        subgroups += entry.subgroups if entry.error is None else [None] * count
    cells = [subgroup and subgroup.columns[name] for subgroup in subgroups for name in columns]
    for name, field in fields.by_subgroup.items():
        scores.by_subgroup[name] = _values(subgroups, field, scores.readable, (count,))
    for name, field in fields.in_subgroups.items():
        scores.in_subgroups[name] = _values(cells, field, scores.readable, (count, len(columns)))
