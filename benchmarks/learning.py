"""What does learning rules cost, beside another checkout's?

    python -m benchmarks.learning OTHER/src

Each checkout runs in a process of its own, on one thread. Public tables are read from the folder
that SAMEDIST_TEST_DATA names, if it is set.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import samedist
from benchmarks.report import Row, print_targets, seconds
from devtools.rule_cases import budgeted, lawful, one_hot

ROOT = Path(__file__).parents[1]
RUNS = 5
MOST_ADDED = 0.2


def _related(random, rows, columns, correlation):
    common = random.normal(size=(rows, 1))
    return correlation**0.5 * common + (1 - correlation) ** 0.5 * random.normal(
        size=(rows, columns)
    )


def _originals():
    random = np.random.default_rng(0)
    for rows, columns in ((100_000, 20), (2000, 500)):
        size = f"{columns} × {rows:,}"
        yield f"{size}, unrelated", np.exp(_related(random, rows, columns, 0))
        yield f"{size}, correlation 0.9", np.exp(_related(random, rows, columns, 0.9))
        yield f"{size}, few values", (2 * _related(random, rows, columns, 0.9)).round()
    yield "20 × 100,000, sums, orders and combinations", lawful(random, 100_000)
    yield "39 × 100,000, totals, a due day and steps", budgeted(random, 100_000)
    groups = (one_hot(name, random.integers(0, 10, 20_000), 10) for name in "abcdefghij")
    yield "100 × 20,000, ten one-hot groups", {k: v for group in groups for k, v in group.items()}
    pairs = random.normal(size=(2000, 250))
    yield "500 × 2,000, in opposed pairs", np.hstack([pairs, random.normal(-pairs, 0.3)])
    yield "500 × 2,000, rare flags", (random.random((2000, 500)) < 0.01).astype(float)
    if folder := os.environ.get("SAMEDIST_TEST_DATA"):
        yield from ((name, Path(folder, name, "original.csv.gz")) for name in ("adult", "shoppers"))


def _least_times():
    """By original: the least CPU time that learning its rules takes."""
    # The function is found by its module's last names, which all versions share.
    samedist.compare(*np.ones((2, 30)), device="cpu")
    (module,) = (module for name, module in sys.modules.items() if name.endswith("rules.learning"))
    times = {}
    for name, table in _originals():
        original = samedist.Reference(table, device="cpu")._reference.original
        runs = []
        for _ in range(RUNS):
            started = time.process_time()
            module.learn(original, module.Settings(jobs=1))
            runs.append(time.process_time() - started)
        times[name] = min(runs)
    return times


def _measured(source):
    environment = os.environ | {"PYTHONPATH": f"{source}{os.pathsep}{ROOT}", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "benchmarks.learning"]
    return json.loads(subprocess.check_output(command, env=environment))


def compared(other):
    theirs = _measured(Path(other).resolve())
    for name, ours in _measured(ROOT / "src").items():
        added = ours / theirs[name] - 1
        told = f"{seconds(ours)} ({added:+.0%})"
        yield Row(
            name, f"adds at most {MOST_ADDED:.0%}", told, seconds(theirs[name]), added <= MOST_ADDED
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        print_targets(compared(sys.argv[1]))
    else:
        print(json.dumps(_least_times()))
