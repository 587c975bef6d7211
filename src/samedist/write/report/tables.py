"""The page's tables. Their headings and explanations come from the fields' declarations."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from samedist.explain.copies import WHY_COUNTED
from samedist.explain.entries import Entry
from samedist.explain.standings import Standing
from samedist.judge.ranking import CONFIDENCE
from samedist.results.findings import percent
from samedist.results.metrics import DType, Field, Metric
from samedist.results.record import Generator, Record, RuleInfo
from samedist.results.scores import OBJECTS
from samedist.score import catalogue
from samedist.score.copies.family import COPIED
from samedist.score.fields import Fields
from samedist.score.summary import score_is_distinct
from samedist.write.report.links import Link, Links, address, row_id, to_column


class Heading(NamedTuple):
    title: str
    meaning: str = ""
    is_text: bool = False


class TableCell(NamedTuple):
    text: str
    order: float | None = None  # what it sorts by, if not its text
    link: str = ""
    tone: str = ""
    id: str = ""  # by which a link lands on its row
    links: Sequence[Link] = ()  # several, before its text


class PageTable(NamedTuple):
    """A row is named by its cell under the first heading that is text."""

    headings: list[Heading]
    rows: list[list[TableCell]]
    footer: list[list[TableCell]]  # the holdout's, which sorting leaves alone
    note: str = ""


class Titled(NamedTuple):
    """A table that is folded under its title."""

    title: str
    table: PageTable
    is_open: bool = False


class Rules(NamedTuple):
    broken: PageTable | None
    kept: PageTable | None  # by every candidate


NOTHING = TableCell("–")
MOST_LINKED = 5
MOST_WITH_PARTS = 10


def number(value: float | None, spell: Callable[[float], str] = "{:.4f}".format) -> TableCell:
    if value is None or math.isnan(value):
        return NOTHING
    return TableCell(spell(value), float(f"{value:.6g}"))


def _share(share: float) -> str:
    return "< 0.001%" if 0 < share < 1e-5 else percent(share)


def _heading(field: Field) -> Heading:
    return Heading(field.title, field.meaning, field.dtype in (DType.TEXT, DType.NAMES))


def whole(value: float) -> TableCell:
    return number(value, "{:,.0f}".format)._replace(order=None if math.isnan(value) else value)


def _value(field: Field, entry: Entry) -> TableCell:
    return _cell(field, entry.value(field.name))


def _cell(field: Field, value: Any, spell: Callable[[float], str] = "{:.4f}".format) -> TableCell:
    if field.dtype in OBJECTS:
        return (
            TableCell(value if isinstance(value, str) else ", ".join(value)) if value else NOTHING
        )
    if field.dtype is DType.BOOL:
        return number(value, lambda is_so: "yes" if is_so else "no")
    if field.name == "p_value":
        return number(value, lambda p: "< 0.001" if p < 0.001 else f"{p:.3f}")
    if field.dtype is DType.INTEGER:
        return whole(value)
    return number(value, _share) if field.is_share else number(value, spell)


def out_of(count: int, total: int, tone: str) -> TableCell:
    return TableCell(f"{count:,} of {total:,}", count, tone=tone if count else "")


def split(headings: list[Heading], rows: list[list[TableCell]], entries: list[Entry]) -> PageTable:
    ranked = sum(not entry.is_holdout for entry in entries)
    return PageTable(headings, rows[:ranked], rows[ranked:])


def ranking(
    record: Record, entries: list[Entry], standings: list[Standing], links: Links
) -> PageTable:
    declared = Fields.of(record)
    rank_by = record.settings.rank_by
    places = links.columns
    sizes = list(dict.fromkeys(["rows", record.unit]))
    shown = ["score", "distance"] if score_is_distinct(record.settings) else ["distance"]
    shown += [m.name for m in catalogue.beside_distance(record.settings.metrics)]
    shown += [m.name for m in catalogue.audited(record.settings.metrics) if m.name == rank_by]
    numbers = {name: _heading(declared.by_candidate[name]) for name in shown}
    if "score" in numbers and rank_by != "score":
        metric = catalogue.metrics()[rank_by]
        numbers["score"] = Heading(f"Mean {metric.title}", f"It ranks. {metric.meaning}")
    for metric in catalogue.beside_distance(record.settings.metrics) if record.tables else ():
        numbers[metric.name] = Heading(metric.title, f"{metric.meaning} It is of the worst table.")
    of_column = declared.by_column["distance"].meaning
    both = f"{numbers['distance'].meaning} Each is {of_column[0].lower()}{of_column[1:]}"
    numbers["distance"] = numbers["distance"]._replace(meaning=both)
    headings = [
        Heading("Rank"),
        Heading("Candidate", is_text=True),
        Heading("Verdict", is_text=True),
        *numbers.values(),
        Heading("Columns that differ", _differs(record)),
        _heading(declared.by_candidate["worst_column"]),
        *(Heading(declared.by_candidate[name].title) for name in sizes),
    ]
    rows = []
    for i, (entry, standing) in enumerate(zip(entries, standings, strict=True)):
        row = [whole(entry.value("rank")), TableCell(entry.label, link=links.of_candidate(i))]
        row.append(TableCell(standing.word, tone=standing.tone))
        if entry.is_readable:
            row += [_value(declared.by_candidate[name], entry) for name in numbers]
            row.append(out_of(int(entry.differs.sum()), len(places), "warning"))
            worst = entry.value("worst_column")
            j = places[worst]
            text = f"{worst} ({entry.by_column('distance')[j]:.3f})"
            row += [TableCell(text, link=to_column(i, j)), *(whole(entry.value(n)) for n in sizes)]
            if entry.value("too_few_rows") == 1:
                row[-1] = row[-1]._replace(text=f"{row[-1].text} (too few)", tone="warning")
        rows.append(row + [NOTHING] * (len(headings) - len(row)))
    return split(headings, rows, entries)


def certainty(record: Record, entries: list[Entry]) -> PageTable | None:
    """Tabulate what a bootstrap says of each candidate's score and rank."""
    if record.command != "bootstrap":
        return None
    declared = Fields.of(record).by_candidate
    names = ("score_low", "score_high", "p_value", "best_share", "tied_for_best")
    fields = [declared[name] for name in names]
    rows = [[TableCell(e.label), *(_value(field, e) for field in fields)] for e in entries]
    return split([Heading("Candidate", is_text=True), *map(_heading, fields)], rows, entries)


