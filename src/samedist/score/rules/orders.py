"""Rules that one column is at most another, among numbers or among dates.

Beside a column of whole days, only the day of a timestamp counts: a letter is not late on the day
that it is due.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import least_equal
from samedist.core.thresholds import ORDER_LEAST_RATIO, RULE_LEAST_SHARE
from samedist.count.expressions import Check
from samedist.score.rules.quantity import origin_days
from samedist.score.rules.real_rows import Sampled, evaluated
from samedist.score.rules.rule import Claim, Rule, is_telling, most_exceptions, strongest

PROBED_ROWS = 64


@dataclass(frozen=True)
class Order(Claim):
    low: str
    high: str
    of_dates: bool
    by_day: bool = False  # `low` has times of day, and may be on the day that `high` gives
    kind = "order"


def orders(columns: list[Sampled], rows: int) -> Iterator[Rule]:
    """Yield the strongest orders. A column of two values is left to the combinations."""
    varied = [c for c in columns if c.is_quantity and _has_three_values(c.ascending)]
    for of_dates in (False, True):
        alike = [column for column in varied if column.is_date == of_dates]
        if len(alike) < 2:
            continue
        is_day = np.array([of_dates and _is_whole_days(column) for column in alike])
        by_day = ~is_day[:, None] & is_day
        strengths = _strengths(alike, by_day, rows)
        for pair in strongest(strengths):
            # Both hold where one column is the other's day.
            for i, j in (pair, pair[::-1]):
                if strengths[i, j]:
                    yield _rule(alike[i], alike[j], bool(by_day[i, j]))


def _rule(low: Sampled, high: Sampled, by_day: bool) -> Rule:
    """Make an order. It is of instants, unless some that are late are on the very day."""
    both = [low, high]
    breaks = low.quantity.exceeds(high.quantity)
    if by_day:
        breaks_by_day = low.quantity.day().exceeds(high.quantity)
        by_day = bool((evaluated(breaks, both) > evaluated(breaks_by_day, both)).any())
        breaks = breaks_by_day if by_day else breaks
    claim = Order(low.name, high.name, low.is_date, by_day)
    return Rule(claim, Check(breaks, (low.place, high.place)))


def _is_whole_days(column: Sampled) -> bool:
    has_time = evaluated(column.quantity.differs_from(column.quantity.day()), [column])
    return int(has_time.sum()) <= most_exceptions(len(column.ascending))


def _has_three_values(ascending: Array) -> bool:
    if not len(ascending):
        return False
    return bool(
        ascending.searchsorted(ascending[0], "right") < ascending.searchsorted(ascending[-1])
    )


def _strengths(columns: list[Sampled], by_day: Array, rows: int) -> Array:
    """Return [lower column, higher column]: the share that shuffling breaks, of each order."""
    strengths = np.zeros((len(columns),) * 2)
    values = np.array([column.absolute for column in columns])
    size = values.shape[1]
    probed = values[:, :PROBED_ROWS].copy()
    present = ~np.isnan(values)
    lowest, highest = np.array([_bulk(column) for column in columns]).T
    for low, lower, may_be_high in _floors(columns, values, by_day):
        # Most pairs end at one of two cheap tests: they never overlap, or they often cross.
        crossings = (least_equal(lower[:PROBED_ROWS]) > probed).sum(axis=1, dtype=np.uint8)
        is_open = may_be_high & (highest[low] > lowest) & (crossings <= PROBED_ROWS // 12)
        is_open[low] = False
        if not is_open.any():
            continue
        floor = least_equal(lower)
        rolled = np.roll(floor, size // 2)
        for high in np.flatnonzero(is_open).tolist():
            applicable = np.count_nonzero(present[low] & present[high])
            most = most_exceptions(applicable)
            exceptions = np.count_nonzero(floor > values[high])
            if exceptions > most:
                continue
            # Columns that are empty in each other's rows have no order.
            share = applicable / (np.count_nonzero(~np.isnan(rolled) & present[high]) or 1)
            shuffled = np.count_nonzero(rolled > values[high]) / size * np.minimum(1, share)
            is_equal = (
                not by_day[low, high] and np.count_nonzero(values[low] < values[high]) <= most
            )
            if is_telling(shuffled, exceptions / size, rows, ORDER_LEAST_RATIO) and not is_equal:
                strengths[low, high] = shuffled
    return strengths


def _floors(
    columns: list[Sampled], values: Array, by_day: Array
) -> Iterator[tuple[int, Array, Array]]:
    """Yield each column with the least that a higher one may be, and which ones that is for."""
    for low, column in enumerate(columns):
        yield low, values[low], ~by_day[low]
        if by_day[low].any():
            yield low, evaluated(column.quantity.day().value, [column]), by_day[low]


def _bulk(column: Sampled) -> Array:
    """Return its range, less the tails that are too thin to make an order telling."""
    tail = int(len(column.ascending) * RULE_LEAST_SHARE / 2)
    return column.ascending[[tail, -1 - tail]] + origin_days(column.column)
