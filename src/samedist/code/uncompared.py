"""Reads the columns that are not compared, and finds those that nothing checks at all."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from samedist.code.identifiers import REASONS, Identifier, SharedValues, keys_of, pooled, units_of
from samedist.code.key_rules import KeyFaults
from samedist.code.matching import by_position
from samedist.code.original import Original
from samedist.code.units import Units
from samedist.core.errors import InputError, quoted
from samedist.options.settings import Settings
from samedist.read.columns.keys import is_index_name
from samedist.read.declarations import IGNORED, Declaration
from samedist.read.kinds import NO_VALUES, ONLY_INFINITIES, type_column
from samedist.read.table import Table
from samedist.results.findings import Finding
from samedist.results.record import Skipped


@dataclass(frozen=True, eq=False)
class Uncompared:
    """What a candidate or the holdout has in the columns that the original skips."""

    original: Original
    table: Table
    settings: Settings

    def position(self, name: str) -> int | None:
        table = self.table
        if table.named:
            return table.by_name.find(name)
        data = [j for j in range(len(table.names)) if j not in table.index]
        return by_position(self.original, table.label, data).get(name)

    def cells(self, name: str) -> pa.ChunkedArray:
        position = self.position(name)
        assert position is not None
        return self.table.column(position)

    def units(self) -> Units:
        if self.original.units.are_rows:
            return Units(self.table.rows)
        return units_of(self.table, self.position(self.original.units.name), self.settings.missing)

    def shared_values(self, identifiers: list[Identifier], units: Units) -> dict[str, SharedValues]:
        """Match a candidate's values with those of the original's columns of identifiers."""
        return {
            known.name: known.shared(keys)
            for known, position in self._located(identifiers)
            if (keys := keys_of(self.table, position, self.settings.missing, units))
        }

    def identifiers(self, identifiers: list[Identifier], units: Units) -> list[Identifier]:
        """Read a real table's own values in those columns."""
        found = [
            replace(own, name=known.name, is_text=known.is_text)
            for known, position in self._located(identifiers)
            if (own := Identifier.of(self.table, position, self.settings.missing, units))
        ]
        return pooled(found)

    def _located(self, identifiers: list[Identifier]) -> Iterator[tuple[Identifier, int]]:
        for known in identifiers:
            if (position := self.position(known.name)) is not None:
                yield known, position

    def key_faults(self) -> dict[tuple[str, ...], KeyFaults]:
        found = {}
        for names in dict.fromkeys(rule.columns for rule in self.original.key_rules):
            positions = [j for j in map(self.position, names) if j is not None]
            if len(positions) == len(names):
                found[names] = KeyFaults.of(self.table, positions, self.settings.missing)
        return found

    def unread(self) -> Iterator[Finding]:
        """Tell of the columns that are `never_read`, if it holds something in them."""
        for skip in never_read(self.original):
            if (position := self.position(skip.name)) is not None and not self._is_blank(position):
                yield _unchecked(skip.name, f"that is skipped in the original ({skip.reason})")

    def _is_blank(self, position: int) -> bool:
        try:
            typed = type_column(self.table, position, Declaration(), self.settings)
        except InputError:
            return False
        return typed in (NO_VALUES, ONLY_INFINITIES)


def lacked_by_original(name: str) -> Finding:
    return _unchecked(name.strip(), "that the original lacks")


def never_read(original: Original) -> list[Skipped]:
    """Return its columns that are neither compared, nor tested as keys, nor left out by choice."""
    skipped = (skip for skip in original.skipped if skip.reason not in (*REASONS, IGNORED))
    return [skip for skip in skipped if not is_index_name(skip.name)]


def _unchecked(name: str, which: str) -> Finding:
    text = (
        f"It has a column {quoted(name)} {which}, so nothing has checked it. Remove it or, if it "
        f"is safe to release, give --ignore {shlex.quote(name)}."
    )
    return Finding("unchecked_column", None, text, (name,), fails=True)
