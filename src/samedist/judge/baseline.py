"""Tells where candidates are worse than an earlier release. See docs/reference/gate.md."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from samedist.core import thresholds
from samedist.core.arrays import TOLERANCE, Array
from samedist.judge import noise, within
from samedist.judge.breaches import Change
from samedist.judge.new_faults import new_faults, small_faults
from samedist.results.metrics import Level, Metric
from samedist.results.record import Baseline, Numbers, Record
from samedist.results.scores import Scores
from samedist.results.view import Cell, View
from samedist.score import catalogue, summary
from samedist.score.columns import ks_critical

# Shares of faulty values, which matter long before they move a distance.
_FAULTS = ("outside", "broken")


def baseline_of(record: Record, sha256: str | None) -> Baseline:
    """Keep the numbers of a run's one candidate that later ones are held against."""
    scores = record.scores
    of_table = ["rows", record.unit]
    for metric in _flaws(record):
        of_table += [metric.name, *(end.name for end in metric.interval)]
    whole = _numbers(View.whole(record.terms, scores), of_table)
    inside = {
        name: _numbers(view, [record.unit])
        for name, view in within.views(record.terms, scores).items()
    }
    columns = record.within.columns if record.within else ()
    return Baseline(scores.names[0], sha256, record.original.rows, whole, columns, inside)


def _numbers(view: View, names: list[str]) -> Numbers:
    def known(values: dict[str, float]) -> dict[str, float]:
        return {name: float(value) for name, value in values.items() if not math.isnan(value)}

    kept = ("n", "m", "design_effect", "distance", *summary.distance_parts(), *_FAULTS)
    lines = {name: view.values[name][0].tolist() for name in kept if name in view.values}
    lines |= {name: faults[0].tolist() for name, faults in small_faults(view.values).items()}
    return Numbers(
        known({name: view.of_tables[name][0] for name in names}),
        {
            column: known({name: line[j] for name, line in lines.items()})
            for j, column in enumerate(view.columns.names)
        },
    )


class Columns:
    """The columns of a view, each held against the release's. Arrays are [candidate, column]."""

    def __init__(self, view: View, earlier: Numbers, baseline: Baseline) -> None:
        self.view = view
        self._release = baseline.name
        self._earlier = [earlier.columns.get(name, {}) for name in view.columns.names]
        self._level = view.alpha / len(view.columns)
        self._values = values = view.values | small_faults(view.values)
        m = values["m"].clip(min=1)
        earlier_m = self._before("m")
        # With next to no values, the release says as little of a column as with none.
        fewest = np.minimum(thresholds.FEWEST_TESTED_ROWS, m * thresholds.BASELINE_FLOOR_SHARE)
        self.is_lacking = earlier_m < fewest

        effects = np.fmax(values.get("design_effect", 1), self._before("design_effect"))
        n, earlier_n = (counts.clip(min=1) for counts in (values["n"], self._before("n")))
        earlier_m = earlier_m.clip(min=1)
        # Two gaps from one original differ by no more than the two candidates do.
        is_same = (baseline.original_rows == view.terms.original_rows) & (n == earlier_n)
        of_originals = np.where(is_same, 0, 1 / n + 1 / earlier_n)
        self._sizes = 1 / (effects * (1 / m + 1 / earlier_m + of_originals))
        self._fewest = np.minimum(np.minimum(m, earlier_m), np.where(is_same, np.inf, n)) / effects
        self._scale = np.minimum(earlier_m / m, earlier_n / n).clip(max=1)
        ratios = np.sqrt((1 / earlier_n + 1 / earlier_m) / (1 / n + 1 / m))
        self._allowances = noise.Allowances.beside(ratios)

    def _before(self, name: str) -> Array:
        """Return one of the release's fields. What it did not measure counts as perfect."""
        return np.array([[column.get(name, 0.0) for column in self._earlier]])

    @property
    def _chance(self) -> Array:
        """The rise that chance rarely exceeds. A fall is no failure, so it has one side."""
        return ks_critical(min(2 * self._level, 1), self._sizes)

    def surely_failing(self) -> Array:
        """Return the true distance from which each column would fail 4 times in 5."""
        own_noise = noise.noise(self.view.values)
        as_new = ks_critical(self._level, np.array(1)) + thresholds.RELIABLE_MARGIN
        rise = self._chance + thresholds.RELIABLE_MARGIN / np.sqrt(self._sizes)
        found = np.where(self.is_lacking, as_new * own_noise, self._before("distance") + rise)
        return np.fmin(found + self.view.tolerance, 1)

    @property
    def is_worse(self) -> Array:
        return np.any(list(self._worse.values()), axis=0)

    @cached_property
    def _worse(self) -> dict[str, Array]:
        """The cells that are worse, by each field that can show it."""
        values = self._values
        chance = self._chance
        bar = chance + self.view.tolerance
        parts = noise.parts(values, self._allowances)
        # An empty column of a subgroup has parts, and no distance.
        distance = np.fmin(noise.largest(parts), values["distance"])
        found = {"distance": distance - self._before("distance") > bar}
        # An old fault must not hide a new one, unless the column is better on the whole.
        is_no_better = values["distance"] >= self._before("distance") - chance
        for name, part in parts.items():
            found[name] = is_no_better & (part - self._before(name) > bar)
        level = self._level / thresholds.SECONDARY_ALPHA_DIVISOR
        for name in filter(values.__contains__, _FAULTS):
            before = self._before(name)
            allowed = before + self.view.tolerance / thresholds.RARE_TOLERANCE_DIVISOR
            if name == "broken":
                unseen = thresholds.UNSEEN_FAULTY_ROWS / self._fewest
                allowed = np.maximum(before + self.view.tolerance, unseen)
            has_risen = noise.has_risen(allowed, values[name], self._fewest, level)
            found[name] = has_risen & (values[name] >= 2 * before)
        found |= new_faults(values, self._before, self._scale, self.view.tolerance)
        is_compared = ~self.is_lacking & (values["m"] > 0)
        return {name: is_worse & is_compared for name, is_worse in found.items()}

    def changes(self, chosen: Array) -> Iterator[Change]:
        """Yield some cells' distances, or else the first field that shows one to be worse."""
        values = self._values
        fails = self.is_worse | (self.is_lacking & (values["differs"] == 1))
        for i, j in np.argwhere(chosen).tolist():
            name = next((name for name, worse in self._worse.items() if worse[i, j]), "distance")
            before = math.nan if self.is_lacking[i, j] else self._earlier[j].get(name, 0.0)
            after = float(values[name][i, j])
            yield Change(
                i, self._release, name, before, after, bool(fails[i, j]), Cell(self.view, i, j)
            )


