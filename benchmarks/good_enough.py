"""What real rows and real generators score on public tables, and which limits each passes."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import samedist
from benchmarks.report import print_table
from devtools.audit_cases import from_trees, public_table, smoothed

TOLERANCES = (0, 0.02, 0.05, 0.1, 0.2)
HEADERS = ("table", "candidate", "`score`", "worst column", "`copied`")
LIMITS = ("`--tolerance` that passes", "`--risk-tolerance` that passes")


def trees(real):
    """Pruned trees with leaves of 50 rows, and noise on rare numbers."""
    random = np.random.default_rng(0)
    return smoothed(random, from_trees(random, real, 50, pruning=4), real)


def least_passed(result, option, **gate):
    for tolerance in TOLERANCES:
        try:
            result.check(**gate, **{option: tolerance})
        except AssertionError:
            continue
        return f"{tolerance:g}"
    return "none"


def row(table, name, original, candidate, holdout=None, **options):
    """Judge likeness and the risks apart from copying, which has a column of its own."""
    result = samedist.compare(original, candidate, holdout=holdout, **options)
    likeness = least_passed(result, "tolerance", fail_on_different=True, max="copied=1")
    risks = ""
    if holdout is not None:
        audit = samedist.audit(original, candidate, holdout=holdout, metrics="membership")
        risks = least_passed(audit, "risk_tolerance", max="copied=1")
    numbers = (result["score"][0], result["distance"].max(), result["copied"][0])
    return table, name, *(f"{number:.3f}" for number in numbers), likeness, risks


def aids(folder):
    """Its generators saw every row, so it has no holdout. Two halves stand in for one."""
    original = folder / "aids_original_data.csv"
    real = csv.read_csv(original, parse_options=csv.ParseOptions(delimiter=";"))
    real = real.drop_columns("pidnum")
    first, second = np.array_split(np.random.default_rng(0).permutation(len(real)), 2)
    yield row(
        "ACTG 175", "real rows: one half against the other", real.take(first), real.take(second)
    )
    # The trees take no empty cell, so it is −1 to them.
    made = trees({name: real[name].fill_null(-1).to_numpy() for name in real.column_names})
    made = pa.table({name: pa.array(values, mask=values == -1) for name, values in made.items()})
    yield row("", "smoothed trees", real, made)
    published = {"synthpop": "synthpop_base", "Avatar": "avatarized_base_k20_nf5"}
    for name, stem in (published | {"CTGAN": "CTGAN_base_2"}).items():
        yield row("", name, original, folder / f"aids_{stem}.csv", ignore="pidnum")


def adult(folder):
    original, holdout, fresh = (folder / f"{n}.csv.gz" for n in ("original", "holdout", "fresh"))
    yield row("Adult", "real rows", original, fresh, holdout)
    yield row("", "smoothed trees", original, trees(public_table(original)), holdout)


def shoppers(folder):
    original, holdout = (folder / f"{name}.csv.gz" for name in ("original", "holdout"))
    yield row("Shoppers", "real rows: the holdout", original, holdout)
    yield row("", "smoothed trees", original, trees(public_table(original)), holdout)
    published = {"MOSTLY AI": "mostly", "synthpop": "synthpop", "CTGAN": "ctgan"}
    for name, stem in published.items():
        yield row("", name, original, folder / "candidates" / f"{stem}.csv.gz", holdout)


def main():
    if not (folder := os.environ.get("SAMEDIST_TEST_DATA")):
        print("Skipped, as SAMEDIST_TEST_DATA does not name the folder of public tables.\n")
        return
    tables = (table(Path(folder, table.__name__)) for table in (aids, adult, shoppers))
    print_table((*HEADERS, *LIMITS), (row for rows in tables for row in rows))
