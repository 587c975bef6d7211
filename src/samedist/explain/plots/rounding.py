"""Rounds the histograms of real tables, by the run's one rule of disclosure."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from samedist.results.detail import CandidateDetail, Detail, Histogram, Outside
from samedist.results.disclosure import Disclosure

# A plot is left out where rounding hides or moves more than this share of a table's rows.
MOST_BLURRED = 0.25


class Histograms(Mapping[str, Histogram]):
    """One table's. They are made when first looked at, which for a wide table is seldom."""

    def __init__(self, make: Callable[[], dict[str, Histogram]]) -> None:
        self._make = make

    @cached_property
    def _made(self) -> dict[str, Histogram]:
        return self._make()

    def __getitem__(self, name: str) -> Histogram:
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Histogram]]]:
        return dict, (self._made,)


def with_real_rounded(detail: Detail, rule: Disclosure, real: Mapping[int, int]) -> Detail:
    """Round the original's histograms, and those of the other tables that are real.

    `real` gives those by place, each with the fewest of its own rows that hold five people.
    """

    def table(plots: CandidateDetail, fewest: int | None) -> CandidateDetail:
        of_part = {} if fewest is None else {0: fewest}
        parts = plots.subgroups and [
            replace(part, detail=with_real_rounded(part.detail, rule, of_part))
            for part in plots.subgroups
        ]
        columns = plots.columns if fewest is None else rounded(plots.columns, fewest)
        return replace(plots, columns=columns, subgroups=parts)

    def rounded(columns: Mapping[str, Histogram], fewest: int) -> Histograms:
        def make() -> dict[str, Histogram]:
            made = {
                name: _rounded(exact, rule, fewest, detail.original[name].edges is not None)
                for name, exact in columns.items()
            }
            return {name: shown for name, shown in made.items() if shown}

        return Histograms(make)

    tables = [table(plots, real.get(k)) for k, plots in enumerate(detail.candidates)]
    return replace(detail, original=rounded(detail.original, rule.unit), candidates=tables)


def _rounded(exact: Histogram, rule: Disclosure, fewest: int, is_ordered: bool) -> Histogram | None:
    below, above = (end.rows if end else 0 for end in (exact.below, exact.above))
    # The end bins count what lies beyond the original's range too, which has bars of its own.
    bars = np.array([below, *exact.counts, above, exact.empty or 0])
    bars[[1, -3]] -= below, above
    shown = np.where(bars < fewest, 0, bars)
    shown[:-1] = rule.rounded_in_order(shown[:-1]) if is_ordered else rule.rounded(shown[:-1])
    shown[-1] = rule.rounded(shown[-1])
    if not shown[:-1].any() or np.abs(shown - bars).sum() > MOST_BLURRED * bars.sum():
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
