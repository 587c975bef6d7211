"""Tells keys, which name people or records, from measurements and labels.

The values decide, and a column's name only tips a case that they leave open. Numbers come in
ascending order.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.thresholds import (
    BEYOND_ISSUED_NUMBERS,
    KEY_DISTINCT_SHARE,
    KEY_MANY_VALUES,
    KEY_SEVERAL_VALUES,
    LEAST_ISSUED_NUMBER,
    LEAST_REPEATING_KEY,
    MOST_UNEVENNESS,
    UNEVENNESS_BY_CHANCE,
    UNGUESSABLE_SPARE_BITS,
)
from samedist.read.columns.cells import matches

NUMBERED = r"^(?P<prefix>\D{0,12})(?P<number>\d{1,18})$"
_ADDRESS = r"[^@\s]+@[^@\s]+\.[^@\s]+"
_UUID = r"(urn:uuid:)?\{?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}\}?"
_BETWEEN_WORDS = r"[^\pL\pN_.+%@-]+"
_TOKEN = r"[\w+/=-]{8,128}"
# What forms hold in place of a missing address or UUID.
_PLACEHOLDER = (
    r"(none|null|n/?a|unknown|test|anonymous|(no|do.?not).?(reply|e?-?mail))@.*|[-{}0f]*\d?\}?"
)
_SAMPLED_TEXTS = 1000
# Integers of so many digits cannot be unguessable.
_SHORT_DIGITS = 10

_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[\s_.-])?(id|uid|uuid|guid))|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(
    r"(row|record|obs|serial|case|line|sr|sl|s)[\s_.-]*(id|no|nr|num|number|index|idx|#)\.?"
    r"|row[\s_.-]?names?|row|index|idx|no\.?|nr\.?|#|№|obs|_n_?|level_0|\.\.\.1"
    r"|(user|customer|patient|person|subject|order)id",
    re.IGNORECASE,
)
_ISSUED_NAME = re.compile(
    r"(.*[\s_.-])?(ssn|sin|nino|nhs|mrn|iban|passport|(tele)?phone|mobile|fax)"
    r"([\s_.-]*(no|nr|num|number|\d))?"
    r"|.*(account|card|policy|licen[cs]e|security|insurance|member|tax)[\s_.-]*(no|nr|num|number)",
    re.IGNORECASE,
)
_WHO = "patient|subject|participant|person|customer|client|user|member|employee|student"
_PERSON_NAME = re.compile(
    rf"{_WHO}|({_WHO}|first|last|full|sur)?[\s_.-]*name|address", re.IGNORECASE
)

_BEYOND_WHOLE = 1e40  # larger floats are whole only for want of digits


def are_unguessable(values: pa.Array) -> Array:
    """Mark the distinct texts that chance could not give: addresses, UUIDs and random tokens."""
    if _are_short_numbers(values):
        return np.zeros(len(values), bool)
    return _are_keys(values, len(values)) & ~matches(values, _PLACEHOLDER)


def are_mostly_unguessable(values: pa.Array) -> bool:
    """Tell whether most of a column's distinct texts are addresses, UUIDs or random tokens."""
    some = _spread_over(values)
    return bool(2 * _are_keys(some, len(values)).sum() > len(some))


def keys_within(texts: pa.Array) -> tuple[pa.Array, Array]:
    """Return the addresses and UUIDs that stand among other words, and the place of each's text."""
    if _are_short_numbers(texts):
        return texts[:0], np.zeros(0, int)
    places = np.flatnonzero(pc.match_substring_regex(texts, _BETWEEN_WORDS).fill_null(False))
    places = places[matches(texts.take(places), f"(?s:.*)(@|{_UUID})(?s:.*)")]
    lists = pc.split_pattern_regex(texts.take(places), _BETWEEN_WORDS)
    words = pc.utf8_trim(lists.flatten(), ".-")
    is_key = matches(words, f"{_ADDRESS}|{_UUID}") & ~matches(words, _PLACEHOLDER)
    return words.filter(is_key), places[pc.list_parent_indices(lists).to_numpy()[is_key]]


def _are_short_numbers(texts: pa.Array) -> bool:
    """Tell whether they are the commonest kind of id, which is spared every pattern."""
    are_short = pc.less_equal(pc.binary_length(texts), _SHORT_DIGITS)
    return bool(pc.all(pc.and_(pc.ascii_is_decimal(texts), are_short)).as_py())


def _are_keys(values: pa.Array, distinct: int) -> Array:
    found = matches(values, f"{_ADDRESS}|{_UUID}")
    if len(values) < KEY_SEVERAL_VALUES or found.all():
        return found
    lengths = pc.binary_length(values).to_numpy()
    width = int(np.median(lengths))
    are_tokens = matches(values, _TOKEN) & (lengths == width)
    if 2 * are_tokens.sum() > len(values):
        tokens = _spread_over(values.filter(are_tokens)).to_pylist()
        if _random_bits(tokens) >= np.log2(distinct) + UNGUESSABLE_SPARE_BITS:
            return found | are_tokens
    return found


