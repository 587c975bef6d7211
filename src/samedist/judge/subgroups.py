"""What is known of subgroups as soon as they are scored: which are lacking, and which are worst."""

from collections.abc import Iterator

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, listed
from samedist.core.likelihood import g_of_table
from samedist.judge.rare import TENTH
from samedist.judge.subgroup_verdict import ABSENT, SCARCE, tested_values
from samedist.judge.verdict import MIN_TESTED_ROWS, formula_p_values
from samedist.results.findings import Finding
from samedist.results.record import Within
from samedist.results.scores import Scores


def evidence(scores: Scores, within: Within, others: Array, tolerance: float) -> Array:
    """Return each `p` [candidate, subgroup, column], without permutations."""
    tested = tested_values(scores, within, others)
    shape = tested["n"].shape
    flat = {name: values.reshape(-1, shape[2]) for name, values in tested.items()}
    p = formula_p_values(flat, tolerance).reshape(shape)
    if within.pool and within.pool.leeway:
        of_pool = {name: values[:, -1] for name, values in tested.items()}
        p[:, -1] = formula_p_values(of_pool, tolerance + within.pool.leeway)
    return p


def shortfalls(
    scores: Scores, within: Within, total: int, alpha: float
) -> Iterator[tuple[str, Finding]]:
    """Yield each candidate's name with a finding, for subgroups that it has too few rows of.

    A test passes what it cannot see, so a subgroup has the same floor as a table, at its share of
    the candidate. `total` is the original's rows, or its entities.
    """
    unit = "entities" if within.entities else "rows"
    ours, theirs = np.array(within.entities or within.rows), scores.by_subgroup[unit]
    size = scores.by_candidate[unit][:, None]
    is_few = theirs < np.minimum(MIN_TESTED_ROWS, ours * size / total / 2)
    # Chernoff's bound on the chance of so few. Like a run, it takes a tenth of alpha.
    chance = np.exp(-g_of_table(ours, total - ours, theirs, size - theirs) / 2)
    is_real = is_few & (chance * TENTH * len(ours) <= alpha)
    is_absent, of = theirs == 0, " and ".join(within.columns)
    kinds = (
        (ABSENT, is_absent & is_real, "It has no row in {}.", True),
        (
            SCARCE,
            ~is_absent & is_real,
            f"It has too few {unit} to test in {{}}: under half of the original's share.",
            False,
        ),
        (
            ABSENT,
            is_absent & ~is_real,
            "It has no row in {}. At its size that could be chance, but nothing there was checked.",
            False,
        ),
    )
    for kind, marked, text, fails in kinds:
        for i in np.flatnonzero(marked.any(axis=1)).tolist():
            chosen = np.flatnonzero(marked[i])
            chosen = chosen[np.argsort(-ours[chosen], kind="stable")]
            names = tuple(within.subgroups[g] for g in chosen.tolist())
            which = f"{counted(len(names), 'subgroup')} of {of} ({listed(names)})"
            amounts = {"original_rows": float(np.array(within.rows)[chosen].sum())}
            rows = int(scores.by_subgroup["rows"][i, chosen].sum())
            yield (
                scores.names[i],
                Finding(
                    kind,
                    None,
                    text.format(which),
                    within.columns,
                    rows,
                    amounts,
                    fails,
                    subgroups=names,
                ),
            )
