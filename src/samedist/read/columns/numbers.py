"""Reads a column as numbers, however they are spelled."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.read.columns import units
from samedist.read.columns.cells import (
    MISSING_OR_LABEL_ADVICE,
    MOST_TRUTH_SPELLINGS,
    PLAIN_FORMS,
    TRUTHS,
    ColumnError,
    Dialect,
    Distinct,
    are_one_pair,
    is_instant,
    is_text,
    matches,
    tidy,
    try_cast,
)
from samedist.read.columns.dates import look_like_dates
from samedist.read.columns.durations import look_like_durations, read_seconds

_GAP = r"[ '’_\x{A0}\x{202F}\x{2009}]"
_SPELLING = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:{group}\d\d)*(?:{group}\d{{3}})+|(?:{gap}\d{{3}})+))"
    r"(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|[+-]?inf(?:inity)?"
)
# By decimal mark: the spelling, and the marks in it that only group digits.
_CONVENTIONS = {
    ".": (_SPELLING.format(point=r"\.", group=",", gap=_GAP), f",|{_GAP}"),
    ",": (_SPELLING.format(point=",", group=r"\.", gap=_GAP), rf"\.|{_GAP}"),
}
_ANY_SPELLING = "|".join(spelling for spelling, _ in _CONVENTIONS.values())
_GROUPED_BY_POINTS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3})*|0"
_DECORATION = r"^[(<>≤≥~'=\"]+\s*|\s*[%‰)\"-]+$"

ZEROS_ADVICE = (
    "If 0311 is 311, as where a spreadsheet's format adds the zeros, give the column to --numeric; "
    "if they are two labels, to --categorical."
)


class Quantities(NamedTuple):
    values: Array  # with NaN for missing: float32 if they were stored so, else float64
    unit: str | None = None  # or currency
    mark: str | None = None  # the decimal mark, where it took more than a plain cast to tell


def read_numbers(cells: pa.ChunkedArray, dialect: Dialect) -> Quantities:
    if is_text(cells):
        numbers = _from_text(cells, dialect)
    elif is_instant(cells):
        raise ColumnError("it holds dates or times, but is compared as numbers.")
    elif pa.types.is_floating(cells.type):
        numbers = Quantities(cells.to_numpy())
    else:
        numbers = Quantities(cells.cast(pa.float64(), safe=False).to_numpy())
    if dialect.missing_numbers:
        with np.errstate(over="ignore"):
            missing = np.array(dialect.missing_numbers, numbers.values.dtype)
        values = np.where(np.isin(numbers.values, missing), np.nan, numbers.values)
        return numbers._replace(values=values)
    return numbers


def look_like_numbers(text: pa.Array) -> Array:
    """Flag the numbers. That includes some such as <5, better refused than taken for text."""
    bare, _ = units.split_currency(pc.replace_substring_regex(_in_ascii(text), _DECORATION, ""))
    return matches(bare, _ANY_SPELLING)


def look_like_quantities(distinct: Distinct) -> Array:
    """Flag the numbers that have the column's most frequent unit."""
    bare, found = units.split_unit(_in_ascii(distinct.values))
    fits = np.asarray(found.is_valid())
    if not fits.any():
        return fits
    kinds = Distinct.of(pa.chunked_array([found]))
    fits = fits & matches(bare, _ANY_SPELLING)
    usual = np.argmax(np.bincount(kinds.index, distinct.counts * fits))
    return fits & (kinds.index == usual)


def _from_text(cells: pa.ChunkedArray, dialect: Dialect) -> Quantities:
    numbers = try_cast(cells, pa.float64())
    if numbers is None:
        cells = tidy(cells, dialect)
        numbers = try_cast(cells, pa.float64())
    if numbers is not None and (dialect.file_mark != "," or not _may_be_grouped(cells)):
        return Quantities(numbers.to_numpy())
    distinct = Distinct.of(tidy(cells, dialect))
    numbers = _from_spellings(distinct, dialect)
    return numbers._replace(values=distinct.by_row(numbers.values))


