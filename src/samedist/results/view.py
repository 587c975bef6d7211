"""The scores of tables that are judged alike: the candidates as wholes, or their subgroups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from samedist.core.arrays import Array
from samedist.core.thresholds import LARGEST_POOL_TOLERANCE
from samedist.results.column_list import ColumnList
from samedist.results.findings import Finding
from samedist.results.record import Terms
from samedist.results.scores import Scores


@dataclass(frozen=True, eq=False)
class View:
    """Tables with the same columns, share of alpha and tolerance."""

    terms: Terms  # of the whole run
    columns: ColumnList
    alpha: float
    tolerance: float
    values: dict[str, Array]  # [table, column]
    rows: Array  # [table]
    original_rows: Array  # [table]
    names: Sequence[str]  # of the candidates
    findings: Mapping[str, Sequence[Finding]]  # by name. They are all of whole tables.
    table_rows: Array | None = None  # where each is a database: [database, its table]

    @classmethod
    def whole(cls, terms: Terms, scores: Scores) -> Self:
        """View each candidate as one table. A run without `--within` has no other view."""
        rows = scores.by_candidate["rows"]
        return cls(
            terms,
            terms.columns,
            terms.alpha * (terms.within.whole_share if terms.within else 1),
            terms.tolerance,
            scores.of_whole_table().by_column,
            rows,
            np.broadcast_to(terms.original_rows, rows.shape),
            scores.names,
            scores.findings,
            scores.by_table.get("rows"),
        )

    @classmethod
    def subgroup(cls, terms: Terms, scores: Scores, g: int) -> Self:
        """View one subgroup of each candidate."""
        return cls.subgroups(terms, scores, range(g, g + 1))

    @classmethod
    def subgroups(cls, terms: Terms, scores: Scores, chosen: range) -> Self:
        """View some named subgroups, or else the pool, one candidate's after another's."""
        within = terms.within
        assert within
        tolerance = terms.tolerance
        if within.pool and within.is_pool(chosen.start):
            tolerance = min(tolerance + within.pool.leeway, LARGEST_POOL_TOLERANCE)
        columns = within.compared(terms.columns)
        part = slice(chosen.start, chosen.stop)
        return cls(
            terms,
            columns,
            terms.alpha * within.subgroup_share,
            tolerance,
            {name: v[:, part].reshape(-1, len(columns)) for name, v in scores.in_subgroups.items()},
            scores.by_subgroup["rows"][:, part].ravel(),
            np.tile(within.rows[part], len(scores)),
            scores.names,
            {},
        )

    def cell(self, candidate: int, column: int) -> "Cell":
        """Return one cell. In a database, its view has the sizes of the column's own table."""
        if self.table_rows is None:
            return Cell(self, candidate, column)
        t = self.terms.table_at(column)
        terms = self.terms.in_table(t)
        original_rows = np.broadcast_to(terms.original_rows, self.rows.shape)
        view = replace(self, terms=terms, rows=self.table_rows[:, t], original_rows=original_rows)
        return Cell(view, candidate, column)

    def findings_of(self, table: int) -> Sequence[Finding]:
        return self.findings.get(self.names[table], ()) if self.findings else ()


class Cell(NamedTuple):
    """One column of one table of a view."""

    view: View
    candidate: int
    column: int

    @property
    def name(self) -> str:
        return self.view.columns.names[self.column]

    @property
    def rows(self) -> float:
        return self.view.rows[self.candidate]

    @property
    def original_rows(self) -> int:
        return int(self.view.original_rows[self.candidate])

    def value(self, field: str) -> Any:
        """Return a field's value, or NaN for one that the result lacks."""
        values = self.view.values
        return values[field][self.candidate, self.column] if field in values else np.nan
