"""Puts the view together: the decision, its reasons and numbers, and last the footnotes."""

import io
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from samedist.core.errors import listed
from samedist.explain import summary
from samedist.explain.entries import Entry, entries_of
from samedist.explain.standings import decision, gate_demands
from samedist.results.record import Record
from samedist.write.terminal import power
from samedist.write.terminal.audit import audit_tables
from samedist.write.terminal.candidate import column_table
from samedist.write.terminal.cells import Bullet, Footnote, Headline, Piece
from samedist.write.terminal.leaderboard import MOST_CANDIDATES, leaderboard
from samedist.write.terminal.reasons import reasons
from samedist.write.text import visible

_COLOURS = {"good": "green", "warning": "yellow", "bad": "red", "neutral": ""}


def show(record: Record, console: Console, candidate: int | None = None) -> None:
    """Print a run, or with `candidate` all that is known of that one."""
    pieces = list(_pieces(record, candidate))
    footnotes = [piece for piece in pieces if isinstance(piece, Footnote)]
    for piece in [*(piece for piece in pieces if not isinstance(piece, Footnote)), "", *footnotes]:
        if isinstance(piece, Headline):
            _print(console, piece.text, f"bold {_COLOURS[piece.tone]}")
        elif isinstance(piece, Bullet):
            _print(console, piece.text, first="  - ", later="    ")
        elif isinstance(piece, Footnote):
            _print(console, piece.text, "dim", later="  ")
        elif isinstance(piece, str):
            _print(console, piece)
        else:
            console.print(piece)


def _print(console: Console, text: str, style: str = "", first: str = "", later: str = "") -> None:
    lines = textwrap.wrap(
        visible(text),
        max(console.width, 20),
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
    )
    console.print(Text("\n".join(lines), style=style))


def as_text(record: Record) -> str:
    buffer = io.StringIO()
    show(record, Console(file=buffer, width=80, color_system=None, force_jupyter=False))
    return buffer.getvalue().rstrip()


def _pieces(record: Record, candidate: int | None) -> Iterator[Piece]:
    entries = [entry for entry in entries_of(record) if not entry.is_holdout]
    if in_full := candidate is not None:
        entries = [entry for entry in entries if entry.place == candidate]
    alone = entries[0] if len(entries) == 1 else None
    decided = decision(record, entries)
    demands = list(gate_demands(record))
    yield Headline(decided.headline, decided.tone)
    yield from (sentence for sentence in decided.sentences if sentence not in demands)

    if record.study is not None:
        is_by_size = in_full or not record.ranking
        yield from power.by_size(record, alone) if is_by_size else power.rows_needed(record)
    elif len(entries) > 1:
        yield from leaderboard(record)
    if not alone:
        yield from audit_tables(record, None)
    yield from reasons(record, entries, in_full)
    if alone:
        yield from audit_tables(record, alone.place)
        if record.study is None or in_full:
            yield from column_table(record, alone.place, in_full)

    yield from _remarks(entries)
    yield from map(
        Footnote, [*demands, f"{summary.headline(record)}.", *summary.column_kinds(record)]
    )


def _remarks(entries: list[Entry]) -> Iterator[Footnote]:
    """Tell each remark once, with the candidates that it is true of."""
    names = defaultdict(list)
    for entry in entries[:MOST_CANDIDATES]:
        for remark in entry.remarks:
            names[remark].append(entry.name)
    for remark, named in names.items():
        is_of_all = len(named) == min(len(entries), MOST_CANDIDATES) > 1
        yield Footnote(f"{'Each listed candidate' if is_of_all else listed(named)}: {remark}")
