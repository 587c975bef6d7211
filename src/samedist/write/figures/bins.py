"""The bins of a column of numbers or dates: what each holds, in words, and where it is drawn."""

import math
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from samedist.code.grids.plot_edges import round_step
from samedist.results.detail import Histogram
from samedist.write.figures.style import positions

# In widths of a usual bin.
NARROWEST = 0.25
WIDEST = 6.0
GAP = 0.3
# How many letters of ticks fit side by side in the narrowest figure, and past each of its ends.
AXIS_LETTERS = 33
LETTERS_BEFORE = 3
LETTERS_AFTER = 2
# The room that a tick takes if it stands upright, in letters.
UPRIGHT_LETTERS = 1.85
MOST_ROUND_TICKS = 5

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
    tick: str  # for a bin that stands apart; else its edges may have the ticks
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
            tick = ""  # it lies between two values, which have theirs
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


def flat_ticks(offered: list[tuple[float, str]], ends: tuple[float, float]) -> dict[float, str]:
    """Choose the ticks that have room between an axis's ends, the first that are offered first."""
    letter = (ends[1] - ends[0]) / AXIS_LETTERS
    start = ends[0] - LETTERS_BEFORE * letter
    stop = ends[1] + LETTERS_AFTER * letter
    inside = [
        (place, text)
        for place, text in offered
        if min(place - start, stop - place) >= len(text) / 2 * letter
    ]
    return _spaced(inside, lambda text: (len(text) + 1.5) * letter)


def upright_ticks(offered: list[tuple[float, str]], ends: tuple[float, float]) -> dict[float, str]:
    """Choose likewise among ticks that stand upright."""
    return _spaced(offered, lambda text: UPRIGHT_LETTERS * (ends[1] - ends[0]) / AXIS_LETTERS)


def _spaced(offered: list[tuple[float, str]], room: Callable[[str], float]) -> dict[float, str]:
    chosen: dict[float, str] = {}
    for place, text in offered:
        if all(abs(place - at) >= (room(text) + room(other)) / 2 for at, other in chosen.items()):
            chosen[place] = text
    return dict(sorted(chosen.items()))


def offered_ticks(
    bins: list[Bin], middles: list[float], with_edges: bool, of_dates: bool
) -> list[tuple[float, str]]:
    """List ticks by place: first of the bins that stand apart, then the roundest edges."""
    apart = [(x, bin_.tick) for x, bin_ in zip(middles, bins, strict=True) if bin_.tick]
    named = {bin_.end.value for bin_ in bins if bin_.end and bin_.tick == bin_.end.text}
    edges = [
        (_roundness(bin_.end, of_dates), round(x + bin_.width / 2, 3), bin_.end.text)
        for x, bin_ in zip(middles, bins, strict=True)
        if with_edges and bin_.end and not bin_.tick and bin_.end.value not in named
    ]
    roundest = [(place, text.removeprefix("about ")) for _, place, text in sorted(edges)]
    return [*apart[:1], *apart[:0:-1], *roundest]


def round_ticks(low: float, high: float, is_log: bool) -> list[float]:
    """Choose a few round numbers for an axis, fewer if they are long."""
    if is_log:
        exponents = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        digits = (1, 2, 5) if high < 100 * low else (1,)
        found = [float(f"{digit}e{exponent}") for exponent in exponents for digit in digits]
    else:
        step = round_step((high - low) / (MOST_ROUND_TICKS + 1))
        multiples = range(math.floor(low / step), math.floor(high / step) + 1)
        found = [float(f"{k * step:.15g}") for k in multiples]
    found = [value for value in dict.fromkeys(found) if low <= value <= high] or [low]
    letters = max(map(len, positions(found, False))) + 2
    # The same numbers stand down the side, and take their room from this axis.
    most = min(MOST_ROUND_TICKS, max(1, (AXIS_LETTERS - letters) // letters))
    return found[:: math.ceil(len(found) / most)]


def _roundness(edge: Edge, of_dates: bool) -> tuple[float, bool]:
    """Return a key that sorts the roundest edge first."""
    if of_dates:
        return -edge.text.count("-01") - edge.text.count("00"), "-07-" not in edge.text
    if not edge.value:
        return -math.inf, False
    digits, exponent = f"{abs(edge.value):.12e}".split("e")
    digits = digits.replace(".", "").rstrip("0")
    return len(digits) - int(exponent), digits[-1] not in "15"
