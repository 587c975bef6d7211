"""A power study: the rows that each column needs, or else the thresholds and powers by size."""

from collections import defaultdict
from collections.abc import Iterator

from samedist.core.arrays import slices
from samedist.explain import enough_rows
from samedist.explain.entries import HOLDOUT, Entry
from samedist.results.record import Record, StudyRow
from samedist.score import catalogue
from samedist.write.terminal.cells import MOST_COLUMNS, Footnote, Headline, Piece, number, table

CANDIDATES_ACROSS = 4
SIZES_ACROSS = 6


def rows_needed(record: Record) -> Iterator[Piece]:
    """Tabulate the smallest size that is enough, by column and for the best few candidates."""
    names = record.ranking[:CANDIDATES_ACROSS]
    study = enough_rows.judged_rows(record)
    tables: list[str | None] = [*names, None] if record.holdout else [*names]
    reaches = [enough_rows.by_column(study, name) for name in tables]
    sizes = defaultdict(list)
    for reach in (reach for found in reaches for reach in found.values() if reach.is_enough):
        sizes[reach.column].append(reach.size)
    columns = sorted(sizes, key=lambda column: min(sizes[column]))
    if not columns:
        yield from by_size(record, None)
        yield Footnote("--show NAME gives one candidate's power at each size.")
        return
    rows = (
        [
            column,
            *(
                enough_rows.size_words(found[column]) if column in found else "-"
                for found in reaches
            ),
        ]
        for column in columns[:MOST_COLUMNS]
    )
    headers = ["column", *(name or HOLDOUT for name in tables)]
    yield from ("", table(headers, rows, {"column"}))
    if len(columns) > MOST_COLUMNS or len(record.ranking) > len(names):
        yield "Not all candidates and columns are shown; -o study.csv holds them all."
    yield Footnote(
        f"Under a candidate: the fewest of its {record.unit}, among --sizes, that show a column's "
        f"difference {enough_rows.GOAL} of the time, and how often they do. A column with no "
        "line needs more than was tested. --show NAME gives the power at each size."
    )


def by_size(record: Record, entry: Entry | None) -> Iterator[Piece]:
    """Tabulate each column's thresholds, and under them one candidate's powers."""
    powers = {"power": enough_rows.power_of(entry.name)} if entry else {}
    powers |= {HOLDOUT: enough_rows.power_of(None)} if record.holdout else {}
    found = defaultdict[tuple[str, str], list[StudyRow]](list)
    for row in sorted(record.study or [], key=lambda row: row.size):
        found[row.metric, row.column].append(row)
    columns = record.column_names
    sizes = sorted({row.size for row in record.study or []})
    what = "" if powers else " threshold"
    for metric in catalogue.resampled(record.settings.metrics):
        for some in slices(len(sizes), SIZES_ACROSS):
            lines = []
            for column in columns if entry else columns[:MOST_COLUMNS]:
                if rows := found[metric, column][some]:
                    thresholds = (number(row.threshold) for row in rows)
                    lines.append([column, "threshold" if powers else "", *thresholds])
                    lines += [
                        ["", name, *(_power(f(r)) for r in rows)] for name, f in powers.items()
                    ]
            if lines:
                title = f"{catalogue.metrics()[metric].title}{what}, by the number of {record.unit}"
                headers = ["column", "", *(f"{size:,}" for size in sizes[some])]
                yield from ("", Headline(title, "neutral"), table(headers, lines, {"column"}))
    if not entry and len(columns) > MOST_COLUMNS:
        yield "Not all columns are shown; -o study.csv holds them all."
    alpha = f"{100 * record.settings.alpha:g}%"
    legend = f"threshold: chance alone exceeds this distance {alpha} of the time."
    if powers:
        legend += (
            f" Under it: how often that many of a table's {record.unit} exceed it; "
            f"a dash where that is over half its {record.unit}."
        )
    yield Footnote(legend)


def _power(share: float | None) -> str:
    return "-" if share is None else enough_rows.as_percent(share)
