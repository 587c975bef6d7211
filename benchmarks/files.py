"""The speed of reading files, beside their libraries alone and under a small memory limit."""

import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
from pyarrow import csv, parquet

import samedist
from benchmarks.report import Row, best_of, print_targets, seconds
from samedist.options.settings import Settings
from samedist.read.tables.files import open_file

SMALL_LIMIT, AMPLE_LIMIT = "100MB", "16GB"


def table(rows, columns, seed):
    random = np.random.default_rng(seed)
    return pa.table({f"c{j}": random.lognormal(size=rows) for j in range(columns)})


def ours(original, candidates, runs, **options):
    options |= {"device": "cpu", "metrics": "per_column"}
    return best_of(lambda: samedist.compare(original, candidates, **options), runs)


def many_csv_files(folder, count=100, rows=20_000, columns=20):
    files = [folder / f"{i}.csv" for i in range(count + 1)]
    for seed, file in enumerate(files):
        csv.write_csv(table(rows, columns, seed), file)
    taken = ours(files[0], files[1:], 3)
    peer = best_of(lambda: [len(csv.read_csv(file)) for file in files], 3)
    return Row(
        f"{count} CSV files of {rows:,} × {columns}, `per_column`",
        "within 2× PyArrow's read",
        f"{seconds(taken)} ({taken / peer:.2f}×)",
        f"PyArrow {seconds(peer)}",
        taken <= 2 * peer,
    )


def wide_parquet(folder, rows=7000, columns=5000):
    files = [folder / f"{seed}.parquet" for seed in (0, 1)]
    for seed, file in enumerate(files):
        parquet.write_table(table(rows, columns, seed), file)
    small, ample = (ours(*files, 2, memory_limit=limit) for limit in (SMALL_LIMIT, AMPLE_LIMIT))
    return Row(
        f"two Parquet files of {rows:,} × {columns:,}, `per_column`, limited to {SMALL_LIMIT}",
        "within 2× the time with room for both",
        f"{seconds(small)} ({small / ample:.2f}×)",
        f"{seconds(ample)} at a limit of {AMPLE_LIMIT}",
        small <= 2 * ample,
    )


def survey(rows):
    """Numbers with missing values, dates, text, and codes to label."""
    random = np.random.default_rng(0)
    frame = table(rows, 6, 0).to_pandas().mask(random.random((rows, 6)) < 0.1)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 999, rows), "D")
    towns = random.choice(["Zürich", "Łódź", "Bern"], rows)
    return frame.assign(day=days.date, town=towns, answer=random.integers(1, 4, rows))


def statistical(name, frame, file):
    labels = {"variable_value_labels": {"answer": {1: "yes", 2: "no", 3: "maybe"}}}
    has_labels = name in ("dta", "sav")
    getattr(pyreadstat, f"write_{name}")(frame, file, **(labels if has_labels else {}))
    # Its quickest form, which builds no frame and applies no labels.
    return partial(getattr(pyreadstat, f"read_{name}"), file, output_format="dict")


def in_sqlite(frame, file):
    def read():
        with closing(sqlite3.connect(file)) as connection:
            return connection.execute("SELECT * FROM t").fetchall()

    with closing(sqlite3.connect(file)) as connection:
        frame.astype({"day": str}).to_sql("t", connection, index=False)
    return read


def in_duckdb(frame, file):
    def read():
        with duckdb.connect(file, read_only=True) as connection:
            return pa.table(connection.table("t"))

    with duckdb.connect(file) as connection:
        connection.from_df(frame).create("t")
    return read


# Each writes a frame, and returns how its library reads it.
FORMATS = {
    "dta": partial(statistical, "dta"),
    "sav": partial(statistical, "sav"),
    "sas7bdat": partial(statistical, "sas7bdat"),
    "xpt": partial(statistical, "xport"),
    "sqlite": in_sqlite,
    "duckdb": in_duckdb,
}


def one_format(suffix, folder, rows=500_000):
    file = folder / f"survey.{suffix}"
    frame = survey(rows)
    peer = best_of(FORMATS[suffix](frame, file), 3)
    taken = best_of(lambda: open_file(file, file.name, Settings(), room=1 << 30), 3)
    return Row(
        f"reading a `.{suffix}` file of {rows:,} × {frame.shape[1]}",
        "within 2× its library's read",
        f"{seconds(taken)} ({taken / peer:.2f}×)",
        f"the library {seconds(peer)}",
        taken <= 2 * peer,
    )


def in_a_new_folder(benchmark):
    with tempfile.TemporaryDirectory() as name:
        return benchmark(Path(name))


def main():
    formats = [partial(one_format, suffix) for suffix in FORMATS]
    print_targets(map(in_a_new_folder, (many_csv_files, wide_parquet, *formats)))