def _spread_over(values: pa.Array) -> pa.Array:
    return values.take(np.arange(0, len(values), 1 + len(values) // _SAMPLED_TEXTS))


def _random_bits(tokens: list[str]) -> float:
    """Add up the collision entropy of each place in some tokens of one length."""
    places = np.frombuffer("".join(tokens).encode(), np.uint8).reshape(len(tokens), -1).T
    bits = np.array([-np.log2(((np.bincount(at) / len(tokens)) ** 2).sum()) for at in places])
    # A code that is put together from words and dates repeats its halves.
    for half in np.split(places, [bits.cumsum().searchsorted(bits.sum() / 2)]):
        if len(set(map(bytes, half.T))) < KEY_DISTINCT_SHARE * len(tokens):
            return 0.0
    return float(bits.sum())


def is_index_name(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name.strip()))


def hints_at_key(name: str) -> bool:
    """Tell whether it is named as an id, a row counter or a number that is issued to people."""
    return any(pattern.fullmatch(name) for pattern in (_ID_NAME, _COUNTER_NAME, _ISSUED_NAME))


def hints_at_people(name: str) -> bool:
    """Tell whether it is named as a key, or as people are."""
    return hints_at_key(name) or bool(_PERSON_NAME.fullmatch(name))


def are_whole(values: Array) -> bool:
    return bool(((np.abs(values) < _BEYOND_WHOLE) & (values == np.rint(values))).all())


def may_be_keys(values: Array) -> bool:
    """Tell whether a column's numbers leave open that they name rows or people."""
    if not are_whole(values):
        return False
    gaps = np.diff(values)
    distinct = np.unique(values)
    ties = len(values) - len(distinct)
    step = max(1, np.gcd.reduce(gaps[gaps < 2.0**53].astype(np.int64)))
    beside = np.count_nonzero(gaps == step)
    if len(distinct) <= KEY_DISTINCT_SHARE * len(values):
        is_scattered = 10 * beside <= len(distinct) and np.median(distinct) >= LEAST_REPEATING_KEY
        is_issued = _are_long(distinct) or (is_scattered and _are_even(distinct))
        return bool(len(distinct) >= KEY_SEVERAL_VALUES and is_issued)
    # Among measurements, half as many are equal to the next as are one step from it.
    if ties >= 3 and beside / 6 <= ties <= 2 * beside:
        return False
    is_kept_unique = beside >= KEY_SEVERAL_VALUES and ties < beside / 6
    return bool(is_kept_unique or _are_long(distinct) or _are_even(distinct))


def may_name_groups(distinct: Array) -> bool:
    """Tell whether the numbers that repeat in a column were given out as keys are."""
    if not are_whole(distinct):
        return False
    is_counted = 2 * np.count_nonzero(np.diff(distinct) == 1) >= len(distinct)
    return bool(is_counted or _are_long(distinct) or _are_even(distinct))


def may_be_index(values: Array) -> bool:
    """Tell whether numbers may be a frame's index, which repeats once frames are joined."""
    if not are_whole(values):
        return False
    distinct = np.unique(values)
    starts_low = 0 <= distinct[0] <= distinct[-1] / KEY_SEVERAL_VALUES
    return may_be_keys(values) or (starts_low and may_name_groups(distinct))


def may_be_issued(values: Array) -> bool:
    """Tell whether numbers look like those issued to people, whatever their column's name.

    They are distinct integers of 9 to 19 digits, spread over all that have so many.
    """
    low, high = values[[len(values) // 8, -1]].tolist()
    if len(values) < KEY_MANY_VALUES or not LEAST_ISSUED_NUMBER <= high < BEYOND_ISSUED_NUMBERS:
        return False
    least = 10 ** int(np.log10(high))
    is_spread = low >= least / 2 and high - low > 3 * least and values[-len(values) // 8] > high / 2
    is_distinct = np.count_nonzero(np.diff(values)) > KEY_DISTINCT_SHARE * len(values)
    return bool(is_spread and is_distinct and are_whole(values))


def _are_long(values: Array) -> bool:
    """Tell whether nearly all have one length, of nine digits or more, as phone numbers do."""
    strays = len(values) // KEY_SEVERAL_VALUES
    low, high = values[[strays, -1 - strays]].tolist()
    return bool(low >= LEAST_ISSUED_NUMBER and int(np.log10(low)) == int(np.log10(high)))


def _are_even(distinct: Array) -> bool:
    """Tell whether they fill their range, with no tail. A few at each end do not count."""
    strays = len(distinct) // 200
    inner = distinct[strays : len(distinct) - strays]
    gap = np.abs(inner - np.linspace(inner[0], inner[-1], len(inner))).max()
    allowed = max(MOST_UNEVENNESS, UNEVENNESS_BY_CHANCE / np.sqrt(len(inner)))
    return bool(gap <= allowed * (inner[-1] - inner[0]))
