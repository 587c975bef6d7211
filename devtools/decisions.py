"""Simulated trials of the decisions on whole tables: gates, copies and ties."""

from functools import partial

import numpy as np

import samedist
from devtools.copy_cases import INNOCENTS
from devtools.populations import POPULATIONS

ROWS = (1000, 500)
QUICK = {"detail": False, "jobs": 1, "device": "cpu"}
TIE_SHAPE, TIE_REPLICATES = (500, 5), 400
FLAWS = {"perfect": {}, "shifted 0.4σ": {"shift": 0.4}, "weakened relations": {"correlation": 0.4}}


def related(random, rows, columns, correlation=0.8, shift=0.0):
    shared = np.sqrt(correlation) * random.normal(size=(rows, 1))
    return shift + shared + np.sqrt(1 - correlation) * random.normal(size=(rows, columns))


def _mixed(random, rows, correlation):
    """20 columns from all the populations, tied together by a normal copula."""
    from scipy.special import ndtr

    populations = [first for first, _, _ in POPULATIONS.values()]
    chosen = [populations[-1 - j % len(populations)] for j in range(20)]
    shares = ndtr(related(random, rows, 20, correlation))
    table = np.column_stack(
        [population.quantiles(shares[:, j]) for j, population in enumerate(chosen)]
    )
    table[random.random(table.shape) < [population.missing for population in chosen]] = np.nan
    return table, [j for j, population in enumerate(chosen) if population.labels]


def _duplicated(random, rows):
    """Half the rows are one of 300 common ones."""
    common = related(np.random.default_rng(0), 300, 6).round(1)
    drawn = common[(300 * random.random(rows) ** 2).astype(int)]
    return np.where(random.random((rows, 1)) < 0.5, drawn, related(random, rows, 6).round(1)), []


# Each gives a table of some rows, and its columns of labels.
TABLES = {
    "20 mixed columns, unrelated": partial(_mixed, correlation=0.0),
    "20 mixed columns, correlation 0.9": partial(_mixed, correlation=0.9),
    "3 columns, correlation 0.99": lambda random, rows: (related(random, rows, 3, 0.99), []),
    "12 flags": lambda random, rows: ((related(random, rows, 12, 0.3) > 0.5) * 1.0, range(12)),
    "6 columns, many duplicate rows": _duplicated,
}


def alarms(name, replicates, seed):
    """Of two equal tables: a failed gate, `copied` above 0, and with replicates a small p_value."""
    random = np.random.default_rng([seed, replicates])
    (original, labels), (candidate, _) = (TABLES[name](random, rows) for rows in ROWS)
    reference = samedist.Reference(original, categorical=labels, fail_on_different=True, **QUICK)
    if not replicates:
        result = reference.compare(candidate)
        return _fails(result), result["copied"][0] > 0
    result = reference.bootstrap(candidate, replicates=replicates, seed=seed)
    return _fails(result), result["p_value"][0] <= 0.05


def _fails(result):
    """A gate that only asks for a holdout raises no alarm. `benchmarks.copies` counts those."""
    return any(failure["kind"] != "unjudged" for failure in result.gate["failures"])


def share_tied(count, flaw, seed, replicates=TIE_REPLICATES):
    random = np.random.default_rng([seed, count])
    candidates = [related(random, *TIE_SHAPE, **FLAWS[flaw]) for _ in range(count)]
    options = {"replicates": replicates, "seed": seed, **QUICK}
    return samedist.bootstrap(related(random, *TIE_SHAPE), candidates, **options)[
        "tied_for_best"
    ].mean()


def is_dropped(seed, replicates=TIE_REPLICATES):
    """Whether a candidate shifted by 0.2σ leaves the tie among eight good ones."""
    random = np.random.default_rng(seed)
    original, *candidates = random.normal(size=(10, 1000, 8))
    candidates[0] += 0.2
    result = samedist.bootstrap(original, candidates, replicates=replicates, seed=seed, **QUICK)
    return not result["tied_for_best"][0]


def is_accused(name, seed):
    """Whether `copied` is above 0 for a pair of tables that only looks like a leak."""
    tables = INNOCENTS[name](np.random.default_rng(seed))
    return samedist.compare(*tables, metrics="copied", **QUICK)["copied"][0] > 0
