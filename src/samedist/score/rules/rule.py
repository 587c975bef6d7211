"""A rule, and what all kinds of rule share while they are learned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, SupportsFloat, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.count.expressions import Check

RuleKind: TypeAlias = Literal[
    "declared", "sum", "product", "order", "combination", "entity", "sign", "form"
]

# A rule must say something: shuffled columns would break it in this share of rows, and this many.
LEAST_SHARE, LEAST_ROWS = 0.02, 20
# The original may break it in this share of the rows to which it applies.
EXCEPTIONS = 0.01
# A column keeps so many rules of a kind, so that checking takes time in step with the cells.
RULES_A_COLUMN = 4


@dataclass(frozen=True, eq=False)
class Rule:
    kind: RuleKind
    text: str
    check: Check
    breach: str = ""  # what a row has that breaks it, such as "age below zero"
    breach_in: Callable[[int], str] | None = None  # the same, in each case after the first
    original_rows: int = 0  # that break it
    # More rows that fresh real data would break it in, as the rule was fitted to the original's.
    overfit: int = 0
    chance_entities: int = 0  # that fresh real data would break it in, if it has entities
    strays: tuple[Check, ...] = ()  # those of its columns' codings
    step: int | None = None  # of a rule of form; days for a date

    @property
    def chance_rows(self) -> int:
        """How many fresh real rows would break it, of as many as the original has."""
        return self.original_rows + self.overfit


def is_telling(shuffled: float, exceptions: float, rows: int, ratio: int = 4) -> bool:
    """Tell whether a rule is worth having, from the shares of the rows that break it.

    Shuffled columns must break it `ratio` times as often as the original does.
    """
    return shuffled >= max(LEAST_SHARE, LEAST_ROWS / rows, ratio * exceptions)


def most_exceptions(applicable: SupportsFloat, share: float = EXCEPTIONS) -> int:
    return int(share * float(applicable) + 0.5)


def strongest(strengths: Array, most: int = RULES_A_COLUMN) -> list[tuple[int, int]]:
    """Return the pairs that are among the `most` strongest of either column, earlier one first.

    `strengths` is [column, column], with a pair's on either side of the diagonal, or else 0.
    """
    strengths = np.maximum(strengths, strengths.T)
    np.fill_diagonal(strengths, 0)
    is_kept = np.zeros(strengths.shape, bool)
    np.put_along_axis(is_kept, np.argsort(-strengths, kind="stable")[:, :most], True, axis=1)
    return [(i, j) for i, j in np.argwhere(np.triu(is_kept | is_kept.T) & (strengths > 0)).tolist()]
