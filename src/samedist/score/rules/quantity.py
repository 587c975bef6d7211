"""Arithmetic on cells that knows its own noise, so that 0.1 + 0.2 is not over 0.3."""

from typing import NamedTuple

from samedist.count.expressions import FINITE, ZERO, Expression, Op, cell, constant
from samedist.read.columns.column import Column

# What adding a date column's origin can lose, relative to that origin.
_ROUNDING = 2.0**-50
_LAST_BIT = 2.0**-52


class Quantity(NamedTuple):
    value: Expression
    slack: Expression = ZERO  # how far the true value may lie from it

    @classmethod
    def of(cls, number: float) -> "Quantity":
        return cls(constant(number) if number else ZERO)

    @classmethod
    def in_column(cls, place: int, column: Column) -> "Quantity":
        """Dates become days since 1970, so that those of two columns can be compared."""
        noise = Expression(Op.NOISE, number=place)
        origin = origin_days(column)
        return cls(cell(place) + origin, noise + abs(origin) * _ROUNDING)

    def plus(self, other: "Quantity") -> "Quantity":
        return Quantity(self.value + other.value, self.slack + other.slack)

    def minus(self, other: "Quantity") -> "Quantity":
        return Quantity(self.value - other.value, self.slack + other.slack)

    def times(self, other: "Quantity") -> "Quantity":
        slack = _scaled(self.slack, other.value) + _scaled(other.slack, self.value)
        return Quantity(self.value * other.value, slack)

    def over(self, other: "Quantity") -> "Quantity":
        ratio = self.value / other.value
        return Quantity(ratio, (self.slack + _scaled(other.slack, ratio)) / abs(other.value))

    def modulo(self, other: "Quantity") -> "Quantity":
        ratio = self.over(other)
        return self.minus(other.times(Quantity((ratio.value + ratio.slack).apply(Op.FLOOR))))

    def day(self) -> "Quantity":
        """Return the start of an instant's day. Only rounding may part midnight from it."""
        return Quantity((self.value + abs(self.value) * _LAST_BIT).apply(Op.FLOOR))

    def absolute(self) -> "Quantity":
        return Quantity(abs(self.value), self.slack)

    def exceeds(self, other: "Quantity") -> Expression:
        gap = self.minus(other)
        return gap.value.apply(Op.EXCEEDS, gap.slack.apply(Op.LEAST, FINITE))

    def differs_from(self, other: "Quantity", by: float = 0.0) -> Expression:
        return self.minus(other).absolute().exceeds(Quantity.of(by))


def _scaled(slack: Expression, factor: Expression) -> Expression:
    return ZERO if slack is ZERO else slack * abs(factor)


def origin_days(column: Column) -> float:
    """Return where a date column's 0 lies, in days since 1970; and 0 for any other."""
    return column.origin_days if column.origin else 0.0
