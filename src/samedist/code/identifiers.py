"""Columns that name people, and whose real values must not turn up in a candidate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samedist.code.texts import RareRuns
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.thresholds import STOCK_TEXT_PEOPLE
from samedist.read.columns.cells import Dialect, Distinct, is_comparable, is_instant, plain, tidy
from samedist.read.columns.column import comparable_cells, naming
from samedist.read.columns.keys import NUMBERED, are_unguessable, keys_within
from samedist.read.declarations import ENTITY, FREE_TEXT, IDENTIFIER, INDEX, PERSONAL_DATA
from samedist.read.table import Table

# The reasons for skipping a column that make it one.
REASONS = (IDENTIFIER, PERSONAL_DATA, INDEX, ENTITY, FREE_TEXT)
# A number is as likely to be real by chance as those so many steps beside it.
_NEIGHBOURS = np.array([-3, -2, -1, 1, 2, 3])
_LARGEST_STEP = 1000
_DENSE = 10


class Secrets(NamedTuple):
    """Values that chance could not give, without what a disguise changes."""

    values: pa.Array
    rows: Array  # one that holds each

    @classmethod
    def joined(cls, parts: list["Secrets"]) -> "Secrets":
        values, rows = zip(*parts, strict=True)
        return cls(pa.concat_arrays(values), np.concatenate(rows))

    def row_of(self, values: pa.Array) -> Array:
        """Return a row that holds each value, or -1."""
        if not len(self.rows) or not len(values):
            return np.full(len(values), -1)
        places = pc.index_in(values, value_set=self.values).fill_null(-1).to_numpy()
        return np.append(self.rows, -1)[places]


class Keys(NamedTuple):
    """One table's column of identifiers. Arrays are by distinct value, but for `of_row`."""

    values: pa.Array  # without what a disguise changes
    counts: Array  # of the units that have it
    of_row: Array  # the place of its value, or their number if it is empty
    in_texts: Secrets  # the addresses and UUIDs that stand among other words
    texts: Distinct  # as they were written

    @property
    def text(self) -> pa.ChunkedArray:
        """Each row's value, as it was written."""
        values = self.texts.values
        index = self.texts.index
        return pa.chunked_array([values.take(pa.array(index, mask=index == len(values)))])


class SharedValues(NamedTuple):
    """A candidate's column of identifiers, beside a real table's. Arrays are by distinct value."""

    keys: Keys  # the candidate's
    original_counts: Array  # 0 for a value that the real table lacks
    original_rows: Array  # the first there
    is_leak: Array  # it is, or holds, one of the real table's secrets
    floor: float  # the share that numbers would match by chance

    @property
    def counts(self) -> Array:
        return self.keys.counts

    @property
    def values(self) -> Array:
        """By row: its place among the distinct values, or their number if it is empty."""
        return self.keys.of_row


class _Numbering(NamedTuple):
    prefix: str
    ascending: Array
    step: int


@dataclass(frozen=True, eq=False)
class Prose:
    """One or more of a real table's columns of free text."""

    columns: list[Keys]
    units: Units

    @cached_property
    def people_a_text(self) -> float:
        """How many have the usual text. That is several where a join repeats rows."""
        return float(np.median(np.concatenate([keys.counts for keys in self.columns])))

    @cached_property
    def runs(self) -> RareRuns:
        """The runs of words that one person alone has. A text of several counts for the first."""
        texts = []
        owners = []
        for keys in self.columns:
            owners.append(_least_by_value(keys.of_row, len(keys.values), self.units.of_row))
            texts += keys.text.take(_first_rows(keys.of_row, len(keys.values))).chunks
        is_common = np.concatenate([keys.counts > STOCK_TEXT_PEOPLE for keys in self.columns])
        return RareRuns.of(pa.chunked_array(texts), np.concatenate(owners), is_common)


