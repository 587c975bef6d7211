"""Tells a column's kind from its values, so that it does not depend on how they were stored."""

from typing import Literal

import pyarrow as pa

from samedist.core.arrays import Array
from samedist.read.columns.cells import (
    Dialect,
    Distinct,
    is_instant,
    is_text,
    matches,
    tidy,
    try_cast,
)
from samedist.read.columns.dates import look_like_dates
from samedist.read.columns.durations import look_like_durations
from samedist.read.columns.keys import MANY_ROWS, MOSTLY_DISTINCT, are_mostly_unguessable
from samedist.read.columns.metadata import IDENTIFIER
from samedist.read.columns.numbers import look_like_numbers, look_like_quantities
from samedist.read.columns.zeros import first_code
from samedist.results.metrics import Kind

# With fewer, cells such as `5 mg` beside `placebo` are labels.
_MANY_VALUES = 20
_BOOLEAN = r"true|false|[01](?:\.0*)?"


def infer_kind(cells: pa.ChunkedArray, dialect: Dialect) -> Kind | Literal["identifier"]:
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
    values, counts = distinct.values, distinct.counts

    def are_most(flags: Array) -> bool:
        return bool(2 * counts[flags].sum() > counts.sum())

    def are_all_or_many(flags: Array) -> bool:
        return bool(flags.all()) or (are_most(flags) and flags.sum() > _MANY_VALUES)

    if matches(values, _BOOLEAN).all():
        return "categorical"
    if not are_codes and are_most(numbers := look_like_numbers(values)):
        are_classes = matches(values, r"[<>≤≥].*")[numbers].all()  # such as <1, 1-2 and >2
        return "categorical" if are_classes else "numeric"
    # The patterns below are slow to compile, and all but a date format of the user's need a digit.
    if dialect.date_formats or matches(values, r"(?s).*[0-9０-９].*").any():
        dates, durations = look_like_dates(values, dialect), look_like_durations(values)
        if (durations & ~dates).any() and are_all_or_many(durations):
            return "numeric"
        if are_most(dates):
            return "datetime"
        if are_all_or_many(look_like_quantities(distinct)):
            return "numeric"
    if len(counts) > MOSTLY_DISTINCT * counts.sum() and counts.sum() >= MANY_ROWS:
        return IDENTIFIER
    return IDENTIFIER if are_mostly_unguessable(values) else "categorical"
