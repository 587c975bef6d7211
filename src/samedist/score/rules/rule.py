"""A rule, and what all kinds of rule share while they are learned."""

from dataclasses import dataclass
from typing import ClassVar, Literal, SupportsFloat, TypeAlias

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import (
    RULE_EXCEPTIONS,
    RULE_LEAST_RATIO,
    RULE_LEAST_ROWS,
    RULE_LEAST_SHARE,
)
from samedist.count.expressions import Check

RuleKind: TypeAlias = Literal[
    "declared", "sum", "product", "order", "combination", "entity", "sign", "form"
]

# A column keeps so many rules of a kind, so that checking takes time in step with the cells.
RULES_A_COLUMN = 4


class Claim:
    """What a rule says. Each kind has a record of its own, which `explain.rules` words."""

    kind: ClassVar[RuleKind]
    # Whether its check reads marks on the cells that differ from the rest of their unit.
    reads_deviants: ClassVar[bool] = False

    @property
    def strays(self) -> list[Check]:
        """The checks for values that it takes for the nearest real ones."""
        return []


@dataclass(frozen=True, eq=False)
class Rule:
    claim: Claim
    check: Check
    original_rows: int = 0  # that break it
    # More rows that fresh real data would break it in, as the rule was fitted to the original's.
    overfit: int = 0
    chance_units: int = 0  # that fresh real data would break it in

    @property
    def chance_rows(self) -> int:
        """How many fresh real rows would break it, of as many as the original has."""
        return self.original_rows + self.overfit


def is_telling(
    shuffled: float, exceptions: float, rows: int, ratio: int = RULE_LEAST_RATIO
) -> bool:
    """Tell whether a rule is worth having, from the shares of the rows that break it.

    Shuffled columns must break it `ratio` times as often as the original does.
    """
    return shuffled >= max(RULE_LEAST_SHARE, RULE_LEAST_ROWS / rows, ratio * exceptions)


def most_exceptions(applicable: SupportsFloat, share: float = RULE_EXCEPTIONS) -> int:
    """Return how many of the rows to which a rule applies may break it in the original."""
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
