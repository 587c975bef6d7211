"""Simulated trials of decisions between releases, and between candidates of unequal sizes."""

from functools import cache

import numpy as np

import samedist
from devtools.decisions import QUICK, related

ORIGINAL_ROWS = 2000
CORRELATION = 0.9
LABELS = 300


def _table(random, rows, correlation=CORRELATION, shift=0.0, tilt=0.0, empty=0.05):
    """Five related numbers, one with empty cells and one a flag, and a column of many labels."""
    a, b, c, d, e = related(random, rows, 5, correlation, shift).T
    weights = 1 + tilt * (-1) ** np.arange(LABELS)
    labels = random.choice(LABELS, rows, p=weights / weights.sum())
    return {
        "a": a,
        "b": np.exp(b),
        "c": np.where(random.random(rows) < empty, np.nan, c),
        "d": d,
        "flag": e > 0.5,
        "label": np.char.add("kind ", np.arange(LABELS).astype(str))[labels],
    }


# How each generator departs from the real population.
GENERATORS = {
    "perfect": {},
    "shifted 0.4σ": {"shift": 0.4},
    "weakened relations": {"correlation": 0.7},
    "no relations": {"correlation": 0.0},
    "wrong labels and empty cells": {"tilt": 0.7, "empty": 0.25},
}


def drawn(random, generator, rows):
    return _table(random, rows, **GENERATORS[generator])


def is_called_worse(generator, earlier_rows, rows, seed, worsening=0.0):
    """Whether one draw of a generator fails against another.

    With a `worsening`, the later one's column `a` is that much further from the original.
    """
    from scipy.stats import norm

    random = np.random.default_rng([seed, earlier_rows, rows])
    original = drawn(random, "perfect", ORIGINAL_ROWS)
    earlier = drawn(random, generator, earlier_rows)
    later = drawn(random, generator, rows)
    # The KS distance of two normal populations is 2Φ(shift / 2) − 1.
    shift = GENERATORS[generator].get("shift", 0.0)
    later["a"] = later["a"] + 2 * norm.ppf(norm.cdf(shift / 2) + worsening / 2) - shift
    return not samedist.compare(original, later, no_worse_than=earlier, **QUICK).gate["passed"]


@cache
def true_score(generator):
    """That of tables so large that neither noise nor its allowance is left to speak of."""
    if generator == "perfect":
        return 0.0
    random = np.random.default_rng(0)
    tables = (drawn(random, name, 500_000) for name in ("perfect", generator))
    return samedist.compare(*tables, metrics="per_column,relation", **QUICK)["score"][0]


def of_unequal_sizes(generator, seed, sizes=(2300, 300), replicates=200):
    """Of two draws of a generator: is one's lead called real, and does each interval cover?"""
    random = np.random.default_rng(seed)
    original = drawn(random, "perfect", ORIGINAL_ROWS)
    candidates = [drawn(random, generator, rows) for rows in sizes]
    result = samedist.bootstrap(original, candidates, replicates=replicates, seed=seed, **QUICK)
    truth = true_score(generator)
    covers = (result["score_low"] <= truth) & (truth <= result["score_high"])
    return not result["tied_for_best"].all(), *covers
