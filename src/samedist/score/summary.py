"""Puts `distance` and `score` together from their parts, and says which columns count."""

from collections.abc import Iterable, Sequence

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.core.errors import InputError
from samedist.results.column_list import ColumnInfo, ColumnList
from samedist.results.metrics import Level
from samedist.results.record import RunSettings
from samedist.results.scores import Scores
from samedist.score import catalogue
from samedist.score.columns import LABEL_DISTANCE, compact


def judged_columns(name: str, columns: Sequence[ColumnInfo]) -> Array:
    """Mark the columns in which a metric counts for a ranking or a gate."""
    metric = catalogue.metrics()[name]
    described = ColumnList.of(columns)
    judged = described.are(*metric.kinds) & (len(columns) >= metric.least_columns)
    return judged & described.facts.judged_by_median_tree if metric.needs_steady_tree else judged


def needs(name: str) -> str:
    """Say what a metric needs, of one that does not judge every table and column."""
    metric = catalogue.metrics()[name]
    if metric.least_columns > 1:
        more = "a second column" if metric.least_columns == 2 else f"{metric.least_columns} columns"
        return f"It needs {more}."
    kinds = "labels" if "categorical" in metric.kinds else "numbers or dates"
    steady = " with over two distinct values, and at most 90% zeros"
    return f"It needs {kinds}{steady if metric.needs_steady_tree else ''}."


def require_judged(name: str, columns: Sequence[ColumnInfo], option: str) -> None:
    if not judged_columns(name, columns).any():
        raise InputError(f"{option} {name} applies to no column here. {needs(name)}")


def counts_as_worst(name: str, by_column: dict[str, Array], columns: Sequence[ColumnInfo]) -> Array:
    """Mark the values that are null, or are of a tree that the candidate was too small for."""
    worst = np.isnan(by_column[name]) | (by_column["m"] == 0)
    if catalogue.metrics()[name].needs_steady_tree:
        worst |= by_column["depth"] < ColumnList.of(columns).facts.depths
    return worst


def judged_values(name: str, by_column: dict[str, Array], columns: Sequence[ColumnInfo]) -> Array:
    worst = catalogue.metrics()[name].worst
    return np.where(counts_as_worst(name, by_column, columns), worst, by_column[name])


def table_values(name: str, scores: Scores, columns: Sequence[ColumnInfo]) -> Array:
    """Return each candidate's value, or its mean over the columns. Null counts as the worst."""
    metric = catalogue.metrics()[name]
    if metric.level is Level.TABLE:
        values = scores.by_candidate.get(name, np.full(len(scores), np.nan))
        return np.nan_to_num(values, nan=metric.worst)
    judged = judged_values(name, scores.by_column, columns)[:, judged_columns(name, columns)]
    return np.ascontiguousarray(judged).mean(axis=1)


def column_metric(rank_by: str) -> str:
    """Name the metric that the score is made of, or starts from."""
    return "distance" if rank_by == "score" else rank_by


def score_parts(metrics: Iterable[str]) -> list[str]:
    """Name the metrics that `score` adds to the mean distance."""
    return [m.name for m in catalogue.reported(metrics, Level.TABLE) if m.part_of == "score"]


def score_is_distinct(settings: RunSettings) -> bool:
    """Tell whether the score is more than another name for a field of the candidate."""
    if settings.rank_by == "score":
        return bool(score_parts(settings.metrics))
    is_mean = catalogue.metrics()[settings.rank_by].level is Level.COLUMN
    return is_mean and settings.rank_by != "distance"


def distance_parts() -> list[str]:
    """Name the fields of which a column's distance is the largest."""
    parts = [m.part or m.name for m in catalogue.metrics().values() if m.part_of == "distance"]
    return [*parts, LABEL_DISTANCE]


def worst_columns(distances: Array, columns: Sequence[ColumnInfo]) -> Array:
    """Name the column with each candidate's largest distance: the first, on a tie."""
    # Along short rows, `argmax` is several times faster than `max`.
    largest = distances[np.arange(len(distances)), distances.argmax(axis=1)]
    worst = np.argmax(distances >= largest[:, None] - TOLERANCE, axis=1)
    names = ColumnList.of(columns).names
    return np.fromiter(map(names.__getitem__, worst.tolist()), object, len(worst))


def column_distances(by_column: dict[str, Array]) -> Array:
    """Return the largest of each column's parts, or 1 where the candidate has no value."""
    first, second, *rest = (by_column[part] for part in distance_parts() if part in by_column)
    distances = np.fmax(first, second)
    for part in rest:
        np.fmax(distances, part, out=distances)
    if (unscored := compact(by_column["m"]) == 0).any():
        np.copyto(distances, 1.0, where=unscored)
    return distances


def summarise(
    scores: Scores, columns: Sequence[ColumnInfo], rank_by: str, distances: Array | None = None
) -> None:
    """Add the columns' `distances`, and the fields of a candidate that need no other candidate."""
    if distances is None:
        distances = column_distances(scores.by_column)
    scores.by_column["distance"] = distances
    fields = scores.by_candidate
    penalty = sum(np.nan_to_num(fields[name]) for name in score_parts(fields))
    fields["distance"] = distances.mean(axis=1)
    fields["score"] = (
        fields["distance"] + penalty
        if rank_by == "score"
        else table_values(rank_by, scores, columns)
    )
    if (ranked := catalogue.metrics()[rank_by]).higher_is_better:
        fields["score"] = ranked.best - fields["score"]
    fields["worst_column"] = worst_columns(distances, columns)
    is_equal = ~(distances > TOLERANCE).any(axis=1)
    fields["possible_copy"] = np.fmax(is_equal, fields.get("possible_copy", 0.0))
