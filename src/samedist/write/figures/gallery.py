"""Finds a result's figures, or says why there is none and how to get one."""

from typing import Any

from samedist.core.errors import InputError, listed, quoted
from samedist.core.names import Names
from samedist.explain.entries import Entry
from samedist.results.detail import FEWEST_ROWS, CandidateDetail, Histogram, Relations
from samedist.results.record import Record
from samedist.write.figures.column import ColumnFigures, Side
from samedist.write.figures.relations import find_pair, pair_histograms, relation_matrix
from samedist.write.figures.style import Figure, as_text

TITLE_HEIGHT = 70
NO_DETAIL = (
    "This result was saved without the data for plots. To get them, run it again without "
    "--no-detail (detail=False in Python)."
)
NOT_KEPT = (
    "Plots are kept only for the best and the worst few candidates. To get this one's, run it "
    "again with --show NAME (show= in Python)."
)
NOT_WORST = (
    "Only a candidate's worst cases are plotted, and only those with enough different values. To "
    "plot this one, compare it with its reference on its own."
)
TOO_ALIKE = (
    "This column has no plot, since nearly all of the original's values are equal, or too rare to "
    f"show. A plot needs two groups of at least {FEWEST_ROWS} real rows or entities, so it takes "
    "an original with more of them."
)
TOO_FEW = "This table has too few values in this column for a plot that shows no single person."
NO_PAIR = (
    "Only a candidate's worst pairs are plotted, and none that rounding would blur too much. To "
    "make this pair the worst, compare these two columns alone."
)
NO_RELATIONS = "Plots of relations need two scored columns, and relation among --metrics."


class Gallery:
    """A result's figures. Each method gives some, or else a sentence in their place."""

    def __init__(self, record: Record) -> None:
        self._record = record
        kept = record.detail.candidates if record.detail else []
        self._kept = {(plots.name, plots.holdout): plots for plots in kept}
        self._columns: dict[int, ColumnFigures] = {}

    def detail(self, entry: Entry) -> CandidateDetail | str:
        if not entry.is_readable:
            return "This candidate could not be read, so it has no plots."
        absent = NOT_KEPT if self._record.detail else NO_DETAIL
        return self._kept.get((entry.name, entry.is_holdout), absent)

    def column(self, entry: Entry, j: int) -> dict[str, Figure] | str:
        record = self._record
        detail = self.detail(entry)
        if isinstance(detail, str):
            return detail
        name = record.columns[j].name
        if record.paired and name not in detail.columns:
            return NOT_WORST
        if not record.detail or name not in record.detail.original:
            return TOO_ALIKE
        if name not in detail.columns:
            return TOO_FEW
        table = entry.table_at(j)
        if j not in self._columns:
            original = self._side(record.detail.original[name], table.record.original.rows)
            self._columns[j] = ColumnFigures(record.columns[j], original)
        return self._columns[j].of(self._side(detail.columns[name], table.rows))

    def _side(self, histogram: Histogram, rows: int) -> Side:
        if self._record.paired:  # each case has a length of its own
            rows = sum(histogram.counts) + (histogram.empty or 0)
        return Side(histogram, rows)

    def relations(self, entry: Entry) -> Relations | str:
        detail = self.detail(entry)
        return detail if isinstance(detail, str) else detail.relations or NO_RELATIONS

    def matrix(self, entry: Entry) -> Figure | str:
        if isinstance(relations := self.relations(entry), str):
            return relations
        figure = relation_matrix(relations, len(self._record.columns))
        apart = " Columns of two tables are no pair." if self._record.tables else ""
        return figure._replace(caption=figure.caption + apart)

    def has_pair(self, entry: Entry, one: str, other: str) -> bool:
        relations = self.relations(entry)
        return not isinstance(relations, str) and bool(find_pair(relations, one, other))

    def pair(self, entry: Entry, one: str, other: str) -> Figure | str:
        if isinstance(relations := self.relations(entry), str):
            return relations
        record = self._record
        if not record.detail or not (pair := find_pair(relations, one, other)):
            return NO_PAIR
        table = entry.table_at(record.described.names.index(one))
        rows = (table.record.original.rows, table.rows)
        return pair_histograms(record.columns, record.detail, relations, pair, rows)


def plot(record: Record, entry: Entry, columns: list[str], view: str) -> Any:
    """Draw one of the report's figures, as a Plotly figure."""
    from plotly import graph_objects

    known = Names(record.column_names)
    places = [known.require(name, "plot()", "The result") for name in columns]
    if len(places) > 2:
        raise InputError("plot() takes at most two columns.")
    if len(record.columns) == 1 and not places:
        places = [0]
    names = [record.columns[j].name for j in places]
    figure = _chosen(Gallery(record), entry, places, names, view)
    if isinstance(figure, str):
        raise InputError(figure)
    about = f"{names[0]} in {entry.label}" if len(names) == 1 else entry.label
    layout = figure.layout | {
        "title": {"text": as_text(about), "subtitle": {"text": as_text(figure.title)}},
        "height": figure.layout["height"] + 2 * TITLE_HEIGHT,
        "margin": figure.layout["margin"] | {"t": figure.layout["margin"]["t"] + TITLE_HEIGHT},
        "meta": {"caption": figure.caption},
        "template": "none",
    }
    return graph_objects.Figure(figure.data, layout)


def _chosen(
    gallery: Gallery, entry: Entry, places: list[int], names: list[str], view: str
) -> Figure | str:
    if len(places) != 1:
        return gallery.pair(entry, *names) if places else gallery.matrix(entry)
    if isinstance(figures := gallery.column(entry, places[0]), str):
        return figures
    absent = f"{quoted(names[0])} has no view {quoted(view)}, only {listed(map(quoted, figures))}."
    return figures.get(view, absent)
