"""Free text: its length, its words, and the runs of words that one real person alone has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.code.derived_columns import Ingredients
from samedist.core.arrays import Array, distinct_pairs, slices
from samedist.core.hashing import GOLDEN, mixed
from samedist.core.thresholds import RUN_WORDS, TEXT_LEAST_SHARE, TEXT_LEAST_WORDS
from samedist.read.columns.cells import Dialect, is_comparable, plain, tidy

# A run is sorted with its text's number in its low bits, which are at least so many.
TEXT_BITS = 16
# These scripts put no space between words, so each character counts as one.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORDS = rf"(?s)[^\s\d](?:.*\s[^\s\d]){{{TEXT_LEAST_WORDS - 1}}}"
# Each byte in lower case, or 0 if it is part of no word.
_LETTERS = bytes(b if b > 127 or chr(b).isalnum() else 0 for b in range(256)).lower()
_LOAD_BYTES = 8


def is_free_text(values: pa.Array) -> bool:
    """Tell whether many of some texts have several words, other than groups of digits."""
    least = TEXT_LEAST_SHARE * (len(values) - values.null_count)
    patterns = []
    if pc.sum(pc.match_substring(values, " ")).as_py() >= least:
        patterns.append(_WORDS)
    if not pc.all(pc.string_is_ascii(values)).as_py():
        patterns.append(f"{_UNSPACED}{{{2 * TEXT_LEAST_WORDS}}}")
    return any(pc.sum(pc.match_substring_regex(values, p)).as_py() >= least for p in patterns)


@dataclass(frozen=True)
class TextSize:
    """Each text's length in characters, or else its number of words."""

    column: str
    kind: str
    missing: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.kind} {'of' if self.kind == 'length' else 'in'} {self.column}"

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.column,)

    def values(self, table: Ingredients) -> Array:
        cells = plain(table.cells(self.column))
        if not is_comparable(cells):
            return np.full(len(cells), np.nan)
        texts = tidy(cells.cast(pa.large_string()), Dialect(self.missing))
        lengths = pc.utf8_length(texts).cast(pa.float64()).to_numpy()
        if self.kind == "length":
            return lengths
        words = np.concatenate([part.counts for _, part in _split(texts)])
        return np.where(np.isnan(lengths), np.nan, words)


class _Words(NamedTuple):
    """The words of some texts: the stretches of letters and digits, without case or accents."""

    letters: bytes
    starts: Array
    ends: Array
    counts: Array  # by text

    @classmethod
    def of(cls, texts: pa.Array) -> "_Words":
        texts = texts.fill_null("")
        if pc.any(is_foreign := pc.invert(pc.string_is_ascii(texts))).as_py():
            folded = pc.utf8_lower(pc.utf8_normalize(texts.filter(is_foreign), "NFKD"))
            folded = pc.replace_substring_regex(folded, r"[\pM\p{Cf}]+", "")
            folded = pc.replace_substring_regex(folded, rf"({_UNSPACED})|[^\pL\pN ]", r" \1 ")
            texts = pc.replace_with_mask(texts, is_foreign, folded)
        spaced = pc.utf8_replace_slice(texts, 0, 0, " ")  # so that no word spans two texts
        offsets = np.frombuffer(spaced.buffers()[1], np.int64, len(texts) + 1)
        letters = spaced.buffers()[2][: offsets[-1]].to_pybytes().translate(_LETTERS)
        letters += bytes(_LOAD_BYTES)
        edges = np.flatnonzero(np.diff(np.frombuffer(letters, np.uint8) > 0)) + 1
        starts = edges[::2]
        return cls(letters, starts, edges[1::2], np.diff(starts.searchsorted(offsets)))

    def runs(self) -> tuple[Array, Array]:
        """Return the hash of every run of `RUN_WORDS` words, and the number of its text."""
        # A word is known by its first bytes, its last and its length.
        loads = np.ndarray(len(self.letters) - _LOAD_BYTES + 1, "<u8", self.letters, strides=(1,))
        sizes = self.ends - self.starts
        words = loads[self.starts] << (8 * (_LOAD_BYTES - sizes).clip(min=0)).astype(np.uint64)
        long = np.flatnonzero(sizes > _LOAD_BYTES)
        words[long] += mixed(loads[self.ends[long] - _LOAD_BYTES], sizes[long])
        mixed(words, np.zeros(1))
        count = max(len(words) - RUN_WORDS + 1, 0)
        hashes = np.zeros(count, np.uint64)
        for k in range(RUN_WORDS):
            hashes += words[k : k + count]
            hashes *= GOLDEN
        texts = np.repeat(np.arange(len(self.counts)), self.counts)
        is_whole = texts[:count] == texts[RUN_WORDS - 1 :]
        return hashes[is_whole], texts[:count][is_whole]


