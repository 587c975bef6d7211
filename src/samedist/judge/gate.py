"""What candidates must meet, and the failures that name what did not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from samedist.core.arrays import TOLERANCE, Array
from samedist.core.errors import InputError
from samedist.core.names import Names
from samedist.explain.column_findings import column_findings
from samedist.explain.findings import clause, in_subgroups, largest_part
from samedist.judge import ranking
from samedist.judge.fewest_rows import hidden_by_tolerance, mark_too_few_rows, too_few_rows
from samedist.judge.limits import ROWS, Limit, column_limits, option_for, parse_limits
from samedist.judge.subgroup_verdict import SCARCE, alpha_shares, whole_table
from samedist.options.settings import Limits, Request
from samedist.results.metrics import Level, Metric
from samedist.results.record import Cell, Failure, FailureKind, GateOutcome, Record
from samedist.score import catalogue
from samedist.score.columns import effective_size, ks_critical, ks_p_value

INCOMPLETE = "The result is incomplete, so it passes no gate."
NOISE_ADVICE = "--fail-on-different --tolerance, in place of --max, allows for chance"
# A gap is noisy by at most ½ / sqrt(effective size). This far over a bar, it fails 4 times in 5.
_FOUR_IN_FIVE = 0.42


@dataclass(frozen=True)
class Gate:
    limits: tuple[Limit, ...]
    fail_on_different: bool
    fewest_rows: int | None  # in place of the usual floor

    @classmethod
    def of(
        cls, limits: Limits | None, fail_on_different: bool, floors: Limits | None = None
    ) -> "Gate | None":
        parsed = parse_limits(limits) + parse_limits(floors, are_floors=True)
        if not parsed and not fail_on_different:
            return None
        return cls(
            tuple(limit for limit in parsed if limit.metric != ROWS),
            bool(fail_on_different),
            max((int(limit.value) for limit in parsed if limit.metric == ROWS), default=None),
        )

    @classmethod
    def requested(cls, request: Request) -> "Gate | None":
        return cls.of(request.max, request.fail_on_different, request.min)

    @classmethod
    def recorded(cls, record: Record) -> "Gate | None":
        gate = record.gate
        return cls.of(gate.max, gate.fail_on_different, gate.min) if gate else None

    def in_place_of(self, earlier: "Gate | None") -> "Gate":
        """Return the gate that follows a saved one. `--min rows` alone only changes its floor."""
        if earlier and not self.limits and not self.fail_on_different:
            return replace(earlier, fewest_rows=self.fewest_rows)
        return self

    def apply(self, record: Record) -> None:
        """Record the gate's verdicts."""
        failures = self.failures(record)
        mark_too_few_rows(record, self.fewest_rows)
        floors = [str(limit) for limit in self.limits if limit.option == "--min"]
        floors += [] if self.fewest_rows is None else [f"{ROWS}={self.fewest_rows}"]
        failed = {failure.candidate for failure in failures}
        passed = np.array([record.complete and name not in failed for name in record.names], bool)
        record.scores.by_candidate["passed"] = passed.astype(float)
        record.gate = GateOutcome(
            [str(limit) for limit in self.limits if limit.option == "--max"],
            self.fail_on_different,
            record.complete and not failures,
            failures,
            self.could_miss(whole_table(record, record.scores), passed),
            self._could_miss_in_subgroup(record, passed),
            floors or None,
        )

    def failures(self, record: Record) -> list[Failure]:
        if record.ambiguity:
            raise InputError(record.ambiguity)
        found = [*_unscored(record), *self._over_table_limits(record), *self._over_limits(record)]
        found += _fatal_findings(record)
        if self.fail_on_different or self.fewest_rows:
            found += too_few_rows(record, self.fewest_rows)
        if self.fail_on_different:
            whole = whole_table(record, record.scores)
            found += [*hidden_by_tolerance(whole), *_differing(whole)]
        if record.within:
            found += self._of_subgroups(record)
        order = {record.names[i]: place for place, i in enumerate(record.scores.listing_order())}
        columns = {name: j for j, name in enumerate([None, *record.column_names])}
        return sorted(
            found, key=lambda failure: (order[failure.candidate], columns[failure.column])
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
                found[metric] = metric.tolerated(record.settings.tolerance)
        return found

    def limited_columns(self, record: Record) -> Array:
        """Mark the columns that the gate asks anything of."""
        names, limited = Names(record.column_names), np.zeros(len(record.columns), bool)
        for limit in (limit for limit in self.limits if not limit.of_table):
            named = limit.column is None or np.arange(len(limited)) == names.find(limit.column)
            limited |= named & ranking.judged_columns(limit.metric, record.columns)
        return limited | self.fail_on_different

    def could_miss(self, record: Record, passed: Array) -> float | None:
        """Return a true distance that would have failed those candidates 4 times in 5."""
        if not passed.any():
            return None
        values, settings = record.scores.by_column, record.settings
        size = effective_size(values["n"][passed], values["m"][passed].clip(min=1))
        size /= values["design_effect"][passed] if record.entity else 1
        on_distance = (limit for limit in self.limits if limit.metric == "distance")
        limits = column_limits(on_distance, record.columns, settings.metrics)
        bars = np.broadcast_to(limits.get("distance", np.inf), size.shape)
        if self.fail_on_different:
            critical = ks_critical(settings.alpha / len(record.columns), size)
            bars = np.minimum(bars, (settings.tolerance or 0.0) + critical)
        return float(np.fmin(bars + _FOUR_IN_FIVE / np.sqrt(size), 1).max())

    def _could_miss_in_subgroup(self, record: Record, passed: Array) -> float | None:
        within, cells = record.within, record.scores.in_subgroups
        if not within or not passed.any():
            return None
        if not self.fail_on_different:
            return 1.0
        n, m = cells["n"][passed], cells["m"][passed].clip(min=1)
        sizes = effective_size(n, m) / (cells["design_effect"][passed] if record.entity else 1)
        size, alpha = (
            sizes[n > 0].min(initial=np.inf),
            record.settings.alpha * alpha_shares(within)[1],
        )
        bar = (record.settings.tolerance or 0.0) + ks_critical(alpha / n.shape[2], size)
        return float(min(bar + _FOUR_IN_FIVE / np.sqrt(size), 1))

    def _of_subgroups(self, record: Record) -> Iterator[Failure]:
        """Fail the subgroups that differ. One that has lost a column fails every gate."""
        scores = record.scores
        for i in np.flatnonzero((scores.by_subgroup["differs"] == 1).any(axis=1)).tolist():
            name = scores.names[i]
            for finding in scores.findings.get(name, ()) if self.fail_on_different else ():
                if finding.kind == SCARCE:
                    yield Failure("finding", name, None, SCARCE, finding.rows, None, finding.text)
            for cell, finding in in_subgroups(record, scores, i):
                if self.fail_on_different or not cell.value("m"):
                    failure = as_differing(cell, clause(finding))
                    yield replace(failure, subgroup=next(iter(finding.subgroups or ())))

    def _over_table_limits(self, record: Record) -> Iterator[Failure]:
        scores, given = record.scores, {limit.metric for limit in self.limits}
        for metric, limit in self.table_limits(record).items():
            values = ranking.table_values(metric.name, scores, record.columns)
            fails = (limit - values if metric.higher_is_better else values - limit) > TOLERANCE
            if by_test := metric.is_tested and metric.name not in given:
                fails &= ~(scores.by_candidate[metric.bound.name] <= limit + TOLERANCE)
            for i in np.flatnonzero(scores.readable & fails).tolist():
                yield _of_table(record, i, metric, limit, by_test)

    def _over_limits(self, record: Record) -> Iterator[Failure]:
        values, settings = record.scores.by_column, record.settings
        for name, limits in column_limits(self.limits, record.columns, settings.metrics).items():
            judged = ranking.judged_values(name, values, record.columns)
            is_ks_like = (
                "distance" in (name, catalogue.metrics()[name].part_of) and name != "missing"
            )
            for i, j in np.argwhere((values["m"] > 0) & (judged > limits + TOLERANCE)).tolist():
                cell, value, limit = Cell(record, record.scores, i, j), judged[i, j], limits[j]
                cause, finding = over_limit(name, value, limit), None
                if value != values[name][i, j]:
                    cause += f", as a value that is null or has too few rows counts as {value:g}"
                elif finding := largest_part(cell, name):
                    cause += f": {clause(finding)}"
                elif cell.is_mean(name):
                    cause += ", as the mean over subgroups, where small ones add their noise"
                n, m = values["n"][i, j], values["m"][i, j]
                effect = np.fmax(cell.value("design_effect"), 1)
                is_noisy = ks_p_value(np.array(limit), n / effect, m / effect) > settings.alpha
                is_noisy &= not (finding and finding.test)
                if is_ks_like and is_noisy and not values["differs"][i, j]:
                    cause += (
                        f". With {n:,.0f} and {m:,.0f} values, chance alone often exceeds this "
                        f"limit. {NOISE_ADVICE}."
                    )
                yield _of_cell("over_limit", cell, name, value, limit, cause)


def _of_table(record: Record, i: int, metric: Metric, limit: float, by_test: bool) -> Failure:
    name, value = record.names[i], float(record.scores.by_candidate[metric.name][i])
    findings = record.scores.findings.get(name, ())
    found = [finding.text for finding in findings if finding.metric == metric.name]
    if math.isnan(value):
        found += [finding.text for finding in findings if finding.leaves_unjudged]
        cause = f"{metric.name} could not be measured on these tables, so its limit is not met."
        advice = f"To do without it, give {option_for(metric)} {metric.name}={metric.worst:g}."
        cause = " ".join([cause, *found, advice])
        return Failure("unjudged", name, None, metric.name, None, limit, cause)
    cause = over_limit(metric.name, value, limit)
    if by_test:
        cause = f"{metric.name} {value:.4g} is beyond chance"
        cause += " and the tolerance" if record.settings.tolerance else ""
    cause = " ".join([f"{cause}.", *found])
    if metric.flaw:
        cause += f" {metric.flaw.advice}{' in its place' if limit and not by_test else ''}."
    kind: FailureKind = "under_limit" if metric.higher_is_better else "over_limit"
    return Failure(kind, name, None, metric.name, value, limit, cause)


def _of_cell(
    kind: FailureKind, cell: Cell, metric: str, value: float, limit: float | None, cause: str
) -> Failure:
    name, limit = cell.scores.names[cell.candidate], None if limit is None else float(limit)
    return Failure(kind, name, cell.name, metric, float(value), limit, cause)


def _unscored(record: Record) -> Iterator[Failure]:
    for name, error in record.errors.items():
        yield Failure("unreadable", name, None, None, None, None, f"could not be read: {error}")
    for i, j in np.argwhere(record.scores.by_column["m"] == 0).tolist():
        cell = Cell(record, record.scores, i, j)
        cause = f"could not be scored. {cell.value('note')}"
        yield _of_cell("unscored", cell, "distance", 1.0, None, cause)


def _fatal_findings(record: Record) -> Iterator[Failure]:
    for name, findings in record.scores.findings.items():
        for finding in (finding for finding in findings if finding.fails):
            yield Failure("finding", name, None, finding.kind, finding.rows, 0, finding.text)


def _differing(record: Record) -> Iterator[Failure]:
    values = record.scores.by_column
    differs = (values["differs"] == 1) & (values["m"] > 0)
    for i in np.flatnonzero(differs.any(axis=1)).tolist():
        for cell, findings in column_findings(record, record.scores, i, np.flatnonzero(differs[i])):
            yield as_differing(cell, "; ".join(map(clause, findings)))


def as_differing(cell: Cell, why: str) -> Failure:
    values, p = cell.scores.by_column, cell.value("p")
    is_tested = (values["p"][cell.candidate] < p) & (values["m"][cell.candidate] > 0)
    limit = cell.record.settings.alpha / (len(cell.record.columns) - int(is_tested.sum()))
    cause = f"differs: {why} (distance {cell.value('distance'):.4g}, p = {p:.2g})"
    return _of_cell("differs", cell, "p", p, limit, cause)


def over_limit(metric: str, value: float, limit: float) -> str:
    """Say that a value is over its limit, or under its floor, with enough digits to show it."""
    spellings = (f"{value:.{digits}g}" for digits in range(4, 18))
    shown = next(
        (text for text in spellings if (float(text) - limit) * (value - limit) > 0), f"{value:g}"
    )
    return f"{metric} {shown} is {'under' if value < limit else 'over'} the limit {limit:g}"
