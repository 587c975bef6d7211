"""One candidate, with a row for each column."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from samedist.core.errors import counted, listed
from samedist.explain.entries import Entry
from samedist.results.metrics import Level
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.write.terminal.cells import (
    MOST_COLUMNS,
    TREE,
    Footnote,
    Piece,
    interval,
    number,
    table,
)

_SPARE = ("missing", "KS\ninterval", "KS", TREE, "holdout")
_UNSTEADY = "~ The Median Tree jumps on flags and near-zero columns, so it does not judge them."


def column_table(entry: Entry, of_database: bool, in_full: bool) -> Iterator[Piece]:
    """Tabulate the columns of a candidate, or of one of its tables, worst first."""
    if not entry.is_readable:  # a finding says that it lacks this table
        return
    names = entry.record.described.names
    worst_first = np.argsort(-entry.by_column("distance"), kind="stable").tolist()
    rows = [_row(entry, j) for j in (worst_first if in_full else worst_first[:MOST_COLUMNS])]
    meaning = Fields.of(entry.record).by_column["distance"].meaning
    legends = {
        "distance": f"distance: {meaning[0].lower()}{meaning[1:]} The table's is their mean.",
        "verdict": "The verdict allows for the number of columns, so one with a small p may be "
        "alike.",
    }
    if any("~" in row.get(TREE, "") for row in rows):
        legends[TREE] = _UNSTEADY
    heading = f"{entry.name} ({counted(entry.rows, 'row')})"
    if of_database:
        original = entry.record.original
        heading = f"{original.name} ({counted(entry.rows, 'row')}, against {original.rows:,})"
    yield from ("", f"{heading}: {_totals(entry, with_score=not of_database)}")
    whole = table(rows[0], (row.values() for row in rows), {"column"})
    yield replace(whole, spare=_SPARE, legends=legends, keeps_all=in_full)
    if len(worst_first) > len(rows):
        yield f"… and {len(worst_first) - len(rows):,} more: --show {shlex.quote(entry.name)}"
    # A finding tells of the columns with no value.
    notes = np.where(entry.by_column("m") > 0, entry.by_column("note"), "")
    for note in dict.fromkeys(filter(None, notes)):
        noted = np.flatnonzero(notes == note).tolist()
        yield Footnote(f"{listed(names[j] for j in noted)}: {note}")


def _row(entry: Entry, j: int) -> dict[str, str]:
    record = entry.record
    values = {field: array[entry.place, j] for field, array in entry.scores.by_column.items()}
    row = {"column": record.columns[j].name, "distance": number(values["distance"])}
    if record.holdout:
        row["holdout"] = number(record.holdout.by_column["distance"][0, j])
    row["KS"] = number(values["ks"])
    if "ks_low" in values:
        row["KS\ninterval"] = interval(values["ks_low"], values["ks_high"])
    if "median_tree" in values:
        tree = values["median_tree"]
        is_steady = record.columns[j].judged_by_median_tree or np.isnan(tree)
        row[TREE] = ("" if is_steady else "~") + number(tree)
    for metric in catalogue.of_families(record.settings.metrics, Level.COLUMN):
        # Any other is told in its findings, and room is short.
        if metric.g_test and not np.isnan(entry.by_column(metric.name)).all():
            row[metric.name] = number(values[metric.name])
    if "ks_low" not in values:
        row["missing"] = number(values["missing"], 3)
    row["p"] = number(values["p"], 3)
    row["verdict"] = "differs" if values["differs"] == 1 else "alike"
    return row


def _totals(entry: Entry, with_score: bool) -> str:
    settings = entry.record.settings
    of_families = catalogue.beside_distance(settings.metrics)
    shown = [metric.name for metric in of_families if not np.isnan(entry.value(metric.name))]
    has_score = with_score and shown and settings.rank_by == "score"
    shown = ["score", "distance", *shown] if has_score else ["distance", *shown]
    totals = ", ".join(f"{field} {entry.value(field):.4f}" for field in shown)
    if "p_value" in entry.scores.by_candidate:
        totals += f", whole-table p = {number(entry.value('p_value'), 3)}"
    return totals
