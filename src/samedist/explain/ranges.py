"""Puts values, and ranges of them, into words. Dates are days since 1970."""

from typing import NamedTuple

import numpy as np

from samedist.code.grids.plot_edges import DAY_MILLISECONDS
from samedist.results.detail import OPEN, Edge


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
        instant = np.datetime64(round(value * DAY_MILLISECONDS), "ms")
        text = str(np.datetime_as_string(instant, "auto")).replace("T", " ")
        return text.removeprefix("1970-01-01 ")  # of a time of day
    separator = "," if abs(value) >= 10_000 else ""
    return f"{value + 0.0:{separator}.15g}"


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