def _may_be_grouped(cells: pa.ChunkedArray) -> bool:
    """Tell whether every point in the column could separate thousands."""
    if not pc.any(pc.match_substring(cells, ".")).as_py():
        return False
    return bool(matches(cells.drop_null(), _GROUPED_BY_POINTS + "|nan").all())


def _in_ascii(text: pa.Array) -> pa.Array:
    """Replace full-width digits and typographic minus signs with plain ones."""
    if pc.all(pc.string_is_ascii(text)).as_py() is not False:
        return text
    if matches(text, r".*[\x{FF01}-\x{FF5E}].*").any():
        text = pa.array([cell.translate(PLAIN_FORMS) for cell in text.to_pylist()], text.type)
    return pc.replace_substring_regex(text, "^[−–]", "-")


def _from_spellings(distinct: Distinct, dialect: Dialect) -> Quantities:
    """Return the number of each distinct value."""
    if len(distinct.values) <= MOST_TRUTH_SPELLINGS and are_one_pair(
        words := distinct.values.to_pylist()
    ):
        return Quantities(np.array([TRUTHS[word.casefold()] for word in words], float))
    text, signs = units.split_currency(_in_ascii(distinct.values))
    unit = _only_unit(distinct, signs, "currency")
    if not (is_number := matches(text, _ANY_SPELLING)).all():
        counts = distinct.counts
        if counts[look_like_durations(distinct.values)].sum() > counts[is_number].sum():
            return Quantities(read_seconds(distinct), units.DURATION)
        for word in ("true", "false"):
            text = pc.replace_substring_regex(text, f"(?i)^{word}$", str(TRUTHS[word]))
        if not unit:
            text, unit = _without_unit(distinct, text)
        if (stray := ~matches(text, _ANY_SPELLING)).any():
            raise _not_a_number(distinct, stray, dialect)
    values, mark = _by_decimal_mark(distinct, text, unit, dialect)
    if unit == units.PERCENT and dialect.percents_are_fractions:
        return Quantities(values / 100, units.FRACTION, mark)
    return Quantities(values, unit and units.currency_name(unit), mark)


def _only_unit(distinct: Distinct, found: pa.Array, noun: str) -> str | None:
    used = pc.unique(found.drop_null()).to_pylist()
    advice = "Convert them to one or, if the column holds labels, use --categorical."
    for other in used:
        if units.currency_name(other) != units.currency_name(used[0]):
            raise distinct.error(
                np.asarray(pc.equal(found, other).fill_null(False)),
                f"is not in the same {noun} as the cells above it. {advice}",
                f"is not in the same {noun} as the cells in {used[0]}. {advice}",
            )
    return used[0] if used else None


def _without_unit(distinct: Distinct, text: pa.Array) -> tuple[pa.Array, str | None]:
    """Split off the column's unit. One that few cells have may be a stray word, and stays."""
    bare, found = units.split_unit(text)
    has_unit = np.asarray(found.is_valid())
    counts = distinct.counts
    is_plain = ~has_unit & ~matches(text, r"0([.,]0*)?")
    if counts[has_unit].sum() <= counts[is_plain].sum():
        return text, None
    unit = _only_unit(distinct, found, "unit")
    if unit == units.PERCENT and (is_plain := is_plain & matches(text, _ANY_SPELLING)).any():
        raise distinct.error(is_plain, "has no % sign, though other cells do. Write all one way.")
    return bare, unit


def _not_a_number(distinct: Distinct, stray: Array, dialect: Dialect) -> ColumnError:
    if stray.all() and look_like_dates(distinct.values, dialect).all():
        return distinct.error(
            stray,
            "is a date, but the column is compared as numbers. If the original's numbers count "
            "days, as a spreadsheet's do, save them as dates.",
        )
    problem = f"is not a number. {MISSING_OR_LABEL_ADVICE}"
    if distinct.counts[stray].sum() == 1 and distinct.index[0] == np.argmax(stray):
        problem += " If this row is the header, remove the line above it."
    return distinct.unreadable(stray, problem)


