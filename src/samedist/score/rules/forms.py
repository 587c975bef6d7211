"""Rules of one column: it is never negative, or it moves in steps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from samedist.code.grids.grid import runs
from samedist.core.arrays import Array
from samedist.core.thresholds import (
    FINE_STEP,
    MOST_FINE_STEPS,
    RULE_LEAST_ROWS,
    SIGN_EXCEPTIONS,
    STEP_LEAST_ODDS,
)
from samedist.count.expressions import FLOAT32_NOISE, ZERO, Check, Op, cell
from samedist.results.detail import FEWEST_ROWS
from samedist.score.rules.quantity import Quantity
from samedist.score.rules.real_rows import Sampled, evaluated
from samedist.score.rules.rule import Claim, Rule, most_exceptions

# These steps are so usual that they need no evidence but that the values keep them.
USUAL_STEPS = (100, 10, 5, 1)
DECIMAL_SCALES = tuple(10**decimals for decimals in range(7))
# Times one of these, a column's values are whole. The last two serve parts such as 1/3 and 1/60.
SCALES = np.array([*DECIMAL_SCALES, 60, 25_200])
# A step is the greatest common divisor of a block of values. Few blocks have a dirty one.
BLOCK_VALUES = 16
PROBED_VALUES = 256
# A scale or a step is dropped if this share of the probed values are off it.
MOST_OFF = 1 / 8


@dataclass(frozen=True)
class NeverNegative(Claim):
    column: str
    kind = "sign"


@dataclass(frozen=True)
class InSteps(Claim):
    column: str
    step: Fraction  # in days, for dates
    of_dates: bool
    kind = "form"

    def nearest(self, numbers: Array) -> Array:
        """Round numbers to the step. Dividing last gives 0.15, and not 0.15000000000000002."""
        return (
            np.rint(numbers / float(self.step)) * self.step.numerator / self.step.denominator + 0.0
        )


def forms(columns: list[Sampled]) -> Iterator[Rule]:
    """Yield each column's rules of sign and of form."""
    for column in (column for column in columns if column.is_quantity):
        values = column.ascending
        most = most_exceptions(len(values), SIGN_EXCEPTIONS)
        if not column.is_date and len(values) >= RULE_LEAST_ROWS and values[most] >= 0:
            check = Check(ZERO.apply(Op.GREATER, cell(column.place)), (column.place,))
            yield Rule(NeverNegative(column.name), check)
        if rule := _in_steps(column):
            yield rule


def _in_steps(column: Sampled) -> Rule | None:
    """Find the largest step. Zeros are no evidence, as they are a multiple of any."""
    values = column.absolute[np.abs(column.absolute) > 0]
    if len(values) < RULE_LEAST_ROWS:
        return None
    for step in [Fraction(1)] if column.is_date else _steps(values[:PROBED_VALUES], column):
        nearest = (column.quantity.value / float(step)).apply(Op.ROUND) * float(step)
        breaks = column.quantity.differs_from(Quantity(nearest))
        if np.count_nonzero(evaluated(breaks, [column])) <= most_exceptions(len(values)):
            return Rule(InSteps(column.name, step, column.is_date), Check(breaks, (column.place,)))
    return None


def _steps(values: Array, column: Sampled) -> Iterator[Fraction]:
    """Yield the steps that most of some values keep, the largest first."""
    scaled = np.abs(values) * SCALES[:, None]
    rounded = np.rint(scaled)
    off = (np.abs(scaled - rounded) > np.minimum(scaled * FLOAT32_NOISE, 0.01)).sum(axis=1)
    best = int(off.argmin())
    if off[best] > MOST_OFF * len(values):
        return
    scale = int(SCALES[best])
    whole = np.where(rounded[best] < 2**53, rounded[best], 0).astype(np.int64)
    usual = {step * scale for step in USUAL_STEPS}
    found = np.gcd.reduceat(whole, np.arange(0, len(whole), BLOCK_VALUES)).tolist()
    divisors = np.array(sorted({*found, *usual} - {0}, reverse=True))
    is_kept = (whole % divisors[:, None] > 0).sum(axis=1) <= MOST_OFF * len(whole)
    for divisor in divisors[is_kept].tolist():
        step = Fraction(divisor, scale)
        if divisor in usual or _is_meant(step, divisor, column):
            yield step


def _is_meant(step: Fraction, divisor: int, column: Sampled) -> bool:
    """Tell whether a step says more than how the numbers were stored, or than chance.

    `divisor` is the step in units of the column's last digit.
    """
    if step.numerator == 1 and step.denominator in DECIMAL_SCALES:  # only how it was printed
        return False
    values = column.ascending[np.abs(column.ascending) > 0]
    is_binary = (step.numerator * step.denominator).bit_count() == 1
    if is_binary and step <= FLOAT32_NOISE * np.median(np.abs(values)):  # all that float32 holds
        return False
    quartiles = values[[len(values) // 4, 3 * len(values) // 4]]
    if step < FINE_STEP and np.ptp(quartiles) > MOST_FINE_STEPS * step:
        return False
    counts = np.diff(runs(values)[1], prepend=0)
    # Among a few values the step may be one of them, so then only those count that may be told.
    distinct = len(counts) if len(counts) >= FEWEST_ROWS else np.sum(counts >= column.fewest_rows)
    return bool((distinct - 1) * math.log(max(divisor, 2)) >= math.log(STEP_LEAST_ODDS))
