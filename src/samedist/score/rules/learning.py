"""Learns the original's rules, from a sample of its rows, and counts their exceptions in all."""

from typing import get_args

import numpy as np

from samedist.code.original import Original
from samedist.core.thresholds import RULE_LEAST_ROWS
from samedist.options.settings import Settings
from samedist.score.rules.column_groups import column_groups
from samedist.score.rules.combinations import combinations
from samedist.score.rules.constants import constants
from samedist.score.rules.forms import forms
from samedist.score.rules.orders import orders
from samedist.score.rules.real_rows import RealRows, Sampled
from samedist.score.rules.regression import Regression
from samedist.score.rules.rule import Rule, RuleKind
from samedist.score.rules.sums import sums
from samedist.score.rules.totals import totals


def learn(original: Original, settings: Settings) -> list[Rule]:
    """Return the rules by kind. They depend on no setting, nor on the order of rows or columns."""
    if original.rows < RULE_LEAST_ROWS:
        return []
    real = RealRows(original, settings)
    rules = []
    for group in column_groups(original, range(original.row_columns), settings):
        with np.errstate(all="ignore"):  # what overflows or is undefined makes no rule
            rules += _among(real.sampled(group), real)
    kinds = get_args(RuleKind)
    return sorted(rules, key=lambda r: (kinds.index(r.claim.kind), sorted(r.check.columns)))


def _among(columns: list[Sampled], real: RealRows) -> list[Rule]:
    """Learn the rules that tie some columns."""
    terms = [c for c in columns if c.is_quantity and len(c.ascending) >= RULE_LEAST_ROWS]
    numbers = Regression(terms) if len(terms) > 1 else None
    found = [
        *(sums(numbers, real.rows) if numbers else ()),
        *totals(columns, numbers, real),
        *orders(columns, real.rows),
        *forms(columns),
    ]
    return [*real.counted(found), *combinations(columns, real), *constants(columns, real)]
