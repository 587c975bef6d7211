"""Rows that equal a rare real row: in every column, or in all but one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.likelihood import CRITICAL_G
from samedist.count.encoded import MOST_IN_CANDIDATE, DistinctRows, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies import chance
from samedist.score.copies.chance import Chance
from samedist.score.copies.deal import Tilt
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows, count_distinct

# A holdout excuses no candidate that has this share of real rows: it may copy both tables.
INEXCUSABLE = 0.5
# Nor one with so many times the floor, of a table without twins.
FAR_OVER_FLOOR = 10
# A kind of copy is told apart where it adds this much to the share of a narrower one.
WORTH_TELLING = 0.02


class Matches(NamedTuple):
    """What one comparison found in one candidate."""

    left_out: int
    rows: int
    share: float
    chance: float
    excess: float
    # The other real table's people are matched less often than chance gives: rows were dropped.
    has_gaps: bool = False
    is_measured: bool = False  # the other real table gave `chance`

    def adds_copies_to(self, exact: "Matches") -> bool:
        return self.excess > (exact.excess and exact.excess + WORTH_TELLING)

    def can_be_dropped(self, exact: "Matches") -> bool:
        """Tell whether nearly all are copies, of those that are not among the exact ones."""
        found = 0.0 if self.left_out == EVERY_COLUMN else exact.share
        return self.chance * (1 - found) < chance.MOST_BY_CHANCE * (self.share - found)


class Yardstick(NamedTuple):
    """The other real table, as one batch matches it."""

    tilt: Callable[[int], Tilt]  # by comparison
    chances: dict[int, Chance]
    is_sound: bool  # it is large enough, and of other people, so it can excuse matches too
    is_original: bool


@dataclass(frozen=True)
class ExactSearch:
    """Holds candidates against one real table."""

    table: RealRows
    chances: dict[int, Chance]  # by comparison

    def search(
        self, workspace: Workspace, encoded: Encoded, other: Yardstick | None
    ) -> list[list[Matches]]:
        """Return each candidate's exact matches, and those of each comparison that has more."""
        found: list[list[Matches]] = [[] for _ in encoded.shape.rows]
        for comparisons, index in self.table.indexes(workspace, list(self.chances)):
            self._judge(workspace, encoded, comparisons, index, other, found)
        return found

    def would_find_itself(self) -> bool:
        """Tell whether a verbatim copy of the table is beyond chance, with no holdout."""
        table, usual = self.table, self.chances[EVERY_COLUMN]
        rare = table.rare_rows
        joint = np.eye(len(usual.by_count), MOST_IN_CANDIDATE + 1) * usual.by_count[:, None]
        critical = CRITICAL_G * (max(1, rare / len(table.entities)) if table.entities else 1)
        return chance.explained_share(rare, table.rows, usual, joint, critical) is not None

    def _judge(
        self,
        workspace: Workspace,
        encoded: Encoded,
        comparisons: list[int],
        index: DistinctRows,
        other: Yardstick | None,
        found: list[list[Matches]],
    ) -> None:
        """Add some comparisons to each candidate's matches."""
        ops, rows = workspace.backend.rows, encoded.shape.rows
        counts = ops.matches(encoded, index, False).counts
        is_partial = np.array(comparisons)[:, None] != EVERY_COLUMN
        # Trying each column in turn gives chance so many more tries.
        criticals = CRITICAL_G + 2 * math.log(len(self.chances)) * is_partial
        floors = np.array([[self.chances[j].floor] for j in comparisons])
        unrelated = np.array([[self.chances[j].unrelated] for j in comparisons])
        # A column is worth leaving out only where that adds matches.
        exact = np.array([matches[0].rows for matches in found]) if is_partial[0] else counts[0]
        is_new = (counts > exact) | ~is_partial
        is_open = is_new & chance.is_over_floor(counts, rows, floors, criticals, chance.FLOOR_TRIES)
        # A generator that only reuses each column's values also matches its own people more.
        is_dealt = is_new & chance.is_over_floor(counts, rows, unrelated, criticals, 1)
        if other and other.is_original:  # matches within chance can still show the original's gaps
            is_dealt |= is_new & (counts >= chance.FEWEST_ACROSS)
        wanted, joint = np.nonzero(is_open & (counts >= chance.FEWEST_ACROSS)), {}
        if len(wanted[0]):
            tables = ops.multiplicities(encoded, index, wanted[0], wanted[1])
            joint = dict(zip(zip(*wanted, strict=True), tables, strict=True))
        for k, left_out in enumerate(comparisons):
            usual, critical = self.chances[left_out], float(criticals[k, 0])
            tilt = other.tilt(left_out) if other and is_dealt[k].any() else None
            crowding = np.ones(len(rows))
            if self.table.entities and is_open[k].any():
                crowding = counts[k] / self._entities_behind(workspace, encoded, left_out)
            for i in np.flatnonzero(is_new[k]).tolist():
                count, m, explained = int(counts[k, i]), int(rows[i]), None
                if is_open[k, i]:
                    evidence = count, m, joint.get((k, i)), critical * crowding[i]
                    explained = self._explained(left_out, other, *evidence)
                told = usual.share if explained is None or usual.share < count / m else explained
                excess = chance.excess(count / m, explained)
                matches = Matches(left_out, count, count / m, min(told, 1), excess)
                if other and tilt and is_dealt[k, i]:
                    its_tilt = Tilt(*(values[i] for values in tilt))
                    matches = _measured(matches, m, usual, its_tilt, critical, other)
                found[i].append(matches)

    def _explained(
        self,
        left_out: int,
        other: Yardstick | None,
        count: int,
        rows: int,
        joint: Array | None,
        critical: float,
    ) -> float | None:
        """Judge by this table alone. With a holdout, that is only for a copier of both tables."""
        usual, trusts_twins = self.chances[left_out], True
        if other and other.is_sound and count < INEXCUSABLE * rows:
            trusts_twins = not usual.twins and not other.chances.get(left_out, usual).twins
            if not usual.twins and count < FAR_OVER_FLOOR * usual.floor * rows:
                return None
        return chance.explained_share(count, rows, usual, joint, critical, trusts_twins)

    def _entities_behind(self, workspace: Workspace, encoded: Encoded, left_out: int) -> Array:
        places = self.table.places(workspace, encoded, left_out)
        at = np.nonzero(places >= 0)
        owners = self.table.owners(left_out)[places[at]]
        return count_distinct(at[0], owners, len(places)).clip(min=1)


def _measured(
    matches: Matches, rows: int, usual: Chance, tilt: Tilt, critical: float, other: Yardstick
) -> Matches:
    """Judge one candidate's matches by how often the other real table's people are matched."""
    if matches.excess or not tilt.ours:
        return matches
    expected = min(max(usual.unrelated, float(matches.share * tilt.theirs / tilt.ours)), 1)
    measured = matches._replace(chance=expected, is_measured=True)
    if tilt.g <= critical:
        return measured if other.is_sound and tilt.theirs else matches
    if tilt.ours <= tilt.theirs:
        return matches
    if other.is_original and not chance.is_over_floor(matches.rows, rows, usual.share, critical, 1):
        return matches._replace(has_gaps=True)
    return measured._replace(excess=chance.excess(matches.share, expected))
