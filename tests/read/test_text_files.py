"""Text files as people save them. Each odd file is tried as the original and as the candidate."""

import os
import shlex
from pathlib import Path

import pytest

import samedist
from samedist.core.limits import MAX_CELL_BYTES, MAX_COLUMNS
from tests.helpers import cells, run, run_json

HEADER = ["city", "age", "income", "joined", "active"]
ROWS = [
    ["Zürich", "34", "52000", "2020-07-23", "true"],
    ["São Paulo", "41", "61250.5", "2020-01-11", "false"],
    ["Paris", "29", "1234567", "2021-12-02", "true"],
    ["Zürich", "", "48000", "2019-03-30", "false"],
    ["New York", "57", "-7.25", "", ""],
]
OTHER = (
    "city,age,income,joined,active\nParis,30,50000,2020-05-05,true\nZürich,,7,2021-01-01,false\n"
)


def text(separator=",", end="\n", header=HEADER, rows=ROWS):
    return "".join(separator.join(row) + end for row in [header, *rows])


def with_column(name, *values, separator=","):
    j = HEADER.index(name)
    rows = [[*row[:j], value, *row[j + 1 :]] for row, value in zip(ROWS, values, strict=True)]
    return text(separator, rows=rows)


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def both_ways(content, name="odd.csv", **options):
    """Its scores as the original and as the candidate, with names as in the clean file."""
    odd, other = save(name, content), save("other.csv", OTHER)
    options["metrics"] = "per_column"  # a column's relation names another, the first on a tie
    results = samedist.compare(odd, other, **options), samedist.compare(other, odd, **options)
    return [{column.lower(): found for column, found in cells(r).items()} for r in results]


