"""Expressions over the cells of one row. Every rule is checked as one, by either backend.

Values are float64, NaN is a missing value, and a comparison with it is false.
"""

from enum import IntEnum, auto
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array

# A float32 value stands for any number this close, relative to its size: a few roundings.
FLOAT32_NOISE = 2.0**-22
# No noise is larger, so that an infinity is beyond it.
FINITE = 1e300
# The most values that an expression may hold at once. They must fit in a GPU's shared memory.
MOST_DEPTH = 20

_NO_TABLE = np.empty(0)


class Op(IntEnum):
    COLUMN = auto()  # the cell of column `number`
    NOISE = auto()  # how far another value may lie from that cell, and still equal it
    CONSTANT = auto()
    # Of one operand.
    STEP = auto()  # how many `keys` lie under it; one more than there are keys, for NaN
    LOOKUP = auto()  # its key's entry in `values`, which ends with one for no key and one for NaN
    ABSOLUTE = auto()
    ROUND = auto()
    FLOOR = auto()
    MISSING = auto()
    NOT = auto()
    # Of two or more, taken from the left.
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    LEAST = auto()  # it ignores NaN
    GREATER = auto()
    EXCEEDS = auto()  # the same, where the second is never negative, and so is seldom needed
    EQUAL = auto()
    AND = auto()
    OR = auto()


class Expression:
    """An operation and its operands. It never changes, and equals only itself."""

    def __init__(
        self,
        op: Op,
        operands: tuple["Expression", ...] = (),
        number: float = 0,
        keys: Array = _NO_TABLE,  # ascending
        values: Array = _NO_TABLE,
    ) -> None:
        self.op = op
        self.operands = operands
        self.number = number
        self.keys = keys
        self.values = values

    def apply(self, op: Op, *others: "Expression | float") -> "Expression":
        """Apply an operation, with this as its first operand. A chain of one stays flat."""
        rest = (other if isinstance(other, Expression) else constant(other) for other in others)
        is_chain = op is self.op and op in (Op.ADD, Op.SUBTRACT, Op.AND, Op.OR)
        return Expression(op, (*self.operands, *rest) if is_chain else (self, *rest))

    def __add__(self, other: "Expression | float") -> "Expression":
        return self if other is ZERO or other == 0 else self.apply(Op.ADD, other)

    def __sub__(self, other: "Expression | float") -> "Expression":
        return self if other is ZERO else self.apply(Op.SUBTRACT, other)

    def __mul__(self, other: "Expression | float") -> "Expression":
        return self if other == 1 else self.apply(Op.MULTIPLY, other)

    def __truediv__(self, other: "Expression | float") -> "Expression":
        return self if other == 1 else self.apply(Op.DIVIDE, other)

    def __abs__(self) -> "Expression":
        return self.apply(Op.ABSOLUTE)

    def __and__(self, other: "Expression") -> "Expression":
        return self.apply(Op.AND, other)

    def __or__(self, other: "Expression") -> "Expression":
        return self.apply(Op.OR, other)

    def __invert__(self) -> "Expression":
        return self.operands[0] if self.op is Op.NOT else self.apply(Op.NOT)

    def step(self, cuts: Array) -> "Expression":
        return Expression(Op.STEP, (self,), keys=cuts)

    def lookup(self, keys: Array, values: Array) -> "Expression":
        return Expression(Op.LOOKUP, (self,), keys=keys, values=values)

    @cached_property
    def depth(self) -> int:
        """How many values a stack machine holds at once, to compute it."""
        depths = (operand.depth + (place > 0) for place, operand in enumerate(self.operands))
        return max(depths, default=1)


def constant(number: float) -> Expression:
    return Expression(Op.CONSTANT, number=number)


def cell(column: int) -> Expression:
    return Expression(Op.COLUMN, number=column)


def any_of(conditions: list[Expression]) -> Expression:
    return reduce(Expression.__or__, conditions)


ZERO = constant(0.0)


class Check(NamedTuple):
    """What a backend looks for in every row."""

    # 0 in a row that passes. In any other, it is the row's case, from 1 to `cases`.
    case: Expression
    columns: tuple[int, ...]  # that it reads
    cases: int = 1
