"""Checks a batch against the rules, and scores and words what it counts."""

from collections import defaultdict
from itertools import compress

import numpy as np
import pyarrow as pa

from samedist.core.arrays import Array, DeviceArray
from samedist.core.errors import counted, listed, quoted
from samedist.count.rules import Breaches, Program, Tables
from samedist.results.findings import ColumnTest, Finding, percent
from samedist.results.metrics import Field, Level, Metric
from samedist.score.family import Batch, Outcome
from samedist.score.rules.chance import p_values
from samedist.score.rules.constants import as_deviants
from samedist.score.rules.programs import are_met
from samedist.score.rules.rule import Rule

# A rule is broken if its p, times the number of rules or of columns, is at most this.
LEVEL = 0.02
# At this alpha and no tolerance, the columns of every broken rule differ.
USUAL_ALPHA = 0.05
# A sentence tells it if fresh rows would break a rule this much more than the original's do.
TOLD_OVERFIT = 0.005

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
LISTED = pa.schema({"row": pa.int64(), "rule": pa.string()})


class Judge:
    """Gathers a batch's outcome, a program at a time."""

    def __init__(self, batch: Batch, original_is_float32: list[bool], learned: int) -> None:
        self._batch, self._is_float32 = batch, original_is_float32
        self._ops, self._original = batch.workspace.backend.rules, batch.workspace.original
        self._tests = max(learned, len(self._original.columns))
        self._entities = [sample.entities for sample in batch.samples if sample.entities]
        self._unscored = batch.by_column["m"] == 0
        self._broken = np.where(self._unscored, np.nan, 0.0)
        self._distances, self._broken_rows = self._broken.copy(), np.zeros(len(batch.rows))
        self._united: Array | DeviceArray | None = None
        self._findings = defaultdict[int, list[Finding]](list)
        self._has_strays: dict[int, Array] = {}  # by column, and then by candidate
        self._listed = defaultdict[int, list[tuple[str, Array]]](list)

    def add(self, rules: list[Rule], program: Program) -> None:
        """Check some rules: all of the kind `entity`, or none."""
        breaches = self._ops.check(program, self._tables(program, rules[0].kind == "entity"))
        counts = np.where(self._are_checked(rules), breaches.rows, 0)
        p = self._p_values(rules, counts, breaches) * self._tests / LEVEL
        is_declared = np.array([rule.kind == "declared" for rule in rules])
        if not (is_broken := (p <= 1) | (is_declared & (counts > 0))).any():
            return
        self._united, gained = self._ops.unite(breaches.marks, is_broken, self._united)
        self._broken_rows += gained
        broken = np.flatnonzero(is_broken.any(axis=0)).tolist()
        strays = {check.columns[0]: check for k in broken for check in rules[k].strays}
        self._has_strays |= zip(strays, are_met(list(strays.values()), self._batch), strict=True)
        for k in broken:
            self._tell(rules[k], k, np.flatnonzero(is_broken[:, k]), breaches, p)
        if BROKEN.name in self._batch.workspace.listed:
            marks = self._ops.marks_on_host(breaches.marks)
            for i, k in np.argwhere(is_broken).tolist():
                self._listed[i].append((rules[k].text, _rows(marks[i, k])))

    def outcome(self) -> Outcome:
        for findings in self._findings.values():
            findings.sort(key=lambda f: (not f.fails, -(f.rows or 0), f.text))
        return Outcome(
            {BROKEN_ROWS.name: self._broken_rows / self._batch.rows},
            {BROKEN.name: self._broken, "rule_distance": self._distances},
            self._findings,
            {i: _listing(parts) for i, parts in self._listed.items()},
        )

    def _p_values(self, rules: list[Rule], counts: Array, breaches: Breaches) -> Array:
        """Test the rows that break each rule or, if there are entities, the entities that do."""
        rows, n = self._batch.rows, self._original.rows
        expected = np.array([rule.chance_rows for rule in rules], float)
        if not (entity := self._original.entity):
            return p_values(counts, rows, expected, n)
        holders, marks = np.zeros(counts.shape), self._ops.marks_on_host(breaches.marks)
        for i, k in np.argwhere(counts * n > expected * rows[:, None]).tolist():
            holders[i, k] = self._entities[i].count_among(_rows(marks[i, k]))
        expected = np.array([rule.chance_entities for rule in rules], float)
        sizes = np.array(list(map(len, self._entities)), float)
        return p_values(holders, sizes, expected, len(entity.entities))

    def _tables(self, program: Program, of_deviants: bool) -> Tables:
        if of_deviants:
            tables = self._batch.as_read(program.columns)
            blocks = list(map(as_deviants, tables, self._entities))
        else:
            blocks = self._batch.blocks(program.columns)
        both = zip(program.columns, blocks[0].is_float32, strict=True)
        is_float32 = tuple(theirs or self._is_float32[j] for j, theirs in both)
        return Tables(blocks, self._batch.rows.astype(np.int64), is_float32)

    def _are_checked(self, rules: list[Rule]) -> Array:
        """Mark each [candidate, rule] whose columns are all scored. A declared one must be."""
        checked = np.ones((len(self._unscored), len(rules)), bool)
        for k, rule in enumerate(rules) if self._unscored.any() else ():
            lacking, names = self._unscored[:, rule.check.columns], self._names(rule)
            checked[:, k] = ~lacking.any(axis=1)
            for i in np.flatnonzero(~checked[:, k]).tolist() if rule.kind == "declared" else ():
                text = (
                    f"The rule {quoted(rule.text, 200)} could not be checked, as there is no value "
                    f"in {listed(compress(names, lacking[i]))}."
                )
                finding = Finding("rule", None, text, names, fails=True, rule=rule.text)
                self._findings[i].append(finding)
        return checked

    def _tell(self, rule: Rule, k: int, candidates: Array, breaches: Breaches, p: Array) -> None:
        """Score and word the k-th rule, in the candidates that break it. A `p` over 1 is chance."""
        n, names = self._original.rows, self._names(rule)
        rows, cases, case_rows, p = (values[candidates, k] for values in (*breaches[:3], p))
        shares = rows / self._batch.rows[candidates]
        excess = (p <= 1) * (shares * n - rule.chance_rows) / max(n - rule.chance_rows, 1)
        cells = candidates[:, None], rule.check.columns
        for values in (self._broken, self._distances)[: 1 + (rule.kind != "form")]:
            values[cells] = np.maximum(values[cells], excess[:, None])
        p = p * USUAL_ALPHA / len(self._original.columns)  # which is what Holm's method asks
        in_original = _in_original(rule, n)
        for i, count, case, in_case, share, size, column_p in zip(
            *map(np.ndarray.tolist, (candidates, rows, cases, case_rows, shares, excess, p)),
            strict=True,
        ):
            finding = Finding(
                "rule",
                BROKEN.name,
                f"{_in_candidate(rule, count, case, in_case)}{self._nearest(rule, i)}; "
                f"{in_original}.",
                names,
                count,
                {"share": share, "original_rows": float(rule.original_rows)},
                fails=rule.kind == "declared",
                test=ColumnTest(column_p, size) if size else None,
                rule=rule.text,
            )
            self._findings[i].append(finding)

    def _nearest(self, rule: Rule, candidate: int) -> str:
        columns = [j for _, (j,), _ in rule.strays if self._has_strays[j][candidate]]
        names = " and ".join(self._original.columns[j].name for j in columns)
        return f", taking each {names} as the nearest real value" if columns else ""

    def _names(self, rule: Rule) -> tuple[str, ...]:
        return tuple(self._original.columns[j].name for j in rule.check.columns)