SAME = {
    "semicolons": text(";"),
    "tabs": text("\t"),
    "bars": text("|"),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "spaced quotes": "".join(
        " " + ", ".join(f'"{c}"' for c in row) + "\n" for row in [HEADER, *ROWS]
    ),
    "BOM": "\ufeff" + text(),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "CR CR LF": text(end="\r\r\n"),
    "no last line end": text().rstrip(),
    "blank lines": "\n\n" + text(end="\n\n  \n"),
    "bare separators": ",,,,\n" + text(end="\n,,,,\n,,\n"),
    "trailing separator": text(end=",\n"),
    "trailing separator on rows": text(end=",\n").replace(",\n", "\n", 1),
    "trailing separator on header": text().replace("\n", ",\n", 1),
    "spaces": text(" , "),
    "column order": text(header=HEADER[::-1], rows=[row[::-1] for row in ROWS]),
    "name case": text(header=[f" {name.upper()} " for name in HEADER]),
    "index column": text(header=["", *HEADER], rows=[[str(i), *row] for i, row in enumerate(ROWS)]),
    **{
        f"{word} among numbers, dates and booleans": text(
            rows=[[c or word for c in row] for row in ROWS]
        )
        for word in ("NA", "n/a", "NaN", "NULL", "none")
    },
    "number spellings": with_column("age", "34.0", "4.1e1", '"29"', "", "+57"),
    "boolean spellings": with_column("active", "TRUE", "0", "1", "False", ""),
    "label spellings": with_column(
        "city", "Zu\u0308rich", " São Paulo", "Paris\xa0", "Zürich", "New York "
    ),
    "decimal commas": with_column(
        "income", "52000", "61250,5", "1234567", "48000", "-7,25", separator=";"
    ),
    "thousands": with_column(
        "income", '"52,000"', '"61,250.5"', '"1,234,567"', '"48,000"', "-7.25"
    ),
    "continental": with_column(
        "income", "52.000", "61.250,5", "1.234.567", "48.000", "−7,25", separator=";"
    ),
    "spaced thousands": with_column(
        "income", "52 000", "61\u202f250.5", "1'234'567", "48000", "-7.25"
    ),
    "currency": with_column(
        "income", "$52000", "$61250.50", '"$1,234,567.00"', "$ 48000", "-$7.25"
    ),
    "day first": with_column("joined", "23/07/2020", "11/01/2020", "2/12/2021", "30/03/2019", ""),
    "month first": with_column(
        "joined", "7/23/2020", "1/11/2020", "12/2/2021", "3/30/2019 12:00 AM", ""
    ),
    "dotted dates": with_column(
        "joined", "23.07.2020", "11.01.2020", "02.12.2021", "30.03.2019", ""
    ),
    "month names": with_column(
        "joined", "23-Jul-2020", '"January 11th, 2020"', "2 Dec 2021", "2019/03/30", ""
    ),
    "offsets": with_column(
        "joined",
        "2020-07-23T03:00+03:00",
        "2020-01-10 21:00:00-0300",
        "2021-12-02T00:00:00.000Z",
        "2019-03-30",
        "",
    ),
}
SAME |= {
    "title": "Report for May\n" + text(),
    "title with a comma, over semicolons": "Report, May\n\n" + text(";"),
    "padded title": "Report,,,,\n,,,,\n" + text(),
    "title and details": "Report\nSource,ONS\nExported,2021-06-14\n\n" + text(),
    "many comments": "# a, b, c, d, e\n" * 70 + text(),
    "names of groups": "Person,,Money,,\n" + text(),
    "units row": text(rows=[["", "years", "EUR", "", ""], *ROWS]),
    "code fence": "```csv\n" + text() + "```\n",
    "source below": text() + "\nSource: ONS\n",
    "totals": text() + "Total,161,,,\n",
    "totals over a padded note": text() + "Grand total:,161,,,\nNote: made up,,,,\n",
    "totals with a decimal comma": SAME["decimal commas"] + "Total;;1395810,25;;\n",
    "Excel's sep line": "sep=;\r\n" + text(";"),
    "Excel's sep line, with a rare one": "sep=~\n" + text("~"),
    "R's write.table": " ".join(f'"{name}"' for name in HEADER)
    + "".join(
        f'\n"{i}" "{city}" ' + " ".join(cell or "NA" for cell in rest)
        for i, (city, *rest) in enumerate(ROWS, 3)
    ),
    "R's row names, with tabs": text("\t", rows=[[f"r{i}", *row] for i, row in enumerate(ROWS)]),
    "R's row numbers, with commas": text(rows=[[str(i), *row] for i, row in enumerate(ROWS, 1)]),
    "two index columns": text(
        header=["", "", *HEADER], rows=[["a", str(i), *row] for i, row in enumerate(ROWS)]
    ),
    "UTF-16": text("\t").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    **{
        f"{word} among numbers": with_column("age", "34", "41", "29", word, "57")
        for word in ("#N/A", "\\N", ".")
    },
    "units": with_column("age", "34 years", "41 years", "29 years", "", "57 years"),
    "full-width digits": with_column("age", "３４", "41", "29", "", "57"),
    "yes and no": with_column("active", "Yes", "no", "yes", "No", "NA"),
    "short years": with_column("joined", "7/23/20", "1/11/20", "12/2/21", "3/30/19", ""),
    "dates as digits": with_column("joined", "20200723", "20200111", "20211202", "20190330", ""),
}
REFUSED = {
    "title with no header": ("Report,,,,\n" + text().partition("\n")[2], "column 2 has values"),
    "a stray separator in every row": ("age,income\n30,1,5\n41,2,5\n", "line 2: 3 cells"),
    "long row": ("age,city\n" + "1,a\n" * 60 + "2," + "b" * 3_000_000, "line 62: .*limit"),
    "stray word": (
        with_column("age", "34", "41", "old", "", "57"),
        r"row 3 \(line 4\), column 'age': 'old'",
    ),
    "spreadsheet error": (with_column("age", "34", "#DIV/0!", "29", "", "57"), "row 2.*'#DIV/0!'"),
    "two currencies": (
        with_column("age", "$34", "€41", "$29", "", "$57"),
        "'€41' is not in the same",
    ),
    "unclear comma": (
        with_column("age", '"1,234"', "41", "29", "", "57"),
        "'1,234' could be.*--decimal",
    ),
    "unclear point": ("age;active\n1.234;true\n41;false\n", "'1.234' could be 1.234 or 1234"),
    "mixed marks": (
        with_column("age", "3.5", '"4,1"', "2.9", "", "57"),
        "'4,1' has another decimal mark",
    ),
    "unclear dates": (
        with_column("joined", "01/02/2020", "03/04/2020", "", "", ""),
        "'01/02/2020'.*--date-format",
    ),
    "mixed dates": (with_column("joined", "13/02/2020", "02/13/2020", "", "", ""), "another order"),
    "no such day": (with_column("joined", "2020-02-30", "2020-02-01", "", "", ""), "not a day"),
    "named zone": (with_column("joined", "2020-02-03 10:00 EST", "", "", "", ""), "--date-format"),
    "no rows": (text(rows=[]), "has no rows"),
    "empty": ("\n", "is empty"),
    "truncated": (text()[:-12], "line 6: 1 cell"),
    "open quote": (
        with_column("active", "true", '"false', "true", "false", ""),
        "quote is never closed",
    ),
    "binary": (bytes(range(256)), "binary file"),
    "other encoding": (text().encode("cp1252"), "--encoding"),
    "other encoding, far down": (
        (OTHER + OTHER[30:] * 4000).encode() + b"\xfc,1,1,,\n",
        "--encoding",
    ),
    "other encoding in a footer": (
        (OTHER + OTHER[30:] * 4000).encode() + b"B\xfcro\n",
        "--encoding",
    ),
    "long cell": (
        with_column("city", "x" * (MAX_CELL_BYTES + 1), "b", "c", "d", "e"),
        "100,000 bytes",
    ),
    "many columns": ((",".join(map(str, range(MAX_COLUMNS + 1))) + "\n") * 2, "limit is 50,000"),
}
# The original's cells are real, so an error about one does not show it.
UNQUOTED = {
    "stray word": r"row 3 \(line 4\), column 'age': the cell is not a number",
    "spreadsheet error": "row 2.*the cell is not a number",
    "two currencies": "row 2.*the cell is not in the same currency",
    "unclear comma": "row 1.*the cell has a mark.*--decimal",
    "unclear point": "row 1.*the cell has a mark.*--decimal",
    "mixed marks": "row 2.*the cell has another decimal mark",
    "unclear dates": "row 1.*the cell could be.*--date-format",
}


