"""One candidate, with a row for each column."""

import shlex
from collections.abc import Iterator

import numpy as np

from samedist.core.errors import counted, listed
from samedist.results.metrics import Level
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.write.terminal.cells import MOST_COLUMNS, Footnote, Piece, interval, number, table


def column_table(record: Record, i: int, in_full: bool) -> Iterator[Piece]:
    scores = record.scores
    name = record.names[i]
    if not scores.readable[i]:
        yield from ("", f"{name} could not be read.")
        return
    values = {field: array[i] for field, array in scores.by_column.items()}
    worst_first = np.argsort(-values["distance"], kind="stable")
    rows = []
    for j in worst_first if in_full else worst_first[:MOST_COLUMNS]:
        row = {"column": record.columns[j].name, "distance": number(values["distance"][j])}
        if record.holdout:
            row["holdout"] = number(record.holdout.by_column["distance"][0, j])
        row["KS"] = number(values["ks"][j])
        if "ks_low" in values:
            row["KS\ninterval"] = interval(values["ks_low"][j], values["ks_high"][j])
        if "median_tree" in values:
            tree = values["median_tree"][j]
            steady = record.columns[j].judged_by_median_tree or np.isnan(tree)
            row["Median\nTree"] = ("" if steady else "~") + number(tree)
        for metric in catalogue.of_families(record.settings.metrics, Level.COLUMN):
            if metric.g_test:  # any other is told in its findings, and room is short
                row[metric.name] = number(values[metric.name][j])
        if "ks_low" not in values:
            row["missing"] = number(values["missing"][j], 3)
        row["p"] = number(values["p"][j], 3)
        row["verdict"] = "differs" if values["differs"][j] == 1 else "alike"
        rows.append(row)

    overall = {field: array[i] for field, array in scores.by_candidate.items()}
    of_families = catalogue.beside_distance(record.settings.metrics)
    shown = [metric.name for metric in of_families if not np.isnan(overall[metric.name])]
    has_score = shown and record.settings.rank_by == "score"
    shown = ["score", "distance", *shown] if has_score else ["distance", *shown]
    totals = ", ".join(f"{field} {overall[field]:.4f}" for field in shown)
    if "p_value" in overall:
        totals += f", whole-table p = {number(overall['p_value'], 3)}"
    yield from ("", f"{name} ({counted(int(overall['rows']), 'row')}): {totals}")
    yield table(rows[0], (row.values() for row in rows), {"column"})
    if len(worst_first) > len(rows):
        yield f"… and {len(worst_first) - len(rows):,} more: --show {shlex.quote(name)}"
    legend = (
        "A column's distance is its largest difference, from 0 to 1; the table's is their mean. "
        "The verdict allows for the number of columns, so one with a small p may be alike."
    )
    if any("~" in row.get("Median\nTree", "") for row in rows):
        legend += (
            " ~ The Median Tree jumps on flags and near-zero columns, so it does not judge them."
        )
    yield Footnote(legend)
    notes = np.where(values["m"] > 0, values["note"], None)  # a finding tells of the others
    for note in dict.fromkeys(filter(None, notes)):
        noted = np.flatnonzero(notes == note).tolist()
        yield Footnote(f"{listed(record.described.names[j] for j in noted)}: {note}")
