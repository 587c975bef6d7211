"""Decides which of the original's columns are compared, and as what."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.thresholds import KEY_DISTINCT_SHARE, KEY_MANY_VALUES, MOST_QUANTITIES_AS_LABELS
from samedist.options.settings import Settings
from samedist.read.columns.cells import (
    Dialect,
    Distinct,
    is_comparable,
    is_instant,
    is_text,
    matches,
    plain,
    tidy,
    try_cast,
)
from samedist.read.columns.column import Column, dialect_of, first_reading, naming
from samedist.read.columns.dates import are_compact_dates, look_like_dates
from samedist.read.columns.durations import look_like_durations
from samedist.read.columns.keys import (
    NUMBERED,
    are_mostly_unguessable,
    hints_at_key,
    is_index_name,
    may_be_index,
    may_be_keys,
)
from samedist.read.columns.numbers import first_code, look_like_numbers, look_like_quantities
from samedist.read.columns.units import DURATION
from samedist.read.declarations import (
    IDENTIFIER,
    PERSONAL_DATA,
    Declaration,
)
from samedist.read.table import Table
from samedist.results.metrics import Kind

# Reasons to skip a column.
NO_VALUES = "no values"
ONLY_INFINITIES = "only infinities"

_BOOLEAN = r"true|false|[01](?:\.0*)?"
# Among many values, so many rows are tried first. They miss a majority once in 2**64 times.
_MANY_VALUES = 4096
_DRAWN = 64


def type_column(
    table: Table, position: int, declared: Declaration, settings: Settings
) -> tuple[Column, Array] | str:
    """Return the column and its values, or the reason to skip it."""
    name = table.names[position].strip()
    if declared.skip:
        return declared.skip
    as_key = PERSONAL_DATA if declared.is_personal else IDENTIFIER
    dialect = dialect_of(table, settings, declared.date_format)
    with naming(table, name):
        stored = table.column(position)
        cells = plain(stored)
        if not declared.kind and not is_comparable(cells):
            return f"values of type {cells.type} cannot be compared"
        kind = declared.kind or _inferred_kind(cells, dialect)
        is_index = not (declared.kind or declared.orders_rows) and is_index_name(name)
        if kind == IDENTIFIER or (is_index and kind != "numeric"):
            return as_key
        unit = DURATION if pa.types.is_duration(stored.type) else None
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
        if (is_index or hints_at_key(name)) and not declared.orders_rows:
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


def _inferred_kind(cells: pa.ChunkedArray, dialect: Dialect) -> Kind | Literal["identifier"]:
    """Tell a column's kind from its values, whichever way they were stored."""
    if is_instant(cells):
        return "datetime"
    if not is_text(cells):
        return "categorical" if pa.types.is_boolean(cells.type) else "numeric"

    if try_cast(cells, pa.float64()) is not None and first_code(cells) is None:
        return "numeric"
    text = tidy(cells, dialect)
    are_codes = first_code(text) is not None
    if not are_codes and try_cast(text, pa.float64()) is not None:
        return "numeric"
    distinct = Distinct.of(text)
    values = distinct.values
    counts = distinct.counts

    def are_most(flags: Array) -> bool:
        return bool(2 * counts[flags].sum() > counts.sum())

    def are_all_or_many(flags: Array) -> bool:
        return bool(flags.all()) or (are_most(flags) and flags.sum() > MOST_QUANTITIES_AS_LABELS)

    drawn = None
    if len(values) > _MANY_VALUES:
        shares = counts / counts.sum()
        drawn = values.take(np.random.default_rng(0).choice(len(values), _DRAWN, p=shares))

    def flagged(test: Callable[[pa.Array], Array]) -> Array:
        """Flag the values that pass, unless the drawn rows show that they are not most."""
        return test(values) if drawn is None or test(drawn).any() else np.zeros(len(values), bool)

    if matches(values, _BOOLEAN).all():
        return "categorical"
    if not are_codes and are_most(numbers := flagged(look_like_numbers)):
        are_classes = matches(values, r"[<>≤≥].*")[numbers].all()  # such as <1, 1-2 and >2
        return "categorical" if are_classes else "numeric"
    # The patterns below are slow to compile, and all but a date format of the user's need a digit.
    if dialect.date_formats or are_most(matches(values, r"(?s).*[0-9０-９].*")):
        dates = flagged(lambda some: look_like_dates(some, dialect))
        durations = flagged(look_like_durations)
        if (durations & ~dates).any() and are_all_or_many(durations):
            return "numeric"
        if are_most(dates):
            return "datetime"
        start_with_words = are_most(matches(values, r"(?s)[a-z].*"))
        if not start_with_words and are_all_or_many(look_like_quantities(distinct)):
            return "numeric"
    if len(counts) > KEY_DISTINCT_SHARE * counts.sum() and counts.sum() >= KEY_MANY_VALUES:
        return IDENTIFIER
    return IDENTIFIER if are_mostly_unguessable(values) else "categorical"