@pytest.mark.exhaustive(sample=16)
@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(name, folder):
    assert both_ways(SAME[name]) == both_ways(text(), "clean.csv")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_file_and_the_cause(name, folder):
    content, message = REFUSED[name]
    odd, other = save("odd.csv", content), save("other.csv", OTHER)
    for pair, cause in (((odd, other), UNQUOTED.get(name, message)), ((other, odd), message)):
        with pytest.raises(samedist.InputError, match=f"odd.csv.*{cause}"):
            samedist.compare(*pair)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding(encoding, folder):
    expected = both_ways(text())[0]
    files = save("a.csv", text().encode(encoding)), save("b.csv", OTHER.encode(encoding))
    assert cells(samedist.compare(*files, encoding=encoding, metrics="per_column")) == expected


def test_the_advice_on_an_encoding_works_and_spares_the_original(folder):
    (folder / "real").mkdir()
    save("real/my data.csv", text()), save("my data.csv", text().encode("cp1252"))
    command = ("compare", "real/my data.csv", "my data.csv")
    advice = shlex.split(run(*command).stderr.partition("as in ")[2].splitlines()[0])
    assert advice == ["--encoding", "my data.csv=cp1252"]
    for options in (advice, ["--encoding", "cp1252", "--encoding", "real/*.csv=utf-8"]):
        assert run_json(*command, *options)["candidates"][0]["distance"] == 0
    for encoding in ({Path("my data.csv"): "cp1252"}, ["real=utf8", "latin1"]):
        assert samedist.compare(*command[1:], encoding=encoding).distance[0] == 0


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (with_column("age", "34", "41", "29", "?", "57"), {"missing": "?"}),
        (with_column("age", "34", "41", "29", "-999.0", "57"), {"missing": [-999]}),
        (
            with_column("joined", "230720", "110120", "021221", "300319", ""),
            {"date_format": "%d%m%y", "datetime": "joined"},
        ),
        (
            with_column("joined", "23/07/20", "11/01/20", "02/12/21", "30/03/19", ""),
            {"date_format": "%d/%m/%y"},
        ),
        (with_column("age", "34", "41", "29", "#DIV/0!", "57"), {"missing": "#DIV/0!"}),
        (with_column("age", "34%", "41%", "29%", "", "57%"), {"numeric": "age"}),
        (with_column("age", '"34,000"', "41", "29", "", "57"), {"decimal": ","}),
    ],
)
def test_options_settle_what_is_unclear(content, options, folder):
    assert both_ways(content, **options) == both_ways(text())


