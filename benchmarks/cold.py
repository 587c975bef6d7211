"""What the whole command takes on large tables: with nothing compiled, cached, or without Numba."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cpu import named, workload
from benchmarks.report import best_of, print_table, seconds

WORK = (
    ("compare", (100, 20, 2000)),
    ("compare", (10, 20, 100_000)),
    ("bootstrap", (1, 20, 100_000)),
)


def row(command, shape):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("original.npy", "candidates.npy")]
        for file, values in zip(files, workload(*shape), strict=True):
            np.save(file, values)

        def run(**variables):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder} | variables
            arguments = [sys.executable, "-m", "samedist", command, *files, "--device", "cpu"]
            subprocess.run(arguments, capture_output=True, check=True, env=environment)

        times = best_of(run, 1), best_of(run, 3), best_of(partial(run, NUMBA_DISABLE_JIT="1"), 1)
    return named(f"`{command}`", shape), *map(seconds, times)


def main():
    headers = ("the whole command", "first run", "later runs", "without Numba")
    print_table(headers, (row(*work) for work in WORK))
