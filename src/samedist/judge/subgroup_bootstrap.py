"""What is kept of the replicates of a candidate that is also compared subgroup by subgroup."""

from collections.abc import Sequence

import numpy as np

from samedist.core.arrays import Array
from samedist.judge import ranking
from samedist.judge.bootstrap import TABLE_FACTOR, BootstrapSummary, interval
from samedist.judge.subgroups import evidence
from samedist.options.settings import Settings
from samedist.results.column_list import ColumnList
from samedist.results.record import Within
from samedist.results.scores import Scores
from samedist.score import catalogue


class SubgroupSummary(BootstrapSummary):
    """The whole table's summary, and in `cells` that of every subgroup's columns, end to end."""

    def __init__(
        self,
        observed: Scores,
        columns: ColumnList,
        rows: Sequence[int],
        settings: Settings,
        within: Within,
    ) -> None:
        super().__init__(observed.of_whole_table(), columns, rows, settings)
        self._within, self._others, self._settings = within, within.others(columns.names), settings
        cells = {name: values.reshape(1, -1) for name, values in observed.in_subgroups.items()}
        # Where the original has no value, nothing is resampled.
        cells |= {"n": cells["n"].clip(min=1), "m": cells["m"] * (cells["n"] > 0)}
        flat = Scores(observed.names, {"score": np.zeros(1)}, cells, {})
        described = columns.only(self._others).repeated(len(within.subgroups))
        self.cells = BootstrapSummary(flat, described, None, settings)

        # The score moves with the subgroups, but for those whose value only stands in as the worst.
        name = ranking.column_metric(settings.rank_by)
        values, weights = ranking.subgroup_values(name, observed, within, settings.depth)
        moves = (values.reshape(1, -1) == cells[name]) & (cells["m"] > 0)
        self.cells.column_weights = (weights * self.column_weights[self._others]).ravel() * moves[0]
        self.column_weights[self._others] = 0

    def merge(self, other: BootstrapSummary) -> None:
        assert isinstance(other, SubgroupSummary)
        super().merge(other)
        self.cells.merge(other.cells)

    @property
    def replicate_scores(self) -> Array:
        return super().replicate_scores + self.cells.replicate_scores

    def fill(self, scores: Scores) -> None:
        """Add the intervals and p-values.

        A mean's interval is as wide as its subgroups', on average.
        """
        super().fill(scores)
        shape, others = scores.in_subgroups["n"].shape, self._others
        scores.in_subgroups |= {
            n: values.reshape(shape) for n, values in self.cells.by_column().items()
        }
        for name in catalogue.resampled(self._settings.metrics):
            weights = ranking.subgroup_values(name, scores, self._within, self._settings.depth)[1]
            widths = np.nan_to_num(
                self.cells.half_widths(name), nan=catalogue.metrics()[name].worst
            )
            mean_width = (widths.reshape(shape) * weights).sum(axis=1)
            mean_width[np.isnan(scores.by_column[f"{name}_low"][:, others])] = np.nan
            for field, values in interval(
                name, scores.by_column[name][:, others], mean_width
            ).items():
                scores.by_column[field][:, others] = values
        p = evidence(scores, self._within, others, 0.0)
        bound = TABLE_FACTOR * p.size * p.min()
        scores.by_candidate["p_value"] = np.fmin(scores.by_candidate["p_value"], bound)