def test_a_date_format_that_fits_only_some_cells_is_refused(folder):
    with pytest.raises(samedist.InputError, match=r"row 1.*does not fit the date format"):
        both_ways(SAME["month first"], date_format="%d/%m/%Y")


def test_a_file_name_that_is_not_text(folder):
    name = save(os.fsdecode(b"caf\xe9.csv"), text())
    assert run("compare", name, name, "-o", "r.csv", "-o", "r.xml").exit_code == 0


def test_an_unusual_separator(folder):
    result = samedist.compare(save("a.csv", text("~")), "a.csv", separator="~")
    assert result.column_names == HEADER


def test_separators_and_line_ends_inside_quotes(folder):
    content = '"a;b",note\n1,"x, y"\n2,"two\nlines"\n'
    result = samedist.compare(
        save("a.csv", content), {"a;b": [1, 2], "note": ["x, y", "two\nlines"]}
    )
    assert result.distance[0] == 0


def test_rows_of_bare_separators_are_counted(folder):
    content = "\nx,y\n1,2\n\n,\n  \n3,4\n\n  \n,\n"
    result = samedist.compare(save("a.csv", content), save("b.csv", "x,y\n1,2\n3,4\n\n"))
    assert result.messages == ["a.csv: left out 2 empty rows."]
    assert result.distance[0] == 0
    assert samedist.compare("b.csv", save("c.csv", "x,y\n1,2\n3,4\n" + ",\n" * 900)).messages == [
        "c.csv: left out 900 empty rows."
    ]


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("padded title", "the text above line 3"),
        ("units row", "line 2, which holds units"),
        ("totals with a decimal comma", "row 6, which holds totals"),
        ("source below", "1 remark"),
    ],
)
def test_what_is_left_out_is_said(name, note, folder):
    result = samedist.compare(save("a.csv", text()), save("b.csv", SAME[name]))
    assert result.messages == [f"b.csv: left out {note}."]


def test_a_last_row_named_total_that_is_no_sum_is_data(folder):
    assert samedist.compare(save("a.csv", "k,x\na,1\nb,2\nTotal,9\n"), "a.csv")["n"][0, 1] == 3


def test_lines_are_counted_from_the_top_of_the_file(folder):
    odd = save("odd.csv", "Report\n\nx,y\nkg,m\n1,2\n\n3,4\n5,6\nold,8\n")
    with pytest.raises(samedist.InputError, match=r"row 4 \(line 9\), column 'x': the cell"):
        samedist.Reference(odd)


def test_repeated_names_are_numbered_as_pandas_does(folder):
    odd = save("odd.csv", "x,x,x.1,y,x\n1,2,3,4,5\n")
    clean = pytest.importorskip("pandas").read_csv(odd)
    assert samedist.compare(odd, clean).column_names == list(clean)
    assert samedist.compare(odd, clean).distance[0] == samedist.compare(clean, odd).distance[0] == 0