def _in_candidate(rule: Rule, rows: int, case: int, case_rows: int) -> str:
    if rule.kind == "declared":
        return f"{counted(rows, 'row')} break{'s' * (rows == 1)} the rule {quoted(rule.text, 200)}"
    breach = rule.breach
    if rule.breach_in and case_rows:
        example = f"{breach}, such as {rule.breach_in(case)} ({counted(case_rows, 'row')})"
        breach = rule.breach_in(case) if case_rows == rows else example
    return f"{counted(rows, 'row')} {'has' if rows == 1 else 'have'} {breach}"


def _in_original(rule: Rule, rows: int) -> str:
    count = rule.original_rows
    if rule.kind == "declared":
        return f"so does the original, in {count:,}" if count else "the original keeps it"
    text = f"the original has {count:,}" if count else "the original has none"
    if rule.overfit >= TOLD_OVERFIT * rows:
        text += f", and fresh real rows would give {percent(rule.chance_rows / rows)}"
    return text


def _rows(marks: Array) -> Array:
    return np.flatnonzero(np.unpackbits(marks, bitorder="little"))


def _listing(parts: list[tuple[str, Array]]) -> pa.Table:
    """List the rows that break each of some rules, by row and then by rule."""
    texts, rows = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
    rules = pa.array(texts).take(np.repeat(range(len(rows)), list(map(len, rows))))
    return pa.table([np.concatenate(rows), rules], schema=LISTED).sort_by("row")
