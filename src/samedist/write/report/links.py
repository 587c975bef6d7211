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

# The section on --no-worse-than.
CHANGES = "changes"


class Link(NamedTuple):
    address: str
    words: str


def address(to: str, **choice: object) -> str:
    """Spell the address of the element with the id `to`, once `choice` is drawn."""
    return "#" + "&".join(f"{name}={value}" for name, value in (choice | {"to": to}).items())


def to_column(candidate: int, column: int) -> str:
    return address("close-up", candidate=candidate, column=column)


def _to_pair(candidate: int, first: int, second: int) -> Link:
    return Link(address("relations", candidate=candidate, pair=f"{first}-{second}"), "see the pair")


def row_id(table: str, place: int) -> str:
    return f"{table}-{place}"


class Links:
    """Finds what a sentence names. Candidates are given by their places among `entries`."""

    def __init__(self, record: Record, entries: list[Entry], gallery: Gallery) -> None:
        self._entries = entries
        self._gallery = gallery
        self.columns = {name: j for j, name in enumerate(record.column_names)}
        self._rules = {rule.rule: k for k, rule in enumerate(record.rules or ())}
        self._of_tables = catalogue.of_families(record.settings.metrics, Level.TABLE)

    def has_plots(self, i: int) -> bool:
        return not isinstance(self._gallery.detail(self._entries[i]), str)

    def of_candidate(self, i: int) -> str:
        """Lead to its worst fault: one of the whole table, or else a column's."""
        if flawed := self._entries[i].flawed:
            return self._of_metric(i, flawed[0].name)[0].address
        return address("close-up", candidate=i)

    def of_reason(self, i: int, source: Finding | Failure) -> list[Link]:
        """Lead to what shows a finding or a failure: a plot if there is one, and its rule."""
        if isinstance(source, Failure):
            return self._of_failure(i, source)
        columns = [self.columns[name] for name in source.columns if name in self.columns]
        if self.is_of_pair(source):
            return [_to_pair(i, *columns)]
        of_column = [Link(to_column(i, j), "see the column") for j in columns[:1]]
        if source.rule not in self._rules:
            return self._of_metric(i, source.metric) or of_column
        of_rule = Link(address(row_id("rule", self._rules[source.rule])), "see the rule")
        if len(columns) == 2 and self._gallery.has_pair(self._entries[i], *source.columns):
            return [_to_pair(i, *columns), of_rule]
        return [*of_column, of_rule]

    def is_of_pair(self, finding: Finding) -> bool:
        """Tell whether a finding is about what the plot of its two columns shows."""
        is_relation = finding.kind == RELATION.name and finding.is_of_all_rows
        return is_relation and len(self.columns.keys() & finding.columns) == 2

    def _of_failure(self, i: int, failure: Failure) -> list[Link]:
        if failure.column is None:
            found = self._of_metric(i, failure.metric)
        else:
            found = [Link(to_column(i, self.columns[failure.column]), "see the column")]
        if failure.kind == "worse":
            found.append(Link(address(CHANGES, changes=i), "see before and after"))
        return found

    def _of_metric(self, i: int, name: str | None) -> list[Link]:
        is_listed = any(metric.name == name for metric in self._of_tables)
        if not name or not is_listed or math.isnan(self._entries[i].value(name)):
            return []
        return [Link(address(row_id(name, i), candidate=i), "see the numbers")]
