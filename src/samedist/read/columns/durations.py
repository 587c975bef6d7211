"""Reads spans of time, as Python, pandas, spreadsheets and ISO 8601 write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.read.columns.cells import MISSING_OR_LABEL_ADVICE, Distinct, matches

_CLOCK = (
    r"(?:(?P<days>[+-]?\d{1,9}) days?,? )?(?P<sign>[+-]?)(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
)
_ISO = (
    r"(?P<sign>-?)P(?:(?P<days>-?\d{1,9})D)?"
    r"(?:T(?:(?P<hours>\d{1,9})H)?(?:(?P<minutes>\d{1,9})M)?(?:(?P<seconds>\d+(?:\.\d+)?)S)?)?"
)
_DAYS = r"(?P<days>[+-]?\d{1,9}) days?(?P<sign>)(?P<hours>)(?P<minutes>)(?P<seconds>)"


def look_like_durations(text: pa.Array) -> Array:
    """Flag the durations. `3 days` alone is left to be a number with a unit."""
    return matches(text, _CLOCK) | (matches(text, f"(?-i:{_ISO})") & matches(text, r".*\d.*"))


def read_seconds(distinct: Distinct) -> Array:
    """Return the seconds of each distinct value."""
    seconds = np.full(len(distinct.values), np.nan)
    for spelling in (_CLOCK, _ISO, _DAYS):
        parts = pc.extract_regex(distinct.values, f"(?i)^{spelling}$")
        fits = np.asarray(parts.is_valid()) & matches(distinct.values, r".*\d.*")
        parts = parts.filter(fits)
        days = _number(parts.field("days"))
        clock = 3600 * _number(parts.field("hours")) + 60 * _number(parts.field("minutes"))
        sign = np.where(matches(parts.field("sign"), "-"), -1, 1)
        # In `-1 days +23:00:00` the days have their own sign. In `-P1DT1H` all parts share one.
        if spelling is _ISO:
            days = days * sign
        seconds[fits] = 86_400 * days + sign * clock + sign * _number(parts.field("seconds"))
    if np.isnan(seconds).any():
        raise distinct.unreadable(
            np.isnan(seconds),
            f"is not a duration, like the other cells. {MISSING_OR_LABEL_ADVICE}",
        )
    return seconds


def _number(digits: pa.Array) -> Array:
    pointed = pc.replace_substring(pc.utf8_lpad(digits, 1, "0"), ",", ".")
    return pointed.cast(pa.float64()).to_numpy()
