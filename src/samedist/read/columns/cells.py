"""What reading any kind of column shares: plain Arrow types, missing cells, distinct values."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.core.arrays import Array
from samedist.core.errors import quoted
from samedist.core.limits import MAX_CELL_BYTES
from samedist.results.detail import FEWEST_ROWS

MISSING_OR_LABEL_ADVICE = (
    "If it means a missing value, name it with --missing; "
    "if the column holds labels, use --categorical."
)
# Missing among numbers, dates and booleans, in any letter case. Among text they are labels.
NA_WORDS = ("na", "n/a", "nan", "null", "none", "nat", "<na>", "#n/a", "\\n", ".")
# One person's name or number may recur too, so only such as `?`, `unknown` or `not stated` is told.
_WORD_FOR_MISSING = re.compile(
    r"((not?|don't|prefer not to) )?[^\d\s@]{1,12}|#DIV/0!", re.IGNORECASE
)
_TRIMMED = " \t\r\n\v\f\xa0\u2002\u2003\u2007\u2009\u202f\u3000\u200b\ufeff\0\x1a"
# Full-width characters and a word processor's punctuation and spaces, as they would be typed.
PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict(
    zip(map(ord, "‘’“”–—\xa0\u202f"), b"''\"\"--  ", strict=True)
)

_LONG_COLUMN = 512
_TRIED_FIRST = 64

MOST_TRUTH_SPELLINGS = 8  # in one column, such as yes, Yes and YES
_TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))
TRUTHS = {word: value for pair in _TRUTH_PAIRS for value, word in enumerate(pair)}


def _type_ids(names: str) -> frozenset[int]:
    return frozenset(pa.type_for_alias(name).id for name in names.split())


_PLAIN_NUMBERS = _type_ids("bool i1 i2 i4 i8 u1 u2 u4 u8 f4 f8")
_TEXTS = _type_ids("string large_string")
_KEY_LENGTHS = frozenset({12, 16, 20, 28, 32, 48, 64})  # in bytes, of UUIDs and hashes
_INSTANTS = _type_ids("timestamp[s] date32 date64 time32[s] time64[us]")


@dataclass(frozen=True)
class Dialect:
    """The settings and hints that settle what a table leaves ambiguous."""

    missing: tuple[str, ...] = ()
    date_formats: tuple[str, ...] = ()
    decimal: str | None = None
    file_mark: str | None = None  # the decimal mark that the file as a whole points to
    original_mark: str | None = None  # and the one in the original's column
    percents_are_fractions: bool = False  # as the table says

    @property
    def missing_numbers(self) -> tuple[float, ...]:
        return tuple(float(text) for text in self.missing if is_float(text))


class ColumnError(Exception):
    """A fault in a column's cells. The caller adds the table and the column to the message.

    The message is safe to tell of real data. `quoting` may show the cell, for a candidate.
    """

    def __init__(
        self,
        problem: str,
        row: int | None = None,
        garbled: Array | None = None,
        quoting: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.quoting = quoting or problem
        self.row = row
        self.garbled = garbled  # flags by row, where the fault is in some cells and not the column


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct values, in order of first appearance."""

    values: pa.Array
    index: Array  # by row; len(values) where the cell is null

    @classmethod
    def of(cls, cells: pa.ChunkedArray) -> "Distinct":
        encoded = cells.dictionary_encode().combine_chunks()
        return cls(
            encoded.dictionary, encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
        )

    @property
    def counts(self) -> Array:
        return np.bincount(self.index, minlength=len(self.values) + 1)[:-1]

    def by_row(self, by_value: Array, null: float = np.nan) -> Array:
        return np.append(by_value, np.array(null, by_value.dtype)).take(self.index)

    def error(self, flagged: Array | int, problem: str, telling: str = "") -> ColumnError:
        """Return an error about the first cell that holds a flagged value.

        `telling` words the problem in a way that gives cells away.
        """
        value = flagged if isinstance(flagged, int) else int(np.argmax(flagged))
        row = int(np.argmax(self.index == value))
        text = str(self.values[value].as_py())
        is_word = self.counts[value] >= FEWEST_ROWS and _WORD_FOR_MISSING.fullmatch(text)
        told = f"{quoted(text) if is_word else 'the cell'} {problem}"
        return ColumnError(told, row, quoting=f"{quoted(text)} {telling or problem}")

    def unreadable(self, flagged: Array, problem: str) -> ColumnError:
        """Return `error`, with the cells that hold flagged values marked as garbled."""
        error = self.error(flagged, problem)
        error.garbled = self.by_row(flagged, False)
        return error


