"""The scores of tables that are judged alike: whole candidates, or groups of their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from samedist.core.arrays import Array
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
    of_tables: dict[str, Array]  # [table], such as `rows`
    names: Sequence[str]  # of the candidates
    findings: Mapping[str, Sequence[Finding]]  # by name. They are all of whole tables.
    table_rows: Array | None = None  # where each is a database: [database, its table]
    group: int | None = None  # where it views one group of each candidate's rows

    @classmethod
    def whole(cls, terms: Terms, scores: Scores) -> Self:
        """View each candidate as one table. A run without `--within` has no other view."""
        return cls(
            terms,
            terms.columns,
            terms.alpha * (terms.within.whole_share if terms.within else 1),
            terms.tolerance,
            scores.of_whole_table().by_column,
            scores.by_candidate,
            scores.names,
            scores.findings,
            scores.by_table.get("rows"),
        )

    @property
    def rows(self) -> Array:
        return self.of_tables["rows"]

    @property
    def where(self) -> str:
        """The start of a sentence about its rows. Whole tables need none."""
        within = self.terms.within
        return within.where(self.group) if within and self.group is not None else ""

    def cell(self, candidate: int, column: int) -> "Cell":
        """Return one cell. In a database, its view has the sizes of the column's own table."""
        if self.table_rows is None:
            return Cell(self, candidate, column)
        t = self.terms.table_at(column)
        of_tables = {"rows": self.table_rows[:, t]}
        view = replace(self, terms=self.terms.in_table(t), of_tables=of_tables)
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
        terms = self.view.terms
        group = self.view.group
        return (
            terms.within.rows[group] if terms.within and group is not None else terms.original_rows
        )

    def value(self, field: str) -> Any:
        """Return a field's value, or NaN for one that the result lacks."""
        values = self.view.values
        return values[field][self.candidate, self.column] if field in values else np.nan
