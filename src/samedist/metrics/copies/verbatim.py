"""Finds the candidates that are the original, or a part of it, where chance matches every row."""

import numpy as np
from scipy import special

from samedist.backends.encoded import Encoded
from samedist.core.arrays import Array
from samedist.metrics.copies.exact import Matches
from samedist.metrics.copies.real_rows import EVERY_COLUMN, RealRows
from samedist.metrics.workspace import Workspace

BY_CHANCE = 0.001


def are_verbatim(
    workspace: Workspace, encoded: Encoded, table: RealRows, exact: list[Matches]
) -> Array:
    """Mark those whose every row is real, and stands no more often than in the original."""
    rows, matched = encoded.shape.rows, np.array([matches.rows for matches in exact])
    # A part of the original has about its share of rare rows, so few candidates need a look.
    found = (table.rare_rows * rows / table.rows <= 2 * matched) & (matched <= table.rare_rows)
    found &= (rows <= table.rows) & np.array([not matches.excess for matches in exact])
    if found.any():
        real, there = np.unique(table.hashes(EVERY_COLUMN) >> np.uint64(2), return_counts=True)
        hashes = workspace.backend.rows.sample(encoded, rows * found).hashes
        by_candidate = np.split(hashes, np.cumsum(rows[found])[:-1])
        found[found] = [_is_part(some, real, there) for some in by_candidate]
    return found


def _is_part(hashes: Array, real: Array, there: Array) -> bool:
    distinct, counts = np.unique(hashes, return_counts=True)
    places = real[:-1].searchsorted(distinct)
    if (real[places] != distinct).any() or (counts > there[places]).any():
        return False
    # Chance would deal each distinct row's holders to the tables in proportion to their sizes.
    pooled, share = there.copy(), len(hashes) / (len(hashes) + there.sum())
    pooled[places] += counts
    p = special.bdtr(pooled // 2, pooled, share).prod()
    return bool(len(hashes) == there.sum() or p < BY_CHANCE)
