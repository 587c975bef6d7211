"""Opens a saved result of any format version that was ever released.

msgspec checks each value against the record's types and the catalogue's fields. What it cannot
see, whether the parts agree with each other, is left to `agreement`.
"""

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
from samedist.results.record import FORMAT_VERSION, Header, Record
from samedist.results.scores import Scores
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.write import migration, within
from samedist.write.agreement import require, require_agreement
from samedist.write.levels import loaded_level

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
        within.check_record(record)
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
    within.check_header(header)
    record = Record(**vars(header), scores=_scores(saved.get("candidates"), header))
    if saved.get("holdout") is not None:
        record.holdout = _scores([saved["holdout"]], replace(header, gate=None))
    return record


def _typed(entries: object, fields: Fields, lacking: set[str]) -> list[Any]:
    """Check the types of some candidates' entries, and return them as objects."""

    def struct(level: dict[str, Field], *defaults: tuple[Any, ...], **others: Any) -> Any:
        held = [(name, _type(f) | None) for name, f in level.items() if name not in lacking]
        return msgspec.defstruct("Entry", [*held, *others.items(), *defaults])

    others = {"name": str, "columns": GenericAlias(dict, (str, struct(fields.by_column)))}
    others |= within.saved_types(fields, struct)
    if fields.by_table:
        others["tables"] = GenericAlias(dict, (str, struct(fields.by_table)))
    entry = struct(fields.by_candidate, ("findings", list[Finding], []), **others)
    return msgspec.convert(entries, GenericAlias(list, entry))


def _scores(saved: object, header: Header) -> Scores:
    fields = Fields.of(header)
    lacking = migration.lacking(header.format_version)
    entries = _typed(saved, fields, lacking)
    readable = np.array([entry.error is None for entry in entries], bool)

    def by_name(key: str, level: dict[str, Field], names: list[str]) -> dict[str, Array]:
        objects = []
        for entry in entries:
            own = getattr(entry, key) if entry.error is None else dict.fromkeys(names)
            require(own.keys() == set(names), f"candidate {quoted(entry.name)} has other {key}")
            objects += [own[name] for name in names]
        return loaded_level(level, objects, readable, (len(names),), lacking)

    for entry in entries:
        where = f"candidate {quoted(entry.name)}"
        require((entry.rows is None) != (entry.error is None), f"{where} needs rows or an error")
        require(entry.rows != 0, f"{where} has no rows")
    kept = {entry.name: [f for f in entry.findings if f.p is None] for entry in entries}
    scores = Scores(
        [entry.name for entry in entries],
        loaded_level(fields.by_candidate, entries, readable, (), lacking),
        by_name("columns", fields.by_column, header.column_names),
        {name: findings for name, findings in kept.items() if findings},
    )
    if header.tables:
        scores.by_table = by_name("tables", fields.by_table, header.table_names)
    within.add_to_loaded(scores, entries, header)
    return scores
