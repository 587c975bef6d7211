"""Judges a column of identifiers as a table of its own."""

from typing import NamedTuple

import numpy as np

from samedist.code.identifiers import Identifier, SharedValues
from samedist.core.arrays import Array
from samedist.core.thresholds import DROPPABLE_CHANCE_SHARE
from samedist.count.encoded import MOST_IN_CANDIDATE, MOST_IN_ORIGINAL, RARE
from samedist.score.copies import chance


class RealValues(NamedTuple):
    rows: Array  # the candidate's that are to be listed
    excess: float


def judged(identifier: Identifier, shared: SharedValues) -> RealValues:
    """Measure how far a candidate's values in a column of identifiers are real, beyond chance."""
    most = 1 if identifier.is_personal else None  # each person counts once
    ours = identifier.counts.clip(0, most)
    there = shared.original_counts.clip(0, most)
    here = shared.counts.clip(0, most)
    is_real = (there > 0) & (there <= RARE)
    usual = chance.Chance(
        ours.sum(), chance.by_count(ours), chance.twins_among(ours, ours), shared.floor
    )
    matches = here[is_real].sum()
    values = here.sum()
    explained = chance.explained_share(matches, values, usual, _joint(there, here))
    filled = (shared.values < len(here)).mean()
    excess = filled * chance.excess(matches / values, explained)
    # One key that chance could not give is a leak.
    leaks = _rows_with(shared.is_leak, shared)
    if excess or usual.share < DROPPABLE_CHANCE_SHARE * matches / values:
        rows = _rows_with(is_real | shared.is_leak, shared)
    else:
        rows = leaks
    return RealValues(rows, max(excess, len(leaks) / len(shared.values)))


def _rows_with(is_chosen: Array, shared: SharedValues) -> Array:
    return np.flatnonzero(np.append(is_chosen, False)[shared.values])


def _joint(there: Array, here: Array) -> Array:
    """Count values by how often they stand in the original and in the candidate."""
    joint = np.zeros((MOST_IN_ORIGINAL + 1, MOST_IN_CANDIDATE + 1), np.int64)
    np.add.at(joint, (there.clip(max=MOST_IN_ORIGINAL), here.clip(max=MOST_IN_CANDIDATE)), 1)
    return joint
