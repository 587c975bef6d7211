"""Are `--no-worse-than`, the ties among unequal sizes and the interval of `score` calibrated?"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.report import Row, print_table, print_targets
from devtools.releases import GENERATORS, is_called_worse, of_unequal_sizes
from samedist.options.settings import Settings

# The earlier release's rows, and the later one's.
SIZES = ((2000, 2000), (500, 2000), (2000, 500))
ALARM_TRIALS = 400
POWER_TRIALS = 100
TIE_TRIALS = 200


def main():
    alarms = {}
    power = {}
    ties = {}
    with ProcessPoolExecutor(Settings().threads) as pool:

        def mean(trial, trials):
            return np.mean(list(pool.map(trial, range(trials), chunksize=10)), axis=0)

        def against_a_release():
            for name in GENERATORS:
                trials = (partial(is_called_worse, name, *sizes) for sizes in SIZES)
                alarms[name] = [mean(trial, ALARM_TRIALS) for trial in trials]
                worsened = partial(is_called_worse, name, *SIZES[0], worsening=0.1)
                power[name] = mean(worsened, POWER_TRIALS)
                yield name, *(f"{rate:.1%}" for rate in (*alarms[name], power[name]))

        def unequal_sizes():
            for name in GENERATORS:
                ties[name] = mean(partial(of_unequal_sizes, name), TIE_TRIALS)
                yield name, *(f"{rate:.1%}" for rate in ties[name])

        headers = (f"{earlier:,} rows, then {later:,}" for earlier, later in SIZES)
        print_table(("generator", *headers, "one column worse by 0.1"), against_a_release())
        headers = ("the lead is called real", "covered at 2,300 rows", "covered at 300")
        print_table(("generator", *headers), unequal_sizes())

    leads, *coverage = np.transpose(list(ties.values()))
    most = (
        ("two draws of one generator fail `--no-worse-than`", 0.06, np.max(list(alarms.values()))),
        ("the lead among equals of unequal sizes is called real", 0.07, leads.max()),
    )
    least = (
        ("a column that is worse by 0.1 fails", 0.9, min(power.values())),
        ("the interval of `score` covers", 0.93, np.min(coverage)),
    )
    print_targets(
        [Row(work, f"at most {bar:.0%}", f"{x:.1%}", "", x <= bar) for work, bar, x in most]
        + [Row(work, f"at least {bar:.0%}", f"{x:.1%}", "", x >= bar) for work, bar, x in least]
    )
