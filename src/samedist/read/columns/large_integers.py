"""Keeps integers apart where float64 cannot: past 2^53.

The original's are moved to floats that are at least two steps apart. A candidate's gets the float
of its equal, or else one strictly between its neighbours'. So order and equality are exact, and
each value is near its true one.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array
from samedist.read.columns.cells import is_text

LEAST = 2.0**53
# Under this, what rounding to a float leaves over is itself a float.
BEYOND = 2.0**106
_LEAST_STEP = int(np.float64(LEAST).view(np.int64))
_ZERO_FRACTION = re.compile(r"[.,](0{1,2}|0{4,})(?!\d)")


@dataclass(frozen=True, eq=False)
class _Side:
    """The original's large numbers of one sign, by magnitude."""

    exact: Array  # complex, which sorts by the nearest float and then by what is left over
    steps: Array  # the bits of the float that each becomes

    @classmethod
    def of(cls, magnitudes: Array) -> "_Side":
        exact = np.unique(magnitudes)
        spacing = 2 * np.arange(len(exact))
        wanted = np.maximum(_steps(exact), _LEAST_STEP + 1)
        return cls(exact, np.maximum.accumulate(wanted - spacing) + spacing)

    def place(self, magnitudes: Array) -> Array:
        if not len(self.exact):
            return magnitudes.real
        above = self.exact.searchsorted(magnitudes)
        bounds = np.concatenate([[_LEAST_STEP - 1], self.steps, [np.iinfo(np.int64).max]])
        between = np.clip(_steps(magnitudes), bounds[above] + 1, bounds[above + 1] - 1)
        is_equal = self.exact.take(above, mode="clip") == magnitudes
        return np.where(is_equal, bounds[above + 1], between).view(np.float64)

    @property
    def is_unmoved(self) -> bool:
        return not self.exact.imag.any() and bool((self.steps == _steps(self.exact)).all())


@dataclass(frozen=True, eq=False)
class LargeIntegers:
    negative: _Side
    positive: _Side

    @classmethod
    def of(cls, cells: pa.ChunkedArray, values: Array) -> "LargeIntegers | None":
        """Return the original's large integers, or None if the column has none."""
        if values.dtype != np.float64 or not _reaches(values):
            return None
        rows, exact = _large(cells, values)
        if not len(rows):
            return None
        return cls(_Side.of(-exact[exact.real < 0]), _Side.of(exact[exact.real > 0]))

    @property
    def leaves_floats_alone(self) -> bool:
        return self.negative.is_unmoved and self.positive.is_unmoved

    def encode(self, cells: pa.ChunkedArray, values: Array) -> Array:
        if values.dtype != np.float64:  # the original is rounded to meet float32
            return values
        rows, exact = _large(cells, values)
        placed = values.copy()
        is_negative = exact.real < 0
        placed[rows[is_negative]] = -self.negative.place(-exact[is_negative])
        placed[rows[~is_negative]] = self.positive.place(exact[~is_negative])
        return placed


def _reaches(values: Array) -> bool:
    return bool(np.fmax.reduce(values) >= LEAST or np.fmin.reduce(values) <= -LEAST)


def _steps(exact: Array) -> Array:
    return np.ascontiguousarray(exact.real).view(np.int64)


def _large(cells: pa.ChunkedArray, values: Array) -> tuple[Array, Array]:
    """Return the rows of large numbers, and those as the nearest float plus i times the rest."""
    rows = np.flatnonzero((np.abs(values) >= LEAST) & (np.abs(values) < BEYOND))
    nearest = values[rows]
    if pa.types.is_floating(cells.type) or not len(rows):
        return rows, nearest + 0j
    return rows, nearest + 1j * _left_over(cells.take(rows), nearest)


def _left_over(cells: pa.ChunkedArray, nearest: Array) -> Array:
    try:
        integers = (cells.cast(pa.int64()) if is_text(cells) else cells).to_numpy()
    except pa.ArrowInvalid:
        texts = zip(cells.to_pylist(), nearest.tolist(), strict=True)
        return np.array([_left_over_of_text(text, near) for text, near in texts], float)
    # Each half is exact as a float, and so is each step of the sum.
    return ((integers >> 32) * 2.0**32 - nearest) + (integers & 0xFFFFFFFF).astype(float)


def _left_over_of_text(text: str, nearest: float) -> int:
    """Return what rounding left over: 0 with an exponent or a fraction, which a float wrote."""
    if re.search(r"\d\.?[eE][+-]?\d", text):
        return 0
    digits = re.sub(r"\D", "", _ZERO_FRACTION.sub("", text)).lstrip("0")[:40]
    for spelled in (digits, digits[:-3] if digits.endswith("000") else ""):  # 1.000 or 1,000
        if spelled and float(spelled) == abs(nearest):
            return (int(spelled) if nearest > 0 else -int(spelled)) - int(nearest)
    return 0
