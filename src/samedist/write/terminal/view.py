"""Puts the view together: the decision, its reasons and numbers, and last the footnotes."""

import io
import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from samedist.core.errors import listed
from samedist.explain import summary
from samedist.explain.entries import Entry, entries_of
from samedist.explain.settings import options_in_force
from samedist.explain.standings import decision, gate_demands
from samedist.results.record import Record
from samedist.write.names import wrapped
from samedist.write.terminal import power
from samedist.write.terminal.audit import audit_of_one, audit_of_several
from samedist.write.terminal.candidate import column_table
from samedist.write.terminal.cells import Bullet, Footnote, Headline, Piece, Table
from samedist.write.terminal.leaderboard import MOST_CANDIDATES, leaderboard
from samedist.write.terminal.reasons import reasons
from samedist.write.text import visible

_COLOURS = {"good": "green", "warning": "yellow", "bad": "red", "neutral": ""}


def show(record: Record, console: Console, candidate: int | None = None) -> None:
    """Print a run, or with `candidate` all that is known of that one."""
    footnotes = []
    for piece in _pieces(record, candidate):
        if isinstance(piece, Footnote):
            footnotes.append(piece.text)
        elif isinstance(piece, Table):
            footnotes += _print_table(console, piece)
        elif isinstance(piece, Headline):
            _print(console, piece.text, f"bold {_COLOURS[piece.tone]}")
        elif isinstance(piece, Bullet):
            _print(console, piece.text, first="  - ", later="    ")
        else:
            _print(console, piece)
    console.print()
    for footnote in dict.fromkeys(footnotes):
        _print(console, footnote, "dim", later="  ")


def _print_table(console: Console, table: Table) -> list[str]:
    """Print what has room of a table, and return the legends of that."""
    parts = table.fitted(console.width)
    texts = (Text("\n").join(part.lines(console.width)) for part in parts)
    console.print(Text("\n\n").join(texts), soft_wrap=True)
    return [legend for part in parts for legend in part.footnotes]


def _print(console: Console, text: str, style: str = "", first: str = "", later: str = "") -> None:
    width = max(console.width, 20)
    room = width - len(later)
    # Left to itself, textwrap would break a word that is longer than a line anywhere.
    words = (part for word in visible(text).split(" ") for part in wrapped(word, room))
    lines = textwrap.wrap(
        " ".join(words),
        width,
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
    alone = entries[0] if len(entries) == 1 and entries[0].is_readable else None
    is_brief = alone is not None and not in_full and _needs_no_columns(alone)
    decided = decision(record, entries)
    yield Headline(decided.headline, decided.tone)
    yield from decided.sentences
    if record.unit != "rows":
        yield summary.people(record)
    if not is_brief:
        yield from decided.notes
    elif record.gate and record.gate.passed:
        yield summary.blind_spot(record.gate)

    if record.study is not None:
        is_by_size = in_full or not record.ranking
        yield from power.by_size(record, alone) if is_by_size else power.rows_needed(record)
    elif len(entries) > 1:
        yield from leaderboard(record)
        yield from audit_of_several(record, entries)
    yield from reasons(record, entries, in_full)
    if alone and record.command == "audit":
        yield from audit_of_one(alone, in_full)
    if alone and not is_brief and (record.study is None or in_full):
        for table in alone.tables:
            yield from column_table(table, table is not alone, in_full)

    yield from _remarks(entries, in_full)
    yield from map(Footnote, [*gate_demands(record), f"{summary.headline(record)}."])
    yield from map(Footnote, summary.policy(record))
    if in_full or (record.policy and not is_brief):
        yield Footnote(f"Settings: {' '.join(options_in_force(record))}")
    if alone and is_brief:
        skipped = listed(skip.name or "(unnamed)" for skip in record.skipped)
        opening = f"Not compared: {skipped}. " if skipped else ""
        yield Footnote(f"{opening}--show {shlex.quote(alone.name)} tells every column and setting.")
    else:
        yield from map(Footnote, summary.column_kinds(record))


def _needs_no_columns(entry: Entry) -> bool:
    """Tell whether it is the one table of an audit, and its columns do not stand in its way."""
    is_in_order = entry.value("passed") == 1 or not entry.has_difference
    return entry.record.command == "audit" and is_in_order


def _remarks(entries: list[Entry], in_full: bool) -> Iterator[Footnote]:
    """Tell of the rows that equal real ones within chance, with the candidates that have them."""
    names = defaultdict(list)
    for entry in entries[:MOST_CANDIDATES]:
        has_matches = any(table.value("exact_copies") > 0 for table in entry.tables)
        if in_full or (has_matches and not entry.value("copied") > 0):
            for remark in entry.remarks:
                names[remark].append(entry.name)
    for remark, named in names.items():
        is_of_all = len(named) == min(len(entries), MOST_CANDIDATES) > 1
        yield Footnote(f"{'Each listed candidate' if is_of_all else listed(named)}: {remark}")
