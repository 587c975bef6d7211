"""A result's leaderboard, rules, pairs and subgroups, as pandas frames."""

from importlib import import_module
from typing import Any

import numpy as np

from samedist.core.errors import InputError, quoted
from samedist.explain.entries import Entry, entries_of
from samedist.results.metrics import DType, Level
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.score.relations import WorstPair, worst_pairs

_DTYPES = {DType.FLOAT: "float64", DType.INTEGER: "Int64", DType.BOOL: "boolean"}


def leaderboard(record: Record) -> Any:
    pd = import_module("pandas")
    entries = entries_of(record)
    fields = Fields.of(record).by_candidate
    of_families = (m.name for m in catalogue.of_families(record.settings.metrics, Level.TABLE))
    frame = {
        name: pd.Series(
            [entry.value(name) for entry in entries],
            dtype=_DTYPES.get(fields[name].dtype, object),
        )
        for name in dict.fromkeys(["rank", "score", "distance", *of_families, *fields])
        if not fields[name].parts
    }
    differing = [entry.differs.sum() if entry.is_readable else np.nan for entry in entries]
    board = pd.DataFrame({"candidate": [entry.name for entry in entries]} | frame)
    board.insert(board.columns.get_loc("rows"), "differing", pd.Series(differing, dtype="Int64"))
    if record.holdout:
        board["holdout"] = [entry.is_holdout for entry in entries]
    return board


def rules(entry: Entry) -> Any:
    pd = import_module("pandas")
    broken = [finding for finding in entry.saved_findings if finding.rule and finding.rows]
    broken.sort(key=lambda finding: -(finding.rows or 0))
    rows = [(f.rule, f.rows, f.amounts.get("original_rows", 0)) for f in broken]
    types = {"rule": str, "rows": "int64", "original_rows": "int64"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def records(entry: Entry, name: str) -> Any:
    """Tabulate one candidate's value of a field of records."""
    pd = import_module("pandas")
    parts = Fields.of(entry.record).by_candidate[name].parts
    frame = pd.DataFrame(map(tuple, entry.value(name) or ()), columns=[part.name for part in parts])
    return frame.astype({part.name: _DTYPES.get(part.dtype, object) for part in parts})


def pairs(record: Record, entry: Entry) -> Any:
    pd = import_module("pandas")
    found = worst_pairs(entry.scores, entry.place, record.column_names)
    return pd.DataFrame(found, columns=list(WorstPair._fields))


def subgroups(record: Record, entry: Entry) -> Any:
    if not (within := record.within):
        raise InputError("subgroups() needs a run with within=, or --within.")
    if not entry.is_readable:
        raise InputError(
            f"Candidate {quoted(entry.name)} could not be read: {entry.value('error')}"
        )
    pd = import_module("pandas")
    scores = entry.scores
    i = entry.place
    columns = within.compared(record.described).names
    frame = {
        "subgroup": np.repeat(np.array(within.subgroups, object), len(columns)),
        "column": list(columns) * len(within.subgroups),
    }
    for name in ("rows", "original_rows"):
        frame[name] = np.repeat(scores.by_subgroup[name][i], len(columns)).astype(np.int64)
    for metric in catalogue.of_families(record.settings.metrics, Level.TABLE):
        for field in metric.of_subgroups:
            frame[field.name] = np.repeat(scores.by_subgroup[field.name][i], len(columns))
    for name, field in Fields.of(record).within.in_subgroups.items():
        frame[name] = pd.Series(
            scores.in_subgroups[name][i].ravel(), dtype=_DTYPES.get(field.dtype, object)
        )
    return pd.DataFrame(frame)
