"""`repeated`: rows that repeat each other far beyond the original's rate. See docs/gate.md."""

import math
from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.count.encoded import DistinctRows, Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.score.family import Batch, Family, Outcome

# A candidate repeats rows if it lacks this share of the distinct rows that fresh ones would have,
LACKING_SHARE = 0.1
# and the lack is this many standard deviations.
DEVIATIONS = 4
# Its sample then shows so many repeats on average, and no more than the few once in 10¹¹ times.
SAMPLED_REPEATS, FEW_REPEATS = 40, 5

REPEATED = Metric(
    name="repeated",
    title="Repeated",
    meaning="The share of rows that repeat others beyond the original's rate, if far beyond it.",
    level=Level.TABLE,
    is_share=True,
    least_columns=2,
    ranks=False,
    beside=(
        Field(
            "distinct_rows", "Distinct rows", "If so, its rows, each counted once.", DType.INTEGER
        ),
    ),
)


@dataclass(frozen=True)
class _Variety:
    """How varied the original's rows are."""

    by_count: Array  # how many distinct rows stand so many times, or in so many entities
    no_rows: DistinctRows  # where the backend computes

    def expected(self, ratios: Array) -> Array:
        """Return the distinct rows of fresh tables so many times its size, erring low.

        That is rarefaction up to its size, and Chao's extrapolation beyond.
        """
        left_out = (1 - ratios.clip(max=1))[:, None] ** np.arange(len(self.by_count))
        seen = ((1 - left_out) * self.by_count).sum(axis=1)
        once, twice = map(float, self.by_count[1:3])
        # `twice` is small and noisy where rows are varied, so a high bound stands in for it.
        unseen = once**2 / (2 * (twice + 3 * twice**0.5 + 9))
        return seen - unseen * np.expm1(-(ratios - 1).clip(min=0) * once / max(unseen, 1))


class Repeated(Family[_Variety | None]):
    metrics = (REPEATED,)
    needs = Needs.ROWS

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Variety | None:
        if not original:
            return None
        ops, real = workspace.backend.rows, workspace.original
        nothing = DistinctRows.of([-1], [(np.zeros(1, np.uint64), np.zeros(1))])
        with workspace.backend.lasting():
            no_rows = DistinctRows(*map(ops.place, nothing))
        if not real.entity:
            return _Variety(_by_count(workspace, original, no_rows, np.arange(1))[0], no_rows)
        hashes = ops.on_host(original).hashes[0, : real.rows]
        distinct, places = np.unique(hashes, return_inverse=True)
        holders = real.entity.entities.holding(places, len(distinct))
        return _Variety(np.bincount(holders, minlength=3), no_rows)

    def score(self, fitted: _Variety | None, batch: Batch) -> Outcome:
        if not fitted or not batch.encoded:
            return Outcome()
        original, rows, suspects = batch.workspace.original, batch.rows, _suspects(batch.encoded)
        distinct = rows.copy()
        if len(suspects):
            counts = _by_count(batch.workspace, batch.encoded, fitted.no_rows, suspects)
            distinct[suspects] = counts.sum(axis=1)
        ratios = rows / original.rows
        design_effect = 1.0
        if original.entity:
            ours = len(original.entity.entities)
            ratios = np.minimum(ratios, [len(s.entities or ()) / ours for s in batch.samples])
            design_effect = max(1, fitted.by_count.sum() / ours)
        expected = np.minimum(fitted.expected(ratios), rows)
        lacking = expected - distinct
        noise = np.sqrt(design_effect * np.minimum(expected, rows - distinct))
        repeats = (lacking > LACKING_SHARE * expected) & (lacking > DEVIATIONS * noise)
        outcome = Outcome()
        outcome.by_candidate[self.name] = np.where(repeats, lacking / rows, 0)
        outcome.by_candidate["distinct_rows"] = np.where(repeats, distinct, np.nan)
        for i in np.flatnonzero(repeats).tolist():
            outcome.findings[i].append(_finding(int(rows[i]), int(distinct[i])))
        return outcome


def _suspects(encoded: Encoded) -> Array:
    """Return the candidates whose rows are worth counting, as a small sample of them has twins.

    Rows that are drawn with chance p show a repeat with chance p² or more. So a few times the
    root of their number are enough, wherever the repeats stand.
    """
    rows, hashes = encoded.shape.rows, encoded.hashes
    # A GPU sorts every row sooner than the host sorts a sample, and a file has no quick sample.
    if not isinstance(hashes, np.ndarray):
        return np.arange(len(rows))
    longest = hashes.shape[1]
    size = math.ceil(longest * math.sqrt(SAMPLED_REPEATS / (LACKING_SHARE * rows.min())))
    places = np.random.default_rng(0).choice(longest, min(size, longest), replace=False)
    # Past a table's rows, each place stands for itself.
    drawn = np.where(places < rows[:, None], hashes[:, places], places.astype(np.uint64))
    drawn.sort(axis=1)
    return np.flatnonzero((drawn[:, 1:] == drawn[:, :-1]).sum(axis=1) > FEW_REPEATS)


def _by_count(
    workspace: Workspace, encoded: Encoded, no_rows: DistinctRows, tables: Array
) -> Array:
    """Count distinct rows by [table, how many times they stand]."""
    return workspace.backend.rows.multiplicities(encoded, no_rows, 0 * tables, tables).sum(axis=1)


def _finding(rows: int, distinct: int) -> Finding:
    text = (
        f"{rows - distinct:,} of its {rows:,} rows repeat an earlier row, far beyond the "
        "original's rate."
    )
    return Finding("repeated_rows", REPEATED.name, text, rows=rows - distinct)
