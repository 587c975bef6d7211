"""Computes expressions with NumPy, for many rows at once."""

from collections.abc import Callable
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from samedist.core.arrays import Array
from samedist.core.lookup import Lookup, bin_codes
from samedist.core.noise import slack
from samedist.count.expressions import FINITE, FLOAT32_NOISE, Expression, Op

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
_LOOKUPS: WeakKeyDictionary[Expression, Lookup] = WeakKeyDictionary()


class Evaluator:
    """Serves one set of rows. What several expressions look up in a column is kept."""

    def __init__(self, column: Callable[[int], Array], is_float32: Callable[[int], bool]) -> None:
        """`column` gives the rows' values in a column, as float64."""
        self._column = column
        self._is_float32 = is_float32
        self._codes: dict[Expression, Array] = {}

    def __call__(self, expression: Expression) -> Array:
        """Return each row's value. Conditions are booleans, and codes stay integers."""
        with np.errstate(all="ignore"):
            return self._value(expression)

    def _value(self, expression: Expression) -> Any:
        op = expression.op
        operands = expression.operands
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
            codes = _codes(expression, self._value(operands[0]))
            if operands[0].op is Op.COLUMN:
                self._codes[expression] = codes
        return codes


def _codes(expression: Expression, values: Array) -> Array:
    """Do the work of a step or a lookup."""
    if expression.op is Op.STEP:
        return bin_codes(expression.keys, values)
    if expression not in _LOOKUPS:
        _LOOKUPS[expression] = Lookup(expression.keys)
    return expression.values.take(_LOOKUPS[expression](values))
