"""`bootstrap` beside scipy.stats.bootstrap and permutation_test."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

import samedist
from benchmarks.cpu import QUANTILES, workload
from benchmarks.process import megabytes, run_command
from benchmarks.report import Row, best_of, print_targets, seconds
from samedist.code.grids.grids import numeric_grid

COLUMNS, ROWS, REPLICATES = 20, 100_000, 1000
ROWS_A_PERSON = 5


def scipy_one_column(x, y):
    """Both metrics from one sort of each side, which is the least that SciPy must do."""
    edges = numeric_grid(np.sort(x), "auto", 5).edges

    def statistic(a, b):
        a, b = np.sort(a), np.sort(b)
        ks = np.abs(
            a.searchsorted(edges, "right") / len(a) - b.searchsorted(edges, "right") / len(b)
        )
        p, q = (side[(QUANTILES * len(side)).astype(int)] for side in (a, b))
        return np.array(
            [ks.max(), 2 * np.linalg.norm(p - q) / (np.linalg.norm(p) + np.linalg.norm(q))]
        )

    options = {"n_resamples": REPLICATES, "batch": 50, "vectorized": False}
    stats.bootstrap((x, y), statistic, method="percentile", **options)
    # It takes one number from each replicate, though both metrics are computed.
    stats.permutation_test(
        (x, y), lambda a, b: statistic(a, b)[0], alternative="greater", **options
    )


def beside_scipy(work, times, peer, *tables, **options):
    taken = best_of(lambda: samedist.bootstrap(*tables, device="cpu", **options), 3)
    return Row(
        work,
        f"{times}× SciPy on the columns alone",
        f"{seconds(taken)} ({peer / taken:.0f}×)",
        f"SciPy {seconds(peer)}, scaled from one column",
        peer >= times * taken,
    )


def rows():
    original, candidates = workload(1, COLUMNS, ROWS)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("original.npy", "candidate.npy")]
        np.save(files[0], original)
        np.save(files[1], candidates[0])
        whole_command, peak = run_command("bootstrap", *files, "--replicates", REPLICATES)
        _, longer_peak = run_command("bootstrap", *files, "--replicates", 5 * REPLICATES)
    peer = COLUMNS * best_of(lambda: scipy_one_column(original[:, 0], candidates[0, :, 0]), 2)
    work = f"`bootstrap`, {ROWS:,} × {COLUMNS}, {REPLICATES:,} replicates, default metrics"
    row = beside_scipy(work, 150, peer, original, candidates[0])
    yield row._replace(measured=f"{row.measured}; {seconds(whole_command)} as a command")
    people = np.arange(len(original)) // ROWS_A_PERSON
    tables = (np.column_stack([table, people]) for table in (original, candidates[0]))
    work = f"the same with an entity, {ROWS_A_PERSON} rows to each"
    yield beside_scipy(work, 40, peer, *tables, entity=original.shape[1])
    measured = f"{megabytes(peak)}; {megabytes(longer_peak)} at {5 * REPLICATES:,} replicates"
    yield Row("its peak memory", "under 2 GiB", measured, "", peak < 2 << 30)


def main():
    print_targets(rows())
