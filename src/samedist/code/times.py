"""Puts a table's rows in the order of time, and derives the gaps and steps between them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from samedist.code.derived_columns import Ingredients
from samedist.code.units import Timeline, Units
from samedist.core.arrays import Array
from samedist.core.hashing import mixed
from samedist.core.noise import RELATIVE_NOISE
from samedist.read.columns.column import Column
from samedist.read.columns.dates import DAY_SECONDS

SECONDS_IN = {"days": DAY_SECONDS, "hours": 3600, "minutes": 60, "seconds": 1}
MOST_DECIMALS = 15
PROBED_VALUES = 1000


@dataclass(frozen=True)
class Time:
    """The column that orders each unit's rows, or all rows if the table is one series."""

    column: Column
    place: int | None  # among the compared columns, unless it is ignored
    block_rows: int | None = None  # of one series
    period_effect: float | None = None  # the design effect of that series' times

    def ordered(self, units: Units, times: Array, columns: Iterable[Array]) -> Units:
        """Return a table's units with their timeline. `columns` are read only to break ties."""
        order = _in_time_order(units, times, columns)
        is_followed = np.isfinite(times[order[1:]] + times[order[:-1]])
        if not units.are_rows:
            is_followed &= np.diff(units.of_row[order]) == 0
        next_rows = np.full(units.rows, -1)
        next_rows[order[:-1]] = np.where(is_followed, order[1:], -1)
        units = replace(units, timeline=Timeline(times, order, next_rows))
        return units.in_blocks(self.block_rows) if self.block_rows else units


def _in_time_order(units: Units, times: Array, columns: Iterable[Array]) -> Array:
    """Return the rows by unit and time. Those of one time go by what they hold, not by place."""
    keys = np.unique(times, return_inverse=True)[1]
    if not units.are_rows:
        keys += units.of_row * len(times)
    order = keys.argsort()
    is_repeat = np.diff(keys[order]) == 0
    is_tied = np.append(is_repeat, False) | np.append(False, is_repeat)
    if len(tied := order[is_tied]):
        hashes = np.zeros(len(tied), np.uint64)
        for salt, values in enumerate(columns):
            cells = np.nan_to_num(values[tied].astype(float), nan=np.pi) + 0.0
            hashes += mixed(cells.view(np.uint64), np.array([salt]))
        order[is_tied] = tied[np.lexsort((hashes, keys[tied]))]
    return order


@dataclass(frozen=True)
class Change:
    """How much a number, or else the time, changes from each row to the next of its unit."""

    name: str
    kind: str
    sources: tuple[str, ...]
    place: int | None  # of the number
    # The original's. Changes are rounded to them, or 5.3 − 5.2 would not equal 100.3 − 100.2.
    decimals: int | None
    scale: float = 1.0  # from days to seconds, for dates
    unit: float = 1.0  # in seconds, for dates

    @classmethod
    def step(
        cls, name: str, place: int, distinct: Array, is_float32: bool, order: tuple[str, ...]
    ) -> "Change":
        """Plan a number's step. `order` names the columns that the timeline is made from."""
        decimals = _decimals(distinct, is_float32)
        return cls(f"step in {name}", "step", (name, *order), place, decimals)

    @classmethod
    def gap(cls, column: Column, timeline: Timeline, order: tuple[str, ...]) -> "Change":
        """Plan the time's gap. That of dates is in the longest unit that the usual gap fills."""
        name = f"gap in {column.name}"
        distinct = np.unique(timeline.times)
        if not column.origin:
            return cls(name, "gap", order, None, _decimals(distinct, distinct.dtype == np.float32))
        gaps = timeline.changes(timeline.times)
        usual = round(np.median(gaps[gaps > 0]) * DAY_SECONDS, 3) if (gaps > 0).any() else 0
        unit = next((unit for unit, seconds in SECONDS_IN.items() if seconds <= usual), "seconds")
        decimals = _decimals(distinct * DAY_SECONDS, is_float32=False)
        return cls(f"{name} ({unit})", "gap", order, None, decimals, DAY_SECONDS, SECONDS_IN[unit])

    def values(self, table: Ingredients) -> Array:
        timeline = table.units.timeline
        assert timeline
        values = timeline.times if self.place is None else table.values(self.place)
        changes = timeline.changes(values) * self.scale
        with np.errstate(over="ignore"):
            changes = changes if self.decimals is None else changes.round(self.decimals)
        return changes / self.unit + 0.0


def _decimals(distinct: Array, is_float32: bool) -> int | None:
    """Count the decimals that some ascending values have beyond noise, if there are so few."""
    values = distinct[:: 1 + len(distinct) // PROBED_VALUES].astype(float)
    values = values[np.abs(values) < 2.0**53]
    noise = np.abs(values) * (np.finfo(np.float32).eps / 2 if is_float32 else RELATIVE_NOISE / 1000)
    for decimals in range(MOST_DECIMALS + 1):
        if (np.abs(values.round(decimals) - values) <= noise).all():
            return decimals
    return None
