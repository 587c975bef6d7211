"""CPU speed, inputs in memory, beside SciPy, SDMetrics and scikit-learn in the same run."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import stats

import samedist
from benchmarks.report import Row, best_of, print_targets, seconds
from devtools.dry_run import sized
from samedist.options.settings import Settings

QUANTILES = np.arange(1, 32) / 32
LONG = (20, 20, 100_000)


def workload(candidates, columns, rows, original_rows=None):
    random = np.random.default_rng(0)
    candidates, columns, rows = sized((candidates, columns, rows), (2, min(columns, 3), 100))
    original = random.lognormal(size=(original_rows or rows, columns))
    return original, random.lognormal(size=(candidates, rows, columns))


def ours(original, candidates, runs=5, metrics="per_column"):
    return best_of(
        lambda: samedist.compare(original, candidates, device="cpu", metrics=metrics), runs
    )


def scipy_loop(original, candidates):
    """The original's quantiles are taken once, as a careful user would."""
    for j, column in enumerate(original.T):
        tree = np.quantile(column, QUANTILES)
        for candidate in candidates:
            stats.ks_2samp(column, candidate[:, j], method="asymp")
            np.linalg.norm(tree - np.quantile(candidate[:, j], QUANTILES))


def quality_report(original, candidates):
    import pandas as pd
    from sdmetrics.reports.single_table import QualityReport

    names = [f"c{j}" for j in range(original.shape[1])]
    metadata = {"columns": {name: {"sdtype": "numerical"} for name in names}}
    for candidate in candidates:
        frames = (pd.DataFrame(table, columns=names) for table in (original, candidate))
        QualityReport().generate(*frames, metadata, verbose=False)


def nearest_rows(original, candidates):
    """The two nearest for 1,000 rows of each candidate, and none for chance."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=2, algorithm="brute", metric="manhattan", n_jobs=-1)
    search.fit(original)
    for candidate in candidates:
        search.kneighbors(candidate[:1000])


def sort_alone(original, candidates):
    """The values are laid out by segment beforehand, which is the sort's best case."""
    segments = [np.ascontiguousarray(table.T) for table in (original, *candidates)]
    with ThreadPoolExecutor(Settings().threads) as pool:
        return best_of(lambda: [None for _ in pool.map(np.sort, segments)])


def beside(work, taken, times, name, peer, data, sampled=None):
    """The peer's time for `sampled` candidates is scaled to all of them."""
    original, candidates = data
    try:
        theirs = best_of(lambda: peer(original, candidates[:sampled]), 2)
    except ImportError:
        return Row(work, f"{times}× {name}", seconds(taken), "not installed", None)
    theirs *= len(candidates) / len(candidates[:sampled])
    scaled = f", scaled from {sampled:,}" if sampled else ""
    measured = f"{seconds(taken)} ({theirs / taken:.{int(theirs < 10 * taken)}f}×)"
    return Row(
        work, f"{times}× {name}", measured, seconds(theirs) + scaled, theirs >= times * taken
    )


def named(metrics, shape):
    return f"{metrics}, {' × '.join(f'{size:,}' for size in shape)}"


def per_column():
    for shape, times in ((LONG, 40), ((200, 20, 2000), 20), ((1, 2000, 1000), 10)):
        data = workload(*shape)
        yield beside(named("`per_column`", shape), ours(*data), times, "SciPy", scipy_loop, data)

    data = workload(100_000, 1, 200, 4000)
    taken, work = ours(data[0][:, 0], data[1][:, :, 0]), "100,000 samples of 200 against 4,000"
    yield beside(work, taken, 120, "SciPy", scipy_loop, data, 5000)


def against_sorting():
    original, candidates = workload(*LONG)
    for name, data in (
        ("", (original, candidates)),
        (", shifted", (original, candidates * 1.5)),
        (", heavily tied", (original.round(), candidates.round())),
        (", out of range", (original, candidates + 1000)),
    ):
        taken, peer = ours(*data), sort_alone(*data)
        measured, work = (
            f"{seconds(taken)} ({peer / taken:.2f}×)",
            named("`per_column`", LONG) + name,
        )
        yield Row(work, "1× a threaded `np.sort`", measured, seconds(peer), taken <= peer)


def all_metrics():
    for shape, times, sampled in (((100, 20, 2000), 200, 5), ((10, 20, 100_000), 30, 1)):
        data, work = workload(*shape), named("default metrics", shape)
        taken = ours(*data, 5, None)
        yield beside(work, taken, times, "SDMetrics", quality_report, data, sampled)
    yield beside(work, taken, 5, "scikit-learn", nearest_rows, data, 3)


def one_at_a_time(shape=(50, 14, 2000), original_rows=8000):
    original, candidates = workload(*shape, sized(original_rows, 200))
    reference = samedist.Reference(original, device="cpu")
    each = best_of(lambda: reference.compare(candidates)) / len(candidates)
    taken = best_of(lambda: reference.compare(candidates[0]), 20)
    yield Row(
        f"`Reference.compare` of one candidate of {shape[2]:,} rows, against "
        f"{original_rows:,} × {shape[1]}",
        "twice its cost in a batch",
        f"{seconds(taken)} ({taken / each:.1f}×)",
        f"{seconds(each)} each in a batch of {len(candidates)}",
        taken <= 2 * each,
    )


def help_is_light():
    command = [sys.executable, "-m", "samedist", "--help"]
    log = subprocess.run(
        [command[0], "-X", "importtime", *command[1:]], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    heavy = imported & {"numpy", "pyarrow", "cupy"}
    taken = best_of(lambda: subprocess.run(command, capture_output=True, check=True))
    measured = f"{', '.join(heavy) or 'none'} imported, {seconds(taken)}"
    yield Row("`samedist --help`", "no NumPy, PyArrow or CuPy", measured, "", not heavy)


def main():
    parts = (per_column, against_sorting, all_metrics, one_at_a_time, help_is_light)
    print_targets(row for rows in parts for row in rows())
