"""How subgroups are judged: each is a table of its own, and each must have enough rows.

The verdict, the gate and the earlier release see them only as `View`s that are made here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from samedist.core.arrays import Array
from samedist.core.likelihood import g_of_table
from samedist.core.thresholds import (
    FEWEST_TESTED_ROWS,
    FLOOR_SHARE,
    LARGEST_POOL_TOLERANCE,
    SECONDARY_ALPHA_DIVISOR,
)
from samedist.judge.bootstrap import BootstrapSummary, interval
from samedist.judge.breaches import Breach, FailingFinding, PartsDiffer
from samedist.judge.noise import effective_sizes, has_risen
from samedist.judge.verdict import formula_p_values, verdict
from samedist.options.settings import Settings
from samedist.results.findings import Finding
from samedist.results.record import Baseline, Numbers, Record, Terms, Within
from samedist.results.scores import WHOLE, Scores
from samedist.results.view import View
from samedist.score import catalogue, summary
from samedist.score.columns import LABEL_RUNS, RANGE_RUNS, units
from samedist.score.within import subgroup_values

# The kinds of finding by which a subgroup differs, whatever its columns hold.
ABSENT = "absent_subgroup"
SCARCE = "scarce_subgroup"
_VERDICT = ("p", "differs", "reason")


@dataclass(frozen=True)
class Shortfall:
    """Subgroups that a candidate has too few of to test."""

    within: Within
    subgroups: tuple[str, ...]  # largest first
    are_absent: bool
    is_beyond_chance: bool


def shortfalls(
    scores: Scores, within: Within, total: int, alpha: float
) -> Iterator[tuple[str, Finding]]:
    """Yield each candidate's name with a finding, for subgroups that it has too few rows of.

    A test passes what it cannot see, so a subgroup has the same floor as a table, at its share of
    the candidate. `total` is the original's rows, or its entities.
    """
    ours = np.array(within.entities or within.rows)
    theirs = scores.by_subgroup[within.unit]
    size = scores.by_candidate[within.unit][:, None]
    is_few = theirs < np.minimum(FEWEST_TESTED_ROWS, ours * size / total * FLOOR_SHARE)
    chance = np.exp(-g_of_table(ours, total - ours, theirs, size - theirs) / 2)  # Chernoff's bound
    is_real = is_few & (chance * SECONDARY_ALPHA_DIVISOR * len(ours) <= alpha)

    for are_absent, is_beyond_chance in ((True, True), (False, True), (True, False)):
        marked = ((theirs == 0) == are_absent) & (is_real == is_beyond_chance)
        for i in np.flatnonzero(marked.any(axis=1)).tolist():
            chosen = np.flatnonzero(marked[i])
            chosen = chosen[np.argsort(-ours[chosen], kind="stable")]
            names = tuple(within.subgroups[g] for g in chosen.tolist())
            finding = Finding(
                ABSENT if are_absent else SCARCE,
                None,
                columns=within.columns,
                rows=int(scores.by_subgroup["rows"][i, chosen].sum()),
                amounts={"original_rows": float(np.array(within.rows)[chosen].sum())},
                fails=are_absent and is_beyond_chance,
                subgroups=names,
                evidence=Shortfall(within, names, are_absent, is_beyond_chance),
            )
            yield scores.names[i], finding


def view_of(terms: Terms, scores: Scores, g: int) -> View:
    """View one subgroup of each candidate."""
    return replace(_view(terms, scores, slice(g, g + 1)), group=g)


def views(terms: Terms, scores: Scores) -> dict[str, View]:
    """View each subgroup, by its name."""
    names = terms.within.subgroups if terms.within else ()
    return {name: view_of(terms, scores, g) for g, name in enumerate(names)}


def _view(terms: Terms, scores: Scores, some: slice) -> View:
    """View some named subgroups, or else the pool, one candidate's after another's."""
    within = terms.within
    assert within
    tolerance = terms.tolerance
    if within.pool and within.is_pool(some.start):
        tolerance = min(tolerance + within.pool.leeway, LARGEST_POOL_TOLERANCE)
    columns = within.compared(terms.columns)
    return View(
        terms,
        columns,
        terms.alpha * within.subgroup_share,
        tolerance,
        {name: v[:, some].reshape(-1, len(columns)) for name, v in scores.in_subgroups.items()},
        {name: v[:, some].ravel() for name, v in scores.by_subgroup.items()},
        scores.names,
        {},
    )


def _tested_views(terms: Terms, scores: Scores, within: Within) -> list[View]:
    """View the named subgroups, and then any pool, as the tests take them."""
    tested = _as_tested(terms, scores, within)
    count = len(within.subgroups)
    named = count - bool(within.pool)
    spans = (slice(0, named), slice(named, count))
    return [_view(terms, tested, span) for span in spans if span.start < span.stop]


def _as_tested(terms: Terms, scores: Scores, within: Within) -> Scores:
    """Return the scores with the subgroups' fields as the tests take them.

    By chance alone, a small subgroup often has no value in a sparse column. So where either side
    has none, the test is of the subgroup's rows, and having a value is a label that one side lacks.
    """
    cells = dict(scores.in_subgroups)
    if "design_effect" in cells:  # a few units may well show less of a design effect than there is
        whole = scores.by_column["design_effect"][:, None, within.others(terms.columns.names)]
        cells["design_effect"] = np.maximum(cells["design_effect"], whole)
    is_empty = (cells["n"] == 0) | (cells["m"] == 0)
    if not is_empty.any():
        return replace(scores, in_subgroups=cells)
    theirs = {name: values[:, :, None] for name, values in scores.by_subgroup.items()}
    held = units(cells) if within.entities else (cells["n"], cells["m"])
    changed = dict.fromkeys(RANGE_RUNS + LABEL_RUNS, np.array(np.nan)) | {
        "n": np.array(within.rows)[:, None],
        "m": theirs["rows"].clip(min=1),
        "distance": np.array(0.0),
        "lost_label": held[0] * (theirs["rows"] > 0),
        "new_label": held[1],
        "labels": np.array(2),
    }
    if "n_entities" in cells:
        changed["n_entities"] = np.array(within.entities or within.rows)[:, None]
        changed["m_entities"] = theirs[within.unit].clip(min=1)
    for name, values in changed.items():
        cells[name] = np.where(is_empty, values, cells.get(name, np.nan))
    return replace(scores, in_subgroups=cells)


def add_verdicts(scores: Scores, terms: Terms) -> None:
    """Judge the subgroups, and join their verdicts with those on the whole table."""
    if not (within := terms.within) or not len(scores):
        return
    found = [verdict(view) for view in _tested_views(terms, scores, within)]
    shape = (len(scores), -1, scores.in_subgroups["n"].shape[2])
    p, differs, reason = (
        np.concatenate([of_view[name].reshape(shape) for of_view in found], axis=1)
        for name in _VERDICT
    )
    cells = scores.in_subgroups
    reason[(differs == 1) & ((cells["n"] == 0) | (cells["m"] == 0))] = "missing"

    # A column differs if it does in the whole table or in any subgroup.
    others = within.others(terms.columns.names)
    whole = {name: scores.by_column[name] for name in _VERDICT}
    overall = {name: values.copy() for name, values in whole.items()}
    overall["p"] /= within.whole_share
    least = p.min(axis=1) / within.subgroup_share
    overall["p"][:, others] = np.minimum(overall["p"][:, others], least)
    overall["p"] = overall["p"].clip(max=1)
    overall["differs"][:, others] = np.maximum(whole["differs"][:, others], differs.max(axis=1))
    strongest = np.where(differs == 1, p, np.inf).argmin(axis=1, keepdims=True)
    overall["reason"][:, others] = np.where(
        whole["differs"][:, others] == 1,
        whole["reason"][:, others],
        np.take_along_axis(reason, strongest, axis=1)[:, 0],
    )
    scores.by_column |= overall | {WHOLE + name: values for name, values in whole.items()}

    is_absent = scores.by_subgroup["rows"] == 0
    is_short = _short_subgroups(scores, within)
    p[is_absent] = np.nan
    differs[is_absent & is_short] = 1
    reason[is_absent & is_short] = "missing"
    scores.in_subgroups = cells | {"p": p, "differs": differs, "reason": reason}
    scores.by_subgroup = scores.by_subgroup | {"differs": np.maximum(differs.max(axis=2), is_short)}


def _short_subgroups(scores: Scores, within: Within) -> Array:
    """Mark each [candidate, subgroup] that a finding says has too few rows, beyond chance."""
    is_short = np.zeros((len(scores), len(within.subgroups)), bool)
    for i in range(len(scores)):
        for finding in scores.findings_of(i):
            if finding.subgroups and (finding.fails or finding.kind == SCARCE):
                short = set(finding.subgroups)
                is_short[i] |= [subgroup in short for subgroup in within.subgroups]
    return is_short


def held_against(record: Record, scores: Scores, baseline: Baseline) -> list[tuple[View, Numbers]]:
    """Pair each subgroup, as the tests take it, with the earlier release's numbers of it."""
    if not (within := record.within):
        return []
    tested = views(record.terms, _as_tested(record.terms, scores, within))
    return list(zip(tested.values(), _earlier(within, baseline), strict=True))


