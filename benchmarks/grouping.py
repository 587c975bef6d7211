"""What `--within` and `--entity` add to a run, and how much of it is outside the backend."""

import time
from contextlib import ExitStack, contextmanager
from types import FunctionType
from unittest.mock import patch

import numpy as np

import samedist
from benchmarks.cpu import workload
from benchmarks.report import Row, print_targets, seconds
from devtools.dry_run import sized
from samedist.count.cpu.backend import CpuBackend

CANDIDATES, COLUMNS, ROWS = sized((10, 20, 100_000), (2, 3, 500))
SUBGROUPS = 5
ROWS_AN_ENTITY = 7
RUNS = sized(3, 1)
OPERATIONS = ("encoder", "pairs", "rows", "rules", "units")


class Stopwatch:
    """Adds up the time inside the CPU backend's methods, on one thread."""

    def __init__(self):
        self.seconds = 0.0
        self._is_running = False

    def _timed(self, method):
        def timed(*arguments, **keywords):
            if self._is_running:
                return method(*arguments, **keywords)
            self._is_running, start = True, time.process_time()
            try:
                return method(*arguments, **keywords)
            finally:
                self.seconds += time.process_time() - start
                self._is_running = False

        return timed

    @contextmanager
    def installed(self):
        backend = CpuBackend(1)
        with ExitStack() as stack:
            for owner in (CpuBackend, *(type(getattr(backend, name)) for name in OPERATIONS)):
                for name, method in list(vars(owner).items()):
                    if isinstance(method, FunctionType) and not name.startswith("_"):
                        stack.enter_context(patch.object(owner, name, self._timed(method)))
            yield self


def timed(tables, **options):
    """Return the best run's time, and the share of it that is outside the backend."""
    runs = []
    for _ in range(1 + RUNS):  # the first compiles
        with Stopwatch().installed() as inside:
            start = time.process_time()
            samedist.compare(*tables, device="cpu", jobs=1, **options)
            taken = time.process_time() - start
        runs.append((taken, 1 - inside.seconds / taken))
    return min(runs)


def rows():
    original, candidates = workload(CANDIDATES, COLUMNS, ROWS)
    tables = np.concatenate([original[None], candidates])

    def with_column(values):
        extended = np.dstack([tables, values])
        return extended[0], extended[1:]

    grouped = with_column(np.random.default_rng(0).integers(0, SUBGROUPS, tables.shape[:2]))
    people = np.arange(len(tables) * ROWS).reshape(-1, ROWS) // ROWS_AN_ENTITY
    plain, share = timed(grouped)
    yield Row("plain", "", f"{seconds(plain)}; {share:.0%} outside", "", True)
    for work, (taken, share) in {
        f"`--within`, {SUBGROUPS} subgroups": timed(grouped, within=COLUMNS),
        f"`--entity`, {ROWS_AN_ENTITY} rows each": timed(with_column(people), entity=COLUMNS),
    }.items():
        yield Row(
            work, "2× plain", f"{seconds(taken)}; {taken / plain:.2f}×", "", taken <= 2 * plain
        )
        yield Row(f"{work}: outside the backend", "25%", f"{share:.0%}", "", share < 0.25)


def main():
    print(f"{CANDIDATES} candidates × {COLUMNS} columns × {ROWS:,} rows, on one thread.\n")
    print_targets(rows())
