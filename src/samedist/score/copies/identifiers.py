"""Judges a column of identifiers as a table of its own."""

from typing import NamedTuple

import numpy as np

from samedist.code.identifiers import Identifier, SharedValues
from samedist.core.arrays import Array
from samedist.count.encoded import MOST_IN_CANDIDATE, MOST_IN_ORIGINAL, RARE
from samedist.score.copies import chance


class RealValues(NamedTuple):
    rows: Array  # the candidate's that are to be listed
    excess: float


def judged(identifier: Identifier, shared: SharedValues) -> RealValues:
    ours, there, here = identifier.counts, shared.original_counts, shared.counts
    if identifier.is_personal:  # each person counts once
        ours, there, here = (counts.clip(max=1) for counts in (ours, there, here))
    is_real = (there > 0) & (there <= RARE)
    usual = chance.Chance(
        ours.sum(), chance.by_count(ours), chance.twins_among(ours, ours), shared.floor
    )
    matches, values = here[is_real].sum(), here.sum()
    explained = chance.explained_share(matches, values, usual, _joint(there, here))
    filled = (shared.values < len(here)).mean()
    excess = filled * chance.excess(matches / values, explained)
    # One key that chance could not give is a leak.
    leaks = _rows_with(shared.is_leak, shared)
    if excess or usual.share < chance.MOST_BY_CHANCE * matches / values:
        rows = _rows_with(is_real | shared.is_leak, shared)
    else:
        rows = leaks
    return RealValues(rows, max(excess, len(leaks) / len(shared.values)))


def _rows_with(is_chosen: Array, shared: SharedValues) -> Array:
    return np.flatnonzero(np.append(is_chosen, False)[shared.values])


def _joint(there: Array, here: Array) -> Array:
    joint = np.zeros((MOST_IN_ORIGINAL + 1, MOST_IN_CANDIDATE + 1), np.int64)
    np.add.at(joint, (there.clip(max=MOST_IN_ORIGINAL), here.clip(max=MOST_IN_CANDIDATE)), 1)
    return joint
