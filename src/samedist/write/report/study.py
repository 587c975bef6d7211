"""The report's part on a power study."""

import math
from collections import defaultdict

from samedist.explain import enough_rows
from samedist.explain.entries import HOLDOUT, Entry
from samedist.results.record import Record, StudyRow
from samedist.score import catalogue
from samedist.write.figures.power import MOST_CURVES, drawn, power_figures
from samedist.write.names import shortened
from samedist.write.report.data import Panel, View
from samedist.write.report.links import Links, address
from samedist.write.report.tables import (
    NOTHING,
    Heading,
    PageTable,
    TableCell,
    number,
    split,
)


def panel(record: Record, links: Links) -> Panel:
    """Show each column by sample size, first the one whose difference the fewest rows show."""
    by_column = defaultdict(list)
    for row in record.study or ():
        by_column[row.column].append(row)
    views = [
        View(
            f"By sample size, in {name}",
            _by_size(record, by_column[name]),
            list(power_figures(record, by_column[name]).values()),
        )
        for name in record.column_names
    ]
    study = enough_rows.judged_rows(record)
    reaches = (enough_rows.reach_of(study, name) for name in record.ranking if study)
    easiest = min(filter(None, reaches), key=lambda r: (not r.is_enough, r.size), default=None)
    first = links.columns[easiest.column] if easiest else 0
    question = f"How many {record.unit} are enough?"
    return Panel("study", "Sample sizes", question, "rows", True, first, views)


def rows_needed(
    record: Record, entries: list[Entry], reaches: list[enough_rows.Reach | None], links: Links
) -> PageTable:
    headings = [
        Heading("Candidate", is_text=True),
        Heading(
            f"Fewest {record.unit}",
            f"The smallest tested size with {enough_rows.GOAL} power in one column. "
            "Others may need more. In brackets is the power at that size.",
        ),
        Heading("In column", is_text=True),
        Heading("Metric", is_text=True),
    ]
    rows = []
    for entry, reach in zip(entries, reaches, strict=True):
        row = [TableCell(entry.label), *[NOTHING] * 3]
        if reach:
            row[1:] = (
                _size(reach),
                _studied(reach.column, links),
                TableCell(catalogue.metrics()[reach.metric].title),
            )
        rows.append(row)
    return split(headings, rows, entries)


def rows_by_column(record: Record, links: Links) -> PageTable | None:
    """Tabulate the size that each column needs in the best few candidates, the easiest first."""
    study = enough_rows.judged_rows(record)
    names = record.ranking[:MOST_CURVES]
    reaches = [enough_rows.by_column(study, name) for name in names]
    rows = [
        [_studied(column, links), *(_size(found.get(column)) for found in reaches)]
        for column in record.column_names
    ]
    rows.sort(key=lambda row: sorted(cell.order or math.inf for cell in row[1:]))
    headings = [Heading("Column", is_text=True), *map(Heading, shortened(names, 24))]
    return PageTable(headings, rows, []) if names and len(rows) > 1 else None


def _size(reach: enough_rows.Reach | None) -> TableCell:
    if not reach:
        return NOTHING
    return TableCell(enough_rows.size_words(reach), reach.size if reach.is_enough else None)


def _studied(column: str, links: Links) -> TableCell:
    return TableCell(column, link=address("study-view", study=links.columns[column]))


def _power(share: float | None) -> TableCell:
    return number(share, enough_rows.as_percent)


def _by_size(record: Record, study: list[StudyRow]) -> PageTable:
    """Tabulate the numbers of one column's figures."""
    sizes = sorted({row.size for row in study})
    by_metric = defaultdict[str, dict[int, StudyRow]](dict)
    for row in study:
        by_metric[row.metric][row.size] = row
    rows = []
    for metric, by_size in by_metric.items():
        title = catalogue.metrics()[metric].title
        rows.append(
            [TableCell(f"{title}: threshold"), *(number(by_size[size].threshold) for size in sizes)]
        )
        for name in drawn(record):
            label = HOLDOUT if name is None else name
            power = enough_rows.power_of(name)
            powers = (_power(power(by_size[size])) for size in sizes)
            rows.append([TableCell(f"{title}: power for {label}"), *powers])
    headings = [Heading("", is_text=True), *(Heading(record.units(size)) for size in sizes)]
    note = f"A dash: that size is over half the table's {record.unit}, or too small for the metric."
    return PageTable(headings, rows, [], note)
