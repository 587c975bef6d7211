"""What is kept of the replicates of a candidate that is also compared subgroup by subgroup."""

from collections.abc import Sequence

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import SECONDARY_ALPHA_DIVISOR
from samedist.judge.bootstrap import BootstrapSummary, interval
from samedist.judge.subgroups import tested_views
from samedist.judge.verdict import formula_p_values
from samedist.options.settings import Settings
from samedist.results.record import Terms
from samedist.results.scores import Scores
from samedist.score import catalogue, summary


class SubgroupSummary(BootstrapSummary):
    """The whole table's summary, and in `cells` that of every subgroup's columns, end to end."""

    def __init__(
        self,
        observed: Scores,
        terms: Terms,
        rows: Sequence[int],
        settings: Settings,
    ) -> None:
        columns = terms.columns
        super().__init__(observed.of_whole_table().by_column, columns, rows, settings)
        within = terms.within
        assert within
        self._within = within
        self._terms = terms
        self._settings = settings
        self._others = within.others(columns.names)
        cells = {name: values.reshape(1, -1) for name, values in observed.in_subgroups.items()}
        # Where the original has no value, nothing is resampled.
        cells |= {"n": cells["n"].clip(min=1), "m": cells["m"] * (cells["n"] > 0)}
        described = columns.only(self._others).repeated(len(within.subgroups))
        self.cells = BootstrapSummary(cells, described, None, settings)

        # The score moves with the subgroups, but for those whose value only stands in as the worst.
        name = summary.column_metric(settings.rank_by)
        values, weights = summary.subgroup_values(name, observed, within, settings.depth)
        moves = (values.reshape(1, -1) == cells[name]) & (cells["m"] > 0)
        self.cells.column_weights = (weights * self.column_weights[self._others]).ravel() * moves[0]
        self.column_weights[self._others] = 0

    def merge(self, other: BootstrapSummary) -> None:
        assert isinstance(other, SubgroupSummary)
        super().merge(other)
        self.cells.merge(other.cells)

    @property
    def score_changes(self) -> Array:
        return super().score_changes + self.cells.score_changes

    def fill(self, scores: Scores) -> None:
        """Add the intervals and p-values.

        A mean's interval is as wide as its subgroups', on average.
        """
        super().fill(scores)
        shape = scores.in_subgroups["n"].shape
        others = self._others
        scores.in_subgroups |= {
            n: values.reshape(shape) for n, values in self.cells.by_column().items()
        }
        for name in catalogue.resampled(self._settings.metrics):
            weights = summary.subgroup_values(name, scores, self._within, self._settings.depth)[1]
            widths = np.nan_to_num(
                self.cells.half_widths(name), nan=catalogue.metrics()[name].worst
            )
            mean_width = (widths.reshape(shape) * weights).sum(axis=1)
            mean_width[np.isnan(scores.by_column[f"{name}_low"][:, others])] = np.nan
            ends = interval(name, scores.by_column[name][:, others], mean_width)
            for field, values in ends.items():
                scores.by_column[field][:, others] = values
        views = tested_views(scores, self._terms._replace(tolerance=0.0))
        p = np.concatenate([formula_p_values(view.values, view.tolerance) for view in views])
        bound = SECONDARY_ALPHA_DIVISOR * p.size * p.min()
        scores.by_candidate["p_value"] = np.fmin(scores.by_candidate["p_value"], bound)