@dataclass(frozen=True, eq=False)
class Identifier:
    """A real table's column of identifiers. Arrays are by distinct value."""

    name: str
    first_rows: Array
    secrets: Secrets  # of this column or, once they are `pooled`, of the whole table
    numbering: _Numbering | None  # if all are integers, after one prefix
    is_personal: bool  # a value names one person, however often it stands
    keys: Keys
    units: Units
    is_text: bool = False  # it is free text, so a part of a value may name someone too
    # Once they are `pooled`: the free text of this column, and of the whole table.
    prose: Prose | None = None
    all_prose: Prose | None = None

    @property
    def values(self) -> pa.Array:
        return self.keys.values

    @property
    def counts(self) -> Array:
        return self.keys.counts

    @property
    def is_counted_off(self) -> bool:
        """Whether it holds so many of the numbers in its range that chance would match any."""
        if not (numbering := self.numbering):
            return False
        return bool(np.ptp(numbering.ascending) / numbering.step < _DENSE * len(self.values))

    @classmethod
    def of(
        cls, table: Table, position: int, missing: tuple[str, ...], units: Units
    ) -> "Identifier | None":
        """Read a real table's column, unless it holds nothing to compare."""
        with naming(table, table.names[position]):
            texts = _texts(plain(table.column(position)), missing)
        if texts is None:
            return None
        keys = _keys(texts, units)
        first_rows = _first_rows(keys.of_row, len(keys.values))
        is_unguessable = are_unguessable(texts.values.take(texts.index[first_rows]))
        whole = Secrets(keys.values.filter(is_unguessable), first_rows[is_unguessable])
        return cls(
            table.names[position].strip(),
            first_rows,
            Secrets.joined([whole, keys.in_texts]),
            _numbering(keys.values),
            bool(2 * is_unguessable.sum() > len(is_unguessable)),
            keys,
            units,
        )

    def counted_by(self, units: Units) -> "Identifier":
        """Return it for rows that belong to these units."""
        counts = units.holding(self.keys.of_row, len(self.values))
        return replace(self, keys=self.keys._replace(counts=counts), units=units)

    def shared(self, keys: Keys) -> SharedValues:
        """Find a candidate's values among these."""
        places = pc.index_in(keys.values, value_set=self.values).fill_null(-1).to_numpy()
        floor = 0.0
        if self.numbering:
            prefix, ascending, step = self.numbering
            numbers, is_alike = _numbers(keys.values, prefix)
            beside = np.isin(numbers + step * _NEIGHBOURS[:, None], ascending).mean(axis=0)
            floor = float(np.average(beside * is_alike, weights=keys.counts))
        there = np.append(self.counts, 0)[places]
        first_rows = np.append(self.first_rows, 0)[places]
        sources = self.secrets.row_of(keys.values)
        of_words = self.secrets.row_of(keys.in_texts.values)
        sources[keys.of_row[keys.in_texts.rows[of_words >= 0]]] = of_words[of_words >= 0]
        first_rows = np.where(sources < 0, first_rows, sources)
        return SharedValues(keys, there, first_rows, sources >= 0, floor)


def pooled(identifiers: list[Identifier]) -> list[Identifier]:
    """Give each of a table's columns the secrets and texts of all, so none can hide in another."""
    if not identifiers:
        return []
    secrets = Secrets.joined([known.secrets for known in identifiers])
    units = identifiers[0].units
    texts = {known.name: Prose([known.keys], units) for known in identifiers if known.is_text}
    all_prose = next(iter(texts.values()), None)
    if len(texts) > 1:
        all_prose = Prose([prose.columns[0] for prose in texts.values()], units)
    return [
        replace(known, secrets=secrets, prose=texts.get(known.name), all_prose=all_prose)
        for known in identifiers
    ]


def keys_of(
    table: Table, position: int, missing: tuple[str, ...], units: Units, rows: Array | None = None
) -> Keys | None:
    """Read a candidate's column of identifiers, or the `rows` that are marked, unless it is empty.

    Raises InputError for one of a type that could hide real values, such as lists.
    """
    with comparable_cells(table, position) as cells:
        texts = _texts(cells if rows is None else pc.if_else(pa.array(rows), cells, None), missing)
    return None if texts is None else _keys(texts, units)


def units_of(table: Table, position: int | None, missing: tuple[str, ...]) -> Units:
    """Number the units that a column names. A row that names none is one of its own."""
    ranks = np.full(table.rows, np.nan) if position is None else ranks_of(table, position, missing)
    of_row = np.nan_to_num(ranks, nan=-1).astype(np.int64)
    unnamed = np.flatnonzero(of_row < 0)
    of_row[unnamed] = of_row.max() + 1 + np.arange(len(unnamed))
    return Units.of(of_row)