def compared_columns(record: Record, scores: Scores, baseline: Baseline) -> list[Columns]:
    """Hold each view against the release, first that of the whole table."""
    whole = Columns(View.whole(record.terms, scores), baseline.whole, baseline)
    inside = within.held_against(record, scores, baseline)
    return [whole, *(Columns(view, earlier, baseline) for view, earlier in inside)]


def changes(record: Record, scores: Scores, baseline: Baseline) -> list[Change]:
    """List every measure of some candidates, before and after."""
    found = list(changes_in_flaws(record, scores, baseline))
    for columns in compared_columns(record, scores, baseline):
        found += columns.changes(~np.isnan(columns.view.values["distance"]))
    return found


def changes_in_flaws(record: Record, scores: Scores, baseline: Baseline) -> Iterator[Change]:
    """Yield `copied` and each risk, where it was measured."""
    earlier = baseline.whole.fields
    level = record.settings.alpha / thresholds.SECONDARY_ALPHA_DIVISOR
    for metric in _flaws(record):
        after = scores.by_candidate[metric.name]
        before = earlier.get(metric.name, metric.best)
        allowed = before + record.settings.accepted_risk * (metric.worst - metric.best)
        if metric.is_tested:  # the errors of two estimates add as their squares
            margin = after - scores.by_candidate[metric.bound.name]
            earlier_margin = earlier.get(metric.interval[1].name, before) - before
            fails = after - np.hypot(margin, earlier_margin) > allowed + TOLERANCE
        else:
            most = min(earlier.get(record.unit, math.inf), record.settings.searched_rows)
            sizes = scores.by_candidate[record.unit].clip(1, most)
            # One kind of copy may have gone unseen beside another.
            unseen = thresholds.UNSEEN_FAULTY_ROWS / sizes.clip(min=1)
            fails = noise.has_risen(allowed + unseen, after, sizes, level)
        known = earlier.get(metric.name, math.nan)
        for i in np.flatnonzero(~np.isnan(after)).tolist():
            yield Change(i, baseline.name, metric.name, known, float(after[i]), bool(fails[i]))


def _flaws(record: Record) -> list[Metric]:
    return [m for m in catalogue.reported(record.settings.metrics, Level.TABLE) if m.flaw]
