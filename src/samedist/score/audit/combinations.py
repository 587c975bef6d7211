"""Finds the few columns in which a candidate has real people's values together."""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.count.encoded import RARE
from samedist.score.audit.intervals import Excess
from samedist.score.audit.keys import KEY_BITS, Keys
from samedist.score.audit.people import EVERYONE, RealPeople

# So many sets of columns are grown by one column at a time,
GROWN = 4
# up to so many columns.
LONGEST = 6
# The search counts keys in a table of at least so many slots for each row.
SLOTS_A_ROW = 2


class Matches(NamedTuple):
    """How much more often the candidate has the seen people's values in all these columns."""

    columns: tuple[int, ...]
    of_rare: Excess  # values that few real people share
    of_unique: Excess


class Combinations:
    """Holds one candidate's exact values against the real people's, in sets of columns."""

    def __init__(self, real: RealPeople, candidate: Keys) -> None:
        people = real.matched
        self._people = people
        self._real = real.keys
        self._candidate = candidate
        # Repeats of a row stay together, so the choice of columns knows nothing of the other half.
        self._is_ranked = np.empty(len(people.is_seen), bool)
        for side in (people.is_seen, ~people.is_seen):
            self._is_ranked[side] = np.unique(people.twins[side], return_inverse=True)[1] % 2
        self._rows = np.flatnonzero(self._is_ranked[people.people])
        is_seen = people.is_seen[people.people[self._rows]]
        self._weights = np.where(is_seen, 1 / is_seen.sum(), -1 / (~is_seen).sum())

    def searched(self, columns: list[int]) -> Matches:
        """Choose among these columns on half of the people, and test the choice on the others."""
        leads = self._leads([()], columns)
        finalists = _best(leads)
        for length in range(2, min(LONGEST, len(columns)) + 1):
            # Columns that were copied together need not stand out alone, so all pairs are tried.
            leads = self._leads(list(leads) if length == 2 else _best(leads), columns)
            finalists += _best(leads)

        def sureness(chosen: tuple[int, ...]) -> float:
            found = self._excess(self._sharing(chosen), RARE, self._is_ranked)
            return found.value / found.chance_error

        return self.matches(max(finalists, key=sureness), ~self._is_ranked)

    def matches(self, columns: tuple[int, ...], among: Array | slice = EVERYONE) -> Matches:
        sharing = self._sharing(columns)
        return Matches(columns, *(self._excess(sharing, most, among) for most in (RARE, 1)))

    def _excess(self, sharing: Array, most: int, among: Array | slice) -> Excess:
        is_found = (sharing > 0) & (sharing <= most)
        return self._people.excess(self._people.by_person(is_found), among)

    def _sharing(self, columns: tuple[int, ...]) -> Array:
        """Count the people who have each real row's values, or give 0 if the candidate does not."""
        keys = self._real.together(columns).astype(np.uint64)
        # One sort orders by key and then by row, so a person's rows stay together.
        packed = np.sort(keys << KEY_BITS | np.arange(len(keys), dtype=np.uint64))
        keys = (packed >> KEY_BITS).astype(np.uint32)
        rows = packed.astype(np.uint32)
        is_new_key = np.append(True, keys[1:] != keys[:-1])
        is_new_person = np.diff(self._people.people[rows], prepend=-1) != 0
        places = np.cumsum(is_new_key) - 1
        held = np.sort(self._candidate.together(columns))
        is_held = held.take(held.searchsorted(keys), mode="clip") == keys
        sharing = np.empty(len(rows), int)
        sharing[rows] = is_held * np.bincount(places[is_new_key | is_new_person])[places]
        return sharing

    def _leads(
        self, stems: list[tuple[int, ...]], columns: list[int]
    ) -> dict[tuple[int, ...], float]:
        """Add each column to each stem, and measure how far the seen people lead in that set."""
        leads: dict[tuple[int, ...], float] = {}
        for stem in stems:
            ours, theirs = (k.together(stem) if stem else 0 for k in (self._real, self._candidate))
            for j in columns:
                if j not in stem and (grown := tuple(sorted((*stem, j)))) not in leads:
                    real = (ours + self._real[j])[self._rows]
                    leads[grown] = self._lead(real, theirs + self._candidate[j])
        return leads

    def _lead(self, real: Array, candidate: Array) -> float:
        """Score each real row by the candidate's share of the rows with its key.

        Unlike a mere match, that still tells where a large candidate has every key.
        """
        bits = min(KEY_BITS, (SLOTS_A_ROW * (len(real) + len(candidate))).bit_length())
        slots = (real >> (KEY_BITS - bits)).astype(np.intp)
        ours, theirs = (_counts(keys, bits).take(slots) for keys in (real, candidate))
        scores = theirs / (theirs + ours * (len(candidate) / len(real)))
        return float((scores * self._weights).sum() / (scores.std() or 1))  # @ would wake BLAS


def _counts(keys: Array, bits: int) -> Array:
    """Count keys by their first bits, in half the memory that bincount would take."""
    counts = np.zeros(1 << bits, np.uint32)
    np.add.at(counts, (keys >> (KEY_BITS - bits)).astype(np.intp), np.uint32(1))
    return counts


def _best(leads: dict[tuple[int, ...], float]) -> list[tuple[int, ...]]:
    return sorted(leads, key=lambda columns: -round(leads[columns], 9))[:GROWN]
