"""An audit's measures with their intervals, which the leaderboard has no room for."""

from collections.abc import Iterator

from samedist.explain import within
from samedist.explain.entries import Entry
from samedist.explain.findings import findings_of
from samedist.explain.sign_off import measures
from samedist.explain.wording import beyond_chance
from samedist.results.metrics import Metric
from samedist.results.record import Record
from samedist.score import catalogue
from samedist.write.terminal.cells import Footnote, Piece, interval, number, table
from samedist.write.terminal.leaderboard import MOST_CANDIDATES

MOST_SUBGROUPS = 20


def audit_of_several(record: Record, entries: list[Entry]) -> Iterator[Piece]:
    """Yield a table of the risks and one of the rest, each with a row for a candidate."""
    entries = [entry for entry in entries[:MOST_CANDIDATES] if entry.is_readable]
    metrics = [
        metric
        for metric in catalogue.audited(record.settings.metrics)
        if any(number(entry.value(metric.name)) != "-" for entry in entries)
    ]
    if not metrics:
        return
    risks = [metric for metric in metrics if metric.is_tested]
    for group in filter(None, (risks, [metric for metric in metrics if metric not in risks])):
        headers = ["candidate", *(metric.name.replace("_", "\n") for metric in group)]
        rows = (row for entry in entries for row in _rows(entry, group))
        yield from ("", table(headers, rows, {"candidate"}))
    legend = f"Under a value is its {_level(record)} interval. A dash could not be measured."
    if bests := ", ".join(f"{m.name} {m.best:g}" for m in metrics if m.best):
        legend += f" At best, each is 0, but {bests}."
    if risks:
        beyond = beyond_chance(record.settings.accepted_risk, "risk tolerance")
        legend += f" * is {beyond}. {risks[0].caveat}"
    yield Footnote(legend)


def audit_of_one(entry: Entry, in_full: bool) -> Iterator[Piece]:
    """Yield a row for each measure and, if all is wanted, each in words and by subgroup."""
    found = measures(entry)
    headers = ["measure", "value", f"{_level(entry.record)} interval", "at best", "result"]
    rows = [
        [
            metric.name,
            number(entry.value(metric.name), 3),
            _interval(entry, metric),
            f"{metric.best:g}",
            measure.badge.word.lower(),
        ]
        for metric, measure in found.items()
    ]
    yield from ("", table(headers, rows, {"measure"}))
    yield from map(Footnote, dict.fromkeys(m.caveat for m in found if m.is_tested))
    if not in_full:
        return
    for metric in found:
        yield from _subgroups(entry, metric)
    told = {finding.text for finding in findings_of(entry)}
    sentences = filter(None, map(entry.statement, found))
    if untold := [sentence for sentence in sentences if sentence not in told]:
        yield from ("", *untold)


def _level(record: Record) -> str:
    return f"{100 * (record.settings.confidence or 0):g}%"


def _interval(entry: Entry, metric: Metric) -> str:
    ends = [entry.value(field.name) for field in metric.interval]
    return interval(*ends) if ends else ""


def _rows(entry: Entry, metrics: list[Metric]) -> Iterator[list[str]]:
    flawed = entry.flawed
    values = (
        ("*" if metric in flawed else "") + number(entry.value(metric.name), 3)
        for metric in metrics
    )
    yield [entry.name, *values]
    intervals = [_interval(entry, metric) for metric in metrics]
    if set(intervals) - {"", "-"}:
        yield ["", *intervals]


def _subgroups(entry: Entry, metric: Metric) -> Iterator[Piece]:
    if rows := within.measured(entry, metric):
        headers = ["subgroup", *(f.name.replace("_", "\n") for f in metric.of_subgroups)]
        cells = ([name, *(number(v, 3) for v in values)] for name, *values in rows[:MOST_SUBGROUPS])
        yield from ("", table(headers, cells, {"subgroup"}))
    if len(rows) > MOST_SUBGROUPS:
        yield f"… and {len(rows) - MOST_SUBGROUPS:,} more; -o result.json holds them all."
