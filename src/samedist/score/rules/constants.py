"""Rules that a column never changes within an entity.

No single row shows that, so such a rule is checked in a column that marks the `deviants`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samedist.code.grids.blocks import Block
from samedist.code.grids.grid import runs
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.noise import greatest_equal, slack
from samedist.count.expressions import Check, Op, cell
from samedist.score.rules.real_rows import RealRows, Sampled
from samedist.score.rules.rule import Claim, Rule, is_telling, most_exceptions


@dataclass(frozen=True)
class Unchanging(Claim):
    column: str
    unit: str  # the column that names the units
    reads_deviants = True
    kind = "entity"


def constants(columns: list[Sampled], real: RealRows) -> Iterator[Rule]:
    """Yield a rule for each column that nearly all units keep at one value."""
    units = real.units
    if not units.name or len(units) == units.rows:  # no person has two rows to differ in
        return
    for column in (column for column in columns if len(column.ascending)):
        applicable, varying = real.variation[column.place]
        most = most_exceptions(applicable)
        if varying > most:
            continue
        rows = np.flatnonzero(deviants(real.values(column.place), units))
        commonest = np.diff(runs(column.ascending)[1], prepend=0).max() / len(column.ascending)
        shuffled = (1 - commonest) * applicable / real.rows
        if len(rows) <= most and is_telling(shuffled, len(rows) / real.rows, real.rows):
            yield Rule(
                Unchanging(column.name, units.name),
                Check(cell(column.place).apply(Op.GREATER, 0), (column.place,)),
                original_rows=len(rows),
                chance_units=units.count_among(rows),
            )


def as_deviants(block: Block, units: Units) -> Block:
    """Replace each column of one table by 1 in its `deviants`, and 0 elsewhere."""
    marks = np.array([deviants(values, units) for values in block.values()[0].T], np.float32)
    return Block(marks.T[None], block.is_float32)


def deviants(values: Array, units: Units) -> Array:
    """Mark the filled cells that are not their unit's commonest value: its least, on a tie."""
    marks = _varies(values, units)[units.of_row] & ~np.isnan(values)
    if not len(rows := np.flatnonzero(marks)):
        return marks
    rows = rows[np.lexsort((values[rows], units.of_row[rows]))]
    owners = units.of_row[rows]
    values = values[rows]
    is_new = np.append(True, (np.diff(owners) > 0) | (values[1:] > greatest_equal(values[:-1])))
    starts = np.flatnonzero(is_new)
    run_of_row = np.cumsum(is_new) - 1
    longest_first = np.lexsort((-np.bincount(run_of_row), owners[starts]))
    is_usual = np.zeros(len(starts), bool)
    is_usual[longest_first] = np.diff(owners[starts], prepend=-1) > 0
    marks[rows] = ~is_usual[run_of_row]
    return marks


def _varies(values: Array, units: Units) -> Array:
    """Mark the units that have several values."""
    least = np.full(len(units), np.inf)
    greatest = np.full(len(units), -np.inf)
    is_filled = ~np.isnan(values)
    np.minimum.at(least, units.of_row, np.where(is_filled, values, np.inf))
    np.maximum.at(greatest, units.of_row, np.where(is_filled, values, -np.inf))
    return greatest > least + slack(least)
