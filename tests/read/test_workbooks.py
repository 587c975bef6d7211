"""Workbooks: their sheets, formats, formulas and merged cells."""

import shlex
import struct
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import samedist
from tests.helpers import cells, run, run_json, write_csv

pytest.importorskip("python_calamine")
openpyxl, pd = pytest.importorskip("openpyxl"), pytest.importorskip("pandas")
pytestmark = pytest.mark.usefixtures("folder")

ROWS = [["k", "x"], ["a", 1], ["b", 2]]
RATES, CODES = [0.12, 0.07, 0.29, 1.5, 0], [311, 2134, 90210, 501, 311]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def formatted(path, values, *codes):
    """A column `x` of numbers, each in the next format, or in the last."""
    codes = [*codes, *codes[-1:] * len(values)]
    if path.endswith(".xls"):
        xlwt = pytest.importorskip("xlwt")
        sheet = (book := xlwt.Workbook()).add_sheet("data")
        sheet.write(0, 0, "x")
        for i, value in enumerate(values):
            sheet.write(i + 1, 0, value, xlwt.easyxf(num_format_str=codes[i]))
    else:
        sheet = (book := openpyxl.Workbook()).active
        sheet["AB3"] = "x"
        for i, value in enumerate(values):
            sheet.cell(i + 4, 28, value).number_format = codes[i]
    book.save(path)
    return path