def _differs(record: Record) -> str:
    tolerance = record.settings.tolerance
    beyond = f" and the tolerance of {tolerance:g}" if tolerance else ""
    return f"Beyond chance{beyond}, allowing for the number of columns."


def by_column(record: Record, entries: list[Entry], links: Links) -> PageTable | None:
    """Sum up each column over all candidates, worst first."""
    scored = np.flatnonzero(record.scores.readable)
    if not len(scored):
        return None
    declared = Fields.of(record)
    distances = record.scores.by_column["distance"][scored]
    total = len(scored)
    differing = (record.scores.by_column["differs"][scored] == 1).sum(axis=0).tolist()
    failing = record.failing_cells().sum(axis=0).tolist()
    listed = {entry.place: i for i, entry in enumerate(entries) if not entry.is_holdout}
    distance = declared.by_column["distance"]
    many = total > 1
    headings = [Heading("Column", is_text=True), Heading("Kind", is_text=True)]
    if many:
        headings += [
            Heading(
                "Largest distance",
                f"Of any candidate. A distance is {distance.meaning.lower()}",
            ),
            Heading("Worst candidate", is_text=True),
            Heading("Mean distance", "The mean of the candidates' distances in this column."),
        ]
    else:
        headings.append(_heading(distance))
    if record.holdout:
        headings.append(Heading("Holdout's", "The distance of fresh real data, as a yardstick."))
    headings.append(Heading("Differs in" if many else "Differs", _differs(record)))
    if record.gate:
        headings.append(Heading("Fails in" if many else "Fails"))

    def how_many(count: int, tone: str) -> TableCell:
        if many:
            return out_of(count, total, tone)
        return TableCell("yes", 1, tone=tone) if count else TableCell("no", 0)

    rows = []
    largest = distances.max(axis=0)
    plotted = np.array([i in listed and links.has_plots(listed[i]) for i in scored.tolist()])
    for j in np.argsort(-largest, kind="stable").tolist():
        # Of equals, one with plots. The column's own link prefers plots to the very worst.
        worst = int(scored[np.lexsort((plotted, distances[:, j]))[-1]])
        seen = int(scored[np.lexsort((distances[:, j], plotted))[-1]])
        row = [
            TableCell(record.columns[j].name, link=to_column(listed.get(seen, 0), j)),
            TableCell(record.columns[j].kind),
            number(largest[j]),
        ]
        if many:
            link = to_column(listed[worst], j) if worst in listed else ""
            row += [TableCell(record.names[worst], link=link), number(distances[:, j].mean())]
        if record.holdout:
            row.append(number(record.holdout.by_column["distance"][0, j]))
        row.append(how_many(differing[j], "warning"))
        rows.append([*row, how_many(failing[j], "bad")] if record.gate else row)
    return PageTable(headings, rows, [])