def _split(texts: pa.ChunkedArray) -> Iterator[tuple[slice, _Words]]:
    for some in slices(len(texts), 1 << TEXT_BITS):
        yield some, _Words.of(texts[some].combine_chunks())


class Sharing(NamedTuple):
    """How many rare runs a table's units share with one real person, at most."""

    by_unit: Array  # of each unit that has a text which is long enough
    rows: Array  # those with such a run
    scores: Array  # by those rows: what their unit shares with that person
    people: Array  # by those rows: who that is


@dataclass(frozen=True, eq=False)
class RareRuns:
    """The runs of words that one person alone has in a real column."""

    hashes: Array  # ascending, without their low `bits`
    people: Array
    bits: int
    usual: Array  # `by_unit`, for each real person beside all the others

    @classmethod
    def of(cls, texts: pa.ChunkedArray, people: Array, is_common: Array) -> "RareRuns":
        """Index a column's distinct texts, from a person who has each."""
        everyone = int(people.max()) + 1
        people = np.where(is_common, everyone, people)
        bits = max(everyone.bit_length(), TEXT_BITS)
        parts = []
        has_runs = np.zeros(everyone + 1, bool)
        for some, words in _split(texts):
            hashes, numbers = words.runs()
            parts.append(hashes >> bits << bits | people[some][numbers].astype(np.uint64))
            has_runs[people[some][words.counts >= RUN_WORDS]] = True
        keys = np.concatenate(parts)
        keys.sort()
        keys = keys[np.diff(keys, prepend=~keys[:1]) != 0]
        hashes = keys >> bits
        owners = (keys & ((1 << bits) - 1)).astype(np.int64)
        firsts = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]))
        holders = np.diff(firsts, append=len(keys))
        is_rare = owners[firsts + holders - 1] < everyone
        # Beside all the others, a run of two people is one that the other alone has.
        twice = firsts[is_rare & (holders == 2)]
        pairs = np.stack([owners[twice], owners[twice + 1]])
        usual = _most_shared(pairs.ravel(), pairs[::-1].ravel(), everyone)[0]
        once = firsts[is_rare & (holders == 1)]
        return cls(hashes[once], owners[once].astype(np.uint32), bits, usual[has_runs[:-1]])

    def shared_by(self, texts: pa.ChunkedArray, units: Array) -> Sharing:
        """Find them in another table's texts, whose rows belong to `units`."""
        has_runs = np.zeros(units.max() + 1, bool)
        found = [np.zeros((2, 0), np.int64)]
        for some, words in _split(texts) if len(self.hashes) else ():
            hashes, numbers = words.runs()
            keys = np.sort(hashes >> self.bits << self.bits | numbers.astype(np.uint64))
            places = self.hashes[:-1].searchsorted(keys >> self.bits)
            is_real = self.hashes[places] == keys >> self.bits
            rows = some.start + (keys[is_real] & ((1 << self.bits) - 1)).astype(np.int64)
            found.append(np.stack([rows, places[is_real]]))
            has_runs[units[some][words.counts >= RUN_WORDS]] = True
        rows, places = np.hstack(found)
        owners, runs = distinct_pairs(units[rows], places)
        by_unit, partners = _most_shared(owners, self.people[runs], len(has_runs))
        rows = np.unique(rows[self.people[places] == partners[units[rows]]])
        return Sharing(by_unit[has_runs], rows, by_unit[units[rows]], partners[units[rows]])


def _most_shared(units: Array, people: Array, size: int) -> tuple[Array, Array]:
    """Return how often each unit stands beside its commonest person, and who that is."""
    pairs, counts = np.unique(units << 32 | people, return_counts=True)
    best = np.zeros(size, np.int64)
    np.maximum.at(best, pairs >> 32, counts << 32 | pairs & 0xFFFFFFFF)
    return best >> 32, best & 0xFFFFFFFF
