"""The report's part on subgroups: their map, the plots of the worst, and the links to those."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, listed
from samedist.explain.entries import Entry
from samedist.explain.within import measured
from samedist.explain.wording import beyond_chance
from samedist.results.detail import CLOSE_UP_COLUMNS, CloseUp
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field, Metric
from samedist.results.record import Failure, Record, Within
from samedist.results.scores import to_plain
from samedist.score.fields import Fields
from samedist.write.figures import style
from samedist.write.figures.column import ColumnFigures, Side
from samedist.write.figures.gallery import NOT_KEPT, Gallery
from samedist.write.figures.relations import find_pair, pair_histograms
from samedist.write.figures.style import Figure
from samedist.write.report import tables
from samedist.write.report.data import Panel, View
from samedist.write.report.links import Link, Links, address, row_id
from samedist.write.report.tables import Heading, PageTable, TableCell

MOST_MAPPED_SUBGROUPS = 40
MOST_MAPPED_COLUMNS = 30
MOST_LISTED_SUBGROUPS = 200
# So many of the best candidates have a map, as do those that are plotted.
MOST_MAPS = 100
_ID = "subgroups"
_NAME = Field("name", "Subgroup", "", DType.TEXT)


class _Own(NamedTuple):
    """One candidate's subgroups."""

    entry: Entry
    within: Within
    names: Sequence[str]  # of the columns that are compared in each
    overall: dict[str, Array]  # [subgroup]
    cells: dict[str, Array]  # [subgroup, column]

    @classmethod
    def of(cls, entry: Entry) -> "_Own":
        within = entry.record.within
        assert within
        overall, cells = (
            {name: values[entry.place] for name, values in level.items()}
            for level in (entry.scores.by_subgroup, entry.scores.in_subgroups)
        )
        return cls(entry, within, within.compared(entry.record.described).names, overall, cells)


class SubgroupPlot(NamedTuple):
    subgroup: str
    columns: frozenset[str]  # one, or a pair
    figure: Figure


class SubgroupLinks(Links):
    """The links of a run with `--within`, in which a sentence may be about one subgroup."""

    def __init__(self, record: Record, entries: list[Entry], gallery: Gallery) -> None:
        super().__init__(record, entries, gallery)
        self._plots: dict[int, list[SubgroupPlot]] = {}

    def plots(self, i: int) -> list[SubgroupPlot]:
        """Return the plots of a candidate's worst subgroups."""
        if i not in self._plots:
            entry = self._entries[i]
            detail = self._gallery.detail(entry)
            close_ups = [] if isinstance(detail, str) else detail.subgroups or []
            self._plots[i] = [plot for c in close_ups for plot in _worst_plots(_Own.of(entry), c)]
        return self._plots[i]

    def of_reason(self, i: int, source: Finding | Failure) -> list[Link]:
        if isinstance(source, Finding) and source.subgroups:
            return [self.of_subgroup(i, source.subgroups[0], source.columns)]
        if isinstance(source, Failure) and source.subgroup is not None:
            return [self.of_subgroup(i, source.subgroup, (source.column or "",))]
        return super().of_reason(i, source)

    def of_subgroup(self, i: int, subgroup: str, columns: tuple[str, ...]) -> Link:
        """Lead to the plot of those columns of a subgroup, or else to the table of all."""
        for k, plot in enumerate(self.plots(i)):
            if plot.subgroup == subgroup and plot.columns == set(columns):
                return Link(_to_plot(i, k), "see the plot")
        return Link(address(_ID, subgroups=i), "see the subgroups")


def _to_plot(candidate: int, plot: int) -> str:
    return address(row_id(f"{_ID}-figures", plot), subgroups=candidate)


def panel(record: Record, entries: list[Entry], gallery: Gallery) -> tuple[Panel, Links]:
    """Show each candidate's subgroups, first those of the one in which most differ.

    The links that come with it lead there, from any sentence about a subgroup.
    """
    assert record.within
    links = SubgroupLinks(record, entries, gallery)

    def badness(i: int) -> tuple[bool, bool, int, float]:
        entry = entries[i]
        distances = entry.scores.by_subgroup["distance"][entry.place]
        differing = int((entry.scores.by_subgroup["differs"][entry.place] == 1).sum())
        return (
            entry.is_readable and not entry.is_holdout,
            bool(differing and links.plots(i)),
            differing,
            float(np.fmax.reduce(distances, initial=0.0)),
        )

    views = [_view(entry, i, gallery, links) for i, entry in enumerate(entries)]
    listed_in_full = [i for i, view in enumerate(views) if view.table]
    first = max(listed_in_full, key=badness, default=0)
    question = f"Is it right within each {' and '.join(record.within.columns)}?"
    return Panel(_ID, "Subgroups", question, "subgroups", False, first, views), links


