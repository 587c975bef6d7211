"""How a candidate's columns go together: all pairs at a glance, and one pair in both tables."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from samedist.explain.ranges import range_name, range_tick
from samedist.results.column_list import ColumnInfo
from samedist.results.detail import (
    OPEN,
    Bands,
    Detail,
    Edge,
    PairHistogram,
    Relations,
    RoundedCounts,
)
from samedist.results.findings import percent, percents
from samedist.score import catalogue
from samedist.write.figures.style import (
    FULL_COLOUR,
    Figure,
    Json,
    as_text,
    heat_map,
    heat_map_layout,
    named_axis,
    positions,
    row_height,
)

# Up to this many cells a side, there is room to write in them.
WRITTEN_CELLS = 4
# A range of two dates has this many letters.
LONGEST_BAND = 28
# Down the side, it takes two lines.
BAND_LINE = 14
HEADING_PIXELS = 26
_TYPICAL = " This older result names each band by one typical value, which its rows may not have."
_ROUNDED = " A few rows may lie across the edge between two bands, which is rounded too."


class _Band(NamedTuple):
    words: str
    tick: str


def relation_matrix(relations: Relations, of_columns: int) -> Figure:
    """Draw each pair once, below the diagonal."""
    names = relations.columns
    down = names[1:]
    across = names[:-1]
    distances = [
        [value if j <= i else None for j, value in enumerate(row[:-1])]
        for i, row in enumerate(relations.distances[1:])
    ]
    largest = max((value or 0 for row in distances for value in row), default=0)
    bar: Json = {"lenmode": "pixels", "len": 110}
    if len(across) > 2:  # it stands in the empty half, where it takes no room from the labels
        bar |= {"x": 0.98, "xanchor": "right", "y": 1, "yanchor": "top"}
    trace = heat_map(
        max(FULL_COLOUR, largest),
        bar,
        z=distances,
        hoverongaps=False,
        text=[[as_text(f"{a} and {b}") for a in across[: i + 1]] for i, b in enumerate(down)],
        hovertemplate="%{text}: %{z}<extra></extra>",
    )
    some = f" These are the {len(names)} columns with the worst." if len(names) < of_columns else ""
    return Figure(
        f"{catalogue.metrics()['relation'].title} distance of each pair",
        "The darker a pair, the more differently its columns go together than in the original."
        + some,
        [trace],
        heat_map_layout(
            50 + max(16 * len(down), min(28 * len(down), 400), 110),
            named_axis(across),
            yaxis=named_axis(down, is_reversed=True),
        ),
    )


def find_pair(relations: Relations, one: str, other: str) -> PairHistogram | None:
    return next((p for p in relations.pairs if {p.first, p.second} == {one, other}), None)


def pair_histograms(
    columns: Sequence[ColumnInfo],
    detail: Detail,
    relations: Relations,
    pair: PairHistogram,
    rows: tuple[int, int],
) -> Figure:
    """Draw a pair in the original, and under that in a candidate. They have so many `rows`."""
    bands = detail.bands or {}
    kinds = {column.name: column.kind for column in columns}
    names = (pair.first, pair.second)
    edges = {n: (relations.edges or {}).get(n, bands[n].edges) for n in names}
    down, across = (_band_names(bands[n], edges[n], kinds[n] == "datetime") for n in names)
    tables = list(zip((pair.original, pair.candidate), rows, strict=True))
    # The band of empty cells is drawn only where a table has something in it.
    if not any(any(table.counts[-1]) for table, _ in tables):
        down.pop()
    if not any(row[-1] for table, _ in tables for row in table.counts):
        across.pop()
    shares = [_shares(table, total, len(down), len(across)) for table, total in tables]
    largest = max((value or 0 for table in shares for row in table for value in row), default=0)
    bar = {"thickness": 8, "tickformat": ".2~p", "xpad": 4}
    shared = heat_map(largest or 1, bar, hovertemplate="%{hovertext}<extra></extra>")
    cells: list[Json] = [
        {"z": z, "hovertext": _hovered(pair, down, across, *table)}
        for z, table in zip(shares, tables, strict=True)
    ]
    for trace in cells if max(len(down), len(across)) <= WRITTEN_CELLS else ():
        trace["text"] = [
            [f"≈{percent(share)}" if share else "" for share in row] for row in trace["z"]
        ]
        trace |= {"texttemplate": "%{text}", "showscale": False}
    steps = [f"{table.unit:,} rows ({percents(table.unit / total)[0]})" for table, total in tables]
    rounding = (
        steps[0] if steps[0] == steps[1] else "{} in the original, and {} here".format(*steps)
    )
    caption = (
        f"So that no row can be singled out, each share is rounded to the nearest {rounding}. "
        "A blank cell rounds to 0."
    )
    if any(edge and not edge.is_exact for some in edges.values() for edge in some or ()):
        caption += _ROUNDED
    if any(bands[name].typical is not None for name in edges):
        caption += _TYPICAL
    return Figure(
        f"Share of rows, by {pair.first} (down) and {pair.second} (across)",
        caption,
        [
            shared | cells[0] | {"name": "original", "yaxis": "y2"},
            shared | cells[1] | {"name": "candidate", "showscale": False},
        ],
        _one_over_the_other([band.tick for band in down], [band.tick for band in across]),
    )


def _one_over_the_other(down: list[str], across: list[str]) -> Json:
    """Lay out two heat maps that share their labels across, so that those have the whole width."""
    xaxis = named_axis(across, LONGEST_BAND, showline=True, linecolor="#c4ccd4")
    yaxis = named_axis(down, BAND_LINE, lines=3)
    each = max(60, row_height(yaxis, 20) * len(down))
    share = each / (2 * each + HEADING_PIXELS)
    headings = [
        {"text": f"<b>{text}</b>", "x": 0, "y": top, "xref": "paper", "yref": "paper"}
        | {"xanchor": "left", "yanchor": "bottom", "showarrow": False}
        for text, top in (("original", 1), ("candidate", share))
    ]
    return heat_map_layout(
        2 * each + HEADING_PIXELS + 50,
        xaxis,
        yaxis=yaxis | {"domain": [0, share]},
        yaxis2=yaxis | {"domain": [1 - share, 1], "anchor": "x"},
        annotations=headings,
    )


def _band_names(bands: Bands, edges: list[Edge | None] | None, of_dates: bool) -> list[_Band]:
    if bands.labels is not None:
        return [*map(_Band, bands.labels, bands.labels), _Band("empty or new", "(empty or new)")]
    if edges is not None:
        ends = pairwise([OPEN, *edges, OPEN])
        named = [_Band(range_name(*both, of_dates), range_tick(*both, of_dates)) for both in ends]
    else:
        typical = bands.typical or []
        texts = iter(positions([value for value in typical if value is not None], of_dates))
        unnamed = {len(typical) - 1: "highest", 0: "lowest" if len(typical) > 1 else "any"}
        names = [
            unnamed.get(k, "middle") if value is None else f"around {next(texts)}"
            for k, value in enumerate(typical)
        ]
        named = list(map(_Band, names, names))
    return [*named, _Band("empty", "(empty)")]


def _hovered(
    pair: PairHistogram, down: list[_Band], across: list[_Band], table: RoundedCounts, total: int
) -> list[list[str]]:
    """Say what each cell holds, and which counts would round to its own."""
    firsts = [as_text(f"{pair.first} is {band.words}") for band in down]
    seconds = [as_text(f"{pair.second} is {band.words}") for band in across]

    def rows(count: int) -> str:
        least = count - table.unit // 2
        return f"{max(least, 0):,} to {min(least + table.unit - 1, total):,} of {total:,} rows"

    return [
        [f"{a}<br>{b}<br>{rows(count or 0)}" for b, count in zip(seconds, counts, strict=False)]
        for a, counts in zip(firsts, table.counts, strict=False)
    ]


def _shares(table: RoundedCounts, total: int, down: int, across: int) -> list[list[float | None]]:
    return [
        [value and round(min(1.0, value / total), 4) for value in row[:across]]
        for row in table.counts[:down]
    ]
