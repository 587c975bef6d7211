"""Where a column's values are counted for its plots: at round numbers, and around common values.

Plot edges come from the bulk of the original, never from its few lowest or highest values. They
read it only through values at given ranks and counts at given bounds.

A wide table's columns share a few sets of edges, so what follows from one set is cached.
"""

import math
from bisect import bisect_left, bisect_right
from functools import lru_cache
from operator import sub
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import just_under, round_to_float32, slack, without_noise
from samedist.results.detail import Scale

FEWEST_BINS = 3
MOST_BINS = 24
ROWS_PER_BIN = 20
# A column is drawn value by value when this many common values hold most of its rows.
FEW_VALUES = 16
FEW_VALUES_SHARE = 0.85
# In any other column, a value with this share of the rows has a bin of its own.
SPIKE_SHARE = 0.1
DAY_MILLISECONDS = 86_400_000

_CACHED_EDGE_SETS = 512
_ROUND_STEPS = [
    float(f"{digit}e{exponent}") for exponent in range(-300, 308) for digit in (1, 2, 5)
]
_LOG_LADDERS = ((10, 15, 20, 30, 50, 70), (10, 20, 50), (10, 30), (10,))
_SECONDS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_DAY_STEPS = (*(seconds / 86_400 for seconds in _SECONDS), 1, 2, 7, 14)
_MONTH_DAYS = 30.4375


class PlotEdges(NamedTuple):
    """Ascending edges. Each closes a bin that holds its value, unless it is in `excluded`."""

    values: tuple[float, ...]  # dates are days since 1970
    excluded: tuple[int, ...]
    scale: Scale
    precision: float  # what the medians of its trees are rounded to; NaN if none are shown


NO_EDGES = PlotEdges((), (), "values", math.nan)


class PlottedColumn(NamedTuple):
    """A column of the original, of numbers or dates."""

    values: int  # how many it has
    is_float32: bool
    origin_days: float | None  # where a date column's 0 lies
    fewest_rows: int

    def shown(self, values: Array) -> list[float]:
        return (values if self.origin_days is None else as_days(values, self.origin_days)).tolist()


def as_days(values: Array, origin_days: Array | float) -> Array:
    """Convert to days since 1970. Rounding to milliseconds leaves no trace of the earliest row."""
    return np.rint((values + origin_days) * DAY_MILLISECONDS) / DAY_MILLISECONDS


@lru_cache(_CACHED_EDGE_SETS)
def bounds_of(edges: PlotEdges, as_float32: bool, origin_days: float | None) -> Array:
    """Return the bounds to count up to, so that a value within noise of an edge is on it."""
    values = np.array(edges.values)
    excluded = list(edges.excluded)
    if origin_days is None:
        values = round_to_float32(values) if as_float32 else values
        noise = slack(values)
    else:
        values = values - origin_days
        noise = np.full(len(values), 0.5 / DAY_MILLISECONDS)
    bounds = values + noise
    bounds[excluded] = just_under((values - noise)[excluded])
    bounds = np.maximum.accumulate(bounds)
    bounds.flags.writeable = False
    return bounds


