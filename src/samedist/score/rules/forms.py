"""Rules of one column: it is never negative, or it moves in steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from samedist.core.thresholds import RULE_LEAST_ROWS, SIGN_EXCEPTIONS
from samedist.count.expressions import ZERO, Check, Op, cell
from samedist.score.rules.quantity import Quantity
from samedist.score.rules.real_rows import Sampled, evaluated
from samedist.score.rules.rule import Claim, Rule, RuleKind, most_exceptions

STEPS = np.array([100, 10, 5, 1])
PROBED_ROWS = 64


@dataclass(frozen=True)
class NeverNegative(Claim):
    column: str

    @property
    def kind(self) -> RuleKind:
        return "sign"


@dataclass(frozen=True)
class InSteps(Claim):
    column: str
    step: int  # in days, for dates
    of_dates: bool

    @property
    def kind(self) -> RuleKind:
        return "form"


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
    applicable = np.count_nonzero(np.abs(column.absolute) > 0)
    if applicable < RULE_LEAST_ROWS:
        return None
    steps = STEPS[-1:] if column.is_date else STEPS
    probed = column.absolute[:PROBED_ROWS] / steps[:, None]
    is_near = (np.abs(probed - np.rint(probed)) > 0.005).sum(axis=1) <= PROBED_ROWS // 8
    for step in steps[is_near].tolist():
        nearest = Quantity((column.quantity.value / step).apply(Op.ROUND) * step)
        breaks = column.quantity.differs_from(nearest)
        if np.count_nonzero(evaluated(breaks, [column])) <= most_exceptions(applicable):
            return Rule(InSteps(column.name, step, column.is_date), Check(breaks, (column.place,)))
    return None
