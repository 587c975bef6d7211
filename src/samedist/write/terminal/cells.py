"""The pieces of the terminal's view, and its tables and numbers."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import TypeAlias

from rich.cells import cell_len
from rich.text import Text

from samedist.explain.standings import Tone
from samedist.write.names import wrapped
from samedist.write.text import visible

MOST_COLUMNS = 30
TREE = "Median\nTree"
# A table leaves out its spare columns to give a name so many letters, before it wraps one.
ROOM_FOR_A_NAME = 24
NARROWEST_NAME = 10
_ALARMS = ("FAIL", "differs", "fails", "found")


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


@dataclass(frozen=True)
class Column:
    header: str  # of one line or several
    cells: Sequence[str]
    is_name: bool = False  # it holds users' text, and may wrap

    @property
    def width(self) -> int:
        lines = [*self.header.split("\n"), *self.cells]
        return max(cell_len(visible(line)) for line in lines)


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    spare: Sequence[str] = ()  # the headers that may go for want of room, the least needed first
    legends: Mapping[str, str] = field(default_factory=dict)  # by header, if that is shown
    keeps_all: bool = False  # what has no room follows in a table of its own

    def fitted(self, width: int) -> list["Table"]:
        """Leave out spare columns until the names have room."""
        kept = list(self.columns)
        for header in self.spare:
            needs = (min(c.width, ROOM_FOR_A_NAME) if c.is_name else c.width for c in kept)
            if sum(needs) + len(kept) - 1 > width:
                kept = [column for column in kept if column.header != header]
        tables = [replace(self, columns=kept)]
        if self.keeps_all and (rest := [c for c in self.columns if c not in kept]):
            tables.append(replace(self, columns=[kept[0], *rest]))
        return tables

    @property
    def footnotes(self) -> list[str]:
        return [self.legends[c.header] for c in self.columns if c.header in self.legends]

    def lines(self, width: int) -> Iterator[Text]:
        """Lay it out. Names wrap between their words, and a number is never cut."""
        widths = [column.width for column in self.columns]
        gaps = len(widths) - 1
        gap = "  " if sum(widths) + 2 * gaps <= width else " "
        names = [k for k, column in enumerate(self.columns) if column.is_name]
        while names and sum(widths) + gaps > width:
            widest = max(names, key=widths.__getitem__)
            if widths[widest] <= NARROWEST_NAME:
                break
            widths[widest] -= 1

        def line(cells: Iterable[str]) -> Text:
            parts = []
            for cell, column, room in zip(cells, self.columns, widths, strict=True):
                padding = " " * (room - cell_len(cell))
                text = cell + padding if column.is_name else padding + cell
                parts.append(Text(text, "red" if cell in _ALARMS and not column.is_name else ""))
            joined = Text(gap).join(parts)
            joined.rstrip()
            return joined

        headers = [list(map(visible, c.header.split("\n")))[::-1] for c in self.columns]
        for cells in reversed(list(zip_longest(*headers, fillvalue=""))):
            yield Text(line(cells).plain, "bold")
        yield Text("─" * (sum(widths) + len(gap) * gaps))
        for row in zip(*(column.cells for column in self.columns), strict=True):
            folded = map(wrapped, map(visible, row), widths)
            yield from map(line, zip_longest(*folded, fillvalue=""))


Piece: TypeAlias = str | Table | Headline | Bullet | Footnote


def table(headers: Iterable[str], rows: Iterable[Iterable[str]], names: set[str]) -> Table:
    """Make a table with no spare column. The columns under `names` hold users' text."""
    by_column = zip(headers, zip(*rows, strict=True), strict=True)
    return Table([Column(header, cells, header in names) for header, cells in by_column])


def number(value: float | None, digits: int = 4) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.{digits}f}"


def percent(value: object) -> str:
    return f"{value:.0%}" if isinstance(value, float) and not math.isnan(value) else "-"


def interval(low: float | None, high: float | None) -> str:
    between = " to " if number(low).startswith("-") else "-"
    return "-" if number(low) == "-" else f"{number(low, 3)}{between}{number(high, 3)}"
