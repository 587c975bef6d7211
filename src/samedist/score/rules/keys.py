"""Tests the rules of keys, whose faults were found as the candidates were read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from samedist.code.key_rules import KeyRule
from samedist.code.original import Original
from samedist.code.samples import Sample
from samedist.core.arrays import Array
from samedist.core.thresholds import KEY_RULE_P


@dataclass(frozen=True, eq=False)
class BrokenKey:
    """The evidence that a candidate breaks the rule of a key."""

    rule: KeyRule
    rows: Array | None  # None if it lacks a column
    table_rows: int
    is_too_few: bool  # so it could be chance


def broken_keys(original: Original, sample: Sample) -> Iterator[BrokenKey]:
    for rule in original.key_rules:
        if (faults := sample.key_faults.get(rule.columns)) is None:
            if rule.is_declared and rule.of_repeats:
                yield BrokenKey(rule, None, sample.rows, is_too_few=False)
        elif len(rows := faults.repeats if rule.of_repeats else faults.empties):
            # Were the tables alike, each fault would fall by their rows, or their pairs of rows.
            odds = (original.rows / sample.rows) ** (2 if rule.of_repeats else 1)
            is_chance = math.exp(-len(rows) * math.log1p(odds)) > KEY_RULE_P
            yield BrokenKey(rule, rows, sample.rows, is_chance and not rule.is_strict)
