"""The floor: how many rows a candidate needs for its pass to mean anything.

See docs/reference/gate.md.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.core import thresholds
from samedist.core.arrays import Array
from samedist.core.likelihood import effective_size
from samedist.judge.breaches import HiddenByTolerance, TooFewRows
from samedist.judge.rare import g_tests
from samedist.results.record import Record
from samedist.results.view import View
from samedist.score import catalogue
from samedist.score.columns import ks_critical
from samedist.score.relations import RELATION


class Floor(NamedTuple):
    """What each candidate has and needs, as [candidate, case]. A table is one case."""

    sizes: Array
    needed: Array
    unit: str
    is_given: bool  # by `--min rows`

    @classmethod
    def of(cls, record: Record, given: int | None, earlier: float = math.inf) -> "Floor":
        """Return the usual floor, or else the one that `--min rows` has `given`.

        Against a small `earlier` release, more rows would show little more, so it is lower.
        """
        entities = record.original.entities
        if record.command == "related":  # whose tables may be short lists, or hang from one
            given = given if given is None or given <= record.original.rows else None
            entities = entities if (entities or 0) >= thresholds.FEWEST_ANCESTORS else None
        if record.paired:
            ours = record.scores.by_column["n"]
            sizes = record.scores.by_column["m"]
            unit = "value"
        elif entities and given is None:
            ours = np.array(entities)
            sizes = _counted_entities(record)[:, None]
            unit = "entity"
        else:
            ours = np.array(record.original.rows)
            sizes = _counted_rows(record)[:, None]
            unit = "row"
        is_whole = record.row_columns > 1 and catalogue.families(record.settings.metrics)
        enough = thresholds.ROWS_FOR_WHOLE_TABLES if is_whole else thresholds.FEWEST_TESTED_ROWS
        beside_earlier = max(
            earlier * thresholds.BASELINE_FLOOR_SHARE, thresholds.FEWEST_TESTED_ROWS
        )
        usual = np.ceil(np.minimum(ours * thresholds.FLOOR_SHARE, min(enough, beside_earlier)))
        needed = np.broadcast_to(usual if given is None else given, sizes.shape)
        return cls(sizes, needed, unit, given is not None)

    @property
    def is_missed(self) -> Array:
        return self.sizes < self.needed


def mark_too_few_rows(record: Record, given: int | None = None) -> None:
    scores = record.scores
    floors = (Floor.of(own, given) for own in record.by_table().values())
    is_missed = np.column_stack([floor.is_missed.any(axis=1) for floor in floors])
    scores.by_candidate["too_few_rows"] = np.where(scores.readable, is_missed.any(axis=1), np.nan)
    if record.tables:
        marks = np.where(np.isnan(scores.by_table["rows"]), np.nan, is_missed)
        scores.by_table = scores.by_table | {"too_few_rows": marks}


def too_few_rows(record: Record, given: int | None, earlier: float) -> Iterator[TooFewRows]:
    floor = Floor.of(record, given, earlier)
    rows = floor.sizes if record.paired else _counted_rows(record)[:, None]
    # A case with no value fails as unscored.
    for i, j in np.argwhere(floor.is_missed & (rows > 0)).tolist():
        yield TooFewRows(
            candidate=i,
            case=j if record.paired else None,
            size=int(floor.sizes[i, j]),
            needed=int(floor.needed[i, j]),
            unit=floor.unit,
            rows=int(rows[i, j]),
            is_given=floor.is_given,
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
    distinct = fields["distinct_rows"]
    lacking = fields["repeated"] * fields["rows"]
    return np.ceil(fields["entities"] * np.nan_to_num(distinct / (distinct + lacking), nan=1))


def hidden_by_tolerance(record: Record) -> Iterator[HiddenByTolerance]:
    """Fail lost relations where the tables are too small to show them beyond the tolerance.

    The floor is at most half the original, so with a small one it leaves such tables.
    """
    view = View.whole(record.terms, record.scores)
    if not view.tolerance or RELATION.name not in view.values:
        return
    n = record.original.entities or record.original.rows
    sizes = record.scores.by_candidate[record.unit]
    if_shuffled = np.nan_to_num(record.scores.by_candidate["relation_if_shuffled"])
    alpha = view.alpha / len(view.columns)
    critical = float(ks_critical(alpha, np.array(1)))
    weak = max(thresholds.WEAK_RELATION, critical / math.sqrt(max(n, 1)), view.tolerance)
    shown = (critical + thresholds.SHUFFLE_MARGIN) / np.sqrt(effective_size(np.array(n), sizes))
    is_blind = (if_shuffled > weak) & (if_shuffled - view.tolerance < shown)
    is_blind &= ~(view.values["differs"] == 1).any(axis=1)
    if not is_blind.any():
        return

    p = np.ones(view.values["p"].shape)
    for name, cells, chances in g_tests(view.values, 0.0):
        if name == RELATION.name:
            p[cells] = chances
    is_lost = view.values[RELATION.name] > thresholds.LOST_RELATION_SHARE * if_shuffled[:, None]
    p = np.where(is_lost, p, 1)
    for i in np.flatnonzero(is_blind & (p.min(axis=1) <= alpha)).tolist():
        yield HiddenByTolerance(i, int(p[i].argmin()), float(sizes[i]))
