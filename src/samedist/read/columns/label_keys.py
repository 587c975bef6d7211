"""A label as a key that sorts, and which spellings are the same label."""

import hashlib
import re
import unicodedata
from decimal import MAX_PREC, Context, Decimal
from typing import NamedTuple

from samedist.core import noise
from samedist.read.columns.cells import (
    MOST_TRUTH_SPELLINGS,
    NA_WORDS,
    PLAIN_FORMS,
    TRUTHS,
    are_one_pair,
)

_NUMBER = re.compile(r"[+-]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?|inf)", re.ASCII | re.I)
_PADDED = re.compile(r"0\d+", re.ASCII)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d*?)?0*(Z|\+00:?00)?")


class Key(NamedTuple):
    """A label, whichever way it was spelled. Numbers sort before words."""

    is_word: bool
    value: Decimal | str


def label_key(text: str) -> Key:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(PLAIN_FORMS)
    if _NUMBER.fullmatch(text):
        return Key(False, Decimal(text))
    if text.lower() in ("false", "true"):
        return as_truth(Key(True, text))
    if iso := _ISO.fullmatch(text):  # the same instant, whatever unit it was stored in
        text = f"{iso[1]} {iso[2]}{(iso[3] or '').rstrip('.')}".removesuffix(" 00:00:00")
    return Key(True, text)


def aliases_among(keys: set[Key]) -> dict[Key, Key]:
    """Map those of the original's labels that are another spelling of a number to that number."""
    words = {key for key in keys if key.is_word and not is_na_word(key)}
    numbers = {key for key in keys if not key.is_word}
    if (
        not numbers
        and 0 < len(words) <= MOST_TRUTH_SPELLINGS
        and are_one_pair(set(map(folded, words)))
    ):
        return {key: as_truth(key) for key in words}
    padded = {key: unpadded(key) for key in words if is_padded_for_looks(key)}
    return noisy_among(numbers) | (padded if numbers.isdisjoint(padded.values()) else {})


def noisy_among(keys: set[Key]) -> dict[Key, Key]:
    """Map each number that equals a shorter one but for floating-point noise to that one."""
    numbers = [key for key in keys if not key.is_word]
    if all(_is_integer(key) for key in numbers):
        return {}
    groups: list[list[Key]] = []
    for key in sorted(numbers):
        if groups and are_equal_but_for_noise(groups[-1][0], key):
            groups[-1].append(key)
        else:
            groups.append([key])
    aliases: dict[Key, Key] = {}
    for group in (group for group in groups if len(group) > 1):
        shortest = min(group, key=lambda key: len(repr(float(key.value))))
        aliases |= {key: shortest for key in group if key != shortest}
    return aliases


def are_equal_but_for_noise(a: Key, b: Key) -> bool:
    if not isinstance(a.value, Decimal) or not isinstance(b.value, Decimal):
        return False
    if not (a.value.is_finite() and b.value.is_finite()):
        return False
    slack = min(abs(float(a.value)) * noise.RELATIVE_NOISE, noise.LARGEST_NOISE)
    return abs(a.value - b.value) <= slack


def _is_integer(key: Key) -> bool:
    return isinstance(key.value, Decimal) and key.value == key.value.to_integral_value()


def as_truth(key: Key) -> Key:
    return Key(False, Decimal(TRUTHS[folded(key)]))


def unpadded(key: Key) -> Key:
    is_padded = key.is_word and _PADDED.fullmatch(str(key.value))
    return Key(False, Decimal(key.value)) if is_padded else key


def is_padded_for_looks(key: Key) -> bool:
    """Tell whether it is two digits with a leading zero, as months and hours are."""
    return len(str(key.value)) == 2 and unpadded(key) != key


def loose(key: Key) -> str:
    return folded(key).removesuffix(".")


def fits_float(key: Key) -> bool:
    number = float(key.value)
    return abs(number) < 2**53 and Decimal(repr(number)) == key.value


def is_na_word(key: Key) -> bool:
    return isinstance(key.value, str) and key.value.lower() in NA_WORDS


def folded(key: Key) -> str:
    return str(key.value).casefold()


def fraction_of(key: Key) -> float:
    """Hash a label to a fraction of 32 bits, which stays exact beside any label's code."""
    label = key.value.normalize(Context(MAX_PREC)) if isinstance(key.value, Decimal) else key.value
    digest = hashlib.blake2s(str(label).encode(errors="replace"), digest_size=4).digest()
    return max(int.from_bytes(digest, "little"), 1) / 2**32
