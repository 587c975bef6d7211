"""Reads a column as instants, kept as whole seconds and nanoseconds so that no digit is lost."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.read.columns.cells import (
    ColumnError,
    Dialect,
    Distinct,
    is_instant,
    is_text,
    matches,
    ticks_a_second,
    tidy,
    try_cast,
)
from samedist.read.columns.durations import look_like_durations, read_seconds

DAY_SECONDS = 86_400
NANOS = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_TIME = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    r"[\s\x{202F}]*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>[01]?\d)(?::?(?P<zone_minute>[0-5]\d))?)?"
)
_DATE_AND_TIME = rf"^(?:(?P<date>.*?\d)(?:t|,?\s+(?:at\s+)?|$))??(?:{_TIME})?$"
# Spellings that become a date, a space and a time: SAS's and Apache's, compact ISO, and ctime.
_REWRITES = {
    r"^(\d\d?/?[a-z]{3}/?\d{2,4}):(\d\d:\d\d)": r"\1 \2",
    r"^([12]\d{3})(\d\d)(\d\d)t(\d\d):?(\d\d):?(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"^([12]\d{3})(\d\d)(\d\d)t(\d\d):?(\d\d)": r"\1-\2-\3 \4:\5",
    r"^(?:[a-z]{3},? )?([a-z]{3}) +(\d\d?) (\d\d:\d\d.*) (\d{4})$": r"\1 \2 \4 \3",
}
_FIRST_COMPACT = 19000101
_LAST_COMPACT = 20991231
_TRIED_FIRST = 20  # cells, since `strptime` is slow
_EITHER_ORDER = r"\d\d?[-/.] ?\d\d?[-/.].*"

_UNREADABLE = (
    "is not a date in a known spelling. Give --date-format, such as %d/%m/%Y; if it means a "
    "missing value, name it with --missing; if the column holds labels, use --categorical."
)
_A_NUMBER = (
    "is a number, but the column is compared as dates. If it counts days or seconds, as a "
    "spreadsheet's dates do, save it as a date. If both tables hold numbers, use --numeric."
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(\d{4}|\d\d)"
_MARK = r"(?:[-/.]|[.,]? )"
# Each spelling, and the order of its groups. "??" is day and month in either order.
_DAY_SPELLINGS = {
    r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?": "ymd",
    rf"(\d{{4}}){_MARK}{_MONTH}{_MARK}{_DAY}": "ymd",
    rf"{_WEEKDAY}(\d\d?)[-/.] ?(\d\d?)[-/.] ?{_YEAR}": "??y",
    rf"{_WEEKDAY}{_DAY}{_MARK}?{_MONTH}{_MARK}?{_YEAR}": "dmy",
    rf"{_WEEKDAY}{_MONTH}{_MARK}{_DAY}{_MARK}{_YEAR}": "mdy",
    rf"{_MONTH}{_MARK}(\d{{4}})": "my",
    r"([12]\d{3})[-/m](0[1-9]|1[0-2])": "ym",
    r"(0[1-9]|1[0-2])[-/]([12]\d{3})": "my",
    r"([12]\d{3})[- ]?q([1-4])": "yq",
    r"q([1-4])[- ]?([12]\d{3})": "qy",
    r"([12]\d{3})-w([0-5]\d)": "yw",
}
_ANY_DAY = "|".join(_DAY_SPELLINGS)
# Wider than what is read: a date in an unknown zone is better refused than taken for text.
_DATE_LIKE = rf"(?:{_ANY_DAY})(?:(?:t|,?\s+(?:at\s+)?)\d\d?[:.]\d\d.*)?|{_TIME}"
# Digits alone are read as a date only in a column that is known to hold dates.
_DAY_PATTERNS = [
    (re.compile(pattern, re.ASCII), order)
    for pattern, order in {**_DAY_SPELLINGS, r"(\d{4})(\d\d)(\d\d)(?:\.0+)?": "ymd"}.items()
]


class Instants(NamedTuple):
    seconds: Array  # since 1970, UTC
    nanos: Array
    present: Array

    @classmethod
    def of_seconds(cls, seconds: Array) -> "Instants":
        integral, part = np.divmod(np.nan_to_num(seconds), 1)
        nanos = np.rint(part * NANOS).astype(np.int64)
        return cls(integral.astype(np.int64), nanos, ~np.isnan(seconds))

    def earliest(self) -> tuple[int, int]:
        seconds = self.seconds[self.present].min()
        return int(seconds), int(self.nanos[self.present & (self.seconds == seconds)].min())

    def days_since(self, origin: tuple[int, int]) -> Array:
        borrow, nanos = np.divmod(self.nanos - origin[1], NANOS)
        # Halves cannot wrap, and are exact over any 500 million years.
        halves = (self.seconds >> 1) - (origin[0] >> 1)
        seconds = halves * 2.0 + ((self.seconds & 1) - (origin[0] & 1) + borrow)
        return np.where(self.present, (seconds + nanos / NANOS) / DAY_SECONDS, np.nan)


def read_instants(cells: pa.ChunkedArray, dialect: Dialect) -> Instants:
    if is_instant(cells):
        return _from_arrow(cells)
    text = tidy(cells.cast(pa.large_string()), dialect)
    if not any(spelling.startswith("%Y-%d") for spelling in dialect.date_formats):
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            if (iso := try_cast(text, kind)) is not None:
                return _from_arrow(iso)
    distinct = Distinct.of(text)
    seconds, nanos, done = _by_format(distinct.values, dialect.date_formats)
    if not done.any() and _are_durations(distinct.values):
        return Instants.of_seconds(distinct.by_row(read_seconds(distinct)))
    if not done.all():
        rest = np.flatnonzero(~done)
        some_fit = bool(done.any())
        seconds[rest], nanos[rest] = _by_spelling(distinct, rest, dialect.date_formats, some_fit)
    present = distinct.index < len(distinct.values)
    return Instants(distinct.by_row(seconds, 0), distinct.by_row(nanos, 0), present)


def look_like_dates(text: pa.Array, dialect: Dialect) -> Array:
    like = matches(text, _DATE_LIKE)
    if not like.all():
        like = matches(_rewritten(text), _DATE_LIKE)
    if not like.all() and _by_format(text[:_TRIED_FIRST], dialect.date_formats)[2].any():
        return like | _by_format(text, dialect.date_formats)[2]
    return like


def are_compact_dates(cells: pa.ChunkedArray, numbers: Array) -> bool:
    """Tell whether all are days of the calendar written like 20200723."""
    if numbers[0] < _FIRST_COMPACT or numbers.dtype != np.float64:
        return False
    if np.fmin.reduce(numbers) < _FIRST_COMPACT or np.fmax.reduce(numbers) > _LAST_COMPACT:
        return False
    days = np.unique(numbers[~np.isnan(numbers)])
    if (days % 1).any() or (is_text(cells) and matches(cells, r".*\d[^\d.\s].*").any()):
        return False
    try:
        _read_days([str(int(day)) for day in days])
    except _DateError:
        return False
    return True


def _are_durations(text: pa.Array) -> bool:
    """Tell whether times of day go on past midnight, as in 31:10:00."""
    are_all = look_like_durations(text[:1]).any() and look_like_durations(text).all()
    return bool(are_all and not matches(text, _TIME).all())


def _rewritten(text: pa.Array) -> pa.Array:
    text = pc.utf8_lower(text)
    for spelling, usual in _REWRITES.items():
        text = pc.replace_substring_regex(text, spelling, usual)
    return text


def _from_arrow(cells: pa.ChunkedArray) -> Instants:
    integer = pa.int32() if cells.type.bit_width == 32 else pa.int64()
    ticks = cells.cast(integer).fill_null(0).to_numpy().astype(np.int64, copy=False)
    present = np.asarray(cells.is_valid())
    if pa.types.is_date32(cells.type):
        return Instants(ticks * DAY_SECONDS, np.zeros_like(ticks), present)
    per_second = ticks_a_second(cells.type)
    seconds, rest = np.divmod(ticks, per_second)
    return Instants(seconds, rest * (NANOS // per_second), present)


def _by_format(text: pa.Array, formats: tuple[str, ...]) -> tuple[Array, Array, Array]:
    """Return seconds, nanoseconds and which cells fit, by the first format that fits any.

    Arrow's `strptime` lacks %f, and takes 31 February.
    """
    seconds = np.zeros(len(text), np.int64)
    nanos = np.zeros(len(text), np.int64)
    done = np.zeros(len(text), bool)
    for spelling in formats:
        for i, cell in enumerate(text.to_pylist()):
            with suppress(ValueError, re.error):
                moment = datetime.strptime(cell, spelling)
                since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
                seconds[i] = since.days * DAY_SECONDS + since.seconds
                nanos[i] = since.microseconds * 1000
                done[i] = True
        if done.any():
            break
    return seconds, nanos, done


def _by_spelling(
    distinct: Distinct, chosen: Array, formats: tuple[str, ...], others_fit: bool
) -> tuple[Array, Array]:
    """Return seconds and nanoseconds for the chosen values, which no format fits in full."""

    def refusal(flagged: Array, problem: str, is_ambiguous: bool = False) -> ColumnError:
        if formats:
            problem = f"does not fit the date format {' or '.join(formats)}"
            problem += ", though other cells do." if others_fit else ". See --date-format."
        values = np.isin(np.arange(len(distinct.values)), chosen[flagged])
        return (distinct.error if is_ambiguous else distinct.unreadable)(values, problem)

    parts = pc.extract_regex(_rewritten(distinct.values.take(chosen)), _DATE_AND_TIME)
    if parts.null_count:
        raise refusal(np.asarray(parts.is_null()), _UNREADABLE)

    def number(field: pa.Array) -> Array:
        return pc.utf8_lpad(field, 1, "0").cast(pa.int64()).to_numpy()

    dates = Distinct.of(pa.chunked_array([parts.field("date")]))
    # A format for days also serves cells that go on with a time.
    midnights, _, fits = _by_format(dates.values, formats)
    rest = np.flatnonzero(~fits)
    days = midnights // DAY_SECONDS
    others_fit |= bool(fits.any())
    try:
        # The rest may have their own spelling, but not their own order of day and month.
        if others_fit and (contrary := matches(dates.values.take(rest), _EITHER_ORDER)).any():
            raise _DateError(contrary, "", is_ambiguous=True)
        if len(rest):
            days[rest] = _read_days(dates.values.take(rest).to_pylist())
    except _DateError as error:
        flagged = np.isin(dates.index, rest[error.flagged])
        raise refusal(flagged, str(error), error.is_ambiguous) from None

    hour = number(parts.field("hour"))
    half = parts.field("half")
    hour = np.where(matches(half, "[ap]"), hour % 12 + 12 * matches(half, "p"), hour)
    zone = 60 * number(parts.field("zone_hour")) + number(parts.field("zone_minute"))
    minutes = 60 * hour + number(parts.field("minute"))
    minutes += np.where(matches(parts.field("sign"), "-"), zone, -zone)
    seconds = dates.by_row(days, 0) * DAY_SECONDS + 60 * minutes + number(parts.field("second"))
    return seconds, number(pc.utf8_rpad(parts.field("fraction"), 9, "0"))


class _DateError(Exception):
    def __init__(self, flagged: Array, problem: str, is_ambiguous: bool = False) -> None:
        super().__init__(problem)
        self.flagged = flagged
        self.is_ambiguous = is_ambiguous


def _read_days(texts: list[str]) -> Array:
    """Return days since 1970. Day and month must have one evident order in a column.

    A column has few distinct days, so each is read in Python.
    """
    found = list(map(_both_orders, texts))
    if (unknown := np.array([days is None for days in found])).any():
        is_number = re.fullmatch(r"-?\d+\.?\d*", texts[np.argmax(unknown)])
        raise _DateError(unknown, _A_NUMBER if is_number else _UNREADABLE)
    readings = np.array(found).T
    impossible = np.isnan(readings)
    if impossible.all(axis=0).any():
        raise _DateError(
            impossible.all(axis=0),
            "is not a day of the calendar. If the column holds no dates, give it to --numeric or "
            "--categorical.",
        )
    if not len(possible := readings[~impossible.any(axis=1)]):
        raise _DateError(
            min(impossible, key=np.sum),
            "has day and month in another order than other cells. See --date-format.",
        )
    if (differ := possible[0] != possible[-1]).any():
        raise _DateError(
            differ,
            "could be day/month or month/day. Give --date-format, such as %d/%m/%Y or %m/%d/%Y "
            "(%y for a year of two digits).",
            is_ambiguous=True,
        )
    return possible[0].astype(np.int64)


def _both_orders(text: str) -> list[float] | None:
    """Return the day read day-first and month-first, or None if it has no known spelling."""
    if not text:
        return [0, 0]
    for pattern, order in _DAY_PATTERNS:
        if match := pattern.fullmatch(text):
            return [
                _day(dict(zip(order.replace("??", either), match.groups(), strict=True)))
                for either in ("dm", "md")
            ]
    return None


def _day(parts: dict[str, str]) -> float:
    year = int(parts["y"])
    month = parts.get("m", "1")
    if len(parts["y"]) == 2:  # as `strptime` does
        year += 2000 if year < 69 else 1900
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    try:
        if "w" in parts:
            day = date.fromisocalendar(year, int(parts["w"]), 1)
        else:
            day = date(year, number + 3 * (int(parts.get("q", 1)) - 1), int(parts.get("d", 1)))
    except ValueError:
        return np.nan
    return (day - date(1970, 1, 1)).days
