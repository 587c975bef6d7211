"""`relation`: each column's worst relation to another. docs/reference/metrics.md defines it."""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.count.batch import CodedBatch
from samedist.count.pair_distances import PairDistances
from samedist.count.workspace import Needs
from samedist.results.column_list import ColumnList
from samedist.results.metrics import DType, Field, GTest, Metric
from samedist.results.scores import Scores
from samedist.score.combinations import TESTS_A_PAIR, combination_fields
from samedist.score.family import GroupFamily, Outcome
from samedist.score.rules.column_groups import GROUP_COLUMNS

RELATION = Metric(
    name="relation",
    title="Relation",
    meaning="How differently a column goes together with another, at its worst, from 0 to 1.",
    least_columns=2,
    part_of="distance",
    g_test=GTest(
        "combination_g",
        "combination_gap",
        lambda columns: TESTS_A_PAIR * (min(columns, GROUP_COLUMNS) - 1),
    ),
    beside=(
        Field("related_to", "Related to", "The other column of that pair.", DType.TEXT),
        Field("correlation", "Rank correlation", "Of that pair, from -1 to 1."),
        Field("original_correlation", "In the original", "The pair's rank correlation there."),
        Field(
            "related_in", "Related in", "Its bands, if no combination below has them.", DType.TEXT
        ),
        Field("related_in_rows", "Their rows", "In the candidate.", DType.INTEGER),
        Field(
            "related_in_original_rows",
            "The original's",
            "Rounded; 0 is too few to show.",
            DType.INTEGER,
        ),
        Field("combination", "Combination", "The two bands that differ most clearly.", DType.TEXT),
        Field("combined_with", "Combined with", "Its other column.", DType.TEXT),
        Field("combination_rows", "Its rows", "In the candidate.", DType.INTEGER),
        Field(
            "combination_original_rows",
            "Original's rows",
            "Rounded; 0 is too few to show.",
            DType.INTEGER,
        ),
        Field("combination_gap", "Its gap", "As a distance."),
        Field("combination_g", "Its G", "The likelihood-ratio statistic of its two odds ratios."),
    ),
    of_candidate=(
        Field(
            "relation_if_shuffled",
            "If shuffled",
            "The worst relation of a very large table whose columns were shuffled.",
        ),
    ),
)


class ScoredInGroups(NamedTuple):
    """The table is so wide that only some of its pairs are scored."""

    most_columns: int


class Relation(GroupFamily):
    metrics = (RELATION,)
    needs = Needs.PAIRS

    def score_groups(self, batch: CodedBatch) -> Outcome:
        if not (pairs := batch.pairs):
            return Outcome()
        shape = batch.by_column["m"].shape
        fields = _worst_partners(pairs, batch.original.described) | combination_fields(pairs, batch)
        if_shuffled = np.fmax.reduce(pairs.if_shuffled.reshape(shape), axis=1).round(3)
        return Outcome(
            by_candidate={"relation_if_shuffled": if_shuffled},
            by_column={name: values.reshape(shape) for name, values in fields.items()},
            notes=[ScoredInGroups(GROUP_COLUMNS)] if len(pairs.groups) > 1 else [],
        )


def _worst_partners(pairs: PairDistances, columns: ColumnList) -> dict[str, Array]:
    width = pairs.relations.shape[1]
    is_related = ~np.isnan(pairs.relations)
    is_ordered = ~columns.are("categorical")[:width]
    cells = np.nonzero(is_related & is_ordered & is_ordered[pairs.partners])
    ours, theirs = np.full((2, *is_related.shape), np.nan)
    if len(cells[0]):
        ours[cells], theirs[cells] = pairs.correlations(cells)
    names = np.array([*columns.names[:width], None], object)
    return {
        "relation": pairs.relations,
        "related_to": names[np.where(is_related, pairs.partners, -1)],
        "correlation": theirs,
        "original_correlation": ours,
    }


class WorstPair(NamedTuple):
    first: str
    second: str
    distance: float
    correlation: float
    original_correlation: float


def worst_pairs(scores: Scores, i: int, columns: list[str]) -> list[WorstPair]:
    """List each column's worst pair in one candidate, each pair once, worst first."""
    if RELATION.name not in scores.by_column:
        return []
    scores = scores.of_whole_table()
    distances, partners, *correlations = (scores.by_column[f.name][i] for f in RELATION.fields[:4])
    places = {name: j for j, name in enumerate(columns)}
    found = dict[tuple[int, ...], WorstPair]()
    for j in np.argsort(-distances, kind="stable").tolist():
        if partners[j] in places:
            first, second = sorted((j, places[partners[j]]))
            numbers = (float(values[j]) for values in (distances, *correlations))
            found.setdefault((first, second), WorstPair(columns[first], columns[second], *numbers))
    return list(found.values())
