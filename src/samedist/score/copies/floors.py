"""What a real table alone says of the matches that chance gives, in each comparison."""

import numpy as np

from samedist.core.arrays import Array
from samedist.core.concurrency import run_all
from samedist.count.encoded import RARE, Encoded
from samedist.count.workspace import Workspace
from samedist.score.copies.chance import Chance, by_count, twins_among
from samedist.score.copies.designs import Design
from samedist.score.copies.real_rows import EVERY_COLUMN, RealRows

# The rows from which floors are estimated.
FLOOR_SAMPLE = 2000
# With a higher floor, the columns do not tell rows apart.
HIGHEST_TELLING_FLOOR = 0.01
# A table with no twins, where this many were to be expected, has had them removed.
MISSED_TWINS = 5
# That expectation misses the commonest rows, by up to this factor.
REMOVED_TWINS = 10


def chances_of(
    workspace: Workspace, encoded: Encoded, table: RealRows, design: Design | None
) -> dict[int, Chance]:
    """Measure chance in the comparisons that tell rows apart, and first in that of all columns."""
    drawn = workspace.backend.rows.sample(encoded, np.array([min(table.rows, FLOOR_SAMPLE)]))
    sample = drawn.rows[drawn.hashes.argsort()]
    threads = workspace.settings.threads if table.keeps_all else 1
    shares = _log_shares(table, sample, threads)
    size = len(table.distinct(EVERY_COLUMN)[0]) if table.counts_once else table.rows

    def measure(left_out: int) -> tuple[Chance, float]:
        hashes, people = table.distinct(left_out)
        rows = people.astype(np.int64)
        if table.entities or table.counts_once:
            rows = np.unique(table.hashes(left_out), return_counts=True)[1]
        places = hashes.searchsorted(table.hashes(left_out)[sample])
        logs = shares.sum(axis=0) - (0 if left_out == EVERY_COLUMN else shares[left_out])
        # The chance that a row of shuffled columns equals one of the rare rows.
        shuffled = table.rows * (np.exp(logs) * (people[places] <= RARE) / rows[places]).mean()
        shuffled = float(f"{shuffled:.9g}")  # later digits follow the order of the columns
        floor = max(shuffled, design.lagged[left_out]) if design else shuffled
        counted = people if table.counts_once else rows
        chance = Chance(size, by_count(people), twins_among(people, counted), floor, floor)
        return chance, (people[places] > 1).mean()

    comparisons = [EVERY_COLUMN, *table.columns]
    found = dict(zip(comparisons, run_all(measure, comparisons, threads), strict=True))
    chances = {
        left_out: chance
        for left_out, (chance, _) in found.items()
        if left_out == EVERY_COLUMN or chance.floor <= HIGHEST_TELLING_FLOOR
    }
    # Rows that agree in all other columns would agree in this one too, now and then.
    entire, agreement = chances[EVERY_COLUMN], np.exp(shares).mean(axis=1)
    expected = max([entire.floor, *(found[j][1] * agreement[j] for j in table.columns)])
    may_have_twins = not design and not table.counts_once
    if may_have_twins and not entire.by_count[2:].any() and expected * table.rows >= MISSED_TWINS:
        for j, usual in chances.items():
            removed = REMOVED_TWINS * max(usual.share, expected)
            chances[j] = usual._replace(floor=max(usual.floor, expected), removed=removed)
    return chances


def _log_shares(table: RealRows, sample: Array, threads: int) -> Array:
    """Return [column, sampled row]: the logarithm of the share of rows with the same value."""
    encoded, n = table.on_host, table.rows

    def of_column(j: int) -> Array:
        if encoded.shape.salts[j] < 0:
            return np.full(len(sample), n)
        if not table.columns:  # a wide table keeps only levels, whose shares are no smaller
            levels = encoded.levels[0, j, :n]
            return np.bincount(levels)[levels[sample]]
        cells = encoded.cell_hashes[0, j, :n]
        ascending, chosen = np.sort(cells), cells[sample]
        return ascending.searchsorted(chosen, "right") - ascending.searchsorted(chosen)

    columns = list(range(len(encoded.shape.salts)))
    return np.log(np.array(run_all(of_column, columns, threads if table.columns else 1)) / n)
