"""Reads CSV and its like. Arrow splits the cells; all stay text until their column has a kind."""

import csv
import math
import re
import tempfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from samedist.core.disk_list import DiskList, waiting_on_disk
from samedist.core.errors import InputError, counted
from samedist.core.limits import MAX_LINE_BYTES
from samedist.core.process_limits import address_limit
from samedist.options.settings import Settings
from samedist.read.columns.cells import ColumnError, Dialect
from samedist.read.columns.numbers import read_numbers
from samedist.read.table import KnownNames, Table, check_shape
from samedist.read.tables.header import REMARK, Shape, shape_of
from samedist.read.tables.layout import TextLayout, find_layout, first_lines, separator_of
from samedist.read.tables.stored import Stored, mapped
from samedist.read.tables.text_file import TextFile, as_text

_TOTALS = re.compile(
    r"((grand|overall) )?(tota+l(s|e|es)?|sum(me|a)?|(ins)?gesamt|итого|合計|合计|总计)\b.{0,20}"
    r"|all",
    re.IGNORECASE,
)
# A label stands at the left.
_LABELLED_COLUMNS = 50


def read_delimited(
    stored: Stored, settings: Settings, room: int, expected: KnownNames | None
) -> Table:
    """Read a text table. Cells beyond `room` bytes wait on disk, column by column."""
    with as_text(stored, settings, "a text table") as file:
        above, head = first_lines(file)
        separator = separator_of(head, settings.separator)
        if separator == " " and _is_aligned(head):
            file = _without_alignment(file)
            separator = ","
        layout = find_layout(file, above, separator, settings, expected)
        return _table(layout, _read_cells(layout, room), settings.missing)


def _is_aligned(head: list[str]) -> bool:
    lines = [line.rstrip("\r\n") for line in head]
    return '"' not in "".join(lines) and any("  " in f" {line} " for line in lines)


def _without_alignment(file: TextFile) -> TextFile:
    """Rewrite aligned columns as CSV, since Arrow takes no run of spaces for one separator."""
    with waiting_on_disk(), tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(map(str.split, file.lines()))
        return TextFile(replace(file.stored, codec=None, held=mapped(text)), "utf-8")


class _ColumnStore:
    """A store of cells that moves them to disk, by column, whenever they pass `room` bytes."""

    def __init__(self, width: int, room: int) -> None:
        self.width = width
        self.rows = 0
        self.empty_rows = 0  # these two were left out
        self.remarks = 0
        self._room = room
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._spilled: DiskList[pa.ChunkedArray] | None = None
        self._last_rows: pa.Table = None

    def add(self, batch: pa.RecordBatch) -> None:
        if self._held and self._held_bytes > self._room:
            self._spill()
        self.rows += len(batch)
        self._held.append(batch)
        self._held_bytes += batch.get_total_buffer_size()

    def finish(self) -> None:
        self._last_rows = pa.Table.from_batches(self._held)

    def column(self, j: int) -> pa.ChunkedArray:
        last = self._last_rows.column(j)
        if self._spilled is None:
            return last
        pieces = [self._spilled[k] for k in range(j, len(self._spilled), self.width)]
        return pa.chunked_array([chunk for piece in (*pieces, last) for chunk in piece.chunks])

    def cell(self, row: int, j: int) -> str:
        from_end = self.rows - row
        column = self._last_rows.column(j) if from_end <= len(self._last_rows) else self.column(j)
        return column[-from_end].as_py() or ""

    def _spill(self) -> None:
        if self._spilled is None:
            self._spilled = DiskList()
        for column in pa.Table.from_batches(self._held).itercolumns():
            self._spilled.append(pa.table([column], [""]).combine_chunks().column(0))
        self._held = []
        self._held_bytes = 0


