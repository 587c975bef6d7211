"""Finds the candidates that are the original, or a part of it, where chance matches every row."""

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import VERBATIM_P
from samedist.count.encoded import Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.exact import ExactSearch, Matches
from samedist.score.copies.real_rows import EVERY_COLUMN


def are_verbatim(
    workspace: Workspace, encoded: Encoded, search: ExactSearch, exact: list[Matches]
) -> Array:
    """Mark those whose every row is real, and stands no more often than in the original."""
    table = search.table
    rare_rows = search.chances[EVERY_COLUMN].rare_rows
    rows = encoded.shape.rows
    matched = np.array([matches.rows for matches in exact])
    # A part of the original has about its share of rare rows, so few candidates need a look.
    found = (rare_rows * rows / table.rows <= 2 * matched) & (matched <= rare_rows)
    found &= (rows <= table.rows) & np.array([matches.excess < 1 for matches in exact])
    if found.any():
        real, there = np.unique(table.hashes(EVERY_COLUMN) >> np.uint64(2), return_counts=True)
        hashes = workspace.backend.rows.sample(encoded, rows * found).hashes
        by_candidate = np.split(hashes, np.cumsum(rows[found])[:-1])
        # Where all real rows are one, any table of that row would be a part.
        found[found] = [len(real) > 1 and _is_part(some, real, there) for some in by_candidate]
    return found


def _is_part(hashes: Array, real: Array, there: Array) -> bool:
    """Tell whether some rows fit within the `real` ones, which stand `there` times, not by luck."""
    distinct, counts = np.unique(hashes, return_counts=True)
    places = real[:-1].searchsorted(distinct)
    if (real[places] != distinct).any() or (counts > there[places]).any():
        return False
    pooled = there.copy()
    pooled[places] += counts
    share = len(hashes) / pooled.sum()
    return bool(len(hashes) == there.sum() or chance_of_minorities(pooled, share) < VERBATIM_P)


def chance_of_minorities(sizes: Array, share: float) -> float:
    """Return how often a table gets at most half of every group, if it gets `share` of all rows."""
    log_factorials = np.log(np.arange(sizes.max() + 1).clip(min=1)).cumsum()
    p = 1.0
    for size, groups in zip(*np.unique(sizes, return_counts=True), strict=True):
        got = np.arange(size // 2 + 1)
        ways = log_factorials[size] - log_factorials[got] - log_factorials[size - got]
        p *= np.exp(ways + got * np.log(share) + (size - got) * np.log1p(-share)).sum() ** groups
    return float(p)
