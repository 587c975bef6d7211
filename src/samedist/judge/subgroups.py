"""What subgroups add to a verdict: each is a table of its own, and each must have enough rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.core.thresholds import FEWEST_TESTED_ROWS, FLOOR_SHARE, SECONDARY_ALPHA_DIVISOR
from samedist.results.findings import Finding
from samedist.results.record import Terms, Within
from samedist.results.scores import WHOLE, Scores
from samedist.results.view import View
from samedist.score.columns import LABEL_RUNS, RANGE_RUNS, units

# The kinds of finding by which a subgroup differs, whatever its columns hold.
ABSENT = "absent_subgroup"
SCARCE = "scarce_subgroup"
_VERDICT = ("p", "differs", "reason")


@dataclass(frozen=True)
class Shortfall:
    """Subgroups that a candidate has too few of to test."""

    within: Within
    subgroups: tuple[str, ...]  # largest first
    are_absent: bool
    is_beyond_chance: bool


def shortfalls(
    scores: Scores, within: Within, total: int, alpha: float
) -> Iterator[tuple[str, Finding]]:
    """Yield each candidate's name with a finding, for subgroups that it has too few rows of.

    A test passes what it cannot see, so a subgroup has the same floor as a table, at its share of
    the candidate. `total` is the original's rows, or its entities.
    """
    ours = np.array(within.entities or within.rows)
    theirs = scores.by_subgroup[within.unit]
    size = scores.by_candidate[within.unit][:, None]
    is_few = theirs < np.minimum(FEWEST_TESTED_ROWS, ours * size / total * FLOOR_SHARE)
    chance = np.exp(-g_of_table(ours, total - ours, theirs, size - theirs) / 2)  # Chernoff's bound
    is_real = is_few & (chance * SECONDARY_ALPHA_DIVISOR * len(ours) <= alpha)

    for are_absent, is_beyond_chance in ((True, True), (False, True), (True, False)):
        marked = ((theirs == 0) == are_absent) & (is_real == is_beyond_chance)
        for i in np.flatnonzero(marked.any(axis=1)).tolist():
            chosen = np.flatnonzero(marked[i])
            chosen = chosen[np.argsort(-ours[chosen], kind="stable")]
            names = tuple(within.subgroups[g] for g in chosen.tolist())
            finding = Finding(
                ABSENT if are_absent else SCARCE,
                None,
                columns=within.columns,
                rows=int(scores.by_subgroup["rows"][i, chosen].sum()),
                amounts={"original_rows": float(np.array(within.rows)[chosen].sum())},
                fails=are_absent and is_beyond_chance,
                subgroups=names,
                evidence=Shortfall(within, names, are_absent, is_beyond_chance),
            )
            yield scores.names[i], finding


def as_tested(scores: Scores, terms: Terms) -> Scores:
    """Return the scores with the subgroups' fields as the tests take them."""
    assert terms.within
    others = terms.within.others(terms.columns.names)
    return replace(scores, in_subgroups=_tested_values(scores, terms.within, others))


def tested_views(scores: Scores, terms: Terms) -> list[View]:
    """View the named subgroups, and then any pool, `as_tested`."""
    within = terms.within
    assert within
    tested = as_tested(scores, terms)
    count = len(within.subgroups)
    named = count - bool(within.pool)
    spans = (range(named), range(named, count))
    return [View.subgroups(terms, tested, span) for span in spans if span]


def _tested_values(scores: Scores, within: Within, others: Array) -> dict[str, Array]:
    """Return the subgroups' fields as the tests take them. `others` are their columns.

    By chance alone, a small subgroup often has no value in a sparse column. So where either side
    has none, the test is of the subgroup's rows, and having a value is a label that one side lacks.
    """
    cells = dict(scores.in_subgroups)
    if "design_effect" in cells:  # a few units may well show less of a design effect than there is
        whole = scores.by_column["design_effect"][:, None, others]
        cells["design_effect"] = np.maximum(cells["design_effect"], whole)
    is_empty = (cells["n"] == 0) | (cells["m"] == 0)
    if not is_empty.any():
        return cells
    theirs = {name: values[:, :, None] for name, values in scores.by_subgroup.items()}
    held = units(cells) if within.entities else (cells["n"], cells["m"])
    changed = dict.fromkeys(RANGE_RUNS + LABEL_RUNS, np.array(np.nan)) | {
        "n": np.array(within.rows)[:, None],
        "m": theirs["rows"].clip(min=1),
        "distance": np.array(0.0),
        "lost_label": held[0] * (theirs["rows"] > 0),
        "new_label": held[1],
        "labels": np.array(2),
    }
    if "n_entities" in cells:
        changed["n_entities"] = np.array(within.entities or within.rows)[:, None]
        changed["m_entities"] = theirs[within.unit].clip(min=1)
    return cells | {
        name: np.where(is_empty, values, cells.get(name, np.nan))
        for name, values in changed.items()
    }


def side_by_side(of_views: list[Array], candidates: int) -> Array:
    """Lay a field of the `tested_views` out as [candidate, subgroup, column]."""
    parts = [values.reshape(candidates, -1, values.shape[1]) for values in of_views]
    return np.concatenate(parts, axis=1)


def add_verdicts(scores: Scores, terms: Terms, of_views: list[dict[str, Array]]) -> None:
    """Keep the verdicts on the `tested_views`, and join them with those on the whole table."""
    within = terms.within
    assert within
    p, differs, reason = (
        side_by_side([found[name] for found in of_views], len(scores)) for name in _VERDICT
    )
    cells = scores.in_subgroups
    reason[(differs == 1) & ((cells["n"] == 0) | (cells["m"] == 0))] = "missing"

    # A column differs if it does in the whole table or in any subgroup.
    others = within.others(terms.columns.names)
    whole = {name: scores.by_column[name] for name in _VERDICT}
    overall = {name: values.copy() for name, values in whole.items()}
    overall["p"] /= within.whole_share
    least = p.min(axis=1) / within.subgroup_share
    overall["p"][:, others] = np.minimum(overall["p"][:, others], least)
    overall["p"] = overall["p"].clip(max=1)
    overall["differs"][:, others] = np.maximum(whole["differs"][:, others], differs.max(axis=1))
    strongest = np.where(differs == 1, p, np.inf).argmin(axis=1, keepdims=True)
    overall["reason"][:, others] = np.where(
        whole["differs"][:, others] == 1,
        whole["reason"][:, others],
        np.take_along_axis(reason, strongest, axis=1)[:, 0],
    )
    scores.by_column |= overall | {WHOLE + name: values for name, values in whole.items()}

    is_absent = scores.by_subgroup["rows"] == 0
    is_short = _short_subgroups(scores, within)
    p[is_absent] = np.nan
    differs[is_absent & is_short] = 1
    reason[is_absent & is_short] = "missing"
    scores.in_subgroups = cells | {"p": p, "differs": differs, "reason": reason}
    scores.by_subgroup = scores.by_subgroup | {"differs": np.maximum(differs.max(axis=2), is_short)}


def _short_subgroups(scores: Scores, within: Within) -> Array:
    """Mark each [candidate, subgroup] that a finding says has too few rows, beyond chance."""
    is_short = np.zeros((len(scores), len(within.subgroups)), bool)
    for i, name in enumerate(scores.names):
        for finding in scores.findings.get(name, ()):
            if finding.subgroups and (finding.fails or finding.kind == SCARCE):
                short = set(finding.subgroups)
                is_short[i] |= [subgroup in short for subgroup in within.subgroups]
    return is_short