def ods(path, rows):
    """Each row is the attributes and the text of one cell, under the name `x`."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(
        '<table:table-row><table:table-cell table:number-columns-repeated="2"/>'
        f"<table:table-cell {attributes}>{text and f'<text:p>{text}</text:p>'}</table:table-cell>"
        "</table:table-row>"
        for attributes, text in [('office:value-type="string"', "x"), *rows]
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def assert_same(odd, clean, **options):
    for pair in ((odd, clean), (clean, odd)):
        result = samedist.compare(*pair, **options)
        assert result.distance[0] == 0 and (result["m"] == result["n"]).all()


def test_a_workbook_with_a_title_totals_and_notes(folder):
    columns = {
        "k": ["a", "b", "é"],
        "x": [1.234, None, 3],
        "at": [datetime(2020, 1, 2, 3), datetime(2020, 5, 6), datetime(2021, 1, 1)],
        "took": [timedelta(hours=31), timedelta(hours=2), timedelta(minutes=5)],
        "ok": [True, False, True],
    }
    rows = [[None, *row] for row in [list(columns), *zip(*columns.values(), strict=True)]]
    rows[2][2] = "#N/A"
    sheet = [[], [None, "Report"], [], *rows, [None, "Total", 4.234]]
    odd = workbook("odd.xlsx", notes=[["Made up"]], data=sheet)
    expected = cells(samedist.compare(columns, columns))
    assert (
        cells(samedist.compare(odd, columns)) == cells(samedist.compare(columns, odd)) == expected
    )
    assert "read 'data'" in "".join(samedist.compare(columns, odd).messages)
    rows[2][2] = "#DIV/0!"
    with pytest.raises(samedist.InputError, match=r"line 6\), column 'x': the cell is not"):
        samedist.Reference(workbook("odd.xlsx", data=sheet))
    with pytest.raises(samedist.InputError, match="'real', 'fake', and any could be"):
        samedist.Reference(workbook("odd.xlsx", real=rows, fake=rows))


def test_the_advice_to_choose_a_sheet_works():
    other = [["k", "x"], ["c", 5], ["d", 6], ["e", 7]]
    workbook("my book.xlsx", **{"eps=1": ROWS, "other": other})
    command = ("compare", write_csv("clean.csv", {"k": ["a", "b"], "x": [1, 2]}), "my book.xlsx")
    for wrong in ((), ("--sheet", "absent")):
        done = run(*command, *wrong)
        assert done.exit_code == 2 and "'eps=1', 'other'" in done.stderr
    advice = shlex.split(run(*command).stderr.partition("as in ")[2].splitlines()[0])
    assert advice == ["--sheet", "my book.xlsx=eps=1"]
    for options, distance in (
        (advice, 0),
        (["--sheet", "Other"], 1),
        (["--sheet", "*.xlsx=other"], 1),
    ):
        assert run_json(*command, *options)["candidates"][0]["distance"] == distance


def test_two_sheets_of_one_workbook():
    book = workbook("book.xlsx", real=ROWS, fake=[["k", "x"], ["a", 1]])
    assert samedist.Reference(book, sheet="real").compare(book, sheet="fake")["m"][0, 0] == 1
    with pytest.raises(samedist.InputError, match="Copy the workbook"):
        samedist.compare(book, book, sheet=["book.xlsx=real", "book.xlsx=fake"])
    Path("copy.xlsx").write_bytes(Path(book).read_bytes())
    result = samedist.compare(book, "copy.xlsx", sheet={book: "real", "copy.xlsx": "fake"})
    assert (result["n"][0, 0], result["m"][0, 0]) == (2, 1)


def test_a_stray_space_does_not_hide_that_sheets_are_alike():
    with pytest.raises(samedist.InputError, match="any could be"):
        samedist.Reference(workbook("odd.xlsx", a=ROWS, b=[*ROWS, [None, None, None, " "]]))


def test_a_chart_sheet_in_xls_is_no_table():
    book = pytest.importorskip("xlwt").Workbook()
    for name, rows in (("Chart", [[1, 2, 3]] * 9), ("Data", ROWS)):  # a chart keeps its points
        sheet = book.add_sheet(name)
        for i, row in enumerate(rows):
            for j, value in enumerate(row):
                sheet.write(i, j, value)
    book.save("odd.xls")
    content = Path("odd.xls").read_bytes()
    # The byte before the name's length is the type of the sheet.
    Path("odd.xls").write_bytes(content.replace(b"\0\5\0Chart", b"\2\5\0Chart"))
    assert_same("odd.xls", workbook("clean.xlsx", data=ROWS))


def test_a_chart_sheet_in_xlsb_is_no_table():
    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    parts = {"Chart": "chartsheets/sheet1.bin", "Data": "worksheets/sheet1.bin"}
    sheets = b"".join(record(156, bytes(8) + wide(name) + wide(name)) for name in parts)
    links = "".join(f'<Relationship Id="{name}" Target="{part}"/>' for name, part in parts.items())
    rows = b"".join(
        record(0, struct.pack("<I", i) + bytes(13)) + record(6, bytes(8) + wide(text))
        for i, text in enumerate("x12")
    )
    with zipfile.ZipFile("odd.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", record(143) + sheets + record(144) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr("xl/" + parts["Chart"], record(129) + record(130))
        data = record(148, struct.pack("<4I", 0, 2, 0, 0)) + record(145) + rows + record(146)
        archive.writestr("xl/" + parts["Data"], record(129) + data + record(130))
    assert_same("odd.xlsb", {"x": [1, 2]})


@pytest.mark.parametrize("name", ["odd.xlsx", "odd.ods"])
def test_merged_cells_as_pandas_writes_an_index(name):
    pytest.importorskip("odf" if name.endswith("ods") else "openpyxl")
    frame = pd.DataFrame(
        {"site": list("aaaabbbc"), "year": [1, 1, 2, 2, 1, 2, 2, 2], "x": range(8)}
    )
    frame["visit"] = list("pqpqppqp")
    frame.set_index(["site", "year", "visit"]).to_excel(name)
    assert_same(name, frame)
    assert "merged cells" in "".join(samedist.compare(name, frame).messages)


def test_a_merged_title_and_a_tall_header_stay_what_they_are():
    book = openpyxl.load_workbook(workbook("odd.xlsx", data=[["Report"], ROWS[0], [], *ROWS[1:]]))
    for area in ("A1:B1", "A2:A3", "B2:B3"):
        book["data"].merge_cells(area)
    book.save("odd.xlsx")
    assert_same("odd.xlsx", {"k": ["a", "b"], "x": [1, 2]})


def with_formulas(results, formula="=A2*2"):
    with pytest.importorskip("xlsxwriter").Workbook("odd.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 0, 2]), sheet.write(0, 1, "b")
        for row, result in enumerate(results, 1):
            sheet.write_formula(row, 1, formula, None, *result)
    return "odd.xlsx"


@pytest.mark.parametrize(
    "write",
    [
        lambda: with_formulas([(), ()]),
        lambda: workbook("odd.xlsx", data=[["a", "b"], [0, "=A2*2"], [2, "=A3*2"]]),
        lambda: ods("odd.ods", [('table:formula="of:=1+1"', "")]),
    ],
)
def test_formulas_that_were_never_calculated_are_refused(write):
    for pair in ((odd := write(), {"a": [0, 2]}), ({"a": [0, 2]}, odd)):
        with pytest.raises(samedist.InputError, match="line 2: a formula was never calculated"):
            samedist.compare(*pair)


def test_calculated_formulas_are_their_results():
    assert_same(with_formulas([(0,), (4,)]), {"a": [0, 2], "b": [0, 4]})
    # Saved by a spreadsheet, which no longer asks for a calculation, zeros are results too.
    with (
        zipfile.ZipFile(with_formulas([(), ()], "=A2*0")) as old,
        zipfile.ZipFile("saved.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert_same("saved.xlsx", {"a": [0, 2], "b": [0, 0]})


@pytest.mark.parametrize("code", ["0%", "0.00%", "[Red]0.0%;-0.0%", "ods"])
def test_a_percent_format_equals_what_it_shows_and_what_it_stores(code):
    shown = [f"{rate:.0%}" for rate in RATES]
    odd = formatted("odd.xlsx", RATES, code)
    if code == "ods":
        stored = [f'office:value-type="percentage" office:value="{rate}"' for rate in RATES]
        odd = ods("odd.ods", zip(stored, shown, strict=True))
    assert_same(odd, write_csv("shown.csv", {"x": shown}))
    assert_same(odd, {"x": RATES}, numeric="x")


@pytest.mark.parametrize("codes", [['0.00"%"'], ["General", "General", "0%"], ["0.0"]])
def test_other_formats_leave_the_stored_number(codes):
    assert_same(formatted("odd.xlsx", RATES, *codes), {"x": RATES})


def test_a_format_of_zeros_makes_codes():
    shown = [f"{code:05}" for code in CODES]
    stored = [f'office:value-type="float" office:value="{code}"' for code in CODES]
    for odd in (
        formatted("odd.xlsx", CODES, "00000"),
        ods("odd.ods", zip(stored, shown, strict=True)),
    ):
        assert_same(odd, write_csv("shown.csv", {"x": shown}))


@pytest.mark.parametrize(("name", "spelling"), [("odd.xls", "{:05}"), ("odd.xlsx", "{}")])
def test_the_advice_works_where_only_one_table_has_the_zeros(name, spelling):
    odd, other = formatted(name, CODES, "00000"), {"x": list(map(spelling.format, CODES))}
    for pair in ((odd, other), (other, odd)):
        with pytest.raises(
            samedist.InputError, match="adds the zeros, give the column to --numeric"
        ):
            samedist.compare(*pair)
    assert_same(odd, other, numeric="x")


def test_a_percent_format_in_xls_is_named_as_the_cause():
    with pytest.raises(samedist.InputError, match=r"shows 12%, save it as \.xlsx"):
        samedist.compare(formatted("odd.xls", RATES, "0%"), {"x": ["12%", "7%"]})


@pytest.mark.parametrize("hours", [[2, 7, 24, 31, 240], [25, 48]])
@pytest.mark.parametrize("code", ["h:mm:ss", "[h]:mm:ss"])
@pytest.mark.parametrize("name", ["odd.xlsx", "odd.xls"])
def test_durations_over_a_day(name, code, hours):
    odd = formatted(name, [hour / 24 for hour in hours], code)
    assert_same(odd, {"x": [f"{hour}:00:00" for hour in hours]})


def test_long_durations_and_dates_that_show_only_their_time():
    assert_same(formatted("odd.xlsx", [0.5, 100.25], "h:mm"), {"x": ["12:00:00", "2406:00:00"]})
    moments = [datetime(1900, 1, 1), datetime(2020, 7, 23, 10)]
    assert_same(formatted("odd.xlsx", moments, "yyyy-mm-dd", "h:mm"), {"x": moments})


def test_a_damaged_workbook_is_named():
    Path("odd.xlsx").write_bytes(Path(workbook("odd.xlsx", data=ROWS)).read_bytes()[:-200])
    with pytest.raises(samedist.InputError, match=r"odd\.xlsx cannot be read as a spreadsheet: \w"):
        samedist.Reference("odd.xlsx")
