"""Measures chance with the holdout.

The original's people and the holdout's are a random deal of one population. So a generator that
memorised nothing matches both equally often, whatever the table is like.
"""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.derived import Derived
from samedist.core.likelihood import g_of_table
from samedist.count.encoded import RARE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.real_rows import RealRows, count_distinct, distinct_pairs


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
    owners: Array | None


class Deal:
    """Pools the two tables. Each distinct row counts once, however often it stands."""

    def __init__(self, workspace: Workspace, original: RealRows, holdout: RealRows) -> None:
        self._tables = original, holdout
        self._lone_labels = _lone_labels(workspace)
        self._hands = Derived(most=None if original.keeps_all else 1)

    def tilt(self, workspace: Workspace, encoded: Encoded, left_out: int) -> Tilt:
        hands = self._hands.get(left_out, lambda: [self._hand(k, left_out) for k in range(2)])
        count = len(encoded.shape.rows)
        matched, totals = [], []
        rows, people = np.zeros((2, count))
        for table, (weights, owners) in zip(self._tables, hands, strict=True):
            places = table.places(workspace, encoded, left_out)
            at = np.nonzero((places >= 0) & (weights[places] > 0))
            candidates, places = distinct_pairs(at[0], places[at])
            matched.append(np.bincount(candidates, weights[places], count))
            totals.append(max(weights.sum(dtype=float), 1e-300))
            rows += np.bincount(candidates, minlength=count)
            behind = places if owners is None else owners[places]
            people += count_distinct(candidates, behind, count)
        g = g_of_table(matched[0], totals[0] - matched[0], matched[1], totals[1] - matched[1])
        return Tilt(
            matched[0] / totals[0], matched[1] / totals[1], g * people / np.maximum(rows, 1)
        )

    def _hand(self, side: int, left_out: int) -> _Hand:
        table, other = self._tables[side], self._tables[1 - side]
        hashes, people = table.distinct(left_out)
        pooled = people.astype(np.int64) + other.people_with(hashes, left_out)
        weights = people / pooled * (pooled <= RARE)
        for column, rows in self._lone_labels[side].items():
            if column != left_out:
                weights[hashes.searchsorted(table.hashes(left_out)[rows])] = 0
        return _Hand(weights, table.owners(left_out) if table.entities else None)


def _lone_labels(workspace: Workspace) -> tuple[dict[int, Array], dict[int, Array]]:
    """List each table's rows, by column, whose label no other person of the original has.

    All labels that the original lacks have one code, so the holdout's rows with them are matched
    too easily. They are left out, and so are their like in the original.
    """
    original, holdout = workspace.original, workspace.holdout
    assert holdout
    ours, theirs = {}, {}
    for j in (j for j, column in enumerate(original.columns) if column.labels):
        values, held_out = original.in_row_order(j), holdout.values[j]
        labels, codes, people = np.unique(values, return_inverse=True, return_counts=True)
        if len(unknown := np.flatnonzero(~np.isin(held_out, labels) & ~np.isnan(held_out))):
            if original.entity:
                people = original.entity.entities.holding(codes, len(labels))
            ours[j] = np.flatnonzero((people[codes] == 1) & ~np.isnan(values))
            theirs[j] = unknown
    return ours, theirs
