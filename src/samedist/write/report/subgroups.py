"""The report's part on subgroups: their map, the plots of the worst, and the links to those."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samedist.core.errors import counted
from samedist.explain.entries import Entry
from samedist.results.detail import CLOSE_UP_COLUMNS, CloseUp
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field, Metric
from samedist.results.record import Failure, Record, Within
from samedist.results.scores import to_plain
from samedist.write.figures import style
from samedist.write.figures.column import ColumnFigures, Side
from samedist.write.figures.gallery import NOT_KEPT, Gallery
from samedist.write.figures.relations import find_pair, pair_histograms
from samedist.write.figures.style import Figure, Json
from samedist.write.report import tables
from samedist.write.report.data import figure_data
from samedist.write.report.links import Link, Links, address, row_id

MOST_MAPPED_SUBGROUPS = 40
MOST_MAPPED_COLUMNS = 30
MOST_LISTED_SUBGROUPS = 200
# So many of the best candidates have a map, as do those that are plotted.
MOST_MAPS = 100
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

    def of_finding(self, i: int, finding: Finding) -> Link | None:
        if finding.subgroups:
            return self._of_subgroup(i, finding.subgroups[0], finding.columns)
        return super().of_finding(i, finding)

    def is_of_pair(self, finding: Finding) -> bool:
        return not finding.subgroups and super().is_of_pair(finding)

    def of_failure(self, i: int, failure: Failure) -> Link | None:
        if failure.subgroup is not None:
            return self._of_subgroup(i, failure.subgroup, (failure.column or "",))
        return super().of_failure(i, failure)

    def _of_subgroup(self, i: int, subgroup: str, columns: tuple[str, ...]) -> Link:
        for k, plot in enumerate(self.plots(i)):
            if plot.subgroup == subgroup and plot.columns == set(columns):
                return Link(address(row_id("subgroup", k), candidate=i), "see the plot")
        return Link(address("subgroups", candidate=i), "see the subgroups")


def section_data(entry: Entry, i: int, gallery: Gallery, links: SubgroupLinks) -> Json:
    """Gather what the section shows of one candidate."""
    detail = gallery.detail(entry)
    if not entry.is_readable:
        return {"map": detail, "worst": []}
    if isinstance(detail, str) and i >= MOST_MAPS:
        return {"map": "The JSON output has this candidate's subgroups.", "worst": []}
    worst: list[Json] | str = detail if isinstance(detail, str) else NOT_KEPT
    if not isinstance(detail, str) and detail.subgroups is not None:
        worst = [
            figure_data(plot.figure) | {"id": row_id("subgroup", k)}
            for k, plot in enumerate(links.plots(i))
        ]
    return {"map": figure_data(_map(entry)), "worst": worst}


def metric_tables(metric: Metric, entry: Entry) -> Iterator[tuple[str, tables.PageTable]]:
    """Tabulate a metric of whole tables by subgroup, if it is measured so."""
    if rows := entry.by_subgroup(metric)[:MOST_LISTED_SUBGROUPS]:
        yield f"Subgroups of {entry.label}", tables.of_rows((_NAME, *metric.of_subgroups), rows)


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
    # Those that differ come first, as a small subgroup's distances are large by chance.
    severity = differs + np.nan_to_num(distances) / 2
    of_subgroups = severity.max(axis=1) + 2 * entry.scores.by_subgroup["differs"][entry.place]
    down = np.argsort(-of_subgroups, kind="stable")[:MOST_MAPPED_SUBGROUPS]
    across = np.sort(np.argsort(-severity.max(axis=0), kind="stable")[:MOST_MAPPED_COLUMNS])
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
    layout = style.layout(
        190 + 22 * len(down),
        showlegend=False,
        xaxis=style.named_axis(
            [names[k] for k in across],
            side="top",
            tickangle=-90 if len(across) > 3 else 0,
            range=[-0.5, len(across) - 0.5],
        ),
        yaxis=style.named_axis([within.subgroups[g] for g in down], range=[len(down) - 0.5, -0.5]),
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
            verdict = "differs" if cells["differs"][k] == 1 else "no difference found"
            title = f"{within.where(g)}, {' and '.join(columns)}: {verdict}"
            found.setdefault(frozenset(columns), figure._replace(title=title))
    return [SubgroupPlot(close_up.subgroup, *plot) for plot in found.items()]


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