def _earlier(within: Within, baseline: Baseline) -> list[Numbers]:
    """Return a release's numbers of each subgroup, which are none if it lacks that."""
    known = baseline.subgroups if within.columns == baseline.within else {}
    return [known.get(name, Numbers({}, {})) for name in within.subgroups]


def breaches(
    record: Record, must_be_alike: Array, fail_on_different: bool, baseline: Baseline | None
) -> Iterator[Breach]:
    """Fail the subgroups that differ. One that has lost a column fails every gate."""
    if not (within := record.within):
        return
    scores = record.scores
    cells = scores.in_subgroups
    fails = (cells["differs"] == 1) & (must_be_alike | (cells["m"] == 0))
    # An absent subgroup, and a column that is empty throughout, have failed already.
    fails &= scores.by_subgroup["rows"][:, :, None] > 0
    fails &= scores.by_column["m"][:, None, within.others(record.described.names)] > 0
    for i in np.flatnonzero((scores.by_subgroup["differs"] == 1).any(axis=1)).tolist():
        scarce = [finding for finding in scores.findings_of(i) if finding.kind == SCARCE]
        if not fail_on_different:
            fallen = _scarcer(record, within, i, baseline) if baseline else set()
            scarce = [finding for finding in scarce if fallen.intersection(finding.subgroups or ())]
        yield from (FailingFinding(i, finding) for finding in scarce)
        if fails[i].any():
            yield PartsDiffer(i, fails[i])


