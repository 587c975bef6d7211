"""Cuts a column of numbers or dates into codes, at values that a sentence can state exactly.

A cut is a value that several people share, or a round number. So a reader's own filter finds the
rows of a code, and no cut brackets one person's value.
"""

from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.lookup import cuts_between
from samedist.core.noise import greatest_equal, just_under, least_equal, round_to_float32
from samedist.score.rules.quantity import origin_days
from samedist.score.rules.real_rows import Sampled

RANGES = 16
# A round cut's step is at least this share of the gap, or of the narrower range, that it is in.
STEP_SHARE = 0.25
_DAY_SECONDS = 86_400
_PARTS_OF_A_DAY = np.array([0.001, 0.01, 0.1, 1, 10, 60, 600, 3600, 21_600, 43_200]) / _DAY_SECONDS
_HALF_A_MILLISECOND = 0.0005 / _DAY_SECONDS


class Cuts(NamedTuple):
    """Each of a few numbers is a code; or else ranges of equal shares, and each number with one."""

    # By code.
    is_range: Array
    common: Array  # its one value, if several people are sure to share that; else NaN
    # By the cut after each code but the last. Dates are days since 1970, but in `bounds`.
    values: Array  # NaN where none can be stated
    closes: Array  # whether the value itself belongs to the code before the cut
    lenders: Array  # the code whose one value the cut is, or -1
    bounds: Array  # what a stored value is compared with


def cuts_of(column: Sampled) -> Cuts:
    ascending = column.ascending
    fewest = column.fewest_named
    origin = origin_days(column.column)
    runs, chosen = _runs(ascending)
    starts = runs[chosen]
    sizes = np.diff(starts)
    is_single = np.diff(chosen) == 1
    lower = ascending[starts[1:-1] - 1]
    upper = ascending[starts[1:-1]]
    run_sizes = np.diff(runs)
    lower_is_common = run_sizes[chosen[1:-1] - 1] >= fewest
    upper_is_common = run_sizes[chosen[1:-1]] >= fewest

    # Beside a single value, any other takes the nearer side, unless that would tell a rare one.
    has_single = is_single[:-1] | is_single[1:]
    is_halfway = has_single & lower_is_common & upper_is_common
    at_upper = ~is_halfway & is_single[1:] & (~is_single[:-1] | (sizes[1:] > sizes[:-1]))
    at_lower = ~is_halfway & ~at_upper & (has_single | lower_is_common)

    # No range's width follows the few lowest or highest values.
    ranks = np.array([starts[:-1], starts[1:] - 1]).clip(fewest - 1, len(ascending) - fewest)
    widths = np.diff(ascending.take(ranks, mode="clip"), axis=0)[0]
    widths[~(widths > 0)] = np.nan
    room = np.where(is_halfway, upper - lower, np.fmin(widths[:-1], widths[1:]))
    middles = cuts_between(lower, upper)
    steps = _round_steps(STEP_SHARE * room, column.is_date)
    rounded = np.rint((middles + origin) / steps) * steps
    values = np.where(at_lower | at_upper, np.where(at_lower, lower, upper) + origin, rounded)

    bounds = _bounds(values - origin, at_upper, column)
    is_sound = np.isfinite(bounds) & (~has_single | ((lower <= bounds) & (bounds < upper)))
    places = np.arange(len(values))
    return Cuts(
        ~is_single,
        np.where(is_single & (sizes >= fewest), ascending[starts[:-1]], np.nan),
        np.where(is_sound, values, np.nan),
        ~at_upper,
        np.where(at_upper | (at_lower & has_single), places + at_upper, -1),
        np.maximum.accumulate(np.where(is_sound, bounds, middles)),
    )


def _runs(ascending: Array) -> tuple[Array, Array]:
    """Return where each distinct value starts, and then the end; and which of those start codes."""
    count = len(ascending)
    is_new = np.ones(count + 1, bool)
    is_new[1:-1] = ascending[1:] > greatest_equal(ascending[:-1])
    runs = np.flatnonzero(is_new)
    if len(runs) <= RANGES + 1:
        return runs, np.arange(len(runs))
    chosen = runs.searchsorted(np.arange(RANGES) * count // RANGES, "right") - 1
    is_spike = RANGES * (runs[chosen + 1] - runs[chosen]) >= count
    after_spikes = (chosen[is_spike] + 1).tolist()
    return runs, np.array(sorted({*chosen.tolist(), *after_spikes, len(runs) - 1}))


def _round_steps(least: Array, of_dates: bool) -> Array:
    """Round up to 1, 2 or 5 times a power of ten, or to a usual part of a day."""
    powers = 10 ** np.floor(np.log10(least))
    steps = powers * np.array([1, 2, 5, 10]).take(
        np.searchsorted([1, 2, 5], least / powers * (1 - 1e-9)), mode="clip"
    )
    if not of_dates:
        return steps
    parts = np.append(_PARTS_OF_A_DAY, 1).take(_PARTS_OF_A_DAY.searchsorted(least))
    return np.where(least < 1, parts, steps)


def _bounds(values: Array, is_excluded: Array, column: Sampled) -> Array:
    """Move each cut just past the noise of its value, also as a float32 copy would hold it."""
    if column.is_date:
        return values + np.where(is_excluded, -_HALF_A_MILLISECOND, _HALF_A_MILLISECOND)
    ascending = column.ascending
    highest = greatest_equal(values)
    lowest = least_equal(values)
    stored = round_to_float32(values)
    if not column.is_float32:  # so that must not reach halfway to another value
        above = np.append(ascending, np.inf)[ascending.searchsorted(highest, "right")]
        below = np.append(ascending, -np.inf)[ascending.searchsorted(lowest) - 1]
        stored = stored.clip(below / 2 + values / 2, above / 2 + values / 2)
    return np.where(is_excluded, just_under(np.fmin(lowest, stored)), np.fmax(highest, stored))
