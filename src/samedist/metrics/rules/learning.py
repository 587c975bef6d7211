"""Learns the original's rules, from a sample of its rows, and counts their exceptions in all."""

from typing import get_args

import numpy as np

from samedist.metrics.pairs import column_groups
from samedist.metrics.rules.combinations import combinations
from samedist.metrics.rules.constants import constants
from samedist.metrics.rules.forms import forms
from samedist.metrics.rules.orders import orders
from samedist.metrics.rules.real_rows import RealRows
from samedist.metrics.rules.rule import LEAST_ROWS, Rule, RuleKind
from samedist.metrics.rules.sums import sums
from samedist.model.settings import Settings
from samedist.reading.original import Original


def learn(original: Original, settings: Settings) -> list[Rule]:
    """Return the rules by kind. They depend on no setting, nor on the order of rows or columns."""
    real, rules = RealRows(original, settings), []
    for group in column_groups(len(real.column_order)) if original.rows >= LEAST_ROWS else ():
        columns = real.sampled(group)
        with np.errstate(all="ignore"):  # what overflows or is undefined makes no rule
            found = [*sums(columns, real.rows), *orders(columns, real.rows), *forms(columns)]
            rules += [*real.counted(found), *combinations(columns, real), *constants(columns, real)]
    kinds = get_args(RuleKind)
    return sorted(rules, key=lambda rule: (kinds.index(rule.kind), sorted(rule.check.columns)))
