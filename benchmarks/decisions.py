"""Are the decisions on whole tables right as often as they claim: gates, copies and ties?"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.report import Row, print_table, print_targets
from devtools.copy_cases import INNOCENTS
from devtools.decisions import FLAWS, TABLES, alarms, is_accused, is_dropped, share_tied
from devtools.rare_cases import RARE_CASES, fails
from samedist.options.settings import Settings

# Trials, by the number of equal candidates.
TIE_TRIALS = {2: 1000, 5: 200, 20: 60}


def main():
    with ProcessPoolExecutor(Settings().threads) as pool:

        def mean(trial, trials):
            return np.mean(list(pool.map(trial, range(trials), chunksize=5)), axis=0)

        rates, tied, seen = {}, {}, {}

        def equal_tables():
            for name in TABLES:
                found = mean(partial(alarms, name, 0), 3000), mean(partial(alarms, name, 499), 1000)
                rates[name] = np.concatenate(found)
                yield name, *(f"{rate:.1%}" for rate in rates[name])

        def ties():
            for flaw in FLAWS:
                for count, trials in TIE_TRIALS.items():
                    tied[flaw, count] = mean(partial(share_tied, count, flaw), trials)
                # Of two, one is left out exactly when the lead is called real.
                tied[flaw, 2] = 2 * (1 - tied[flaw, 2])
                yield flaw, *(f"{tied[flaw, count]:.1%}" for count in TIE_TRIALS)

        def rare_cases():
            for name, (_, tolerance) in RARE_CASES.items():
                differs, gated = (mean(partial(fails, name, t), 100) for t in (0, tolerance))
                seen[name] = min(differs[0], gated[1])
                yield name, f"{differs[0]:.0%}", f"{gated[1]:.0%} at {tolerance:g}"

        print_table(("candidate", "differs", "fails under a tolerance"), rare_cases())
        headers = ("`compare` fails", "`copied` above 0", "`bootstrap` fails", "`p_value` ≤ 0.05")
        print_table(("equal populations", *headers), equal_tables())
        accused = {name: mean(partial(is_accused, name), 1000) for name in INNOCENTS}
        shown = ((name, f"{rate:.1%}") for name, rate in accused.items())
        print_table(("tables that copy nothing", "`copied` above 0"), shown)
        headers = ("of 2, the lead is called real", "of 5, tied", "of 20, tied")
        print_table(("equal candidates", *headers), ties())
        dropped = mean(is_dropped, 100)

    gate, copied, resampled, small_p = np.max(list(rates.values()), axis=0)
    real = max(share for (_, count), share in tied.items() if count == 2)
    kept = min(share for (_, count), share in tied.items() if count > 2)
    most = (
        ("equal populations fail `--fail-on-different` in `compare`", 0.05, gate),
        ("and in `bootstrap`", 0.06, resampled),
        ("their `p_value` is at or under 0.05", 0.07, small_p),
        ("their `copied` is above 0", 0.005, max(copied, *accused.values())),
        ("of two equal candidates, one's lead is called real", 0.08, real),
    )
    least = (
        ("a difference in few rows is found", 0.9, min(seen.values())),
        ("equal candidates stay tied for best", 0.93, kept),
        ("one shifted 0.2σ among 8 good ones of 1,000 × 8 is dropped", 0.9, dropped),
    )
    print_targets(
        [
            Row(work, f"at most {100 * bar:g}%", f"{found:.1%}", "", found <= bar)
            for work, bar, found in most
        ]
        + [
            Row(work, f"at least {100 * bar:g}%", f"{found:.1%}", "", found >= bar)
            for work, bar, found in least
        ]
    )
