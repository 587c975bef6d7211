"""What candidates must meet, and where they do not."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.core.errors import InputError
from samedist.core.names import Names
from samedist.core.thresholds import RELIABLE_MARGIN
from samedist.judge import within
from samedist.judge.baseline import Columns, changes_in_flaws, compared_columns
from samedist.judge.breaches import (
    BeyondColumnLimit,
    BeyondTableLimit,
    Breach,
    ColumnsDiffer,
    FailingFinding,
    RulesAddUp,
    Unreadable,
    Unscored,
)
from samedist.judge.fewest_rows import hidden_by_tolerance, too_few_rows
from samedist.judge.limits import ROWS, Limit, column_limits, parse_limits
from samedist.judge.noise import effective_sizes
from samedist.options.settings import Limits, Request
from samedist.results.metrics import Level, Metric
from samedist.results.record import Baseline, Failure, GateOutcome, Record
from samedist.results.scores import Scores
from samedist.results.view import View
from samedist.score import catalogue, summary
from samedist.score.columns import ks_critical, ks_p_value
from samedist.score.rules.checking import BROKEN_ROWS


@dataclass(frozen=True)
class Gate:
    limits: tuple[Limit, ...]
    fail_on_different: bool
    fewest_rows: int | None  # in place of the usual floor
    baseline: Baseline | None

    @classmethod
    def of(
        cls,
        limits: Limits | None,
        fail_on_different: bool | None,
        floors: Limits | None = None,
        baseline: Baseline | None = None,
    ) -> "Gate | None":
        """Parse the options. Without any, there is no gate."""
        parsed = parse_limits(limits) + parse_limits(floors, are_floors=True)
        if not (parsed or fail_on_different or baseline):
            return None
        return cls(
            tuple(limit for limit in parsed if limit.metric != ROWS),
            bool(fail_on_different),
            max((int(limit.value) for limit in parsed if limit.metric == ROWS), default=None),
            baseline,
        )

    @classmethod
    def requested(cls, request: Request, baseline: Baseline | None = None) -> "Gate | None":
        """Parse a request's options. `baseline` is what its `no_worse_than` came to."""
        return cls.of(request.max, request.fail_on_different, request.min, baseline)

    @classmethod
    def recorded(cls, record: Record) -> "Gate | None":
        gate = record.gate
        return cls.of(gate.max, gate.fail_on_different, gate.min, gate.baseline) if gate else None

    def in_place_of(self, earlier: "Gate | None") -> "Gate":
        """Return the gate that follows a saved one. `--min rows` alone only changes its floor."""
        if earlier and not (self.limits or self.fail_on_different or self.baseline):
            return replace(earlier, fewest_rows=self.fewest_rows)
        return self

    def spelled(self, option: str) -> list[str]:
        """Return the values of `--max` or `--min` that set this gate."""
        given = [str(limit) for limit in self.limits if limit.option == option]
        if option == "--min" and self.fewest_rows is not None:
            given.append(f"{ROWS}={self.fewest_rows}")
        return given

    def breaches(self, record: Record) -> list[Breach]:
        """List all that fails. A candidate of a complete run passes if it has none."""
        if record.ambiguity:
            raise InputError(record.ambiguity)
        found = [
            *_unscored(record),
            *_in_each_table(record, self._beyond_table_limits),
            *self._beyond_column_limits(record),
            *_failing_findings(record.scores),
            *_in_each_table(record, self._too_small),
            *_in_each_table(record, self._rules_together),
        ]
        # What the earlier release lacks must not differ. With --fail-on-different, nothing may.
        compared = self._compared(record)
        must_be_alike = [columns.is_lacking | self.fail_on_different for columns in compared]
        whole, *inside = must_be_alike or [np.array(self.fail_on_different)]
        found += _differing(View.whole(record.terms, record.scores), whole)
        alike = np.stack(inside, axis=1) if inside else whole
        found += within.breaches(record, alike, self.fail_on_different, self.baseline)
        if self.baseline:
            found += (c for c in changes_in_flaws(record, record.scores, self.baseline) if c.fails)
        for columns in compared:
            found += columns.changes(columns.is_worse)
        return found

    def _compared(self, record: Record) -> list[Columns]:
        return compared_columns(record, record.scores, self.baseline) if self.baseline else []

    def _too_small(self, record: Record) -> Iterator[Breach]:
        if self.fail_on_different or self.fewest_rows:
            yield from too_few_rows(record, self.fewest_rows, math.inf)
        elif self.baseline:
            earlier = self.baseline.whole.fields.get(record.unit, math.inf)
            yield from too_few_rows(record, self.fewest_rows, earlier)
        if self.fail_on_different:
            yield from hidden_by_tolerance(record)

    def _rules_together(self, record: Record) -> Iterator[Breach]:
        """Hold the rows that break any rule to the tolerance, unless they have their own limit."""
        if not self.fail_on_different or any(BROKEN_ROWS.name == m.metric for m in self.limits):
            return
        terms = record.terms
        fields = record.scores.by_candidate
        is_over = np.greater(fields.get(BROKEN_ROWS.name, 0), terms.tolerance)
        for i in np.flatnonzero(is_over).tolist():
            broken = sorted(
                (found.test.size, found.rows / fields["rows"][i], found.rule)
                for found in record.scores.findings_of(i)
                if found.rule and found.rows and found.test
                if found.test.p <= terms.alpha / len(terms.columns)
            )
            if len(broken) < 2 or broken[-1][0] > terms.tolerance + TOLERANCE:  # one fails alone
                continue
            excesses, shares, rules = zip(*reversed(broken), strict=True)
            share = min(fields[BROKEN_ROWS.name][i] / sum(shares), 1) * sum(excesses)
            if share > terms.tolerance + TOLERANCE:
                yield RulesAddUp(i, list(rules), float(share))

    def outcome(self, record: Record, passed: Array, failures: list[Failure]) -> GateOutcome:
        """Return what a result keeps of the gate, once its breaches are in words."""
        in_table, in_subgroup = self.could_miss(record, passed)
        return GateOutcome(
            max=self.spelled("--max"),
            fail_on_different=self.fail_on_different,
            passed=record.complete and bool(passed.all()),
            failures=failures,
            could_miss=in_table,
            could_miss_in_subgroup=in_subgroup,
            min=self.spelled("--min") or None,
            baseline=self.baseline,
        )

    def table_limits(self, record: Record) -> dict[Metric, float]:
        """Return the limits on whole candidates: those given, and the best for any other flaw."""
        found = {}
        for metric in catalogue.reported(record.settings.metrics, Level.TABLE):
            if given := [limit.value for limit in self.limits if limit.metric == metric.name]:
                found[metric] = max(given) if metric.higher_is_better else min(given)
            elif metric.flaw and (
                record.row_columns >= metric.least_columns
                or not np.isnan(record.scores.by_candidate[metric.name]).all()
            ):
                found[metric] = metric.tolerated(record.settings.risk_tolerance)
        return found

    def limited_columns(self, record: Record) -> Array:
        """Mark the columns that the gate asks anything of."""
        names = Names(record.column_names)
        limited = np.full(len(record.columns), self.fail_on_different or bool(self.baseline))
        for limit in (limit for limit in self.limits if not limit.of_table):
            named = limit.column is None or np.arange(len(limited)) == names.find(limit.column)
            limited |= named & summary.judged_columns(limit.metric, record.columns)
        return limited

    def could_miss(self, record: Record, passed: Array) -> tuple[float | None, float | None]:
        """Return the true distances that would have failed those candidates 4 times in 5.

        They are those in the whole table, and in the smallest subgroup.
        """
        if not passed.any():
            return None, None
        by_release = [columns.surely_failing()[passed] for columns in self._compared(record)]
        whole, *inside = by_release or [np.ones(1)]
        view = View.whole(record.terms, record.scores)
        on_distance = (limit for limit in self.limits if limit.metric == "distance")
        limits = column_limits(on_distance, record.columns, record.settings.metrics)
        sizes = effective_sizes(view.values, passed)
        found = self._surely_failing(view, sizes, limits.get("distance", np.inf))
        in_table = float(np.minimum(found, whole).max())
        if not record.within:
            return in_table, None
        found = self._surely_failing(*within.smallest(record, passed), np.inf)  # no --max applies
        return in_table, float(min(found, max(map(np.max, inside), default=1)))

    def _surely_failing(self, view: View, sizes: Array, limits: Array | float) -> Array:
        if self.fail_on_different:
            critical = ks_critical(view.alpha / len(view.columns), sizes)
            limits = np.minimum(limits, view.tolerance + critical)
        return np.fmin(limits + RELIABLE_MARGIN / np.sqrt(sizes), 1)

    def _beyond_table_limits(self, record: Record) -> Iterator[Breach]:
        fields = record.scores.by_candidate
        given = {limit.metric for limit in self.limits}
        for metric, limit in self.table_limits(record).items():
            values = summary.table_values(metric.name, record.scores, record.columns)
            fails = (limit - values if metric.higher_is_better else values - limit) > TOLERANCE
            by_test = metric.is_tested and metric.name not in given
            if by_test:
                fails &= ~(fields[metric.bound.name] <= limit + TOLERANCE)  # a null one fails
            for i in np.flatnonzero(record.scores.readable & fails).tolist():
                yield BeyondTableLimit(i, metric, float(fields[metric.name][i]), limit, by_test)

    def _beyond_column_limits(self, record: Record) -> Iterator[Breach]:
        values = record.scores.by_column
        settings = record.settings
        for name, limits in column_limits(self.limits, record.columns, settings.metrics).items():
            judged = summary.judged_values(name, values, record.columns)
            is_gap = "distance" in (name, catalogue.metrics()[name].part_of) and name != "missing"
            for i, j in np.argwhere((values["m"] > 0) & (judged > limits + TOLERANCE)).tolist():
                effect = values["design_effect"][i, j] if "design_effect" in values else 1
                chance = ks_p_value(
                    limits[j], values["n"][i, j] / effect, values["m"][i, j] / effect
                )
                is_noise = is_gap and chance > settings.alpha and not values["differs"][i, j]
                value = float(judged[i, j])
                yield BeyondColumnLimit(i, j, name, value, float(limits[j]), bool(is_noise))


def _in_each_table(record: Record, find: Callable[[Record], Iterator[Breach]]) -> Iterator[Breach]:
    for t, own in record.by_table().items():
        yield from (replace(breach, table=t) for breach in find(own))


def _unscored(record: Record) -> Iterator[Breach]:
    yield from map(Unreadable, np.flatnonzero(~record.scores.readable).tolist())
    for i, j in np.argwhere(record.scores.by_column["m"] == 0).tolist():
        yield Unscored(i, j)


def _failing_findings(scores: Scores) -> Iterator[Breach]:
    for i in range(len(scores)):
        yield from (FailingFinding(i, f) for f in scores.findings_of(i) if f.fails)


def _differing(view: View, must_be_alike: Array) -> Iterator[Breach]:
    differs = (view.values["differs"] == 1) & (view.values["m"] > 0) & must_be_alike
    for i in np.flatnonzero(differs.any(axis=1)).tolist():
        yield ColumnsDiffer(i, np.flatnonzero(differs[i]))
