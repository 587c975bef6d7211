"""Do rules accuse equal populations, do they find impossible rows, and what do they cost?

Public tables are read from the folder that SAMEDIST_TEST_DATA names, if it is set.
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import samedist
from benchmarks.report import Row, print_table, print_targets, seconds
from devtools.decisions import QUICK, TABLES, related
from devtools.panels import visits
from devtools.populations import POPULATIONS
from devtools.rule_cases import FAULTS, broken, budgeted, lawful
from samedist.options.settings import Settings
from samedist.score import catalogue
from samedist.score.rules.learning import learn

TRIALS = 200
SIZES = ((2000, 500), (200, 200))
# By name: the file, and its options.
PUBLIC = {
    "Adult": ("adult/original.csv.gz", {}),
    "shoppers": ("shoppers/original.csv.gz", {}),
    "ACTG 175": ("aids/aids_original_data.csv", {"ignore": "pidnum"}),
    "breast cancer": ("wbcd/breast_cancer_wisconsin.csv", {"ignore": "Sample_code_number"}),
    "students": ("students/student_placements_real.csv", {}),
    "pbcseq, by patient": ("pbcseq/pbcseq.csv", {"entity": "id"}),
}
FOLDER = os.environ.get("SAMEDIST_TEST_DATA")
OTHER_METRICS = [name for name in catalogue.selected(["all"]) if not name.startswith("broken")]


def _one_shape(name, random, rows):
    population = POPULATIONS[name][0]
    return population.sample(random, rows, 10), range(10) if population.labels else []


# Each gives a table of some rows, and its columns of labels.
SIMULATED = {
    **{f"10 columns, {name}": partial(_one_shape, name) for name in POPULATIONS},
    **TABLES,
    "20 columns with every kind of rule": lambda random, rows: (lawful(random, rows), []),
    "a one-hot group, shares, a due day and steps": lambda random, rows: (
        budgeted(random, rows),
        [],
    ),
    "visits of a third as many people": lambda random, rows: (visits(random, rows // 3, 3), []),
}


@cache
def public(name):
    path = Path(FOLDER, PUBLIC[name][0])
    separator = ";" if name == "ACTG 175" else ","
    return csv.read_csv(path, parse_options=csv.ParseOptions(delimiter=separator))


def alarms(name, sizes, seed):
    """Of two equal tables: their rules, whether one is broken, and whether a column differs."""
    random = np.random.default_rng(seed)
    if name in PUBLIC:
        table, options = public(name), PUBLIC[name][1]
        units = table[options["entity"]].to_numpy() if "entity" in options else range(len(table))
        halves = np.array_split(random.permutation(np.unique(units)), 2)
        if "entity" in options:
            halves = [np.flatnonzero(np.isin(units, half)) for half in halves]
        original, candidate = (
            table.take(rows[:size]) for rows, size in zip(halves, sizes, strict=True)
        )
    else:
        (original, labels), (candidate, _) = (SIMULATED[name](random, rows) for rows in sizes)
        options = {"categorical": labels}
    options["min"] = "rows=1"  # a small candidate is to fail only by its tests
    result = samedist.compare(original, candidate, fail_on_different=True, **options, **QUICK)
    # Where few rows are possible, the gate asks for a holdout, which accuses nobody.
    fails = any(failure["kind"] != "unjudged" for failure in result.gate["failures"])
    return len(result.checked_rules), result["broken_rows"][0] > 0, fails


def calibration(pool, trials=TRIALS):
    cases = [(name, sizes) for name in SIMULATED for sizes in SIZES]
    cases += [(name, (None, None)) for name in PUBLIC if FOLDER]
    cases += [(name, SIZES[1]) for name in ("Adult", "shoppers", "ACTG 175") if FOLDER]
    rates = []

    def rows():
        for name, sizes in cases:
            found = np.mean(
                list(pool.map(partial(alarms, name, sizes), range(trials), chunksize=10)), 0
            )
            rates.append(found[1:])
            told = "halves" if sizes[0] is None else "{:,} and {:,}".format(*sizes)
            yield name, told, f"{found[0]:.0f}", f"{found[1]:.1%}", f"{found[2]:.1%}"

    print(f"{trials:,} trials a row.\n")
    print_table(("equal populations", "rows", "rules", "one is broken", "the gate fails"), rows())
    (mean_broken, mean_failed), (most_broken, most_failed) = np.mean(rates, 0), np.max(rates, 0)
    told = "{:.2%} of all; {:.1%} in the worst row".format
    broken_told, failed_told = told(mean_broken, most_broken), told(mean_failed, most_failed)
    yield Row("a rule is broken", "at most 1%", broken_told, "", most_broken <= 0.01)
    # Of so many rows near 5%, noise alone lifts one three standard errors.
    is_level = mean_failed <= 0.05 and most_failed <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / trials)
    yield Row("`--fail-on-different` fails", "at most 5%", failed_told, "", is_level)


def is_caught(fault, rows, seed):
    """Whether the planted rule is named, and fails the gate at a tolerance of 0.02."""
    random = np.random.default_rng(seed)
    tables = lawful(random, rows), broken(random, rows, fault)[0]
    result = samedist.compare(
        *tables, fail_on_different=True, tolerance=0.02, min="rows=1", **QUICK
    )
    rules = [finding.get("rule", "") for finding in result.findings()]
    return not result.gate["passed"] and any(FAULTS[fault][2] in rule for rule in rules)


def power(pool, trials=50, sizes=(500, 2000)):
    def share(fault, rows):
        return f"{np.mean(list(pool.map(partial(is_caught, fault, rows), range(trials)))):.0%}"

    print_table(
        ("fault", "share of rows", *(f"caught, {rows:,} rows" for rows in sizes)),
        ((fault, f"{FAULTS[fault][0]:.0%}", *(share(fault, n) for n in sizes)) for fault in FAULTS),
    )


def processor_times(*functions, runs=5):
    """The least CPU time of each, taken in turn so that all meet the same machine."""
    times = np.empty((runs, len(functions)))
    for run, k in np.ndindex(times.shape):
        started = time.process_time()
        functions[k]()
        times[run, k] = time.process_time() - started
    return times.min(axis=0)


def _lognormal(random, rows, columns, correlation=0.0):
    return np.exp(related(random, rows, columns, correlation))


def _costed():
    """Yield a name, an original, its options, and candidates."""
    random = np.random.default_rng(0)
    for count, rows, columns in ((1, 100_000, 20), (1, 2000, 500), (100, 2000, 20)):
        for name, correlation in (("unrelated", 0.0), ("correlation 0.9", 0.9)):
            tables = np.array(
                [_lognormal(random, rows, columns, correlation) for _ in range(count + 1)]
            )
            yield f"{count} × {columns} × {rows:,}, {name}", tables[0], {}, tables[1:]
    for rows, columns in ((100_000, 20), (2000, 500)):
        original, candidate = ((2 * related(random, rows, columns, 0.9)).round() for _ in range(2))
        yield f"1 × {columns} × {rows:,}, few values, correlation 0.9", original, {}, [candidate]
    original, candidate = (pa.table(lawful(random, 100_000)) for _ in range(2))
    yield "1 × 20 × 100,000, every kind of rule", original, {}, [candidate]
    for name in ("Adult", "shoppers") if FOLDER else ():
        table = public(name)
        candidates = [table.take(random.integers(0, len(table), len(table))) for _ in range(10)]
        yield f"10 × {name}", table, PUBLIC[name][1], candidates


def costs():
    for name, original, options, candidates in _costed():
        reference = samedist.Reference(original, **options, **QUICK)
        rules = len(reference.compare(candidates).checked_rules)
        rest, learning, without, with_rules = processor_times(
            partial(
                samedist.compare,
                original,
                candidates[:1],
                metrics=OTHER_METRICS,
                **options,
                **QUICK,
            ),
            partial(learn, reference._reference.original, Settings(jobs=1)),
            partial(reference.compare, candidates, metrics=OTHER_METRICS),
            partial(reference.compare, candidates),
        )
        yield Row(
            f"learning {rules:,} rules, {name}",
            "at most the rest of one comparison" * (len(candidates) == 1),
            seconds(learning),
            seconds(rest),
            learning <= rest if len(candidates) == 1 else None,
        )
        added = with_rules / without - 1
        yield Row(
            "checking them", "adds at most 20%", f"{added:.0%}", seconds(without), added <= 0.2
        )


def main():
    with ProcessPoolExecutor(Settings().threads) as pool:
        print_targets(list(calibration(pool)))
        power(pool)
    print("CPU time on one thread. The peer is the same work without rules.\n")
    print_targets(costs())
