"""Many candidates, a row each; and their generators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samedist.explain.entries import HOLDOUT
from samedist.judge.ranking import CONFIDENCE
from samedist.results.metrics import Level
from samedist.results.record import Generator, Record
from samedist.results.scores import Scores
from samedist.score import catalogue
from samedist.score.summary import (
    column_metric,
    judged_columns,
    score_is_distinct,
    score_parts,
    table_values,
)
from samedist.write.terminal.cells import (
    TREE,
    Footnote,
    Piece,
    interval,
    number,
    percent,
    table,
)

MOST_CANDIDATES = 20
TOO_FEW_ROWS = "!"
_WORST = "worst\ncolumn"


def leaderboard(record: Record) -> Iterator[Piece]:
    order = record.scores.listing_order()
    settings = record.settings
    rows = _rows(record, record.scores.take(np.array(order[:MOST_CANDIDATES])))
    if record.holdout:
        baseline = _rows(record, record.holdout)[0]
        rows.append({**dict.fromkeys(rows[0], ""), **baseline, "#": "", "candidate": HOLDOUT})
    whole = table(rows[0], (row.values() for row in rows), {"candidate", _WORST})
    legends = {TREE: "Median Tree: the mean, from 0 to 2."}
    yield from ("", replace(whole, spare=(TREE, _WORST), legends=legends))
    if len(order) > MOST_CANDIDATES:
        yield f"… and {len(order) - MOST_CANDIDATES:,} more; -o result.csv holds them all."
    ranked_by = catalogue.metrics()[column_metric(settings.rank_by)]
    what = f"mean {ranked_by.name}" if ranked_by.level is Level.COLUMN else ranked_by.name
    better = "higher is better" if ranked_by.higher_is_better else "lower is closer"
    legend = [f"Ranked by {what}; {better}."]
    if "score" in rows[0]:
        parts = " and ".join(score_parts(settings.metrics))
        legend = [f"Ranked by score, the mean distance plus {parts}; lower is better."]
    legend.append(f"differ: the columns that do, beyond chance at alpha {settings.alpha:g}")
    legend[-1] += f" and beyond {settings.tolerance:g}." if settings.tolerance else "."
    if record.tables:
        legend.append("A share of rows is that of a candidate's worst table.")
    if any(row["#"].startswith(TOO_FEW_ROWS) for row in rows):
        legend.append(f"{TOO_FEW_ROWS}: it has too few rows.")
    if "best" in rows[0]:
        legend.append("p: how often chance alone gives the whole table so large a difference.")
        legend.append("best: how often it ranks first; * is tied for best.")
    yield Footnote(" ".join([*legend, "--show NAME tells all of one candidate."]))
    if record.generators:
        yield from _generators(record.generators, settings.confidence)


def _rows(record: Record, scores: Scores) -> list[dict[str, str]]:
    fields = scores.by_candidate
    rank_by = record.settings.rank_by
    columns = record.columns
    differing = np.nansum(scores.by_column["differs"], axis=1)
    # There is room for a bootstrap's two columns, or else for one: of what was found, or of trees.
    has_room = record.command != "bootstrap"
    of_families = [
        metric
        for metric in catalogue.beside_distance(record.settings.metrics)
        if metric.flaw or (has_room and (record.scores.by_candidate[metric.name] > 0).any())
    ]
    has_trees = "median_tree" in scores.by_column and has_room and all(m.flaw for m in of_families)
    trees = None
    if has_trees and rank_by != "median_tree" and judged_columns("median_tree", columns).any():
        trees = table_values("median_tree", scores, columns)
    rows = []
    for i, name in enumerate(scores.names):
        readable = scores.readable[i]
        mark = TOO_FEW_ROWS if fields["too_few_rows"][i] == 1 else ""
        row = {"#": mark + number(fields["rank"][i], 0), "candidate": name}
        if score_is_distinct(record.settings):
            row[rank_by] = number(fields["score"][i])
        row["distance"] = number(fields["distance"][i])
        for metric in of_families:
            value = fields[metric.name][i]
            row[metric.name.replace("_", "\n")] = "0" if value == 0 else number(value)
        row["differ"] = f"{differing[i]:.0f}/{len(columns)}" if readable else "-"
        if trees is not None:
            row[TREE] = number(trees[i]) if readable else "-"
        if "best_share" in fields:
            tied = "*" if fields["tied_for_best"][i] == 1 else ""
            row["p"] = number(fields["p_value"][i], 3)
            row["best"] = tied + percent(fields["best_share"][i])
        row[_WORST] = fields["worst_column"][i] if readable else "(unreadable)"
        if "passed" in fields:
            row["gate"] = "pass" if fields["passed"][i] == 1 else "FAIL"
        rows.append(row)
    return rows


def _generators(generators: list[Generator], confidence: float | None) -> Iterator[Piece]:
    headers = ("generator", "runs", "mean score", f"{100 * (confidence or CONFIDENCE):g}% interval")
    rows = (
        (
            group.name,
            f"{group.runs:,}",
            number(group.score),
            interval(group.score_low, group.score_high),
        )
        for group in generators[:MOST_CANDIDATES]
    )
    yield from ("", table(headers, rows, {"generator"}))
    if len(generators) > MOST_CANDIDATES:
        yield f"… and {len(generators) - MOST_CANDIDATES:,} more; -o result.json holds them all."