def _scarcer(record: Record, within: Within, i: int, baseline: Baseline) -> set[str]:
    """Name the subgroups that have a smaller share of a candidate than of the release."""
    unit = record.unit
    total = record.scores.by_candidate[unit][i]
    earlier_total = max(baseline.whole.fields.get(unit, 0), 1)
    sizes = [numbers.fields.get(unit) for numbers in _earlier(within, baseline)]
    before = np.array(sizes, float) / earlier_total
    after = record.scores.by_subgroup[unit][i] / total
    level = record.settings.alpha / SECONDARY_ALPHA_DIVISOR / len(sizes)
    has_fallen = np.isnan(before) | has_risen(after, before, min(total, earlier_total), level)
    return set(compress(within.subgroups, has_fallen))


def smallest(record: Record, chosen: Array) -> tuple[View, Array]:
    """Return a view to test it by, and the least effective size in some candidates' subgroups."""
    cells = record.scores.in_subgroups
    size = effective_sizes(cells, chosen)[cells["n"][chosen] > 0].min(initial=np.inf)
    view = view_of(record.terms, record.scores, 0)
    return replace(view, tolerance=record.terms.tolerance), size


class Summary(BootstrapSummary):
    """The whole table's summary, and in `cells` that of every subgroup's columns, end to end."""

    def __init__(
        self, observed: Scores, terms: Terms, rows: Sequence[int], settings: Settings
    ) -> None:
        columns = terms.columns
        super().__init__(observed.of_whole_table().by_column, columns, rows, settings)
        within = terms.within
        assert within
        self._within = within
        self._terms = terms
        self._settings = settings
        self._others = within.others(columns.names)
        cells = {name: values.reshape(1, -1) for name, values in observed.in_subgroups.items()}
        # Where the original has no value, nothing is resampled.
        cells |= {"n": cells["n"].clip(min=1), "m": cells["m"] * (cells["n"] > 0)}
        described = within.compared(columns).repeated(len(within.subgroups))
        self.cells = BootstrapSummary(cells, described, None, settings)

        # The score moves with the subgroups, but for those whose value only stands in as the worst.
        name = summary.column_metric(settings.rank_by)
        values, weights = subgroup_values(name, observed, within, settings.depth)
        moves = (values.reshape(1, -1) == cells[name]) & (cells["m"] > 0)
        self.cells.column_weights = (weights * self.column_weights[self._others]).ravel() * moves[0]
        self.column_weights[self._others] = 0

    def merge(self, other: BootstrapSummary) -> None:
        assert isinstance(other, Summary)
        super().merge(other)
        self.cells.merge(other.cells)

    @property
    def score_changes(self) -> Array:
        return super().score_changes + self.cells.score_changes

    def fill(self, scores: Scores) -> None:
        """Add the intervals and p-values.

        A mean's interval is as wide as its subgroups', on average.
        """
        super().fill(scores)
        shape = scores.in_subgroups["n"].shape
        others = self._others
        scores.in_subgroups |= {
            n: values.reshape(shape) for n, values in self.cells.by_column().items()
        }
        for name in catalogue.resampled(self._settings.metrics):
            weights = subgroup_values(name, scores, self._within, self._settings.depth)[1]
            widths = np.nan_to_num(
                self.cells.half_widths(name), nan=catalogue.metrics()[name].worst
            )
            mean_width = (widths.reshape(shape) * weights).sum(axis=1)
            mean_width[np.isnan(scores.by_column[f"{name}_low"][:, others])] = np.nan
            ends = interval(name, scores.by_column[name][:, others], mean_width)
            for field, values in ends.items():
                scores.by_column[field][:, others] = values
        tested = _tested_views(self._terms._replace(tolerance=0.0), scores, self._within)
        p = np.concatenate([formula_p_values(view.values, view.tolerance) for view in tested])
        bound = SECONDARY_ALPHA_DIVISOR * p.size * p.min()
        scores.by_candidate["p_value"] = np.fmin(scores.by_candidate["p_value"], bound)
