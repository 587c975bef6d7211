"""`relation`: each column's worst relation to another. docs/relations.md defines it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import Finding, percent, percents
from samedist.results.metrics import DType, Field, GTest, Metric
from samedist.results.record import Cell
from samedist.results.scores import Scores
from samedist.score.columns import effective_size
from samedist.score.combinations import TESTS_A_PAIR, combination_fields
from samedist.score.family import Batch, Family, Outcome
from samedist.score.pairs import GROUP_COLUMNS, OriginalPairs, PairDistances

GROUPED = (
    f"With over {GROUP_COLUMNS} columns, relations are scored within groups of at most "
    f"{GROUP_COLUMNS} adjacent columns, and not between them."
)
# Rank correlations are quoted only where they lie this far apart. Under half of it, one is none.
CLEAR_CORRELATION = 0.2
# They are of the original's levels, which no longer order the values of a column so far off.
FAR_OFF = 0.3


def _explain(cell: Cell, by_g: bool) -> Finding:
    value, names = cell.value, cell.record.described.names
    partner = value("combined_with" if by_g else "related_to")
    places = sorted({cell.column, names.index(partner) if partner in names else cell.column})
    columns, amounts = tuple(names[j] for j in places), {}
    cells = [cell._replace(column=j) for j in places]
    both, how = " and ".join(columns), None
    if partner == value("related_to"):
        amounts["gap"] = value("relation")
        how = _correlations(cell, cells)
    field = "combination" if partner == value("combined_with") else "related_in"
    if not isinstance(value(field), str):  # it is well within chance, or the result is an older one
        how = how or f"have a pair distance of {value('relation'):.2g}"
        return Finding("relation", "relation", f"{both} {how}.", columns, None, amounts)
    rows, usual = int(value(f"{field}_rows")), int(value(f"{field}_original_rows"))
    share = rows / cell.scores.by_candidate["rows"][cell.candidate]
    amounts |= {"share": share, "original_share": usual / cell.record.original.rows}
    shares = percents(share, amounts["original_share"])
    if usual < 50:  # rounded to tens, it has no second digit
        shares[1] = percent(amounts["original_share"])
    here = f"{counted(rows, 'row')} ({shares[0]})" if rows else "no row"
    there = f"about {usual:,} ({shares[1]})" if usual else "hardly any"
    text = (
        f"{both} {how or 'go together differently'}: {value(field)} in {here} here, against "
        f"{there} in the original."
    )
    # The distance also grows where the columns themselves moved. The combination's test does not.
    if field == "related_in" and not how and any(_moved(c, value("relation")) for c in cells):
        text += " A column's own distribution may explain this."
    return Finding("relation", "relation", text, columns, rows, amounts)


def _moved(cell: Cell, relation: float) -> bool:
    return bool(cell.value("ks_differs") == 1 and 2 * cell.value("ks") >= relation)


def _correlations(cell: Cell, cells: list[Cell]) -> str | None:
    """Tell the worst pair's rank correlations, if they show the fault."""
    ours, theirs = map(cell.value, ("original_correlation", "correlation"))
    size = min(
        effective_size(c.value("n"), c.value("m")) / np.fmax(c.value("design_effect"), 1)
        for c in cells
    )
    gap = abs(ours - theirs)
    is_clear = gap >= CLEAR_CORRELATION and gap * math.sqrt(size) >= 3
    if not is_clear or any(c.value("ks") > FAR_OFF for c in cells):
        return None
    if abs(theirs) < CLEAR_CORRELATION / 2 < abs(ours) / 2:
        move = "move together" if ours > 0 else "move in opposite directions"
        return f"{move} in the original (rank correlation {ours:.2f}), but not here ({theirs:z.2f})"
    return f"have a rank correlation of {theirs:z.2f} here, against {ours:z.2f} in the original"


RELATION = Metric(
    name="relation",
    title="Relation",
    meaning="How differently a column goes together with another, at its worst, from 0 to 1.",
    least_columns=2,
    part_of="distance",
    explain=_explain,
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
