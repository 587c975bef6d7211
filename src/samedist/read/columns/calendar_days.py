"""The date part of a cell. A column has few distinct days, so each is read in Python."""

import re
from datetime import date

import numpy as np

from samedist.core.arrays import Array

UNREADABLE = (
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
_DAY, _YEAR, _MARK = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)", r"(?:[-/.]|[.,]? )"
# Each spelling, and the order of its groups. "??" is day and month in either order.
_SPELLINGS = {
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
ANY_SPELLING = "|".join(_SPELLINGS)
# Digits alone are read as a date only in a column that is known to hold dates.
_READ = [
    (re.compile(pattern, re.ASCII), order)
    for pattern, order in {**_SPELLINGS, r"(\d{4})(\d\d)(\d\d)(?:\.0+)?": "ymd"}.items()
]


class DateError(Exception):
    def __init__(self, flagged: Array, problem: str, is_ambiguous: bool = False) -> None:
        super().__init__(problem)
        self.flagged, self.is_ambiguous = flagged, is_ambiguous


def read_days(texts: list[str]) -> Array:
    """Return days since 1970. Day and month must have one evident order in a column."""
    found = list(map(_readings, texts))
    if (unknown := np.array([days is None for days in found])).any():
        is_number = re.fullmatch(r"-?\d+\.?\d*", texts[np.argmax(unknown)])
        raise DateError(unknown, _A_NUMBER if is_number else UNREADABLE)
    readings = np.array(found).T
    impossible = np.isnan(readings)
    if impossible.all(axis=0).any():
        raise DateError(
            impossible.all(axis=0),
            "is not a day of the calendar. If the column holds no dates, give it to --numeric or "
            "--categorical.",
        )
    if not len(possible := readings[~impossible.any(axis=1)]):
        raise DateError(
            min(impossible, key=np.sum),
            "has day and month in another order than other cells. See --date-format.",
        )
    if (differ := possible[0] != possible[-1]).any():
        raise DateError(
            differ,
            "could be day/month or month/day. Give --date-format, such as %d/%m/%Y or %m/%d/%Y "
            "(%y for a year of two digits).",
            is_ambiguous=True,
        )
    return possible[0].astype(np.int64)


def _readings(text: str) -> list[float] | None:
    """Return the day read day-first and month-first, or None if it has no known spelling."""
    if not text:
        return [0, 0]
    for pattern, order in _READ:
        if match := pattern.fullmatch(text):
            return [
                _day(dict(zip(order.replace("??", either), match.groups(), strict=True)))
                for either in ("dm", "md")
            ]
    return None


def _day(parts: dict[str, str]) -> float:
    year, month = int(parts["y"]), parts.get("m", "1")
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
