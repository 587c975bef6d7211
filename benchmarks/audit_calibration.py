"""Do an audit's intervals hold "no risk" for fresh rows, and does it see leaks that try to hide?"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import samedist
from benchmarks.report import Row, print_table, print_targets
from devtools.audit_cases import (
    LEAKS,
    OPTIONS,
    POPULATIONS,
    RISKS,
    RISKS_ALONE,
    census,
    drawn_from,
    innocent_trial,
    resplit,
)
from devtools.copy_cases import people
from devtools.dry_run import sized
from samedist.options.settings import Settings

TRIALS = sized(400, 2)


def cells():
    """Yield each name, the way to draw its tables, their sizes and its options."""
    source = census(np.random.default_rng(0))[0]
    for rows in (2000, 500):
        yield source, resplit, (2000, rows, 2000), {}
    for name in POPULATIONS:
        for sizes in ((400, 400, 400), (400, 100, 400)):
            yield name, partial(drawn_from, name), sizes, OPTIONS.get(name, {})


def leaks():
    random = np.random.default_rng(0)
    real = people(random, 2000)
    reference = samedist.Reference(real, holdout=people(random, 1000), **RISKS_ALONE)
    for name, (make, _) in LEAKS.items():
        result = reference.audit(make(random, real, 2000))
        marks = ("*" * int(result[f"{risk}_bound"][0] > best) for risk, best in RISKS.items())
        values = (f"{result[risk][0]:.2f}" for risk in RISKS)
        yield name, f"{result['copied'][0]:.2f}", *map(str.__add__, values, marks)


def main():
    found = []

    def rows(pool):
        for name, draw, sizes, options in cells():
            trial = partial(innocent_trial, draw, sizes, **options)
            trials = np.array(list(pool.map(trial, range(TRIALS), chunksize=10)), float)
            # An interval that is null holds nothing, and says nothing wrong.
            found.append(np.nan_to_num(trials, nan=1).mean(axis=0))
            shares = (*found[-1], np.isnan(trials).any(axis=1).mean())
            yield name, f"{sizes[0]:,} and {sizes[1]:,}", *(f"{share:.1%}" for share in shares)

    print(f"How often a 95% interval holds no risk, in {TRIALS} trials of fresh rows.\n")
    names = [f"`{name}`" for name in (*RISKS, "detection")]
    with ProcessPoolExecutor(Settings().threads) as pool:
        print_table(
            ("population", "original and holdout", *names, "a risk is found", "one is null"),
            rows(pool),
        )
    print("Candidates that try to hide a leak of 2,000 people. * is beyond chance.\n")
    print_table(("candidate", "`copied`", *names[:-1]), leaks())
    *coverages, alarms = np.transpose(found)
    risks, detection = np.min(coverages[:-1]), coverages[-1].min()
    print_targets(
        [
            Row("worst coverage of a risk", "at least 93%", f"{risks:.1%}", "", risks >= 0.93),
            Row("worst of `detection`", "at least 93%", f"{detection:.1%}", "", detection >= 0.93),
            Row(
                "most false alarms of the gate",
                "at most 7%",
                f"{alarms.max():.1%}",
                "",
                alarms.max() <= 0.07,
            ),
        ]
    )
