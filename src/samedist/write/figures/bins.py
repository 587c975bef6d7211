"""The bins of a column of numbers or dates: what each holds, in words, and where it is drawn."""

import math
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from samedist.results.detail import Histogram
from samedist.write.figures.style import positions

# In widths of a usual bin.
NARROWEST = 0.25
WIDEST = 6.0
GAP = 0.3
# How many letters of ticks fit side by side on a phone.
AXIS_LETTERS = 42

_WORDS = {
    False: ("under {}", "up to {}", "from {}", "over {}"),
    True: ("before {}", "up to {}", "from {}", "after {}"),
}


class Edge(NamedTuple):
    value: float
    text: str
    is_excluded: bool  # its own value belongs to the bin after it


class Bin(NamedTuple):
    words: str
    up_to: str  # what this bin and all before it hold
    tick: str  # for a bin that stands apart; else its edges have the ticks
    width: float
    end: Edge | None


def bins_of(original: Histogram, of_dates: bool) -> list[Bin]:
    values = original.edges or []
    excluded = original.excluded or []
    texts = positions(values, of_dates)
    if original.scale is None:
        texts = [f"about {text}" for text in texts]
    edges = [Edge(*edge, k in excluded) for k, edge in enumerate(zip(values, texts, strict=True))]
    spans = [_span(a.value, b.value, original.scale == "log") for a, b in pairwise(edges)]
    usual = median([span for span in spans if 0 < span < math.inf] or [1.0])
    under, up_to, from_, over = _WORDS[of_dates]

    bins = []
    for k, (start, end) in enumerate(pairwise([None, *edges, None])):
        after = start and (from_ if start.is_excluded else over).format(start.text)
        before = end and (under if end.is_excluded else up_to).format(end.text)
        words = ", ".join(filter(None, (after, before))) or "all values"
        signs = (
            start and f"{'≥' if start.is_excluded else '>'} {start.text.removeprefix('about ')}",
            end and f"{'<' if end.is_excluded else '≤'} {end.text.removeprefix('about ')}",
        )
        tick = ", ".join(filter(None, signs)) or words
        width = 1.0
        if start and end and start.value == end.value:
            words = tick = end.text
        elif start and end and original.scale != "values":
            span = spans[k - 1] if spans[k - 1] < math.inf else usual
            tick = ""
            width = min(max(span / usual, NARROWEST), WIDEST)
        elif start and end and end.is_excluded and not start.is_excluded:
            tick = "between"
        bins.append(Bin(words, before or "all", tick, width, end))
    return bins


def _span(start: float, end: float, is_log: bool) -> float:
    if not is_log:
        return end / 2 - start / 2
    return math.log(end) - math.log(start) if start > 0 else math.inf


def lefts(bins: list[Bin]) -> list[float]:
    """Return where each bin begins. One that stands apart has a gap on either side."""
    found = [0.0]
    for before, after in pairwise(bins):
        gap = GAP if before.tick or after.tick else 0.0
        found.append(found[-1] + before.width + gap)
    return found


def ticks(bins: list[Bin], of_dates: bool) -> dict[float, str]:
    """Choose ticks by place: first for the bins that stand apart, then the roundest edges."""
    places = lefts(bins)
    apart = [(left + bin_.width / 2, bin_.tick) for left, bin_ in zip(places, bins, strict=True)]
    edges = [
        (_roundness(bin_.end, of_dates), left + bin_.width, bin_.end.text.removeprefix("about "))
        for left, bin_ in zip(places, bins, strict=True)
        if bin_.end and not bin_.tick
    ]
    offered = [*apart[:1], *apart[:0:-1], *(edge[1:] for edge in sorted(edges))]
    letter = (places[-1] + bins[-1].width) / AXIS_LETTERS
    chosen: dict[float, str] = {}
    for place, text in offered:
        room = ((len(text) + len(other) + 3) / 2 * letter for other in chosen.values())
        if text and all(abs(place - at) >= gap for at, gap in zip(chosen, room, strict=True)):
            chosen[round(place, 3)] = text
    return dict(sorted(chosen.items()))


def _roundness(edge: Edge, of_dates: bool) -> tuple[float, bool]:
    """Return a key that sorts the roundest edge first."""
    if of_dates:
        return -edge.text.count("-01") - edge.text.count("00"), "-07-" not in edge.text
    if not edge.value:
        return -math.inf, False
    digits, exponent = f"{abs(edge.value):.12e}".split("e")
    digits = digits.replace(".", "").rstrip("0")
    return len(digits) - int(exponent), digits[-1] not in "15"
