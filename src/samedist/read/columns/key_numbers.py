"""Tells numbers that may be keys from measurements, by their shape. All arrays are ascending."""

import numpy as np

from samedist.code.grids.grid import runs
from samedist.core.arrays import Array
from samedist.read.columns.keys import MANY_ROWS, MOSTLY_DISTINCT, SEVERAL

# Numbers that are issued to people have at least nine digits.
LEAST_ISSUED = 1e8
# Smaller numbers that repeat are a measurement, unless their rows are alike.
LARGE = 1e5
_LONGEST = 1e40
# Evenly spread numbers stray this far from a line, as a share of them. A bell strays about 0.2.
_UNEVENNESS = 0.1
_KS_AT_1_PERCENT = 1.63


def are_whole(values: Array) -> bool:
    return bool(((np.abs(values) < _LONGEST) & (values == np.rint(values))).all())


def may_be_keys(values: Array) -> bool:
    """Tell whether a column's numbers leave open that they name rows or people."""
    if not are_whole(values):
        return False
    gaps, distinct = np.diff(values), runs(values)[0]
    ties, beside = len(values) - len(distinct), np.count_nonzero(gaps == _step(gaps))
    if len(distinct) <= MOSTLY_DISTINCT * len(values):
        is_scattered = 10 * beside <= len(distinct) and np.median(distinct) >= LARGE
        is_issued = _are_long(distinct) or (is_scattered and _are_even(distinct))
        return bool(len(distinct) >= SEVERAL and is_issued)
    # Among measurements, half as many are equal to the next as are one step from it.
    if ties >= 3 and beside / 6 <= ties <= 2 * beside:
        return False
    is_kept_unique = beside >= SEVERAL and ties < beside / 6
    return bool(is_kept_unique or _are_long(distinct) or _are_even(distinct))


def may_name_groups(distinct: Array) -> bool:
    """Tell whether the numbers that repeat in a column were given out as keys are."""
    if not are_whole(distinct):
        return False
    is_counted = 2 * np.count_nonzero(np.diff(distinct) == 1) >= len(distinct)
    return bool(is_counted or _are_long(distinct) or _are_even(distinct))


def may_be_index(values: Array) -> bool:
    """Tell whether numbers may be a frame's index, which repeats once frames are joined."""
    if not are_whole(values):
        return False
    distinct = runs(values)[0]
    starts_low = 0 <= distinct[0] <= distinct[-1] / SEVERAL
    return may_be_keys(values) or (starts_low and may_name_groups(distinct))


def may_be_issued(values: Array) -> bool:
    """Tell whether numbers look like those issued to people, whatever their column's name.

    They are distinct integers of 9 to 19 digits, spread over all that have so many.
    """
    low, high = values[[len(values) // 8, -1]].tolist()
    if len(values) < MANY_ROWS or not LEAST_ISSUED <= high < 1e19:
        return False
    least = 10 ** int(np.log10(high))
    is_spread = low >= least / 2 and high - low > 3 * least and values[-len(values) // 8] > high / 2
    is_distinct = np.count_nonzero(np.diff(values)) > MOSTLY_DISTINCT * len(values)
    return bool(is_spread and is_distinct and are_whole(values))


def _are_long(values: Array) -> bool:
    """Tell whether nearly all have one length, of nine digits or more, as phone numbers do."""
    low, high = values[[len(values) // SEVERAL, -1 - len(values) // SEVERAL]].tolist()
    return bool(low >= LEAST_ISSUED and int(np.log10(low)) == int(np.log10(high)))


def _are_even(distinct: Array) -> bool:
    """Tell whether they fill their range, with no tail. A few at each end do not count."""
    strays = len(distinct) // 200
    inner = distinct[strays : len(distinct) - strays]
    gap = np.abs(inner - np.linspace(inner[0], inner[-1], len(inner))).max()
    allowed = max(_UNEVENNESS, _KS_AT_1_PERCENT / np.sqrt(len(inner)))
    return bool(gap <= allowed * (inner[-1] - inner[0]))


def _step(gaps: Array) -> int:
    return max(1, int(np.gcd.reduce(gaps[gaps < 2.0**53].astype(np.int64))))