def _view(entry: Entry, i: int, gallery: Gallery, links: SubgroupLinks) -> View:
    title = f"Subgroups in {entry.label}"
    detail = gallery.detail(entry)
    if isinstance(detail, str) and not entry.is_readable:
        return View(title, None, [detail])
    if isinstance(detail, str) and i >= MOST_MAPS:
        return View(title, None, ["The JSON output has this candidate's subgroups."])
    plots: list[Figure | str] = [plot.figure for plot in links.plots(i)]
    if isinstance(detail, str):
        plots = [detail]
    elif detail.subgroups is None:
        plots = [NOT_KEPT]
    own = _Own.of(entry)
    return View(title, _table(own, i, links), [*plots, _map(own)])


def metric_tables(metric: Metric, entry: Entry) -> Iterator[tables.Titled]:
    """Tabulate a metric of whole tables by subgroup, if it is measured so."""
    if rows := measured(entry, metric)[:MOST_LISTED_SUBGROUPS]:
        table = tables.of_rows((_NAME, *metric.of_subgroups), rows)
        yield tables.Titled(f"Subgroups of {entry.label}", table)


def _worst_first(own: _Own) -> tuple[Array, Array]:
    """Order the subgroups, and their columns. Each is cut to the most that are shown."""
    distances = own.cells["distance"]
    differs = own.cells["differs"] == 1
    # Those that differ come first, as a small subgroup's distances are large by chance.
    severity = differs + np.nan_to_num(distances) / 2
    of_subgroups = severity.max(axis=1) + 2 * own.overall["differs"]
    return (
        np.argsort(-of_subgroups, kind="stable")[:MOST_MAPPED_SUBGROUPS],
        np.argsort(-severity.max(axis=0), kind="stable")[:MOST_MAPPED_COLUMNS],
    )


def _table(own: _Own, i: int, links: SubgroupLinks) -> PageTable:
    declared = Fields.of(own.entry.record).within.by_subgroup
    fields = [declared[name] for name in ("distance", "worst_column", "rows", "original_rows")]
    order = _worst_first(own)[0].tolist()
    numbers = tables.of_rows(fields, [[own.overall[f.name][g] for f in fields] for g in order])
    plotted = [plot.subgroup for plot in links.plots(i)]
    rows = []
    for g, cells in zip(order, numbers.rows, strict=True):
        name = own.within.subgroups[g]
        differing = np.flatnonzero(own.cells["differs"][g] == 1)
        distances = own.cells["distance"][g, differing]
        differing = differing[np.argsort(-distances, kind="stable")]
        differs_in = listed((own.names[k] for k in differing.tolist()), 3)
        verdict = TableCell("no")
        if own.overall["differs"][g] == 1:
            why = f"in {differs_in}" if differs_in and own.overall["rows"][g] else "too few rows"
            verdict = TableCell(f"yes: {why}", tone="warning")
        link = _to_plot(i, plotted.index(name)) if name in plotted else ""
        rows.append([TableCell(name, link=link), verdict, *cells])
    headings = [
        Heading(_NAME.title, is_text=True),
        Heading("Differs", declared["differs"].meaning, is_text=True),
        *numbers.headings,
    ]
    note = "A small subgroup's distance is large by chance."
    if len(order) < len(own.within.subgroups):
        note += f" These are the worst {len(order)} of {len(own.within.subgroups):,}."
    return PageTable(headings, rows, [], note)


