"""Peak memory of whole commands under --memory-limit."""

import shutil
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.process import megabytes, run_command
from benchmarks.report import Row, print_targets, seconds

LIMIT_BYTES = 100_000_000
LIMIT = f"{LIMIT_BYTES // 10**6}MB"


def table(rows, columns, seed):
    random = np.random.default_rng(seed)
    return pa.table({f"c{j}": random.lognormal(size=rows).round(6) for j in range(columns)})


def many_files(folder):
    original = folder / "original.csv"
    csv.write_csv(table(2000, 10, 0), original)
    peaks = {}
    for count in (1000, 10_000):
        candidates = folder / str(count)
        candidates.mkdir()
        for i in range(count):
            csv.write_csv(table(2000, 10, i + 1), candidates / f"{i}.csv")
        taken, peaks[count] = run_command("compare", original, candidates, "--memory-limit", LIMIT)
        yield Row(
            f"{count:,} CSV files of 2,000 × 10",
            "",
            f"{megabytes(peaks[count])}, {seconds(taken)}",
            "",
            None,
        )
    growth = peaks[10_000] / peaks[1000]
    yield Row(
        "ten times the candidates",
        "at most 1.3× the memory",
        f"{growth:.2f}×, results included",
        "",
        growth <= 1.3,
    )


def write_parts(whole, folder, parts=10):
    folder.mkdir()
    rows = -(-len(whole) // parts)
    for part in range(parts):
        parquet.write_table(whole.slice(part * rows, rows), folder / f"part-{part}.parquet")


def large_tables(folder, most):
    rows, columns = 500_000, 100
    for form, suffix, write in (
        ("Parquet files", ".parquet", parquet.write_table),
        ("Parquet folders", "", write_parts),
        ("CSV files", ".csv", csv.write_csv),
    ):
        place = Path(tempfile.mkdtemp(dir=folder))
        files = [place / f"large{seed}{suffix}" for seed in (0, 1)]
        for seed, file in enumerate(files):
            write(table(rows, columns, seed), file)
        taken, peak = run_command("compare", *files, "--memory-limit", LIMIT)
        _, unlimited = run_command("compare", *files, "--memory-limit", "16GB")
        work = f"two {form} of {rows:,} × {columns}, {megabytes(8 * rows * columns)} each"
        yield Row(
            work,
            megabytes(most),
            f"{megabytes(peak)}, {seconds(taken)}",
            f"{megabytes(unlimited)} at a limit of 16GB",
            peak <= most,
        )
        shutil.rmtree(place)


def main():
    print(f"Peak resident memory with `--memory-limit {LIMIT}`.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        csv.write_csv(table(10, 2, 0), folder / "tiny.csv")
        floor = run_command("compare", folder / "tiny.csv", folder / "tiny.csv")[1]
        first = [Row("two tiny files: Python and the libraries", "", megabytes(floor), "", None)]
        print_targets(chain(first, many_files(folder), large_tables(folder, floor + LIMIT_BYTES)))
