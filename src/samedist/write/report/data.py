"""What the page's script draws. All is listed by place, so that no user's text becomes a key."""

import base64
import json
import zlib
from collections import defaultdict
from typing import Any

import numpy as np

from samedist.core.arrays import Array
from samedist.explain import enough_rows
from samedist.explain.entries import Entry
from samedist.explain.findings import clause, why_columns_differ
from samedist.explain.standings import Standing, excess
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field
from samedist.results.record import Record
from samedist.results.scores import WHOLE, to_plain
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.score.relations import worst_pairs
from samedist.write.figures import style
from samedist.write.figures.gallery import NO_PAIR, Gallery
from samedist.write.figures.power import power_figures
from samedist.write.figures.style import Figure, Json
from samedist.write.report import power_tables, tables
from samedist.write.report.links import Link, Links, to_column
from samedist.write.text import visible

# Beyond this many cells, only plotted candidates have all of their numbers, and their words.
FULLY_TOLD_CELLS = 10_000
# The sentences tell these.
UNLISTED = ("note", "reason", WHOLE + "reason")
ALIKE, DIFFERS, FAILS = range(3)


def packed(data: Json) -> str:
    """Compress the data. Figures repeat most of each other, so they shrink to a twentieth."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def page_data(
    record: Record, entries: list[Entry], standings: list[Standing], gallery: Gallery, links: Links
) -> Json:
    fails = tables.failing_cells(record)
    fields = [
        field
        for field in Fields.of(record).by_column.values()
        if field.dtype is not DType.BOOL and field.name not in UNLISTED
    ]
    metrics = catalogue.metrics()
    is_small = len(entries) * len(record.columns) <= FULLY_TOLD_CELLS
    candidates: list[Json] = []
    for i, (entry, standing) in enumerate(zip(entries, standings, strict=True)):
        detail = gallery.detail(entry)
        in_full = is_small or not isinstance(detail, str)
        is_told = in_full and entry.is_readable
        findings = why_columns_differ(record, entry.scores, entry.place) if is_told else {}
        marks = np.where(entry.differs, DIFFERS, ALIKE)
        if not entry.is_holdout:
            marks[fails[entry.place]] = FAILS
        candidates.append(
            {
                "error": entry.value("error") and visible(entry.value("error")),
                "standing": [standing.word, standing.tone, visible(standing.sentence)],
                "noPlots": detail if isinstance(detail, str) else None,
                "marks": marks.tolist(),
                "values": [
                    _rounded(entry.by_column(field.name), field)
                    if in_full or field.name in metrics
                    else None
                    for field in fields
                ],
                "words": _words(entry, i, findings, standing, links) if is_told else None,
                "relations": _relations(entry, findings, gallery, links) if is_told else None,
            }
        )
    plotted = [i for i, shown in enumerate(candidates) if shown["noPlots"] is None]
    return {
        "style": {
            "colours": style.BLUES,
            "fullColour": style.FULL_COLOUR,
            "layout": style.layout(),
        },
        "fields": [
            {
                "title": field.title,
                "meaning": field.meaning,
                "isInteger": field.dtype is DType.INTEGER,
                "isMetric": field.name in metrics,
                "isMain": field.name in (*metrics, "n", "m", "p"),
            }
            for field in fields
        ],
        "hasGate": bool(record.gate),
        "holdout": len(entries) - 1 if record.holdout else None,
        "candidateNames": _names([entry.label for entry in entries]),
        "columnNames": _names(record.column_names),
        "candidates": candidates,
        "plotted": plotted,
        # By column, since one column's figures are the most alike, and so pack best.
        "figures": [
            [_figures(gallery.column(entries[i], j)) for i in plotted]
            for j in range(len(record.columns))
        ],
        "study": _study(record) if record.study else None,
        "firstStudied": _first_studied(record, links),
    }


def _names(names: list[str]) -> Json:
    return {
        "full": list(map(visible, names)),
        "hover": list(map(style.as_text, names)),
        "ticks": list(map(style.as_text, style.shortened(names))),
        "short": list(map(visible, style.shortened(names))),
        "menu": list(map(visible, style.shortened(names, 36))),
    }


def _rounded(values: Array, field: Field) -> list[Any]:
    if field.dtype is DType.TEXT:
        return [text and visible(text) for text in values.tolist()]
    is_p = field.name == "p" or field.name.endswith("_p")
    rounded = values.astype(float).round(4)
    are_small = np.flatnonzero((np.abs(values) < 1e-3) | is_p)
    rounded[are_small] = [float(f"{value:.2g}") for value in values[are_small].tolist()]
    return to_plain(rounded, field.dtype)


def _words(
    entry: Entry, i: int, findings: dict[int, list[Finding]], standing: Standing, links: Links
) -> list[list[tuple[str, Link | None]]]:
    """Tell of each column why it differs, which limits it is over, and its note."""
    words: list[list[tuple[str, Link | None]]] = [[] for _ in links.columns]
    for j, told in findings.items():
        for finding in told:
            why = clause(finding)
            link = links.of_finding(i, finding)
            text = finding.text if finding.text == f"{why}." else f"{why[:1].upper()}{why[1:]}."
            words[j].append((text, None if link and link.address == to_column(i, j) else link))
    for failure in standing.failures:
        if failure.column is not None and excess(failure):
            words[links.columns[failure.column]].append((f"Its {excess(failure)}.", None))
    for sentences, note, count in zip(
        words, entry.by_column("note"), entry.by_column("m"), strict=True
    ):
        if note and count:
            sentences.append((note, None))
    return [[(visible(text), link) for text, link in sentences] for sentences in words]


def figure_data(figure: Figure) -> Json:
    return figure._replace(title=visible(figure.title))._asdict()


def _figure(figure: Figure | str) -> Json | str:
    return figure if isinstance(figure, str) else figure_data(figure)


def _figures(figures: dict[str, Figure] | str) -> list[Json | str] | str:
    return figures if isinstance(figures, str) else list(map(_figure, figures.values()))


def _relations(
    entry: Entry, findings: dict[int, list[Finding]], gallery: Gallery, links: Links
) -> Json:
    """Describe the pairs that are known, each under a key such as "0-3"."""

    def key(*names: str) -> str:
        return "-".join(map(str, sorted(links.columns[name] for name in names)))

    worst = worst_pairs(entry.scores, entry.place, entry.record.column_names)
    distances = {key(p.first, p.second): round(p.distance, 4) for p in worst if p.distance >= 0}
    detail = gallery.detail(entry)
    words = defaultdict[str, dict[str, None]](dict)
    relations = None if isinstance(detail, str) else detail.relations
    if relations:
        for k, (name, row) in enumerate(zip(relations.columns, relations.distances, strict=True)):
            earlier = zip(relations.columns[:k], row, strict=False)
            distances |= {key(name, other): d for other, d in earlier if d is not None}
    for finding in (finding for told in findings.values() for finding in told):
        if links.is_of_pair(finding):
            words[key(*finding.columns)][visible(finding.text)] = None
    return {
        "matrix": _figure(gallery.matrix(entry)),
        "columns": [links.columns[name] for name in relations.columns] if relations else [],
        "distances": sorted(distances.items(), key=lambda pair: -pair[1]),
        "words": {pair: list(texts) for pair, texts in words.items()},
        "figures": {
            key(pair.first, pair.second): _figure(gallery.pair(entry, pair.first, pair.second))
            for pair in (relations.pairs if relations else ())
        },
        "noFigure": NO_PAIR if relations else gallery.matrix(entry),
    }


def _first_studied(record: Record, links: Links) -> int:
    """Choose the column that shows a difference with the fewest rows, as the decision names it."""
    study = enough_rows.judged_rows(record)
    reaches = (enough_rows.reach_of(study, name) for name in record.ranking if study)
    easiest = min(filter(None, reaches), key=lambda r: (not r.is_enough, r.size), default=None)
    return links.columns[easiest.column] if easiest else 0


def _study(record: Record) -> list[Json]:
    by_column = defaultdict(list)
    for row in record.study or ():
        by_column[row.column].append(row)
    found = []
    for rows in (by_column[name] for name in record.column_names):
        table = power_tables.power_by_size(record, rows)
        found.append(
            {
                "figures": _figures(power_figures(record, rows)),
                "headings": [heading.title for heading in table.headings],
                "rows": [[visible(cell.text) for cell in row] for row in table.rows],
            }
        )
    return found
