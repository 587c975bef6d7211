"""The report's part on subgroups: their map, the plots of the worst, and the links to those."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.core.errors import counted, listed
from samedist.explain.entries import Entry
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
            self._plots[i] = [plot for own in close_ups for plot in _worst_plots(entry, own)]
        return self._plots[i]

    def of_reason(self, i: int, source: Finding | Failure) -> list[Link]:
        if isinstance(source, Finding) and source.subgroups:
            return [self.of_subgroup(i, source.subgroups[0], source.columns)]
        if isinstance(source, Failure) and source.subgroup is not None:
            return [self.of_subgroup(i, source.subgroup, (source.column or "",))]
        return super().of_reason(i, source)

    def is_of_pair(self, finding: Finding) -> bool:
        return not finding.subgroups and super().is_of_pair(finding)

    def of_subgroup(self, i: int, subgroup: str, columns: tuple[str, ...]) -> Link:
        """Lead to the plot of those columns of a subgroup, or else to the table of all."""
        for k, plot in enumerate(self.plots(i)):
            if plot.subgroup == subgroup and plot.columns == set(columns):
                return Link(_to_plot(i, k), "see the plot")
        return Link(address(_ID, subgroups=i), "see the subgroups")


def _to_plot(candidate: int, plot: int) -> str:
    return address(row_id(f"{_ID}-figures", plot), subgroups=candidate)


def panel(entries: list[Entry], gallery: Gallery, links: SubgroupLinks) -> Panel:
    """Show each candidate's subgroups, first those of the one in which most differ."""

    def badness(i: int) -> tuple[bool, bool, int, float]:
        entry = entries[i]
        distances = entry.scores.by_subgroup["distance"][entry.place]
        differing = len(entry.differing_subgroups)
        return (
            entry.is_readable and not entry.is_holdout,
            bool(differing and links.plots(i)),
            differing,
            float(np.fmax.reduce(distances, initial=0.0)),
        )

    views = [_view(entry, i, gallery, links) for i, entry in enumerate(entries)]
    listed_in_full = [i for i, view in enumerate(views) if view.table]
    first = max(listed_in_full, key=badness, default=0)
    question = f"Is it right within each {' and '.join(_within(entries[0]).columns)}?"
    return Panel(_ID, "Subgroups", question, "subgroups", False, first, views)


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
    return View(title, _table(entry, i, links), [*plots, _map(entry)])


def _worst_first(entry: Entry) -> tuple[Array, Array]:
    """Order the subgroups, and their columns. Each is cut to the most that are shown."""
    distances = entry.scores.in_subgroups["distance"][entry.place]
    differs = entry.scores.in_subgroups["differs"][entry.place] == 1
    # Those that differ come first, as a small subgroup's distances are large by chance.
    severity = differs + np.nan_to_num(distances) / 2
    of_subgroups = severity.max(axis=1) + 2 * entry.scores.by_subgroup["differs"][entry.place]
    return (
        np.argsort(-of_subgroups, kind="stable")[:MOST_MAPPED_SUBGROUPS],
        np.argsort(-severity.max(axis=0), kind="stable")[:MOST_MAPPED_COLUMNS],
    )


def _table(entry: Entry, i: int, links: SubgroupLinks) -> PageTable:
    within = _within(entry)
    names = _compared_columns(entry)
    declared = Fields.of(entry.record).by_subgroup
    fields = [declared[name] for name in ("distance", "worst_column", "rows", "original_rows")]
    values = {name: held[entry.place] for name, held in entry.scores.by_subgroup.items()}
    order = _worst_first(entry)[0].tolist()
    numbers = tables.of_rows(fields, [[values[f.name][g] for f in fields] for g in order])
    plotted = [plot.subgroup for plot in links.plots(i)]
    rows = []
    for g, cells in zip(order, numbers.rows, strict=True):
        name = within.subgroups[g]
        differing = np.flatnonzero(entry.scores.in_subgroups["differs"][entry.place, g] == 1)
        distances = entry.scores.in_subgroups["distance"][entry.place, g, differing]
        differing = differing[np.argsort(-distances, kind="stable")]
        differs_in = listed((names[k] for k in differing.tolist()), 3)
        verdict = TableCell("no")
        if values["differs"][g] == 1:
            why = f"in {differs_in}" if differs_in and values["rows"][g] else "too few rows"
            verdict = TableCell(f"yes: {why}", tone="warning")
        link = _to_plot(i, plotted.index(name)) if name in plotted else ""
        rows.append([TableCell(name, link=link), verdict, *cells])
    headings = [
        Heading(_NAME.title, is_text=True),
        Heading("Differs", declared["differs"].meaning, is_text=True),
        *numbers.headings,
    ]
    note = "A small subgroup's distance is large by chance."
    if len(order) < len(within.subgroups):
        note += f" These are the worst {len(order)} of {len(within.subgroups):,}."
    return PageTable(headings, rows, [], note)


