"""Decides which of the original's columns are compared, and as what."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.checks import flag
from samedist.core.errors import InputError, quoted
from samedist.core.names import Names
from samedist.options.settings import Settings
from samedist.read.columns.cells import is_comparable, plain
from samedist.read.columns.column import Column, dialect_of, first_reading, naming
from samedist.read.columns.dates import are_compact_dates
from samedist.read.columns.inference import infer_kind
from samedist.read.columns.key_names import hints_at_key, is_index_name
from samedist.read.columns.key_numbers import may_be_index, may_be_keys
from samedist.read.columns.keys import NUMBERED, are_mostly_unguessable
from samedist.read.columns.metadata import (
    ENTITY,
    IDENTIFIER,
    Declaration,
    Declarations,
    read_metadata,
)
from samedist.read.columns.units import DURATION
from samedist.read.tables.table import Table
from samedist.results.metrics import EVERY_KIND

# Reasons to skip a column.
IGNORED, NO_VALUES, ONLY_INFINITIES = "ignored", "no values", "only infinities"


def declarations(table: Table, name: str, settings: Settings) -> tuple[Declarations, list[str]]:
    names = Names(table.names)
    declared = {j: Declaration(skip="index") for j in table.index}
    messages: list[str] = []
    if settings.metadata is not None:
        from_metadata, messages = read_metadata(settings.metadata, names, name)
        declared |= from_metadata

    options: dict[int, str] = {}
    if settings.entity is not None:
        position = names.require(settings.entity, "--entity", table.label)
        declared = {
            j: Declaration(skip=IDENTIFIER) if d.skip == ENTITY else d for j, d in declared.items()
        }
        options[position], declared[position] = "entity", Declaration(skip=ENTITY)
    for kind in (None, *EVERY_KIND):
        option = kind or "ignore"
        for column in getattr(settings, option):
            if not kind and names.find(column) is None:
                continue  # a candidate may have it
            position = names.require(column, flag(option), table.label)
            if options.setdefault(position, option) != option:
                both = f"{flag(options[position])} and {flag(option)}"
                raise InputError(f"Column {quoted(column)} is given to both {both}.")
            earlier = declared.get(position, Declaration())
            declared[position] = earlier._replace(
                kind=kind, skip=None if kind else IGNORED, is_option=True
            )
    return Declarations(names, declared), messages


def type_column(
    table: Table, position: int, declared: Declaration, settings: Settings
) -> tuple[Column, Array] | str:
    """Return the column and its values, or the reason to skip it."""
    name = table.names[position].strip()
    if declared.skip:
        return declared.skip
    as_key = "personal data" if declared.is_personal else IDENTIFIER
    dialect = dialect_of(table, settings, declared.date_format)
    with naming(table, name):
        stored = table.column(position)
        cells, unit = plain(stored), DURATION if pa.types.is_duration(stored.type) else None
        if not declared.kind and not is_comparable(cells):
            return f"values of type {cells.type} cannot be compared"
        kind = declared.kind or infer_kind(cells, dialect)
        is_index = not declared.kind and is_index_name(name)
        if kind == IDENTIFIER or (is_index and kind != "numeric"):
            return as_key
        column = Column(
            name, kind, bool(declared.kind), date_format=declared.date_format, unit=unit
        )
        column, values = first_reading(column, cells, dialect)

        if not np.isfinite(values).any():
            return NO_VALUES if np.isnan(values).all() else ONLY_INFINITIES
        if declared.kind:
            # SDV calls any text that repeats categorical.
            is_key = not declared.is_option and _has_keys_for_labels(column)
            return as_key if is_key else (column, values)
        if kind == "numeric" and not column.unit and are_compact_dates(cells, values):
            return first_reading(replace(column, kind="datetime"), cells, dialect)
        if is_index or hints_at_key(name):
            numbers = _numbers_of(column, values)
            if len(numbers) and (may_be_index if is_index else may_be_keys)(numbers):
                return as_key
    return column, values


def _has_keys_for_labels(column: Column) -> bool:
    labels = column.labels
    return bool(labels and are_mostly_unguessable(pa.array(labels.names, pa.string())))


def _numbers_of(column: Column, values: Array) -> Array:
    """Return its plain numbers, or those in labels such as P0031, in ascending order. Else none."""
    values = values[~np.isnan(values)]
    if not (labels := column.labels):
        return np.sort(values) if column.kind == "numeric" and not column.unit else values[:0]
    parts = pc.extract_regex(pa.array(labels.names, pa.string()), NUMBERED)
    if parts.null_count or len(parts.field("prefix").unique()) > 1:
        return values[:0]
    numbers = parts.field("number").cast(pa.float64()).to_numpy()
    return np.sort(numbers[labels.codes.searchsorted(values)])
