"""What stands beside a number: a currency, a percent sign or a unit."""

import re

import pyarrow as pa
import pyarrow.compute as pc

PERCENT = "%"
FRACTION = "% format"  # a sheet's 0.12 that shows as 12%, and so equals either
DURATION = "duration"
SECONDS_IN = {DURATION: 1, "second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
# Their amounts are written with a decimal point.
POINT_CURRENCIES = ("$", "US$", "£", "¥", "USD", "GBP", "JPY")

_SPACE = r"[\s\x{A0}\x{202F}]"
_CURRENCY = r"(?:(?:US|[RAC])?\p{Sc}|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|kr\.?|zł)"
_CODES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "kr.": "kr"}
# Any word is a unit after a space. Only these are without one: `3A` and `2nd` are labels.
_SYMBOLS = (
    r"%|‰|°[CF]?|[kmµ]?g|lbs?|oz|[kcmµn]?m[²³]?|ft|mi|[mdc][lL]|[mµn]?s|min|h|hrs?|yrs?"
    r"|[kKMGT]i?B|[kMG]?Hz|[kM]Wh?|mmHg|[hk]Pa|mph|km/h|kcal|bpm|ppm|px"
)
_WITH_UNIT = (
    rf"^(?P<number>.*\d\.?)(?:{_SPACE}*(?P<symbol>{_SYMBOLS})"
    rf"|{_SPACE}+(?P<word>[\pL°][\pL°²³/]*))$"
)
# As a count in that pattern, it would make each call take 20 ms to compile.
LONGEST_WORD = 15
_NAMES_A_UNIT = re.compile(
    rf"[\[(].*[\])]|-+|[$€£¥]|USD|EUR|GBP|CHF|(?:{_SYMBOLS}|(?:year|month|week|day|hour)s?)(?:/\w+)?"
)


def is_unit(cell: str) -> bool:
    """Tell whether the cell may stand in a row of units under a header."""
    return bool(_NAMES_A_UNIT.fullmatch(cell))


def split_currency(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each cell without its currency, and the currency or null."""
    signs = pc.struct_field(pc.extract_regex(text, f"(?P<sign>{_CURRENCY})"), 0)
    if signs.null_count < len(signs):
        text = pc.replace_substring_regex(text, f"{_SPACE}*{_CURRENCY}{_SPACE}*", "")
    return text, signs


def split_unit(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each cell without its unit, and the unit in the singular or null."""
    parts = pc.extract_regex(text, _WITH_UNIT)
    is_short = pc.less_equal(pc.utf8_length(pc.struct_field(parts, "word")), LONGEST_WORD)
    parts = pc.if_else(is_short, parts, None)
    number, symbol, word = (pc.struct_field(parts, k) for k in range(3))
    units = pc.if_else(pc.equal(symbol, ""), pc.utf8_lower(word), symbol)
    return pc.coalesce(number, text), pc.replace_substring_regex(units, r"^(\pL{2,})s$", r"\1")


def currency_name(sign: str) -> str:
    return _CODES.get(sign, sign)
