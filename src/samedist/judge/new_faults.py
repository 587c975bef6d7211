"""Tells the faults of few rows that an earlier release did not have. A distance misses those.

A result keeps one run, share and combination for each column, so a fault is new only if it is
clear, and twice the widest that the release had.
"""

from collections.abc import Callable, Iterator

import numpy as np

from samedist.code.grids.shares import TAIL_TESTS, is_doubled
from samedist.core import thresholds
from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.judge.noise import noise
from samedist.judge.rare import ORIGINAL_RUNS, beyond
from samedist.results.detail import FEWEST_ROWS
from samedist.results.metrics import GTest
from samedist.score import catalogue
from samedist.score.columns import units

LOST = "lost_share"
DOUBLED = "doubled_share"


def small_faults(values: dict[str, Array]) -> dict[str, Array]:
    """Measure each column's faults of few rows, with 0 for none."""

    def known(name: str) -> Array:
        return np.nan_to_num(values.get(name, np.zeros(values["m"].shape)))

    run = np.max([known(name) for name in ORIGINAL_RUNS], axis=0)
    ours = known("original_share")
    theirs = known("share")
    found = {
        LOST: np.where(run < FEWEST_ROWS, 0, run) / units(values)[0].clip(min=1),
        DOUBLED: np.abs(ours - theirs) * is_doubled(ours, theirs),
    }
    tests = _g_tests(values).values()
    return found | {name: known(name) for test in tests for name in (test.g, test.gap)}


def new_faults(
    values: dict[str, Array], before: Callable[[str], Array], scale: Array, tolerance: float
) -> Iterator[tuple[str, Array]]:
    """Mark the cells that have a new fault, by the measure of `small_faults` that shows it.

    G is multiplied by `scale`, so that a smaller release would have shown the fault too.
    """
    excused = 2 * np.maximum(before(LOST), before(DOUBLED))
    excused += tolerance / thresholds.RARE_TOLERANCE_DIVISOR
    tests = np.nan_to_num(values.get("labels", np.nan), nan=TAIL_TESTS) * values["m"].shape[1]
    clear = thresholds.CLEAR_SHARE_G + 2 * np.log(np.maximum(tests, 1))
    n, m = units(values)
    lost = values[LOST] * n
    g = g_of_table(lost, n - lost, 0 * m, m)
    yield LOST, beyond(values[LOST], excused) * g * scale > clear
    if "share_g" in values:
        # What is left beyond a doubling: chance takes a share to either side of that.
        excused = excused + np.minimum(values["share"], values["original_share"])
        yield DOUBLED, beyond(values[DOUBLED], excused) * values["share_g"] * scale > clear
    usual = noise(values | {"m": np.broadcast_to(before("m"), m.shape)})
    for name, test in _g_tests(values).items():
        earlier = np.maximum(before(test.g), thresholds.COMBINATION_LEAST_G)
        # Few combinations are tested, so any fault that showed may have hidden a larger one.
        was_right = (earlier < thresholds.COMBINATION_CLEAR_G) & (before(name) <= usual)
        g = beyond(values[test.gap], tolerance) * values[test.g] * scale
        yield test.gap, was_right & (g > 4 * earlier)  # which twice the gap gives


def _g_tests(values: dict[str, Array]) -> dict[str, GTest]:
    tests = {name: metric.g_test for name, metric in catalogue.metrics().items()}
    return {name: test for name, test in tests.items() if test and test.g in values}
