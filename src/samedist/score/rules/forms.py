"""Rules of one column: it is never negative, or it moves in steps."""

from collections.abc import Iterator

import numpy as np

from samedist.count.expressions import ZERO, Check, Op, cell
from samedist.score.rules.quantity import Quantity
from samedist.score.rules.real_rows import Sampled, evaluated
from samedist.score.rules.rule import EXCEPTIONS, LEAST_ROWS, Rule, most_exceptions

STEPS = np.array([100, 10, 5, 1])
# A smooth tail crosses zero now and then, which is no dirt.
NEGATIVE_EXCEPTIONS = EXCEPTIONS / 2
PROBED_ROWS = 64


def forms(columns: list[Sampled]) -> Iterator[Rule]:
    for column in (column for column in columns if column.is_quantity):
        values, name, place = column.ascending, column.name, column.place
        most = most_exceptions(len(values), NEGATIVE_EXCEPTIONS)
        if not column.is_date and len(values) >= LEAST_ROWS and values[most] >= 0:
            check = Check(ZERO.apply(Op.GREATER, cell(place)), (place,))
            yield Rule("sign", f"{name} is never negative", check, f"{name} below zero")
        if rule := _in_steps(column):
            yield rule


def _in_steps(column: Sampled) -> Rule | None:
    """Find the largest step. Zeros are no evidence, as they are a multiple of any."""
    values, name = column.absolute, column.name
    applicable, steps = (
        np.count_nonzero(np.abs(values) > 0),
        STEPS[-1:] if column.is_date else STEPS,
    )
    probed = values[:PROBED_ROWS] / steps[:, None]
    is_near = (np.abs(probed - np.rint(probed)) > 0.005).sum(axis=1) <= PROBED_ROWS // 8
    for step in steps[is_near].tolist() if applicable >= LEAST_ROWS else ():
        nearest = Quantity((column.quantity.value / step).apply(Op.ROUND) * step)
        breaks = column.quantity.differs_from(nearest)
        if np.count_nonzero(evaluated(breaks, [column])) <= most_exceptions(applicable):
            text, breach = f"is a multiple of {step}", f"{name} not a multiple of {step}"
            if column.is_date:
                text, breach = "is a whole day", f"a time of day in {name}"
            elif step == 1:
                text, breach = "is a whole number", f"a fraction in {name}"
            check = Check(breaks, (column.place,))
            return Rule("form", f"{name} {text}", check, breach, step=step)
    return None
