"""An audit's measures with their intervals, which the leaderboard has no room for."""

from collections.abc import Iterator

from samedist.explain.entries import Entry
from samedist.results.metrics import Metric
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.write.terminal.cells import Footnote, Piece, interval, number, table
from samedist.write.terminal.leaderboard import MOST_CANDIDATES

MOST_SUBGROUPS = 20


def audit_tables(record: Record, candidate: int | None) -> Iterator[Piece]:
    """Yield one candidate's measures in words; or a table of the risks, and one of the rest."""
    metrics = catalogue.audited(record.settings.metrics)
    chosen = record.scores.listing_order()[:MOST_CANDIDATES] if candidate is None else [candidate]
    entries = [Entry(record, record.scores, i) for i in chosen if record.scores.readable[i]]
    if not metrics or not entries:
        return
    for group in filter(None, ([m for m in metrics if m.is_tested is so] for so in (True, False))):
        headers = ["candidate", *(metric.name.replace("_", "\n") for metric in group)]
        rows = (row for entry in entries for row in _rows(entry, group))
        yield from ("", table(headers, rows, {"candidate"}))
    level = f"{100 * (record.settings.confidence or 0):g}%"
    bests = ", ".join(f"{m.name} {m.best:g}" for m in metrics if m.best)
    legend = f"Under a value is its {level} interval. A dash could not be measured."
    if bests:
        legend += f" At best, each is 0, but {bests}."
    if any(metric.is_tested for metric in metrics):
        legend += " * is beyond chance"
        legend += " and the tolerance." if record.settings.tolerance else "."
        legend += f" {next(m.caveat for m in metrics if m.is_tested)}"
    yield Footnote(legend)
    if candidate is not None:
        yield from _subgroups(entries[0], metrics)
        yield from _in_words(entries[0], metrics)


def _rows(entry: Entry, metrics: list[Metric]) -> Iterator[list[str]]:
    tolerance = entry.record.settings.tolerance
    marks = ("*" if metric.shows_flaw(entry.value, tolerance) else "" for metric in metrics)
    values = (number(entry.value(metric.name), 3) for metric in metrics)
    yield [entry.name, *map(str.__add__, marks, values)]
    ends = [[entry.value(field.name) for field in metric.interval] for metric in metrics]
    if any(pair and number(pair[0]) != "-" for pair in ends):
        yield ["", *(interval(*pair) if pair else "" for pair in ends)]


def _subgroups(entry: Entry, metrics: list[Metric]) -> Iterator[Piece]:
    for metric in metrics:
        if rows := entry.by_subgroup(metric):
            headers = ["subgroup", *(f.name.replace("_", "\n") for f in metric.of_subgroups)]
            cells = (
                [name, *(number(v, 3) for v in values)] for name, *values in rows[:MOST_SUBGROUPS]
            )
            yield from ("", table(headers, cells, {"subgroup"}))
        if len(rows) > MOST_SUBGROUPS:
            yield f"… and {len(rows) - MOST_SUBGROUPS:,} more; -o result.json holds them all."


def _in_words(entry: Entry, metrics: list[Metric]) -> Iterator[Piece]:
    """Tell what the findings do not."""
    told = {finding.text for finding in entry.findings()}
    sentences = filter(None, map(entry.statement, metrics))
    if untold := [sentence for sentence in sentences if sentence not in told]:
        yield ""
        yield from untold
