"""The tests beside the distance's, which see what few rows show.

docs/reference/metrics.md defines them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.code.grids.shares import TAIL_TESTS, is_doubled
from samedist.core.arrays import TOLERANCE, Array
from samedist.core.thresholds import RARE_TOLERANCE_DIVISOR, SECONDARY_ALPHA_DIVISOR
from samedist.score import catalogue
from samedist.score.columns import LABEL_RUNS, RANGE_RUNS, compact, units

SHARE = "share"
ORIGINAL_RUNS = ("below_candidate", "above_candidate", "lost_label")
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


class Tested(NamedTuple):
    name: str  # of a run, of a metric, or `SHARE`
    cells: tuple[Array, Array]
    p: Array  # corrected for all that could have been picked in its place


def g_tests(values: dict[str, Array], tolerance: float) -> Iterator[Tested]:
    """Test each column's share, and what its metrics picked, each by its own variance."""
    if cells := _filled(values, "share_g"):
        ours = values["original_share"][cells]
        theirs = values["share"][cells]
        gaps = np.abs(ours - theirs)
        counts = is_doubled(ours, theirs) & (gaps > tolerance / RARE_TOLERANCE_DIVISOR + TOLERANCE)
        g = np.where(counts, 1, beyond(gaps, tolerance)) * values["share_g"][cells]
        labels = values["labels"][cells] if "labels" in values else np.nan
        # One more is the test of the empty cells.
        yield Tested(SHARE, cells, _p_value(g, np.nan_to_num(labels, nan=TAIL_TESTS) + 1))
    for metric in catalogue.metrics().values():
        if (test := metric.g_test) and (cells := _filled(values, test.g)):
            g = beyond(values[test.gap][cells], tolerance) * values[test.g][cells]
            yield Tested(metric.name, cells, _p_value(g, test.tests(values[test.g].shape[1])))


def _filled(values: dict[str, Array], name: str) -> tuple[Array, Array] | None:
    """Return the cells in which a field is above 0, if there are any."""
    if name in values and (compact(values[name]) > 0).any():
        return where(values[name] > 0)
    return None


def beyond(gaps: Array, tolerance: Array | float) -> Array:
    """Return the part of G that is left when the tolerance is taken off the gap."""
    return (1 - tolerance / np.maximum(gaps, tolerance).clip(min=TOLERANCE)) ** 2


def _p_value(g: Array, tests: Array | int) -> Array:
    """Apply Chernoff's bound, which holds for the smallest counts too, and Bonferroni's."""
    return np.minimum(2 * SECONDARY_ALPHA_DIVISOR * tests * np.exp(-g / 2), 1)


def run_tests(values: dict[str, Array], tolerance: float) -> Iterator[Tested]:
    """Test each kind of run, in the cells where it could matter."""
    for name in (name for name in RANGE_RUNS + LABEL_RUNS if name in values):
        n, m = map(compact, units(values))
        is_long = compact(values[name]) >= _shortest_run(n if name in ORIGINAL_RUNS else m, n + m)
        if not is_long.any():
            continue
        cells = where(np.broadcast_to(is_long, values[name].shape))
        k, n, m = (at(field, cells) for field in (values[name], n, m))
        size = n if name in ORIGINAL_RUNS else m
        possible = values["labels"][cells] if name in LABEL_RUNS else len(RANGE_RUNS)
        factor = np.broadcast_to(SECONDARY_ALPHA_DIVISOR * possible, k.shape)
        # The product's last term is its smallest, which bounds it without a logarithm.
        with np.errstate(all="ignore"):
            matters = factor * ((size - k + 1) / (n + m - k + 1)) ** k < 1
        matters &= (k <= size) & (k > size * tolerance / RARE_TOLERANCE_DIVISOR)
        k, size, total = (counts[matters] for counts in (k, size, n + m))
        logs = _log_factorial(size) - _log_factorial(size - k)
        logs -= _log_factorial(total) - _log_factorial(total - k)
        chances = np.exp(logs) * factor[matters]
        yield Tested(name, (cells[0][matters], cells[1][matters]), chances)


def idle_runs(values: dict[str, Array], name: str, longest: int, alpha: float) -> Array:
    """Mark the runs up to a length whose corrected chance is surely over alpha."""
    n, m = map(compact, units(values))
    size = n if name in ORIGINAL_RUNS else m
    possible = values["labels"] if name in LABEL_RUNS else len(RANGE_RUNS)

    def is_idle(k: Array | int, size: Array, total: Array, possible: Array | int) -> Array:
        with np.errstate(all="ignore"):
            share = (size - k + 1) / (total - k + 1)
            return SECONDARY_ALPHA_DIVISOR * share**k * possible > alpha

    is_short = values[name] <= longest
    least = np.fmin.reduce(size, axis=None, initial=np.inf)
    most = np.fmax.reduce(n + m, axis=None, initial=1)
    # If the least likely of them is idle, no cell needs a power of its own.
    if least >= longest and is_idle(longest, least, most, 1):
        return is_short
    return is_short & is_idle(values[name], size, n + m, possible)


def _log_factorial(counts: Array) -> Array:
    """Look up log(k!), or use Stirling's series, whose next term is then under 1e-15."""
    x = np.maximum(counts, len(_LOG_FACTORIALS))
    series = (
        (x + 0.5) * np.log(x) - x + math.log(2 * math.pi) / 2 + (1 / 12 - 1 / (360 * x * x)) / x
    )
    return np.where(counts < x, _LOG_FACTORIALS.take(counts.astype(np.intp), mode="clip"), series)


def _shortest_run(size: Array, total: Array) -> float:
    """Return a length under which no run has a corrected chance below 1, in any cell."""
    least = np.fmin.reduce(size, axis=None, initial=np.inf)
    most = np.fmax.reduce(total, axis=None, initial=1)
    length = 0
    chance = 2.0 * SECONDARY_ALPHA_DIVISOR  # there are at least two possible runs
    while chance >= 1 and length < least:
        chance *= (least - length) / (most - length)
        length += 1
    return max(length, 1)


def where(flags: Array) -> tuple[Array, Array]:
    """Do the work of `np.nonzero`, which is far slower in two dimensions."""
    return np.divmod(np.flatnonzero(flags), flags.shape[1])


def at(values: Array, cells: tuple[Array, Array]) -> Array:
    """Return some cells of a field, which may be `compact`."""
    rows, columns = cells
    return values[0].take(columns) if len(values) == 1 else values[rows, columns]
