"""One column of a candidate, beside the original's."""

from itertools import accumulate
from typing import Any, NamedTuple

from samedist.core.errors import counted
from samedist.results.column_list import ColumnInfo
from samedist.results.detail import Histogram, Outside
from samedist.results.findings import percent
from samedist.write.figures.bins import (
    Bin,
    bins_of,
    flat_ticks,
    lefts,
    offered_ticks,
    round_ticks,
    upright_ticks,
)
from samedist.write.figures.style import (
    CANDIDATE,
    ORIGINAL,
    Figure,
    Json,
    as_dates,
    as_text,
    axis,
    layout,
    named_axis,
    positions,
    row_height,
    upright_room,
)

EMPTY = "(empty)"
APPROXIMATE = " These edges were rounded after counting."
OUTSIDE = "out of range"
OUTSIDE_COLOUR = "#8f1d0b"
LONGEST_LABEL = 18
LABEL_LINES = 5
FEWEST_TICKS = 3
END_MARGIN = 0.015
# Plotly cannot lay out an axis that reaches further.
LARGEST_DRAWN = 1e300
_TOWARDS = {"below": "down", "before": "back"}
_SIDES = (("original", ORIGINAL), ("candidate", CANDIDATE))


class Side(NamedTuple):
    histogram: Histogram
    rows: int

    @property
    def counts(self) -> list[int]:
        """The counts of each bin, and then of the empty cells."""
        counts = self.histogram.counts
        is_rounded = self.histogram.unit is not None
        return [*counts, (self.histogram.empty or 0) if is_rounded else self.rows - sum(counts)]

    @property
    def with_outside(self) -> list[int]:
        """The same, with the values beyond each end of the original's range counted apart."""
        ends = (self.histogram.below, self.histogram.above)
        counts = self.counts
        below, above = (end.rows if end else 0 for end in ends)
        return [below, counts[0] - below, *counts[1:-2], counts[-2] - above, above, counts[-1]]


