"""Computes expressions with NumPy, for many rows at once."""

from collections.abc import Callable
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from samedist.core.arrays import Array
from samedist.core.noise import slack
from samedist.count.expressions import FINITE, FLOAT32_NOISE, Expression, Op

# Whole keys under this are looked up by position, and not searched for.
MOST_POSITIONS = 1 << 18

_UNARY = {
    Op.ABSOLUTE: np.abs,
    Op.ROUND: np.rint,
    Op.FLOOR: np.floor,
    Op.MISSING: np.isnan,
    Op.NOT: np.logical_not,
}
_BINARY = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.LEAST: np.fmin,
    Op.GREATER: np.greater,
    Op.EQUAL: np.equal,
    Op.AND: np.logical_and,
    Op.OR: np.logical_or,
}
_BY_POSITION: WeakKeyDictionary[Expression, Array | None] = WeakKeyDictionary()


class Evaluator:
    """Serves one set of rows. What several expressions look up in a column is kept."""

    def __init__(self, column: Callable[[int], Array], is_float32: Callable[[int], bool]) -> None:
        """`column` gives the rows' values in a column, as float64."""
        self._column, self._is_float32 = column, is_float32
        self._codes: dict[Expression, Array] = {}

    def __call__(self, expression: Expression) -> Array:
        """Return each row's value. Conditions are booleans, and codes stay integers."""
        with np.errstate(all="ignore"):
            return self._value(expression)

    def _value(self, expression: Expression) -> Any:
        op, operands = expression.op, expression.operands
        if op in _BINARY:
            return reduce(_BINARY[op], map(self._value, operands))
        if op is Op.COLUMN:
            return self._column(int(expression.number))
        if op is Op.CONSTANT:
            return np.asarray(expression.number)  # whose type widens a narrower code
        if op in _UNARY:
            return _UNARY[op](self._value(operands[0]))
        if op is Op.EXCEEDS:
            gaps = self._value(operands[0])
            return gaps > self._value(operands[1]) if (positive := gaps > 0).any() else positive
        if op is Op.NOISE:
            values = self._column(column := int(expression.number))
            if self._is_float32(column):
                return np.fmin(np.abs(values) * FLOAT32_NOISE, FINITE)
            return slack(values)
        if (codes := self._codes.get(expression)) is None:
            codes = (_steps if op is Op.STEP else _looked_up)(expression, self._value(operands[0]))
            if operands[0].op is Op.COLUMN:
                self._codes[expression] = codes
        return codes


def _steps(expression: Expression, values: Array) -> Array:
    cuts = expression.keys
    steps = np.add.reduce((values > cuts[:, None]).view(np.uint8), dtype=np.uint8)
    if (missing := np.isnan(values)).any():
        steps += missing.view(np.uint8) * np.uint8(len(cuts) + 1)
    return steps


def _looked_up(expression: Expression, given: Array) -> Array:
    keys, values = expression.keys, expression.values
    if (table := _by_position(expression)) is not None:
        if given.dtype.kind != "f":
            return table.take(given, mode="clip")
        positions = given.astype(np.intp)
        found = table.take(positions, mode="clip")
        others = np.flatnonzero((positions != given) | (positions < 0))
    else:
        places = keys.searchsorted(given)
        found = values.take(places)
        others = np.flatnonzero(keys.take(places, mode="clip") != given)
    found[others] = values[len(keys) + np.isnan(given[others])]
    return found


def _by_position(expression: Expression) -> Array | None:
    """Return a lookup's values by key, and then the value for no key, if its keys allow that."""
    if expression not in _BY_POSITION:
        keys, values, table = expression.keys, expression.values, None
        if keys[0] >= 0 and keys[-1] < MOST_POSITIONS and (keys == np.rint(keys)).all():
            table = np.full(int(keys[-1]) + 2, values[-2])
            table[keys.astype(np.intp)] = values[:-2]
        _BY_POSITION[expression] = table
    return _BY_POSITION[expression]
