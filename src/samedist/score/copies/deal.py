"""Measures chance with the holdout.

The original's people and the holdout's are a random deal of one population. So a generator that
memorised nothing matches both equally often, whatever the table is like.
"""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, count_distinct, distinct_pairs
from samedist.core.cache import Cache
from samedist.core.likelihood import g_of_table
from samedist.count.encoded import RARE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.real_rows import RealRows


class Tilt(NamedTuple):
    """By candidate: the share of each real table's rare rows that it has, and G for their gap."""

    ours: Array
    theirs: Array
    g: Array

    def reversed(self) -> "Tilt":
        return Tilt(self.theirs, self.ours, self.g)


class _Hand(NamedTuple):
    """One real table's distinct rows, in one comparison."""

    weights: Array  # the table's share of the people who have each, or 0 if that is not rare
    owners: Array


class Deal:
    """Pools the two tables. Each distinct row counts once, however often it stands."""

    def __init__(self, workspace: Workspace, original: RealRows, holdout: RealRows) -> None:
        self._tables = original, holdout
        self._lone_labels = _lone_labels(workspace)
        self._hands = Cache(most=None if original.keeps_all else 1)

    def tilt(self, workspace: Workspace, encoded: Encoded, left_out: int) -> Tilt:
        """Measure how much more each candidate matches the original than the holdout."""
        hands = self._hands.get(left_out, lambda: [self._hand(k, left_out) for k in range(2)])
        count = len(encoded.shape.rows)
        matched = []
        rows = np.zeros(count)
        people = np.zeros(count)
        for table, (weights, owners) in zip(self._tables, hands, strict=True):
            places = table.places(workspace, encoded, left_out)
            at = np.nonzero((places >= 0) & (weights[places] > 0))
            candidates, places = distinct_pairs(at[0], places[at])
            matched.append(np.bincount(candidates, weights[places], count))
            rows += np.bincount(candidates, minlength=count)
            people += count_distinct(candidates, owners[places], count)
        ours, theirs = matched
        our_total, their_total = (max(hand.weights.sum(dtype=float), 1e-300) for hand in hands)
        g = g_of_table(ours, our_total - ours, theirs, their_total - theirs)
        # One person's rows are one piece of evidence.
        return Tilt(ours / our_total, theirs / their_total, g * people / np.maximum(rows, 1))

    def _hand(self, side: int, left_out: int) -> _Hand:
        table = self._tables[side]
        other = self._tables[1 - side]
        hashes, people = table.distinct(left_out)
        pooled = people.astype(np.int64) + other.people_with(hashes, left_out)
        weights = people / pooled * (pooled <= RARE)
        for column, rows in self._lone_labels[side].items():
            if column != left_out:
                weights[hashes.searchsorted(table.hashes(left_out)[rows])] = 0
        return _Hand(weights, table.owners(left_out))


def _lone_labels(workspace: Workspace) -> tuple[dict[int, Array], dict[int, Array]]:
    """List each table's rows, by column, whose label no other person of the original has.

    All labels that the original lacks have one code, so the holdout's rows with them are matched
    too easily. They are left out, and so are their like in the original.
    """
    original = workspace.original
    assert workspace.holdout
    ours = {}
    theirs = {}
    for j, column in enumerate(original.columns):
        if not column.labels:
            continue
        values = original.in_row_order(j)
        held_out = workspace.holdout.values[j]
        unknown = np.flatnonzero(~np.isin(held_out, np.unique(values)) & ~np.isnan(held_out))
        if len(unknown):
            labels, _, people = original.units.holders(values)
            ours[j] = np.flatnonzero(np.isin(values, labels[people == 1]))
            theirs[j] = unknown
    return ours, theirs
