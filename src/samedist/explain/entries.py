"""The candidates and the holdout, each as one entry, so that outputs treat them alike."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import InputError, quoted, suggestion
from samedist.explain.audit import statement
from samedist.explain.copies import CopyPart, copy_parts, exact_matches
from samedist.explain.wording import in_table
from samedist.results.findings import Finding
from samedist.results.metrics import Level, Metric
from samedist.results.record import Failure, Record
from samedist.results.scores import Scores
from samedist.results.view import View
from samedist.score import catalogue

# This always names the holdout, even if a candidate has the holdout's own name.
HOLDOUT = "(holdout)"


@dataclass(frozen=True, eq=False)
class Entry:
    record: Record
    scores: Scores
    place: int  # in those

    @property
    def name(self) -> str:
        return self.scores.names[self.place]

    @property
    def is_holdout(self) -> bool:
        return self.scores is self.record.holdout

    @property
    def label(self) -> str:
        if not self.is_holdout:
            return self.name
        return HOLDOUT if self.name == "holdout" else f"{self.name} {HOLDOUT}"

    @property
    def is_readable(self) -> bool:
        return self.value("error") is None

    @property
    def rows(self) -> int:
        return int(self.value("rows"))

    @cached_property
    def tables(self) -> list["Entry"]:
        """Its entry in the own run of each table of a database. Any other run has only itself.

        A table that it lacks is not readable.
        """
        if not self.record.tables or not self.is_readable:
            return [self]
        own = self.scores.take(np.array([self.place]))
        alone = replace(self.record, scores=own, holdout=own if self.is_holdout else None)
        runs = alone.by_table().values()
        return [Entry(run, run.holdout or run.scores, 0) for run in runs]

    def table_at(self, column: int) -> "Entry":
        """Return the one of its `tables` that has a column."""
        return self.tables[self.record.terms.table_at(column)] if self.record.tables else self

    @property
    def differs(self) -> Array:
        """Whether each column does."""
        return self.by_column("differs") == 1

    @property
    def differing(self) -> list[str]:
        """The columns that differ, worst first."""
        names = compress(self.record.described.names, self.differs)
        return sorted(names, key=lambda name: -self.distances[name])

    @cached_property
    def distances(self) -> dict[str, float]:
        names = self.record.described.names
        return dict(zip(names, self.by_column("distance").tolist(), strict=True))

    @cached_property
    def view(self) -> View:
        """Its scores as those of a whole table, at its `place`."""
        return View.whole(self.record.terms_of(self.scores), self.scores)

    @property
    def saved_findings(self) -> list[Finding]:
        """Those of its families. The others, which say why a column differs, are made anew."""
        return self.scores.findings_of(self.place)

    @property
    def failures(self) -> list[Failure]:
        gate = self.record.gate
        return gate.by_candidate.get(self.name, []) if gate and not self.is_holdout else []

    @property
    def has_difference(self) -> bool:
        return self.scores.has_difference(self.place)

    @property
    def flawed(self) -> list[Metric]:
        """The metrics that show a flaw, beyond the risk tolerance."""
        metrics = catalogue.of_families(self.record.settings.metrics, Level.TABLE)
        return [m for m in metrics if m.shows_flaw(self.value, self.record.settings.risk_tolerance)]

    @property
    def unjudged(self) -> list[Metric]:
        """The tests for a flaw that apply to it, and could not be made."""
        metrics = catalogue.of_families(self.record.settings.metrics, Level.TABLE)
        tables = [table for table in self.tables if table.is_readable and not self.is_holdout]
        return [
            m
            for m in metrics
            if m.flaw
            and any(
                t.record.row_columns >= m.least_columns and np.isnan(t.value(m.name))
                for t in tables
            )
        ]

    @property
    def remarks(self) -> list[str]:
        remarks = (
            (table.record.original.name, exact_matches(table.value)) for table in self.tables
        )
        return [
            in_table(name, text) if self.record.tables else text for name, text in remarks if text
        ]

    @property
    def copy_parts(self) -> list[CopyPart]:
        return copy_parts(self.value, self.saved_findings)

    @property
    def is_invalid(self) -> bool:
        """Whether it has a finding that fails every gate."""
        return any(finding.fails for finding in self.saved_findings)

    def statement(self, metric: Metric) -> str | None:
        """Say what a metric came to, if it was measured and has words for that."""
        return statement(metric.name, self.value)

    def value(self, field: str) -> Any:
        """Return a field's value, or NaN for one that the result lacks."""
        fields = self.scores.by_candidate
        return fields[field][self.place] if field in fields else np.nan

    def by_column(self, field: str) -> Array:
        return self.scores.by_column[field][self.place]


def entries_of(record: Record) -> list[Entry]:
    """List the candidates by rank, and then the holdout."""
    entries = [Entry(record, record.scores, i) for i in record.scores.listing_order()]
    return [*entries, Entry(record, record.holdout, 0)] if record.holdout else entries


def entry_named(record: Record, given: str | int | None) -> Entry:
    """Find an entry, or else the best. Tables from a list or an array are named by number."""
    entries = entries_of(record)
    name = None if given is None else str(given)
    for entry in entries:
        if name in (None, entry.name) or (entry.is_holdout and name in (HOLDOUT, entry.label)):
            return entry
    if name is None:
        raise InputError("The result has no candidate.")
    hint = suggestion(name, (entry.name for entry in entries))
    raise InputError(f"The result has no candidate {quoted(name)}.{hint}")
