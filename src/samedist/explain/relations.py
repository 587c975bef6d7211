"""Tells how a column goes together differently with another, or with itself in other rows."""

import math

import numpy as np

from samedist.core.likelihood import effective_size
from samedist.explain.derived import wrong_parents
from samedist.explain.wording import sentence
from samedist.results.findings import Finding, percent, percents
from samedist.results.view import Cell
from samedist.score.relations import ScoredInGroups

# Rank correlations are quoted only where they lie this far apart. Under half of it, one is none.
CLEAR_CORRELATION = 0.2
# And only where their gap is so many times its noise.
CLEAR_DEVIATIONS = 3
# They are of the original's levels, which no longer order the values of a column so far off.
FAR_OFF_KS = 0.3
# A smaller count, once it is rounded, has no second digit.
FEWEST_UNITS_FOR_TWO_DIGITS = 10
# A smaller change in the share of rows that agree is not told as one.
CLEAR_AGREEMENT = 0.05


def relation_finding(cell: Cell, by_g: bool) -> Finding:
    """Explain a column's worst pair, or with `by_g` the pair that its G test found."""
    names = cell.view.columns.names
    partner = cell.value("combined_with" if by_g else "related_to")
    places = sorted({cell.column, names.index(partner) if partner in names else cell.column})
    pair = [cell._replace(column=j) for j in places]
    columns = tuple(side.name for side in pair)
    both = " and ".join(columns)
    distance = cell.value("relation")
    amounts = {}
    how = None
    if partner == cell.value("related_to"):
        amounts["gap"] = distance
        how = _correlations(cell, pair)

    field = "combination" if partner == cell.value("combined_with") else "related_in"
    bands = cell.value(field)
    if not isinstance(bands, str):  # it is well within chance, or the result is an older one
        how = how or f"have a pair distance of {distance:.2g}"
        return Finding("relation", "relation", f"{both} {how}.", columns, None, amounts)

    terms = cell.view.terms
    rows = int(terms.own_disclosure.rounded(cell.value(f"{field}_rows")))
    original_rows = int(cell.value(f"{field}_original_rows"))
    amounts["share"] = rows / cell.rows
    amounts["original_share"] = original_rows / cell.original_rows
    share, original_share = percents(amounts["share"], amounts["original_share"])
    if original_rows < FEWEST_UNITS_FOR_TWO_DIGITS * terms.disclosure.unit:
        original_share = percent(amounts["original_share"])
    here = terms.own_disclosure.words(rows, "row") if rows or terms.of_holdout else "no row"
    if rows:
        here += f" ({share})"
    there = f"about {original_rows:,} ({original_share})"
    if not original_rows:
        is_known = terms.count_unit or not terms.entity
        there = terms.disclosure.words(0) if is_known else "too few to show"
    text = (
        f"{both} {how or 'go together differently'}: {bands} in {here} here, against "
        f"{there} in the original."
    )
    # The distance also grows where the columns themselves moved. The combination's test does not.
    if field == "related_in" and not how and any(_has_moved(side, distance) for side in pair):
        text += " A column's own distribution may explain this."
    if how and abs(cell.value("correlation")) < abs(cell.value("original_correlation")):
        text += wrong_parents(terms, columns)
    return Finding("relation", "relation", text, columns, rows, amounts)


def _has_moved(cell: Cell, pair_distance: float) -> bool:
    return bool(cell.value("ks_differs") == 1 and 2 * cell.value("ks") >= pair_distance)


def _correlations(cell: Cell, pair: list[Cell]) -> str | None:
    """Tell the worst pair's rank correlations, if they show the fault."""
    ours = cell.value("original_correlation")
    theirs = cell.value("correlation")
    size = min(
        effective_size(side.value("n"), side.value("m")) / np.fmax(side.value("design_effect"), 1)
        for side in pair
    )
    gap = abs(ours - theirs)
    is_clear = gap >= CLEAR_CORRELATION and gap * math.sqrt(size) >= CLEAR_DEVIATIONS
    if not is_clear or any(side.value("ks") > FAR_OFF_KS for side in pair):
        return None
    if abs(theirs) < CLEAR_CORRELATION / 2 and abs(ours) > CLEAR_CORRELATION:
        move = "move together" if ours > 0 else "move in opposite directions"
        return f"{move} in the original (rank correlation {ours:.2f}), but not here ({theirs:z.2f})"
    return f"have a rank correlation of {theirs:z.2f} here, against {ours:z.2f} in the original"


def coherence_finding(cell: Cell, by_g: bool) -> Finding:
    """Explain how alike the rows of one entity are in a column."""
    ours = float(cell.value("original_agreement"))
    theirs = float(cell.value("agreement"))
    terms = cell.view.terms
    entity = terms.entity
    rows = f"the rows of one {entity}" if entity else "the rows"
    is_of_order = not entity or cell.value("lost_in_any_order") < 0.5
    if terms.time and is_of_order:
        rows = f"consecutive {rows.removeprefix('the ')}"
    if np.isnan(theirs):
        text = f"no {entity or 'time block'} has several rows, as some have in the original"
    elif by_g or abs(ours - theirs) >= CLEAR_AGREEMENT:
        share, original_share = percents(theirs, ours)
        text = (
            f"{rows} are {'less' if theirs < ours else 'more'} alike than in "
            f"the original: {share} agree, against {original_share}"
        )
        if theirs < ours and is_of_order:
            text += f". They may be in the wrong order by {terms.time}"
        elif theirs < ours:
            text += f". They may have been dealt to the wrong {entity}"
    else:
        text = f"{rows} go together differently than in the original"
    amounts = {"gap": cell.value("coherence")}
    return Finding("coherence", "coherence", f"{cell.name}: {text}.", (cell.name,), None, amounts)


# By the name of each metric that has a `g_test`.
REASON_FINDINGS = {"relation": relation_finding, "coherence": coherence_finding}


@sentence.register
def _(note: ScoredInGroups) -> str:
    return (
        f"With over {note.most_columns} columns, relations are scored within groups of at most "
        f"{note.most_columns}. Columns that are clearly related in the original share a group."
    )