def _map(own: _Own) -> Figure:
    distances = own.cells["distance"]
    differs = own.cells["differs"] == 1
    rows = own.overall["rows"]
    down, across = _worst_first(own)
    across = np.sort(across)
    shown = np.ix_(down, across)
    texts = [
        [
            f"{style.as_text(own.within.subgroups[g])}<br>{style.as_text(own.names[k])}<br>"
            f"{counted(int(rows[g]), 'row')}, against {own.within.rows[g]:,}"
            for k in across.tolist()
        ]
        for g in down.tolist()
    ]
    heat = style.heat_map(
        float(np.fmax.reduce(distances[shown], axis=None, initial=style.FULL_COLOUR)),
        {},
        z=to_plain(distances[shown].round(4)),
        hoverongaps=False,
        text=texts,
        hovertemplate="%{text}<br>%{z}<extra></extra>",
    )
    y, x = np.nonzero(differs[shown])
    marks = {
        "x": x.tolist(),
        "y": y.tolist(),
        "mode": "markers",
        "hoverinfo": "skip",
        "marker": {"color": "#1c2126", "size": 8, "line": {"color": "#fff", "width": 1}},
    }
    caption = (
        "Darker is further from the original's same subgroup. A cell with a dot differs beyond "
        "chance. Without one, a dark cell may be only the noise of few rows."
    )
    if len(down) < len(own.within.subgroups):
        caption += f" These are the worst {len(down)} of {len(own.within.subgroups):,} subgroups."
    if len(across) < len(own.names):
        caption += f" These are the worst {len(across)} of {len(own.names):,} columns."
    layout = style.heat_map_layout(
        50 + 22 * max(len(down), 4),
        style.named_axis([own.names[k] for k in across], side="top"),
        showlegend=False,
        yaxis=style.named_axis([own.within.subgroups[g] for g in down], is_reversed=True),
    )
    return Figure("Distance by subgroup and column", caption, [heat, marks], layout)


def _worst_plots(own: _Own, close_up: CloseUp) -> list[SubgroupPlot]:
    """Plot one subgroup's worst columns: a pair, where that is worse."""
    g = own.within.subgroups.index(close_up.subgroup)
    cells = {name: values[g] for name, values in own.cells.items()}
    kept = close_up.detail.candidates[0]
    plotted = {*kept.columns, *(kept.relations.columns if kept.relations else ())}
    found: dict[frozenset[str], Figure] = {}
    for k in np.lexsort((-cells["distance"], cells["p"])).tolist():
        if own.names[k] not in plotted or len(found) == CLOSE_UP_COLUMNS:
            continue
        columns = [own.names[k]]
        if "relation" in cells and cells["relation"][k] >= cells["distance"][k]:
            columns.append(cells["related_to"][k])
        if figure := _figure(own, close_up, g, columns):
            verdict = _verdict(own, g, columns)
            title = f"{own.within.where(g)}, {' and '.join(columns)}: {verdict}"
            found.setdefault(frozenset(columns), figure._replace(title=title))
    return [SubgroupPlot(close_up.subgroup, *plot) for plot in found.items()]


def _verdict(own: _Own, g: int, columns: list[str]) -> str:
    """Say what the tests made of a plot. A pair's halves look unlike if either column differs."""
    places = [own.names.index(name) for name in columns]
    differing = [own.names[k] for k in places if own.cells["differs"][g, k] == 1]
    if len(differing) == len(columns):
        return "differs"
    if differing:
        return f"{differing[0]} differs"
    distance = own.cells["distance"][g, places].max()
    rows = counted(int(own.overall["rows"][g]), "row")
    beyond = beyond_chance(own.entry.record.settings.tolerance)
    return f"a distance of {distance:.2f}, which {rows} do not show to be {beyond}"


def _figure(own: _Own, close_up: CloseUp, g: int, names: list[str]) -> Figure | None:
    """Draw one column of a subgroup, or a pair, if the result kept its counts."""
    columns = own.entry.record.columns
    detail = close_up.detail
    kept = detail.candidates[0]
    original_rows = own.within.rows[g]
    rows = int(own.overall["rows"][g])
    if len(names) == 2:
        if not kept.relations or not (pair := find_pair(kept.relations, *names)):
            return None
        return pair_histograms(columns, detail, kept.relations, pair, (original_rows, rows))
    [name] = names
    if name not in detail.original or name not in kept.columns:
        return None
    column = columns[own.entry.record.column_names.index(name)]
    figures = ColumnFigures(column, Side(detail.original[name], original_rows))
    return figures.of(Side(kept.columns[name], rows))["shares"]
