"""Judges whether rows have wider margins than chance gives.

A row's *margin* is its second smallest gap to a real table's rows, less its smallest.
"""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array, count_distinct
from samedist.core.likelihood import CRITICAL_G
from samedist.core.thresholds import (
    NEAR_CHANCE_SHARES,
    SURE_MARGIN_FACTOR,
    SURE_MARGIN_ODDS,
    UNMISTAKABLE_MARGIN_FACTOR,
)
from samedist.count.gaps import GAP_PER_BIT
from samedist.score.copies.chance import g_against_twins

# Without copies, the share that is reported is that over this threshold.
REPORTED = NEAR_CHANCE_SHARES.index(0.01)


class Margins(NamedTuple):
    """Some rows of a batch."""

    candidates: Array
    rows: Array
    margins: Array
    original_rows: Array  # the nearest
    people: Array  # whose those are

    def only(self, some: Array | slice) -> "Margins":
        return Margins(*(values[some] for values in self))


class Thresholds(NamedTuple):
    margins: Array
    twins: Array  # the real rows that are over each
    rows: int  # of how many

    @classmethod
    def of_sample(cls, real: Array, shuffled: Array) -> "Thresholds":
        """Take the margins that few real rows pass, and few rows of shuffled columns."""
        both = np.sort([real, shuffled])
        margins = both[:, _ranks(len(real))].max(axis=0)
        return cls(margins, (both[:, :, None] > margins).sum(axis=1).max(axis=0), len(real))

    def of_close_rows(self, real: Array, rows: int) -> "Thresholds":
        """Take higher ones for the close rows. Of each two real ones, only one finds the other."""
        ascending = np.sort(np.append(real, 0))
        margins = ascending[_ranks(len(ascending))].clip(min=self.margins[-1])
        return Thresholds(margins, 2 * (real[:, None] > margins).sum(axis=0), rows)


class NearShares(NamedTuple):
    """One candidate's share of near copies."""

    share: float = 0.0
    chance: float = 0.0
    excess: float = 0.0
    threshold: float = np.inf  # the margin that they are over
    is_least: bool = False  # only the close rows were counted, so there may be more


def _ranks(size: int) -> list[int]:
    return [size - 1 - int(share * size) for share in NEAR_CHANCE_SHARES]


def judged(found: Margins, sizes: Array, thresholds: Thresholds) -> list[NearShares]:
    """Hold each candidate's margins, which stand for so many rows, against each threshold."""
    over = [found.only(found.margins > margin) for margin in thresholds.margins]
    counts = np.column_stack([np.bincount(some.candidates, minlength=len(sizes)) for some in over])
    shares = counts / sizes[:, None]
    chances = thresholds.twins / thresholds.rows
    g = g_against_twins(counts, sizes[:, None], thresholds.twins, thresholds.rows)
    # Rows that crowd around a few real people are as many pieces of evidence as those people. The
    # rows of a table that is shifted or collapsed do, and so do one person's.
    for k in np.flatnonzero((g > CRITICAL_G).any(axis=0)).tolist():
        people = count_distinct(over[k].candidates, over[k].people, len(sizes))
        g[:, k] *= people / counts[:, k].clip(min=1)
    # The excess starts from 0 at the critical value, so that it does not jump.
    excesses = (shares - chances) / (1 - chances) * (1 - CRITICAL_G / np.maximum(g, CRITICAL_G))
    best = np.where(excesses.max(axis=1) > 0, excesses.argmax(axis=1), REPORTED)
    each = np.arange(len(sizes))
    excesses = excesses[each, best].clip(min=0) + 0.0
    fields = (shares[each, best], chances[best], excesses, thresholds.margins[best])
    return list(map(NearShares, *(values.tolist() for values in fields)))


def judged_singly(found: Margins, rows: Array, thresholds: Thresholds) -> list[NearShares]:
    """Count the rows whose margin chance could not give even once."""
    sure = GAP_PER_BIT * np.log2(SURE_MARGIN_ODDS * rows)
    sure = sure.clip(min=SURE_MARGIN_FACTOR * thresholds.margins[-1])
    is_sure = found.margins > sure[found.candidates]
    shares = np.bincount(found.candidates[is_sure], minlength=len(rows)) / rows
    return [NearShares(s, 0.0, s, t) for s, t in zip(shares.tolist(), sure.tolist(), strict=True)]


def copies_among(found: Margins, rows: int, thresholds: Thresholds) -> tuple[Array, bool]:
    """Mark the near copies among so many rows of one table, and tell whether those are all.

    They are if their margins thin out well above the highest threshold, and the rows under it
    look like chance.
    """

    def are_beyond_chance(some: Margins, size: int) -> bool:
        alone = some._replace(candidates=np.zeros_like(some.candidates))
        return bool(size and judged(alone, np.array([size]), thresholds)[0].excess)

    margins = found.margins
    highest = thresholds.margins[-1]
    if not are_beyond_chance(found, rows):
        return margins > UNMISTAKABLE_MARGIN_FACTOR * highest, True
    over = margins > highest
    low, middle = np.quantile(margins[over], [0.1, 0.5]) if over.any() else (0, 0)
    hides_more = are_beyond_chance(found.only(~over), rows - int(over.sum()))
    return over, bool(low - (middle - low) > highest and not hides_more)
