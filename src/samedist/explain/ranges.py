"""Puts values, and ranges of them, into words. Dates are days since 1970."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from samedist.results.detail import OPEN, Edge

# NumPy's units of time, and how many of each a day has.
TIME_UNITS = {"D": 1, "m": 1440, "s": 86_400, "ms": 86_400_000}


class End(NamedTuple):
    """One end of a range."""

    name: str
    is_included: bool = True
    is_rounded: bool = False

    @property
    def words(self) -> str:
        return f"about {self.name}" if self.is_rounded else self.name


class _Phrases(NamedTuple):
    under: str
    over: str
    or_less: str
    or_more: str
    at_most: str
    at_least: str


_OF_NUMBERS = _Phrases(
    "under {}", "over {}", "{} or less", "{} or more", "at most {}", "at least {}"
)
_OF_DATES = _Phrases(
    "before {}", "after {}", "{} or earlier", "{} or later", "no later than {}", "from {} on"
)


def value_name(value: float, of_dates: bool) -> str:
    """Spell a number or a date in full."""
    if of_dates:
        return _instant(value, "auto")
    separator = "," if abs(value) >= 10_000 else ""
    return f"{value + 0.0:{separator}.15g}"


def rounded_name(value: float, step: float, of_dates: bool, digits: int) -> str:
    """Spell a value as a rule does: to the nearest step, unless that is 0, in so many digits."""
    if of_dates and math.isfinite(value):
        unit = next((unit for unit, count in TIME_UNITS.items() if step * count >= 1), "auto")
        return _instant(value, unit).removeprefix("1970-01-01 ")  # of a time of day
    if step and abs(value) < 1e15 * step:
        value = round(value / step, 0) * step
    return f"{value + 0.0:.{digits}g}"


def _instant(days: float, unit: str) -> str:
    instant = np.datetime64(round(days * TIME_UNITS["ms"]), "ms")
    return str(np.datetime_as_string(instant, cast(Any, unit))).replace("T", " ")


def range_words(low: End | None, high: End | None, of_dates: bool) -> str:
    """Name the values between two ends, in words that can follow "is". None is an open end."""
    phrases = _OF_DATES if of_dates else _OF_NUMBERS
    if high is None:
        if low is None:
            return "any value"
        return (phrases.or_more if low.is_included else phrases.over).format(low.words)
    if low is None:
        return (phrases.or_less if high.is_included else phrases.under).format(high.words)
    if low.is_rounded and high.is_rounded:
        return f"between {low.words} and {high.name}"
    if low.is_included and high.is_included:
        return low.words if low == high else f"from {low.words} to {high.words}"
    start = (phrases.at_least if low.is_included else phrases.over).format(low.words)
    stop = (phrases.at_most if high.is_included else phrases.under).format(high.words)
    return f"{start} but {stop}"


def rule_range(low: End | None, high: End | None, of_dates: bool) -> str:
    """Name a range in a rule, where the words follow a column's name. `high` is included."""
    if low is None or high is None:
        return range_words(low, high, of_dates)
    if not low.is_included:
        return f"{range_words(low, None, of_dates)} and up to {high.words}"
    if low == high:
        return low.words
    return f"{low.words} to {high.name if low.is_rounded else high.words}"


def range_name(low: Edge | None, high: Edge | None, of_dates: bool) -> str:
    """Name the band between two edges. None is an edge that may not be told."""
    if low is None or high is None:
        return f"among the {range_tick(low, high, of_dates)} {'dates' if of_dates else 'values'}"
    return range_words(_start(low, of_dates), _stop(high, of_dates), of_dates)


def range_tick(low: Edge | None, high: Edge | None, of_dates: bool) -> str:
    """Name the same band more briefly, for an axis."""
    if low is None or high is None:
        first, last = ("earliest", "latest") if of_dates else ("lowest", "highest")
        return first if low == OPEN else last if high == OPEN else "middle"
    start = _start(low, of_dates)
    stop = _stop(high, of_dates)
    if stop is None:
        return "any" if start is None else f"{'≥' if start.is_included else '>'} {start.name}"
    if start is None:
        return f"{'<' if high.last is None else '≤'} {stop.name}"
    if start.name == stop.name and start.is_included:
        return start.name
    over = "" if start.is_included or start.is_rounded else "> "
    under = "< " if high.last is None else ""
    return f"{over}{start.name} to {under}{stop.name}"


def _start(edge: Edge, of_dates: bool) -> End | None:
    """Return the low end of the band over an edge."""
    value = edge.last if edge.first is None else edge.first
    if value is None:
        return None
    return End(value_name(value, of_dates), edge.first is not None, not edge.is_exact)


def _stop(edge: Edge, of_dates: bool) -> End | None:
    """Return the high end of the band under an edge."""
    value = edge.first if edge.last is None else edge.last
    if value is None:
        return None
    is_included = edge.last is not None and edge.is_exact
    return End(value_name(value, of_dates), is_included, not edge.is_exact)
