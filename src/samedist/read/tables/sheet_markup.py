"""Reads from the XML of .xlsx and .ods what calamine does not tell, such as number formats."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import product
from typing import TypeAlias
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

Place: TypeAlias = tuple[int, int]  # row and column, from 0
Area: TypeAlias = tuple[Place, Place]  # the first cell and the last
# Returns what a number stands for, or None for what calamine makes of it.
Format: TypeAlias = Callable[[float], str | timedelta | None]

_BUILT_IN = {"9": "0%", "10": "0%", **dict.fromkeys(("18", "19", "20", "21", "45", "47"), "h:mm")}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
# A larger number in the format of a time is a date that shows only its time.
_LONGEST_DAYS = 3650
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class Markup:
    shown: dict[Place, str | timedelta] = field(default_factory=dict)
    uncalculated: list[Place] = field(default_factory=list)
    merged: list[Area] = field(default_factory=list)  # of .ods only


def read_markup(content: bytes, sheet: str) -> Markup | None:
    """Return the sheet's markup, or None for a binary workbook: .xls or .xlsb."""
    if content.startswith(b"PK"):
        archive = ZipFile(io.BytesIO(content))
        parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        if "content.xml" in parts:
            return _of_ods(archive, sheet)
        if "xl/workbook.xml" in parts:
            return _of_xlsx(lambda n: archive.read(parts[n]) if n in parts else b"<a/>", sheet)
    return None


def _percent(number: float) -> str:
    return f"{Decimal(repr(number)).scaleb(2):f}%"


def _duration(days: float) -> timedelta | None:
    is_duration = not 0 <= days < 1 and abs(days) < _LONGEST_DAYS
    return timedelta(milliseconds=round(days * 86_400_000)) if is_duration else None


def _format(code: str) -> Format | None:
    """Return the format, if it changes what a number means and does not just round it."""
    code = _LITERAL.sub("", code).partition(";")[0].strip().lower()
    if "%" in code:
        return _percent
    if re.fullmatch("00+", code):
        return lambda number: f"{number:0{len(code)}.0f}" if number.is_integer() else None
    return _duration if re.fullmatch(r"[hms]+:[hms:.0 ]+(am/pm)?", code) else None


def _of_xlsx(read: Callable[[str], bytes], sheet: str) -> Markup:
    book = fromstring(read("xl/workbook.xml"))
    styles = fromstring(read("xl/styles.xml"))
    entry = next(e for e in book.iterfind("{*}sheets/*") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = fromstring(read("xl/_rels/workbook.xml.rels"))
    target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
    xml = read("xl/" + target.lower().lstrip("/").removeprefix("xl/"))
    codes = {e.get("numFmtId"): e.get("formatCode", "") for e in styles.iterfind("{*}numFmts/*")}
    ids = [style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/*")]
    formats = {str(i): _format(codes.get(n) or _BUILT_IN.get(n, "")) for i, n in enumerate(ids)}
    markup = Markup()
    if not any(formats.values()) and not re.search(rb"[<:]f[ >/]", xml):
        return markup

    results: dict[int, dict[Place, str | None]] = defaultdict(dict)  # of formulas, by column
    for place, cell in _xlsx_cells(xml):
        namespace = cell.tag[:-1]
        value = cell.findtext(namespace + "v")
        kind = cell.get("t", "n")
        if cell.find(namespace + "f") is not None:
            results[place[1]][place] = value
            if not value and kind not in ("str", "inlineStr"):
                markup.uncalculated.append(place)
        show = formats.get(cell.get("s", "0"))
        if show and value and kind == "n" and (shown := show(float(value))) is not None:
            markup.shown[place] = shown
    # XlsxWriter stores 0 for each formula, and asks whoever opens the file to calculate them.
    if any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr")):
        markup.uncalculated += [min(r) for r in results.values() if set(r.values()) == {"0"}]
    return markup


def _xlsx_cells(xml: bytes) -> Iterator[tuple[Place, Element]]:
    """Yield each cell with its place. A row or cell that gives none follows the one before."""
    row = 0
    for _, element in iterparse(io.BytesIO(xml)):
        if element.tag.endswith("}row"):
            row = int(element.get("r", row + 1))
            column = 0
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column_number(letters) if letters else column + 1
                yield (row - 1, column - 1), cell
            element.clear()


def _column_number(letters: str) -> int:
    return 26 * _column_number(letters[:-1]) + int(letters[-1], 36) - 9 if letters else 0


def _of_ods(archive: ZipFile, sheet: str) -> Markup:
    markup = Markup()
    top = 0
    for _, element in iterparse(archive.open("content.xml")):
        if element.tag == _TABLE + "table-row":
            rows = range(top, top + int(element.get(_TABLE + "number-rows-repeated", 1)))
            top = rows.stop
            left = 0
            for cell in element:
                repeats = int(cell.get(_TABLE + "number-columns-repeated", 1))
                _add_ods_cell(markup, cell, rows, range(left, left + repeats))
                left += repeats
            element.clear()
        elif element.tag == _TABLE + "table":
            if element.get(_TABLE + "name") == sheet:
                break
            markup = Markup()
            top = 0
    return markup


def _add_ods_cell(markup: Markup, cell: Element, rows: range, columns: range) -> None:
    kind = cell.get(_OFFICE + "value-type")
    text = cell.findtext("{*}p")
    if kind == "percentage":
        shown = _percent(float(cell.attrib[_OFFICE + "value"]))
        markup.shown |= dict.fromkeys(product(rows, columns), shown)
    elif kind == "float" and text and re.fullmatch(r"0\d+", text):
        markup.shown |= dict.fromkeys(product(rows, columns), text)
    elif not kind and text is None and cell.get(_TABLE + "formula"):
        markup.uncalculated.append((rows[0], columns[0]))
    if height := int(cell.get(_TABLE + "number-rows-spanned", 0)):
        markup.merged += [((rows[0], j), (rows[0] + height - 1, j)) for j in columns]