def _by_decimal_mark(
    distinct: Distinct, text: pa.Array, unit: str | None, dialect: Dialect
) -> tuple[Array, str | None]:
    fits = {mark: matches(text, spelling) for mark, (spelling, _) in _CONVENTIONS.items()}
    readings = {mark: _parse(text, mark) for mark in fits if fits[mark].all()}
    if not readings:
        odd = min((~fit for fit in fits.values()), key=lambda flags: distinct.counts[flags].sum())
        raise distinct.unreadable(odd, "has another decimal mark than the rest of the column.")
    if len(readings) == 1:
        (mark,) = readings
        return readings[mark], mark
    if not (differ := readings["."] != readings[","]).any():
        return readings["."], None
    if settled := _settled_mark(bool(matches(text, ".*,.*").any()), unit, dialect):
        return readings[settled], settled
    first = int(np.argmax(differ))
    advice = "Give the decimal mark, with --decimal . or --decimal ,"
    raise distinct.error(
        differ,
        f"has a mark that could stand before decimals or between thousands. {advice}",
        f"could be {readings['.'][first]:g} or {readings[','][first]:g}. {advice}",
    )


def _settled_mark(has_commas: bool, unit: str | None, dialect: Dialect) -> str | None:
    """Return the decimal mark, if known, for cells that could all be read either way: 1,234."""
    if dialect.decimal:
        return dialect.decimal
    if dialect.file_mark != "," and (not has_commas or unit in units.POINT_CURRENCIES):
        return "."
    return dialect.original_mark if dialect.file_mark in (None, dialect.original_mark) else None


def _parse(text: pa.Array, mark: str) -> Array:
    digits = pc.replace_substring_regex(text, _CONVENTIONS[mark][1], "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()


def first_code(text: pa.ChunkedArray) -> int | None:
    """Return the first row with leading zeros, if they may matter: `0311` is then not `311`."""
    if not any(map(_any_padded, text.chunks)):
        return None
    distinct = Distinct.of(text)
    padded = matches(distinct.values, r"0\d+")
    if not padded.any() or _are_incidental(distinct, padded):
        return None
    return int(np.argmax(distinct.by_row(padded, False)))


def _any_padded(text: pa.Array) -> bool:
    """Look at each cell's first two bytes, which is several times faster than Arrow's functions."""
    _, offsets, data = text.buffers()
    width = np.int64 if pa.types.is_large_string(text.type) else np.int32
    if not data or not len(text):
        return False
    ends: Array = np.frombuffer(offsets, width, len(text) + 1, text.offset * width().itemsize)
    characters = np.frombuffer(data, np.uint8)
    rows = np.flatnonzero(characters.take(ends[:-1], mode="clip") == ord("0"))
    starts = ends[rows]
    return bool((characters[starts[ends[rows + 1] > starts + 1] + 1] >= ord("0")).any())


def _are_incidental(distinct: Distinct, padded: Array) -> bool:
    """Tell whether the zeros are for looks, as in months, or a rare slip among amounts."""
    values = distinct.values
    counts = distinct.counts
    widths = pc.binary_length(values).to_numpy()
    rows = int(counts.sum())
    bare = pc.replace_substring_regex(values.filter(padded), r"^0+(\d)", r"\1")
    is_spelled_twice = pc.any(pc.is_in(bare, values)).as_py()
    if (widths[padded] == 2).all() and not is_spelled_twice:
        return True
    strays = int(counts[padded].sum())
    is_rare = 50 * strays <= rows or (strays == 1 and rows > 2 and not is_spelled_twice)
    return is_rare and (widths.min() < widths.max() or (rows >= 50 and 2 * len(values) > rows))
