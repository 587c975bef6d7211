"""`relation`: each column's worst relation to another. docs/relations.md defines it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.metrics import DType, Field, GTest, Metric
from samedist.results.scores import Scores
from samedist.score.combinations import TESTS_A_PAIR, combination_fields
from samedist.score.family import Batch, Family, Outcome
from samedist.score.pairs import GROUP_COLUMNS, OriginalPairs, PairDistances

GROUPED = (
    f"With over {GROUP_COLUMNS} columns, relations are scored within groups of at most "
    f"{GROUP_COLUMNS} adjacent columns, and not between them."
)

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
        Field("related_in_original_rows", "The original's", "Rounded.", DType.INTEGER),
        Field("combination", "Combination", "The two bands that differ most clearly.", DType.TEXT),
        Field("combined_with", "Combined with", "Its other column.", DType.TEXT),
        Field("combination_rows", "Its rows", "In the candidate.", DType.INTEGER),
        Field("combination_original_rows", "Original's rows", "Rounded.", DType.INTEGER),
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


@dataclass(eq=False)
class PairOutcome(Outcome):
    """Keeps the batch's pairs for plots and for resampling."""

    pairs: PairDistances = field(kw_only=True)


class Relation(Family[OriginalPairs | None]):
    metrics = (RELATION,)
    needs = Needs.CELLS
    by_subgroup = True

    def fit(self, workspace: Workspace, original: Encoded | None) -> OriginalPairs | None:
        if not original:
            return None
        real = workspace.original
        effects = real.described.facts.design_effects.reshape(real.references, -1)
        if real.lengths is not None:
            with workspace.backend.lasting():
                original = _split(original, real.lengths, workspace)
        return OriginalPairs(original, effects)

    def score(self, fitted: OriginalPairs | None, batch: Batch) -> Outcome:
        if not fitted or not batch.encoded:
            return Outcome()
        encoded, scored = batch.encoded, batch.by_column["m"] > 0
        if batch.workspace.original.lengths is not None:
            encoded = _split(encoded, batch.lengths(range(scored.shape[1]))[1], batch.workspace)
        pairs = PairDistances(
            batch.workspace, fitted, encoded, scored.reshape(len(encoded.rows), -1)
        )
        fields = pairs.by_column() | combination_fields(pairs, batch)
        by_column = {name: values.reshape(scored.shape) for name, values in fields.items()}
        if_shuffled = np.fmax.reduce(pairs.if_shuffled.reshape(scored.shape), axis=1).round(3)
        messages = [GROUPED] if len(pairs.groups) > 1 else []
        return PairOutcome(
            {"relation_if_shuffled": if_shuffled}, by_column, messages=messages, pairs=pairs
        )


def _split(encoded: Encoded, lengths: Array, workspace: Workspace) -> Encoded:
    """Make each subgroup a table. One with no rows gets an empty one, as shares need a total."""
    original = workspace.original
    rows = lengths.ravel()[:: len(original.columns) // original.references].clip(min=1)
    return encoded.split(rows, workspace.backend.rows.place(rows))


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
    places, found = {name: j for j, name in enumerate(columns)}, dict[tuple[int, ...], WorstPair]()
    for j in np.argsort(-distances, kind="stable").tolist():
        if partners[j] in places:
            first, second = sorted((j, places[partners[j]]))
            numbers = (float(values[j]) for values in (distances, *correlations))
            found.setdefault((first, second), WorstPair(columns[first], columns[second], *numbers))
    return list(found.values())