def _table(layout: TextLayout, store: _ColumnStore, missing: tuple[str, ...]) -> Table:
    label = layout.file.label
    check_shape(label, store.rows, len(layout.names))
    store.finish()
    # Arrow closes an open quote at the end of the file without a word.
    last_cell = store.cell(store.rows - 1, store.width - 1)
    if "\n" in last_cell and (fault := layout.fault(strict=True)):
        raise fault
    if layout.may_be_data:
        _refuse_recurring_names(layout, store)
    names = [_name(layout, store, j) for j in range(len(layout.names))]
    kept = [j for j, name in enumerate(names) if name is not None]
    footer = _footer_rows(store, layout.names, missing)
    rows = store.rows - len(footer)
    messages = list(layout.messages)
    for row, content in enumerate(footer, rows):
        messages.append(f"{label}: left out row {row + 1:,}, which holds {content}.")
    if store.empty_rows:
        messages.append(f"{label}: left out {counted(store.empty_rows, 'empty row')}.")
    if store.remarks:
        messages.append(f"{label}: left out {counted(store.remarks, 'remark')}.")
    return Table(
        label,
        [name for name in names if name is not None],
        rows,
        lambda j: store.column(kept[j])[:rows] if footer else store.column(kept[j]),
        named=layout.named,
        messages=tuple(messages),
        decimal_mark=layout.decimal_mark,
        locate=layout.locate,
        separator=layout.separator,
        encoding=layout.file.encoding_to_write,
        header=tuple(layout.names[j] for j in kept),
    )


def _refuse_recurring_names(layout: TextLayout, store: _ColumnStore) -> None:
    """Raise if a name is also a label in its column. It is not quoted: it may be a person's."""
    for j, name in enumerate(map(str.strip, layout.names)):
        is_label = name and shape_of(name) is not Shape.NUMBER
        if is_label and pc.index(pc.utf8_trim_whitespace(store.column(j)), name).as_py() >= 0:
            raise InputError(
                f"{layout.file.label}, line {layout.first_line} could be the header or a row, as "
                f"its cell {j + 1} recurs below it. If it is the header, give --header. If not, "
                "add a header or, if no text file of the run has one, give --no-header."
            )


def _name(layout: TextLayout, store: _ColumnStore, j: int) -> str | None:
    """Return a column's name, or None if a stray separator made it. An index stays unnamed."""
    name = layout.names[j]
    if name.strip() and (layout.named or j + 1 < len(layout.names)):
        return name
    if not _is_filled(store.column(j)).any():
        return None
    if not layout.named or not any(earlier.strip() for earlier in layout.names[:j]):
        return name
    if sum(bool(other.strip()) for other in layout.names) > 1:
        return f"column {j + 1}"
    raise InputError(
        f"{layout.file.label}, line {layout.first_line}: column {j + 1} has values but no name. "
        "Name the columns or, if this line is a title, remove it."
    )


def _read_cells(layout: TextLayout, room: int, skip_uneven: bool = False) -> _ColumnStore:
    width = len(layout.names)
    store = _ColumnStore(width, room)
    parsed = 0
    through_last_data = 0

    def skip(row: arrow_csv.InvalidRow) -> str:
        if REMARK.match(row.text):
            store.remarks += 1
        elif row.text.replace(layout.separator, "").strip('" \t\xa0'):
            return "error"
        elif layout.separator in row.text.strip(" "):
            store.empty_rows += 1
        return "skip"

    parsing = arrow_csv.ParseOptions(
        delimiter=layout.separator,
        newlines_in_values=True,
        ignore_empty_lines=width > 1,
        invalid_row_handler=skip if skip_uneven else None,
    )
    try:
        with _open_reader(layout, parsing, room) as reader:
            for batch in reader:
                filled = _filled_rows(batch)
                count = len(batch)
                if len(filled):
                    batch = batch.take(filled) if len(filled) < count else batch
                    store.add(_unquoted(batch) if layout.spaced_quotes else batch)
                    through_last_data = parsed + int(filled[-1]) + 1
                parsed += count
    except pa.ArrowInvalid as error:
        if (fault := layout.fault()) or skip_uneven:
            raise fault or error from None
        # The only rows of another width are blank ones and remarks.
        return _read_cells(layout, room, skip_uneven=True)

    # In one column, blank lines at the end are only the end of the file.
    store.empty_rows += (parsed if width > 1 else through_last_data) - store.rows
    return store


