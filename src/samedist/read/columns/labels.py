"""Reads a column as labels, and codes them as floats that keep their order.

Backends then treat the codes like any other values. A label that the original lacks gets a code
between its neighbours', which is the same in every table.
"""

import shlex
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core import noise
from samedist.core.arrays import Array
from samedist.core.errors import quoted
from samedist.core.limits import MAX_LABELS
from samedist.core.lookup import Lookup
from samedist.read.columns.cells import (
    TRUTHS,
    ColumnError,
    Dialect,
    Distinct,
    is_text,
    nan_as_null,
    tidy,
)
from samedist.read.columns.label_keys import (
    Key,
    aliases_among,
    are_equal_but_for_noise,
    as_truth,
    fits_float,
    folded,
    fraction_of,
    is_na_word,
    is_padded_for_looks,
    label_key,
    loose,
    noisy_among,
    unpadded,
)
from samedist.read.columns.numbers import ZEROS_ADVICE


@dataclass(frozen=True)
class Cells:
    """One table's column as label keys; None where a distinct value is missing."""

    distinct: Distinct
    texts: list[str | None]
    keys: list[Key | None]

    @classmethod
    def of(cls, cells: pa.ChunkedArray, dialect: Dialect) -> "Cells":
        distinct = Distinct.of(cells)
        values = nan_as_null(distinct.values)
        if len(values) > MAX_LABELS:
            raise ColumnError(
                f"it has {len(values):,} distinct labels; the limit is {MAX_LABELS:,}. "
                "--ignore leaves a column out."
            )
        if pa.types.is_timestamp(values.type):
            values = values.cast(pa.timestamp(values.type.unit))
        texts = tidy(values.cast(pa.large_string()), dialect, na_words=False).to_pylist()
        missing = {label_key(text.strip()) for text in dialect.missing}
        keys = [None if text is None else label_key(text) for text in texts]
        return cls(distinct, texts, [None if key in missing else key for key in keys])

    @property
    def first_spellings(self) -> dict[Key | None, str | None]:
        return dict(zip(reversed(self.keys), reversed(self.texts), strict=True))

    @property
    def has_empty(self) -> bool:
        return None in self.keys or bool((self.distinct.index == len(self.keys)).any())


