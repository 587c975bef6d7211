"""What the options and SDV's metadata say of the original's columns."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, NamedTuple

from samedist.core.checks import flag
from samedist.core.errors import InputError, listed, quoted
from samedist.core.names import Names
from samedist.options.reading import strptime_format
from samedist.options.settings import Settings
from samedist.read.table import Table, reading
from samedist.results.metrics import EVERY_KIND, Kind

_KINDS: dict[str, Kind] = {
    "numerical": "numeric",
    "datetime": "datetime",
    "categorical": "categorical",
    "ordinal": "categorical",
    "boolean": "categorical",
}

# Reasons to skip a column.
ENTITY = "entity"  # it names whom each row belongs to
IDENTIFIER: Final = "identifier"
PERSONAL_DATA = "personal data"
INDEX = "index"
FREE_TEXT = "free text"
IGNORED = "ignored"


class Declaration(NamedTuple):
    """A kind, or the reason to skip the column; neither leaves it to inference."""

    kind: Kind | None = None
    skip: str | None = None
    date_format: str | None = None
    orders_rows: bool = False  # an entity's, or else all
    is_personal: bool = False  # so it is tested as a key too, and its labels are never named
    is_option: bool = False  # the kind is the user's own word, which no guess overrules
    is_key: bool = False  # so it must not repeat
    may_be_text: bool = True

    @property
    def is_settled(self) -> bool:
        """Whether it is no identifier, whatever its name and values suggest."""
        return self.is_option or self.orders_rows


class Declarations(NamedTuple):
    """What the options and the metadata say of a table's columns."""

    table: Table
    by_position: dict[int, Declaration]
    composite_keys: list[list[int]]

    def of(self, name: str) -> Declaration:
        position = self.table.by_name.find(name) if self.by_position else None
        return Declaration() if position is None else self.by_position.get(position, Declaration())


def declarations(table: Table, name: str, settings: Settings) -> tuple[Declarations, list[str]]:
    """Return what is declared, and notes for the user. Options override the metadata."""
    names = table.by_name
    declared = {j: Declaration(skip=INDEX) for j in table.index}
    messages: list[str] = []
    composite_keys: list[list[int]] = []
    if settings.metadata is not None:
        from_metadata, composite_keys, messages = _read_metadata(settings.metadata, names, name)
        declared |= from_metadata

    options: dict[int, str] = {}
    if settings.entity is not None:
        position = table.position(settings.entity, "--entity")
        declared = {
            j: Declaration(skip=IDENTIFIER) if d.skip == ENTITY else d for j, d in declared.items()
        }
        options[position] = "entity"
        declared[position] = Declaration(skip=ENTITY)
    if settings.time is not None:
        position = table.position(settings.time, "--time")
        if declared.get(position, Declaration()).skip == ENTITY:
            raise InputError(f"{quoted(settings.time)} is the entity, so it cannot be --time too.")
        declared = {j: d._replace(orders_rows=False) for j, d in declared.items()}
        earlier = declared.get(position, Declaration())
        ordered = None if earlier.kind == "categorical" else earlier.kind
        declared[position] = earlier._replace(kind=ordered, skip=None, orders_rows=True)
    for kind in (None, *EVERY_KIND):
        option = kind or "ignore"
        for column in getattr(settings, option):
            if not kind and names.find(column) is None:
                continue  # a candidate may have it
            position = table.position(column, flag(option))
            if options.setdefault(position, option) != option:
                both = f"{flag(options[position])} and {flag(option)}"
                raise InputError(f"Column {quoted(column)} is given to both {both}.")
            earlier = declared.get(position, Declaration())
            declared[position] = earlier._replace(
                kind=kind,
                skip=None if kind else IGNORED,
                is_option=True,
                is_key=earlier.is_key and bool(kind),
            )
    checked = [key for key in composite_keys if all(options.get(j) != "ignore" for j in key)]
    return Declarations(table, declared, checked), messages


def loaded_metadata(given: Any) -> tuple[Any, str]:
    """Return what `--metadata` holds, and how messages name it."""
    if isinstance(given, Mapping):
        return given, "The metadata"
    with reading(str(given), "JSON"):
        return json.loads(Path(given).read_bytes()), str(given)


def _read_metadata(
    metadata: Any, names: Names, table_name: str
) -> tuple[dict[int, Declaration], list[list[int]], list[str]]:
    """Return what it declares by column position, its keys of several columns, and notes."""
    metadata, label = loaded_metadata(metadata)
    described = _table(metadata, names, table_name, label)
    columns = described["columns"]
    declared = {}
    unknown = []
    others = described.get("alternate_keys")
    keys = [described.get("primary_key"), *(others if isinstance(others, list) else ())]
    keys = [key[0] if isinstance(key, list) and len(key) == 1 else key for key in keys]
    for name, entry in columns.items():
        if not isinstance(entry, Mapping) or not isinstance(entry.get("sdtype"), str):
            raise InputError(f"{label}: column {quoted(name)} has no sdtype.")
        if (position := names.find(name)) is None:
            unknown.append(quoted(name))
        elif name == described.get("sequence_key"):
            declared[position] = Declaration(skip=ENTITY)
        else:
            orders_rows = name == described.get("sequence_index")
            declared[position] = _declared(entry)._replace(
                orders_rows=orders_rows,
                is_key=name in keys,
                may_be_text=entry["sdtype"] in ("text", "unknown"),
            )
    if not declared and (columns or not any(keys)):
        raise InputError(f"{label} describes none of the original's columns.")
    message = f"{label} describes {listed(unknown)}, which the original lacks."
    messages = [message] if unknown else []
    composite_keys = [
        [names.require(str(name), f"a key in {label}", "The original") for name in key]
        for key in keys
        if key and isinstance(key, list)
    ]
    if metadata.get("relationships"):
        messages.append(
            f"{label} has relationships, but this checks one table only. To check the links "
            "between tables too, use samedist related."
        )
    return declared, composite_keys, messages


def _table(metadata: Any, names: Names, table_name: str, label: str) -> Mapping[str, Any]:
    """Return the entry named like the original, or else the one with most of its columns."""

    def columns_of(entry: Any) -> Mapping[str, Any] | None:
        columns = entry.get("columns") if isinstance(entry, Mapping) else None
        return columns if isinstance(columns, Mapping) else None

    if columns_of(metadata) is not None:
        return metadata
    tables = metadata.get("tables") if isinstance(metadata, Mapping) else None
    entries = tables.items() if isinstance(tables, Mapping) else ()
    described = {name: columns for name, entry in entries if (columns := columns_of(entry))}
    if not described:
        raise InputError(
            f"{label} is not SDV metadata: it has no 'columns', at the top or in 'tables'."
        )
    if table_name in described:
        return metadata["tables"][table_name]
    shared = {
        name: sum(names.find(column) is not None for column in columns)
        for name, columns in described.items()
    }
    best = [name for name in shared if shared[name] == max(shared.values())]
    if len(best) > 1:
        raise InputError(f"{label}: the tables {listed(best)} fit the original equally well.")
    return metadata["tables"][best[0]]


def _declared(entry: Mapping[str, Any]) -> Declaration:
    sdtype = entry["sdtype"]
    if sdtype in _KINDS:
        date_format = entry.get("datetime_format")
        date_format = strptime_format(date_format) if isinstance(date_format, str) else None
        return Declaration(_KINDS[sdtype], date_format=date_format)
    if sdtype == "id":
        return Declaration(skip=IDENTIFIER)
    return Declaration(is_personal=bool(entry.get("pii", True)))
