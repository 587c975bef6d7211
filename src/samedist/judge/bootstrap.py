"""Intervals, permutation p-values and ties, gathered from chunks of replicates."""

from collections.abc import Sequence

import numpy as np

from samedist.core.arrays import TOLERANCE, Array, as_slice
from samedist.core.likelihood import effective_size
from samedist.core.thresholds import FEWEST_INTERVAL_VALUES, SECONDARY_ALPHA_DIVISOR
from samedist.count.measures import Contrast
from samedist.judge.tail import Tail
from samedist.judge.verdict import formula_p_values
from samedist.options.settings import Settings
from samedist.results.column_list import ColumnInfo
from samedist.results.scores import Scores
from samedist.score import catalogue, summary
from samedist.score.columns import units


class BootstrapSummary:
    """What is kept of one candidate's replicates."""

    def __init__(
        self,
        observed: dict[str, Array],
        columns: Sequence[ColumnInfo],
        rows: Sequence[Array | int] | None,
        settings: Settings,
    ) -> None:
        """Start from its `observed` fields, as [1, column].

        `rows` is the original's and the candidate's, for all columns or by column. It is None
        where each resample has its own number of rows.
        """
        self._observed = {field: values[0] for field, values in observed.items()}
        self._rows = None
        if rows and "design_effect" not in observed:
            self._rows = [np.broadcast_to(side, len(columns))[:, None] for side in rows]
        self._effects = self._observed.get("design_effect", np.ones(len(columns)))
        self._rank_by = summary.column_metric(settings.rank_by)
        judged = summary.judged_columns(self._rank_by, columns)
        stuck = summary.counts_as_worst(self._rank_by, observed, columns)[0]
        self.column_weights = (judged & ~stuck) / max(1, judged.sum())

        metrics = catalogue.resampled(settings.metrics)
        width = len(columns)
        self._deviations = {
            m: Tail(width, settings.replicates, settings.confidence) for m in metrics
        }
        self._defined = {metric: np.zeros(width) for metric in metrics}
        self._as_extreme = {metric: np.zeros(width) for metric in metrics}
        self._table_as_extreme = np.full(settings.replicates, np.nan)
        self._score_changes = np.zeros(settings.replicates)

    @property
    def counts(self) -> Array:
        """The candidate's values in each column."""
        return self._observed["m"]

    @property
    def follows_pair(self) -> Array:
        """The columns whose replicates move with their worst pair, and not with their own KS."""
        if self._rank_by != "distance" or "relation" not in self._observed:
            return np.zeros(len(self.column_weights), bool)
        return self._observed["relation"] >= self._observed["distance"] - TOLERANCE

    def add(
        self,
        columns: Array,
        replicates: range,
        resampled: Contrast,
        permuted: Contrast,
        relations: Array,
    ) -> None:
        """Take in a chunk.

        `relations` is [column, replicate], for those of the `columns` that follow a pair.
        """
        chunk = as_slice(replicates)
        with np.errstate(invalid="ignore"):
            scale = np.sqrt(effective_size(permuted.n, permuted.m) / self._effects[columns, None])
        for metric, tail in self._deviations.items():
            tail.add(columns, getattr(resampled, f"{metric}_deviation"))
            statistic = getattr(permuted, metric) * scale
            self._defined[metric][columns] += (~np.isnan(statistic)).sum(axis=1)
            self._as_extreme[metric][columns] += (
                statistic >= self._bar(metric)[columns, None]
            ).sum(axis=1)

        largest = np.fmax.reduce(permuted.ks * scale, axis=0)
        extreme = np.where(np.isnan(largest), np.nan, largest >= np.fmax.reduce(self._bar("ks")))
        self._table_as_extreme[chunk] = np.fmax(self._table_as_extreme[chunk], extreme)
        changes = np.nan_to_num(self._changes(columns, resampled))
        if len(relations):
            follows = self.follows_pair[columns]
            observed = self._observed["relation"][columns][follows, None]
            changes[follows] = np.nan_to_num(relations - observed)
        self._score_changes[chunk] += (changes * self.column_weights[columns, None]).sum(axis=0)

    def merge(self, other: "BootstrapSummary") -> None:
        for metric, tail in self._deviations.items():
            tail.merge(other._deviations[metric])
            self._defined[metric] += other._defined[metric]
            self._as_extreme[metric] += other._as_extreme[metric]
        self._table_as_extreme = np.fmax(self._table_as_extreme, other._table_as_extreme)
        self._score_changes += other._score_changes

    @property
    def score_changes(self) -> Array:
        """How far the score moves in each replicate."""
        return self._score_changes

    def half_widths(self, metric: str) -> Array:
        return self._deviations[metric].quantile()

    def by_column(self) -> dict[str, Array]:
        """Return the columns' intervals and p-values."""
        fields: dict[str, Array] = {}
        too_few = lacks_interval(self._observed)
        for metric in self._deviations:
            value = self._observed[metric]
            fields |= interval(metric, value, np.where(too_few, np.nan, self.half_widths(metric)))
            p_value = (1 + self._as_extreme[metric]) / (1 + self._defined[metric])
            fields[f"{metric}_perm_p"] = np.where(np.isnan(value), np.nan, p_value)
        return fields

    def fill(self, scores: Scores) -> None:
        """Add the intervals and p-values to this candidate's scores."""
        observed = self._observed
        scores.by_column |= {field: values[None] for field, values in self.by_column().items()}
        extreme = self._table_as_extreme[~np.isnan(self._table_as_extreme)]
        of_table = (1 + extreme.sum()) / (1 + len(extreme)) if observed["m"].any() else np.nan
        # The largest KS sees neither emptied cells nor lost relations.
        smallest = formula_p_values(scores.of_whole_table().by_column, 0.0).min()
        tests = (f.test for f in scores.findings_of(0) if f.test)
        smallest = min([smallest, *(test.p for test in tests)])
        bound = SECONDARY_ALPHA_DIVISOR * len(observed["m"]) * smallest
        scores.by_candidate["p_value"] = np.array([np.fmin(of_table, bound)])

    def _bar(self, metric: str) -> Array:
        """Return the observed T, less what rounding could have added."""
        observed = self._observed
        return (observed[metric] - TOLERANCE) * np.sqrt(
            effective_size(observed["n"], observed["m"]) / self._effects
        )

    def _changes(self, columns: Array, resampled: Contrast) -> Array:
        """Return how each column's value for ranking moves in each replicate."""
        if self._rank_by != "distance":
            return getattr(resampled, self._rank_by) - self._observed[self._rank_by][columns, None]
        missing = self._observed["missing"][columns, None]
        if self._rows:
            n, m = (side[columns] for side in self._rows)
            missing = np.abs(resampled.n / n - resampled.m / m)
        observed = np.maximum(self._observed["ks"], self._observed["missing"])
        return np.maximum(resampled.ks, missing) - observed[columns, None]


def lacks_interval(values: dict[str, Array]) -> Array:
    """Mark the columns in which a table is too small for an interval to cover as it should."""
    return np.minimum(*units(values)) < FEWEST_INTERVAL_VALUES


def interval(metric: str, value: Array, half_width: Array) -> dict[str, Array]:
    return {
        f"{metric}_low": np.maximum(value - half_width, 0),
        f"{metric}_high": np.minimum(value + half_width, catalogue.metrics()[metric].worst),
    }
