"""The page's links. Each is an address that plots.js reads: what to draw, and where to land."""

import math
from typing import NamedTuple

from samedist.explain.entries import Entry
from samedist.results.findings import Finding
from samedist.results.metrics import Level
from samedist.results.record import Failure, Record
from samedist.score import catalogue
from samedist.score.relations import RELATION
from samedist.write.figures.gallery import Gallery


class Link(NamedTuple):
    address: str
    words: str


def address(to: str, **choice: object) -> str:
    """Spell the address of the element with the id `to`, once `choice` is drawn."""
    return "#" + "&".join(f"{name}={value}" for name, value in (choice | {"to": to}).items())


def to_column(candidate: int, column: int) -> str:
    return address("close-up", candidate=candidate, column=column)


def row_id(table: str, place: int) -> str:
    return f"{table}-{place}"


class Links:
    """Finds what a sentence names. Candidates are given by their places among `entries`."""

    def __init__(self, record: Record, entries: list[Entry], gallery: Gallery) -> None:
        self._record = record
        self._entries = entries
        self._gallery = gallery
        self.columns = {name: j for j, name in enumerate(record.column_names)}
        self._rules = {rule.rule: k for k, rule in enumerate(record.rules or ())}
        self._of_tables = catalogue.of_families(record.settings.metrics, Level.TABLE)

    def has_plots(self, i: int) -> bool:
        return not isinstance(self._gallery.detail(self._entries[i]), str)

    def of_candidate(self, i: int) -> str:
        """Lead to its worst fault: one of the whole table, or else a column's."""
        entry = self._entries[i]
        tolerance = self._record.settings.tolerance
        flawed = (m for m in self._of_tables if m.shows_flaw(entry.value, tolerance))
        if link := next((self._of_metric(i, metric.name) for metric in flawed), None):
            return link.address
        return address("close-up", candidate=i)

    def of_finding(self, i: int, finding: Finding) -> Link | None:
        columns = [self.columns[name] for name in finding.columns if name in self.columns]
        if self.is_of_pair(finding):
            return self._of_pair(i, *columns)
        if finding.rule in self._rules and len(columns) != 1:
            return Link(address(row_id("rule", self._rules[finding.rule])), "see the rule")
        of_column = Link(to_column(i, columns[0]), "see the column") if columns else None
        return (not finding.rule and self._of_metric(i, finding.metric)) or of_column

    def is_of_pair(self, finding: Finding) -> bool:
        """Tell whether a finding is about what the plot of its two columns shows."""
        return finding.kind == RELATION.name and len(self.columns.keys() & finding.columns) == 2

    def of_failure(self, i: int, failure: Failure) -> Link | None:
        if failure.column is None:
            return self._of_metric(i, failure.metric)
        return Link(to_column(i, self.columns[failure.column]), "see the column")

    def _of_pair(self, i: int, first: int, second: int) -> Link:
        return Link(address("relations", candidate=i, pair=f"{first}-{second}"), "see the pair")

    def _of_metric(self, i: int, name: str | None) -> Link | None:
        is_listed = any(metric.name == name for metric in self._of_tables)
        if not name or not is_listed or math.isnan(self._entries[i].value(name)):
            return None
        return Link(address(row_id(name, i), candidate=i), "see the numbers")
