"""Speed on public tables of mixed kinds, from files in the folder that SAMEDIST_TEST_DATA names."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import samedist
from benchmarks.cpu import beside
from benchmarks.report import Row, best_of, print_targets, seconds
from devtools.dry_run import sized

CANDIDATES, PEERS_CANDIDATES, START_UPS = sized((50, 5, 15), (2, 1, 1))
REDRAWN_SHARE = 0.1
MOST_OVER_IMPORTS = 0.5


def generated(held_out, seed):
    """Resample rows that the original lacks, and draw some of their cells anew."""
    random, size = np.random.default_rng(seed), len(held_out)
    rows = random.integers(size, size=size)

    def cells():
        return np.where(random.random(size) < REDRAWN_SHARE, random.integers(size, size=size), rows)

    return pa.table({name: held_out[name].take(cells()) for name in held_out.column_names})


def quality_report(original, candidates):
    import pandas as pd
    from sdmetrics.reports.single_table import QualityReport

    real = pd.read_csv(original)
    sdtypes = {"i": "numerical", "f": "numerical", "b": "boolean"}
    columns = {name: {"sdtype": sdtypes.get(real[name].dtype.kind, "categorical")} for name in real}
    for candidate in candidates:
        QualityReport().generate(real, pd.read_csv(candidate), {"columns": columns}, verbose=False)


def mixed_table(name, folder):
    original, held_out = folder / "original.csv.gz", csv.read_csv(folder / "holdout.csv.gz")
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{seed}.csv") for seed in range(CANDIDATES)]
        for seed, file in enumerate(files):
            csv.write_csv(generated(held_out, seed), file)
        taken = best_of(lambda: samedist.compare(original, files, device="cpu"))
        work = f"{name}, {CANDIDATES} CSV files of {held_out.num_columns} × {len(held_out):,}"
        data = (original, files)
        return beside(work, taken, 50, "SDMetrics", quality_report, data, PEERS_CANDIDATES)


def start_up(folder):
    """The two take turns, so that both meet the same machine. Bytecode is cached, as installed."""
    tables = folder / "aids_original_data.csv", *sorted(folder.glob("aids_*base*.csv"))
    command = ["-m", "samedist", "compare", *tables, "--ignore", "pidnum"]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, capture_output=True, check=True, env=environment)
    turns = [partial(run, [sys.executable, *c]) for c in (command, ["-c", "import numpy, pyarrow"])]
    ours, imports = np.min([[best_of(turn, 1) for turn in turns] for _ in range(START_UPS)], axis=0)
    return Row(
        "the whole command on ACTG 175 and its three candidates",
        f"at most {MOST_OVER_IMPORTS} s over importing NumPy and PyArrow",
        f"{seconds(ours)} ({seconds(ours - imports)} over)",
        f"the imports {seconds(imports)}",
        ours - imports <= MOST_OVER_IMPORTS,
    )


def rows(folder):
    yield start_up(folder / "aids")
    yield mixed_table("Adult", folder / "adult")
    yield mixed_table("shoppers", folder / "shoppers")


def main():
    if folder := os.environ.get("SAMEDIST_TEST_DATA"):
        print_targets(rows(Path(folder)))
    else:
        print("Skipped, as SAMEDIST_TEST_DATA does not name the folder of public tables.\n")
