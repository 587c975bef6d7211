"""What all figures share."""

import html
import re
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

from rich.cells import cell_len

from samedist.code.grids.plot_edges import DAY_MILLISECONDS
from samedist.write.names import shortened, wrapped
from samedist.write.text import visible

Json: TypeAlias = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")
ORIGINAL, CANDIDATE = COLOURS[:2]
BLUES = [[0, "#f4f8fc"], [0.15, "#cfe2f2"], [0.5, "#7db4dc"], [1, "#17609f"]]
# Colours are full at this distance or more, so that noise does not look like a fault.
FULL_COLOUR = 0.2
LONGEST_TICK = 20
# The room that a label takes, in a wide typeface.
LETTER_PIXELS = 8
LINE_PIXELS = 16

_MARKUP = re.compile("[&<>%$]")
_EPOCH = datetime(1970, 1, 1)


class Figure(NamedTuple):
    title: str
    caption: str
    data: list[Json]
    layout: Json


def layout(height: int = 300, **extra: Any) -> Json:
    return {
        "height": height,
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "margin": {"l": 8, "r": 16, "t": 28, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "dragmode": False,
    } | extra


def axis(title: str | None = None, **extra: Any) -> Json:
    named = {"title": {"text": as_text(title), "standoff": 8}} if title else {}
    return {"automargin": True, "zeroline": False, "gridcolor": "#e9edf1"} | named | extra


def named_axis(
    names: list[str],
    longest: int = LONGEST_TICK,
    lines: int = 1,
    is_reversed: bool = False,
    **extra: Any,
) -> Json:
    """Make an axis with a place for each name, of at most so many lines of so many letters."""
    folded = [wrapped(name, longest) for name in names]
    too_long = [name for name, own in zip(names, folded, strict=True) if len(own) > lines]
    room = longest if lines == 1 else longest * lines * 2 // 3
    cut = dict(zip(too_long, shortened(too_long, room), strict=True))
    if lines > 1:
        folded = [wrapped(cut.get(name, name), longest) for name in names]
    else:
        folded = [[cut.get(name, name)] for name in names]
    ends = [-0.5, len(names) - 0.5]
    return axis(
        tickvals=list(range(len(names))),
        ticktext=["<br>".join(map(as_text, own)) for own in folded],
        range=ends[::-1] if is_reversed else ends,
        showgrid=False,
        **extra,
    )


def heat_map(zmax: float, colorbar: Json, **extra: Any) -> Json:
    scale = {"zmin": 0, "zmax": zmax, "colorscale": BLUES}
    bar = {"thickness": 10, "outlinewidth": 0} | colorbar
    return {"type": "heatmap", "xgap": 1, "ygap": 1, "colorbar": bar} | scale | extra


def heat_map_layout(height: int, xaxis: Json, **extra: Any) -> Json:
    """Lay out a heat map, with room for upright labels across. The report's script refits those."""
    room = upright_room(xaxis)
    return layout(height + room, xaxis=xaxis | {"tickangle": -90}, meta={"room": room}, **extra)


def row_height(named: Json, least: int) -> int:
    """Return the pixels that each name needs, down the side of a figure."""
    lines = 1 + max(text.count("<br>") for text in named["ticktext"])
    return max(least, LINE_PIXELS * lines + 2)


def upright_room(named: Json) -> int:
    """Return the pixels that an axis's labels need when they stand upright."""
    letters = max((cell_len(html.unescape(text)) for text in named["ticktext"]), default=0)
    return LETTER_PIXELS * letters


def as_text(text: str) -> str:
    """Escape text for Plotly, which reads some HTML, and %{…} templates, in every string."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", visible(text))


def positions(values: list[float], of_dates: bool) -> list[str]:
    """Format numbers or dates, with as few digits as say them rightly."""
    if of_dates and (dates := as_dates(values)):
        return dates
    return [f"{v:,.0f}" if v == round(v) and abs(v) < 1e15 else f"{v:,.15g}" for v in values]


def as_dates(days: list[float]) -> list[str] | None:
    """Format days since 1970, or return None if they lie beyond the calendar."""
    try:
        moments = [_EPOCH + timedelta(milliseconds=round(day * DAY_MILLISECONDS)) for day in days]
    except OverflowError:
        return None
    texts = [moment.isoformat(" ", "milliseconds") for moment in moments]
    for ending in (".000", ":00", " 00:00"):
        if not all(text.endswith(ending) for text in texts):
            break
        texts = [text.removesuffix(ending) for text in texts]
    return texts
