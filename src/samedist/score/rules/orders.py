"""Rules that one column is at most another, among numbers or among dates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import least_equal
from samedist.core.thresholds import ORDER_LEAST_RATIO, RULE_LEAST_SHARE
from samedist.count.expressions import Check
from samedist.score.rules.quantity import origin_days
from samedist.score.rules.real_rows import Sampled
from samedist.score.rules.rule import Claim, Rule, RuleKind, is_telling, most_exceptions, strongest

PROBED_ROWS = 64


@dataclass(frozen=True)
class Order(Claim):
    low: str
    high: str
    of_dates: bool

    @property
    def kind(self) -> RuleKind:
        return "order"


def orders(columns: list[Sampled], rows: int) -> Iterator[Rule]:
    """Yield the strongest orders. A column of two values is left to the combinations."""
    varied = [c for c in columns if c.is_quantity and _has_three_values(c.ascending)]
    for of_dates in (False, True):
        alike = [column for column in varied if column.is_date == of_dates]
        if len(alike) < 2:
            continue
        strengths = _strengths(alike, rows)
        for i, j in strongest(strengths):
            low, high = (alike[i], alike[j]) if strengths[i, j] else (alike[j], alike[i])
            check = Check(low.quantity.exceeds(high.quantity), (low.place, high.place))
            yield Rule(Order(low.name, high.name, of_dates), check)


def _has_three_values(ascending: Array) -> bool:
    if not len(ascending):
        return False
    return bool(
        ascending.searchsorted(ascending[0], "right") < ascending.searchsorted(ascending[-1])
    )


def _strengths(columns: list[Sampled], rows: int) -> Array:
    """Return [lower column, higher column]: the share that shuffling breaks, of each order."""
    strengths = np.zeros((len(columns),) * 2)
    values = np.array([column.absolute for column in columns])
    size = values.shape[1]
    present = ~np.isnan(values)
    lowest, highest = np.array([_bulk(column) for column in columns]).T
    for low, floor in enumerate(least_equal(values)):
        # Most pairs end at one of two cheap tests: they never overlap, or they often cross.
        crossings = (floor[:PROBED_ROWS] > values[:, :PROBED_ROWS]).sum(axis=1)
        is_open = (highest[low] > lowest) & (crossings <= PROBED_ROWS // 12)
        is_open[low] = False
        rolled = np.roll(floor, size // 2)
        for high in np.flatnonzero(is_open).tolist():
            applicable = np.count_nonzero(present[low] & present[high])
            exceptions = np.count_nonzero(floor > values[high])
            if exceptions > most_exceptions(applicable):
                continue
            # Columns that are empty in each other's rows have no order.
            share = applicable / (np.count_nonzero(~np.isnan(rolled) & present[high]) or 1)
            shuffled = np.count_nonzero(rolled > values[high]) / size * np.minimum(1, share)
            is_equal = np.count_nonzero(values[low] < values[high]) <= most_exceptions(applicable)
            if is_telling(shuffled, exceptions / size, rows, ORDER_LEAST_RATIO) and not is_equal:
                strengths[low, high] = shuffled
    return strengths


def _bulk(column: Sampled) -> Array:
    """Return its range, less the tails that are too thin to make an order telling."""
    tail = int(len(column.ascending) * RULE_LEAST_SHARE / 2)
    return column.ascending[[tail, -1 - tail]] + origin_days(column.column)