def test_names_match_however_their_words_are_joined(folder):
    names = ["Start Date", "start.date", "START_DATE"]
    result = samedist.compare({"start_date": [1, 2]}, [{name: [1, 2]} for name in names])
    assert not result.distance.any()


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("x\n1,5\n2\n2,25\n", {"x": [1.5, 2, 2.25]}),
        ('x\n1.5\n""\n2.5\n\n', {"x": [1.5, None, 2.5]}),
        ("Report\n\nx\n1.5\n2.5\n", {"x": [1.5, 2.5]}),
        ('"x"\n"1" 5\n"2" 7\n', {"x": [5, 7]}),
        ('"k" "x"\n"1" "a, b" 5\n"2" "c, d" 7\n', {"k": ["a, b", "c, d"], "x": [5, 7]}),
        ("  x    y\n1.5   20\n2.5  300\n", {"x": [1.5, 2.5], "y": [20, 300]}),
        ("body weight\n70.1 kg\n80 kg\n", {"body weight": [70.1, 80]}),
        (
            "date of birth\n23 Jul 2020\n2 Dec 2021\n",
            {"date of birth": ["2020-07-23", "2021-12-02"]},
        ),
        ('Report\n"x" "y"\n"1" 1 2\n"2" 3 4\n', {"x": [1, 3], "y": [2, 4]}),
        ("Title\nSubtitle\nPeriod\nx,y\n1,2\n", {"x": [1], "y": [2]}),
        ("k;x\na;2,5\nb;5\nTotal;7,5\n", {"k": ["a", "b"], "x": [2.5, 5]}),
        ("k,x\na,1\nb,2\nTotal,3\n", {"k": ["a", "b"], "x": [1, 2]}),
        ("k,x\nTotal,1\nb,2\nTotal,3\n", {"k": ["Total", "b", "Total"], "x": [1, 2, 3]}),
        ("a,,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "column 2": [2, 5], "c": [3, 6]}),
        ("Staff\nk,v\na,b\nc,d\n", {"k": ["a", "c"], "v": ["b", "d"]}),
        ("x,y\nNA,NA\n1,2\n3,4\n", {"x": [None, 1, 3], "y": [None, 2, 4]}),
        (",x,k\n0,,a\n1,2,b\n2,4,c\n", {"x": [None, 2, 4], "k": list("abc")}),
        (
            "Sales\ncountry,2019,2020\nFR,5,3\nDE,6,8\n",
            {"country": ["FR", "DE"], "2019": [5, 6], "2020": [3, 8]},
        ),
        ("Sales\nk,2020,2019\n7,5,3\n4,6,8\n", {"k": [7, 4], "2020": [5, 6], "2019": [3, 8]}),
        (",.1,.2,.3,.4\n9,5,1,2,2\n", {".1": [5], ".2": [1], ".3": [2], ".4": [2]}),
        (",0.5,1.0\n0,3.5,1\n1,4.5,2\n", {"0.5": [3.5, 4.5], "1.0": [1, 2]}),
    ],
)
def test_small_files_that_could_be_taken_for_something_else(content, columns, folder):
    odd = save("odd.csv", content)
    expected = cells(samedist.compare(columns, columns))
    assert cells(samedist.compare(odd, columns)) == expected
    assert cells(samedist.compare(columns, odd)) == expected


@pytest.mark.parametrize(
    "content",
    [
        "7,120,31.5\n2,95,24.5\n",
        "1,1,5\n2,3,4\n",
        "7,120,300\n2,95,240\n3,90,200\n",
        "1.5 2.5\n3.5 4.5\n",
        "5\n1.5\n",
        "39,State,?,2020-01-31\n50,Private,3,2020-02-01\n38,State,4,2020-02-02\n",
    ],
)
def test_a_first_line_like_the_others_is_data(content, folder):
    rows = [line.replace(" ", ",").split(",") for line in content.splitlines()]
    named = {f"c{j}": list(column) for j, column in enumerate(zip(*rows, strict=True))}
    bare = save("bare.csv", content)
    options = {"missing": "?", "metrics": "per_column"}
    expected = list(cells(samedist.compare(named, named, **options)).values())
    for pair in ((bare, named), (named, bare), (bare, bare)):
        result = samedist.compare(*pair, **options)
        assert list(cells(result).values()) == expected
        assert "line 1 reads like the rows below it" in result.messages[0]


