"""Rules that one column is at most another, among numbers or among dates."""

from collections.abc import Iterator

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import least_equal
from samedist.count.expressions import Check
from samedist.score.rules.real_rows import Sampled
from samedist.score.rules.rule import LEAST_SHARE, Rule, is_telling, most_exceptions, strongest

PROBED_ROWS = 64
# Two columns whose tails merely overlap have a lower ratio.
LEAST_RATIO = 20


def orders(columns: list[Sampled], rows: int) -> Iterator[Rule]:
    # A column of two values is left to the combinations.
    varied = [c for c in columns if c.is_quantity and _has_three_values(c)]
    for of_dates in (False, True):
        alike = [column for column in varied if column.is_date == of_dates]
        if len(alike) < 2:
            continue
        for i, j in strongest(strengths := _strengths(alike, rows)):
            low, high = (alike[i], alike[j]) if strengths[i, j] else (alike[j], alike[i])
            breaks = low.quantity.exceeds(high.quantity)
            text, breach = ("is never before", "before") if of_dates else ("is at least", "below")
            yield Rule(
                "order",
                f"{high.name} {text} {low.name}",
                Check(breaks, (low.place, high.place)),
                f"{high.name} {breach} {low.name}",
            )


def _has_three_values(column: Sampled) -> bool:
    values = column.ascending
    return len(values) > 2 and values.searchsorted(values[0], "right") < values.searchsorted(
        values[-1]
    )


def _strengths(columns: list[Sampled], rows: int) -> Array:
    """Return [lower column, higher column]: the share that shuffling breaks, of each order."""
    strengths = np.zeros((len(columns),) * 2)
    values = np.array([column.absolute for column in columns])
    size, present = values.shape[1], ~np.isnan(values)
    lowest, highest = np.array([_bulk(column) for column in columns]).T
    for low, floor in enumerate(least_equal(values)):
        # Most pairs end at one of two cheap tests: they never overlap, or they often cross.
        crossings = (floor[:PROBED_ROWS] > values[:, :PROBED_ROWS]).sum(axis=1)
        is_open = (highest[low] > lowest) & (crossings <= PROBED_ROWS // 12)
        is_open[low], rolled = False, np.roll(floor, size // 2)
        for high in np.flatnonzero(is_open).tolist():
            applicable = np.count_nonzero(present[low] & present[high])
            exceptions = np.count_nonzero(floor > values[high])
            if exceptions > most_exceptions(applicable):
                continue
            # Columns that are empty in each other's rows have no order.
            share = applicable / (np.count_nonzero(~np.isnan(rolled) & present[high]) or 1)
            shuffled = np.count_nonzero(rolled > values[high]) / size * np.minimum(1, share)
            is_equal = np.count_nonzero(values[low] < values[high]) <= most_exceptions(applicable)
            if is_telling(shuffled, exceptions / size, rows, LEAST_RATIO) and not is_equal:
                strengths[low, high] = shuffled
    return strengths


def _bulk(column: Sampled) -> tuple[float, float]:
    """Return its range, less the tails that are too thin to make an order telling."""
    values = (
        np.sort(column.absolute)[: len(column.ascending)] if column.is_date else column.ascending
    )
    tail = int(len(values) * LEAST_SHARE / 2)
    return values[tail], values[-1 - tail]
