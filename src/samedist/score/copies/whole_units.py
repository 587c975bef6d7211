"""Finds the units that have all the rows of one real unit, though each row alone may be common.

A basket of ten everyday items can be one person's alone.
"""

from typing import NamedTuple

import numpy as np

from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.hashing import mixed
from samedist.count.encoded import RARE
from samedist.score.copies import chance


class UnitCopies(NamedTuple):
    rows: Array
    original_rows: Array  # by those: one of the real unit's
    share: float  # of the rows
    chance: float


class RealUnits(NamedTuple):
    """A real table's distinct units of several rows."""

    hashes: Array  # ascending
    counts: Array
    rows: Array  # one of each

    @classmethod
    def of(cls, row_hashes: Array, units: Units) -> "RealUnits":
        several, hashes = _unit_hashes(row_hashes, units)
        distinct, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
        row_of_unit = np.empty(len(units), np.int64)
        row_of_unit[units.of_row[::-1]] = np.arange(units.rows)[::-1]
        return cls(distinct, counts, row_of_unit[several[firsts]])

    def copies_in(self, row_hashes: Array, units: Units) -> UnitCopies | None:
        """Test a candidate's units as its rows are tested across the tables."""
        several, hashes = _unit_hashes(row_hashes, units)
        if not len(hashes) or not len(self.hashes):
            return None
        distinct, of_unit, here = np.unique(hashes, return_inverse=True, return_counts=True)
        places = self.hashes[:-1].searchsorted(distinct)
        there = self.counts[places] * (self.hashes[places] == distinct)
        is_match = ((there > 0) & (there <= RARE))[of_unit]
        usual = chance.Chance(self.counts.sum(), chance.by_count(self.counts), 0, 0)
        joint = chance.joint_counts(there, here)
        matches = int(is_match.sum())
        explained = chance.explained_share(matches, len(hashes), usual, joint, trusts_twins=False)
        if explained is None:
            return None
        sources = np.full(len(units), -1)
        sources[several[is_match]] = self.rows[places[of_unit[is_match]]]
        rows = np.flatnonzero(sources[units.of_row] >= 0)
        share = len(rows) / units.rows
        by_chance = share * explained * len(hashes) / matches
        return UnitCopies(rows, sources[units.of_row[rows]], share, by_chance)


def _unit_hashes(row_hashes: Array, units: Units) -> tuple[Array, Array]:
    """Return the units that have several rows, and a hash of each one's rows in any order."""
    sums = np.zeros(len(units), np.uint64)
    # A row's hash is the sum of its cells', so unmixed, two rows could trade cells unseen.
    np.add.at(sums, units.of_row, mixed(row_hashes[: units.rows].copy(), np.zeros(1)))
    several = np.flatnonzero(units.sizes > 1)
    return several, sums[several]
