"""The report's part on a database: each of a candidate's tables at a glance."""

from samedist.explain.entries import Entry
from samedist.results.metrics import Field
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.score.fields import Fields
from samedist.write.report import tables
from samedist.write.report.data import Panel, View
from samedist.write.report.links import Links, to_column
from samedist.write.report.tables import NOTHING, Heading, PageTable, TableCell


def panel(record: Record, entries: list[Entry], links: Links) -> Panel:
    """Show each candidate's tables, first those of the best in which a column differs."""
    declared = Fields.of(record).by_candidate
    beside = (metric.name for metric in catalogue.beside_distance(record.settings.metrics))
    fields = [declared[name] for name in ("rows", "distance", *beside)]
    views = [_view(entry, i, fields, links) for i, entry in enumerate(entries)]
    differing = (i for i, entry in enumerate(entries) if entry.has_difference)
    question = "Which of them are wrong?"
    return Panel("tables", "Tables", question, "tables", False, next(differing, 0), views)


def _view(entry: Entry, i: int, fields: list[Field], links: Links) -> View:
    title = f"The tables of {entry.label}"
    if not entry.is_readable:
        return View(title, None, ["This candidate could not be read."])
    numbers = tables.of_rows(fields, [[own.value(f.name) for f in fields] for own in entry.tables])
    headings = [
        Heading("Table", is_text=True),
        Heading("Links", "Each is a column that holds a parent's key.", is_text=True),
        Heading("Original's rows"),
        *numbers.headings,
        Heading("Columns that differ"),
        Heading("Worst column", is_text=True),
    ]
    rows = []
    for info, own, cells in zip(entry.record.tables or (), entry.tables, numbers.rows, strict=True):
        row = [
            TableCell(info.original.name),
            TableCell(", ".join(info.links).replace("=", " = ")) if info.links else NOTHING,
            tables.whole(info.original.rows),
        ]
        if own.is_readable:
            worst = own.record.column_names[int(own.by_column("distance").argmax())]
            row += [*cells, tables.out_of(int(own.differs.sum()), info.columns, "warning")]
            row.append(TableCell(worst, link=to_column(i, links.columns[worst])))
        else:
            row.append(TableCell("none", tone="bad"))
        rows.append(row + [NOTHING] * (len(headings) - len(row)))
    return View(title, PageTable(headings, rows, []), [])
