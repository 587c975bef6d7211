"""With time and text: do fresh real tables pass, and are wrong ones found?"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import samedist
from benchmarks.entities import halves
from benchmarks.report import Row, print_targets
from devtools.decisions import QUICK
from devtools.dry_run import sized
from devtools.series import forms, prose, readings, remarks, series, stock_phrases
from samedist.options.settings import Settings

TRIALS = sized(200, 2)
# Rows, and the correlation of neighbours. The last is too short for its memory.
SERIES = ((2000, 0), (300, 0.9), (2000, 0.9), (2000, 0.98), (2000, 0.99))


def twice(make, *arguments):
    return partial(_twice, make, arguments)


def _twice(make, arguments, random):
    return make(random, *arguments), make(random, *arguments)


def fails(make, time, method, seed):
    tables = make(np.random.default_rng(seed))
    options = {"fail_on_different": True, "replicates": 199, "seed": seed, **QUICK}
    return not getattr(samedist, method)(*tables, time=time, **options).gate["passed"]


def is_copied(texts, reused, seed):
    real, made = twice(remarks, 800, texts)(np.random.default_rng(seed))
    made.loc[: reused - 1, "remark"] = real["remark"][:reused] + " indeed"
    return samedist.compare(real, made, metrics="copied", **QUICK)["copied"][0] > 0


def rows(mean):
    pairs = [("200 meters of 15 readings", twice(readings), None, "compare")]
    if os.environ.get("SAMEDIST_TEST_DATA"):
        pairs += [("halves of pbcseq, by patient", halves, "day", "compare")]
    for size, memory in SERIES:
        name = f"series of {size:,} rows with a correlation of {memory}"
        pairs += [(name, twice(series, size, memory), "at", "compare")]
    pairs += [("series of 2,000 rows at 0.9", twice(series), "at", "bootstrap")]
    for name, make, time, method in pairs:
        share = mean(partial(fails, make, time, method))
        yield Row(f"{name} fail `{method}`", "at most 7%", f"{share:.1%}", "", share <= 0.07)
    for texts in (prose, forms, stock_phrases):
        name = texts.__name__.replace("_", " ")
        share = mean(partial(is_copied, texts, 0))
        yield Row(f"fresh {name} count as copied", "at most 1%", f"{share:.1%}", "", share <= 0.01)
        share = mean(partial(is_copied, texts, 40))
        yield Row(f"5% of reused {name} are found", "", f"{share:.1%}", "", None)


def main():
    print(f"{TRIALS} trials a row.\n")
    with ProcessPoolExecutor(Settings().threads) as pool:
        print_targets(rows(lambda trial: np.mean(list(pool.map(trial, range(TRIALS))))))