def of_metric(metric: Metric, entries: list[Entry]) -> PageTable | None:
    """Tabulate a metric of whole tables with the fields beside it, worst first.

    A database has a row for each of its tables, and a link lands on its worst.
    """
    places = {own: i for i, entry in enumerate(entries) for own in entry.tables}
    sign = 1 if metric.higher_is_better else -1
    ordered = sorted(
        (own for own in places if not math.isnan(own.value(metric.name))),
        key=lambda own: (own.is_holdout, sign * own.value(metric.name)),
    )
    fields = [
        field
        for field in metric.fields
        if not field.parts
        and (field.dtype not in OBJECTS or any(own.value(field.name) for own in ordered))
    ]
    worst = {places[own]: own for own in reversed(ordered)}
    rows = []
    for own in ordered:
        i = places[own]
        value, *beside = (_value(field, own) for field in fields)
        name = TableCell(
            _label(entries[i], own), id=row_id(metric.name, i) if worst[i] is own else ""
        )
        is_flawed = metric.shows_flaw(own.value, own.record.settings.risk_tolerance)
        rows.append([name, value._replace(tone="bad" if is_flawed else ""), *beside])
    headings = [Heading("Candidate", is_text=True), *map(_heading, fields)]
    return split(headings, rows, ordered) if rows else None


def _label(entry: Entry, table: Entry) -> str:
    return entry.label if table is entry else f"{entry.label}, table {table.record.original.name}"


def copies(entries: list[Entry]) -> tuple[PageTable, list[Titled]] | None:
    """Tabulate `copied`, and for the worst few how the kinds of copy add up to it."""
    named = tuple(field for field in COPIED.beside if field.dtype is DType.NAMES)
    if not (totals := of_metric(replace(COPIED, beside=named), entries)):
        return None
    headings = [
        Heading("Rows that are", is_text=True),
        Heading("Found"),
        Heading("By chance", "What fresh real rows would give."),
        Heading("Counted"),
    ]
    labels = {own: _label(entry, own) for entry in entries for own in entry.tables}
    measured = [own for own in labels if own.value(COPIED.name) >= 0]
    parts = []
    for entry in sorted(measured, key=lambda own: -own.value(COPIED.name))[:MOST_WITH_PARTS]:
        copied = entry.value(COPIED.name)
        rows = [
            [TableCell(title), *(number(share, _fine_share) for share in shares)]
            for title, *shares in entry.copy_parts
        ]
        total = [TableCell(COPIED.title), TableCell(""), TableCell(""), number(copied, _fine_share)]
        table = PageTable(headings, rows, [total], WHY_COUNTED)
        parts.append(Titled(f"The matches of {labels[entry]}", table, is_open=copied > 0))
    return totals, parts


def _fine_share(share: float) -> str:
    return "< 0.01%" if 0 < share < 1e-4 else f"{share:.2%}"


