"""Finds the column that orders the rows, and prepares the original for it.

See docs/reference/entities.md.
"""

import math
import shlex
from dataclasses import replace
from itertools import islice

import numpy as np

from samedist.code.original import Original, with_derived, with_units
from samedist.code.roles.entities import is_constant
from samedist.code.times import Change, Time
from samedist.code.units import Units
from samedist.core.arrays import Array
from samedist.core.errors import InputError, listed, quoted
from samedist.core.thresholds import (
    BLOCK_DESIGN_EFFECTS,
    FEWEST_BLOCKS,
    MOST_BLOCKS,
    REPEATING_DISTINCT_SHARE,
    SERIAL_CORRELATION,
    SERIAL_LEAST_VALUES,
    SLOW_BLOCK_SHARE,
)
from samedist.options.settings import Settings
from samedist.read.declarations import Declarations
from samedist.read.kinds import type_column

FEWEST_BLOCK_ROWS = 2  # or no row would have a next one in its block
# The end of a series is not fixed, as the last share of a sample is. That doubles the noise.
OPEN_END_EFFECT = 4
# Whether a table is a series is told from so many columns and rows, if it has enough for that.
PROBED_COLUMNS = 8
PROBED_ROWS = 1000
FEWEST_PROBED_ROWS = 200


def with_time(original: Original, declared: Declarations, settings: Settings) -> Original:
    """Return the original with its timeline, gaps and steps, if anything orders its rows."""
    given = [j for j, declaration in declared.by_position.items() if declaration.orders_rows]
    if given:
        time, times = _given(original, given[0], declared, settings)
    elif (place := _guessed(original)) is not None:
        time = Time(original.columns[place], place)
        times = original.in_row_order(place)
    else:
        _note_series(original, declared)
        return original
    units = time.ordered(original.units, times, original.row_values())
    original = replace(original, time=time, units=units)
    if units.are_rows:
        original = _in_blocks(original, time)

    assert units.timeline
    order = (time.column.name, units.name) if units.name else (time.column.name,)
    changes = [Change.gap(time.column, units.timeline, order)]
    for j in np.flatnonzero(original.described.are("numeric")[: original.row_columns]).tolist():
        if j != time.place and _varies(original, j):
            grid = original.grid(j)
            name = original.columns[j].name
            changes.append(
                Change.step(name, j, np.asarray(grid.distinct[0]), grid.is_float32, order)
            )
    return with_derived(original, declared.table, changes, settings)


def _given(
    original: Original, position: int, declared: Declarations, settings: Settings
) -> tuple[Time, Array]:
    """Return the time that was declared, and its values. An ignored column orders rows too."""
    name = declared.table.names[position].strip()
    if name in original.described.names:
        place = original.described.names.index(name)
        if not original.columns[place].labels:
            return Time(original.columns[place], place), original.in_row_order(place)
    else:
        declaration = declared.by_position[position]._replace(skip=None)
        typed = type_column(declared.table, position, declaration, settings)
        if not isinstance(typed, str) and not typed[0].labels:
            return Time(typed[0], None), typed[1]
    raise InputError(
        f"{quoted(name)} cannot order the rows, as it was not read as dates or numbers. Give "
        "another column to --time or, if it holds dates, give --date-format."
    )


def _guessed(original: Original) -> int | None:
    """Find the date that changes within units. Several must agree, or no gate is judged."""
    if original.units.are_rows:
        return None
    are_dates = original.described.are("datetime")[: original.row_columns]
    dates = {
        j: original.in_row_order(j)
        for j in np.flatnonzero(are_dates).tolist()
        if _varies(original, j)
    }
    if len(dates) < 2:
        return next(iter(dates), None)
    # The fullest first, and then the earliest.
    places = sorted(dates, key=lambda j: (np.isnan(dates[j]).sum(), original.columns[j].origin))
    order = np.lexsort([*(dates[j] for j in reversed(places)), original.units.of_row])
    is_within = np.diff(original.units.of_row[order]) == 0
    first, *others = (np.diff(dates[j][order])[is_within] for j in places)
    if not any(((steps < 0) | ((steps > 0) & ~(first > 0))).any() for steps in others):
        return places[0]
    names = [original.columns[j].name for j in places]
    original.ambiguity = (
        f"The dates in {listed(map(quoted, names))} put the rows of one {original.units.name} in "
        "different orders, so no order was checked. No gate can be judged until one is chosen, as "
        f"with --time {shlex.quote(names[0])}."
    )
    original.messages.append(original.ambiguity)
    return None


