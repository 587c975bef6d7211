"""Whether a candidate has more matches with real rows than fresh rows would have."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from samedist.core.arrays import Array
from samedist.core.likelihood import CRITICAL_G, g_of_share, g_of_table
from samedist.count.encoded import MOST_IN_CANDIDATE, MOST_IN_ORIGINAL, RARE

# A floor leaves out how the columns go together, so chance is given this many tries at it.
FLOOR_TRIES = 3
# Fewer matches than this cannot reach the critical value, even where neither table has twins.
FEWEST_ACROSS = 8
# Where chance gives more than this share of some matches, dropping them would show who is real.
MOST_BY_CHANCE = 0.1
_O, _C = np.ogrid[: MOST_IN_ORIGINAL + 1, : MOST_IN_CANDIDATE + 1]
_PER_OTHER = ((_O + _C < MOST_IN_CANDIDATE) & (_O < MOST_IN_ORIGINAL)) / np.maximum(_O + _C - 1, 1)


class Chance(NamedTuple):
    """What one real table says of matches in one comparison."""

    rows: float
    by_count: Array  # its distinct rows, by how often they stand
    twins: float  # its rows that equal a rare row of others
    floor: float  # the share that a table which copies nobody would match
    unrelated: float = 0.0  # the same, before allowing for twins that were removed or are shared
    # If its twins were removed, the most that they are likely to have been. Else 0.
    removed: float = 0.0

    @property
    def share(self) -> float:
        return max(self.twins / self.rows, self.floor)


def by_count(counts: Array) -> Array:
    return np.bincount(counts.clip(max=MOST_IN_ORIGINAL), minlength=MOST_IN_ORIGINAL + 1)


def twins_among(times: Array, rows: Array) -> float:
    """Count the rows that equal a rare row of others, from each distinct row's holders and rows."""
    return float(rows[(times > 1) & (times <= RARE + 1)].sum())


def g_against_twins(matches: Array, rows: Array, twins: Array | float, of_rows: float) -> Array:
    """Return G where the share is over the original's own, and else 0.

    Twins come in pairs, so the original is worth half its rows as evidence.
    """
    g = g_of_table(matches, rows - matches, twins / 2, (of_rows - twins) / 2)
    return np.where(matches / rows > twins / of_rows, g, 0.0)


def is_over_floor(
    matches: ArrayLike, rows: ArrayLike, floor: ArrayLike, critical: ArrayLike, tries: int
) -> Array:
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
    k, m, floor = np.array(matches), np.array(rows), chance.floor
    if chance.removed and joint is not None:
        # The candidate's own twins show how often this population repeats a row.
        repeated = 1 - joint[:, 1].sum() / rows
        floor = max(floor, min(chance.removed, 1 - (1 - repeated) ** max(1, chance.rows / rows)))
    if not is_over_floor(k, m, floor, critical, FLOOR_TRIES):
        return None
    found = []
    if trusts_twins and g_against_twins(k, m, chance.twins, chance.rows) > critical:
        found.append(chance.twins / chance.rows)
    if joint is not None:
        # Whatever the two populations, twins across them are expected to be at most the
        # geometric mean of those within each.
        joint = joint.astype(float)
        joint[:, 0] = chance.by_count - joint[:, 1:].sum(axis=1)
        a, x, b = ((joint * _PER_OTHER * p).sum() for p in (_O * (_O - 1), _O * _C, _C * (_C - 1)))
        if x * x > a * b and g_of_table(np.array(x), a, b, x) / 2 > critical:
            found.append(matches / rows * np.sqrt(a * b) / x)
    return float(max(floor, min(found))) if found else None


def excess(share: float, chance: float | None) -> float:
    return 0.0 if chance is None else (share - chance) / (1 - chance)
