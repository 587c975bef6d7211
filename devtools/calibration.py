"""Simulations of how often intervals cover and tests reject. Independent columns are the trials."""

from collections import defaultdict

import numpy as np

import samedist
from devtools.populations import dice
from samedist.code.grids.grids import numeric_grid

COLUMNS_A_RUN = 250
ROWS = (2000, 500)
TREE_SHARES = np.arange(1, 32) / 32


def true_ks(first, second, x, y):
    """Between the populations, on the grid of this trial."""
    edges = (
        np.union1d(x, y)
        if first.labels
        else numeric_grid(np.sort(x[~np.isnan(x)]), "auto", 5).edges
    )
    return np.abs(first.cdf(edges) - second.cdf(edges)).max()


def cell(first, second, trials, replicates=1000, rows=ROWS):
    """By metric: how often the interval covers and the test rejects, and the median half-width."""
    found, random = defaultdict(list), np.random.default_rng(0)
    true_tree = samedist.relative_distance(
        first.quantiles(TREE_SHARES), second.quantiles(TREE_SHARES)
    )
    for seed, done in enumerate(range(0, trials, COLUMNS_A_RUN)):
        columns = min(COLUMNS_A_RUN, trials - done)
        x, y = first.sample(random, rows[0], columns), second.sample(random, rows[1], columns)
        options = {
            "categorical": range(columns) if first.labels else (),
            "detail": False,
            "metrics": "median_tree",
        }
        result = samedist.bootstrap(x, y, replicates=replicates, seed=seed, **options)
        truths = {
            "ks": np.array([true_ks(first, second, *pair) for pair in zip(x.T, y.T, strict=True)])
        }
        truths |= {} if first.labels else {"median_tree": true_tree}
        for metric, truth in truths.items():
            low, high, p = (result[f"{metric}_{end}"][0] for end in ("low", "high", "perm_p"))
            covers = (low - 1e-12 <= truth) & (truth <= high + 1e-12)
            found[metric].append([covers, p <= 0.05, high - result[metric][0]])
    joined = {metric: np.concatenate(runs, axis=1) for metric, runs in found.items()}
    return {
        m: (covers.mean(), rejects.mean(), np.median(half))
        for m, (covers, rejects, half) in joined.items()
    }


def power_study(trials, sizes=(50, 100, 200, 500), replicates=1000):
    """Dice A at 4,000 rows against A and B: means over the trials, by size and metric."""
    random = np.random.default_rng(0)
    original, *candidates = (dice(name).sample(random, 4000, trials) for name in "AAB")
    result = samedist.power(
        original,
        dict(zip("AB", candidates, strict=True)),
        sizes=sizes,
        metrics="median_tree",
        replicates=replicates,
    )
    found = defaultdict(list)
    for entry in result.study:
        found[entry["size"], entry["metric"]].append([entry["threshold"], *entry["power"].values()])
    return {key: np.mean(values, axis=0) for key, values in found.items()}