def _note_series(original: Original, declared: Declarations) -> None:
    """Note a date along which most numbers drift, as no gate would check that they still do."""
    described = original.described
    if not original.units.are_rows or original.rows < FEWEST_PROBED_ROWS or original.ambiguity:
        return
    dates = np.flatnonzero(described.are("datetime")).tolist()
    if not dates or any(declared.of(described.names[j]).is_option for j in dates):
        return

    def distinct(j: int) -> int:
        return len(original.grid(j).distinct[0])

    numbers = (j for j in original.by_content if original.columns[j].kind == "numeric")
    fine = list(islice((j for j in numbers if distinct(j) >= SERIAL_LEAST_VALUES), PROBED_COLUMNS))
    lag = original.rows // FEWEST_BLOCKS
    firsts = np.arange(0, original.rows - lag, 1 + original.rows // PROBED_ROWS)
    for j in (j for j in dates if fine and distinct(j) > REPEATING_DISTINCT_SHARE * original.rows):
        rows = original.in_row_order(j).argsort()[np.add.outer([0, 1, lag], firsts)]
        if 2 * sum(_is_serial(original.in_row_order(k, rows.ravel())) for k in fine) >= len(fine):
            name = described.names[j]
            original.ambiguity = (
                f"The numbers of rows that are close in {quoted(name)} are alike, so the table may "
                "be one series. No gate can be judged until that is settled: if it is, give --time "
                f"{shlex.quote(name)}; if its rows are independent, --datetime {shlex.quote(name)}."
            )
            original.messages.append(original.ambiguity)
            return


def _is_serial(values: Array) -> bool:
    """Tell whether a third of some values is far more like the second third than the last."""
    ranks = np.unique(values, return_inverse=True)[1].reshape(3, -1)
    with np.errstate(all="ignore"):
        _, with_next, with_later = np.asarray(np.corrcoef(ranks))[0]
    return bool(with_next - max(with_later, 0) > SERIAL_CORRELATION)


def _varies(original: Original, j: int) -> bool:
    """Tell whether a column changes from one of a unit's rows to another, or along the series."""
    if original.units.are_rows:
        return len(original.grid(j).distinct[0]) > 1
    units = original.units
    return units.largest > 1 and not is_constant(original.in_row_order(j), units.of_row)


def _in_blocks(original: Original, time: Time) -> Original:
    """Cut one series into blocks that are far longer than any column stays alike."""
    everything = range(len(original.columns))
    longest = max(original.rows // FEWEST_BLOCKS, FEWEST_BLOCK_ROWS)
    original = with_units(original, original.units.in_blocks(longest), everything)
    effects = original.described.facts.design_effects
    lasting = {j: effects[j] for j in everything if j != time.place and _varies(original, j)}
    period_effect = _period_effect(original.units)
    needed = math.ceil(BLOCK_DESIGN_EFFECTS * max([period_effect, *lasting.values()]))
    rows = min(max(needed, original.rows // MOST_BLOCKS), longest)
    slow = [original.columns[j].name for j in lasting if lasting[j] > SLOW_BLOCK_SHARE * longest]
    if slow and longest > BLOCK_DESIGN_EFFECTS:
        original.messages.append(
            f"The values of {listed(map(quoted, slow))} stay alike for much of the series, which "
            "therefore says little of what chance does to them. Only a large difference shows "
            "there, and a good candidate that drifts another way may have one."
        )
    if rows < longest:
        original = with_units(original, original.units.in_blocks(rows), everything)
    return replace(original, time=replace(time, block_rows=rows, period_effect=period_effect))


def _period_effect(units: Units) -> float:
    """Return the design effect of one series' times, from how unequally long its blocks last."""
    timeline = units.timeline
    assert timeline
    gaps = np.nan_to_num(timeline.changes(timeline.times))[timeline.order]
    spans = np.bincount(units.independent.of_row[timeline.order], gaps)
    unevenness = float((spans / spans.mean()).var()) if spans.any() else 0.0
    return max(OPEN_END_EFFECT * units.block_rows * unevenness, 1.0)
