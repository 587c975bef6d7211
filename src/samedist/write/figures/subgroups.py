"""A candidate's map of subgroups and columns, and the plots of its worst subgroups."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from samedist.core.errors import counted
from samedist.explain.entries import Entry
from samedist.judge.subgroup_verdict import one_subgroup
from samedist.results.detail import CLOSE_UP_COLUMNS, CandidateDetail
from samedist.results.record import Within
from samedist.results.scores import to_plain
from samedist.write.figures import style
from samedist.write.figures.gallery import Gallery
from samedist.write.figures.style import Figure

MOST_SUBGROUPS, MOST_COLUMNS = 40, 30
# A subgroup, and one or two of its columns.
Plotted: TypeAlias = tuple[str, frozenset[str]]


def subgroup_map(entry: Entry, within: Within) -> Figure:
    names, scores, i = entry.record.column_names, entry.scores, entry.place
    names = [names[j] for j in within.others(names)]
    distances, differs = scores.in_subgroups["distance"][i], scores.in_subgroups["differs"][i] == 1
    # Those that differ come first, as a small subgroup's distances are large by chance.
    severity = differs + np.nan_to_num(distances) / 2
    of_subgroups = severity.max(axis=1) + 2 * scores.by_subgroup["differs"][i]
    down = np.argsort(-of_subgroups, kind="stable")[:MOST_SUBGROUPS]
    across = np.sort(np.argsort(-severity.max(axis=0), kind="stable")[:MOST_COLUMNS])
    shown, rows = np.ix_(down, across), scores.by_subgroup["rows"][i]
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
    marker = {"color": "#1c2126", "size": 8, "line": {"color": "#fff", "width": 1}}
    marks = {
        "x": x.tolist(),
        "y": y.tolist(),
        "mode": "markers",
        "hoverinfo": "skip",
        "marker": marker,
    }
    caption = (
        "Darker is further from the original's same subgroup. A cell with a dot differs beyond "
        "chance. Without one, a dark cell may be only the noise of few rows."
    )
    for part, whole, noun in ((down, within.subgroups, "subgroups"), (across, names, "columns")):
        caption += f" These are the worst {len(part)} of {len(whole):,} {noun}." * (
            len(part) < len(whole)
        )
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


def worst_subgroups(entry: Entry, within: Within, detail: CandidateDetail) -> dict[Plotted, Figure]:
    """Plot the worst subgroups' worst columns: a pair, where that is worse."""
    found = {}
    for close_up in detail.subgroups or ():
        g = within.subgroups.index(close_up.subgroup)
        plots = replace(close_up.detail.candidates[0], name=entry.name, holdout=False)
        record = one_subgroup(entry.record, entry.scores, entry.place, g)
        record.detail = replace(close_up.detail, candidates=[plots])
        gallery, alone, told = (
            Gallery(record),
            Entry(record, record.scores, 0),
            set[frozenset[str]](),
        )
        plotted = {*plots.columns, *(plots.relations.columns if plots.relations else ())}
        for k in np.lexsort((-alone.by_column("distance"), alone.by_column("p"))).tolist():
            cell = alone.cell(k)
            if cell.name not in plotted or len(told) == CLOSE_UP_COLUMNS:
                continue
            names = [cell.name]
            figure: dict[str, Figure] | Figure | str = gallery.column(alone, k)
            if cell.value("relation") >= cell.value("distance"):
                names.append(cell.value("related_to"))
                figure = gallery.pair(alone, *names)
            if not isinstance(figure, str) and frozenset(names) not in told:
                told.add(frozenset(names))
                shown = figure if isinstance(figure, Figure) else figure["shares"]
                verdict = "differs" if cell.value("differs") == 1 else "no difference found"
                title = f"{within.where(g)}, {' and '.join(names)}: {verdict}"
                found[close_up.subgroup, frozenset(names)] = shown._replace(title=title)
    return found