def plot_edges_of(
    column: PlottedColumn, probes: list[float], common: dict[float, int]
) -> PlotEdges:
    """Choose a column's edges.

    `probes` are its finite values at the distinct `probed_ranks`, and `common` has the rows of
    each of its `CommonValues`.
    """
    commonest = sorted(common, key=common.__getitem__, reverse=True)[:FEW_VALUES]
    if len(commonest) > 1 and sum(map(common.__getitem__, commonest)) >= FEW_VALUES_SHARE * (
        column.values - 2
    ):
        return _around(tuple(sorted(commonest)), NO_EDGES)
    spikes = tuple(value for value in commonest if common[value] >= SPIKE_SHARE * column.values)
    if spikes:
        probes = [probe for probe in probes if tidy(column, probe) not in spikes]
    bins = min(MOST_BINS, max(FEWEST_BINS, column.values // ROWS_PER_BIN))
    even = _even(probes, bins, column.origin_days is not None) if probes else NO_EDGES
    return _around(spikes, even) if spikes else even


def round_step(least: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    return _ROUND_STEPS[bisect_left(_ROUND_STEPS, least * (1 - 1e-6), hi=len(_ROUND_STEPS) - 1)]


def probed_ranks(counts: Array, fewest: Array) -> Array:
    """Return [column, probe], ascending."""
    shares = [0, 0.01, *np.arange(1, MOST_BINS) / MOST_BINS, 0.99, 1]
    ranks = np.rint(np.array(shares) * (counts[:, None] - 1)).astype(np.int64)
    return ranks.clip(fewest - 1, counts[:, None] - fewest)


class CommonValues:
    """The search for one column's common values. All columns take its rounds together."""

    def __init__(self, column: PlottedColumn) -> None:
        self._column = column
        self._values: tuple[float, ...] = ()
        # Of each common value, but for the lowest and the highest row, which may be anywhere.
        self.rows: dict[float, int] = {}

    def bounds_with(self, probes: list[float]) -> Array:
        """Add some of the column's values, and return the bounds that frame all found so far."""
        column = self._column
        added = (tidy(column, probe) for probe in set(probes) if math.isfinite(probe))
        self._values = tuple(sorted({*self._values, *added}))
        return bounds_of(_around(self._values, NO_EDGES), column.is_float32, column.origin_days)

    def next_ranks(self, counts: list[int]) -> list[int]:
        """Take the counts at those bounds, and return the ranks where rarer values may lie."""
        last = self._column.values - 1
        fewest = self._column.fewest_rows
        ends = [1, *[count or 1 if count <= last else last for count in counts], last]
        rows = list(map(sub, ends[2::2], ends[1::2]))
        by_value = zip(self._values, rows, strict=True)
        self.rows = {value: size for value, size in by_value if size >= fewest}
        if 2 * sum(rows) <= last:
            return []
        gaps = zip(ends[::2], ends[1::2], strict=True)
        middles = [(start + stop) // 2 for start, stop in gaps if stop - start >= fewest]
        return [min(max(rank, fewest - 1), last + 1 - fewest) for rank in middles]


def tidy(column: PlottedColumn, value: float) -> float:
    """Drop the digits that are noise."""
    if column.origin_days is not None:
        return value + 0.0
    return without_noise(value, column.is_float32)


@lru_cache(_CACHED_EDGE_SETS)
def _around(spikes: tuple[float, ...], others: PlotEdges) -> PlotEdges:
    """Add edges that give each spike a bin to itself."""
    edges = {(value, k not in others.excluded) for k, value in enumerate(others.values)}
    ordered = sorted(edges | {(value, included) for value in spikes for included in (False, True)})
    excluded = tuple(k for k, (_, included) in enumerate(ordered) if not included)
    return others._replace(values=tuple(value for value, _ in ordered), excluded=excluded)


def _even(probes: list[float], bins: int, of_dates: bool) -> PlotEdges:
    """Return edges at steps of one size, or of one ratio, over all but the far tails."""
    tail = len(probes) // 7
    inner_low = probes[tail]
    middle = probes[len(probes) // 2]
    inner_high = probes[-1 - tail]
    is_skewed = not of_dates and probes[0] > 0 and inner_high > max(30 * inner_low, 5 * middle)
    reach = 3 * (inner_high / 2 - inner_low / 2)
    start = inner_low - reach
    stop = inner_high + reach
    if is_skewed:
        start = inner_low / 1000
        stop = inner_high * 1000
    near = probes[bisect_left(probes, start) : bisect_right(probes, stop)]
    low = near[0]
    high = near[-1]
    if low == high:
        return NO_EDGES
    if is_skewed:
        return _logarithmic(low, high, bins)
    least = max(high / bins - low / bins, -low * 1e-14, high * 1e-14)
    finest = 1.0 if all(map(float.is_integer, near)) else 0.0
    if of_dates:
        return _calendar(low, high, max(least, finest))
    step = round_step(max(least / 1.4, finest))  # the nearest round step, rather than the next
    return _multiples(math.floor(low / step), math.floor(high / step), step)


@lru_cache(_CACHED_EDGE_SETS)
def _multiples(first: int, last: int, step: float) -> PlotEdges:
    per_unit = round_step(1 / step)
    values = (k * step if step >= 1 else k / per_unit for k in range(first, last + 1))
    return PlotEdges(tuple(filter(math.isfinite, values)), (), "linear", round_step(step / 5))


def _logarithmic(low: float, high: float, bins: int) -> PlotEdges:
    first = math.floor(math.log10(low))
    last = math.floor(math.log10(high))
    decades = math.log10(high) - math.log10(low)
    ladder = next((rungs for rungs in _LOG_LADDERS if len(rungs) * decades <= 1.3 * bins), (10,))
    exponents = range(first, last + 1, max(1, math.ceil(decades / bins)))
    values = [float(f"{digits}e{exponent - 1}") for exponent in exponents for digits in ladder]
    return PlotEdges(tuple(v for v in values if low <= v <= high), (), "log", round_step(low / 10))


def _calendar(low: float, high: float, least: float) -> PlotEdges:
    if least <= _DAY_STEPS[-1]:
        step = next(size for size in _DAY_STEPS if size >= least * (1 - 1e-6))
        values = np.arange(math.floor(low / step), math.floor(high / step) + 1) * step
        values = as_days(values, 0)
        precision = min(step, 1.0)
    else:
        wanted = least / _MONTH_DAYS / 1.2
        months = next((n for n in (1, 2, 3, 6) if n >= wanted), 0)
        months = months or 12 * round(round_step(max(1, wanted / 12)))
        since_year_zero = [day / _MONTH_DAYS + 12 * 1970 for day in (low, high)]
        first, last = (math.floor(month / months) for month in since_year_zero)
        starts = (np.arange(first, last + 2) * months - 12 * 1970).astype("datetime64[M]")
        values = starts.astype("datetime64[D]").astype(float)
        precision = 5.0 * months
    # A day, a month or a year begins at its edge.
    return PlotEdges(tuple(values.tolist()), tuple(range(len(values))), "linear", precision)
