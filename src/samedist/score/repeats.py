"""`repeated`: rows that repeat each other far beyond the original's rate.

See docs/reference/gate.md.
"""

import math
from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import REPEATS_DEVIATIONS, REPEATS_LACKING_SHARE
from samedist.count.encoded import DistinctRows, Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field, Level, Metric
from samedist.score.family import Batch, Family, Outcome

# Where a candidate repeats rows, a sample of it shows so many repeats on average,
SAMPLED_REPEATS = 40
# and no more than these once in 10¹¹ times.
FEW_REPEATS = 5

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
class RepeatedRows:
    """The evidence of a finding: so many of a candidate's rows equal an earlier one."""

    repeats: int
    rows: int


@dataclass(frozen=True)
class _Variety:
    """How varied the original's rows are."""

    by_count: Array  # how many distinct rows stand so many times, or in so many units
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
        ops = workspace.backend.rows
        units = workspace.original.units
        nothing = DistinctRows.of([-1], [(np.zeros(1, np.uint64), np.zeros(1))])
        with workspace.backend.lasting():
            no_rows = DistinctRows(*map(ops.place, nothing))
        if units.are_rows:  # so the hashes can stay where they are
            return _Variety(_by_count(workspace, original, no_rows, np.arange(1))[0], no_rows)
        holders = units.holders(workspace.backend.to_host(original.hashes[0, : units.rows]))
        return _Variety(np.bincount(holders.units, minlength=3), no_rows)

    def score(self, fitted: _Variety | None, batch: Batch) -> Outcome:
        if not fitted or not batch.encoded:
            return Outcome()
        rows = batch.rows
        distinct = rows.copy()
        if len(suspects := _suspects(batch.encoded)):
            counts = _by_count(batch.workspace, batch.encoded, fitted.no_rows, suspects)
            distinct[suspects] = counts.sum(axis=1)
        ours = batch.workspace.original.units
        theirs = np.array([len(sample.units) for sample in batch.samples for _ in sample.names])
        ratios = np.minimum(rows / ours.rows, theirs / len(ours))
        expected = np.minimum(fitted.expected(ratios), rows)
        lacking = expected - distinct
        # One unit's distinct rows come or stay away together.
        together = max(1, fitted.by_count.sum() / len(ours))
        noise = np.sqrt(together * np.minimum(expected, rows - distinct))
        is_repeating = lacking > REPEATS_LACKING_SHARE * expected
        is_repeating &= lacking > REPEATS_DEVIATIONS * noise
        outcome = Outcome()
        outcome.by_candidate[self.name] = np.where(is_repeating, lacking / rows, 0)
        outcome.by_candidate["distinct_rows"] = np.where(is_repeating, distinct, np.nan)
        for i in np.flatnonzero(is_repeating).tolist():
            evidence = RepeatedRows(int(rows[i] - distinct[i]), int(rows[i]))
            finding = Finding("repeated_rows", self.name, rows=evidence.repeats, evidence=evidence)
            outcome.findings[i].append(finding)
        return outcome


def _suspects(encoded: Encoded) -> Array:
    """Return the candidates whose rows are worth counting, as a small sample of them has twins.

    Rows that are drawn with chance p show a repeat with chance p² or more. So a few times the
    root of their number are enough, wherever the repeats stand.
    """
    rows = encoded.shape.rows
    hashes = encoded.hashes
    # A GPU sorts every row sooner than the host sorts a sample, and a file has no quick sample.
    if not isinstance(hashes, np.ndarray):
        return np.arange(len(rows))
    longest = hashes.shape[1]
    size = math.ceil(longest * math.sqrt(SAMPLED_REPEATS / (REPEATS_LACKING_SHARE * rows.min())))
    places = np.random.default_rng(0).choice(longest, min(size, longest), replace=False)
    # Past a table's rows, each place stands for itself.
    drawn = np.where(places < rows[:, None], hashes[:, places], places.astype(np.uint64))
    drawn.sort(axis=1)
    return np.flatnonzero((drawn[:, 1:] == drawn[:, :-1]).sum(axis=1) > FEW_REPEATS)


def _by_count(
    workspace: Workspace, encoded: Encoded, no_rows: DistinctRows, tables: Array
) -> Array:
    """Count distinct rows by [table, how many times they stand]."""
    comparisons = np.zeros_like(tables)
    return workspace.backend.rows.multiplicities(encoded, no_rows, comparisons, tables).sum(axis=1)