def rules(record: Record, entries: list[Entry], links: Links) -> Rules:
    """Tabulate the rules, those that most candidates break first."""
    breakers = defaultdict[str | None, list[tuple[int, int]]](list)
    for i, entry in enumerate(entries):
        for finding in () if entry.is_holdout else entry.saved_findings:
            if finding.rows:
                breakers[finding.rule].append((finding.rows, i))
    headings = [
        Heading("Rule", is_text=True),
        Heading("Kind", "All but the declared ones were learned from the original.", is_text=True),
        Heading("Exceptions", "The original's rows that break it."),
        Heading("By chance", "The share of fresh real rows that would."),
    ]
    broken = []
    kept = []
    for k, rule in sorted(enumerate(record.rules or ()), key=lambda r: -len(breakers[r[1].rule])):
        terms = record.terms
        if record.tables and rule.columns[0] in links.columns:
            terms = terms.in_table(terms.table_at(links.columns[rule.columns[0]]))
        row = [
            TableCell(rule.rule, id=row_id("rule", k)),
            TableCell(rule.kind),
            TableCell(terms.disclosure.words(rule.original_rows), rule.original_rows),
            number(rule.chance, lambda share: _share(share) if share else "next to none"),
        ]
        if worst := sorted(breakers[rule.rule], key=lambda found: -found[0]):
            broken.append([*row, *_rule_links(rule, worst, entries, links)])
        else:
            kept.append(row)
    linked = [
        Heading("Broken in", "The candidates that break it, and in how many rows.", is_text=True),
        Heading("Columns", "Each leads to its plot in the first of those.", is_text=True),
    ]
    return Rules(
        PageTable([*headings, *linked], broken, []) if broken else None,
        PageTable(headings, kept, []) if kept else None,
    )


def _rule_links(
    rule: RuleInfo, breakers: list[tuple[int, int]], entries: list[Entry], links: Links
) -> tuple[TableCell, TableCell]:
    """Link a rule to its candidates and its columns. `breakers` are (rows, place), worst first."""
    candidates = [
        Link(address(row_id("verdict", i)), f"{entries[i].label} ({rows:,})")
        for rows, i in breakers[:MOST_LINKED]
    ]
    rest = len(breakers) - len(candidates)
    _, worst = breakers[0]
    columns = [
        Link(to_column(worst, links.columns[name]), name)
        for name in rule.columns
        if name in links.columns
    ]
    return (
        TableCell(f" and {rest:,} more" if rest else "", links=candidates),
        TableCell("", links=columns),
    )


def of_rows(
    fields: Sequence[Field], rows: Sequence[Sequence[Any]], form: str = "{:.4f}"
) -> PageTable:
    """Tabulate rows that have a value for each field."""
    cells = [
        [_cell(field, value, form.format) for field, value in zip(fields, row, strict=True)]
        for row in rows
    ]
    return PageTable(list(map(_heading, fields)), cells, [])


def of_records(metric: Metric, entry: Entry) -> Iterator[Titled]:
    """Tabulate each of a metric's fields that holds records, after its title."""
    for field in metric.fields:
        if field.parts and (rows := entry.value(field.name)):
            yield Titled(f"{field.title} of {entry.label}", of_rows(field.parts, rows, "{:.4g}"))


def generators(found: list[Generator], confidence: float | None) -> PageTable:
    level = f"{100 * (confidence or CONFIDENCE):g}%"
    headings = [
        Heading("Generator", is_text=True),
        Heading("Runs", "The candidates named generator/run."),
        Heading("Mean score"),
        Heading(f"{level} interval", "Where the mean of many more runs probably lies."),
    ]
    rows = [
        [
            TableCell(group.name),
            whole(group.runs),
            number(group.score),
            NOTHING
            if group.score_low is None or group.score_high is None
            else TableCell(f"{group.score_low:.4f} to {group.score_high:.4f}", group.score_high),
        ]
        for group in found
    ]
    return PageTable(headings, rows, [])