def ranks_of(table: Table, position: int, missing: tuple[str, ...]) -> Array:
    """Return each cell's place among its column's distinct texts, or NaN where it is empty."""
    with comparable_cells(table, position) as cells:
        stored = Distinct.of(cells)
        texts = Distinct.of(_tidy_text(stored.values, missing))
    ranks = np.argsort(pc.sort_indices(texts.values).to_numpy()).astype(float)
    return stored.by_row(texts.by_row(ranks))


def _keys(texts: Distinct, units: Units) -> Keys:
    folded = Distinct.of(_folded(pa.chunked_array([texts.values])))
    of_row = texts.by_row(folded.index, len(folded.values))
    words, places = keys_within(texts.values)
    rows = _first_rows(texts.index, len(texts.values))[places] if len(places) else places
    counts = units.holding(of_row, len(folded.values))
    return Keys(folded.values, counts, of_row, Secrets(_folded(words), rows), texts)


def _first_rows(of_row: Array, count: int) -> Array:
    """Return the first row of each of so many values, from each row's."""
    return _least_by_value(of_row, count, np.arange(len(of_row)))


def _least_by_value(of_row: Array, count: int, numbers: Array) -> Array:
    """Return the least of each value's rows' numbers, which are under the count of rows."""
    least = np.full(count + 1, len(of_row))
    np.minimum.at(least, of_row, numbers)
    return least[:count]


def _texts(cells: pa.ChunkedArray, missing: tuple[str, ...]) -> Distinct | None:
    """Spell each distinct cell, with null for those that name nobody, or None if that is all."""
    if not is_comparable(cells) or is_instant(cells):
        return None
    stored = Distinct.of(cells)
    values = stored.values
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        is_integer = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
        values = pa.array(np.where(is_integer, numbers, 0).astype(np.int64), mask=~is_integer)
    texts = _tidy_text(values, missing).combine_chunks()
    return Distinct(texts, stored.index) if texts.null_count < len(texts) else None


def _tidy_text(values: pa.Array, missing: tuple[str, ...]) -> pa.ChunkedArray:
    text = pa.chunked_array([values.cast(pa.large_string())])
    return (
        text if pa.types.is_integer(values.type) and not missing else tidy(text, Dialect(missing))
    )


def _folded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Drop what a careless disguise changes: case, spaces, punctuation and leading zeros."""
    if pc.all(pc.ascii_is_decimal(text)).as_py():
        digits = pc.ascii_ltrim(text, "0")
        return pc.ascii_lpad(digits, 1, "0")
    text = _rewritten(pc.utf8_lower(text), r"^(-?\d+)\.0$", r"\1")
    text = pc.replace_substring(text, " ", "")  # which the pattern does too, but slowly in prose
    if not pc.all(pc.ascii_is_alnum(text)).as_py():
        text = pc.replace_substring_regex(text, r"^urn:uuid:|[^\pL\pN]+", "")
    return _rewritten(text, r"^(\D*)0+(\d+)$", r"\1\2")


def _rewritten(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace a pattern that seldom occurs. Looking for it is several times faster."""
    is_there = pc.any(pc.match_substring_regex(text, pattern)).as_py()
    return pc.replace_substring_regex(text, pattern, replacement) if is_there else text


def _numbering(values: pa.Array) -> _Numbering | None:
    if not len(values) or (first := pc.extract_regex(values[:1], NUMBERED)).null_count:
        return None
    prefix = first.field("prefix")[0].as_py()
    numbers, is_alike = _numbers(values, prefix)
    if not is_alike.all():
        return None
    step = int(np.gcd.reduce(numbers - numbers[0]))
    return _Numbering(prefix, np.sort(numbers), step if 0 < step <= _LARGEST_STEP else 1)


def _numbers(values: pa.Array, prefix: str) -> tuple[Array, Array]:
    """Return the number after the prefix, or 0, and whether each value is of that form."""
    digits = pc.utf8_slice_codeunits(values, len(prefix))
    is_alike = pc.and_(pc.starts_with(values, prefix), pc.ascii_is_decimal(digits))
    is_alike = pc.and_(is_alike, pc.less_equal(pc.binary_length(digits), 18))
    numbers = pc.if_else(is_alike, digits, "0").cast(pa.int64()).to_numpy()
    return numbers, is_alike.to_numpy(zero_copy_only=False)
