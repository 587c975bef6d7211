"""The report's part on `--no-worse-than`: each candidate's measures, before and after."""

from samedist.explain.changes import changes_of
from samedist.explain.entries import Entry
from samedist.results.record import Baseline
from samedist.write.report.data import Panel, View
from samedist.write.report.links import CHANGES
from samedist.write.report.tables import Heading, PageTable, TableCell

# So many of the best candidates have a table, of so many measures.
MOST_TABLES = 100
MOST_ROWS = 200


def panel(baseline: Baseline, entries: list[Entry]) -> Panel:
    """Set each candidate beside the earlier release, first the best one that got worse."""
    views = [_view(baseline, entry, i) for i, entry in enumerate(entries)]
    worse = (i for i, view in enumerate(views) if view.table and view.table.rows[0][-1].tone)
    question = f"Is it worse than {baseline.name}?"
    return Panel(CHANGES, "Before and after", question, "measures", False, next(worse, 0), views)


def _view(baseline: Baseline, entry: Entry, i: int) -> View:
    title = f"{entry.label} against {baseline.name}"
    if entry.is_holdout or not entry.is_readable:
        return View(title, None, ["Only a candidate that was scored is held against it."])
    if i >= MOST_TABLES:
        return View(title, None, ["Its gate failures say what got worse."])
    changes = changes_of(entry.record, entry.name)
    headings = [
        Heading("Measure", "In each, lower is better.", is_text=True),
        Heading("Before", f"In {baseline.name}."),
        Heading("After", f"In {entry.label}."),
        Heading("Worse", "Beyond chance and any tolerance, which fails the gate.", is_text=True),
    ]
    rows = [
        [
            TableCell(change.what),
            _number(change.before),
            _number(change.after),
            TableCell("yes", tone="bad") if change.fails else TableCell("no"),
        ]
        for change in changes[:MOST_ROWS]
    ]
    note = f"These are the worst {len(rows)} of {len(changes):,}." if changes[MOST_ROWS:] else ""
    return View(title, PageTable(headings, rows, [], note) if rows else None, [])


def _number(text: str) -> TableCell:
    return TableCell(text, float(text) if text[0].isdigit() else None)
