"""Holds plots, shares and fields to the rule of disclosure, and says what a page still reveals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from samedist.core.arrays import Array
from samedist.explain.plots.detail import Histograms
from samedist.judge.rare import ORIGINAL_RUNS, idle_runs
from samedist.results.detail import FEWEST_ROWS, CandidateDetail, Detail, Histogram, Outside
from samedist.results.disclosure import EXACT, OF_PEOPLE, Disclosure, is_blurred
from samedist.results.findings import percents
from samedist.results.record import Record, Terms
from samedist.results.scores import WHOLE

# Rounding a count of more units than this leaves the first two digits of its share.
_UNITS_FOR_TWO_DIGITS = 100
# A share that is rounded more coarsely than this is told as a range.
_WIDEST_STEP = 0.02
_COMBINED_ROWS = ("combination_rows", "related_in_rows")
# A verdict is computed from runs, so a result saves those that can count, and a page rounds them.
_CANDIDATE_RUNS = ("below_original", "above_original", "new_label")


def hide_short_runs(record: Record) -> None:
    """Put 0 for each run of fewer than five real people, unless it could decide a verdict.

    This comes before the verdict, whose `p` would tell the run.
    """
    alpha = record.settings.alpha
    for scores, own in ((record.scores, ()), (record.holdout, _CANDIDATE_RUNS)):
        for fields in scores.of_columns if scores else ():
            for name in filter(fields.__contains__, ORIGINAL_RUNS + own):
                is_hidden = idle_runs(fields, name, FEWEST_ROWS - 1, alpha)
                fields[name] = fields[name] * ~is_hidden


def round_real_counts(record: Record, fewest_rows: Sequence[int]) -> None:
    """Round what a new record has of real tables, in its plots and the holdout's fields.

    A candidate that copies is real in part. For each plotted table, `fewest_rows` hold five people.
    """
    rule = record.terms.disclosure
    for fields in record.holdout.of_columns if record.holdout else ():
        for name in [name for name in fields if name.removeprefix(WHOLE) in _COMBINED_ROWS]:
            fields[name] = _rounded(rule, fields[name])
    if not record.detail:
        return
    copying = set(compress(record.names, record.scores.by_candidate["possible_copy"] == 1))
    real = {
        k: fewest if plots.holdout else rule.unit
        for k, (plots, fewest) in enumerate(zip(record.detail.candidates, fewest_rows, strict=True))
        if plots.holdout or plots.name in copying
    }
    record.detail = _with_real_rounded(record.detail, rule, real)


def _with_real_rounded(detail: Detail, rule: Disclosure, real: Mapping[int, int]) -> Detail:
    """Round the original's histograms, and those of the other tables that are real.

    `real` gives those by place, each with the fewest of its own rows that hold five people.
    """

    def table(plots: CandidateDetail, fewest: int | None) -> CandidateDetail:
        of_part = {} if fewest is None else {0: fewest}
        parts = plots.subgroups and [
            replace(part, detail=_with_real_rounded(part.detail, rule, of_part))
            for part in plots.subgroups
        ]
        columns = plots.columns if fewest is None else rounded(plots.columns, fewest)
        return replace(plots, columns=columns, subgroups=parts)

    def rounded(columns: Mapping[str, Histogram], fewest: int) -> Histograms:
        def make() -> dict[str, Histogram]:
            made = {
                name: _rounded_bars(exact, rule, fewest, detail.original[name].edges is not None)
                for name, exact in columns.items()
            }
            return {name: shown for name, shown in made.items() if shown}

        return Histograms(make)

    tables = [table(plots, real.get(k)) for k, plots in enumerate(detail.candidates)]
    return replace(detail, original=rounded(detail.original, rule.unit), candidates=tables)


def _rounded_bars(
    exact: Histogram, rule: Disclosure, fewest: int, is_ordered: bool
) -> Histogram | None:
    below, above = (end.rows if end else 0 for end in (exact.below, exact.above))
    # The end bins count what lies beyond the original's range too, which has bars of its own.
    bars = np.array([below, *exact.counts, above, exact.empty or 0])
    bars[[1, -3]] -= below, above
    shown = np.where(bars < fewest, 0, bars)
    shown[:-1] = rule.rounded_in_order(shown[:-1]) if is_ordered else rule.rounded(shown[:-1])
    shown[-1] = rule.rounded(shown[-1])
    if not shown[:-1].any() or is_blurred(shown, bars):
        return None
    below, *counts, above, empty = shown.tolist()
    counts[0] += below
    counts[-1] += above
    return replace(
        exact,
        counts=counts,
        empty=empty,
        unit=rule.unit,
        below=Outside(below, None) if below else None,
        above=Outside(above, None) if above else None,
    )


def _rounded(rule: Disclosure, counts: Array) -> Array:
    return np.where(np.isnan(counts), np.nan, rule.rounded(np.nan_to_num(counts)))


def compared_shares(
    terms: Terms, theirs: float, their_total: float, ours: float, our_total: float
) -> tuple[str, str]:
    """Spell a table's share and the original's, with enough digits to tell them apart."""
    sides = ((terms.own_disclosure, theirs, their_total), (terms.disclosure, ours, our_total))
    (here, these), (there, those) = (_told(*side) for side in sides)
    texts = percents(*these, *those)
    return here.format(*texts[: len(these)]), there.format(*texts[len(these) :])


def _told(rule: Disclosure, share: float, total: float) -> tuple[str, list[float]]:
    """Return a phrase that is true of a share, and the shares that may fill it."""
    if rule == EXACT or share in (0, 1):  # which the columns' sizes tell in any case
        return "{}", [share]
    shown = rule.share(share, total)
    step = rule.unit / total
    if shown == 0:
        return "under {}", [min(step, 0.5)]
    if shown == 1:
        return "over {}", [1 - min(step, 0.5)]
    if step > _WIDEST_STEP:
        return "{} to {}", [max(shown - step / 2, 0), min(shown + step / 2, 1)]
    return "about {}" if shown < _UNITS_FOR_TWO_DIGITS * step else "{}", [shown]


def shown_values(terms: Terms, fields: dict[str, Array], name: str, rows: float) -> Array:
    """Return a field of one table's columns as a page may show it. The table has so many rows."""
    values = fields[name]
    prefix = WHOLE if name.startswith(WHOLE) else ""
    name = name.removeprefix(WHOLE)
    if name in ORIGINAL_RUNS or (name in _CANDIDATE_RUNS and terms.of_holdout):
        return _rounded(OF_PEOPLE, values)
    if name in ("n", "m"):  # the rest are empty cells
        rule = terms.disclosure if name == "n" else terms.own_disclosure
        total = terms.original_rows if name == "n" else rows
        return values if terms.paired else total - _rounded(rule, total - values)
    if name in ("original_share", "share"):
        rule = terms.own_disclosure if name == "share" else terms.disclosure
        totals = fields["m" if name == "share" else "n"].astype(float)
        of_rows = np.isin(fields[f"{prefix}share_of"], ("empty", "filled"))
        totals[of_rows] = rows if name == "share" else terms.original_rows
        shown = values.astype(float)
        for j in np.flatnonzero(values > 0).tolist():
            shown[j] = rule.share(values[j], totals[j])
        return shown
    return values


def still_revealed(record: Record) -> str:
    """Say in one line what a page tells of the real tables."""
    told = "each column's shape, its common values and labels, the rules that hold among columns"
    if not record.detail:
        told = "the common values, labels and rules that its findings name"
    line = f"It still reveals {told}, the sizes of the tables and their parts, and exact distances."
    if record.count_unit is None:  # it was made by an earlier version
        return f"This page shows no real row. {line}"
    by_table = (f"{own.count_unit:,} in {own.original.name}" for own in record.tables or ())
    units = ", ".join(by_table) or f"{record.count_unit:,}"
    return (
        f"This page shows no real row, and rounds counts of real rows to multiples of "
        f"{units}, so that none is of fewer than five people. {line}"
    )
