"""What it costs to search every row for near copies, beside scikit-learn's nearest rows."""

import samedist
from benchmarks.cpu import beside, named, nearest_rows, workload
from benchmarks.report import Row, best_of, print_targets, seconds
from devtools.dry_run import sized

COLUMNS, ROWS = 20, (10_000, 30_000, 100_000)
CLEANED_ROWS = 50_000
# The peer searches for so many rows.
PEERS_ROWS = sized(1000, 100)


def row(rows):
    original, candidates = workload(1, COLUMNS, rows)
    reference = samedist.Reference(original, device="cpu", copy_sample="all")
    first, further = (best_of(lambda: reference.compare(candidates), 1) for _ in range(2))
    try:
        taken = best_of(lambda: nearest_rows(original, candidates), 2) * len(original) / PEERS_ROWS
        peer = f"scikit-learn {seconds(taken)} a candidate, scaled from {PEERS_ROWS:,} rows"
    except ImportError:
        peer = "not installed"
    measured = f"{seconds(first)}; {seconds(further)} for each further candidate"
    return Row(named("`--copy-sample all`", (1, COLUMNS, rows)), "", measured, peer, None)


def every_row(original, candidates):
    for start in range(0, candidates.shape[1], PEERS_ROWS):
        nearest_rows(original, candidates[:, start:])


def cleaning():
    original, candidates = data = workload(1, COLUMNS, CLEANED_ROWS)
    taken = best_of(lambda: samedist.clean(original, candidates[0], device="cpu"), 3)
    work = f"`clean`, {CLEANED_ROWS:,} × {COLUMNS}"
    return beside(work, taken, 5, "scikit-learn's one search", every_row, data)


def main():
    print_targets([cleaning(), *map(row, ROWS)])
