"""Tells keys, which name people or records, from measurements and labels, by their values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.read.columns.cells import matches

# A column names its rows if it has so many values, and this share of them are distinct.
MANY_ROWS, MOSTLY_DISTINCT = 50, 0.8
# With no more distinct than this, its values repeat, and so it may name entities.
REPEATING = 0.9
# With fewer distinct values, a column's shape tells nothing.
SEVERAL = 20

NUMBERED = r"^(?P<prefix>\D{0,12})(?P<number>\d{1,18})$"
_ADDRESS = r"[^@\s]+@[^@\s]+\.[^@\s]+"
_UUID = r"(urn:uuid:)?\{?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}\}?"
_BETWEEN_WORDS = r"[^\pL\pN_.+%@-]+"
_TOKEN = r"[\w+/=-]{8,128}"
# What forms hold in place of a missing address or UUID.
_PLACEHOLDER = (
    r"(none|null|n/?a|unknown|test|anonymous|(no|do.?not).?(reply|e?-?mail))@.*|[-{}0f]*\d?\}?"
)
# With so many more random bits than the real keys take up, a million made-up ones hit a real one
# once in 1,000 times.
_SPARE_BITS = 30
_SAMPLED = 1000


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
    are_short = pc.less_equal(pc.binary_length(texts), 10)
    return bool(pc.all(pc.and_(pc.ascii_is_decimal(texts), are_short)).as_py())


def _are_keys(values: pa.Array, distinct: int) -> Array:
    found = matches(values, f"{_ADDRESS}|{_UUID}")
    if len(values) < SEVERAL or found.all():
        return found
    lengths = pc.binary_length(values).to_numpy()
    width = int(np.median(lengths))
    are_tokens = matches(values, _TOKEN) & (lengths == width)
    if 2 * are_tokens.sum() > len(values):
        tokens = _spread_over(values.filter(are_tokens)).to_pylist()
        if _random_bits(tokens) >= np.log2(distinct) + _SPARE_BITS:
            return found | are_tokens
    return found


def _spread_over(values: pa.Array) -> pa.Array:
    return values.take(np.arange(0, len(values), 1 + len(values) // _SAMPLED))


def _random_bits(tokens: list[str]) -> float:
    """Add up the collision entropy of each place in some tokens of one length."""
    places = np.frombuffer("".join(tokens).encode(), np.uint8).reshape(len(tokens), -1).T
    bits = np.array([-np.log2(((np.bincount(at) / len(tokens)) ** 2).sum()) for at in places])
    # A code that is put together from words and dates repeats its halves.
    for half in np.split(places, [bits.cumsum().searchsorted(bits.sum() / 2)]):
        if len(set(map(bytes, half.T))) < MOSTLY_DISTINCT * len(tokens):
            return 0.0
    return float(bits.sum())
