"""Whether a candidate has more matches with real rows than fresh rows would have."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samedist.core.arrays import Array
from samedist.core.likelihood import CRITICAL_G, g_of_share, g_of_table
from samedist.core.thresholds import COPY_FLOOR_TRIES
from samedist.count.encoded import MOST_IN_CANDIDATE, MOST_IN_ORIGINAL, RARE

# The axes of a table that counts distinct rows by how often they stand in each table.
_REAL, _MADE = np.ogrid[: MOST_IN_ORIGINAL + 1, : MOST_IN_CANDIDATE + 1]
# Each row has one vote, which it divides among its twins. The last counts are open, and have none.
_IS_COUNTED = (_REAL + _MADE < MOST_IN_CANDIDATE) & (_REAL < MOST_IN_ORIGINAL)
_VOTE_A_TWIN = _IS_COUNTED / np.maximum(_REAL + _MADE - 1, 1)


class Chance(NamedTuple):
    """What one real table says of matches in one comparison."""

    rows: float
    by_count: Array  # its distinct rows, by how often they stand
    twins: float  # its rows that equal a rare row of others
    floor: float  # the share that a table which copies nobody would match
    unrelated: float = 0.0  # the same, before allowing for twins that were removed or are shared
    # If its twins were removed, the most that they are likely to have been. Else 0.
    removed: float = 0.0
    rare_rows: int = 0  # its rows that few people have
    coincidence: float = 1.0  # that a fresh row matches, where that can be told without twins

    @property
    def share(self) -> float:
        return max(self.twins / self.rows, self.floor)


def by_count(counts: Array) -> Array:
    """Count distinct rows by how many people have each."""
    return np.bincount(counts.clip(max=MOST_IN_ORIGINAL), minlength=MOST_IN_ORIGINAL + 1)


def joint_counts(there: Array, here: Array) -> Array:
    """Count distinct values by how often they stand in the original and in the candidate."""
    shape = _IS_COUNTED.shape
    cells = np.ravel_multi_index((there, here), shape, mode="clip")
    return np.bincount(cells, minlength=_IS_COUNTED.size).reshape(shape)


def twins_among(times: Array, rows: Array) -> float:
    """Count the rows that equal a rare row of others, from each distinct row's holders and rows."""
    return float(rows[(times > 1) & (times <= RARE + 1)].sum())


def g_against_twins(
    matches: Array | float, rows: Array | float, twins: Array | float, of_rows: float
) -> Array:
    """Return G where the share is over the original's own, and else 0.

    Twins come in pairs, so the original is worth half its rows as evidence.
    """
    g = g_of_table(matches, rows - matches, twins / 2, (of_rows - twins) / 2)
    return np.where(matches / rows > twins / of_rows, g, 0.0)


def is_over_floor(
    matches: ArrayLike, rows: ArrayLike, floor: ArrayLike, critical: ArrayLike, tries: int
) -> Array:
    """Tell whether the matches are beyond what so many tries at the floor would give."""
    bar = 1 - (1 - np.minimum(floor, 1)) ** tries
    return np.greater(matches, bar * rows) & (g_of_share(matches, rows, bar) > critical)


def explained_share(
    matches: float,
    rows: float,
    chance: Chance,
    joint: Array | None,
    critical: float = CRITICAL_G,
    trusts_twins: bool = True,
) -> float | None:
    """Return the share of matches that chance explains, or None if it could explain them all.

    `joint` counts distinct rows by how often they stand in the original and in the candidate.
    A generator that favours the commonest rows has more matches than the original has twins,
    so those are evidence only with `trusts_twins`.
    """
    floor = chance.floor
    if chance.removed and joint is not None:
        # The candidate's own twins show how often this population repeats a row.
        repeated = 1 - joint[:, 1].sum() / rows
        floor = max(floor, min(chance.removed, 1 - (1 - repeated) ** max(1, chance.rows / rows)))
    if not is_over_floor(matches, rows, floor, critical, COPY_FLOOR_TRIES):
        return None
    found = []
    if trusts_twins and g_against_twins(matches, rows, chance.twins, chance.rows) > critical:
        found.append(chance.twins / chance.rows)
    if joint is not None:
        # Whatever the two populations, twins across them are expected to be at most the
        # geometric mean of those within each.
        joint = joint.astype(float)
        joint[:, 0] = chance.by_count - joint[:, 1:].sum(axis=1)
        votes = joint * _VOTE_A_TWIN
        real = (votes * (_REAL * (_REAL - 1))).sum()
        made = (votes * (_MADE * (_MADE - 1))).sum()
        across = (votes * (_REAL * _MADE)).sum()
        if across * across > real * made and g_of_table(across, real, made, across) / 2 > critical:
            found.append(matches / rows * np.sqrt(real * made) / across)
    return float(max(floor, min(found))) if found else None


def excess(share: float, chance: float | None) -> float:
    """Return the share that is beyond what chance explains. None explains it all."""
    return 0.0 if chance is None else (share - chance) / (1 - chance)
