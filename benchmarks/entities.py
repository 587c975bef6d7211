"""Where each person has several rows: do gates keep their level, intervals cover, and tests see?"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from pyarrow import csv
from scipy import stats

import samedist
from benchmarks.report import Row, print_targets
from devtools.decisions import QUICK
from devtools.dry_run import sized
from devtools.panels import uneven, visits
from samedist.options.settings import Settings

TRIALS = sized(200, 2)
SIZES = {"1 to 50": uneven, "2": 2, "6": 6, "50": 50}


@cache
def pbcseq():
    return csv.read_csv(Path(os.environ["SAMEDIST_TEST_DATA"]) / "pbcseq" / "pbcseq.csv")


def halves(random):
    ids = pbcseq()["id"].to_numpy()
    is_first = np.isin(ids, random.permutation(np.unique(ids))[:156])
    return pbcseq().filter(is_first), pbcseq().filter(~is_first)


def panels(sizes, random):
    return [visits(random, 200, sizes, first_id=first) for first in (0, 5000)]


def fails(make, method, seed):
    tables = make(np.random.default_rng(seed))
    options = {"fail_on_different": True, "replicates": 499, "seed": seed, **QUICK}
    return not getattr(samedist, method)(*tables, **options).gate["passed"]


def covers(sizes, seed):
    """Of 20 columns, from independent to constant within a person, shifted by 0 or 0.25σ."""
    random, shared = np.random.default_rng(seed), np.tile(np.linspace(0, 1, 10), 2)
    shifts, tables = np.repeat([0, 0.25], 10), []
    for shift in (0 * shifts, shifts):
        person = np.repeat(np.arange(150), sizes(random, 150) if callable(sizes) else sizes)
        between, within = (
            random.normal(size=(150, 20))[person],
            random.normal(size=(len(person), 20)),
        )
        values = 5 + shift + np.sqrt(shared) * between + np.sqrt(1 - shared) * within
        tables.append(np.column_stack([values, person]))
    options = {"entity": 20, "metrics": "median_tree", "replicates": 500, "seed": seed, **QUICK}
    result, quantiles = (
        samedist.bootstrap(*tables, **options),
        stats.norm(5).ppf(np.arange(1, 32) / 32),
    )
    prepared = samedist.Reference(tables[0][:, :20])._reference.original.prepared
    edges = [prepared.grid(j).edges - 5 for j in range(20)]
    truths = {
        "ks": [
            np.ptp(stats.norm.cdf([e, e - s]), axis=0).max()
            for e, s in zip(edges, shifts, strict=True)
        ],
        "median_tree": samedist.relative_distance(quantiles, quantiles + shifts[:, None]),
    }
    return [
        (result[f"{name}_low"][0, :20] <= truth) & (truth <= result[f"{name}_high"][0, :20])
        for name, truth in truths.items()
    ]


def finds_the_shift(seed):
    random = np.random.default_rng(seed)
    result = samedist.compare(visits(random, 2000, 5), visits(random, 2000, 5, 0.1), **QUICK)
    return result["differs"][0, result.column_names.index("noise")]


def rows(mean):
    makers = {
        f"panels of {name} rows a person": partial(panels, sizes) for name, sizes in SIZES.items()
    }
    makers |= (
        {"halves of pbcseq, by patient": halves} if os.environ.get("SAMEDIST_TEST_DATA") else {}
    )
    for name, make in makers.items():
        for method in ("compare", "bootstrap"):
            share = mean(partial(fails, make, method))
            yield Row(f"{name} fail `{method}`", "at most 7%", f"{share:.1%}", "", share <= 0.07)
    for name, sizes in SIZES.items():
        for metric, share in zip(
            ("KS", "R"), mean(partial(covers, sizes)).mean(axis=1), strict=True
        ):
            work = f"{metric}'s 95% interval covers, at {name} rows a person"
            yield Row(work, "at least 93%", f"{share:.1%}", "", share >= 0.93)
    share = mean(finds_the_shift)
    yield Row("0.1σ is found in 2,000 × 5 rows", "at least 90%", f"{share:.1%}", "", share >= 0.9)


def main():
    print(f"{TRIALS} trials a row.\n")
    with ProcessPoolExecutor(Settings().threads) as pool:
        print_targets(rows(lambda trial: np.mean(list(pool.map(trial, range(TRIALS))), axis=0)))
