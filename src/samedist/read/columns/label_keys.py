"""A label as a key that sorts, and which spellings are the same label."""

import hashlib
import re
import unicodedata
from decimal import MAX_PREC, Context, Decimal

from samedist.core import noise
from samedist.read.columns.cells import NA_WORDS, PLAIN_FORMS
from samedist.read.columns.truths import TRUTHS, are_one_pair

# Numbers sort before text: (0, Decimal) and (1, str).
Key = tuple[int, Decimal | str]

_NUMBER = re.compile(r"[+-]?(((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?|inf)", re.ASCII | re.I)
_BOOLEANS = {"false": Decimal(0), "true": Decimal(1)}
_PADDED = re.compile(r"0\d+", re.ASCII)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d*?)?0*(Z|\+00:?00)?")


def label_key(text: str) -> Key:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(PLAIN_FORMS)
    if _NUMBER.fullmatch(text):
        return 0, Decimal(text)
    if text.lower() in _BOOLEANS:
        return 0, _BOOLEANS[text.lower()]
    if iso := _ISO.fullmatch(text):  # the same instant, whatever unit it was stored in
        return 1, f"{iso[1]} {iso[2]}{(iso[3] or '').rstrip('.')}".removesuffix(" 00:00:00")
    return 1, text


def aliases_among(keys: set[Key]) -> dict[Key, Key]:
    """Map those of the original's labels that are another spelling of a number to that number."""
    words = {key for key in keys if key[0] and not is_na_word(key)}
    numbers = {key for key in keys if not key[0]}
    if words and not numbers and len(words) <= 8 and are_one_pair(set(map(folded, words))):
        return {key: as_truth(key) for key in words}
    padded = {key: unpadded(key) for key in words if is_padded_for_looks(key)}
    return noisy_among(numbers) | (padded if numbers.isdisjoint(padded.values()) else {})


def noisy_among(keys: set[Key]) -> dict[Key, Key]:
    """Map each number that equals a shorter one but for floating-point noise to that one."""
    numbers = [key for key in keys if not key[0]]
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
        shortest = min(group, key=lambda key: len(repr(float(key[1]))))
        aliases |= {key: shortest for key in group if key != shortest}
    return aliases


def are_equal_but_for_noise(a: Key, b: Key) -> bool:
    if not isinstance(a[1], Decimal) or not isinstance(b[1], Decimal):
        return False
    if not (a[1].is_finite() and b[1].is_finite()):
        return False
    slack = min(abs(float(a[1])) * noise.RELATIVE_NOISE, noise.LARGEST_NOISE)
    return abs(a[1] - b[1]) <= slack


def _is_integer(key: Key) -> bool:
    return isinstance(key[1], Decimal) and key[1] == key[1].to_integral_value()


def as_truth(key: Key) -> Key:
    return 0, Decimal(TRUTHS[folded(key)])


def unpadded(key: Key) -> Key:
    return (0, Decimal(key[1])) if key[0] and _PADDED.fullmatch(str(key[1])) else key


def is_padded_for_looks(key: Key) -> bool:
    """Tell whether it is two digits with a leading zero, as months and hours are."""
    return len(str(key[1])) == 2 and unpadded(key) != key


def loose(key: Key) -> str:
    return folded(key).removesuffix(".")


def fits_float(key: Key) -> bool:
    number = float(key[1])
    return abs(number) < 2**53 and Decimal(repr(number)) == key[1]


def is_na_word(key: Key) -> bool:
    return isinstance(key[1], str) and key[1].lower() in NA_WORDS


def folded(key: Key) -> str:
    return str(key[1]).casefold()


def fraction_of(key: Key) -> float:
    """Hash a label to a fraction of 32 bits, which stays exact beside any label's code."""
    label = key[1].normalize(Context(MAX_PREC)) if isinstance(key[1], Decimal) else key[1]
    digest = hashlib.blake2s(str(label).encode(errors="replace"), digest_size=4).digest()
    return max(int.from_bytes(digest, "little"), 1) / 2**32
