"""What the page's script draws. All is listed by place, so that no user's text becomes a key."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from samedist.core.arrays import Array
from samedist.explain.disclosure import shown_values
from samedist.explain.entries import Entry
from samedist.explain.findings import clause, why_columns_differ
from samedist.explain.standings import excess
from samedist.results.column_metrics import LOST_VALUES
from samedist.results.findings import Finding
from samedist.results.metrics import DType, Field
from samedist.results.record import Record
from samedist.results.scores import WHOLE, to_plain
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.score.relations import RELATION, worst_pairs
from samedist.write.figures import style
from samedist.write.figures.gallery import NO_PAIR, Gallery
from samedist.write.figures.style import Figure, Json
from samedist.write.names import shortened
from samedist.write.report import tables
from samedist.write.report.links import Links, to_column
from samedist.write.report.verdicts import Line, Verdict
from samedist.write.text import visible

# Beyond this many cells, only plotted candidates have all of their numbers, and their words.
FULLY_TOLD_CELLS = 10_000
# The sentences tell these.
UNLISTED = ("note", "reason", WHOLE + "reason", *LOST_VALUES.values())
LONGEST_IN_MENU = 32
ALIKE, DIFFERS, FAILS = range(3)


class View(NamedTuple):
    """What a panel shows of one candidate or column. A sentence may stand in for a figure."""

    title: str
    table: tables.PageTable | None
    figures: Sequence[Figure | str]


class Panel(NamedTuple):
    """A section with a menu of its own, and a view for each of its choices."""

    id: str
    title: str
    question: str
    noun: str  # what the rows of its tables are
    of_columns: bool  # its menu is; or else of candidates
    first: int  # the choice that it opens on
    views: list[View]


def packed(data: Json) -> str:
    """Compress the data. Figures repeat most of each other, so they shrink to a twentieth."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def page_data(record: Record, verdicts: list[Verdict], gallery: Gallery, links: Links) -> Json:
    entries = [verdict.entry for verdict in verdicts]
    fails = record.failing_cells()
    fields = [
        field
        for field in Fields.of(record).by_column.values()
        if field.dtype is not DType.BOOL and field.name not in UNLISTED
    ]
    metrics = catalogue.metrics()
    is_small = len(entries) * len(record.columns) <= FULLY_TOLD_CELLS
    candidates: list[Json] = []
    for i, verdict in enumerate(verdicts):
        entry = verdict.entry
        standing = verdict.standing
        detail = gallery.detail(entry)
        in_full = is_small or not isinstance(detail, str)
        is_told = in_full and entry.is_readable
        findings = why_columns_differ(entry) if is_told else {}
        marks = np.where(entry.differs, DIFFERS, ALIKE)
        if not entry.is_holdout:
            marks[fails[entry.place]] = FAILS
        candidates.append(
            {
                "error": entry.value("error") and visible(entry.value("error")),
                "standing": [standing.word, standing.tone, visible(standing.sentence)],
                "noPlots": detail if isinstance(detail, str) else None,
                "marks": marks.tolist(),
                "values": _values(entry, fields, None if in_full else metrics),
                "words": _words(verdict, i, findings, links) if is_told else None,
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
        "hasTolerance": bool(record.settings.tolerance),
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
        "worstRelated": _worst_related(entries, plotted),
    }


def _worst_related(entries: list[Entry], plotted: list[int]) -> int:
    """Choose the candidate that has the worst pair, among those with plots if any has."""

    def worst_pair(i: int) -> tuple[bool, bool, float]:
        entry = entries[i]
        if not entry.is_readable or RELATION.name not in entry.scores.by_column:
            return False, False, 0.0
        largest = np.fmax.reduce(entry.by_column(RELATION.name), initial=0.0)
        return not entry.is_holdout, i in plotted, float(largest)

    return max(range(len(entries)), key=worst_pair, default=0)


def _names(names: list[str]) -> Json:
    ticks = shortened(names, style.LONGEST_TICK)
    return {
        "full": list(map(visible, names)),
        "hover": list(map(style.as_text, names)),
        "ticks": list(map(style.as_text, ticks)),
        "short": list(map(visible, ticks)),
        "menu": list(map(visible, shortened(names, LONGEST_IN_MENU))),
    }


def _values(entry: Entry, fields: list[Field], only: Container[str] | None) -> list[Any]:
    """List each field's values by column, as a page may show them. `only` limits the fields."""
    found: list[Any] = [[] if only is None or field.name in only else None for field in fields]
    for own in entry.tables:
        terms = own.record.terms_of(own.scores)
        held = {name: own.by_column(name) for name in own.scores.by_column}
        for field, values in zip(fields, found, strict=True):
            if values is not None:
                values += _rounded(shown_values(terms, held, field.name, own.value("rows")), field)
    return found


def _rounded(values: Array, field: Field) -> list[Any]:
    if field.dtype is DType.TEXT:
        return [text and visible(text) for text in values.tolist()]
    is_p = field.name == "p" or field.name.endswith("_p")
    rounded = values.astype(float).round(4)
    are_small = np.flatnonzero((np.abs(values) < 1e-3) | is_p)
    rounded[are_small] = [float(f"{value:.2g}") for value in values[are_small].tolist()]
    return to_plain(rounded, field.dtype)


def _words(
    verdict: Verdict, i: int, findings: dict[int, list[Finding]], links: Links
) -> list[list[Line]]:
    """Tell of each column why it differs, which rules it breaks, its limits and its note."""
    entry = verdict.entry
    words: list[list[Line]] = []
    of_rules = [f for f in entry.saved_findings if f.rule]
    for name, j in links.columns.items():
        told = findings.get(j, [])
        told = told + [f for f in of_rules if name in f.columns and f not in told]
        words.append([_in_column(finding, i, j, links) for finding in told])
    for failure in verdict.failures:
        if failure.column is not None and excess(failure):
            words[links.columns[failure.column]].append(Line(f"Its {excess(failure)}.", []))
    for lines, note, count in zip(
        words, entry.by_column("note"), entry.by_column("m"), strict=True
    ):
        if note and count:
            lines.append(Line(note, []))
    return [[line._replace(text=visible(line.text)) for line in lines] for lines in words]


def _in_column(finding: Finding, i: int, j: int, links: Links) -> Line:
    why = clause(finding)
    text = finding.text if finding.text == f"{why}." else f"{why[:1].upper()}{why[1:]}."
    elsewhere = [link for link in links.of_reason(i, finding) if link.address != to_column(i, j)]
    return Line(text, elsewhere)


def figure_data(figure: Figure | str) -> Json | str:
    if isinstance(figure, str):
        return figure
    return figure._replace(title=visible(figure.title))._asdict()


def _figures(figures: dict[str, Figure] | str) -> list[Json | str] | str:
    return figures if isinstance(figures, str) else list(map(figure_data, figures.values()))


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
        "matrix": figure_data(gallery.matrix(entry)),
        "columns": [links.columns[name] for name in relations.columns] if relations else [],
        "distances": sorted(distances.items(), key=lambda pair: -pair[1]),
        "words": {pair: list(texts) for pair, texts in words.items()},
        "figures": {
            key(pair.first, pair.second): figure_data(gallery.pair(entry, pair.first, pair.second))
            for pair in (relations.pairs if relations else ())
        },
        "noFigure": NO_PAIR if relations else gallery.matrix(entry),
    }
