"""Floating-point noise is no difference: 0.1 + 0.2 equals 0.3, and 1/3 equals it at 15 digits."""

import numpy as np

from samedist.core.arrays import Array

RELATIVE_NOISE = 1e-12
# So that two different integers are never equal, however large.
LARGEST_NOISE = 0.25


def slack(values: Array) -> Array:
    """Return how far from each value another may lie and still equal it.

    Both bounds rise with it.
    """
    return np.minimum(np.abs(values, dtype=np.float64) * RELATIVE_NOISE, LARGEST_NOISE)


def least_equal(values: Array) -> Array:
    return values - slack(values)


def greatest_equal(values: Array) -> Array:
    return values + slack(values)


def just_under(values: Array | float) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.nextafter(values, -np.inf))


def round_to_float32(values: Array) -> Array:
    """Round to the nearest float32, but leave alone what would overflow."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return np.where(np.isinf(rounded), values, rounded)


def without_noise(value: float, is_float32: bool) -> float:
    """Drop the digits that are noise."""
    if value.is_integer():
        return value + 0.0
    return float(str(np.float32(value)) if is_float32 else f"{value:.14g}")
