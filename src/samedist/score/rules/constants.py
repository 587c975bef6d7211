"""Rules that a column never changes within an entity.

No single row shows that, so such a rule is checked in a column that marks the `deviants`.
"""

from collections.abc import Iterator

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.grid import runs
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.noise import greatest_equal, slack
from samedist.count.expressions import Check, Op, cell
from samedist.score.rules.real_rows import RealRows, Sampled
from samedist.score.rules.rule import Rule, is_telling, most_exceptions


def constants(columns: list[Sampled], real: RealRows) -> Iterator[Rule]:
    if not (entity := real.entity):
        return
    for column in (column for column in columns if len(column.ascending)):
        values, entities = real.values(column.place), entity.entities
        filled = np.bincount(entities.of_row[~np.isnan(values)])
        applicable = int((filled - 1).clip(min=0).sum())
        most = most_exceptions(applicable)
        if _varies(values, entities).sum() > most:
            continue
        rows = np.flatnonzero(deviants(values, entities))
        commonest = np.diff(runs(column.ascending)[1], prepend=0).max() / len(column.ascending)
        shuffled = (1 - commonest) * applicable / real.rows
        if len(rows) <= most and is_telling(shuffled, len(rows) / real.rows, real.rows):
            yield Rule(
                "entity",
                f"{column.name} never changes within one {entity.name}",
                Check(cell(column.place).apply(Op.GREATER, 0), (column.place,)),
                f"{column.name} unlike the rest of the same {entity.name}",
                original_rows=len(rows),
                chance_entities=entities.count_among(rows),
            )


def as_deviants(block: Block, entities: Units) -> Block:
    """Replace each column of one table by 1 in its `deviants`, and 0 elsewhere."""
    marks = np.array([deviants(values, entities) for values in block.values()[0].T], np.float32)
    return Block(marks.T[None], block.is_float32)


def deviants(values: Array, entities: Units) -> Array:
    """Mark the filled cells that are not their entity's commonest value: its least, on a tie."""
    marks = _varies(values, entities)[entities.of_row] & ~np.isnan(values)
    if not len(rows := np.flatnonzero(marks)):
        return marks
    rows = rows[np.lexsort((values[rows], entities.of_row[rows]))]
    owners, values = entities.of_row[rows], values[rows]
    is_new = np.append(True, (np.diff(owners) > 0) | (values[1:] > greatest_equal(values[:-1])))
    starts, run_of_row = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    longest_first = np.lexsort((-np.bincount(run_of_row), owners[starts]))
    is_usual = np.zeros(len(starts), bool)
    is_usual[longest_first] = np.diff(owners[starts], prepend=-1) > 0
    marks[rows] = ~is_usual[run_of_row]
    return marks


def _varies(values: Array, entities: Units) -> Array:
    """Mark the entities that have several values."""
    filled = ~np.isnan(values)
    least, greatest = np.full(len(entities), np.inf), np.full(len(entities), -np.inf)
    np.minimum.at(least, entities.of_row[filled], values[filled])
    np.maximum.at(greatest, entities.of_row[filled], values[filled])
    return greatest > least + slack(least)
