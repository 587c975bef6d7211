"""The report, one file with Plotly inside it that makes no request; and a notebook's short view."""

from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from samedist.core.errors import counted
from samedist.core.version import __version__
from samedist.explain import enough_rows, summary
from samedist.explain.entries import Entry, entries_of
from samedist.explain.gate_message import Advice
from samedist.explain.sign_off import sign_off
from samedist.explain.standings import Standing, decision, standings
from samedist.results.metrics import Level, Metric
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.write.figures.gallery import Gallery
from samedist.write.report import power_tables, subgroups, tables
from samedist.write.report.data import packed, page_data
from samedist.write.report.folders import shareable
from samedist.write.report.links import Links, address
from samedist.write.text import visible

MOST_CANDIDATES = 5000
MOST_CELLS = 150_000
# Shared out among the candidates, as are the failures. Each gets at least the first few.
MOST_FINDINGS = 2000
MOST_FAILURES = 5000
FIRST_FEW = 3
LEADING = 5
MOST_WITH_RECORDS = 10
NOTEBOOK_CANDIDATES = 10


class Measured(NamedTuple):
    metric: Metric
    numbers: tables.PageTable
    records: list[tuple[str, tables.PageTable]]  # each with its title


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
    links = (subgroups.SubgroupLinks if record.within else Links)(record, entries, gallery)
    parts = _parts(
        record, everyone, entries, links, max(FIRST_FEW, MOST_FINDINGS // (len(entries) or 1))
    )
    failing = sum(bool(standing.failures) for standing in parts["standings"])
    data = page_data(record, entries, parts["standings"], gallery, links)
    for i, (entry, shown) in enumerate(zip(entries, data["candidates"], strict=True)):
        shown["subgroups"] = None
        if isinstance(links, subgroups.SubgroupLinks):
            shown["subgroups"] = subgroups.section_data(entry, i, gallery, links)
    assets = files("samedist.write") / "templates"
    return _render(
        "report.html",
        **parts,
        leading=_leading(parts["standings"]),
        most_failures=max(FIRST_FEW, MOST_FAILURES // (failing or 1)),
        by_column=tables.by_column(record, entries, links),
        links=links,
        topics=_topics(record, entries),
        rules=tables.rules(record),
        sign_off=sign_off(record, everyone),
        kinds=summary.column_kinds(record),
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


def _topics(record: Record, entries: list[Entry]) -> dict[str, list[Measured]]:
    """Sort the metrics of whole tables into sections. An audit's are those of the page to sign."""
    titles = {"copied": "Copies", "broken_rows": "Rules"} | {
        metric.name: "Privacy risks" if metric.is_tested else "Usefulness"
        for metric in catalogue.audited(record.settings.metrics)
    }
    topics: dict[str, list[Measured]] = {}
    for metric in catalogue.of_families(record.settings.metrics, Level.TABLE):
        if numbers := tables.of_metric(metric, entries):
            records = [
                table
                for entry in entries[:MOST_WITH_RECORDS]
                for tabulate in (subgroups.metric_tables, tables.of_records)
                for table in tabulate(metric, entry)
            ]
            measured = Measured(metric, numbers, records)
            topics.setdefault(titles.get(metric.name, metric.title), []).append(measured)
    return topics | ({"Rules": topics.get("Rules", [])} if record.rules else {})


def _leading(told: list[Standing]) -> set[int]:
    """Choose what a folded list of verdicts shows: the best few, and the first few in trouble."""
    rest = range(LEADING, len(told))
    troubled = [i for tone in ("bad", "warning") for i in rest if told[i].tone == tone]
    return {*range(LEADING), *troubled[:LEADING]}


def notebook_html(record: Record) -> str:
    record = shareable(record)
    everyone = entries_of(record)
    entries = [e for i, e in enumerate(everyone) if i < NOTEBOOK_CANDIDATES or e.is_holdout]
    links = Links(record, entries, Gallery(record))
    return _render("notebook.html", **_parts(record, everyone, entries, links, FIRST_FEW))


def _parts(
    record: Record, everyone: list[Entry], entries: list[Entry], links: Links, most_findings: int
) -> dict[str, Any]:
    """Gather what the report and the notebook both show."""
    told = standings(record, entries, most_findings)
    parts: dict[str, Any] = {
        "result": record,
        "headline": summary.headline(record),
        "decision": decision(record, everyone),
        "entries": entries,
        "standings": told,
        "advice": Advice(),
        "unlisted": len(everyone) - len(entries),
        "ranking": tables.ranking(record, entries, told, links),
        "generators": record.generators
        and tables.generators(record.generators, record.settings.confidence),
        "reaches": [],
    }
    if record.study is not None:
        study = enough_rows.judged_rows(record)
        reaches = [enough_rows.reach_of(study, None if e.is_holdout else e.name) for e in entries]
        parts["reaches"] = [enough_rows.in_words(record, reach) for reach in reaches]
        parts["rows_needed"] = power_tables.rows_needed(record, entries, reaches, links)
        parts["rows_by_column"] = power_tables.rows_by_column(record, links)
    return parts


def _render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("samedist.write"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = {
        "address": address,
        "goal": enough_rows.GOAL,
        "counted": counted,
        "first_few": FIRST_FEW,
    }
    return environment.get_template(template).render(**values, **shared)
