"""What `--within` adds to the scores: the subgroups' fields, and the means over them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from samedist.code.grids.trees import greatest_depth
from samedist.core.arrays import TOLERANCE, Array
from samedist.results.column_list import ColumnList
from samedist.results.metrics import DType, Field, Level
from samedist.results.record import Header, Terms, Within
from samedist.results.scores import WHOLE, Scores
from samedist.score import catalogue
from samedist.score.summary import column_distances, column_metric, judged_columns

_OF_SUBGROUP = (
    Field("rows", "Rows", "How many the candidate has in it.", DType.INTEGER, True),
    Field("original_rows", "Original's rows", "How many the original has.", DType.INTEGER, True),
    Field("distance", "Distance", "The mean of its columns' distances."),
    Field("worst_column", "Worst column", "It has the largest distance there.", DType.TEXT),
    Field("differs", "Differs", "Allowing for the number of subgroups.", DType.BOOL, True),
)


@dataclass(frozen=True)
class WithinFields:
    by_subgroup: dict[str, Field] = field(default_factory=dict)
    in_subgroups: dict[str, Field] = field(default_factory=dict)

    @classmethod
    def of(
        cls, metrics: tuple[str, ...], units: list[Field], cells: dict[str, Field]
    ) -> "WithinFields":
        """`units` count a subgroup's, and `cells` are a column's fields, were it a table alone."""
        own = [f for m in catalogue.reported(metrics, Level.TABLE) for f in m.of_subgroups]
        return cls(
            {f.name: f for f in (*_OF_SUBGROUP, *units, *own)},
            cells | {name: replace(cells[name], never_null=False) for name in ("distance", "p")},
        )

    def levels(self, header: Header) -> list[tuple[dict[str, Field], tuple[int, ...]]]:
        """Return both levels, each with the shape that its fields have for one candidate."""
        within = header.within
        count = len(within.subgroups) if within else 0
        others = len(header.columns) - len(within.columns) if within else 0
        return [(self.by_subgroup, (count,)), (self.in_subgroups, (count, others))]


def as_means(by_column: dict[str, Field], metrics: tuple[str, ...]) -> dict[str, Field]:
    """Redefine the columns' fields of these metrics as means, and add the whole table's."""
    changed = [m.name for m in catalogue.reported(metrics, Level.COLUMN)]
    whole = [_of_whole_table(by_column[name]) for name in (*changed, "p", "differs", "reason")]
    means = {name: _as_mean(by_column[name]) for name in changed}
    return by_column | means | {f.name: f for f in whole}


def _of_whole_table(of_column: Field) -> Field:
    title = f"{of_column.title}, whole table"
    meaning = "The same with no subgroups."
    return replace(of_column, name=WHOLE + of_column.name, title=title, meaning=meaning)


def _as_mean(of_column: Field) -> Field:
    meaning = of_column.meaning[0].lower() + of_column.meaning[1:]
    return replace(of_column, meaning=f"The mean, over the subgroups, of {meaning}")


def subgroup_values(name: str, scores: Scores, within: Within, depth: int) -> tuple[Array, Array]:
    """Return a metric [candidate, subgroup, column] as it is averaged, and each value's weight.

    As for a table, what the candidate lacks counts as the worst, and so does a tree cut short.
    """
    metric = catalogue.metrics()[name]
    cells = scores.in_subgroups
    values = cells[name]
    is_worst = (cells["m"] == 0) & np.isnan(values)
    if metric.needs_steady_tree:
        is_worst = np.isnan(values) | (
            cells["depth"] < np.minimum(depth, greatest_depth(cells["n"]))
        )
    values = np.where(is_worst & (cells["n"] > 0), metric.worst, values)
    weights = np.array(within.rows, float)[:, None] * ~np.isnan(values)
    return np.nan_to_num(values), weights / weights.sum(axis=1, keepdims=True).clip(min=1)


def mean_as_scored(
    of_columns: Callable[[dict[str, Array]], Array], scores: Scores, terms: Terms, rank_by: str
) -> Array:
    """Average something of each column as the score averages its metric."""
    metric = column_metric(rank_by)
    found = np.nan_to_num(of_columns(scores.of_whole_table().by_column))
    if within := terms.within:
        depth = int(terms.columns.facts.depths.max())
        _, weights = subgroup_values(metric, scores, within, depth)
        inside = np.nan_to_num(of_columns(scores.in_subgroups))
        found[:, within.others(terms.columns.names)] = (inside * weights).sum(axis=1)
    return found[:, judged_columns(metric, terms.columns)].mean(axis=1)


def averaged(scores: Scores, columns: ColumnList, within: Within) -> Array:
    """Make each column's metrics their means over the subgroups, and sum up each subgroup.

    Return the columns' distances.
    """
    by_column = scores.by_column
    by_column["distance"] = column_distances(by_column)
    cells = scores.in_subgroups
    others = within.others(columns.names)
    for name in (name for name in catalogue.metrics() if name in by_column):
        whole = by_column[WHOLE + name] = by_column[name]
        if name in cells:
            values, weights = subgroup_values(name, scores, within, int(columns.facts.depths.max()))
            applies = (
                weights.any(axis=1) & (by_column["m"] > 0)[:, others] & ~np.isnan(whole[:, others])
            )
            by_column[name] = whole.astype(float)
            by_column[name][:, others] = np.where(
                applies, (values * weights).sum(axis=1), whole[:, others]
            )
    # The parts that no subgroup has are judged on the whole table, as ever.
    of_table = (m for m in catalogue.metrics().values() if not catalogue.of_groups([m.name]))
    parts = {f.name: by_column[f.name] for m in of_table for f in m.fields if f.name in by_column}
    parts |= {"ks": by_column["distance"], "missing": by_column["distance"], "m": by_column["m"]}

    distances = np.nan_to_num(cells["distance"], nan=-1)
    worst = np.argmax(distances >= distances.max(axis=2, keepdims=True) - TOLERANCE, axis=2)
    counts = (distances >= 0).sum(axis=2)
    names = np.array(columns.names, object)[others]
    scores.by_subgroup |= {
        "original_rows": np.broadcast_to(np.array(within.rows, float), counts.shape),
        "distance": distances.clip(min=0).sum(axis=2) / np.where(counts, counts, np.nan),
        "worst_column": np.where(counts, names[worst], np.array(None)),
    }
    return column_distances(parts)
