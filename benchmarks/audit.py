"""The audit beside Anonymeter: do the risks agree, and how much faster are they found?

It takes UCI's Adult from SAMEDIST_TEST_DATA/adult, and without that a simulated table.
Anonymeter is installed into .venv-anonymeter, unless ANONYMETER_PYTHON has it already.
"""

import json
import os
import subprocess
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import samedist
from benchmarks.process import megabytes, run_command
from benchmarks.report import Row, best_of, print_table, print_targets, seconds
from devtools.audit_cases import (
    NOISES,
    RISKS,
    RISKS_ALONE,
    blurred,
    blurring_cases,
    census,
    copying,
    from_trees,
    swapped,
    with_parity,
)

ATTACKS, SECRET, TARGET = 1000, "occupation", "income"
SHARED = ("singling_out", "linkability", "inference")
COPIED = (0, 0.1, 0.5, 1)


def anonymeter_python():
    if given := os.environ.get("ANONYMETER_PYTHON"):
        return given
    folder = Path(__file__).parents[1] / ".venv-anonymeter"
    if not (folder / "installed").exists():
        venv.create(folder, clear=True, with_pip=True)
        install = [folder / "bin/python", "-m", "pip", "install", "-q", "anonymeter==1.1.0"]
        subprocess.run(install, check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def candidates_of(random, original, fresh):
    return {f"{share:.0%} copied": copying(share, original, fresh) for share in COPIED} | {
        "numbers blurred by 0.1σ": blurred(random, original, 0.1),
        "30% of cells swapped": swapped(random, original, 0.3),
        "trees, leaves of 5": from_trees(random, original, 5),
    }


def written(folder, *tables):
    files = [Path(folder, f"{k}.csv") for k in range(len(tables))]
    for table, file in zip(tables, files, strict=True):
        csv.write_csv(pa.table(table), file)
    return files


def by_anonymeter(secret, files):
    script = Path(__file__).with_name("anonymeter_peer.py")
    command = [anonymeter_python(), "-I", script, str(ATTACKS), secret, *files]
    return json.loads(subprocess.check_output(command))


def beside_anonymeter(names, files):
    """Print both tools' risks. Return ours by candidate, theirs, and the times of each."""
    theirs, ours = by_anonymeter(SECRET, files), []
    original, holdout, *candidates = map(csv.read_csv, files)
    options = {"holdout": holdout, "secret": SECRET, "attacks": ATTACKS, "device": "cpu"}
    for candidate in candidates:

        def audit(candidate=candidate):
            return samedist.audit(original, candidate, **options, **RISKS_ALONE)

        taken, started = best_of(audit, 2), time.process_time()
        found = {name: values[0] for name, values in audit().by_candidate.items()}
        ours.append(found | {"seconds": taken, "cpu_seconds": time.process_time() - started})
    print(f"{ATTACKS:,} attacks, with {SECRET} as the secret. Anonymeter's are in brackets.\n")
    print_table(
        ("candidate", *(f"`{name}`" for name in RISKS), "time", "CPU time"),
        (
            (
                name,
                f"{a['membership']:.2f}",
                *(f"{a[risk]:.2f} ({b[risk]:.2f})" for risk in SHARED),
                *(f"{seconds(a[t])} ({seconds(b[t])})" for t in ("seconds", "cpu_seconds")),
            )
            for name, a, b in zip(names, ours, theirs, strict=True)
        ),
    )
    return ours, theirs


def of_risks(ours, theirs):
    rising = all(
        np.diff([found[name] for found in ours[: len(COPIED)]]).min() > 0 for name in RISKS
    )
    yield Row(
        "0, 10, 50 and 100% copied", "every risk rises", "yes" if rising else "no", "", rising
    )
    for name, least in (("membership", 0.95), ("inference", 0.9), ("singling_out", 0.9)):
        value = ours[len(COPIED) - 1][name]
        yield Row(
            f"`{name}` of a full copy", f"at least {least}", f"{value:.3f}", "", value >= least
        )
    pairs = list(zip(ours, theirs, strict=True))
    under = max(b[name] - a[name] for a, b in pairs for name in SHARED)
    yield Row("the most that a risk is under Anonymeter's", "0.1", f"{under:.3f}", "", under <= 0.1)
    ratio, (a, b) = min(
        (b["seconds"] / a["seconds"], (a["seconds"], b["seconds"])) for a, b in pairs
    )
    yield Row(
        "the risks, at their slowest",
        "10× Anonymeter",
        f"{seconds(a)} ({ratio:.0f}×)",
        seconds(b),
        ratio >= 10,
    )


def of_blurring():
    """Print both tools' risks of real rows with noise on every number."""
    shortfalls = []

    def rows(folder):
        for name, secret, *real, candidates in blurring_cases():
            files = written(folder, *real, *candidates)
            options = {"holdout": files[1], "secret": secret, "attacks": ATTACKS, "device": "cpu"}
            ours = samedist.audit(files[0], files[2:], **options, **RISKS_ALONE)
            for i, theirs in enumerate(by_anonymeter(secret, files)):
                shortfalls.extend(theirs[risk] - ours[risk][i] for risk in SHARED)
                cells = (f"{ours[risk][i]:.2f} ({theirs[risk]:.2f})" for risk in SHARED)
                yield name, NOISES[i], f"{ours['membership'][i]:.2f}", *cells

    print("Real rows with noise, in standard deviations. Anonymeter's risks are in brackets.\n")
    with tempfile.TemporaryDirectory() as folder:
        print_table(("table", "noise", *(f"`{name}`" for name in RISKS)), rows(folder))
    work, under = "the most that a risk of blurred rows is under Anonymeter's", np.max(shortfalls)
    return Row(work, "0.1", f"{under:.3f}", "", bool(under <= 0.1))


def of_parity(random, original, holdout, fresh):
    real = [with_parity(random, table, True) for table in (original, holdout)]
    candidate = with_parity(random, fresh, False)
    result = samedist.audit(real[0], candidate, holdout=real[1], metrics="detection", device="cpu")
    auc, named = result["detection"][0], result["detected_columns"][0]
    met = auc > 0.7 and set(named) == {"left", "right", "either"}
    work = "a flag that is no longer the XOR of two others"
    return Row(
        work, "`detection` over 0.7, by those three", f"{auc:.3f}, by {', '.join(named)}", "", met
    )


def of_command(original, holdout, candidate):
    options = ("--holdout", holdout, "--target", TARGET, "-o", candidate.with_suffix(".html"))
    taken, peak = min(run_command("audit", original, candidate, *options) for _ in range(3))
    work = "the command on 8,000 × 15, with a target and a report"
    return Row(work, "under 10 s", f"{seconds(taken)}, {megabytes(peak)}", "", taken < 10)


def main():
    random = np.random.default_rng(0)
    source, (original, holdout, fresh) = census(random)
    candidates = candidates_of(random, original, fresh)
    print(f"{source}, 8,000 rows in each table.\n")
    with tempfile.TemporaryDirectory() as folder:
        files = written(folder, original, holdout, *candidates.values())
        rows = [*of_risks(*beside_anonymeter(candidates, files)), of_blurring()]
        print_targets(
            [*rows, of_parity(random, original, holdout, fresh), of_command(*files[:2], files[-1])]
        )