@pytest.mark.parametrize("names", ["0,1,2", "1990,2000,2005", "10,20,50"])
def test_ascending_whole_numbers_are_a_header(names, folder):
    result = samedist.compare(save("a.csv", f"{names}\n5,3,4\n2,8,1\n"), "a.csv")
    assert result.column_names == names.split(",") and (result["m"] == 2).all()
    assert ("--no-header" in "".join(result.messages)) == (names == "10,20,50")


def test_the_header_options_settle_it(folder):
    save("a.csv", "10,20,50\n5,3,4\n2,8,1\n"), save("b.csv", "0.5,1.5\n2.5,3.5\n")
    found = run_json("compare", "a.csv", "a.csv", "--no-header")["candidates"][0]["columns"]
    assert {name: column["m"] for name, column in found.items()} == {"0": 3, "1": 3, "2": 3}
    found = run_json("compare", "b.csv", "b.csv", "--header")["candidates"][0]["columns"]
    assert {name: column["m"] for name, column in found.items()} == {"0.5": 1, "1.5": 1}
    assert samedist.compare({"0.5": [2.5], "1.5": [3.5]}, "b.csv").distance[0] == 0


def test_a_candidate_without_a_header_needs_no_index_and_its_identifiers_are_found(folder):
    rows = [f"{i % 7}.5,{chr(97 + i % 26)}{i * 7919}@mail\n" for i in range(60)]
    save("a.csv", ",x,mail\n" + "".join(f"{i},{row}" for i, row in enumerate(rows)))
    (found,) = samedist.compare("a.csv", save("b.csv", "".join(rows))).to_dict()["candidates"]
    assert found["distance"] == 0 and "mail" in found["copied_identifiers"]


def test_a_title_as_wide_as_the_table(folder):
    odd = save("odd.csv", "Sales,May\nx,y\n1,2\n3,4\n5,6\n")
    assert samedist.compare({"x": [1, 3, 5], "y": [2, 4, 6]}, odd).distance[0] == 0
    with pytest.raises(samedist.InputError, match="If this row is the header, remove the line"):
        samedist.Reference(odd)


def test_row_counters_are_skipped(folder):
    files = save("a.csv", "rownames,x\n1,5\n2,6\n"), save("b.csv", "rownames,x\n3,5\n4,6\n")
    result = samedist.compare(*files)
    assert result.distance[0] == 0
    assert result.skipped == [{"name": "rownames", "reason": "identifier"}]


def test_a_column_that_only_candidates_have_is_said_once(folder):
    wider = text(header=[*HEADER, "extra"], rows=[[*row, "x"] for row in ROWS])
    done = run("compare", save("a.csv", text()), save("b.csv", wider), save("c.csv", wider))
    assert done.exit_code == 0 and done.stderr.count("'extra'") == 1
    done = run("compare", "b.csv", "a.csv")
    told = "extra: could not be scored. The candidate lacks this column. To leave it out, use"
    assert told in " ".join(done.stdout.split())


def test_names_that_differ_only_in_case_are_duplicates_unless_the_original_has_both(folder):
    twins = save("twins.csv", "x,X\n1,5\n2,6\n")
    assert samedist.compare(twins, save("b.csv", "X,x\n5,1\n6,2\n")).distance[0] == 0
    assert samedist.compare(twins, save("c.csv", "X\n5\n6\n"))["distance"].tolist() == [[1, 0]]
    with pytest.raises(samedist.InputError, match="duplicate column names: 'x', 'X'"):
        samedist.compare(save("d.csv", "x\n1\n2\n"), twins)
