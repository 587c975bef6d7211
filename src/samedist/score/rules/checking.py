"""Checks a batch against the rules, and tests what it counts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import TypeAlias

import numpy as np

from samedist.code.key_rules import KeyRule
from samedist.core.arrays import Array, DeviceArray
from samedist.core.likelihood import g_of_table
from samedist.core.thresholds import ODD_BREACH_P, ODD_BREACH_RATIO, RULE_ALPHA, RULE_VERDICT_ALPHA
from samedist.count.programs import are_met, marked_rows, units_breaking
from samedist.count.rules import Breaches, Program, Tables
from samedist.results.findings import FEW_BROKEN, ColumnTest, Finding
from samedist.results.metrics import Field, Level, Metric
from samedist.score.family import Batch, Outcome
from samedist.score.rules.constants import as_deviants
from samedist.score.rules.keys import broken_keys
from samedist.score.rules.rule import Rule

# One that needs a whole database was checked as that was read, and is only a name here.
AnyRule: TypeAlias = Rule | KeyRule | str

BROKEN = Metric(
    name="broken",
    title="Broken",
    meaning="The largest share of rows that break one of a column's rules, beyond chance.",
    is_share=True,
    part_of="distance",
    part="rule_distance",
    beside=(
        Field("rule_distance", "Rule distance", "Broken, without the rules that rounding mends."),
    ),
)
BROKEN_ROWS = Metric(
    name="broken_rows",
    title="Broken rows",
    meaning="The share of rows that break any rule that was found broken.",
    level=Level.TABLE,
    is_share=True,
    caveat="--save-broken FILE lists the rows, each with its rule.",
)


@dataclass(frozen=True)
class BrokenRule:
    """The evidence that a candidate breaks a rule."""

    rule: Rule
    rows: int
    case: int  # the commonest way to break it that has a name
    case_rows: int
    strays: tuple[str, ...]  # the columns with values that were taken as the nearest real ones
    table_rows: int
    is_too_few: bool  # so it could be chance


@dataclass(frozen=True)
class UncheckedRule:
    """A declared rule, and those of its columns in which a candidate has no value."""

    rule: Rule
    lacking: tuple[str, ...]


@dataclass(eq=False)
class RuleOutcome(Outcome):
    """An outcome whose rules have no names yet. `explain.rules` gives them those."""

    rows: dict[int, dict[AnyRule, Array]] = field(default_factory=dict)  # if `listed`


class Checker:
    """Gathers a batch's outcome, a program at a time. Arrays are [candidate, rule or column]."""

    def __init__(self, batch: Batch, original_is_float32: list[bool], learned: int) -> None:
        self._batch = batch
        self._is_float32 = original_is_float32
        self._backend = batch.workspace.backend
        self._original = batch.workspace.original
        self._tests = max(learned, len(self._original.columns))
        self._units = [sample.units.independent for sample in batch.samples for _ in sample.names]
        self._unscored = batch.by_column["m"] == 0
        self._broken = np.where(self._unscored, np.nan, 0.0)
        self._distances = self._broken.copy()
        self._broken_rows = np.zeros(len(batch.rows))
        self._united: Array | DeviceArray | None = None
        self._findings = defaultdict[int, list[Finding]](list)
        self._has_strays: dict[int, Array] = {}  # by column, and then by candidate
        self._listed = defaultdict[int, dict[AnyRule, Array]](dict)

    def add(self, rules: list[Rule], program: Program) -> None:
        """Check some rules, of which all read deviants, or none."""
        ops = self._backend.rules
        breaches = ops.check(program, self._tables(program, rules[0].claim.reads_deviants))
        counts = np.where(self._are_checked(rules), breaches.rows, 0)
        usual = self._usual_rows(rules)
        people = units_breaking(self._backend, breaches, counts > usual, self._units)
        p = self._p_values(rules, people, counts) * self._tests / RULE_ALPHA
        is_declared = np.array([rule.claim.kind == "declared" for rule in rules])
        is_broken = (p <= 1) | (is_declared & (counts > 0))
        # An order or a combination may hold by accident, so that fresh rows often break a few.
        is_strict = np.array([rule.claim.kind not in ("order", "combination") for rule in rules])
        is_odd = ~is_broken & (counts > ODD_BREACH_RATIO * usual)
        is_odd &= is_strict | (p * RULE_ALPHA < ODD_BREACH_P)
        told = np.flatnonzero((is_broken | is_odd).any(axis=0)).tolist()
        strays = {check.columns[0]: check for k in told for check in rules[k].claim.strays}
        self._has_strays |= zip(strays, are_met(list(strays.values()), self._batch), strict=True)
        for i, k in np.argwhere(is_odd).tolist():
            evidence = self._evidence(rules[k], breaches, i, k, is_too_few=True)
            names = self._names(rules[k].check.columns)
            self._findings[i].append(Finding(FEW_BROKEN, None, columns=names, evidence=evidence))
        if not is_broken.any():
            return
        self._united, gained = ops.unite(breaches.marks, is_broken, self._united)
        self._broken_rows += gained
        for k in np.flatnonzero(is_broken.any(axis=0)).tolist():
            self._score(rules[k], k, np.flatnonzero(is_broken[:, k]), breaches, p[:, k])
        if BROKEN.name in self._batch.workspace.listed:
            marks = self._backend.to_host(breaches.marks)
            for i, k in np.argwhere(is_broken).tolist():
                self._listed[i][rules[k]] = marked_rows(marks[i, k])

    def add_keys(self) -> None:
        """Check the rules of keys, after all others."""
        if not (self._original.key_rules or any(s.broken_rows for s in self._batch.samples)):
            return
        for i in range(len(self._units)):
            sample = self._batch.samples[self._batch.locate(i)[0]]
            by_rule: dict[AnyRule, Array] = dict(sample.broken_rows.items())
            for found in broken_keys(self._original, sample):
                self._findings[i].append(Finding("rule", BROKEN_ROWS.name, evidence=found))
                if found.rows is not None and not found.is_too_few:
                    by_rule[found.rule] = found.rows
            if by_rule and BROKEN.name in self._batch.workspace.listed:
                self._listed[i] |= by_rule
            rows = np.unique(np.concatenate([np.zeros(0, np.int64), *by_rule.values()]))
            if len(rows) and self._united is not None:
                rows = np.setdiff1d(rows, marked_rows(self._backend.to_host(self._united)[i]))
            self._broken_rows[i] += len(rows)

    def outcome(self) -> RuleOutcome:
        return RuleOutcome(
            {BROKEN_ROWS.name: self._broken_rows / self._batch.rows},
            {BROKEN.name: self._broken, "rule_distance": self._distances},
            self._findings,
            rows=self._listed,
        )

    def _usual_rows(self, rules: list[Rule]) -> Array:
        """Return the rows in which fresh real tables of these sizes would break each rule."""
        chance_rows = np.array([rule.chance_rows for rule in rules], float)
        return chance_rows * self._batch.rows[:, None] / self._original.rows

    def _p_values(self, rules: list[Rule], broken: Array, rows: Array) -> Array:
        """Test the units that break each rule."""
        chance_units = np.array([rule.chance_units for rule in rules], float)
        sizes = np.array(list(map(len, self._units)), float)
        real = self._original.units
        p = p_values(broken, sizes, chance_units, len(real.independent))
        if real.blocks is None:
            return p
        # A few stray rows may touch every long block. So weigh the rows too, in whole blocks.
        chance_blocks = np.array([rule.chance_rows for rule in rules]) / real.block_rows
        blocks = rows * (sizes / self._batch.rows)[:, None]
        return np.minimum(p, p_values(blocks, sizes, chance_blocks, len(real.blocks)))

    def _evidence(
        self, rule: Rule, breaches: Breaches, i: int, k: int, is_too_few: bool = False
    ) -> BrokenRule:
        return BrokenRule(
            rule,
            int(breaches.rows[i, k]),
            int(breaches.commonest[i, k]),
            int(breaches.commonest_rows[i, k]),
            self._names(j for _, (j,), _ in rule.claim.strays if self._has_strays[j][i]),
            int(self._batch.rows[i]),
            is_too_few,
        )

    def _tables(self, program: Program, reads_deviants: bool) -> Tables:
        if reads_deviants:
            blocks = list(map(as_deviants, self._batch.as_read(program.columns), self._units))
        else:
            blocks = self._batch.blocks(program.columns)
        both = zip(program.columns, blocks[0].is_float32, strict=True)
        is_float32 = tuple(theirs or self._is_float32[j] for j, theirs in both)
        return Tables(blocks, self._batch.rows.astype(np.int64), is_float32)

    def _are_checked(self, rules: list[Rule]) -> Array:
        """Mark the rules whose columns are all scored. A declared one fails where they are not."""
        checked = np.ones((len(self._unscored), len(rules)), bool)
        if not self._unscored.any():
            return checked
        for k, rule in enumerate(rules):
            lacking = self._unscored[:, rule.check.columns]
            checked[:, k] = ~lacking.any(axis=1)
            if rule.claim.kind != "declared":
                continue
            names = self._names(rule.check.columns)
            for i in np.flatnonzero(~checked[:, k]).tolist():
                evidence = UncheckedRule(rule, tuple(compress(names, lacking[i])))
                finding = Finding("rule", None, columns=names, fails=True, evidence=evidence)
                self._findings[i].append(finding)
        return checked

    def _score(self, rule: Rule, k: int, candidates: Array, breaches: Breaches, p: Array) -> None:
        """Score the k-th rule, in the candidates that break it. A `p` over 1 is chance."""
        n = self._original.rows
        names = self._names(rule.check.columns)
        shares = breaches.rows[:, k] / self._batch.rows
        excess = (p <= 1) * (shares * n - rule.chance_rows) / max(n - rule.chance_rows, 1)
        cells = candidates[:, None], rule.check.columns
        self._broken[cells] = np.maximum(self._broken[cells], excess[candidates, None])
        if rule.claim.kind != "form":  # rounding mends those
            self._distances[cells] = np.maximum(self._distances[cells], excess[candidates, None])
        column_p = p * RULE_VERDICT_ALPHA / len(self._original.columns)  # as Holm's method asks
        for i in candidates.tolist():
            finding = Finding(
                "rule",
                BROKEN.name,
                columns=names,
                fails=rule.claim.kind == "declared",
                test=ColumnTest(float(column_p[i]), float(excess[i])) if excess[i] else None,
                evidence=self._evidence(rule, breaches, i, k),
            )
            self._findings[i].append(finding)

    def _names(self, columns: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._original.columns[j].name for j in columns)


def p_values(broken: Array, sizes: Array, expected: Array, original_size: int) -> Array:
    """Test [candidate, rule] counts against the original's `expected`, by a one-sided G test.

    A rule was chosen because few rows broke it, so the original is taken to have had more.
    """
    usual = expected + 1 + np.minimum(expected, 3 * np.sqrt(expected))
    # Yates's half rows keep the test from accusing a handful.
    candidates, rules = np.nonzero((broken - 0.5) * original_size > (usual + 0.5) * sizes[:, None])
    theirs = broken[candidates, rules] - 0.5
    ours = usual[rules] + 0.5
    g = g_of_table(theirs, sizes[candidates] - theirs, ours, original_size - ours)
    p = np.ones(broken.shape)
    # Mills's bound on the normal tail at sqrt(g).
    p[candidates, rules] = np.exp(-g / 2) / np.sqrt(np.maximum(2 * np.pi * g, 1))
    return p
