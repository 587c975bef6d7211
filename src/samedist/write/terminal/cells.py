"""Tables and numbers, as the terminal shows them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from rich import box
from rich.table import Table
from rich.text import Text

from samedist.explain.standings import Tone
from samedist.write.text import visible

MOST_COLUMNS = 30


@dataclass(frozen=True)
class Headline:
    text: str
    tone: Tone


@dataclass(frozen=True)
class Bullet:
    text: str


@dataclass(frozen=True)
class Footnote:
    """It is printed last, wherever it is yielded."""

    text: str


Piece: TypeAlias = str | Text | Table | Headline | Bullet | Footnote


def table(headers: Iterable[str], rows: Iterable[Iterable[str]], names: set[str]) -> Table:
    """Make a table. Columns in `names` hold users' text, and are the only ones to fold."""
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        padding=(0, 1, 0, 0),
    )
    for header in headers:
        is_name = header in names
        justify: Any = "left" if is_name else "right"
        label = Text("\n".join(map(visible, header.split("\n"))))
        table.add_column(
            label, justify=justify, overflow="fold", no_wrap=not is_name and len(header) < 14
        )
    for row in rows:
        table.add_row(
            *(
                Text(visible(cell), style="red" if cell in ("FAIL", "differs") else "")
                for cell in row
            )
        )
    return table


def number(value: float | None, digits: int = 4) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.{digits}f}"


def percent(value: object) -> str:
    return f"{value:.0%}" if isinstance(value, float) and not math.isnan(value) else "-"


def interval(low: float | None, high: float | None) -> str:
    between = " to " if number(low).startswith("-") else "-"
    return "-" if number(low) == "-" else f"{number(low, 3)}{between}{number(high, 3)}"