class ColumnFigures:
    """One column's figures. What depends on the original alone is worked out once."""

    def __init__(self, column: ColumnInfo, original: Side) -> None:
        self._original = original
        self._of_dates = column.kind == "datetime"
        self._by_value = original.histogram.scale == "values"
        self._bins = [
            Bin("before" if self._of_dates else "below", "", "", 1.0, None),
            *bins_of(original.histogram, self._of_dates),
            Bin("after" if self._of_dates else "above", "", "", 1.0, None),
            Bin(EMPTY, "", EMPTY, 1.0, None),
        ]
        self._caveat = APPROXIMATE if original.histogram.step else ""
        if unit := original.histogram.unit:
            self._caveat += (
                f" Real counts are rounded to multiples of {unit:,} rows, and fewer to 0."
            )
        self._ticks: dict[tuple[int, ...], Json] = {}

    def of(self, candidate: Side) -> dict[str, Figure]:
        """Draw a candidate's figures, by view."""
        sides = (self._original, candidate)
        if self._original.histogram.labels is not None:
            return {"shares": self._labels(sides)}
        always = range(0) if self._by_value else range(1, len(self._bins) - 2)
        shown = tuple(
            k
            for k, counts in enumerate(zip(*(side.with_outside for side in sides), strict=True))
            if any(counts) or k in always
        )
        figures = {
            "shares": self._shares(sides, shown),
            "cumulative": self._cumulative(sides, tuple(k for k in shown if self._bins[k].end)),
            "trees": self._trees(candidate.histogram),
        }
        return {view: figure for view, figure in figures.items() if figure}

    def _labels(self, sides: tuple[Side, Side]) -> Figure:
        original = self._original.histogram
        others = "(other labels)" if original.pooled is None else f"{original.pooled} or other"
        names = [*(original.labels or []), others, EMPTY]
        shown = [k for k in range(len(names)) if any(side.counts[k] for side in sides)]
        names = [names[k] for k in shown]
        bars = []
        for side, (name, colour) in zip(sides, _SIDES, strict=True):
            shares = [_share(side.counts[k], side.rows) for k in shown]
            places = {"orientation": "h", "y": list(range(len(shown))), "x": shares}
            bars.append(_bars(shares, names, name, colour) | places)
        caption = "Labels that are rare in the original, or new, are counted together."
        down = named_axis(names, LONGEST_LABEL, LABEL_LINES, is_reversed=True)
        return Figure(
            "Share of rows with each label",
            ((caption if others in names else "") + self._caveat).lstrip(),
            bars,
            layout(
                max(180, 80 + row_height(down, 26) * len(shown)),
                xaxis=axis(tickformat=".3~p", nticks=4, tickangle=0),
                yaxis=down,
            ),
        )

    def _shares(self, sides: tuple[Side, Side], shown: tuple[int, ...]) -> Figure:
        bins = [self._bins[k] for k in shown]
        theirs = sides[1].histogram
        places = dict(zip(shown, self._middles(bins), strict=True))
        words = {k: self._bins[k].words for k in shown}
        ends = ((0, 1, theirs.below), (len(self._bins) - 2, len(self._bins) - 3, theirs.above))
        outside = {k: end for k, _, end in ends if end}
        for k, next_to_it, end in ends:
            if end:
                words[k] = self._beyond(words[k], end)
                words[next_to_it] += ", within the original's range"

        def bars(side: Side, chosen: list[int], name: str, colour: str) -> Json:
            counts = side.with_outside
            shares = [_share(counts[k], side.rows) for k in chosen]
            trace = _bars(shares, [words[k] for k in chosen], name, colour)
            trace |= {"x": [places[k] for k in chosen], "y": shares}
            if self._by_value:
                return trace | {"offsetgroup": str(side is sides[0])}
            trace["width"] = [round(self._bins[k].width, 3) for k in chosen]
            return trace | {"marker": _OVERLAID.get(name, trace["marker"])}

        inside = [k for k in shown if k not in outside]
        traces = [bars(side, inside, *look) for side, look in zip(sides, _SIDES, strict=True)]
        sentences = [
            f"{counted(end.rows, 'value')} ({percent(end.rows / sides[1].rows)} of the rows) "
            f"{'is' if end.rows == 1 else 'are'} {words[k]}."
            for k, end in outside.items()
        ]
        if outside:  # each has its count written on it, since it may be too low to see
            written = {
                "text": [f"{end.rows:,}" for end in outside.values()],
                "textposition": "outside",
                "textfont": {"color": OUTSIDE_COLOUR},
                "constraintext": "none",
                "cliponaxis": False,
            }
            traces.append(bars(sides[1], list(outside), OUTSIDE, OUTSIDE_COLOUR) | written)
        sentences.append("The end bins are open, to hide the original's extremes.")
        if self._by_value and any(not self._bins[k].tick for k in inside):
            sentences.append("A bar between two common values holds all that lies between them.")
        if any(not 0.7 < bin_.width < 1.4 for bin_ in bins):
            sentences.append("A bar's height is its share, however wide it is.")
        return Figure(
            "Share of rows" + self._scale_note(),
            " ".join(sentences) + self._caveat,
            traces,
            self._layout(
                shown,
                barmode="group" if self._by_value else "overlay",
                yaxis=axis(tickformat=".3~p"),
            ),
        )

    def _beyond(self, side: str, end: Outside) -> str:
        words = f"{side} the original's range"
        if end.extreme is None:
            return words
        extreme = positions([end.extreme], self._of_dates)[0]
        return f"{words}, {_TOWARDS.get(side, 'up')} to about {extreme}"

    def _cumulative(self, sides: tuple[Side, Side], shown: tuple[int, ...]) -> Figure | None:
        if len(shown) < 3:
            return None
        bins = [self._bins[k] for k in shown]
        places = [
            x if bin_.tick or self._by_value else round(x + bin_.width / 2, 3)
            for x, bin_ in zip(self._middles(bins), bins, strict=True)
        ]
        curves = []
        traces = []
        for side, (name, colour) in zip(sides, _SIDES, strict=True):
            up_to = list(accumulate(side.histogram.counts))
            curves.append([_share(up_to[k - 1], up_to[-1]) for k in shown])
            traces.append(
                {
                    "type": "scatter",
                    "name": name,
                    "x": places,
                    "y": curves[-1],
                    "mode": "lines+markers",
                    "marker": {"size": 4},
                    "line": {"color": colour, "dash": "solid" if name == "original" else "dot"},
                    "hovertext": [as_text(bin_.up_to) for bin_ in bins],
                    "hovertemplate": "%{hovertext}: %{y:.3~p}",
                }
            )
        gaps = [abs(ours - theirs) for ours, theirs in zip(*curves, strict=True)]
        widest = gaps.index(max(gaps))
        traces.append(
            {
                "type": "scatter",
                "name": "widest gap",
                "x": [places[widest]] * 2,
                "y": [curve[widest] for curve in curves],
                "mode": "lines",
                "line": {"color": "#000", "width": 3},
                "hoverinfo": "skip",
            }
        )
        ours, theirs = (percent(curve[widest]) for curve in curves)
        return Figure(
            "Running share of values" + self._scale_note(),
            f"At the widest gap drawn, {ours} of the original's values and {theirs} of the "
            f"candidate's are {bins[widest].up_to}. Between the dots, the gap may be wider."
            + self._caveat,
            traces,
            self._layout(shown, yaxis=axis(range=[-0.02, 1.02], tickformat=".0%")),
        )

    def _trees(self, candidate: Histogram) -> Figure | None:
        full = self._original.histogram.tree
        cut = candidate.tree
        if not isinstance(full, list) or not isinstance(cut, list) or len(cut) < 3:
            return None
        spacing = (len(full) + 1) // (len(cut) + 1)
        ours = full[spacing - 1 :: spacing]
        if len(set(ours)) < 3 or max(map(abs, ours + cut)) > LARGEST_DRAWN:
            return None
        values = [*ours, *cut, min(ours + cut), max(ours + cut)]
        kind = "log" if self._original.histogram.scale == "log" and min(values) > 0 else "linear"
        dates = as_dates(values) if self._of_dates else None
        shown = dates or values
        kind = "date" if dates else kind
        scale: Json = {"type": kind, "nticks": 4}
        if not dates:
            ticks = round_ticks(min(values), max(values), is_log=kind == "log")
            scale |= {"tickvals": ticks, "ticktext": positions(ticks, False), "tickangle": 0}
        equal = {"x": shown[-2:], "y": shown[-2:], "name": "equal", "mode": "lines"}
        medians = {"x": shown[: len(cut)], "y": shown[len(cut) : -2], "name": "medians"}
        return Figure(
            "Median trees",
            "Each dot is a median: of all values, of each half, of each quarter, and so on. "
            "Dots on the line agree. Their positions are rounded.",
            [
                equal | {"type": "scatter", "line": {"color": ORIGINAL, "width": 1}},
                medians | {"type": "scatter", "mode": "markers", "marker": {"color": CANDIDATE}},
            ],
            layout(xaxis=axis("original", **scale), yaxis=axis("candidate", **scale)),
        )

    def _scale_note(self) -> str:
        return ", on a log scale" if self._original.histogram.scale == "log" else ""

    def _middles(self, bins: list[Bin]) -> list[float]:
        if self._by_value:
            return list(range(len(bins)))
        return [round(x + bin_.width / 2, 3) for x, bin_ in zip(lefts(bins), bins, strict=True)]

    def _layout(self, shown: tuple[int, ...], **extra: Any) -> Json:
        if shown not in self._ticks:
            self._ticks[shown] = self._axis([self._bins[k] for k in shown])
        across = self._ticks[shown]
        return layout(
            300 + (upright_room(across) if across["tickangle"] else 0), xaxis=across, **extra
        )

    def _axis(self, bins: list[Bin]) -> Json:
        middles = self._middles(bins)
        # Left to itself, Plotly would widen the range for the counts that are written on bars.
        ends = (middles[0] - bins[0].width / 2, middles[-1] + bins[-1].width / 2)
        margin = (ends[1] - ends[0]) * END_MARGIN
        filled = len(bins) - (bins[-1].tick == EMPTY)
        offered = offered_ticks(bins[:filled], middles[:filled], not self._by_value, self._of_dates)
        empty = [(place, EMPTY) for place in middles[filled:]]
        texts = flat_ticks(offered, ends)
        # A bar for one value means nothing without its tick, but an edge can be told from others.
        wanted = len(offered) if self._by_value else min(len(offered), FEWEST_TICKS)
        if are_upright := len(texts) < wanted:
            texts = upright_ticks([*empty, *offered], ends)
        else:  # on a line of its own, so that it always has room
            texts |= {place: f" \n{text}" for place, text in empty}
        return axis(
            tickvals=list(texts),
            ticktext=["<br>".join(map(as_text, text.split("\n"))) for text in texts.values()],
            range=[ends[0] - margin, ends[1] + margin],
            ticklabeloverflow="allow",
            tickangle=-90 if are_upright else 0,
            ticks="outside",
            showgrid=False,
        )


_OVERLAID = {
    "original": {"color": "#8fc1e3", "line": {"color": "#fff", "width": 0.5}},
    "candidate": {"color": "rgba(213, 94, 0, 0.1)", "line": {"color": CANDIDATE, "width": 1.3}},
}


def _bars(shares: list[float], words: list[str], name: str, colour: str) -> Json:
    return {
        "type": "bar",
        "name": name,
        "marker": {"color": colour},
        "customdata": shares,
        "hovertext": list(map(as_text, words)),
        "hovertemplate": "%{hovertext}: %{customdata:.3~p}",
    }


def _share(count: int, total: float) -> float:
    return round(count / total, 9)
