"""What a real table alone says of the matches that chance gives, in each comparison."""

import numpy as np

from samedist.core.arrays import Array
from samedist.core.concurrency import THREADED_ROWS, run_all
from samedist.core.hashing import are_flagged, flags_of
from samedist.core.thresholds import (
    FEWEST_MISSED_TWINS,
    FINE_COLUMN_AGREEMENT,
    HIGHEST_TELLING_FLOOR,
    REMOVED_TWINS_FACTOR,
)
from samedist.count.encoded import RARE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.chance import Chance, by_count, twins_among
from samedist.score.copies.designs import Design
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows

# The rows from which floors are estimated.
FLOOR_SAMPLE = 2000
FLAG_BITS = 16


def chances_of(
    workspace: Workspace, encoded: Encoded, table: RealRows, design: Design | None
) -> dict[int, Chance]:
    """Measure chance in the comparisons that tell rows apart, and first in that of all columns."""
    drawn = workspace.backend.rows.sample(encoded, np.array([min(table.rows, FLOOR_SAMPLE)]))
    sample = drawn.rows[drawn.hashes.argsort()]
    threads = workspace.settings.threads if table.keeps_all and table.rows >= THREADED_ROWS else 1
    # A wide table keeps only levels, whose shares are no smaller than those of its values.
    by_level = None if table.columns else workspace.backend.rows.level_counts(encoded)
    shares = _log_shares(table, sample, by_level, threads)
    size = len(table.distinct(EVERY_COLUMN)[0]) if table.counts_once else table.rows

    def measure(left_out: int) -> tuple[Chance, float]:
        """Return chance in one comparison, and the share of the sample that has a twin."""
        hashes, rows, people = table.holders(left_out)
        places = hashes.searchsorted(table.hashes(left_out)[sample])
        logs = shares.sum(axis=0) - (0 if left_out == EVERY_COLUMN else shares[left_out])
        # The chance that a row of shuffled columns equals one of the rare rows.
        shuffled = table.rows * (np.exp(logs) * (people[places] <= RARE) / rows[places]).mean()
        shuffled = float(f"{shuffled:.9g}")  # later digits follow the order of the columns
        floor = max(shuffled, design.lagged[left_out]) if design else shuffled
        twins = twins_among(people, people if table.counts_once else rows)
        rare_rows = int(rows.sum(where=people <= RARE))
        chance = Chance(size, by_count(people), twins, floor, floor, rare_rows=rare_rows)
        return chance, (people[places] > 1).mean()

    comparisons = [EVERY_COLUMN, *table.columns]
    found = dict(zip(comparisons, run_all(measure, comparisons, threads), strict=True))
    chances = {
        left_out: chance
        for left_out, (chance, _) in found.items()
        if left_out == EVERY_COLUMN or chance.floor <= HIGHEST_TELLING_FLOOR
    }
    entire = chances[EVERY_COLUMN]
    if design or table.counts_once or entire.by_count[2:].any():
        return chances
    # Rows that agree in all other columns would agree in this one too, now and then.
    agreement = np.exp(shares).mean(axis=1)
    expected = max([entire.floor, *(found[j][1] * agreement[j] for j in table.columns)])
    if expected * table.rows >= FEWEST_MISSED_TWINS:
        for j, usual in chances.items():
            removed = REMOVED_TWINS_FACTOR * max(usual.share, expected)
            chances[j] = usual._replace(floor=max(usual.floor, expected), removed=removed)
    elif agreement.min() <= FINE_COLUMN_AGREEMENT:
        chances[EVERY_COLUMN] = entire._replace(coincidence=expected)
    return chances


def _log_shares(table: RealRows, sample: Array, by_level: Array | None, threads: int) -> Array:
    """Return [column, sampled row]: the logarithm of the share of rows with the same value."""
    encoded = table.on_host
    n = table.rows

    def of_column(j: int) -> Array:
        if encoded.shape.salts[j] < 0:
            return np.full(len(sample), n)
        if by_level is not None:
            return by_level[j, encoded.levels[0, j, :n][sample]]
        cells = encoded.cell_hashes[0, j, :n]
        chosen, of_sample = np.unique(cells[sample], return_inverse=True)
        near = np.sort(cells[are_flagged(cells, flags_of(chosen, FLAG_BITS))])
        return (near.searchsorted(chosen, "right") - near.searchsorted(chosen))[of_sample]

    columns = list(range(len(encoded.shape.salts)))
    return np.log(np.array(run_all(of_column, columns, threads if table.columns else 1)) / n)
