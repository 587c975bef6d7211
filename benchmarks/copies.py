"""How often are fresh rows accused of copying, with a holdout and without?"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.report import Row, print_table, print_targets
from devtools.deals import PUBLIC, SIMULATED, trial
from devtools.dry_run import sized
from samedist.options.settings import Settings

TRIALS = sized(100, 1)
HELD_OUT = {"no holdout": 0, "a fifth held out": 0.2, "a half held out": 0.5}


def main():
    names = [*SIMULATED, *(PUBLIC if os.environ.get("SAMEDIST_TEST_DATA") else ())]
    accused = []

    def cell(name, held_out):
        found = np.array(list(pool.map(partial(trial, name, held_out), range(TRIALS))))
        accused.append((found > 0).mean())
        null = np.isnan(found).mean()
        return f"{accused[-1]:.1%}" + (f", null in {null:.0%}" if null else "")

    print(f"{TRIALS} trials a cell: the share in which `copied` is above 0, or null.\n")
    with ProcessPoolExecutor(Settings().threads) as pool:
        rows = ((name, *(cell(name, share) for share in HELD_OUT.values())) for name in names)
        print_table(("fresh rows of", *HELD_OUT), rows)
    mean = np.mean(accused)
    print_targets([Row("fresh rows are accused", "at most 1%", f"{mean:.2%}", "", mean <= 0.01)])
