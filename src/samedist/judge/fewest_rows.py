"""The floor: how many rows a candidate needs for its pass to mean anything. See docs/gate.md."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted
from samedist.explain.findings import clause
from samedist.explain.relations import relation_finding
from samedist.judge.rare import g_tests
from samedist.judge.verdict import MIN_TESTED_ROWS
from samedist.results.record import Cell, Failure, Record
from samedist.score import catalogue
from samedist.score.columns import effective_size, ks_critical
from samedist.score.relations import RELATION

# The floor of a run that looks beyond single columns, unless half the original's rows are fewer.
ROWS_FOR_WHOLE_TABLES = 2000
# A shuffled candidate fails 19 times in 20 or more, once its relation is beyond the tolerance and
# the critical distance by this, over the root of the effective size.
SHUFFLE_MARGIN = 3.4
# Losing a weaker relation is not worth setting the tolerance aside.
WEAK_RELATION = 0.05


class Floor(NamedTuple):
    """What each candidate has and needs, as [candidate, case]. A table is one case."""

    sizes: Array
    needed: Array
    unit: str

    @classmethod
    def of(cls, record: Record, given: int | None) -> "Floor":
        """Return the usual floor, or else the one that `--min rows` has `given`."""
        if record.paired:
            ours, sizes = (record.scores.by_column[name] for name in ("n", "m"))
            unit = "value"
        elif record.original.entities and given is None:
            ours, sizes = np.array(record.original.entities), _counted_entities(record)[:, None]
            unit = "entity"
        else:
            ours, sizes = np.array(record.original.rows), _counted_rows(record)[:, None]
            unit = "row"
        is_whole = record.row_columns > 1 and catalogue.families(record.settings.metrics)
        usual = np.ceil(ours / 2).clip(max=ROWS_FOR_WHOLE_TABLES if is_whole else MIN_TESTED_ROWS)
        return cls(sizes, np.broadcast_to(usual if given is None else given, sizes.shape), unit)

    @property
    def is_missed(self) -> Array:
        return self.sizes < self.needed


def mark_too_few_rows(record: Record, given: int | None = None) -> None:
    is_missed = Floor.of(record, given).is_missed.any(axis=1)
    record.scores.by_candidate["too_few_rows"] = np.where(record.scores.readable, is_missed, np.nan)


def too_few_rows(record: Record, given: int | None) -> Iterator[Failure]:
    floor, fields = Floor.of(record, given), record.scores.by_candidate
    rows = floor.sizes if record.paired else _counted_rows(record)[:, None]
    # A case with no value fails as unscored.
    for i, j in np.argwhere(floor.is_missed & (rows > 0)).tolist():
        size, needed = int(floor.sizes[i, j]), int(floor.needed[i, j])
        told = counted(size, floor.unit)
        if "repeated" in fields and fields["repeated"][i] > 0:
            told += ", with repeats counted once,"
        cause = f"{told} {'is' if size == 1 else 'are'} too few: "
        if given is None:
            cause += (
                f"a pass needs {needed:,}, or it could miss a large fault. To release fewer on "
                f"purpose, give --min rows={int(rows[i, j])}"
            )
        else:
            cause += f"--min rows asks for {needed:,}"
        case, metric = (record.described.names[j], "m") if record.paired else (None, "rows")
        yield Failure(
            "too_few_rows", record.names[i], case, metric, float(size), float(needed), cause
        )


def _counted_rows(record: Record) -> Array:
    """Count each candidate's rows. Those that repeat far beyond the original's rate count once."""
    fields = record.scores.by_candidate
    if "repeated" not in fields:
        return fields["rows"]
    return np.where(fields["repeated"] > 0, fields["distinct_rows"], fields["rows"])


def _counted_entities(record: Record) -> Array:
    """Count each candidate's entities, less the share that only repeats the others' rows."""
    fields = record.scores.by_candidate
    if "repeated" not in fields:
        return fields["entities"]
    distinct, lacking = fields["distinct_rows"], fields["repeated"] * fields["rows"]
    return np.ceil(fields["entities"] * np.nan_to_num(distinct / (distinct + lacking), nan=1))


def hidden_by_tolerance(record: Record) -> Iterator[Failure]:
    """Fail lost relations where the tables are too small to show them beyond the tolerance.

    The floor is at most half the original, so with a small one it leaves such tables.
    """
    by_candidate, values = record.scores.by_candidate, record.scores.by_column
    if not (tolerance := record.settings.tolerance) or RELATION.name not in values:
        return
    n = record.original.entities or record.original.rows
    sizes = by_candidate["entities" if record.entity else "rows"]
    if_shuffled = np.nan_to_num(by_candidate["relation_if_shuffled"])
    alpha = record.settings.alpha / len(record.columns)
    critical = float(ks_critical(alpha, np.array(1)))
    is_blind = if_shuffled > max(WEAK_RELATION, critical / math.sqrt(max(n, 1)), tolerance)
    shown = (critical + SHUFFLE_MARGIN) / np.sqrt(effective_size(np.array(n), sizes))
    is_blind &= (if_shuffled - tolerance < shown) & ~(values["differs"] == 1).any(axis=1)

    found: dict[int, tuple[float, int]] = {}
    for name, cells, chances in g_tests(values, 0.0) if is_blind.any() else ():
        is_found = is_blind[cells[0]] & (chances <= alpha) & (name == RELATION.name)
        is_found &= 4 * values[RELATION.name][cells] > if_shuffled[cells[0]]
        for i, j, p in zip(*(a[is_found].tolist() for a in (*cells, chances)), strict=True):
            found[i] = min((p, j), found.get(i, (1, 0)))
    for i, (_, j) in found.items():
        why = clause(relation_finding(Cell(record, record.scores, i, j), True))
        cause = (
            f"{why}. {record.units(sizes[i])} are too few to show that this is within the tolerance"
        )
        yield Failure("too_few_rows", record.names[i], None, "rows", float(sizes[i]), None, cause)