def _open_reader(
    layout: TextLayout, parsing: arrow_csv.ParseOptions, room: int
) -> arrow_csv.CSVStreamingReader:
    names = [str(j) for j in range(len(layout.names))]
    # Each block costs something for each column, so a wide file takes larger ones.
    extra = max(64 * len(names), min(2048 * len(names), room // 32))
    return arrow_csv.open_csv(
        layout.file.stored.open(),
        arrow_csv.ReadOptions(
            column_names=names,
            skip_rows=layout.lines_above,
            encoding=layout.file.encoding,
            block_size=MAX_LINE_BYTES + extra,
            use_threads=False,  # files are read side by side instead
        ),
        parsing,
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            # In one column, `""` is the only way to write a row that is empty.
            quoted_strings_can_be_null=len(names) > 1,
        ),
        # In glibc's heap, each block would leave a hole that is too small for the next.
        memory_pool=None if address_limit() else pa.mimalloc_memory_pool(),
    )


def _filled_rows(batch: pa.RecordBatch) -> np.ndarray:
    filled = np.zeros(len(batch), bool)
    for j in range(batch.num_columns):
        filled |= _is_filled(batch.column(j))
        if filled.all():
            break
    return np.flatnonzero(filled)


def _is_filled(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    is_space = pc.utf8_is_space(column)
    return ~np.asarray(is_space.fill_null(True) if is_space.null_count else is_space)


def _unquoted(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [pc.replace_substring_regex(c, r'^ +"([^"]*)" *$', r"\1") for c in batch.columns]
    return pa.record_batch(columns, schema=batch.schema)


def _footer_rows(store: _ColumnStore, names: list[str], missing: tuple[str, ...]) -> list[str]:
    """Describe each row below the data, from the top."""
    rows = store.rows
    while rows > 1 and _is_remark(store, rows - 1):
        rows -= 1
    remarks = ["a remark"] * (store.rows - rows)
    has_totals = rows > 1 and _holds_totals(store, names, missing, rows - 1)
    return ["totals", *remarks] if has_totals else remarks


def _is_remark(store: _ColumnStore, row: int) -> bool:
    first = store.cell(row, 0)
    if not REMARK.match(first) or (store.width == 1 and not first.startswith("```")):
        return False
    return not any(store.cell(row, j).strip() for j in range(1, store.width))


def _holds_totals(
    store: _ColumnStore, names: list[str], missing: tuple[str, ...], row: int
) -> bool:
    """Tell whether only this row is labelled a total, and a number in it sums those above."""
    labels = {j: store.cell(row, j) for j in range(min(store.width, _LABELLED_COLUMNS))}
    if not any(
        _TOTALS.fullmatch(label.strip()) and pc.index(store.column(j), label).as_py() == row
        for j, label in labels.items()
    ):
        return False
    return any(
        _ends_in_its_sum(store.column(j)[: row + 1], missing)
        for j, name in enumerate(names)
        if name and any(map(str.isdigit, store.cell(row, j)))
    )


def _ends_in_its_sum(cells: pa.ChunkedArray, missing: tuple[str, ...]) -> bool:
    for mark in ".,":
        with suppress(ColumnError), np.errstate(over="ignore", invalid="ignore"):
            numbers = read_numbers(cells, Dialect(missing, decimal=mark, file_mark=mark)).values
            # A sheet rounds what it shows.
            if numbers[-1] and math.isclose(np.nansum(numbers[:-1]), numbers[-1], rel_tol=1e-3):
                return True
    return False