def metric_tables(metric: Metric, entry: Entry) -> Iterator[tables.Titled]:
    """Tabulate a metric of whole tables by subgroup, if it is measured so."""
    if rows := entry.by_subgroup(metric)[:MOST_LISTED_SUBGROUPS]:
        table = tables.of_rows((_NAME, *metric.of_subgroups), rows)
        yield tables.Titled(f"Subgroups of {entry.label}", table)


def _within(entry: Entry) -> Within:
    assert entry.record.within
    return entry.record.within


def _compared_columns(entry: Entry) -> list[str]:
    names = entry.record.column_names
    return [names[j] for j in _within(entry).others(names)]


def _map(entry: Entry) -> Figure:
    within = _within(entry)
    names = _compared_columns(entry)
    distances = entry.scores.in_subgroups["distance"][entry.place]
    differs = entry.scores.in_subgroups["differs"][entry.place] == 1
    rows = entry.scores.by_subgroup["rows"][entry.place]
    down, across = _worst_first(entry)
    across = np.sort(across)
    shown = np.ix_(down, across)
    texts = [
        [
            f"{style.as_text(within.subgroups[g])}<br>{style.as_text(names[k])}<br>"
            f"{counted(int(rows[g]), 'row')}, against {within.rows[g]:,}"
            for k in across.tolist()
        ]
        for g in down.tolist()
    ]
    heat = {
        "type": "heatmap",
        "z": to_plain(distances[shown].round(4)),
        "zmin": 0,
        "zmax": float(np.fmax.reduce(distances[shown], axis=None, initial=style.FULL_COLOUR)),
        "xgap": 1,
        "ygap": 1,
        "colorscale": style.BLUES,
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hoverongaps": False,
        "text": texts,
        "hovertemplate": "%{text}<br>%{z}<extra></extra>",
    }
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
    if len(down) < len(within.subgroups):
        caption += f" These are the worst {len(down)} of {len(within.subgroups):,} subgroups."
    if len(across) < len(names):
        caption += f" These are the worst {len(across)} of {len(names):,} columns."
    layout = style.heat_map_layout(
        50 + 22 * max(len(down), 4),
        style.named_axis([names[k] for k in across], side="top"),
        showlegend=False,
        yaxis=style.named_axis([within.subgroups[g] for g in down], is_reversed=True),
    )
    return Figure("Distance by subgroup and column", caption, [heat, marks], layout)


def _worst_plots(entry: Entry, close_up: CloseUp) -> list[SubgroupPlot]:
    """Plot one subgroup's worst columns: a pair, where that is worse."""
    within = _within(entry)
    g = within.subgroups.index(close_up.subgroup)
    cells = {name: values[entry.place, g] for name, values in entry.scores.in_subgroups.items()}
    names = _compared_columns(entry)
    kept = close_up.detail.candidates[0]
    plotted = {*kept.columns, *(kept.relations.columns if kept.relations else ())}
    found: dict[frozenset[str], Figure] = {}
    for k in np.lexsort((-cells["distance"], cells["p"])).tolist():
        if names[k] not in plotted or len(found) == CLOSE_UP_COLUMNS:
            continue
        columns = [names[k]]
        if "relation" in cells and cells["relation"][k] >= cells["distance"][k]:
            columns.append(cells["related_to"][k])
        if figure := _figure(entry, close_up, g, columns):
            verdict = _verdict(entry, g, columns)
            title = f"{within.where(g)}, {' and '.join(columns)}: {verdict}"
            found.setdefault(frozenset(columns), figure._replace(title=title))
    return [SubgroupPlot(close_up.subgroup, *plot) for plot in found.items()]


def _verdict(entry: Entry, g: int, columns: list[str]) -> str:
    """Say what the tests made of a plot. A pair's halves look unlike if either column differs."""
    names = _compared_columns(entry)
    places = [names.index(name) for name in columns]
    cells = entry.scores.in_subgroups
    differing = [names[k] for k in places if cells["differs"][entry.place, g, k] == 1]
    if len(differing) == len(columns):
        return "differs"
    if differing:
        return f"{differing[0]} differs"
    distance = cells["distance"][entry.place, g, places].max()
    rows = counted(int(entry.scores.by_subgroup["rows"][entry.place, g]), "row")
    beyond = "chance and the tolerance" if entry.record.settings.tolerance else "chance"
    return f"a distance of {distance:.2f}, which {rows} do not show to be beyond {beyond}"


def _figure(entry: Entry, close_up: CloseUp, g: int, names: list[str]) -> Figure | None:
    """Draw one column of a subgroup, or a pair, if the result kept its counts."""
    columns = entry.record.columns
    detail = close_up.detail
    kept = detail.candidates[0]
    original_rows = _within(entry).rows[g]
    rows = int(entry.scores.by_subgroup["rows"][entry.place, g])
    if len(names) == 2:
        if not kept.relations or not (pair := find_pair(kept.relations, *names)):
            return None
        return pair_histograms(columns, detail, kept.relations, pair, (original_rows, rows))
    [name] = names
    if name not in detail.original or name not in kept.columns:
        return None
    column = columns[entry.record.column_names.index(name)]
    figures = ColumnFigures(column, Side(detail.original[name], original_rows))
    return figures.of(Side(kept.columns[name], rows))["shares"]