def is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type.id in _TEXTS


def is_instant(cells: pa.ChunkedArray) -> bool:
    return cells.type.id in _INSTANTS


def plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the same values as text, numbers, booleans or instants, where they can be."""
    kind = cells.type
    if kind.id in _PLAIN_NUMBERS:
        return cells
    if is_text(cells):
        return _within_limit(cells)
    if pa.types.is_dictionary(kind):
        decoded = [plain(pa.chunked_array([c.dictionary])).take(c.indices) for c in cells.chunks]
        return pa.chunked_array([chunk for part in decoded for chunk in part.chunks])
    if isinstance(kind, pa.BaseExtensionType) and not pa.types.is_nested(kind.storage_type):
        stored = cells.cast(kind.storage_type)
        return _in_hex(stored) if kind.extension_name == "arrow.uuid" else plain(stored)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(cells))
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, float(ticks_a_second(kind)))
    is_bytes = "binary" in str(kind) and not pa.types.is_nested(kind)
    if pa.types.is_decimal(kind) or str(kind) in ("null", "string_view") or is_bytes:
        try:
            return _within_limit(cells.cast(pa.large_string()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return _in_hex(cells) if is_bytes else cells
    return cells


def _in_hex(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell bytes as UUIDs and hashes are spelled, if all have one such length."""
    distinct = Distinct.of(cells.cast(pa.large_binary()))
    lengths = pc.binary_length(distinct.values).unique().to_pylist()
    if len(lengths) > 1 or not set(lengths) <= _KEY_LENGTHS:
        return cells
    texts = [value.hex() for value in distinct.values.to_pylist()]
    return pa.chunked_array([pa.array([*texts, None], pa.large_string()).take(distinct.index)])


def _within_limit(text: pa.ChunkedArray) -> pa.ChunkedArray:
    if text.get_total_buffer_size() > MAX_CELL_BYTES:
        lengths = pc.binary_length(text)
        if (pc.max(lengths).as_py() or 0) > MAX_CELL_BYTES:
            raise ColumnError(
                f"the cell is over the limit of {MAX_CELL_BYTES:,} bytes. See --ignore.",
                pc.index(pc.greater(lengths, MAX_CELL_BYTES), True).as_py(),
            )
    return text


def is_comparable(cells: pa.ChunkedArray) -> bool:
    return cells.type.id in _PLAIN_NUMBERS or is_text(cells) or is_instant(cells)


def tidy(text: pa.ChunkedArray, dialect: Dialect, na_words: bool = True) -> pa.ChunkedArray:
    """Return trimmed text, with missing cells null."""
    text = pc.utf8_trim(text, _TRIMMED)
    missing = pc.is_in(text, pa.array(["", *map(str.strip, dialect.missing)], text.type))
    if na_words:
        missing = pc.or_(missing, pc.is_in(pc.ascii_lower(text), pa.array(NA_WORDS, text.type)))
    return pc.if_else(missing, pa.scalar(None, text.type), text)


def nan_as_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_nan(cells), None, cells) if pa.types.is_floating(cells.type) else cells


def matches(text: pa.Array, pattern: str) -> Array:
    """Flag the cells that match in full, in any letter case."""
    found = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(found.fill_null(False))


def try_cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        # A failing cast is slow, as it still visits every cell.
        if len(text) > _LONG_COLUMN:
            text.slice(0, _TRIED_FIRST).cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def are_one_pair(words: Collection[str]) -> bool:
    """Tell whether the words are one pair of truths: `F` is false beside `T`, not beside `M`."""
    folded = {word.casefold() for word in words}
    return any(folded <= set(pair) for pair in _TRUTH_PAIRS)


def ticks_a_second(kind: pa.DataType) -> int:
    """Return the resolution of a type of timestamps, times or durations, or of `date64`."""
    return 1000 ** ("s", "ms", "us", "ns").index(getattr(kind, "unit", "ms"))