@dataclass(frozen=True, eq=False)
class Labels:
    """The original's labels, in order."""

    keys: list[Key]
    names: list[str]
    codes: Array
    codes_are_values: bool  # so an array of numbers can be scored as it is
    has_words: bool  # so NA and None are labels too
    has_empty: bool
    aliases: dict[Key, Key]  # other spellings in the original, and the label that each is
    private: tuple[float, ...] = ()  # the codes of those that too few people have
    # The original's distinct cells, if they are text, and their codes and then NaN.
    spelled: tuple[pa.Array, Array] | None = None

    @classmethod
    def of(cls, cells: Cells) -> "Labels":
        names = cells.first_spellings
        aliases = aliases_among({key for key in names if key})
        for alias, key in aliases.items():
            names.setdefault(key, names[alias])
        keys = sorted(key for key in names if key and key not in aliases)
        has_words = any(key.is_word and not is_na_word(key) for key in keys)
        keys = keys if has_words else [key for key in keys if not key.is_word]
        exact = not has_words and all(map(fits_float, keys))
        codes = [float(key.value) for key in keys] if exact else range(len(keys))
        shown = [names[key] or "" for key in keys]
        out = cls(keys, shown, np.array(codes, float), exact, has_words, cells.has_empty, aliases)
        if not keys or not is_text(cells.distinct.values):
            return out
        return replace(out, spelled=(cells.distinct.values, np.append(out._codes(cells), np.nan)))

    @cached_property
    def _code_of(self) -> dict[Key, float]:
        return dict(zip(self.keys, self.codes.tolist(), strict=True))

    @cached_property
    def _by_folded_case(self) -> dict[str, Key]:
        words = [key for key in self.keys if key.is_word]
        uses = Counter(map(folded, words))
        return {folded(key): key for key in words if uses[folded(key)] == 1}

    @cached_property
    def _na_labels(self) -> set[Key]:
        return set(filter(is_na_word, self.keys))

    @cached_property
    def _are_truths(self) -> bool:
        return not self.has_words and all(key.value in (0, 1) for key in self.keys)

    @cached_property
    def _by_unpadded(self) -> dict[Key, Key]:
        return {unpadded(key): key for key in self.keys}

    @cached_property
    def _by_loose_spelling(self) -> dict[str, list[Key]]:
        alike = defaultdict(list)
        for key in self.keys:
            if key.is_word:
                alike[loose(key)].append(key)
        return alike

    @cached_property
    def _lookalikes(self) -> set[Key]:
        return {key for keys in self._by_loose_spelling.values() if len(keys) > 1 for key in keys}

    def may_name(self, codes: Array) -> Array:
        """Mark the codes whose labels a result may show, if they have enough rows too."""
        return ~np.isin(codes, self.private)

    def are_new(self, codes: Array) -> Array:
        """Mark the codes of the labels that the original lacks."""
        lookup = Lookup(self.codes)
        return lookup(codes) == lookup.unknown

    def hiding(self, codes: Array) -> "Labels":
        return replace(self, private=(*self.private, *codes.tolist()))

    def encode_as_spelled(self, cells: pa.ChunkedArray) -> Array | None:
        """Encode cells that are all spelled as the original's, if those leave nothing in doubt."""
        if not self.spelled or not is_text(cells) or self._na_labels or self._lookalikes:
            return None
        spellings, codes = self.spelled
        places = pc.index_in(cells, spellings)
        if places.null_count > cells.null_count:
            return None
        return codes.take((places.fill_null(-1) if places.null_count else places).to_numpy())

    def encode(self, cells: Cells) -> Array:
        return cells.distinct.by_row(self._codes(cells))

    def _codes(self, cells: Cells) -> Array:
        """Return the code of each distinct value."""
        keys = list(map(self._as_original, cells.keys))
        unknown = {key for key in keys if key and key not in self._code_of}
        noisy = noisy_among(unknown)
        new = sorted(unknown - noisy.keys())
        known = self._code_of
        new_codes = dict(zip(new, self._place(new), strict=True))
        new_codes |= {alias: new_codes[key] for alias, key in noisy.items()}
        codes = [np.nan if not key else known.get(key, new_codes.get(key)) for key in keys]
        return np.array(codes, float)

    def doubts(self, cells: Cells, about_missing: bool, about_zeros: bool) -> list[str]:
        """Return notes for the user on a candidate's labels. Raise on what is ambiguous."""
        notes = []
        if about_missing and (doubt := self._missing_doubt(cells)):
            message, is_ambiguous = doubt
            if is_ambiguous:
                raise ColumnError(message)
            notes.append(message)
        unknown = [i for i, key in enumerate(cells.keys) if key and key not in self._code_of]
        matched = {i: self._as_original(cells.keys[i]) for i in unknown}
        new = {i: key for i, key in matched.items() if key and key not in self._code_of}
        for i, key in new.items():
            if about_zeros and unpadded(key) in self._by_unpadded:
                raise cells.distinct.error(
                    i,
                    f"differs from a label of the original only in leading zeros. {ZEROS_ADVICE}",
                )
        # No label is quoted, as a rare one may be confidential.
        if self._lookalikes.difference(cells.keys) or any(
            key.is_word and loose(key) in self._by_loose_spelling for key in new.values()
        ):
            notes.append(
                "some labels differ only in letter case or a last period, and count apart."
            )
        return notes

    def holds_noise(self, values: Array) -> bool:
        """Tell whether some of these numbers would be one label, with each other or a code."""
        if not (self.codes % 1).any() and ((values == np.rint(values)) | np.isnan(values)).all():
            return False
        distinct = np.union1d(values[np.isfinite(values)], self.codes)
        return bool((distinct[1:] <= noise.greatest_equal(distinct[:-1])).any())

    def _missing_doubt(self, cells: Cells) -> tuple[str, bool] | None:
        """Word the doubt if one table has a label like NA where the other has empty cells.

        Also tell whether the first has no empty cell, so that the label may well be its blank.
        """
        if not self.has_words:
            return None
        ours = self._na_labels
        theirs = {self._as_original(key) or key for key in cells.keys if key and is_na_word(key)}
        for owner, other, only, owner_empty, other_empty in (
            ("this table", "the original", theirs - ours, cells.has_empty, self.has_empty),
            ("the original", "this table", ours - theirs, self.has_empty, cells.has_empty),
        ):
            if only and other_empty:
                word = str(min(only).value)
                option = f"--missing {shlex.quote(word)}"
                return (
                    f"{owner} has the label {quoted(word)} where {other} has empty cells. If it "
                    f"means a missing value, give {option}; if it is a label, --missing ''."
                ), not owner_empty
        return None

    def _as_original(self, key: Key | None) -> Key | None:
        """Return the original's label that this one spells, else itself, or None if missing."""
        if not key or key in self._code_of:
            return key
        if key in self.aliases:
            return self.aliases[key]
        if not key.is_word:
            above = bisect_left(self.keys, key)
            near = self.keys[max(above - 1, 0) : above + 1]
            return next((known for known in near if are_equal_but_for_noise(known, key)), key)
        if self._are_truths and folded(key) in TRUTHS:
            return as_truth(key)
        if is_padded_for_looks(key):
            return unpadded(key)
        if not self.has_words and is_na_word(key):
            return None
        return self._by_folded_case.get(folded(key), key)

    def _place(self, new: list[Key]) -> list[float]:
        """Return codes for labels that the original lacks, which come in order."""
        if not self.codes_are_values:
            return [bisect_left(self.keys, key) - 1 + fraction_of(key) for key in new]
        numbers = [float(key.value) for key in new if not key.is_word]
        beyond = min(max([1.0, self.codes[-1], *numbers]), 1e300)
        return numbers + [beyond * (i + 2) for i in range(len(new) - len(numbers))]
