"""Cuts a column of numbers or dates into codes, at values that a sentence can state exactly.

A cut is a value that several people share, or a round number. So a reader's own filter finds the
rows of a code, and no cut brackets one person's value.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array, offsets_of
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


class _Codes:
    """The codes of many columns, end to end, so that one pass cuts them all. Arrays are by code.

    Each has a cut after it. That of a column's last code means nothing.
    """

    def __init__(self, columns: list[Sampled]) -> None:
        self.columns = columns
        ranks = [_ranks(column.ascending) for column in columns]
        offsets = offsets_of(of_codes[0] for of_codes in ranks)
        self.by_column = [slice(*ends) for ends in pairwise(offsets.tolist())]
        self._owners = np.repeat(np.arange(len(columns)), np.diff(offsets))
        self.starts, self.after_first, self.before_last, self.stops = np.hstack(ranks)
        self.count = self.each([len(column.ascending) for column in columns])

    def each(self, by_column: list[Any]) -> Array:
        return np.array(by_column)[self._owners]

    def values_at(self, ranks: Array) -> Array:
        """Return the values at ranks [..., code]. One outside its column counts as the nearest."""
        both = zip(self.columns, self.by_column, strict=True)
        return np.hstack([c.ascending.take(ranks[..., some], mode="clip") for c, some in both])

    def around(self, lowest: Array, highest: Array) -> tuple[Array, Array]:
        """Return the nearest values below and above some ranges, or infinity for none."""
        both = list(zip(self.columns, self.by_column, strict=True))
        under = np.hstack([c.ascending.searchsorted(lowest[some]) for c, some in both])
        up_to = np.hstack([c.ascending.searchsorted(highest[some], "right") for c, some in both])
        below, above = self.values_at(np.array([under - 1, up_to]))
        return np.where(under > 0, below, -np.inf), np.where(up_to < self.count, above, np.inf)


def cuts_of(columns: list[Sampled]) -> Iterator[Cuts]:
    """Yield the cuts of each column, which must have a value."""
    if not columns:
        return
    codes = _Codes(columns)
    fewest = codes.each([column.fewest_named for column in columns])
    origins = codes.each([origin_days(column.column) for column in columns])
    are_dates = codes.each([column.is_date for column in columns])
    sizes = codes.stops - codes.starts
    is_single = codes.after_first == codes.stops
    next_is_single = np.roll(is_single, -1)
    ends = np.array([codes.starts, codes.stops - 1])
    least, lower, upper = codes.values_at(np.vstack([ends, codes.stops]))
    lower_is_common = codes.stops - codes.before_last >= fewest
    upper_is_common = np.roll(codes.after_first - codes.starts >= fewest, -1)

    # Beside a single value, any other takes the nearer side, unless that would tell a rare one.
    has_single = is_single | next_is_single
    is_halfway = has_single & lower_is_common & upper_is_common
    at_upper = ~is_halfway & next_is_single & (~is_single | (np.roll(sizes, -1) > sizes))
    at_lower = ~is_halfway & ~at_upper & (has_single | lower_is_common)

    # No range's width follows the few lowest or highest values.
    low, high = codes.values_at(ends.clip(fewest - 1, codes.count - fewest))
    widths = np.where(high > low, high - low, np.nan)
    room = np.where(is_halfway, upper - lower, np.fmin(widths, np.roll(widths, -1)))
    middles = cuts_between(lower, upper)
    steps = _round_steps(STEP_SHARE * room, are_dates)
    rounded = np.rint((middles + origins) / steps) * steps
    values = np.where(at_lower | at_upper, np.where(at_lower, lower, upper) + origins, rounded)

    bounds = _bounds(values - origins, at_upper, are_dates, codes)
    is_sound = np.isfinite(bounds) & (~has_single | ((lower <= bounds) & (bounds < upper)))
    values[~is_sound] = np.nan
    bounds = np.where(is_sound, bounds, middles)
    common = np.where(is_single & (sizes >= fewest), least, np.nan)
    places = np.arange(len(values)) - codes.each([some.start for some in codes.by_column])
    lenders = np.where(at_upper | (at_lower & has_single), places + at_upper, -1)
    for some in codes.by_column:
        inner = slice(some.start, some.stop - 1)
        yield Cuts(
            ~is_single[some],
            common[some],
            values[inner],
            ~at_upper[inner],
            lenders[inner],
            np.maximum.accumulate(bounds[inner]),
        )


def _ranks(ascending: Array) -> Array:
    """Return [4, code]: where each starts, its first value ends, its last starts, and it ends."""
    count = len(ascending)
    is_new = np.ones(count + 1, bool)
    is_new[1:-1] = ascending[1:] > greatest_equal(ascending[:-1])
    runs = is_new.nonzero()[0]
    chosen = np.arange(len(runs))
    if len(runs) > RANGES + 1:
        chosen = runs.searchsorted(np.arange(RANGES) * count // RANGES, "right") - 1
        is_spike = RANGES * (runs[chosen + 1] - runs[chosen]) >= count
        after_spikes = (chosen[is_spike] + 1).tolist()
        chosen = np.array(sorted({*chosen.tolist(), *after_spikes, len(runs) - 1}))
    return runs[np.array([chosen[:-1], chosen[:-1] + 1, chosen[1:] - 1, chosen[1:]])]


def _round_steps(least: Array, are_dates: Array) -> Array:
    """Round up to 1, 2 or 5 times a power of ten, or to a usual part of a day."""
    powers = 10 ** np.floor(np.log10(least))
    steps = powers * np.array([1, 2, 5, 10]).take(
        np.searchsorted([1, 2, 5], least / powers * (1 - 1e-9)), mode="clip"
    )
    parts = np.append(_PARTS_OF_A_DAY, 1).take(_PARTS_OF_A_DAY.searchsorted(least))
    return np.where(are_dates & (least < 1), parts, steps)


def _bounds(values: Array, is_excluded: Array, are_dates: Array, codes: _Codes) -> Array:
    """Move each cut just past the noise of its value, also as a float32 copy would hold it."""
    highest = greatest_equal(values)
    lowest = least_equal(values)
    stored = round_to_float32(values)
    # In any other column, that must not reach halfway to another value.
    is_float32 = codes.each([column.is_float32 for column in codes.columns])
    below, above = codes.around(lowest, highest)
    short = stored.clip(below / 2 + values / 2, above / 2 + values / 2)
    stored = np.where(is_float32, stored, short)
    numbers = np.where(is_excluded, just_under(np.fmin(lowest, stored)), np.fmax(highest, stored))
    dates = values + np.where(is_excluded, -_HALF_A_MILLISECOND, _HALF_A_MILLISECOND)
    return np.where(are_dates, dates, numbers)
