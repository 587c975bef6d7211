"""Rows that equal a rare real row: in every column, or in all but one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, count_distinct
from samedist.core.likelihood import CRITICAL_G
from samedist.core.thresholds import (
    COPY_FLOOR_TRIES,
    DROPPABLE_CHANCE_SHARE,
    FEWEST_MATCHES,
    INEXCUSABLE_REAL_SHARE,
    INEXCUSABLE_TIMES_FLOOR,
    LEAST_ADDED_COPIES,
    SURE_MATCH_P,
)
from samedist.count.encoded import MOST_IN_CANDIDATE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies import chance
from samedist.score.copies.chance import Chance
from samedist.score.copies.deal import Tilt
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows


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
        """Tell whether they are enough beyond the exact ones to be told apart."""
        return self.excess > (exact.excess + LEAST_ADDED_COPIES if exact.excess else 0)

    def can_be_dropped(self, exact: "Matches") -> bool:
        """Tell whether nearly all are copies, of those that are not among the exact ones."""
        found = 0.0 if self.left_out == EVERY_COLUMN else exact.share
        return self.chance * (1 - found) < DROPPABLE_CHANCE_SHARE * (self.share - found)


class Yardstick(NamedTuple):
    """The other real table, as one batch matches it."""

    tilt: Callable[[int], Tilt]  # by comparison
    chances: dict[int, Chance]
    is_sound: bool  # it is large enough, and of other people, so it can excuse matches too
    is_original: bool


class _Count(NamedTuple):
    """One candidate's matches in one comparison, before they are judged."""

    left_out: int
    matches: int
    rows: int
    critical: float  # G
    joint: Array | None  # as `multiplicities` gives it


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
        for some in [list(self.chances)] if self.table.keeps_all else [[j] for j in self.chances]:
            self._judge(workspace, encoded, some, other, found)
        return found

    def would_find_itself(self) -> bool:
        """Tell whether a verbatim copy of the table is beyond chance, with no holdout."""
        usual = self.chances[EVERY_COLUMN]
        joint = np.eye(len(usual.by_count), MOST_IN_CANDIDATE + 1) * usual.by_count[:, None]
        critical = CRITICAL_G * max(1, usual.rare_rows / len(self.table.units))
        explained = chance.explained_share(usual.rare_rows, self.table.rows, usual, joint, critical)
        return explained is not None

    def _judge(
        self,
        workspace: Workspace,
        encoded: Encoded,
        comparisons: list[int],
        other: Yardstick | None,
        found: list[list[Matches]],
    ) -> None:
        """Add some comparisons to each candidate's matches. Arrays are [comparison, candidate]."""
        ops = workspace.backend.rows
        rows = encoded.shape.rows
        index = self.table.index(workspace, comparisons)
        counts = ops.matches(encoded, index, False).counts
        is_partial = np.array(comparisons)[:, None] != EVERY_COLUMN
        # Trying each column in turn gives chance so many more tries.
        criticals = CRITICAL_G + 2 * math.log(len(self.chances)) * is_partial
        floors = np.array([[self.chances[j].floor] for j in comparisons])
        unrelated = np.array([[self.chances[j].unrelated] for j in comparisons])
        # A column is worth leaving out only where that adds matches.
        exact = np.array([matches[0].rows for matches in found]) if is_partial[0] else counts[0]
        is_new = (counts > exact) | ~is_partial
        is_open = is_new & chance.is_over_floor(counts, rows, floors, criticals, COPY_FLOOR_TRIES)
        # A generator that only reuses each column's values also matches its own people more.
        is_dealt = is_new & chance.is_over_floor(counts, rows, unrelated, criticals, 1)
        if other and other.is_original:  # matches within chance can still show the original's gaps
            is_dealt |= is_new & (counts >= FEWEST_MATCHES)
        wanted = np.nonzero(is_open & (counts >= FEWEST_MATCHES))
        joints = {}
        if len(wanted[0]):
            tables = ops.multiplicities(encoded, index, wanted[0], wanted[1])
            joints = dict(zip(zip(*wanted, strict=True), tables, strict=True))
        for k, left_out in enumerate(comparisons):
            usual = self.chances[left_out]
            critical = float(criticals[k, 0])
            tilt = other.tilt(left_out) if other and is_dealt[k].any() else None
            crowding = np.ones(len(rows))
            if is_open[k].any() and not self.table.units.are_rows:
                crowding = counts[k] / self._units_matched(workspace, encoded, left_out)
            for i in np.flatnonzero(is_new[k]).tolist():
                its_critical = critical * crowding[i]
                joint = joints.get((k, i))
                count = _Count(left_out, int(counts[k, i]), int(rows[i]), its_critical, joint)
                explained = self._explained(count, other) if is_open[k, i] else None
                # Real people are now and then entered twice, so one match accuses no holdout.
                is_sure = count.rows * usual.coincidence < SURE_MATCH_P and count.matches
                if explained is None and is_sure and not workspace.scores_holdout:
                    explained = 0.0
                matches = _beside_chance(count, usual, explained)
                if other and tilt and is_dealt[k, i]:
                    its_tilt = Tilt(*(values[i] for values in tilt))
                    matches = _measured(matches, count.rows, usual, its_tilt, critical, other)
                found[i].append(matches)

    def _explained(self, count: _Count, other: Yardstick | None) -> float | None:
        """Judge by this table alone. With a holdout, that is only for a copier of both tables."""
        left_out, matches, rows, critical, joint = count
        usual = self.chances[left_out]
        trusts_twins = True
        if other and other.is_sound and matches < INEXCUSABLE_REAL_SHARE * rows:
            trusts_twins = not usual.twins and not other.chances.get(left_out, usual).twins
            if not usual.twins and matches < INEXCUSABLE_TIMES_FLOOR * usual.floor * rows:
                return None
        return chance.explained_share(matches, rows, usual, joint, critical, trusts_twins)

    def _units_matched(self, workspace: Workspace, encoded: Encoded, left_out: int) -> Array:
        """Count the real units behind each candidate's matches, and at least 1."""
        places = self.table.places(workspace, encoded, left_out)
        at = np.nonzero(places >= 0)
        owners = self.table.owners(left_out)[places[at]]
        return count_distinct(at[0], owners, len(places)).clip(min=1)


def _beside_chance(count: _Count, usual: Chance, explained: float | None) -> Matches:
    """Return the matches, with the share that fresh rows would give."""
    share = count.matches / count.rows
    fresh = usual.share if explained is None or usual.share < share else explained
    excess = chance.excess(share, explained)
    return Matches(count.left_out, count.matches, share, min(fresh, 1), excess)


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
