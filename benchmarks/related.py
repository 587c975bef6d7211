"""Speed on databases: beside SDMetrics' multi-table quality report, and as the rows grow."""

import warnings
from functools import partial

import samedist
from benchmarks.cpu import beside
from benchmarks.lahman import LAHMAN_LINKS, lahman_halves
from benchmarks.report import Row, best_of, print_targets, seconds
from devtools.databases import LINKS, sdv_metadata, shop, widened
from devtools.dry_run import sized

USERS, CANDIDATES = sized((2000, 10), (300, 2))
LEAST_RATIO = 20
MOST_GROWTH = 12


def quality_report(links, real, candidates):
    with warnings.catch_warnings(action="ignore"):
        from sdmetrics.reports.multi_table import QualityReport

        for candidate in candidates:
            QualityReport().generate(real, candidate, sdv_metadata(real, links), verbose=False)


def ours(real, candidates, links):
    return best_of(partial(samedist.related, real, candidates, link=links, device="cpu"), 2)


def beside_sdmetrics(name, real, candidates, links):
    """SDMetrics' time for one candidate is scaled to all."""
    rows = sum(map(len, real.values()))
    columns = sum(table.shape[1] for table in real.values())
    work = f"{name}: {len(candidates)} × 3 tables, of {columns} columns and {rows:,} rows in all"
    taken = ours(real, candidates, links)
    peer = partial(quality_report, links)
    sampled = 1 if len(candidates) > 1 else None
    return beside(work, taken, LEAST_RATIO, "SDMetrics", peer, (real, candidates), sampled)


def rows():
    real, *candidates = (widened(shop(seed, USERS), seed) for seed in range(CANDIDATES + 1))
    yield beside_sdmetrics("A wide shop", real, candidates, LINKS)
    real, fresh = lahman_halves(0)
    yield beside_sdmetrics("Lahman's halves", real, [fresh], LAHMAN_LINKS)
    small, large = ((shop(0, n * USERS), [shop(1, n * USERS)], LINKS) for n in (5, 50))
    yield beside_sdmetrics("A narrow shop", *small)
    taken = ours(*large)
    growth = taken / ours(*small)
    target = f"at most {MOST_GROWTH} times as long"
    measured = f"{seconds(taken)} ({growth:.1f} times)"
    yield Row("The same with ten times the rows", target, measured, "", growth <= MOST_GROWTH)


def main():
    print_targets(rows())
