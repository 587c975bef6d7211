"""The report, one file with Plotly inside it that makes no request; and a notebook's short view."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from samedist.core.errors import counted
from samedist.core.version import __version__
from samedist.explain import enough_rows, summary
from samedist.explain.disclosure import still_revealed
from samedist.explain.entries import Entry, entries_of
from samedist.explain.settings import options_in_force
from samedist.explain.sign_off import sign_off
from samedist.explain.standings import decision, gate_demands
from samedist.results.metrics import Level, Metric
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.score.copies.family import COPIED
from samedist.write.figures.gallery import Gallery
from samedist.write.figures.style import Json
from samedist.write.report import changes, database, study, tables, within
from samedist.write.report.data import Panel, figure_data, packed, page_data
from samedist.write.report.folders import shareable
from samedist.write.report.links import Links, address, row_id
from samedist.write.report.verdicts import MOST_REASONS, leading, verdicts_of
from samedist.write.text import visible

MOST_CANDIDATES = 5000
MOST_CELLS = 150_000
MOST_WITH_RECORDS = 10
NOTEBOOK_CANDIDATES = 10
NOTEBOOK_REASONS = 10

# The question that each section of metrics answers.
_QUESTIONS = {
    "Copies": "Does it copy real rows?",
    "Rules": "Does it have impossible rows?",
    "Repeated": "Does it repeat its own rows?",
    "Privacy risks": "What can an attacker learn?",
    "Usefulness": "Do models give the same answers?",
}


class Measured(NamedTuple):
    metric: Metric
    numbers: tables.PageTable
    records: list[tables.Titled]


def html_report(record: Record) -> str:
    record = shareable(record)
    everyone = entries_of(record)
    gallery = Gallery(record)
    most = min(MOST_CANDIDATES, max(1, MOST_CELLS // len(record.columns)))
    entries = [
        entry
        for place, entry in enumerate(everyone)
        if place < most or entry.is_holdout or not isinstance(gallery.detail(entry), str)
    ]
    links = Links(record, entries, gallery)
    panels = []
    if record.within and entries:
        panel, links = within.panel(record, entries, gallery)
        panels.append(panel)
    if record.tables and entries:
        panels.append(database.panel(record, entries, links))
    if record.gate and record.gate.baseline and entries:
        panels.append(changes.panel(record.gate.baseline, entries))
    by_size = study.panel(record, links) if record.study else None
    parts = _parts(record, everyone, entries, links, MOST_REASONS)
    data = page_data(record, parts["verdicts"], gallery, links)
    data["panels"] = [_panel_data(panel) for panel in (by_size, *panels) if panel]
    assets = files("samedist.write") / "templates"
    return _render(
        "report.html",
        **parts,
        leading=leading(parts["verdicts"]),
        by_column=tables.by_column(record, entries, links),
        links=links,
        panels=panels,
        by_size=by_size,
        topics=_topics(record, entries),
        questions=_QUESTIONS,
        rules=tables.rules(record, entries, links),
        sign_off=sign_off(record, everyone),
        kinds=summary.column_kinds(record),
        settings=options_in_force(record),
        revealed=still_revealed(record),
        made_with=record.version,
        version=__version__,
        data=packed(data),
        styles=[(assets / name).read_text("utf-8") for name in ("report.css", "sign_off.css")],
        scripts=[
            (assets / "tables.js").read_text("utf-8"),
            get_plotlyjs(),
            (assets / "plots.js").read_text("utf-8"),
        ],
    )


def _panel_data(panel: Panel) -> Json:
    table = vars(_environment().get_template("parts.html").module)["table"]
    views = [
        {
            "title": visible(view.title),
            "table": str(table(f"{panel.id}-table", view.table, panel.noun)) if view.table else "",
            "figures": list(map(figure_data, view.figures)),
        }
        for view in panel.views
    ]
    return {"id": panel.id, "ofColumns": panel.of_columns, "first": panel.first, "views": views}


def _topics(record: Record, entries: list[Entry]) -> dict[str, list[Measured]]:
    """Sort the metrics of whole tables into sections. An audit's are those of the page to sign."""
    titles = {"copied": "Copies", "broken_rows": "Rules"} | {
        metric.name: "Privacy risks" if metric.is_tested else "Usefulness"
        for metric in catalogue.audited(record.settings.metrics)
    }
    topics: dict[str, list[Measured]] = {}
    for metric in catalogue.of_families(record.settings.metrics, Level.TABLE):
        if measured := _measured(metric, entries):
            topics.setdefault(titles.get(metric.name, metric.title), []).append(measured)
    return topics | ({"Rules": topics.get("Rules", [])} if record.rules else {})


def _measured(metric: Metric, entries: list[Entry]) -> Measured | None:
    if metric is COPIED:
        found = tables.copies(entries)
        return found and Measured(metric, *found)
    records = [
        table
        for entry in entries[:MOST_WITH_RECORDS]
        for tabulate in (within.metric_tables, tables.of_records)
        for table in tabulate(metric, entry)
    ]
    numbers = tables.of_metric(metric, entries)
    return numbers and Measured(metric, numbers, records)


def notebook_html(record: Record) -> str:
    record = shareable(record)
    everyone = entries_of(record)
    entries = [e for i, e in enumerate(everyone) if i < NOTEBOOK_CANDIDATES or e.is_holdout]
    links = Links(record, entries, Gallery(record))
    return _render("notebook.html", **_parts(record, everyone, entries, links, NOTEBOOK_REASONS))


def _parts(
    record: Record, everyone: list[Entry], entries: list[Entry], links: Links, most_reasons: int
) -> dict[str, Any]:
    """Gather what the report and the notebook both show."""
    verdicts = verdicts_of(record, entries, links, most_reasons)
    decided = decision(record, everyone)
    parts: dict[str, Any] = {
        "result": record,
        "headline": summary.headline(record),
        "people": summary.people(record),
        "decision": decided,
        "fine_print": [*gate_demands(record), *decided.notes, *summary.policy(record)],
        "verdicts": verdicts,
        "unlisted": len(everyone) - len(entries),
        "ranking": tables.ranking(record, entries, [v.standing for v in verdicts], links),
        "certainty": tables.certainty(record, entries),
        "generators": record.generators
        and tables.generators(record.generators, record.settings.confidence),
        "reaches": [],
    }
    if record.study is not None:
        rows = enough_rows.judged_rows(record)
        reaches = [enough_rows.reach_of(rows, None if e.is_holdout else e.name) for e in entries]
        parts["reaches"] = [enough_rows.in_words(record, reach) for reach in reaches]
        parts["rows_needed"] = study.rows_needed(record, entries, reaches, links)
        parts["rows_by_column"] = study.rows_by_column(record, links)
    return parts


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("samedist.write"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        address=address, row_id=row_id, goal=enough_rows.GOAL, counted=counted
    )
    return environment


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
